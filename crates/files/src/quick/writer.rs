//! Values as the bytes that serde_json would write.

use std::fmt::Display;
use std::io::Write;

use serde::ser::{self, Serialize, Serializer};

use super::text::needs_escapes;
use super::{Miss, miss};

type Name = &'static str;
type Done = Result<(), Miss>;

pub(super) struct Writer<'a>(pub &'a mut Vec<u8>);

impl<'a> Writer<'a> {
    #[inline(always)]
    fn put(self, text: &str) -> Done {
        self.0.extend_from_slice(text.as_bytes());
        Ok(())
    }

    #[inline(never)]
    fn hand_over<T: Serialize + ?Sized>(self, value: &T) -> Done {
        serde_json::to_writer(self.0, value).map_err(|_| miss())
    }

    #[inline(always)]
    fn quote(self, text: &str) -> Done {
        if needs_escapes(text.as_bytes()) {
            return self.hand_over(text);
        }
        self.0.reserve(text.len() + 2);
        self.0.push(b'"');
        self.0.extend_from_slice(text.as_bytes());
        self.put("\"")
    }

    #[inline(always)]
    fn open(self, bracket: u8, closing: &'static str) -> Result<Inside<'a>, Miss> {
        self.0.push(bracket);
        Ok(Inside { out: self.0, is_first: true, closing })
    }

    #[inline]
    fn tagged(self, variant: Name) -> Result<Self, Miss> {
        self.0.push(b'{');
        Writer(self.0).quote(variant)?;
        self.0.push(b':');
        Ok(self)
    }
}

macro_rules! integers {
    ($($method:ident($type:ty))*) => {$(
        #[inline]
        fn $method(self, number: $type) -> Done {
            self.put(itoa::Buffer::new().format(number))
        }
    )*};
}

impl<'a> Serializer for Writer<'a> {
    type Ok = ();
    type Error = Miss;
    type SerializeSeq = Inside<'a>;
    type SerializeTuple = Inside<'a>;
    type SerializeTupleStruct = Inside<'a>;
    type SerializeTupleVariant = Inside<'a>;
    type SerializeMap = Inside<'a>;
    type SerializeStruct = Inside<'a>;
    type SerializeStructVariant = Inside<'a>;

    integers! {
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_i128(i128) serialize_u8(u8) serialize_u16(u16) serialize_u32(u32)
        serialize_u64(u64) serialize_u128(u128)
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Done {
        self.put(if value { "true" } else { "false" })
    }

    fn serialize_f32(self, number: f32) -> Done {
        if number.is_finite() { self.hand_over(&number) } else { Err(miss()) }
    }

    fn serialize_f64(self, number: f64) -> Done {
        if number.is_finite() { self.hand_over(&number) } else { Err(miss()) }
    }

    fn serialize_char(self, value: char) -> Done {
        self.hand_over(&value)
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Done {
        self.quote(text)
    }

    fn collect_str<T: Display + ?Sized>(self, value: &T) -> Done {
        self.0.push(b'"');
        let start = self.0.len();
        write!(self.0, "{value}").map_err(|_| miss())?;
        if needs_escapes(&self.0[start..]) { Err(miss()) } else { self.put("\"") }
    }

    fn serialize_bytes(self, bytes: &[u8]) -> Done {
        self.hand_over(bytes)
    }

    #[inline]
    fn serialize_none(self) -> Done {
        self.put("null")
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Done {
        value.serialize(self)
    }

    #[inline]
    fn serialize_unit(self) -> Done {
        self.put("null")
    }

    fn serialize_unit_struct(self, _: Name) -> Done {
        self.put("null")
    }

    #[inline]
    fn serialize_unit_variant(self, _: Name, _: u32, variant: Name) -> Done {
        self.serialize_str(variant)
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Done {
        value.serialize(self)
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        variant: Name,
        value: &T,
    ) -> Done {
        value.serialize(Writer(self.0).tagged(variant)?)?;
        self.put("}")
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Inside<'a>, Miss> {
        self.open(b'[', "]")
    }

    #[inline]
    fn serialize_tuple(self, _: usize) -> Result<Inside<'a>, Miss> {
        self.open(b'[', "]")
    }

    #[inline]
    fn serialize_tuple_struct(self, _: Name, _: usize) -> Result<Inside<'a>, Miss> {
        self.open(b'[', "]")
    }

    fn serialize_tuple_variant(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: usize,
    ) -> Result<Inside<'a>, Miss> {
        self.tagged(variant)?.open(b'[', "]}")
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Inside<'a>, Miss> {
        self.open(b'{', "}")
    }

    #[inline(always)]
    fn serialize_struct(self, name: Name, _: usize) -> Result<Inside<'a>, Miss> {
        if name.starts_with("$serde_json") { Err(miss()) } else { self.open(b'{', "}") }
    }

    fn serialize_struct_variant(
        self,
        _: Name,
        _: u32,
        variant: Name,
        _: usize,
    ) -> Result<Inside<'a>, Miss> {
        self.tagged(variant)?.open(b'{', "}}")
    }
}

/// An array or object that is open.
pub(super) struct Inside<'a> {
    out: &'a mut Vec<u8>,
    is_first: bool,
    closing: &'static str,
}

impl Inside<'_> {
    #[inline(always)]
    fn next(&mut self) -> Writer<'_> {
        if !std::mem::take(&mut self.is_first) {
            self.out.push(b',');
        }
        Writer(self.out)
    }

    #[inline(always)]
    fn after_key(&mut self) -> Writer<'_> {
        self.out.push(b':');
        Writer(self.out)
    }
}

macro_rules! elements {
    ($($kind:ident $method:ident),*) => {$(
        impl ser::$kind for Inside<'_> {
            type Ok = ();
            type Error = Miss;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
                value.serialize(self.next())
            }

            #[inline]
            fn end(self) -> Done {
                Writer(self.out).put(self.closing)
            }
        }
    )*};
}

elements! {
    SerializeSeq serialize_element, SerializeTuple serialize_element,
    SerializeTupleStruct serialize_field, SerializeTupleVariant serialize_field
}

macro_rules! fields {
    ($($kind:ident),*) => {$(
        impl ser::$kind for Inside<'_> {
            type Ok = ();
            type Error = Miss;

            #[inline(always)]
            fn serialize_field<T: Serialize + ?Sized>(&mut self, name: Name, value: &T) -> Done {
                self.next().quote(name)?;
                value.serialize(self.after_key())
            }

            #[inline(always)]
            fn end(self) -> Done {
                Writer(self.out).put(self.closing)
            }
        }
    )*};
}

fields! { SerializeStruct, SerializeStructVariant }

impl ser::SerializeMap for Inside<'_> {
    type Ok = ();
    type Error = Miss;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Done {
        let writer = self.next();
        let start = writer.0.len();
        key.serialize(writer)?;
        if self.out.get(start) == Some(&b'"') { Ok(()) } else { Err(miss()) }
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Done {
        value.serialize(self.after_key())
    }

    #[inline]
    fn end(self) -> Done {
        Writer(self.out).put(self.closing)
    }
}
