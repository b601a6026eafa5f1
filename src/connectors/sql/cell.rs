//! Puts a value in the form that its column holds, or refuses it if the column would change it.
//!
//! That form is also what a read gives, so a cached row equals the same row read after a restart.

use forebay_value::{Decimal, Time, Value};

use super::connection::Dialect;
use super::layout::{Column, DAY, Kind};
use crate::{Error, Result};

/// The years 1 to 9999, which both databases read as RFC 3339.
const YEARS: std::ops::Range<i64> = -62_135_596_800_000_000..253_402_300_800_000_000;

impl Column {
    /// A failure is of the kind `Refused`.
    pub(super) fn cell(&self, value: Value) -> Result<Value> {
        let converted = self.convert(&value).map_err(|cause| {
            let mut shown = value.to_string();
            if let Some((end, _)) = shown.char_indices().nth(80) {
                shown.replace_range(end.., "...");
            }
            let (name, declared) = (&self.name, &self.declared);
            Error::refused(format_args!("column {name:?} ({declared}): {shown} {cause}"))
        });
        Ok(converted?.unwrap_or(value))
    }

    /// As [`cell`](Self::cell), with one spelling for all equal decimals.
    pub(super) fn key_cell(&self, value: Value) -> Result<Value> {
        match value {
            Value::Null => Err(Error::refused(format_args!(
                "column {:?} is part of the key, so it cannot be null",
                self.name
            ))),
            Value::Decimal(decimal) => self.cell(Value::Decimal(decimal.normalize())),
            value => self.cell(value),
        }
    }

    /// `None` if the value is held as it is.
    fn convert(&self, value: &Value) -> Result<Option<Value>, &'static str> {
        use Value::*;
        let sqlite = self.dialect == Dialect::Sqlite;
        let cell = match (self.kind, value) {
            (_, Null) if self.not_null => return Err("is not allowed"),
            (_, Null) | (Kind::Exact, _) => return Ok(None),
            (Kind::Json, _) => Text(json(value, sqlite)?),
            (Kind::Array, List(items)) => {
                let element = Self { kind: self.element, not_null: false, ..self.clone() };
                let check = |item| match element.kind {
                    Kind::Other => Ok(()),
                    // Its JSON would be taken for the bytes.
                    Kind::Bytes => Err(UNFIT),
                    _ => element.convert(item).map(drop),
                };
                items.iter().try_for_each(check)?;
                Text(json(value, sqlite)?)
            }
            (_, Text(text)) if !sqlite && text.contains('\0') => return Err(HAS_NUL),
            (_, Float(number)) if sqlite && number.is_nan() => return Err("would become null"),

            (Kind::Bool, Bool(_)) | (Kind::Uuid, Uuid(_)) | (Kind::Other, Text(_)) => {
                return Ok(None);
            }
            (Kind::Bytes | Kind::Affine | Kind::Untyped, Bytes(_)) => return Ok(None),
            (Kind::Affine | Kind::Untyped, Float(_)) => return Ok(None),
            (Kind::Integer(_) | Kind::Affine | Kind::Untyped, Bool(yes)) => Int((*yes).into()),
            (Kind::Untyped, Int(number)) if i64::try_from(*number).is_ok() => return Ok(None),
            (Kind::Integer(bits), Int(_) | UInt(_) | Decimal(_)) => integer(value, bits)?,
            (Kind::Affine, Int(_) | UInt(_) | Decimal(_)) => integer(value, 64)?,
            (Kind::Affine, Text(text)) if looks_numeric(text) => {
                return Err("would become a number");
            }
            (Kind::Affine | Kind::Untyped, _) => Text(text_of(value, sqlite)?),

            (Kind::Float(32), Float(number))
                if (*number as f32).is_finite() != number.is_finite() =>
            {
                return Err(OUT_OF_RANGE);
            }
            (Kind::Float(32), Float(number)) => Float(f64::from(*number as f32)),
            (Kind::Float(_), Float(_)) => return Ok(None),
            (Kind::Float(bits), Int(number)) => {
                let exact = number.unsigned_abs() <= 1 << if bits == 32 { 24 } else { 53 };
                exact.then_some(Float(*number as f64)).ok_or(ROUNDED)?
            }
            (Kind::Numeric(limits), _) => numeric(value, limits)?,

            (Kind::Text { .. }, Bool(_) | Float(_) | Bytes(_)) => return Err(UNFIT),
            (Kind::Text { limit, padded }, _) => {
                let text = text_of(value, sqlite)?;
                if limit.is_some_and(|limit| text.chars().count() > limit) {
                    return Err("is too long");
                }
                if padded && text.ends_with(' ') {
                    return Err("would lose the spaces at its end");
                }
                Text(text)
            }
            (Kind::Bytes, List(items)) => {
                let byte = |item: &Value| match item {
                    Int(number) => u8::try_from(*number).ok(),
                    _ => None,
                };
                Bytes(items.iter().map(byte).collect::<Option<_>>().ok_or(UNFIT)?)
            }
            (Kind::Time(step), _) => Time(time(value, step, sqlite)?),
            (Kind::Date, _) => {
                let text = time(value, DAY, sqlite)?.to_string();
                Text(text.get(..10).filter(|_| text.len() == 20).ok_or(OUT_OF_RANGE)?.into())
            }
            (Kind::Uuid, Text(text)) => Uuid(text.parse().map_err(|_| "is not a UUID")?),
            _ => return Err(UNFIT),
        };
        Ok(Some(cell))
    }
}

const UNFIT: &str = "is of another type";
const OUT_OF_RANGE: &str = "is out of range";
const ROUNDED: &str = "would be rounded";
const HAS_NUL: &str = "has a NUL character, which PostgreSQL does not store";

fn integer(value: &Value, bits: u32) -> Result<Value, &'static str> {
    let number = match value {
        Value::Int(number) => *number,
        Value::Decimal(decimal) => whole(*decimal).ok_or(ROUNDED)?,
        _ => return Err(OUT_OF_RANGE),
    };
    matches!(number >> (bits - 1), 0 | -1).then_some(Value::Int(number)).ok_or(OUT_OF_RANGE)
}

pub(super) fn whole(decimal: Decimal) -> Option<i128> {
    let decimal = decimal.normalize();
    (decimal.scale() == 0).then(|| decimal.mantissa())
}

fn looks_numeric(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
        && text.trim_matches(|c: char| c.is_whitespace() || c == '\0').parse::<f64>().is_ok()
}

fn numeric(value: &Value, limits: Option<(i32, i32)>) -> Result<Value, &'static str> {
    let places = limits.map(|(_, scale)| scale.max(0) as usize);
    let text = match (value, places) {
        (Value::Float(number), _) if !number.is_finite() => return Ok(value.clone()),
        // A float has no exact digits to keep.
        (Value::Float(number), Some(places)) => format!("{number:.places$}"),
        (Value::Float(number), None) => number.to_string(),
        (Value::Int(_) | Value::UInt(_) | Value::Decimal(_), _) => text_of(value, false)?,
        (Value::Text(text), _) => text.parse::<Decimal>().map_err(|_| UNFIT)?.to_string(),
        _ => return Err(UNFIT),
    };
    let (Some((precision, scale)), Some(places)) = (limits, places) else {
        return Ok(read_numeric(&text));
    };
    let (before, after) = text.split_once('.').unwrap_or((&text, ""));
    let (digits, after) = (before.trim_start_matches(['-', '0']), after.trim_end_matches('0'));
    let zeros = (digits.len() - digits.trim_end_matches('0').len()) as i32;
    if after.len() > places || (!digits.is_empty() && zeros < -scale) {
        return Err(ROUNDED);
    }
    if !digits.is_empty() && digits.len() as i32 > precision - scale {
        return Err(OUT_OF_RANGE);
    }
    Ok(read_numeric(format!("{before}.{after:0<places$}").trim_end_matches('.')))
}

/// The value of a numeric column, from its digits. One that no number holds stays text.
pub(super) fn read_numeric(text: &str) -> Value {
    let special = || text.parse().ok().filter(|_| !text.contains(|c: char| c.is_ascii_digit()));
    (text.parse().map(Value::Int).ok())
        .or_else(|| text.parse().map(Value::UInt).ok())
        .or_else(|| text.parse().map(Value::Decimal).ok())
        .or_else(|| special().map(Value::Float))
        .unwrap_or_else(|| Value::Text(text.into()))
}

fn time(value: &Value, step: i64, sqlite: bool) -> Result<Time, &'static str> {
    let time = match value {
        Value::Time(time) => *time,
        Value::Text(text) => text.parse().map_err(|_| "is not a time")?,
        _ => return Err(UNFIT),
    };
    // PostgreSQL has these two as its infinities.
    if sqlite || time == Time::MIN || time == Time::MAX {
        Ok(time)
    } else if !YEARS.contains(&time.micros()) {
        Err(OUT_OF_RANGE)
    } else if time.micros() % step != 0 {
        Err(ROUNDED)
    } else {
        Ok(time)
    }
}

fn text_of(value: &Value, sqlite: bool) -> Result<String, &'static str> {
    Ok(match value {
        Value::Text(text) => text.clone(),
        Value::Int(number) => number.to_string(),
        Value::UInt(number) => number.to_string(),
        Value::Decimal(decimal) => decimal.to_string(),
        Value::Time(time) => time.to_string(),
        Value::Uuid(uuid) => uuid.to_string(),
        nested => json(nested, sqlite)?,
    })
}

fn json(value: &Value, sqlite: bool) -> Result<String, &'static str> {
    fn check(value: &Value, sqlite: bool) -> Result<(), &'static str> {
        match value {
            Value::Float(number) if !number.is_finite() => Err("has a float that JSON lacks"),
            Value::Text(text) if !sqlite && text.contains('\0') => Err(HAS_NUL),
            Value::List(items) => items.iter().try_for_each(|item| check(item, sqlite)),
            Value::Map(entries) => entries.iter().try_for_each(|(_, item)| check(item, sqlite)),
            _ => Ok(()),
        }
    }
    check(value, sqlite).map(|()| value.to_string())
}
