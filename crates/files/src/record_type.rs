//! What a record type asks for, learnt by letting it start to deserialize from nothing.

use serde::de::value::Error;
use serde::de::{self, DeserializeOwned, Deserializer, Visitor};

/// The names of a struct's fields, with their aliases. Empty for any other type, and for a
/// struct with a flattened field.
pub fn fields_of<T: DeserializeOwned>() -> &'static [&'static str] {
    request_of::<T>().fields
}

/// Whether the type is a string, or a newtype around one.
pub fn wants_text<T: DeserializeOwned>() -> bool {
    request_of::<T>().text
}

#[derive(Default)]
struct Request {
    fields: &'static [&'static str],
    text: bool,
}

fn request_of<T: DeserializeOwned>() -> Request {
    let mut request = Request::default();
    // This always fails: only the question matters.
    let _ = T::deserialize(&mut request);
    request
}

impl<'de> Deserializer<'de> for &mut Request {
    type Error = Error;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Error> {
        Err(de::Error::custom(""))
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        fields: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Error> {
        self.fields = fields;
        self.deserialize_any(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.text = true;
        self.deserialize_any(visitor)
    }

    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Error> {
        self.deserialize_str(visitor)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char bytes byte_buf option unit
        unit_struct seq tuple tuple_struct map enum identifier ignored_any
    }
}
