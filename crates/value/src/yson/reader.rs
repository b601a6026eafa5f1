//! Parses YSON into a tree, and hands the tree to serde.

use serde::de::value::{MapAccessDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{
    DeserializeOwned, DeserializeSeed, Deserializer, IntoDeserializer, MapAccess, Visitor,
};
use yson_rs::{Reader, YsonError, YsonFormat, YsonKey, YsonNode, YsonValue};

use crate::{Error, TimeReading};

/// Above the writer's limit. It stops types that recurse without reading anything.
const MAX_DEPTH: usize = 256;

pub(super) fn read<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let tree = parse(bytes, YsonFormat::Binary).or_else(|binary| {
        parse(bytes, YsonFormat::Text).map_err(|text| {
            Error::new(format_args!(
                "the bytes are neither binary YSON ({binary}) nor text YSON ({text})"
            ))
        })
    })?;
    // Stored times do not depend on how a source reads its own.
    TimeReading::default()
        .scope(|| T::deserialize(Tree { node: tree.node, depth: 0, is_key: false }))
}

fn parse(bytes: &[u8], format: YsonFormat) -> Result<YsonValue<'_>, YsonError> {
    let mut reader = Reader::new(bytes, format);
    let tree = reader.read_value()?;
    match reader.peek_byte() {
        Err(YsonError::Eof) => Ok(tree),
        _ => Err(YsonError::Message("more bytes follow the value".to_owned())),
    }
}

struct Tree<'de> {
    node: YsonNode<'de>,
    depth: usize,
    /// A map key is a string, whatever type it stands for.
    is_key: bool,
}

impl<'de> Tree<'de> {
    fn deeper(self) -> Result<Self, Error> {
        if self.depth > MAX_DEPTH {
            return Err(Error::new("the type recurs without end"));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }

    fn key_as<T: std::str::FromStr>(&self) -> Option<T> {
        match &self.node {
            YsonNode::String(key) if self.is_key => std::str::from_utf8(key).ok()?.parse().ok(),
            _ => None,
        }
    }
}

impl<'de> IntoDeserializer<'de, Error> for Tree<'de> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! parse_keys {
    ($($method:ident => $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            match self.key_as() {
                Some(key) => visitor.$visit(key),
                None => self.deserialize_any(visitor),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Tree<'de> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let depth = self.depth + 1;
        match self.node {
            YsonNode::Entity => visitor.visit_unit(),
            YsonNode::Boolean(value) => visitor.visit_bool(value),
            YsonNode::Int64(value) => visitor.visit_i64(value),
            YsonNode::Uint64(value) => visitor.visit_u64(value),
            YsonNode::Double(value) => visitor.visit_f64(value),
            YsonNode::String(bytes) => match std::str::from_utf8(&bytes) {
                Ok(text) => visitor.visit_str(text),
                Err(_) => visitor.visit_bytes(&bytes),
            },
            YsonNode::List(items) => {
                let items =
                    items.into_iter().map(|item| Tree { node: item.node, depth, is_key: false });
                SeqDeserializer::new(items).deserialize_any(visitor)
            }
            YsonNode::Map(map) => {
                visitor.visit_map(Entries { rest: map.into_iter(), current: None, depth })
            }
        }
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node {
            YsonNode::String(bytes) => visitor.visit_bytes(&bytes),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_bytes(visitor)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node {
            YsonNode::Entity => visitor.visit_none(),
            _ => visitor.visit_some(self.deeper()?),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self.deeper()?)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        match self.node {
            YsonNode::String(name) => {
                visitor.visit_enum(StrDeserializer::new(&String::from_utf8_lossy(&name)))
            }
            YsonNode::Map(map) if map.len() == 1 => {
                let entry = Entries { rest: map.into_iter(), current: None, depth: self.depth + 1 };
                visitor.visit_enum(MapAccessDeserializer::new(entry))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    parse_keys!(deserialize_bool => visit_bool, deserialize_i128 => visit_i128, deserialize_u128 => visit_u128);
    parse_keys!(deserialize_i8 => visit_i8, deserialize_i16 => visit_i16);
    parse_keys!(deserialize_i32 => visit_i32, deserialize_i64 => visit_i64);
    parse_keys!(deserialize_u8 => visit_u8, deserialize_u16 => visit_u16);
    parse_keys!(deserialize_u32 => visit_u32, deserialize_u64 => visit_u64);

    serde::forward_to_deserialize_any! {
        f32 f64 char str string unit unit_struct seq tuple tuple_struct map struct identifier
        ignored_any
    }
}

type Entry<'de> = (YsonKey<'de>, YsonValue<'de>);

struct Entries<'de, I> {
    rest: I,
    current: Option<Entry<'de>>,
    depth: usize,
}

impl<'de, I: Iterator<Item = Entry<'de>>> MapAccess<'de> for Entries<'de, I> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        self.current = self.rest.next();
        let key = self.current.as_ref().map(|(key, _)| YsonNode::String(key.clone()));
        key.map(|node| seed.deserialize(Tree { node, depth: self.depth, is_key: true })).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (key, value) =
            self.current.take().ok_or_else(|| Error::new("a value was read before its key"))?;
        seed.deserialize(Tree { node: value.node, depth: self.depth, is_key: false })
            .map_err(|error| error.in_field(String::from_utf8_lossy(&key)))
    }
}
