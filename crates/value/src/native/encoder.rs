//! Writes the native encoding in one pass. Lists and maps end with a tag, so nothing is counted.

use serde::ser::{Serialize, SerializeMap, Serializer};

use super::tag;
use crate::compound::{Compound, compound_types, serialize_as_compound, serialize_by_analogy};
use crate::exact::{self, Scalar};
use crate::label::is_label;
use crate::nesting::Nesting;
use crate::{Error, put_varint};

pub(super) struct Encoder<'o> {
    out: &'o mut Vec<u8>,
    nesting: Nesting,
}

impl<'o> Encoder<'o> {
    #[inline]
    pub(super) fn new(out: &'o mut Vec<u8>) -> Self {
        Self { out, nesting: Nesting::ENCODING }
    }

    #[inline]
    fn put(&mut self, tag: u8, bytes: &[u8]) -> Result<(), Error> {
        self.out.push(tag);
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn put_number(&mut self, tag: u8, number: u64) -> Result<(), Error> {
        self.out.push(tag);
        put_varint(self.out, number);
        Ok(())
    }

    fn put_counted(&mut self, tag: u8, bytes: &[u8]) -> Result<(), Error> {
        self.put_number(tag, bytes.len() as u64)?;
        self.out.extend_from_slice(bytes);
        Ok(())
    }

    #[inline]
    fn put_scalar(&mut self, scalar: Scalar) -> Result<(), Error> {
        match scalar {
            Scalar::Time(time) => self.put(tag::TIME, &time.micros().to_le_bytes()),
            Scalar::Uuid(uuid) => self.put(tag::UUID, uuid.as_bytes()),
            Scalar::Decimal(decimal) => {
                self.put(tag::DECIMAL, &[decimal.scale() as u8])?;
                self.serialize_i128(decimal.mantissa())
            }
        }
    }

    #[inline]
    fn nested<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.nesting.enter()?;
        value.serialize(&mut *self)?;
        self.nesting.leave();
        Ok(())
    }

    #[inline]
    fn open(&mut self, tag: u8) -> Result<Open<'_, 'o>, Error> {
        self.nesting.enter()?;
        self.out.push(tag);
        Ok(Open { encoder: self, in_variant: false })
    }

    /// A variant with data is a map from its name to the data.
    #[inline]
    fn open_variant(&mut self, variant: &str, tag: u8) -> Result<Open<'_, 'o>, Error> {
        self.open(tag::MAP)?.item(variant)?;
        Ok(Open { in_variant: true, ..self.open(tag)? })
    }

    #[inline]
    fn close(&mut self) {
        self.out.push(tag::END);
        self.nesting.leave();
    }
}

impl<'a, 'o> Serializer for &'a mut Encoder<'o> {
    type Ok = ();
    type Error = Error;
    type SerializeMap = Open<'a, 'o>;
    compound_types!(Open<'a, 'o>);
    serialize_by_analogy!();

    #[inline]
    fn serialize_unit(self) -> Result<(), Error> {
        self.put(tag::NULL, &[])
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<(), Error> {
        self.put(if value { tag::TRUE } else { tag::FALSE }, &[])
    }

    #[inline]
    fn serialize_u64(self, value: u64) -> Result<(), Error> {
        match u8::try_from(value) {
            Ok(small @ ..=tag::LAST_SMALL_INT) => self.put(small, &[]),
            _ => self.put_number(tag::POSITIVE, value),
        }
    }

    #[inline]
    fn serialize_i64(self, value: i64) -> Result<(), Error> {
        match u64::try_from(value) {
            Ok(value) => self.serialize_u64(value),
            Err(_) => self.put_number(tag::NEGATIVE, !value as u64),
        }
    }

    #[inline]
    fn serialize_u128(self, value: u128) -> Result<(), Error> {
        match u64::try_from(value) {
            Ok(value) => self.serialize_u64(value),
            Err(_) => self.put(tag::U128, &value.to_le_bytes()),
        }
    }

    #[inline]
    fn serialize_i128(self, value: i128) -> Result<(), Error> {
        match (i64::try_from(value), u128::try_from(value)) {
            (Ok(value), _) => self.serialize_i64(value),
            (_, Ok(value)) => self.serialize_u128(value),
            _ => self.put(tag::I128, &value.to_le_bytes()),
        }
    }

    #[inline]
    fn serialize_f32(self, value: f32) -> Result<(), Error> {
        self.put(tag::F32, &value.to_le_bytes())
    }

    #[inline]
    fn serialize_f64(self, value: f64) -> Result<(), Error> {
        self.put(tag::F64, &value.to_le_bytes())
    }

    // Always inlined, so that a field name becomes a few constant stores.
    #[inline(always)]
    fn serialize_str(self, value: &str) -> Result<(), Error> {
        if value.len() <= usize::from(tag::LAST_SHORT_TEXT - tag::SHORT_TEXT) {
            self.out.push(tag::SHORT_TEXT + value.len() as u8);
            self.out.extend_from_slice(value.as_bytes());
            Ok(())
        } else {
            self.put_counted(tag::TEXT, value.as_bytes())
        }
    }

    #[inline]
    fn serialize_bytes(self, value: &[u8]) -> Result<(), Error> {
        self.put_counted(tag::BYTES, value)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<(), Error> {
        let start = self.out.len();
        self.nested(value)?;
        if let Some(&(tag::NULL | tag::SOME)) = self.out.get(start) {
            self.out.insert(start, tag::SOME);
        }
        Ok(())
    }

    #[inline(always)]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        if exact::is_reserved(name) {
            self.put_scalar(exact::capture(name, value)?)
        } else if is_label(name) {
            self.out.push(tag::LABEL);
            self.serialize_str(&name[1..])?;
            self.nested(value)
        } else {
            self.nested(value)
        }
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        let mut map = self.open(tag::MAP)?;
        map.field(variant, value)?;
        map.finish()
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<Open<'a, 'o>, Error> {
        self.open(tag::LIST)
    }

    #[inline]
    fn serialize_map(self, _: Option<usize>) -> Result<Open<'a, 'o>, Error> {
        self.open(tag::MAP)
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Open<'a, 'o>, Error> {
        self.open(tag::MAP)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Open<'a, 'o>, Error> {
        self.open_variant(variant, tag::LIST)
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Open<'a, 'o>, Error> {
        self.open_variant(variant, tag::MAP)
    }
}

/// A list or map that has not ended yet.
pub(super) struct Open<'a, 'o> {
    encoder: &'a mut Encoder<'o>,
    in_variant: bool,
}

impl Compound for Open<'_, '_> {
    type Ok = ();

    #[inline]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        value.serialize(&mut *self.encoder)
    }

    #[inline(always)]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error> {
        self.encoder.serialize_str(name)?;
        self.item(value).map_err(|error| error.in_field(name))
    }

    #[inline]
    fn finish(self) -> Result<(), Error> {
        self.encoder.close();
        if self.in_variant {
            self.encoder.close();
        }
        Ok(())
    }
}

serialize_as_compound!(Open<'_, '_>);

impl SerializeMap for Open<'_, '_> {
    type Ok = ();
    type Error = Error;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.item(key)
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.item(value)
    }

    #[inline]
    fn end(self) -> Result<(), Error> {
        self.finish()
    }
}
