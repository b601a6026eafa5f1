//! Days, weeks and months, as a time zone's clocks show them.

use std::fmt;

use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};

use super::grid::Span;
use crate::{Error, Result, Time};

#[derive(Clone, Copy, Debug)]
pub enum Unit {
    Day,
    Week,
    Month,
}

#[derive(Clone, Debug)]
pub struct Calendar {
    unit: Unit,
    zone: TimeZone,
}

impl Calendar {
    pub fn new(unit: Unit, zone: &str) -> Result<Self> {
        let unknown = |_| {
            Error::usage(format_args!(
                "{zone:?} is not a known time zone. Give a name such as Europe/Berlin or UTC"
            ))
        };
        Ok(Self { unit, zone: TimeZone::get(zone).map_err(unknown)? })
    }

    pub fn window(&self, time: Time) -> Result<Span> {
        self.find(time).map_err(|_| {
            Error::new(format_args!(
                "the time {time} is beyond the calendar. Check the unit of the event's time"
            ))
        })
    }

    fn find(&self, time: Time) -> Result<Span, jiff::Error> {
        let date = self.zone.to_datetime(Timestamp::from_microsecond(time.micros())?).date();
        let (mut first, step) = match self.unit {
            Unit::Day => (date, 1.day()),
            Unit::Week => (
                date.checked_sub(i64::from(date.weekday().to_monday_zero_offset()).days())?,
                1.week(),
            ),
            Unit::Month => (date.first_of_month(), 1.month()),
        };
        // Where clocks jump across midnight, the date shown may be a neighbouring window's.
        while time < self.midnight(first)? {
            first = first.checked_sub(step)?;
        }
        loop {
            let next = first.checked_add(step)?;
            let end = self.midnight(next)?;
            if time < end {
                return Ok(Span { start: self.midnight(first)?, end });
            }
            first = next;
        }
    }

    fn midnight(&self, date: Date) -> Result<Time, jiff::Error> {
        Ok(Time::from_micros(self.zone.to_timestamp(date.at(0, 0, 0, 0))?.as_microsecond()))
    }
}

impl fmt::Display for Calendar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = match self.unit {
            Unit::Day => "days",
            Unit::Week => "weeks",
            Unit::Month => "months",
        };
        write!(f, "{units} in {}", self.zone.iana_name().unwrap_or("UTC"))
    }
}
