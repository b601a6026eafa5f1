//! A source's record as a message of its stream.
//!
//! The connectors know an event's type only as a Rust type, so the stream is set for the thread
//! while a source decodes.

use std::cell::Cell;
use std::fmt;
use std::sync::Arc;

use forebay::host::Around;
use forebay::{Time, Value};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, Visitor};

use super::message::{Message, Stream};
use super::schema::{Column, Kind};

thread_local! {
    static EXPECTED: Cell<Option<&'static Stream>> = const { Cell::new(None) };
}

pub(super) fn expected() -> Option<&'static Stream> {
    EXPECTED.get()
}

/// Within it, a message is read as a record of this stream.
pub fn expecting(stream: &'static Stream) -> Around {
    struct Restore(Option<&'static Stream>);
    impl Drop for Restore {
        fn drop(&mut self) {
            EXPECTED.set(self.0);
        }
    }
    Arc::new(move |decode| {
        let _restore = Restore(EXPECTED.replace(Some(stream)));
        decode();
    })
}

pub(super) struct Record(pub &'static Stream);

impl<'de> Visitor<'de> for Record {
    type Value = Message;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Message, A::Error> {
        let Self(stream) = self;
        let columns = &stream.schema.0;
        let mut values: Vec<Option<Value>> = vec![None; columns.len()];
        while let Some(found) = map.next_key_seed(Position(&stream.column_names))? {
            let Some(index) = found else {
                map.next_value::<IgnoredAny>()?;
                continue;
            };
            if values[index].replace(map.next_value_seed(&columns[index])?).is_some() {
                return Err(A::Error::duplicate_field(columns[index].name));
            }
        }
        let mut given = columns.iter().zip(&values);
        if let Some((column, _)) = given.find(|(column, value)| column.required && value.is_none())
        {
            return Err(A::Error::missing_field(column.name));
        }
        let values = Vec::from_iter(values.into_iter().map(Option::unwrap_or_default));
        let row = stream.schema.row_of_values(&values).map_err(A::Error::custom)?;
        Ok(Message { stream, time: Time::EPOCH, row })
    }
}

struct Position(&'static [&'static str]);

impl<'de> DeserializeSeed<'de> for Position {
    type Value = Option<usize>;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Option<usize>, D::Error> {
        from.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Position {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a column's name")
    }

    fn visit_str<E: Error>(self, name: &str) -> Result<Option<usize>, E> {
        self.visit_bytes(name.as_bytes())
    }

    fn visit_bytes<E: Error>(self, name: &[u8]) -> Result<Option<usize>, E> {
        Ok(self.0.iter().position(|known| known.as_bytes() == name))
    }
}

impl<'de> DeserializeSeed<'de> for &Column {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Value, D::Error> {
        match self.kind {
            Kind::Int(_) => self.read(from, |value: i64| Value::Int(value.into())),
            Kind::Uint(_) => self.read(from, |value: u64| Value::Int(value.into())),
            Kind::Double => self.read(from, Value::Float),
            Kind::Bool => self.read(from, Value::Bool),
            Kind::String | Kind::Utf8 => self.read(from, Value::Text),
            Kind::Bytes => self.read(from, |it: serde_bytes::ByteBuf| Value::Bytes(it.into_vec())),
            Kind::Time => self.read(from, Value::Time),
            Kind::Any => match Value::deserialize(from)? {
                Value::Null => Ok(Value::Null),
                value => {
                    let mut yson = Vec::new();
                    forebay_value::write_yson(&value, false, &mut yson)
                        .map_err(D::Error::custom)?;
                    Ok(Value::Bytes(yson))
                }
            },
        }
    }
}

impl Column {
    fn read<'de, T: Deserialize<'de>, D: Deserializer<'de>>(
        &self,
        from: D,
        make: impl FnOnce(T) -> Value,
    ) -> Result<Value, D::Error> {
        match self.required {
            true => T::deserialize(from).map(make),
            false => Ok(Option::deserialize(from)?.map(make).unwrap_or_default()),
        }
    }
}
