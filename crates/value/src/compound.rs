//! Serde has six traits for lists and structs. A serializer here supplies three methods instead.

use serde::Serialize;

use crate::Error;

/// A list, tuple or struct that is being written.
pub(crate) trait Compound: Sized {
    type Ok;

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error>;

    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error>;

    fn finish(self) -> Result<Self::Ok, Error>;

    fn skip(&mut self, _name: &'static str) -> Result<(), Error> {
        Ok(())
    }
}

macro_rules! serialize_as_compound {
    ($type:ty) => {
        serialize_as_compound!(@items $type, SerializeSeq, serialize_element);
        serialize_as_compound!(@items $type, SerializeTuple, serialize_element);
        serialize_as_compound!(@items $type, SerializeTupleStruct, serialize_field);
        serialize_as_compound!(@items $type, SerializeTupleVariant, serialize_field);
        serialize_as_compound!(@fields $type, SerializeStruct);
        serialize_as_compound!(@fields $type, SerializeStructVariant);
    };
    (@items $type:ty, $trait:ident, $method:ident) => {
        impl serde::ser::$trait for $type {
            type Ok = <Self as Compound>::Ok;
            type Error = Error;

            #[inline]
            fn $method<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
                self.item(value)
            }

            #[inline]
            fn end(self) -> Result<<Self as Compound>::Ok, Error> {
                self.finish()
            }
        }
    };
    (@fields $type:ty, $trait:ident) => {
        impl serde::ser::$trait for $type {
            type Ok = <Self as Compound>::Ok;
            type Error = Error;

            #[inline(always)]
            fn serialize_field<T: Serialize + ?Sized>(
                &mut self,
                name: &'static str,
                value: &T,
            ) -> Result<(), Error> {
                self.field(name, value)
            }

            #[inline]
            fn skip_field(&mut self, name: &'static str) -> Result<(), Error> {
                self.skip(name)
            }

            #[inline]
            fn end(self) -> Result<<Self as Compound>::Ok, Error> {
                self.finish()
            }
        }
    };
}

/// Serializer methods that widen their argument and pass it to another.
macro_rules! serialize_widened {
    ($wide:ident: $($method:ident($type:ty)),*) => {$(
        #[inline]
        fn $method(self, value: $type) -> Result<Self::Ok, Error> {
            self.$wide(value.into())
        }
    )*};
}

/// The associated types of a serializer whose compounds are all of one type.
macro_rules! compound_types {
    ($type:ty) => {
        type SerializeSeq = $type;
        type SerializeTuple = $type;
        type SerializeTupleStruct = $type;
        type SerializeTupleVariant = $type;
        type SerializeStruct = $type;
        type SerializeStructVariant = $type;
    };
}

/// The serializer methods that every encoding here treats as another, simpler one.
macro_rules! serialize_by_analogy {
    () => {
        $crate::compound::serialize_widened!(serialize_i64: serialize_i8(i8), serialize_i16(i16), serialize_i32(i32));
        $crate::compound::serialize_widened!(serialize_u64: serialize_u8(u8), serialize_u16(u16), serialize_u32(u32));

        #[inline]
        fn serialize_char(self, value: char) -> Result<(), Error> {
            self.serialize_str(value.encode_utf8(&mut [0; 4]))
        }

        #[inline]
        fn serialize_none(self) -> Result<(), Error> {
            self.serialize_unit()
        }

        #[inline]
        fn serialize_unit_struct(self, _: &'static str) -> Result<(), Error> {
            self.serialize_unit()
        }

        #[inline]
        fn serialize_unit_variant(self, _: &'static str, _: u32, variant: &'static str) -> Result<(), Error> {
            self.serialize_str(variant)
        }

        #[inline]
        fn serialize_tuple(self, _: usize) -> Result<Self::SerializeSeq, Error> {
            self.serialize_seq(None)
        }

        #[inline]
        fn serialize_tuple_struct(self, _: &'static str, _: usize) -> Result<Self::SerializeSeq, Error> {
            self.serialize_seq(None)
        }
    };
}

pub(crate) use {compound_types, serialize_as_compound, serialize_by_analogy, serialize_widened};
