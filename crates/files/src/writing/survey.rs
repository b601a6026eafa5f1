//! A pass over a row that writes nothing, to learn what its JSON does not show: floats that are
//! not finite, and fields that were skipped.

use serde::ser::{self, Error as _, Serialize, Serializer};
use serde_json::{Error, Result};

pub(super) fn check_finite<T: Serialize + ?Sized>(row: &T) -> Result<()> {
    row.serialize(&mut Survey::default())
}

/// The fields of a struct, skipped or not. Empty for any other row.
pub(super) fn declared_fields<T: Serialize + ?Sized>(row: &T) -> Result<Vec<&'static str>> {
    let mut survey = Survey { declared: Some(Vec::new()), field: None };
    row.serialize(&mut survey)?;
    Ok(survey.declared.unwrap_or_default())
}

#[derive(Default)]
struct Survey {
    /// Collected at the top level only.
    declared: Option<Vec<&'static str>>,
    field: Option<&'static str>,
}

impl Survey {
    fn descend<T: Serialize + ?Sized>(&self, field: Option<&'static str>, value: &T) -> Result<()> {
        value.serialize(&mut Survey { declared: None, field: field.or(self.field) })
    }
}

macro_rules! accept {
    ($($method:ident($($kind:ty),*)),*) => {$(
        fn $method(self, $(_: $kind),*) -> Result<()> {
            Ok(())
        }
    )*};
}

macro_rules! enter {
    ($($method:ident($($kind:ty),*)),*) => {$(
        fn $method(self, $(_: $kind),*) -> Result<Self> {
            Ok(self)
        }
    )*};
}

impl Serializer for &mut Survey {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    accept! {
        serialize_bool(bool), serialize_i8(i8), serialize_i16(i16), serialize_i32(i32),
        serialize_i64(i64), serialize_i128(i128), serialize_u8(u8), serialize_u16(u16),
        serialize_u32(u32), serialize_u64(u64), serialize_u128(u128), serialize_char(char),
        serialize_str(&str), serialize_bytes(&[u8]), serialize_none(), serialize_unit(),
        serialize_unit_struct(&'static str),
        serialize_unit_variant(&'static str, u32, &'static str)
    }

    enter! {
        serialize_seq(Option<usize>), serialize_tuple(usize), serialize_map(Option<usize>),
        serialize_tuple_struct(&'static str, usize), serialize_struct(&'static str, usize),
        serialize_tuple_variant(&'static str, u32, &'static str, usize),
        serialize_struct_variant(&'static str, u32, &'static str, usize)
    }

    fn serialize_f32(self, value: f32) -> Result<()> {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Result<()> {
        if value.is_finite() {
            return Ok(());
        }
        let place = self.field.map_or("a value".into(), |field| format!("field {field:?}"));
        Err(Error::custom(format_args!(
            "{place} is {value}, which JSON and CSV have no number for. Emit a finite number, or \
             make the field optional."
        )))
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<()> {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        _: &'static str,
        value: &T,
    ) -> Result<()> {
        self.descend(None, value)
    }
}

macro_rules! containers {
    ($($container:ident: $($method:ident($($kind:ty)?))+;)*) => {$(
        impl ser::$container for &mut Survey {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $kind,)? value: &T) -> Result<()> {
                self.descend(None, value)
            })+

            fn end(self) -> Result<()> {
                Ok(())
            }
        }
    )*};
}

containers! {
    SerializeSeq: serialize_element();
    SerializeTuple: serialize_element();
    SerializeTupleStruct: serialize_field();
    SerializeTupleVariant: serialize_field();
    SerializeStructVariant: serialize_field(&'static str);
    SerializeMap: serialize_key() serialize_value();
}

impl ser::SerializeStruct for &mut Survey {
    type Ok = ();
    type Error = Error;

    fn serialize_field<T: Serialize + ?Sized>(
        &mut self,
        name: &'static str,
        value: &T,
    ) -> Result<()> {
        self.skip_field(name)?;
        self.descend(Some(name), value)
    }

    fn skip_field(&mut self, name: &'static str) -> Result<()> {
        if let Some(declared) = &mut self.declared {
            declared.push(name);
        }
        Ok(())
    }

    fn end(self) -> Result<()> {
        Ok(())
    }
}
