//! The type that a source's records are read as.

use super::{Class, Datum, Sequence};

pub enum Type {
    Any,
    Bool,
    Int,
    Float,
    Decimal,
    Time,
    /// As text in one spelling.
    Date,
    Uuid,
    Text,
    Bytes,
    Optional(Box<Type>),
    Seq(Sequence, Box<Type>),
    Tuple(Vec<Type>),
    Map(Box<Type>, Box<Type>),
    Record(&'static Class, Vec<Field>),
    Wrapped(&'static Class, Box<Type>),
    /// An enum's values, or a `Literal`'s.
    OneOf(Box<Type>, Vec<Datum>),
}

pub struct Field {
    pub kind: Type,
    pub default: Option<Datum>,
}

pub(super) fn check_choice(value: Datum, choices: &[Datum]) -> Result<Datum, String> {
    if choices.contains(&value) {
        return Ok(value);
    }
    let choices = Vec::from_iter(choices.iter().map(Datum::shown)).join(", ");
    Err(format!("{} is not one of {choices}", value.shown()))
}

/// pandas has a date as its first moment.
pub(super) fn check_date(value: Datum) -> Result<Datum, String> {
    let date = match &value {
        Datum::Text(text) => text.parse::<jiff::civil::Date>().ok(),
        Datum::Time(time) if time.micros() % 86_400_000_000 == 0 => {
            jiff::Timestamp::from_microsecond(time.micros())
                .map(|time| jiff::tz::Offset::UTC.to_datetime(time).date())
                .ok()
        }
        _ => None,
    };
    let date = date.filter(|date| date.year() > 0).map(|date| Datum::text(&date.to_string()));
    date.ok_or_else(|| format!("{} is not a date such as 2025-01-31", value.shown()))
}
