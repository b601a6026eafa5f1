//! A datum that is at hand, such as a dict from a user's source, as a stated type.

use forebay::{Decimal, Time};
use forebay_value::TimeReading;

use super::types::{check_choice, check_date};
use super::{Datum, Sequence, Type};

impl Type {
    pub fn conform(&self, datum: Datum, times: &TimeReading) -> Result<Datum, String> {
        let parsed = |error: forebay_value::Error| error.to_string();
        Ok(match (self, datum) {
            (Self::Any, datum)
            | (Self::Optional(_), datum @ Datum::Null)
            | (Self::Bool, datum @ Datum::Bool(_))
            | (Self::Int, datum @ (Datum::Int(_) | Datum::Wide(_)))
            | (Self::Float, datum @ Datum::Float(_))
            | (Self::Decimal, datum @ Datum::Decimal(_))
            | (Self::Uuid, datum @ Datum::Uuid(_))
            | (Self::Text, datum @ Datum::Text(_))
            | (Self::Bytes, datum @ Datum::Bytes(_)) => datum,
            (Self::Time, datum) => Datum::Time(datum.time(times)?),
            (Self::Date, datum) => check_date(datum)?,
            // pandas has floats for a column of integers that lacks some.
            (Self::Int, Datum::Float(whole)) if whole.fract() == 0.0 && whole.abs() < 9e15 => {
                Datum::Int(whole as i64)
            }
            (Self::Float, Datum::Int(number)) => Datum::Float(number as f64),
            (Self::Decimal, Datum::Int(number)) => Datum::Decimal(Decimal::from(number)),
            (Self::Decimal, Datum::Text(text)) => Datum::Decimal(text.parse().map_err(parsed)?),
            (Self::Uuid, Datum::Text(text)) => Datum::Uuid(text.parse().map_err(parsed)?),
            (Self::Optional(inner), datum) => inner.conform(datum, times)?,
            (Self::OneOf(kind, choices), datum) => {
                check_choice(kind.conform(datum, times)?, choices)?
            }
            (Self::Wrapped(class, inner), datum) => {
                let plain = if let Datum::Wrapped(_, plain) = datum { *plain } else { datum };
                Datum::Wrapped(class, Box::new(inner.conform(plain, times)?))
            }
            (Self::Seq(kind, item), Datum::Seq(_, items)) => {
                let items = items.into_iter().map(|datum| item.conform(datum, times));
                Datum::Seq(*kind, items.collect::<Result<_, _>>()?)
            }
            (Self::Tuple(parts), Datum::Seq(_, items)) if parts.len() == items.len() => {
                let items = parts.iter().zip(items).map(|(part, item)| part.conform(item, times));
                Datum::Seq(Sequence::Tuple, items.collect::<Result<_, _>>()?)
            }
            (Self::Map(..), Datum::Record(class, values)) => {
                let names = class.fields.iter().map(|name| Datum::text(name));
                self.conform(Datum::Map(names.zip(values).collect()), times)?
            }
            (Self::Map(keys, values), Datum::Map(entries)) => {
                let entry =
                    |(key, value)| Ok((keys.conform(key, times)?, values.conform(value, times)?));
                Datum::Map(entries.into_iter().map(entry).collect::<Result<_, String>>()?)
            }
            (Self::Record(class, fields), datum @ (Datum::Record(..) | Datum::Map(_))) => {
                let values = class.fields.iter().zip(fields).map(|(name, field)| {
                    let value = match datum.field(name) {
                        Some(value) => field.kind.conform(value.clone(), times),
                        None => field.default.clone().ok_or_else(|| "it is missing".into()),
                    };
                    value.map_err(|cause| format!("field {name:?}: {cause}"))
                });
                Datum::Record(class, values.collect::<Result<_, _>>()?)
            }
            (_, other) => return Err(format!("{} is not {}", other.shown(), self.described())),
        })
    }
}

impl Datum {
    /// A time, or text or a number that `times` reads as one.
    #[inline]
    pub fn time(&self, times: &TimeReading) -> Result<Time, String> {
        let time: Result<Time, forebay_value::Error> = match self {
            Self::Time(time) => return Ok(*time),
            Self::Text(text) => times.parse(text),
            Self::Int(number) => times.integer(*number),
            other => return Err(format!("{} is not a time", other.shown())),
        };
        time.map_err(|error| error.to_string())
    }
}
