//! Reads cells as the job's types. The type asked for says what a cell's text or number means.

use forebay_value::Value;
use serde::de::value::{Error, MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{self, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor};

use super::cell::{read_numeric, whole};
use super::layout::{Column, Kind};

/// How the names start under which times, decimals and UUIDs cross serde.
const EXACT: &str = "$forebay::";

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    value: &'a Value,
    is_json: bool,
}

impl<'a> Cell<'a> {
    pub fn new(column: &Column, value: &'a Value) -> Self {
        Self { value, is_json: matches!(column.kind, Kind::Json | Kind::Array) }
    }

    fn plain(value: &'a Value) -> Self {
        Self { value, is_json: false }
    }

    /// The cell's JSON, if it is a JSON column's, or text where `nested` data is asked for.
    fn json(self, nested: bool) -> Option<serde_json::Deserializer<serde_json::de::StrRead<'a>>> {
        match self.value {
            Value::Text(text) if self.is_json || (nested && text.starts_with(['[', '{'])) => {
                Some(serde_json::Deserializer::from_str(text))
            }
            _ => None,
        }
    }

    /// An exact type's name and text.
    fn exact(self) -> Option<(&'static str, String)> {
        match self.value {
            Value::Time(time) => Some(("Time", time.to_string())),
            Value::Decimal(decimal) => Some(("Decimal", decimal.to_string())),
            Value::Uuid(uuid) => Some(("Uuid", uuid.to_string())),
            _ => None,
        }
    }

    fn integer<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let number = match self.value {
            Value::Decimal(decimal) => whole(*decimal).map(Value::Int),
            Value::Text(text) => Some(read_numeric(match text.split_once('.') {
                Some((before, after)) if after.bytes().all(|digit| digit == b'0') => before,
                _ => text,
            })),
            _ => None,
        };
        match number {
            Some(Value::Int(number)) => visit_integer(number, visitor),
            Some(Value::UInt(number)) => visitor.visit_u128(number),
            _ => self.deserialize_any(visitor),
        }
    }

    fn float<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        let number = match self.value {
            Value::Int(number) => Some(*number as f64),
            Value::UInt(number) => Some(*number as f64),
            Value::Decimal(decimal) => decimal.to_string().parse().ok(),
            Value::Text(text) => text.parse().ok(),
            _ => None,
        };
        match number {
            Some(number) => visitor.visit_f64(number),
            None => self.deserialize_any(visitor),
        }
    }

    fn boolean<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Int(number @ (0 | 1)) => visitor.visit_bool(*number == 1),
            _ => self.deserialize_any(visitor),
        }
    }

    fn text<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.exact() {
            Some((_, text)) => visitor.visit_string(text),
            None => self.deserialize_any(visitor),
        }
    }

    fn list<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.value {
            Value::Bytes(bytes) => {
                SeqDeserializer::new(bytes.iter().copied()).deserialize_any(visitor)
            }
            _ => self.deserialize_any(visitor),
        }
    }
}

fn visit_integer<'de, V: Visitor<'de>>(number: i128, visitor: V) -> Result<V::Value, Error> {
    match (u64::try_from(number), i64::try_from(number)) {
        (Ok(number), _) => visitor.visit_u64(number),
        (_, Ok(number)) => visitor.visit_i64(number),
        _ => visitor.visit_i128(number),
    }
}

macro_rules! read_as {
    ($($read:ident, $nested:literal: $($method:ident($($name:ident: $type:ty),*))+;)+) => {$($(
        fn $method<V: Visitor<'de>>(self, $($name: $type,)* visitor: V) -> Result<V::Value, Error> {
            match self.json($nested) {
                Some(mut json) => json.$method($($name,)* visitor).map_err(de::Error::custom),
                None => self.$read(visitor),
            }
        }
    )+)+};
}

type Name = &'static str;

impl<'de> Deserializer<'de> for Cell<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if let Some(mut json) = self.json(false) {
            return json.deserialize_any(visitor).map_err(de::Error::custom);
        }
        match self.value {
            Value::Bool(yes) => visitor.visit_bool(*yes),
            Value::Int(number) => visit_integer(*number, visitor),
            Value::UInt(number) => visitor.visit_u128(*number),
            Value::Float(number) => visitor.visit_f64(*number),
            Value::Text(text) => visitor.visit_str(text),
            Value::Bytes(bytes) => visitor.visit_bytes(bytes),
            Value::List(items) => {
                SeqDeserializer::new(items.iter().map(Cell::plain)).deserialize_any(visitor)
            }
            Value::Map(entries) => entries_of(entries).deserialize_any(visitor),
            _ => match self.exact() {
                Some((name, text)) => visitor.visit_map(MapDeserializer::new(
                    [(format!("{EXACT}{name}"), text)].into_iter(),
                )),
                None => visitor.visit_unit(),
            },
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if *self.value == Value::Null { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: Name,
        visitor: V,
    ) -> Result<V::Value, Error> {
        match (self.json(false), name.strip_prefix(EXACT), self.value) {
            (Some(mut json), ..) => {
                json.deserialize_newtype_struct(name, visitor).map_err(de::Error::custom)
            }
            (_, None, _) => visitor.visit_newtype_struct(self),
            (_, Some("Decimal"), Value::Int(number)) => visitor.visit_string(number.to_string()),
            // A number could be seconds, milliseconds or days.
            (_, Some("Time"), Value::Int(_) | Value::Float(_)) => {
                Err(de::Error::custom(format_args!("{} is a number, not a time", self.value)))
            }
            _ => self.text(visitor),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: Name,
        variants: &'static [Name],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match (self.json(true), self.value) {
            (Some(mut json), _) => {
                json.deserialize_enum(name, variants, visitor).map_err(de::Error::custom)
            }
            (_, Value::Text(text)) => visitor.visit_enum(StrDeserializer::new(text)),
            (_, Value::Map(entries)) => {
                visitor.visit_enum(de::value::MapAccessDeserializer::new(entries_of(entries)))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    read_as! {
        integer, false: deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
            deserialize_i128() deserialize_u8() deserialize_u16() deserialize_u32()
            deserialize_u64() deserialize_u128();
        float, false: deserialize_f32() deserialize_f64();
        boolean, false: deserialize_bool();
        text, false: deserialize_char() deserialize_str() deserialize_string();
        list, true: deserialize_seq() deserialize_tuple(length: usize)
            deserialize_tuple_struct(name: Name, length: usize) deserialize_map()
            deserialize_struct(name: Name, fields: &'static [Name]);
    }

    serde::forward_to_deserialize_any! { bytes byte_buf unit unit_struct identifier }
}

fn entries_of(
    entries: &[(Value, Value)],
) -> MapDeserializer<'_, impl Iterator<Item = (Cell<'_>, Cell<'_>)>, Error> {
    MapDeserializer::new(entries.iter().map(|(key, value)| (Cell::plain(key), Cell::plain(value))))
}

impl<'de> IntoDeserializer<'de, Error> for Cell<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

/// A row as a map from its fields' names to their cells.
pub(super) struct Record<'a, I> {
    fields: I,
    current: Option<(&'a str, Cell<'a>)>,
}

impl<'a, I: Iterator<Item = (&'a str, Cell<'a>)>> Record<'a, I> {
    pub fn reader(fields: I) -> de::value::MapAccessDeserializer<Self> {
        de::value::MapAccessDeserializer::new(Self { fields, current: None })
    }
}

impl<'de, I: Iterator<Item = (&'de str, Cell<'de>)>> MapAccess<'de> for Record<'de, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.current = self.fields.next();
        self.current.map(|(name, _)| seed.deserialize(StrDeserializer::new(name))).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (name, cell) = self.current.ok_or_else(|| de::Error::custom("the row has ended"))?;
        seed.deserialize(cell).map_err(|error| de::Error::custom(unreadable(name, cell, &error)))
    }
}

pub(super) fn unreadable(column: &str, cell: Cell<'_>, error: &Error) -> String {
    match cell.value {
        Value::Null => {
            format!("column {column:?} is null. Fill it in, or make its field an Option")
        }
        _ => format!("column {column:?}: {error}"),
    }
}
