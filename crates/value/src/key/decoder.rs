//! Reads a key back. Structs are filled by position.

use std::borrow::Cow;

use serde::de::value::{CowStrDeserializer, StrDeserializer};
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

use super::number::{self, Integer};
use super::{tag, text};
use crate::error::{cut_short, damaged};
use crate::exact::{self, Scalar};
use crate::nesting::Nesting;
use crate::{Error, Time, Uuid};

pub(super) struct Decoder<'de> {
    input: &'de [u8],
    nesting: Nesting,
}

impl<'de> Decoder<'de> {
    #[inline]
    pub(super) fn new(input: &'de [u8]) -> Self {
        Self { input, nesting: Nesting::DECODING }
    }

    #[inline]
    pub(super) fn finish(self) -> Result<(), Error> {
        match self.input {
            [] => Ok(()),
            _ => Err(damaged("more bytes follow the key")),
        }
    }

    #[inline]
    fn peek(&self) -> Result<u8, Error> {
        self.input.first().copied().ok_or_else(cut_short)
    }

    #[inline]
    fn next(&mut self) -> Result<u8, Error> {
        self.input.split_off_first().copied().ok_or_else(cut_short)
    }

    #[inline]
    fn eat(&mut self, tag: u8) -> bool {
        self.input.strip_prefix(&[tag]).map(|rest| self.input = rest).is_some()
    }

    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        self.nesting.enter()?;
        let value = read(self);
        self.nesting.leave();
        value
    }

    fn scalar(&mut self, tag: u8) -> Result<Option<Scalar>, Error> {
        Ok(Some(match tag {
            tag::TIME => {
                let micros = match number::take_integer(&mut self.input)? {
                    Integer::Unsigned(micros) => micros.try_into(),
                    Integer::Negative(micros) => micros.try_into(),
                };
                Scalar::Time(Time::from_micros(
                    micros.map_err(|_| damaged("a time is out of range"))?,
                ))
            }
            tag::DECIMAL => Scalar::Decimal(number::take_decimal(&mut self.input)?),
            tag::UUID => {
                let (bytes, rest) = self.input.split_first_chunk().ok_or_else(cut_short)?;
                self.input = rest;
                Scalar::Uuid(Uuid::from_bytes(*bytes))
            }
            _ => return Ok(None),
        }))
    }

    #[inline]
    fn variant<T>(
        &mut self,
        read: impl FnOnce(Variant<'_, 'de>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let name = text::take_text(&mut self.input)?;
        self.nested(|decoder| read(Variant { decoder, name, named: false }))
    }

    /// Reads a value that holds no others.
    #[inline]
    fn visit_leaf<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        if let tag::FIRST_INT..=tag::LAST_INT = self.peek()? {
            // Most visitors take 64 bits only.
            return match number::take_integer(&mut self.input)? {
                Integer::Unsigned(wide) => match wide.try_into() {
                    Ok(narrow) => visitor.visit_u64(narrow),
                    Err(_) => visitor.visit_u128(wide),
                },
                Integer::Negative(wide) => match wide.try_into() {
                    Ok(narrow) => visitor.visit_i64(narrow),
                    Err(_) => visitor.visit_i128(wide),
                },
            };
        }
        match self.next()? {
            tag::NULL => visitor.visit_unit(),
            tag::FALSE => visitor.visit_bool(false),
            tag::TRUE => visitor.visit_bool(true),
            tag::TEXT => visitor.visit_str(&text::take_text(&mut self.input)?),
            tag::BYTES => visitor.visit_bytes(&text::take_bytes(&mut self.input)?),
            tag => self.scalar(tag)?.ok_or_else(|| damaged("a tag is unknown"))?.visit_any(visitor),
        }
    }
}

impl<'de> Deserializer<'de> for &mut Decoder<'de> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.eat(tag::LIST) {
            let list = self.nested(|decoder| visitor.visit_seq(Items { decoder, index: 0 }))?;
            match self.next()? {
                tag::END => Ok(list),
                _ => Err(Error::new("the key has more parts than the type holds")),
            }
        } else if self.eat(tag::VARIANT) {
            self.variant(|variant| visitor.visit_map(variant))
        } else if self.eat(tag::SOME) {
            self.nested(|decoder| visitor.visit_some(decoder))
        } else {
            self.visit_leaf(visitor)
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.eat(tag::NULL) {
            return visitor.visit_none();
        }
        self.eat(tag::SOME);
        self.nested(|decoder| visitor.visit_some(decoder))
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        if exact::is_reserved(name) {
            let tag = self.next()?;
            Scalar::visit_named(self.scalar(tag)?, name, visitor)
        } else {
            self.nested(|decoder| visitor.visit_newtype_struct(decoder))
        }
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.eat(tag::TEXT) {
            visitor.visit_enum(CowStrDeserializer::new(text::take_text(&mut self.input)?))
        } else if self.eat(tag::VARIANT) {
            self.variant(|variant| visitor.visit_enum(variant))
        } else {
            self.deserialize_any(visitor)
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }
}

struct Items<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    index: usize,
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.decoder.peek()? == tag::END {
            return Ok(None);
        }
        self.index += 1;
        let item = seed.deserialize(&mut *self.decoder);
        item.map(Some).map_err(|error| error.in_item(self.index - 1))
    }
}

/// A variant with data, which a reader without its type sees as a map of one entry.
struct Variant<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    name: Cow<'de, str>,
    named: bool,
}

impl<'de> MapAccess<'de> for Variant<'_, 'de> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if std::mem::replace(&mut self.named, true) {
            return Ok(None);
        }
        seed.deserialize(StrDeserializer::new(&self.name)).map(Some)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.decoder).map_err(|error| error.in_field(&self.name))
    }
}

impl<'de> EnumAccess<'de> for Variant<'_, 'de> {
    type Error = Error;
    type Variant = Self;

    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Error> {
        Ok((seed.deserialize(StrDeserializer::<Error>::new(&self.name))?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_, 'de> {
    type Error = Error;

    fn unit_variant(self) -> Result<(), Error> {
        <()>::deserialize(self.decoder)
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(mut self, seed: S) -> Result<S::Value, Error> {
        self.next_value_seed(seed)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Error> {
        self.decoder.deserialize_any(visitor).map_err(|error| error.in_field(self.name))
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.tuple_variant(fields.len(), visitor)
    }
}
