//! Reads the native encoding. No stored length is trusted before its bytes are seen.

use serde::de::value::{BorrowedStrDeserializer, MapAccessDeserializer, StrDeserializer};
use serde::de::{Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::tag;
use crate::error::{cut_short, damaged};
use crate::exact::{self, Scalar};
use crate::nesting::Nesting;
use crate::{Decimal, Error, Time, Uuid, Value, WITH_LABEL, take_varint};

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
            _ => Err(damaged("more bytes follow the value")),
        }
    }

    #[inline]
    fn peek(&self) -> Result<u8, Error> {
        self.input.first().copied().ok_or_else(cut_short)
    }

    #[inline]
    fn eat(&mut self, tag: u8) -> bool {
        self.input.strip_prefix(&[tag]).map(|rest| self.input = rest).is_some()
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Result<[u8; N], Error> {
        let (bytes, rest) = self.input.split_first_chunk().ok_or_else(cut_short)?;
        self.input = rest;
        Ok(*bytes)
    }

    #[inline]
    fn bytes(&mut self, length: u64) -> Result<&'de [u8], Error> {
        let length = usize::try_from(length).unwrap_or(usize::MAX);
        self.input.split_off(..length).ok_or_else(cut_short)
    }

    #[inline]
    fn text(&mut self, tag: u8) -> Result<&'de str, Error> {
        let length = match tag {
            tag::TEXT => take_varint(&mut self.input)?,
            _ => u64::from(tag - tag::SHORT_TEXT),
        };
        std::str::from_utf8(self.bytes(length)?).map_err(|_| damaged("text is not UTF-8"))
    }

    #[inline]
    fn scalar(&mut self, tag: u8) -> Result<Option<Scalar>, Error> {
        Ok(Some(match tag {
            tag::TIME => Scalar::Time(Time::from_micros(i64::from_le_bytes(self.array()?))),
            tag::UUID => Scalar::Uuid(Uuid::from_bytes(self.array()?)),
            tag::DECIMAL => Scalar::Decimal(self.decimal()?),
            _ => return Ok(None),
        }))
    }

    fn decimal(&mut self) -> Result<Decimal, Error> {
        let [scale] = self.array()?;
        let decimal = match self.peek()? {
            ..=tag::LAST_SMALL_INT | tag::POSITIVE..=tag::I128 => {
                Decimal::new(i128::deserialize(self)?, scale.into())
            }
            _ => None,
        };
        decimal.ok_or_else(|| damaged("a decimal is out of range"))
    }

    #[inline]
    fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        self.nesting.enter()?;
        let value = read(self);
        self.nesting.leave();
        value
    }

    /// Takes a short text if it is `name`, which saves checking that it is UTF-8.
    #[inline]
    fn eat_name(&mut self, name: &str) -> bool {
        let [tag @ tag::SHORT_TEXT..=tag::LAST_SHORT_TEXT, rest @ ..] = self.input else {
            return false;
        };
        // Names are too short for a call to `memcmp` to pay.
        let is_next = usize::from(tag - tag::SHORT_TEXT) == name.len()
            && rest.len() >= name.len()
            && name.bytes().zip(rest).all(|(wanted, found)| wanted == *found);
        if is_next {
            self.input = &rest[name.len()..];
        }
        is_next
    }

    /// Reads a list or map whose tag has been taken. `fields` are the keys that it likely has.
    #[inline]
    fn contents<T>(
        &mut self,
        fields: &'static [&'static str],
        read: impl FnOnce(Contents<'_, 'de>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let value =
            self.nested(|decoder| read(Contents { decoder, index: 0, key: &[], fields }))?;
        match self.array()? {
            [tag::END] => Ok(value),
            _ => Err(Error::new("more items are stored than the type holds")),
        }
    }

    /// The text after a label's tag.
    #[inline]
    fn label(&mut self) -> Result<&'de str, Error> {
        match self.array()? {
            [tag @ (tag::SHORT_TEXT..=tag::LAST_SHORT_TEXT | tag::TEXT)] => self.text(tag),
            _ => Err(damaged("a label is not text")),
        }
    }

    #[inline]
    fn visit_with_label<V: Visitor<'de>>(&mut self, visitor: V) -> Result<V::Value, Error> {
        let label = match self.peek()? {
            tag::TIME => exact::TIME,
            tag::DECIMAL => exact::DECIMAL,
            tag::UUID => exact::UUID,
            _ if self.eat(tag::LABEL) => self.label()?,
            _ => return self.deserialize_any(visitor),
        };
        self.nested(|decoder| {
            visitor.visit_enum(MapAccessDeserializer::new(Labelled(label, decoder)))
        })
    }

    /// The rarer tags, kept apart so that the common ones inline and recursion uses little stack.
    #[inline(never)]
    fn visit_rare<V: Visitor<'de>>(&mut self, tag: u8, visitor: V) -> Result<V::Value, Error> {
        match tag {
            tag::NULL => visitor.visit_unit(),
            tag::LABEL => {
                self.label()?;
                self.nested(|decoder| decoder.deserialize_any(visitor))
            }
            tag::FALSE | tag::TRUE => visitor.visit_bool(tag == tag::TRUE),
            tag::NEGATIVE => match i64::try_from(take_varint(&mut self.input)?) {
                Ok(complement) => visitor.visit_i64(!complement),
                Err(_) => Err(damaged("a number exceeds 64 bits")),
            },
            tag::U128 => visitor.visit_u128(u128::from_le_bytes(self.array()?)),
            tag::I128 => visitor.visit_i128(i128::from_le_bytes(self.array()?)),
            tag::F32 => visitor.visit_f32(f32::from_le_bytes(self.array()?)),
            tag::F64 => visitor.visit_f64(f64::from_le_bytes(self.array()?)),
            tag::BYTES => {
                let length = take_varint(&mut self.input)?;
                visitor.visit_borrowed_bytes(self.bytes(length)?)
            }
            _ => self.scalar(tag)?.ok_or_else(|| damaged("a tag is unknown"))?.visit_any(visitor),
        }
    }
}

impl<'de> Deserializer<'de> for &mut Decoder<'de> {
    type Error = Error;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        let [tag] = self.array()?;
        match tag {
            ..=tag::LAST_SMALL_INT => visitor.visit_u64(tag.into()),
            tag::POSITIVE => visitor.visit_u64(take_varint(&mut self.input)?),
            tag::SHORT_TEXT..=tag::LAST_SHORT_TEXT | tag::TEXT => {
                visitor.visit_borrowed_str(self.text(tag)?)
            }
            tag::LIST => self.contents(&[], |list| visitor.visit_seq(list)),
            tag::MAP => self.contents(&[], |map| visitor.visit_map(map)),
            tag::SOME => self.nested(|decoder| visitor.visit_some(decoder)),
            _ => self.visit_rare(tag, visitor),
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
            let [tag] = self.array()?;
            Scalar::visit_named(self.scalar(tag)?, name, visitor)
        } else if name == WITH_LABEL {
            self.visit_with_label(visitor)
        } else if name == exact::RAW_JSON {
            // It asks as a newtype, but was written as a struct.
            self.deserialize_any(visitor)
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
        match self.peek()? {
            tag @ (tag::SHORT_TEXT..=tag::LAST_SHORT_TEXT | tag::TEXT) => {
                self.eat(tag);
                visitor.visit_enum(StrDeserializer::new(self.text(tag)?))
            }
            tag::MAP => {
                self.eat(tag::MAP);
                self.contents(&[], |map| visitor.visit_enum(MapAccessDeserializer::new(map)))
            }
            tag::LABEL => {
                self.eat(tag::LABEL);
                self.label()?;
                self.nested(|decoder| decoder.deserialize_enum("", &[], visitor))
            }
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        if self.eat(tag::MAP) {
            return self.contents(fields, |map| visitor.visit_map(map));
        }
        self.deserialize_any(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf
        unit unit_struct seq tuple tuple_struct map identifier ignored_any
    }
}

/// A label and its value, as the one entry of a map.
struct Labelled<'a, 'de>(&'de str, &'a mut Decoder<'de>);

impl<'de> MapAccess<'de> for Labelled<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        seed.deserialize(BorrowedStrDeserializer::new(self.0)).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.1)
    }
}

struct Contents<'a, 'de> {
    decoder: &'a mut Decoder<'de>,
    index: usize,
    /// The input from the current key on, to name that key in an error.
    key: &'de [u8],
    /// The names that a struct's keys likely have from here on.
    fields: &'static [&'static str],
}

impl<'de> SeqAccess<'de> for Contents<'_, 'de> {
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

impl<'de> MapAccess<'de> for Contents<'_, 'de> {
    type Error = Error;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Error> {
        if self.decoder.peek()? == tag::END {
            return Ok(None);
        }
        self.key = self.decoder.input;
        if let Some(name) = self.fields.split_off_first().filter(|it| self.decoder.eat_name(it)) {
            return seed.deserialize(BorrowedStrDeserializer::new(name)).map(Some);
        }
        seed.deserialize(&mut *self.decoder).map(Some)
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Error> {
        seed.deserialize(&mut *self.decoder).map_err(|error| under_key(error, self.key))
    }
}

#[cold]
fn under_key(error: Error, key: &[u8]) -> Error {
    match Value::deserialize(&mut Decoder::new(key)) {
        Ok(Value::Text(name)) => error.in_field(name),
        Ok(key) => error.in_field(key),
        Err(_) => error,
    }
}
