//! RFC 3339, read and printed without allocating, since every event passes through here.
//!
//! The calendar arithmetic covers the whole range of [`Time`], which is wider than jiff's.
//! Years outside 0000-9999 take a sign and six digits, as in ISO 8601.

use super::Time;

pub(super) const MICROS_PER_SECOND: i64 = 1_000_000;
const SECONDS_PER_DAY: i64 = 86_400;
/// The Gregorian calendar repeats every 400 years.
const DAYS_PER_CYCLE: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. Counting years from March puts the leap day last.
const DAYS_TO_1970: i64 = 719_468;

/// Days since 1970, if the date exists.
#[inline]
fn day_number(year: i64, month: i64, day: i64) -> Option<i64> {
    let last = match month {
        1 | 3 | 5 | 7 | 8 | 10 | 12 => 31,
        4 | 6 | 9 | 11 => 30,
        2 => 28 + i64::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0)),
        _ => return None,
    };
    if day < 1 || day > last {
        return None;
    }
    let (year, month) = if month > 2 { (year, month - 3) } else { (year - 1, month + 9) };
    let in_cycle = year.rem_euclid(400);
    let days = in_cycle * 365 + in_cycle / 4 - in_cycle / 100 + (153 * month + 2) / 5 + day - 1;
    Some(year.div_euclid(400) * DAYS_PER_CYCLE + days - DAYS_TO_1970)
}

/// The year, month and day of a day number.
#[inline]
fn date_of(day_number: i64) -> (i64, u32, u32) {
    let days = day_number + DAYS_TO_1970;
    let day = days.rem_euclid(DAYS_PER_CYCLE) as u32;
    let year = (day - day / 1_460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let day = day - (153 * month + 2) / 5 + 1;
    let year = days.div_euclid(DAYS_PER_CYCLE) * 400 + i64::from(year);
    if month < 10 { (year, month + 3, day) } else { (year + 1, month - 9, day) }
}

#[inline]
fn pair(tens: u8, ones: u8) -> Option<i64> {
    let (tens, ones) = (tens.wrapping_sub(b'0'), ones.wrapping_sub(b'0'));
    (tens < 10 && ones < 10).then(|| i64::from(tens * 10 + ones))
}

/// The microseconds in the digits that follow a decimal point. Further digits are dropped.
#[inline]
pub(super) fn fraction_micros(digits: &[u8]) -> i64 {
    let places = [100_000, 10_000, 1_000, 100, 10, 1];
    let values = digits.iter().zip(places);
    values.map(|(digit, place)| i64::from(digit - b'0') * place).sum()
}

/// Reads `2026-03-04T15:04:05[.fraction](Z|+01:00)`, with `T` or a space.
/// The offset may be absent if `in_utc`.
#[inline]
pub(super) fn parse(text: &[u8], in_utc: bool) -> Option<Time> {
    let (year, rest) = match *text {
        [sign @ (b'+' | b'-'), a, b, c, d, e, f, ref rest @ ..] => {
            let year = pair(a, b)? * 10_000 + pair(c, d)? * 100 + pair(e, f)?;
            (if sign == b'-' { -year } else { year }, rest)
        }
        [a, b, c, d, ref rest @ ..] => (pair(a, b)? * 100 + pair(c, d)?, rest),
        _ => return None,
    };
    let (t, mut rest) = rest.split_first_chunk::<15>()?;
    if [t[0], t[3], t[9], t[12]] != *b"--::" || !matches!(t[6], b'T' | b' ') {
        return None;
    }
    let field = |at: usize| pair(t[at], t[at + 1]);
    let days = day_number(year, field(1)?, field(4)?)?;
    let (hour, minute, second) = (field(7)?, field(10)?, field(13)?);
    if hour > 23 || minute > 59 || second > 59 {
        return None;
    }
    let mut micros = 0;
    if let [b'.', tail @ ..] = rest {
        let count = tail.iter().take_while(|b| b.is_ascii_digit()).count();
        if count == 0 {
            return None;
        }
        micros = fraction_micros(&tail[..count]);
        rest = &tail[count..];
    }
    let offset = match *rest {
        [b'Z'] => 0,
        [] if in_utc => 0,
        [sign @ (b'+' | b'-'), a, b, b':', c, d] => {
            let (hours, minutes) = (pair(a, b)?, pair(c, d)?);
            if hours > 23 || minutes > 59 {
                return None;
            }
            (hours * 3_600 + minutes * 60) * if sign == b'-' { -1 } else { 1 }
        }
        _ => return None,
    };
    let seconds = days * SECONDS_PER_DAY + hour * 3_600 + minute * 60 + second - offset;
    let micros = i128::from(seconds) * i128::from(MICROS_PER_SECOND) + i128::from(micros);
    i64::try_from(micros).ok().map(Time)
}

/// A time's text, on the stack.
pub(super) struct Printed {
    bytes: [u8; 30],
    start: usize,
    end: usize,
}

impl Printed {
    #[inline]
    pub(super) fn as_str(&self) -> &str {
        // Only ASCII is ever written.
        std::str::from_utf8(&self.bytes[self.start..self.end]).unwrap_or_default()
    }
}

#[inline]
pub(super) fn print(time: Time) -> Printed {
    let seconds = time.0.div_euclid(MICROS_PER_SECOND);
    let micros = time.0.rem_euclid(MICROS_PER_SECOND) as u32;
    let clock = seconds.rem_euclid(SECONDS_PER_DAY) as u32;
    let (year, month, day) = date_of(seconds.div_euclid(SECONDS_PER_DAY));
    let digits = year.unsigned_abs() as u32;

    let mut bytes = *b"+000000-00-00T00:00:00.000000Z";
    let mut put = |at: usize, pair: u32| {
        bytes[at] = b'0' + (pair / 10) as u8;
        bytes[at + 1] = b'0' + (pair % 10) as u8;
    };
    put(1, digits / 10_000);
    put(3, digits / 100 % 100);
    put(5, digits % 100);
    put(8, month);
    put(11, day);
    put(14, clock / 3_600);
    put(17, clock / 60 % 60);
    put(20, clock % 60);
    let mut zone = 22;
    if micros != 0 {
        put(23, micros / 10_000);
        put(25, micros / 100 % 100);
        put(27, micros % 100);
        zone = 29;
        while bytes[zone - 1] == b'0' {
            zone -= 1;
        }
    }
    bytes[zone] = b'Z';
    if year < 0 {
        bytes[0] = b'-';
    }
    let start = if (0..=9_999).contains(&year) { 3 } else { 0 };
    Printed { bytes, start, end: zone + 1 }
}
