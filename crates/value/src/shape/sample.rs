//! Made-up values, for the parts of a type that must be got past to reach the part being traced.

use serde::de::value::{MapDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, IntoDeserializer, VariantAccess, Visitor,
};

use crate::Error;
use crate::exact::{self, Bits};

/// Types that parse text accept only some, so each attempt offers another.
const TEXTS: [&str; 8] = [
    "1",
    "a",
    "127.0.0.1",
    "127.0.0.1:1",
    "00000000-0000-0000-0000-000000000001",
    "2026-01-01T00:00:00Z",
    "2026-01-01",
    "https://example.com/",
];

pub(super) const ATTEMPTS: usize = TEXTS.len();
const MAX_DEPTH: usize = 12;

#[derive(Clone, Copy)]
pub(super) struct Sample {
    attempt: usize,
    depth: usize,
}

impl Sample {
    pub(super) fn new(attempt: usize) -> Self {
        Self { attempt, depth: 0 }
    }

    fn deeper(self) -> Result<Self, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Error::new("the type recurs"));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }
}

impl IntoDeserializer<'_, Error> for Sample {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

macro_rules! offer {
    ($($($method:ident)* => $visit:ident($($value:expr)?);)*) => {$(
        offer!(@each [$($method)*] $visit ($($value)?));
    )*};
    (@each [$($method:ident)*] $visit:ident $arguments:tt) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
            visitor.$visit $arguments
        }
    )*};
}

impl<'de> Deserializer<'de> for Sample {
    type Error = Error;

    offer! {
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64 deserialize_u128 => visit_u64(1);
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64 deserialize_i128 => visit_i64(1);
        deserialize_f32 deserialize_f64 => visit_f64(1.0);
        deserialize_bool => visit_bool(false);
        deserialize_char => visit_char('a');
        deserialize_bytes deserialize_byte_buf => visit_bytes(&[1; 16]);
        deserialize_option => visit_none();
        deserialize_unit deserialize_ignored_any => visit_unit();
        deserialize_map => visit_map(MapDeserializer::new(std::iter::empty::<((), ())>()));
    }

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.attempt {
            0 => self.deserialize_u64(visitor),
            2 => self.deserialize_unit(visitor),
            3 => self.deserialize_map(visitor),
            4 => self.deserialize_seq(visitor),
            6 => self.deserialize_bool(visitor),
            _ => self.deserialize_str(visitor),
        }
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_str(TEXTS[self.attempt % ATTEMPTS])
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(0, visitor)
    }

    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_seq(SeqDeserializer::new(std::iter::repeat_n(self.deeper()?, length)))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if exact::is_reserved(name) {
            visitor.visit_newtype_struct(Bits(0))
        } else {
            visitor.visit_newtype_struct(self.deeper()?)
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        let index = self
            .attempt
            .checked_rem(variants.len())
            .ok_or_else(|| Error::new("the enum is empty"))?;
        visitor.visit_enum(Choice(variants[index], self.deeper()?))
    }

    serde::forward_to_deserialize_any!(identifier);
}

struct Choice(&'static str, Sample);

impl<'de> EnumAccess<'de> for Choice {
    type Error = Error;
    type Variant = Sample;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Sample), Error> {
        Ok((seed.deserialize(StrDeserializer::<Error>::new(self.0))?, self.1))
    }
}

impl<'de> VariantAccess<'de> for Sample {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        Ok(())
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(self, length: usize, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_tuple(length, visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.deserialize_tuple(fields.len(), visitor)
    }
}
