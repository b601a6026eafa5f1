//! How a source's text and numbers become times: in which format, and in which zone.

use std::cell::RefCell;
use std::sync::Arc;

use jiff::civil::{DateTime, date};
use jiff::fmt::strtime;
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};

use super::rfc3339::{self, MICROS_PER_SECOND};
use super::{Time, spellings};
use crate::Error;
use crate::error::quoted;

const MICROS_PER_MILLI: i64 = 1_000;

thread_local! {
    static IN_SCOPE: RefCell<TimeReading> =
        const { RefCell::new(TimeReading { format: Format::Usual, zone: None }) };
}

/// The format and zone in which times are read.
///
/// The default reads RFC 3339, the other common spellings that have one meaning, and whole
/// milliseconds since 1970. It takes text without an offset as UTC.
#[derive(Clone, Debug, Default)]
pub struct TimeReading {
    format: Format,
    /// UTC when absent.
    zone: Option<TimeZone>,
}

#[derive(Clone, Debug, Default)]
enum Format {
    #[default]
    Usual,
    /// Numbers count units of this many microseconds.
    Unix(i64),
    Pattern(Arc<str>),
}

impl TimeReading {
    /// `format` is a strftime pattern, `unix-s`, `unix-ms` or `unix-us`. `zone` is an IANA name
    /// or a fixed offset, and applies to text that has no offset of its own.
    ///
    /// RFC 3339 with an offset is read under any format, as a record may hold several times.
    pub fn new(format: Option<&str>, zone: Option<&str>) -> Result<Self, Error> {
        let format = match format {
            None => Format::Usual,
            Some("unix-s") => Format::Unix(MICROS_PER_SECOND),
            Some("unix-ms") => Format::Unix(MICROS_PER_MILLI),
            Some("unix-us") => Format::Unix(1),
            Some(pattern) => Format::Pattern(checked_pattern(pattern)?),
        };
        let zone = zone.map(find_zone).transpose()?;
        Ok(Self { format, zone })
    }

    /// Runs `read`, during which this thread deserializes each [`Time`] in this way.
    /// Times in the native and key encodings are not affected.
    pub fn scope<R>(&self, read: impl FnOnce() -> R) -> R {
        struct Restore(TimeReading);
        impl Drop for Restore {
            fn drop(&mut self) {
                IN_SCOPE.set(std::mem::take(&mut self.0));
            }
        }
        let _restore = Restore(IN_SCOPE.replace(self.clone()));
        read()
    }

    #[inline]
    pub(super) fn in_scope<R>(read: impl FnOnce(&Self) -> R) -> R {
        IN_SCOPE.with_borrow(read)
    }

    /// Reads one time.
    #[inline]
    pub fn parse(&self, text: &str) -> Result<Time, Error> {
        if !matches!(self.format, Format::Pattern(_))
            && let Some(time) = rfc3339::parse(text.as_bytes(), self.zone.is_none())
        {
            return Ok(time);
        }
        self.parse_other(text.trim())
            .map_err(|cause| Error::new(format_args!("{} {cause}", quoted(text))))
    }

    /// Reads a value that the input itself marks as a whole number.
    #[inline]
    pub fn integer(&self, number: i64) -> Result<Time, Error> {
        let unit = match self.format {
            Format::Usual => MICROS_PER_MILLI,
            Format::Unix(unit) => unit,
            Format::Pattern(_) => return self.parse(&number.to_string()),
        };
        let micros = number.checked_mul(unit).map(Time);
        micros.ok_or_else(|| Error::new(format_args!("{number} {OUT_OF_RANGE}")))
    }

    /// Reads a count of microseconds from 1970 on the clocks of the zone.
    pub fn local(&self, micros: i64) -> Result<Time, Error> {
        let Some(zone) = &self.zone else { return Ok(Time(micros)) };
        let local = jiff::Timestamp::from_microsecond(micros)
            .map_err(|_| Error::new(format_args!("{micros} {OUT_OF_RANGE}")))?;
        let local = TimeZone::UTC.to_datetime(local);
        place(local, None, Some(zone)).map_err(|cause| Error::new(format_args!("{local} {cause}")))
    }

    fn parse_other(&self, text: &str) -> Result<Time, String> {
        match (&self.format, Number::parse(text)) {
            (Format::Pattern(pattern), _) => self.parse_pattern(pattern, text),
            (Format::Unix(unit), Some(number)) => number.time(*unit),
            (Format::Usual, Some(number)) => {
                number.check_is_millis()?;
                number.time(MICROS_PER_MILLI)
            }
            (_, None) => match spellings::parse(text) {
                Some((local, offset)) => place(local, offset, self.zone.as_ref()),
                None => Err(unreadable(text)),
            },
        }
    }

    fn parse_pattern(&self, pattern: &str, text: &str) -> Result<Time, String> {
        let read = || -> Result<_, jiff::Error> {
            let fields = strtime::parse(pattern, text)?;
            if let Some(instant) = fields.timestamp() {
                return Ok((Offset::UTC.to_datetime(instant), Some(0), None));
            }
            let zone = fields.iana_time_zone().map(TimeZone::get).transpose()?;
            Ok((fields.to_datetime()?, fields.offset().map(Offset::seconds), zone))
        };
        match read() {
            Ok((local, offset, zone)) => place(local, offset, zone.as_ref().or(self.zone.as_ref())),
            Err(cause) => rfc3339::parse(text.as_bytes(), false).ok_or_else(|| {
                format!("does not fit the time format '{pattern}' ({cause}). Check --time-format")
            }),
        }
    }
}

/// The instant at which clocks showed `local`.
fn place(local: DateTime, offset: Option<i32>, zone: Option<&TimeZone>) -> Result<Time, String> {
    let offset = match (offset, zone) {
        (Some(offset), _) => offset,
        (None, None) => 0,
        (None, Some(zone)) => zone_offset(zone, local)?,
    };
    let micros = local.duration_since(date(1970, 1, 1).into()).as_nanos().div_euclid(1_000);
    // Four-digit years are far inside the range of a time.
    Ok(Time(micros as i64 - i64::from(offset) * MICROS_PER_SECOND))
}

fn zone_offset(zone: &TimeZone, local: DateTime) -> Result<i32, String> {
    let fault = match zone.to_ambiguous_timestamp(local).offset() {
        AmbiguousOffset::Unambiguous { offset } => return Ok(offset.seconds()),
        AmbiguousOffset::Gap { .. } => "never happened, as the clocks went forward",
        AmbiguousOffset::Fold { .. } => "happened twice, as the clocks went back",
    };
    let name = zone.iana_name().unwrap_or("this zone");
    Err(format!("{fault} in {name}. Write the time with its offset, or in UTC"))
}

fn find_zone(name: &str) -> Result<TimeZone, Error> {
    let fixed = spellings::parse_offset(name).and_then(|secs| Offset::from_seconds(secs).ok());
    fixed.map(TimeZone::fixed).or_else(|| TimeZone::get(name).ok()).ok_or_else(|| {
        Error::new(format_args!(
            "{} is not a time zone. Give a name such as Europe/Berlin, or an offset such as +01:00",
            quoted(name)
        ))
    })
}

/// A pattern is sound if it can read back a date that it printed.
fn checked_pattern(pattern: &str) -> Result<Arc<str>, Error> {
    let trial = || -> Result<(), jiff::Error> {
        let sample = date(2026, 3, 4).at(15, 4, 5, 0).to_zoned_datetime(TimeZone::UTC)?;
        let fields = strtime::parse(pattern, strtime::format(pattern, &sample)?)?;
        match fields.timestamp() {
            Some(_) => Ok(()),
            None => fields.to_datetime().map(drop),
        }
    };
    trial().map(|()| pattern.into()).map_err(|cause| {
        Error::new(format_args!(
            "{} is not a time format ({cause}). Give a pattern with a whole date, such as \
             '%d/%m/%Y %H:%M', or one of unix-s, unix-ms and unix-us",
            quoted(pattern)
        ))
    })
}

fn unreadable(text: &str) -> String {
    match spellings::day_month_formats(text) {
        Some(formats) => format!(
            "is in a layout that does not say whether the day or the month comes first. \
             Pass --time-format '{}'",
            formats.join("' or --time-format '")
        ),
        None => "is not a valid time. Write it like 2026-03-04T15:04:05Z, \
                 or describe its layout with --time-format"
            .to_owned(),
    }
}

const OUT_OF_RANGE: &str =
    "is out of range for a time. Name its unit with --time-format unix-s, unix-ms or unix-us";

/// A plain decimal number, split but not yet given a unit.
struct Number<'a> {
    negative: bool,
    whole: &'a str,
    fraction: &'a str,
}

impl<'a> Number<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let negative = text.starts_with('-');
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) =
            digits.split_at(digits.bytes().take_while(u8::is_ascii_digit).count());
        let fraction = if fraction.is_empty() { fraction } else { fraction.strip_prefix('.')? };
        (!whole.is_empty() && fraction.bytes().all(|b| b.is_ascii_digit())).then_some(Self {
            negative,
            whole,
            fraction,
        })
    }

    fn time(&self, unit: i64) -> Result<Time, String> {
        let micros = self.whole.parse::<u64>().ok().and_then(|whole| {
            let part =
                rfc3339::fraction_micros(self.fraction.as_bytes()) * unit / MICROS_PER_SECOND;
            let micros = i128::from(whole) * i128::from(unit) + i128::from(part);
            i64::try_from(if self.negative { -micros } else { micros }).ok()
        });
        micros.map(Time).ok_or_else(|| OUT_OF_RANGE.to_owned())
    }

    /// Refuses digits that more likely mean something other than milliseconds.
    fn check_is_millis(&self) -> Result<(), String> {
        if self.fraction.bytes().any(|b| b != b'0') {
            return Err("is not a whole number of milliseconds. If it is a spreadsheet's day \
                        number, format the column as a date and save it again; otherwise pass \
                        --time-format unix-s or unix-ms"
                .to_owned());
        }
        let pattern = match self.whole.len() {
            _ if self.negative => return Ok(()),
            // Day numbers of the years 2000 to 2049.
            5 if ("36526".."54789").contains(&self.whole) => {
                return Err("looks like a spreadsheet's day number. Format the column as a date \
                            and save it again, or pass --time-format unix-ms if it is milliseconds"
                    .to_owned());
            }
            8 => "%Y%m%d",
            12 => "%Y%m%d%H%M",
            14 => "%Y%m%d%H%M%S",
            _ => return Ok(()),
        };
        if ("19".."21").contains(&self.whole) && DateTime::strptime(pattern, self.whole).is_ok() {
            return Err(format!(
                "could be a date or milliseconds since 1970. \
                 Pass --time-format '{pattern}' or --time-format unix-ms"
            ));
        }
        Ok(())
    }
}
