//! Event time: a signed count of microseconds since 1970.

mod duration;
mod reading;
mod rfc3339;
mod serialization;
mod spellings;

use std::fmt;
use std::ops::{Add, AddAssign, Sub, SubAssign};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

pub use duration::{days, format_duration, hours, millis, minutes, parse_duration, seconds, ticks};
pub use reading::TimeReading;

use crate::Error;

/// An instant, in microseconds since 1970-01-01T00:00:00Z. Arithmetic saturates.
///
/// In JSON and CSV a time is written as RFC 3339. It is read from text, or from
/// whole milliseconds since 1970; see [`TimeReading`] for other layouts.
///
/// ```
/// use forebay_value::{Time, hours};
///
/// let noon: Time = "4 Mar 2026 12:00 +0100".parse()?;
/// assert_eq!((noon + hours(2)).to_string(), "2026-03-04T13:00:00Z");
/// # Ok::<(), forebay_value::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(i64);

impl Time {
    /// The earliest time.
    pub const MIN: Self = Self(i64::MIN);
    /// The latest time.
    pub const MAX: Self = Self(i64::MAX);
    /// 1970-01-01T00:00:00Z.
    pub const EPOCH: Self = Self(0);

    /// The time this many microseconds after 1970.
    pub const fn from_micros(micros: i64) -> Self {
        Self(micros)
    }

    /// The time this many milliseconds after 1970.
    pub const fn from_millis(millis: i64) -> Self {
        Self(millis.saturating_mul(1_000))
    }

    /// The time this many seconds after 1970.
    pub const fn from_secs(secs: i64) -> Self {
        Self(secs.saturating_mul(1_000_000))
    }

    /// A plain integer time. One tick is one microsecond.
    pub const fn from_ticks(ticks: i64) -> Self {
        Self(ticks)
    }

    /// Microseconds since 1970.
    pub const fn micros(self) -> i64 {
        self.0
    }

    /// Milliseconds since 1970, rounded towards the past.
    pub const fn millis(self) -> i64 {
        self.0.div_euclid(1_000)
    }

    /// The plain integer given to [`Time::from_ticks`].
    pub const fn ticks(self) -> i64 {
        self.0
    }

    /// How long after `earlier` this time is, or zero if it is not after it.
    pub const fn since(self, earlier: Self) -> Duration {
        if self.0 > earlier.0 {
            Duration::from_micros(self.0.abs_diff(earlier.0))
        } else {
            Duration::ZERO
        }
    }
}

#[inline]
fn whole_micros(duration: Duration) -> u64 {
    let micros = duration.as_secs().saturating_mul(1_000_000);
    micros.saturating_add(u64::from(duration.subsec_micros()))
}

impl Add<Duration> for Time {
    type Output = Self;

    #[inline]
    fn add(self, duration: Duration) -> Self {
        Self(self.0.saturating_add_unsigned(whole_micros(duration)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    #[inline]
    fn sub(self, duration: Duration) -> Self {
        Self(self.0.saturating_sub_unsigned(whole_micros(duration)))
    }
}

impl AddAssign<Duration> for Time {
    #[inline]
    fn add_assign(&mut self, duration: Duration) {
        *self = *self + duration;
    }
}

impl SubAssign<Duration> for Time {
    #[inline]
    fn sub_assign(&mut self, duration: Duration) {
        *self = *self - duration;
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => Self::EPOCH + after,
            // Round towards the past on this side of 1970 too.
            Err(before) => {
                Self::EPOCH - before.duration().saturating_add(Duration::from_nanos(999))
            }
        }
    }
}

impl FromStr for Time {
    type Err = Error;

    /// Reads as the default [`TimeReading`] does, whichever one is in scope.
    #[inline]
    fn from_str(text: &str) -> Result<Self, Error> {
        TimeReading::default().parse(text)
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(rfc3339::print(*self).as_str())
    }
}

impl fmt::Debug for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
