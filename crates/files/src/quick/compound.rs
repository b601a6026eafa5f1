//! The insides of arrays, objects and enums, for serde.

use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess,
    Visitor,
};

use super::scanner::Scanner;
use super::{Miss, miss};

/// Elements or members, up to the closing bracket.
pub(super) struct Items<'a, 'de> {
    scanner: &'a mut Scanner<'de>,
    is_first: bool,
    /// The keys that most likely come next.
    likely: &'static [&'static str],
}

impl<'a, 'de> Items<'a, 'de> {
    #[inline(always)]
    pub fn new(scanner: &'a mut Scanner<'de>, likely: &'static [&'static str]) -> Self {
        Self { scanner, is_first: true, likely }
    }

    /// Anything but a comma ends the items, and is then found not to be the bracket.
    #[inline(always)]
    fn has_more(&mut self, bracket: u8) -> bool {
        match std::mem::take(&mut self.is_first) {
            true => self.scanner.peek() != bracket,
            false => self.scanner.accept(b','),
        }
    }
}

impl<'de> SeqAccess<'de> for Items<'_, 'de> {
    type Error = Miss;

    #[inline]
    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Miss> {
        self.has_more(b']').then(|| seed.deserialize(&mut *self.scanner)).transpose()
    }
}

impl<'de> MapAccess<'de> for Items<'_, 'de> {
    type Error = Miss;

    #[inline(always)]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Miss> {
        if !self.has_more(b'}') {
            return Ok(None);
        }
        let likely = self.likely.split_off_first();
        let key = match likely.and_then(|likely| self.scanner.key_of_length(likely.len())) {
            Some(key) => Key(key),
            None => Key::take(self.scanner)?,
        };
        seed.deserialize(key).map(Some)
    }

    #[inline(always)]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Miss> {
        seed.deserialize(&mut *self.scanner)
    }
}

/// An object's only member.
pub(super) struct Variant<'a, 'de>(pub &'a mut Scanner<'de>);

impl<'de> EnumAccess<'de> for Variant<'_, 'de> {
    type Error = Miss;
    type Variant = Self;

    #[inline]
    fn variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<(S::Value, Self), Miss> {
        Ok((seed.deserialize(Key::take(self.0)?)?, self))
    }
}

impl<'de> VariantAccess<'de> for Variant<'_, 'de> {
    type Error = Miss;

    fn unit_variant(self) -> Result<(), Miss> {
        Deserialize::deserialize(self.0)
    }

    #[inline]
    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Miss> {
        seed.deserialize(self.0)
    }

    fn tuple_variant<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Miss> {
        self.0.deserialize_seq(visitor)
    }

    #[inline]
    fn struct_variant<V: Visitor<'de>>(
        self,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Miss> {
        self.0.deserialize_map(visitor)
    }
}

/// A key, for a type that wants it as text.
struct Key<'de>(&'de str);

impl<'de> Key<'de> {
    #[inline(always)]
    fn take(scanner: &mut Scanner<'de>) -> Result<Self, Miss> {
        let key = scanner.plain_string().ok_or_else(miss)?;
        scanner.expect(b':').map(|()| Self(key))
    }
}

macro_rules! missed {
    ($($method:ident($($argument:ty),*))*) => {$(
        fn $method<V: Visitor<'de>>(self, $(_: $argument,)* _: V) -> Result<V::Value, Miss> {
            Err(miss())
        }
    )*};
}

impl<'de> Deserializer<'de> for Key<'de> {
    type Error = Miss;

    #[inline(always)]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        visitor.visit_borrowed_str(self.0)
    }

    serde::forward_to_deserialize_any! {
        char str string unit unit_struct seq tuple tuple_struct map struct identifier ignored_any
    }

    missed! {
        deserialize_bool() deserialize_i8() deserialize_i16() deserialize_i32() deserialize_i64()
        deserialize_u8() deserialize_u16() deserialize_u32() deserialize_u64() deserialize_f32()
        deserialize_f64() deserialize_bytes() deserialize_byte_buf() deserialize_option()
        deserialize_newtype_struct(&'static str)
        deserialize_enum(&'static str, &'static [&'static str])
    }
}
