//! A decoder's way of handing a time, decimal or UUID to a visitor.

use serde::de::value::MapDeserializer;
use serde::de::{Deserializer, Visitor};

use super::{DECIMAL, Exact, Scalar, TIME, UUID};
use crate::Error;

impl Scalar {
    /// For a visitor that asked for any value.
    pub fn visit_any<'de, V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let entry = match self {
            Self::Time(time) => (TIME, time.to_string()),
            Self::Decimal(decimal) => (DECIMAL, decimal.to_string()),
            Self::Uuid(uuid) => (UUID, uuid.to_string()),
        };
        visitor.visit_map(MapDeserializer::new(std::iter::once(entry)))
    }

    /// For a visitor that asked for the newtype with the reserved `name`.
    #[inline]
    pub fn visit_named<'de, V: Visitor<'de>>(
        stored: Option<Self>,
        name: &str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        let bits = match (stored, name) {
            (Some(Self::Time(time)), TIME) => time.to_bits(),
            (Some(Self::Decimal(decimal)), DECIMAL) => decimal.to_bits(),
            (Some(Self::Uuid(uuid)), UUID) => uuid.to_bits(),
            _ => return Err(another_type(name)),
        };
        visitor.visit_newtype_struct(Bits(bits))
    }
}

#[cold]
fn another_type(name: &str) -> Error {
    let name = name.trim_start_matches("$forebay::");
    Error::new(format_args!("expected a {name}, but a value of another type is stored"))
}

/// The inside of a newtype with a reserved name.
pub(crate) struct Bits(pub(crate) i128);

impl<'de> Deserializer<'de> for Bits {
    type Error = Error;

    #[inline]
    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_i128(self.0)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option
        unit unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
