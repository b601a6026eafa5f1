//! RFC 3339, read and printed without allocating, since every event passes through here.
//!
//! The calendar arithmetic covers the whole range of [`Time`], which is wider than jiff's.
//! Years outside 0000-9999 take a sign and six digits, as in ISO 8601.

use std::cell::Cell;

use super::Time;

pub(super) const MICROS_PER_SECOND: i64 = 1_000_000;
const MINUTES_PER_DAY: i64 = 1_440;
/// The Gregorian calendar repeats every 400 years.
const DAYS_PER_CYCLE: i64 = 146_097;
/// From 0000-03-01 to 1970-01-01. Counting years from March puts the leap day last.
const DAYS_TO_1970: i64 = 719_468;

/// A minute of a four-digit year, as text and counted from 1970.
#[derive(Clone, Copy)]
struct Minute {
    text: [u8; 16],
    number: i64,
}

const FIRST_MINUTE: Minute = Minute { text: *b"1970-01-01T00:00", number: 0 };

// An event's minute is mostly that of the one before it, and the calendar is most of the work.
thread_local! {
    static LAST_READ: Cell<Minute> = const { Cell::new(FIRST_MINUTE) };
    static LAST_PRINTED: Cell<Minute> = const { Cell::new(FIRST_MINUTE) };
}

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
    let (minute, rest) = match (text.split_first_chunk(), LAST_READ.get()) {
        (Some((start, rest)), last) if *start == last.text => (last.number, rest),
        _ => parse_minute(text)?,
    };
    let [b':', tens, ones, ref rest @ ..] = *rest else { return None };
    let second = pair(tens, ones).filter(|second| *second < 60)?;
    let (micros, rest) = match *rest {
        [b'.', a, b, c, b'Z'] => (pair(a, b)? * 10_000 + pair(b'0', c)? * 1_000, &rest[4..]),
        [b'.', ref tail @ ..] => {
            let count = tail.iter().take_while(|b| b.is_ascii_digit()).count();
            (count > 0).then(|| (fraction_micros(&tail[..count]), &tail[count..]))?
        }
        _ => (0, rest),
    };
    let offset = match *rest {
        [b'Z'] => 0,
        [] if in_utc => 0,
        [sign @ (b'+' | b'-'), a, b, b':', c, d] => {
            minute_of_day(pair(a, b)?, pair(c, d)?)? * if sign == b'-' { -1 } else { 1 }
        }
        _ => return None,
    };
    let seconds = (minute - offset) * 60 + second;
    let micros = i128::from(seconds) * i128::from(MICROS_PER_SECOND) + i128::from(micros);
    i64::try_from(micros).ok().map(Time)
}

#[inline]
fn minute_of_day(hour: i64, minute: i64) -> Option<i64> {
    (hour < 24 && minute < 60).then_some(hour * 60 + minute)
}

/// The minutes since 1970, and the text that follows them.
fn parse_minute(text: &[u8]) -> Option<(i64, &[u8])> {
    let (year, rest) = match *text {
        [sign @ (b'+' | b'-'), a, b, c, d, e, f, ref rest @ ..] => {
            let year = pair(a, b)? * 10_000 + pair(c, d)? * 100 + pair(e, f)?;
            (if sign == b'-' { -year } else { year }, rest)
        }
        [a, b, c, d, ref rest @ ..] => (pair(a, b)? * 100 + pair(c, d)?, rest),
        _ => return None,
    };
    let (t, rest) = rest.split_first_chunk::<12>()?;
    if [t[0], t[3], t[9]] != *b"--:" || !matches!(t[6], b'T' | b' ') {
        return None;
    }
    let field = |at: usize| pair(t[at], t[at + 1]);
    let days = day_number(year, field(1)?, field(4)?)?;
    let number = days * MINUTES_PER_DAY + minute_of_day(field(7)?, field(10)?)?;
    if let Ok(text) = text[..text.len() - rest.len()].try_into() {
        LAST_READ.set(Minute { text, number });
    }
    Some((number, rest))
}

/// A time's text, on the stack. A usual year starts at an aligned place, for the check as UTF-8.
#[repr(C, align(16))]
pub(super) struct Printed {
    /// The sign and first two digits of a long year, the minute, and the rest.
    parts: [[u8; 16]; 3],
    start: usize,
    end: usize,
}

impl Printed {
    #[inline]
    pub(super) fn as_str(&self) -> &str {
        // Only ASCII is ever written.
        std::str::from_utf8(&self.parts.as_flattened()[self.start..self.end]).unwrap_or_default()
    }
}

#[inline]
fn two_digits(number: u32) -> [u8; 2] {
    [b'0' + (number / 10) as u8, b'0' + (number % 10) as u8]
}

#[inline]
pub(super) fn print(time: Time) -> Printed {
    const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
    let (number, last) = (time.0.div_euclid(MICROS_PER_MINUTE), LAST_PRINTED.get());
    let (long_year, minute) =
        if number == last.number { ([0; 16], last.text) } else { print_minute(number) };

    // The seconds and the six places of their fraction, a digit to a byte, the first lowest.
    let micros = time.0.rem_euclid(MICROS_PER_MINUTE) as u64;
    let fours = (micros / 10_000) | (micros % 10_000) << 32;
    let hundreds = ((fours * 5_243) >> 19) & 0x7f_0000_007f;
    let pairs = hundreds | (fours - hundreds * 100) << 16;
    let tens = ((pairs * 103) >> 10) & 0x000f_000f_000f_000f;
    let digits = tens | (pairs - tens * 10) << 8;

    let places = 8 - (digits >> 16).leading_zeros() / 8;
    let length = if places == 0 { 3 } else { 4 + places };
    let layout = u128::from_le_bytes(*b":00.000000\0\0\0\0\0\0");
    let rest = layout | u128::from(digits & 0xffff) << 8 | u128::from(digits >> 16) << 32;
    let rest = rest & ((1 << (8 * length)) - 1) | u128::from(b'Z') << (8 * length);
    let start = if long_year[15] == 0 { 16 } else { 13 };
    Printed { parts: [long_year, minute, rest.to_le_bytes()], start, end: 33 + length as usize }
}

fn print_minute(number: i64) -> ([u8; 16], [u8; 16]) {
    let clock = number.rem_euclid(MINUTES_PER_DAY) as u32;
    let (year, month, day) = date_of(number.div_euclid(MINUTES_PER_DAY));
    let digits = year.unsigned_abs() as u32;
    let (mut long_year, mut text) = ([0; 16], *b"0000-00-00T00:00");
    let fields = [digits / 100 % 100, digits % 100, month, day, clock / 60, clock % 60];
    for (at, field) in [0, 2, 5, 8, 11, 14].into_iter().zip(fields) {
        text[at..at + 2].copy_from_slice(&two_digits(field));
    }
    if (0..=9_999).contains(&year) {
        LAST_PRINTED.set(Minute { text, number });
    } else {
        long_year[13] = if year < 0 { b'-' } else { b'+' };
        long_year[14..].copy_from_slice(&two_digits(digits / 10_000));
    }
    (long_year, text)
}
