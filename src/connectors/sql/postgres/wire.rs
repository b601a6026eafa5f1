//! Cells on their way to the server and back, in forms that no setting of the session changes.

use std::borrow::Cow;

use forebay_value::{Time, Uuid, Value};
use postgres::types::{FromSql, Type};

use crate::connectors::sql::cell::read_numeric;
use crate::connectors::sql::connection::quote;
use crate::connectors::sql::layout::{Column, Kind};

/// From 1970 to 2000, from which PostgreSQL counts.
const MICROS_TO_2000: i64 = 946_684_800_000_000;

pub(super) fn text_of(cell: &Value) -> Option<Cow<'_, str>> {
    Some(match cell {
        Value::Null => return None,
        Value::Text(text) => text.into(),
        Value::Int(number) => number.to_string().into(),
        Value::Float(number) => format!("{number:e}").into(),
        Value::Time(Time::MIN) => "-infinity".into(),
        Value::Time(Time::MAX) => "infinity".into(),
        Value::Bytes(bytes) => {
            let mut text = String::from("\\x");
            let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
            text.extend(digits.filter_map(|digit| char::from_digit(digit.into(), 16)));
            text.into()
        }
        other => other.to_string().trim_matches('"').to_owned().into(),
    })
}

/// The `n`th bound text as a value for this column.
pub(super) fn cast(n: usize, column: &Column) -> String {
    let cast = &column.cast;
    match column.kind {
        Kind::Array => format!(
            "CASE WHEN u.c{n} IS NOT NULL THEN \
             CAST(ARRAY(SELECT json_array_elements_text(CAST(u.c{n} AS json))) AS {cast}) END"
        ),
        _ => format!("CAST(u.c{n} AS {cast})"),
    }
}

/// What to select for [`cell`].
pub(super) fn selected(column: &Column) -> String {
    let name = format!("t.{}", quote(&column.name));
    match column.kind {
        Kind::Bool | Kind::Bytes | Kind::Time(_) | Kind::Uuid => {
            format!("CAST({name} AS {})", column.cast)
        }
        Kind::Integer(_) => format!("CAST({name} AS int8)"),
        Kind::Float(_) => format!("CAST({name} AS float8)"),
        Kind::Date => format!("to_json({name}) #>> '{{}}'"),
        Kind::Array => format!("CAST(to_json({name}) AS text)"),
        _ => format!("CAST({name} AS text)"),
    }
}

pub(super) fn cell(
    column: &Column,
    row: &postgres::Row,
    n: usize,
) -> Result<Value, postgres::Error> {
    let cell = match column.kind {
        Kind::Bool => row.try_get::<_, Option<_>>(n)?.map(Value::Bool),
        Kind::Integer(_) => {
            row.try_get::<_, Option<i64>>(n)?.map(|number| Value::Int(number.into()))
        }
        Kind::Float(_) => row.try_get::<_, Option<_>>(n)?.map(Value::Float),
        Kind::Bytes => row.try_get::<_, Option<_>>(n)?.map(Value::Bytes),
        Kind::Time(_) | Kind::Uuid => row.try_get::<_, Option<Binary>>(n)?.map(|binary| binary.0),
        Kind::Numeric(_) => row.try_get::<_, Option<_>>(n)?.map(read_numeric),
        _ => row.try_get::<_, Option<_>>(n)?.map(Value::Text),
    };
    Ok(cell.unwrap_or_default())
}

/// A time or a UUID.
struct Binary(Value);

impl FromSql<'_> for Binary {
    fn from_sql(
        kind: &Type,
        bytes: &[u8],
    ) -> Result<Self, Box<dyn std::error::Error + Sync + Send>> {
        if *kind == Type::UUID {
            return Ok(Self(Value::Uuid(Uuid::from_bytes(bytes.try_into()?))));
        }
        Ok(Self(Value::Time(match i64::from_be_bytes(bytes.try_into()?) {
            i64::MIN => Time::MIN,
            micros => Time::from_micros(micros.saturating_add(MICROS_TO_2000)),
        })))
    }

    fn accepts(kind: &Type) -> bool {
        [Type::UUID, Type::TIMESTAMP, Type::TIMESTAMPTZ].contains(kind)
    }
}
