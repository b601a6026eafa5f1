//! Any value of the model, for tools that lack the user's types.

use std::fmt::{self, Write};

use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde::ser::{Serialize, Serializer};

use crate::{Decimal, Time, Uuid, exact};

/// A value whose type is known only at run time. Every native value and key decodes to one.
///
/// `Display` writes JSON, and always can: a map key that is not text becomes the text of its JSON.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// `None` or `()`.
    #[default]
    Null,
    /// True or false.
    Bool(bool),
    /// An integer of any width.
    Int(i128),
    /// An integer above `i128::MAX`. Smaller ones decode to [`Value::Int`].
    UInt(u128),
    /// A float of either width.
    Float(f64),
    /// An exact decimal.
    Decimal(Decimal),
    /// An instant.
    Time(Time),
    /// A UUID.
    Uuid(Uuid),
    /// Text, or an enum variant without data.
    Text(String),
    /// A byte string.
    Bytes(Vec<u8>),
    /// A list or tuple.
    List(Vec<Value>),
    /// A map or record, in stored order. An enum variant with data is a map of one entry.
    Map(Vec<(Value, Value)>),
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => value.serialize(serializer),
            // Not every format has 128-bit integers.
            Self::Int(value) => match (i64::try_from(*value), u64::try_from(*value)) {
                (Ok(value), _) => value.serialize(serializer),
                (_, Ok(value)) => value.serialize(serializer),
                _ => value.serialize(serializer),
            },
            Self::UInt(value) => value.serialize(serializer),
            Self::Float(value) => value.serialize(serializer),
            Self::Decimal(value) => value.serialize(serializer),
            Self::Time(value) => value.serialize(serializer),
            Self::Uuid(value) => value.serialize(serializer),
            Self::Text(value) => value.serialize(serializer),
            Self::Bytes(value) => serializer.serialize_bytes(value),
            Self::List(items) => items.serialize(serializer),
            Self::Map(entries) => serializer.collect_map(entries.iter().map(|(k, v)| (k, v))),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_json(f, false)
    }
}

impl Value {
    fn write_json(&self, out: &mut dyn Write, in_key: bool) -> fmt::Result {
        match self {
            Self::List(items) => {
                out.write_char('[')?;
                for (index, item) in items.iter().enumerate() {
                    out.write_str(if index > 0 { "," } else { "" })?;
                    item.write_json(out, in_key)?;
                }
                out.write_char(']')
            }
            Self::Map(entries) => {
                out.write_char('{')?;
                for (index, (key, value)) in entries.iter().enumerate() {
                    out.write_str(if index > 0 { "," } else { "" })?;
                    let mut text = String::new();
                    key.write_json(&mut text, true)?;
                    // Quoting a key within a key would double the escapes at every level.
                    if !in_key && !text.starts_with('"') {
                        text = json(&text)?;
                    }
                    write!(out, "{text}:")?;
                    value.write_json(out, in_key)?;
                }
                out.write_char('}')
            }
            Self::Float(number) if !number.is_finite() => write!(out, "\"{number}\""),
            scalar => out.write_str(&json(scalar)?),
        }
    }
}

fn json(value: &impl Serialize) -> Result<String, fmt::Error> {
    serde_json::to_string(value).map_err(|_| fmt::Error)
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ValueVisitor)
    }
}

struct ValueVisitor;

macro_rules! visit {
    ($($method:ident($type:ty) => $variant:ident,)*) => {$(
        fn $method<E: de::Error>(self, value: $type) -> Result<Value, E> {
            Ok(Value::$variant(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    visit! {
        visit_bool(bool) => Bool,
        visit_i64(i64) => Int,
        visit_u64(u64) => Int,
        visit_i128(i128) => Int,
        visit_f64(f64) => Float,
        visit_str(&str) => Text,
        visit_string(String) => Text,
        visit_bytes(&[u8]) => Bytes,
        visit_byte_buf(Vec<u8>) => Bytes,
    }

    fn visit_u128<E: de::Error>(self, value: u128) -> Result<Value, E> {
        Ok(value.try_into().map_or(Value::UInt(value), Value::Int))
    }

    fn visit_unit<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_none<E: de::Error>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        Value::deserialize(deserializer)
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(
        self,
        deserializer: D,
    ) -> Result<Value, D::Error> {
        Value::deserialize(deserializer)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Value, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Value::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some(entry) = map.next_entry()? {
            entries.push(entry);
        }
        Ok(exact_entry(&entries).unwrap_or(Value::Map(entries)))
    }
}

/// The time, decimal or UUID that a decoder passed as a map of one entry.
fn exact_entry(entries: &[(Value, Value)]) -> Option<Value> {
    let [(Value::Text(name), Value::Text(text))] = entries else {
        return None;
    };
    match name.as_str() {
        exact::TIME => text.parse().ok().map(Value::Time),
        exact::DECIMAL => text.parse().ok().map(Value::Decimal),
        exact::UUID => text.parse().ok().map(Value::Uuid),
        _ => None,
    }
}
