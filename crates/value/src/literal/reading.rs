//! A literal through serde: from the native and key encodings, and from the rows of a file.

use std::fmt;

use serde::de::{
    Deserialize, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::Literal;
use crate::WITH_LABEL;
use crate::exact::{DECIMAL, RAW_JSON, TIME, UUID};

impl<'de> Deserialize<'de> for Literal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(WITH_LABEL, Any)
    }
}

/// A record of a file. If that is JSON, its tags are read, and its numbers keep their digits.
pub struct Written(pub Literal);

impl<'de> Deserialize<'de> for Written {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(RAW_JSON, Source).map(Self)
    }
}

struct Source;

impl<'de> Visitor<'de> for Source {
    type Value = Literal;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Literal, D::Error> {
        inner.deserialize_any(Any)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Literal, A::Error> {
        let (_, json) = map.next_entry::<String, String>()?.unwrap_or_default();
        Literal::from_json(&json).map_err(A::Error::custom)
    }
}

struct Any;

macro_rules! plain {
    ($($method:ident($type:ty) => $make:expr,)*) => {$(
        fn $method<E: Error>(self, value: $type) -> Result<Literal, E> {
            Ok($make(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for Any {
    type Value = Literal;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    plain! {
        visit_bool(bool) => Literal::Bool,
        visit_i64(i64) => Literal::Int,
        visit_u64(u64) => Literal::Int,
        visit_i128(i128) => Literal::Int,
        visit_u128(u128) => Literal::of_unsigned,
        visit_f32(f32) => Literal::Single,
        visit_f64(f64) => Literal::Float,
        visit_str(&str) => Literal::Text,
        visit_bytes(&[u8]) => Literal::Bytes,
    }

    fn visit_unit<E: Error>(self) -> Result<Literal, E> {
        Ok(Literal::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, inner: D) -> Result<Literal, D::Error> {
        Ok(Literal::Some(Box::new(Literal::deserialize(inner)?)))
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Literal, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Literal, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.push(item);
        }
        Ok(Literal::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Literal, A::Error> {
        let mut entries = Vec::new();
        while let Some(name) = map.next_key::<Literal>()? {
            let value = match &name {
                Literal::Text(name) if crate::exact::is_reserved(name) => {
                    return exact(name, &map.next_value::<String>()?).map_err(A::Error::custom);
                }
                _ => map.next_value()?,
            };
            entries.push((name, value));
        }
        Ok(Literal::Map(entries))
    }

    fn visit_enum<A: EnumAccess<'de>>(self, labelled: A) -> Result<Literal, A::Error> {
        let (label, value) = labelled.variant::<String>()?;
        match label.as_str() {
            TIME => value.newtype_variant().map(Literal::Time),
            DECIMAL => value.newtype_variant().map(Literal::Decimal),
            UUID => value.newtype_variant().map(Literal::Uuid),
            _ => Ok(Literal::Labelled(label, Box::new(value.newtype_variant()?))),
        }
    }
}

/// What a decoder without labels passed as a map of one entry.
fn exact(name: &str, text: &str) -> Result<Literal, crate::Error> {
    match name {
        TIME => text.parse().map(Literal::Time),
        DECIMAL => text.parse().map(Literal::Decimal),
        _ => text.parse().map(Literal::Uuid),
    }
}
