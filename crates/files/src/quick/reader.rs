//! Values for serde. Each method calls its visitor as serde_json's would.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{Deserializer, IgnoredAny, Visitor};
use serde_json::de::StrRead;

use super::compound::{Items, Variant};
use super::scanner::Scanner;
use super::{Miss, miss};

type Parser<'a> = serde_json::Deserializer<StrRead<'a>>;

impl<'de> Scanner<'de> {
    /// Has serde_json read the next value.
    #[inline(never)]
    fn hand_over<T>(
        &mut self,
        read: impl FnOnce(&mut Parser<'de>) -> serde_json::Result<T>,
    ) -> Result<T, Miss> {
        let mut parser = self.parser_of_next()?;
        read(&mut parser).and_then(|value| parser.end().map(|()| value)).map_err(|_| miss())
    }

    fn parser_of_next(&mut self) -> Result<Parser<'de>, Miss> {
        let (first, start) = (self.peek(), self.at);
        match first {
            b'"' | b'-' | b'0'..=b'9' => self.pass_scalar()?,
            _ => drop(self.deserialize_any(IgnoredAny)?),
        }
        Ok(crate::parsing::json::parser(self.since(start)?))
    }
}

/// Closes an object when dropped, so that a large value is returned in place and not copied.
struct Object<'a, 'de>(&'a mut Scanner<'de>);

impl Drop for Object<'_, '_> {
    #[inline(always)]
    fn drop(&mut self) {
        // A miss is noted as it is made.
        let _ = self.0.close(b'}');
    }
}

#[inline(always)]
fn visit_integer<'de, V: Visitor<'de>>(number: i64, visitor: V) -> Result<V::Value, Miss> {
    match u64::try_from(number) {
        Ok(number) => visitor.visit_u64(number),
        Err(_) => visitor.visit_i64(number),
    }
}

macro_rules! numbers {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
            match self.plain_integer() {
                Some(number) => visit_integer(number, visitor),
                None => self.hand_over(|parser| parser.$method(visitor)),
            }
        }
    )*};
}

macro_rules! strings {
    ($($method:ident)*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
            match self.plain_string() {
                Some(text) => visitor.visit_borrowed_str(text),
                None => self.hand_over(|parser| parser.deserialize_str(visitor)),
            }
        }
    )*};
}

macro_rules! handed_over {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
            self.hand_over(|parser| parser.$method(visitor))
        }
    )*};
}

impl<'de> Deserializer<'de> for &mut Scanner<'de> {
    type Error = Miss;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        match self.peek() {
            b'"' => self.deserialize_str(visitor),
            b'{' => self.deserialize_map(visitor),
            b'[' => self.deserialize_seq(visitor),
            b't' | b'f' => self.deserialize_bool(visitor),
            b'n' => self.deserialize_unit(visitor),
            b'-' | b'0'..=b'9' => self.deserialize_f64(visitor),
            _ => Err(miss()),
        }
    }

    numbers! {
        deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_f32 deserialize_f64
    }
    strings! { deserialize_char deserialize_str deserialize_string deserialize_identifier }
    handed_over! { deserialize_u128 deserialize_bytes deserialize_byte_buf }

    #[inline]
    fn deserialize_i128<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        match self.plain_integer() {
            Some(number) => visitor.visit_i128(number.into()),
            None => self.hand_over(|parser| parser.deserialize_i128(visitor)),
        }
    }

    #[inline]
    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        let value = self.peek() == b't';
        self.word(if value { "true" } else { "false" })?;
        visitor.visit_bool(value)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        if self.peek() != b'n' {
            return visitor.visit_some(self);
        }
        self.word("null")?;
        visitor.visit_none()
    }

    #[inline]
    fn deserialize_unit<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        self.word("null")?;
        visitor.visit_unit()
    }

    fn deserialize_unit_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Miss> {
        self.deserialize_unit(visitor)
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Miss> {
        if name.starts_with("$serde_json") {
            return self.hand_over(|parser| parser.deserialize_newtype_struct(name, visitor));
        }
        visitor.visit_newtype_struct(self)
    }

    #[inline]
    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        self.open(b'[')?;
        let value = visitor.visit_seq(Items::new(self, &[]))?;
        self.close(b']').map(|()| value)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Miss> {
        self.deserialize_seq(visitor)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Miss> {
        self.deserialize_seq(visitor)
    }

    #[inline]
    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        self.deserialize_struct("", &[], visitor)
    }

    /// A struct as an array is rare, and would double the code.
    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Miss> {
        self.open(b'{')?;
        let object = Object(self);
        visitor.visit_map(Items::new(object.0, fields))
    }

    #[inline]
    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Miss> {
        if self.peek() == b'"' {
            let name = self.plain_string().ok_or_else(miss)?;
            return visitor.visit_enum(BorrowedStrDeserializer::new(name));
        }
        self.open(b'{')?;
        let object = Object(self);
        visitor.visit_enum(Variant(object.0))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Miss> {
        let IgnoredAny = match self.peek() {
            b'-' | b'0'..=b'9' if self.plain_integer().is_some() => IgnoredAny,
            b'-' | b'0'..=b'9' => self.hand_over(|it| it.deserialize_ignored_any(IgnoredAny))?,
            _ => self.deserialize_any(IgnoredAny)?,
        };
        visitor.visit_unit()
    }
}
