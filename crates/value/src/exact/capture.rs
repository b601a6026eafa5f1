//! An encoder's way of getting the value out of a newtype with a reserved name.

use serde::ser::{Impossible, Serialize, Serializer};

use super::{DECIMAL, Exact, Scalar, TIME};
use crate::Error;
use crate::compound::compound_types;

/// `name` must be a reserved one.
#[inline]
pub(crate) fn capture<T: Serialize + ?Sized>(name: &str, content: &T) -> Result<Scalar, Error> {
    match name {
        TIME => content.serialize(Capture(Scalar::Time)),
        DECIMAL => content.serialize(Capture(Scalar::Decimal)),
        _ => content.serialize(Capture(Scalar::Uuid)),
    }
}

struct Capture<T>(fn(T) -> Scalar);

#[cold]
fn misused() -> Error {
    Error::new("newtype names that start with `$forebay::` are reserved. Rename the type")
}

macro_rules! refuse {
    ($($method:ident $(<$value:ident>)? ($($argument:ty),*) -> $ok:ty;)*) => {$(
        fn $method$(<$value: Serialize + ?Sized>)?(self, $(_: $argument),*) -> Result<$ok, Error> {
            Err(misused())
        }
    )*};
}

type Never = Impossible<Scalar, Error>;
type Name = &'static str;

impl<T: Exact> Serializer for Capture<T> {
    type Ok = Scalar;
    type Error = Error;
    type SerializeMap = Never;
    compound_types!(Never);

    #[inline]
    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline]
    fn serialize_i128(self, bits: i128) -> Result<Scalar, Error> {
        T::from_bits(bits).map(self.0).ok_or_else(misused)
    }

    /// Serde buffers the contents of a flattened variant, and holds them as text.
    fn serialize_str(self, text: &str) -> Result<Scalar, Error> {
        text.parse().map(self.0)
    }

    refuse! {
        serialize_bool(bool) -> Scalar;
        serialize_i8(i8) -> Scalar;
        serialize_i16(i16) -> Scalar;
        serialize_i32(i32) -> Scalar;
        serialize_i64(i64) -> Scalar;
        serialize_u8(u8) -> Scalar;
        serialize_u16(u16) -> Scalar;
        serialize_u32(u32) -> Scalar;
        serialize_u64(u64) -> Scalar;
        serialize_f32(f32) -> Scalar;
        serialize_f64(f64) -> Scalar;
        serialize_char(char) -> Scalar;
        serialize_bytes(&[u8]) -> Scalar;
        serialize_none() -> Scalar;
        serialize_some<V>(&V) -> Scalar;
        serialize_unit() -> Scalar;
        serialize_unit_struct(Name) -> Scalar;
        serialize_unit_variant(Name, u32, Name) -> Scalar;
        serialize_newtype_struct<V>(Name, &V) -> Scalar;
        serialize_newtype_variant<V>(Name, u32, Name, &V) -> Scalar;
        serialize_seq(Option<usize>) -> Never;
        serialize_tuple(usize) -> Never;
        serialize_tuple_struct(Name, usize) -> Never;
        serialize_tuple_variant(Name, u32, Name, usize) -> Never;
        serialize_map(Option<usize>) -> Never;
        serialize_struct(Name, usize) -> Never;
        serialize_struct_variant(Name, u32, Name, usize) -> Never;
    }
}
