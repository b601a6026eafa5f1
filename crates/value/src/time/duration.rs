//! Durations, as code and as flags spell them.

use std::time::Duration;

use crate::Error;
use crate::error::quoted;

/// A span of plain integer time. One tick is one microsecond.
pub const fn ticks(count: u64) -> Duration {
    Duration::from_micros(count)
}

/// This many milliseconds.
pub const fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

/// This many seconds.
pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

/// This many minutes.
pub const fn minutes(count: u64) -> Duration {
    seconds(count.saturating_mul(60))
}

/// This many hours.
pub const fn hours(count: u64) -> Duration {
    seconds(count.saturating_mul(3_600))
}

/// This many days of 24 hours.
pub const fn days(count: u64) -> Duration {
    seconds(count.saturating_mul(86_400))
}

const SECOND: u128 = 1_000_000_000;

/// Each unit in nanoseconds, largest first.
const UNITS: [(&str, u128); 6] = [
    ("d", 86_400 * SECOND),
    ("h", 3_600 * SECOND),
    ("m", 60 * SECOND),
    ("s", SECOND),
    ("ms", 1_000_000),
    ("us", 1_000),
];

/// Reads `0`, or numbers with the units `us`, `ms`, `s`, `m`, `h` and `d`: `250ms`, `1.5h`, `1h30m`.
pub fn parse_duration(text: &str) -> Result<Duration, Error> {
    let duration = total_nanos(text.trim()).and_then(|nanos| {
        let secs = u64::try_from(nanos / SECOND).ok()?;
        Some(Duration::new(secs, (nanos % SECOND) as u32))
    });
    duration.ok_or_else(|| {
        Error::new(format_args!(
            "{} is not a duration. Write a number and a unit (us, ms, s, m, h or d), such as 30s or 1.5h",
            quoted(text)
        ))
    })
}

fn total_nanos(mut rest: &str) -> Option<u128> {
    if rest == "0" {
        return Some(0);
    }
    let in_number = |c: char| c.is_ascii_digit() || c == '.';
    let mut total = 0u128;
    loop {
        let (number, tail) = rest.split_at(rest.find(|c| !in_number(c))?);
        let (unit, tail) = tail.split_at(tail.find(in_number).unwrap_or(tail.len()));
        let (_, nanos) = UNITS.iter().find(|(name, _)| *name == unit.trim())?;
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let digits: u128 = format!("{whole}{fraction}").parse().ok()?;
        let divisor = 10u128.checked_pow(fraction.len().try_into().ok()?)?;
        total = total.checked_add(digits.checked_mul(*nanos)? / divisor)?;
        if tail.is_empty() {
            return Some(total);
        }
        rest = tail;
    }
}

/// Writes a duration in the largest unit that holds it whole, for [`parse_duration`] to read back.
pub fn format_duration(duration: Duration) -> String {
    let nanos = duration.as_nanos();
    if nanos == 0 {
        return "0s".to_owned();
    }
    match UNITS.iter().find(|(_, unit)| nanos.is_multiple_of(*unit)) {
        Some((name, unit)) => format!("{}{name}", nanos / unit),
        None => format!("{}.{:03}us", nanos / 1_000, nanos % 1_000),
    }
}
