//! Windows whose bounds follow from an event's time alone.

use std::time::Duration;

use forebay_value::format_duration;
use serde::{Deserialize, Serialize};

use super::calendar::Calendar;
use crate::{Error, Result, Time, ticks};

/// With times and lengths within these, in microseconds, no sum of bounds overflows.
const FARTHEST: u64 = 1 << 62;
const LONGEST: u128 = 1 << 60;

/// The step from a window's last instant to its end.
pub const INSTANT: Duration = ticks(1);

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Span {
    pub start: Time,
    pub end: Time,
}

impl Span {
    #[inline]
    pub fn contains(self, time: Time) -> bool {
        self.start <= time && time < self.end
    }

    pub fn joined(self, other: Self) -> Self {
        Self { start: self.start.min(other.start), end: self.end.max(other.end) }
    }
}

#[derive(Clone, Debug)]
pub enum Grid {
    Fixed(Fixed),
    Calendar(Calendar),
}

/// In microseconds.
#[derive(Clone, Copy, Debug)]
pub struct Fixed {
    pub length: i64,
    pub slide: i64,
}

/// The windows that contain one time.
#[derive(Clone, Copy)]
pub struct Cover {
    pub first: Span,
    pub last: Span,
    /// The start of the time's pane: the stretch around it in which no window starts or ends.
    pub pane: Time,
    slide: Duration,
}

impl Cover {
    /// It ends where the next window starts, or the first ends.
    pub fn whole_pane(self) -> Span {
        let next_start =
            if self.slide.is_zero() { Time::MAX } else { self.last.start + self.slide };
        Span { start: self.pane, end: self.first.end.min(next_start) }
    }

    pub fn windows(self) -> impl Iterator<Item = Span> {
        std::iter::successors(Some(self.first), move |span| {
            (*span != self.last)
                .then(|| Span { start: span.start + self.slide, end: span.end + self.slide })
        })
    }
}

impl Grid {
    /// `None` if `time` falls between two windows.
    pub fn cover(&self, time: Time) -> Result<Option<Cover>> {
        match self {
            Self::Fixed(fixed) => Ok(fixed.cover(checked_time(time)?)),
            Self::Calendar(calendar) => {
                let only = calendar.window(time)?;
                Ok(Some(Cover { first: only, last: only, pane: only.start, slide: Duration::ZERO }))
            }
        }
    }
}

impl Fixed {
    /// For a time that [`checked_time`] has passed, or its pane.
    pub fn cover(self, time: Time) -> Option<Cover> {
        let (Self { length, slide }, time) = (self, time.micros());
        let last = time - time.rem_euclid(slide);
        let last_ended = time - length - (time - length).rem_euclid(slide);
        let first = last_ended + slide;
        (first <= last).then(|| Cover {
            first: self.starting(first),
            last: self.starting(last),
            pane: Time::from_micros(last.max(last_ended + length)),
            slide: ticks(slide.unsigned_abs()),
        })
    }

    /// At most eight to a window. A length that is no multiple of the slide cuts each in two.
    #[inline]
    pub fn has_few_panes(self) -> bool {
        self.length / 4 <= self.slide
            || (self.length / 8 <= self.slide && self.length % self.slide == 0)
    }

    pub fn starting(self, start: i64) -> Span {
        Span { start: Time::from_micros(start), end: Time::from_micros(start + self.length) }
    }
}

pub fn checked_time(time: Time) -> Result<Time> {
    if time.micros().unsigned_abs() > FARTHEST {
        return Err(Error::new(format_args!(
            "the time {time} is too far from 1970 for a window. Check the unit of the event's time"
        )));
    }
    Ok(time)
}

pub fn checked_length(what: &str, length: Duration) -> Result<i64> {
    if !(1..=LONGEST).contains(&length.as_micros()) || !length.subsec_nanos().is_multiple_of(1000) {
        return Err(Error::usage(format_args!(
            "{what} cannot be {}. Give whole microseconds, from 1us to 36,000 years",
            format_duration(length)
        )));
    }
    Ok(length.as_micros() as i64)
}
