//! One field of an event as its record's key, found without serializing the others.

use serde::Serialize;
use serde::ser::{Error as _, Impossible, SerializeMap, SerializeStruct, Serializer};
use serde_json::Error;

/// Writes the field: text as it is, and anything else as JSON. Says false if it is null.
pub(super) fn write_field<T: Serialize>(
    event: &T,
    name: &str,
    out: &mut Vec<u8>,
) -> Result<bool, Error> {
    event.serialize(Finder { name, out, is_next: false })?;
    match out.as_slice() {
        [] => return Err(Error::custom("the event has no such field")),
        b"null" => return Ok(false),
        [b'"', text @ .., b'"'] if !text.contains(&b'\\') => {
            out.pop();
            out.remove(0);
        }
        [b'"', ..] => *out = serde_json::from_slice::<String>(out)?.into_bytes(),
        _ => {}
    }
    Ok(true)
}

struct Finder<'a> {
    name: &'a str,
    out: &'a mut Vec<u8>,
    /// Whether a map's last key was the name.
    is_next: bool,
}

fn no_fields<T>() -> Result<T, Error> {
    Err(Error::custom("the event is not a struct or a map"))
}

macro_rules! without_fields {
    ($($method:ident($($type:ty),*) -> $result:ty;)*) => {$(
        fn $method(self, $(_: $type),*) -> Result<$result, Error> {
            no_fields()
        }
    )*};
}

type Never = Impossible<(), Error>;
type Name = &'static str;

impl Serializer for Finder<'_> {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Never;
    type SerializeTuple = Never;
    type SerializeTupleStruct = Never;
    type SerializeTupleVariant = Never;
    type SerializeStructVariant = Never;
    type SerializeMap = Self;
    type SerializeStruct = Self;

    fn serialize_struct(self, _: Name, _: usize) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self, Error> {
        Ok(self)
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self)
    }

    without_fields! {
        serialize_bool(bool) -> (); serialize_char(char) -> (); serialize_str(&str) -> ();
        serialize_i8(i8) -> (); serialize_i16(i16) -> (); serialize_i32(i32) -> ();
        serialize_u8(u8) -> (); serialize_u16(u16) -> (); serialize_u32(u32) -> ();
        serialize_i64(i64) -> (); serialize_u64(u64) -> (); serialize_bytes(&[u8]) -> ();
        serialize_f32(f32) -> (); serialize_f64(f64) -> (); serialize_none() -> ();
        serialize_unit() -> (); serialize_unit_struct(Name) -> ();
        serialize_unit_variant(Name, u32, Name) -> ();
        serialize_seq(Option<usize>) -> Never; serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }
}

impl SerializeStruct for Finder<'_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: Name,
        value: &T,
    ) -> Result<(), Error> {
        self.is_next = name == self.name;
        self.serialize_value(value)
    }

    fn skip_field(&mut self, name: Name) -> Result<(), Error> {
        self.serialize_field(name, &())
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}

impl SerializeMap for Finder<'_> {
    type Ok = ();
    type Error = Error;

    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.is_next =
            self.out.is_empty() && serde_json::to_value(key).is_ok_and(|key| key == self.name);
        Ok(())
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        if self.is_next { serde_json::to_writer(&mut *self.out, value) } else { Ok(()) }
    }

    fn end(self) -> Result<(), Error> {
        Ok(())
    }
}
