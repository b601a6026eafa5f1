//! Writes a key, dropping whatever differs between equal keys: widths, field names, type names.

use serde::ser::{Impossible, Serialize, Serializer};

use super::{number, tag, text};
use crate::Error;
use crate::compound::{
    Compound, compound_types, serialize_as_compound, serialize_by_analogy, serialize_widened,
};
use crate::exact::{self, Scalar};
use crate::nesting::Nesting;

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
    fn nested<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.nesting.enter()?;
        value.serialize(&mut *self)?;
        self.nesting.leave();
        Ok(())
    }

    #[inline]
    fn open_variant(&mut self, variant: &str) -> Result<List<'_, 'o>, Error> {
        self.nesting.enter()?;
        text::put(self.out, tag::VARIANT, variant.as_bytes());
        Ok(List { in_variant: true, ..self.serialize_seq(None)? })
    }

    #[inline]
    fn put_scalar(&mut self, scalar: Scalar) {
        match scalar {
            Scalar::Time(time) => {
                self.out.push(tag::TIME);
                number::put_signed(self.out, time.micros().into());
            }
            Scalar::Decimal(decimal) => {
                self.out.push(tag::DECIMAL);
                number::put_decimal(self.out, decimal);
            }
            Scalar::Uuid(uuid) => {
                self.out.push(tag::UUID);
                self.out.extend_from_slice(uuid.as_bytes());
            }
        }
    }
}

impl<'a, 'o> Serializer for &'a mut Encoder<'o> {
    type Ok = ();
    type Error = Error;
    type SerializeMap = Impossible<(), Error>;
    compound_types!(List<'a, 'o>);
    serialize_by_analogy!();
    serialize_widened!(serialize_i128: serialize_i64(i64));
    serialize_widened!(serialize_u128: serialize_u64(u64));
    serialize_widened!(serialize_f64: serialize_f32(f32));

    #[inline]
    fn serialize_unit(self) -> Result<(), Error> {
        self.out.push(tag::NULL);
        Ok(())
    }

    #[inline]
    fn serialize_bool(self, value: bool) -> Result<(), Error> {
        self.out.push(if value { tag::TRUE } else { tag::FALSE });
        Ok(())
    }

    #[inline]
    fn serialize_i128(self, value: i128) -> Result<(), Error> {
        number::put_signed(self.out, value);
        Ok(())
    }

    #[inline]
    fn serialize_u128(self, value: u128) -> Result<(), Error> {
        number::put_unsigned(self.out, value);
        Ok(())
    }

    fn serialize_f64(self, _: f64) -> Result<(), Error> {
        Err(Error::new(
            "a key cannot hold a float, since floats that look equal often are not. \
             Use an integer or a Decimal",
        ))
    }

    #[inline]
    fn serialize_str(self, value: &str) -> Result<(), Error> {
        text::put(self.out, tag::TEXT, value.as_bytes());
        Ok(())
    }

    #[inline]
    fn serialize_bytes(self, value: &[u8]) -> Result<(), Error> {
        text::put(self.out, tag::BYTES, value);
        Ok(())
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
            exact::capture(name, value).map(|scalar| self.put_scalar(scalar))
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
        text::put(self.out, tag::VARIANT, variant.as_bytes());
        self.nested(value).map_err(|error| error.in_field(variant))
    }

    #[inline]
    fn serialize_seq(self, _: Option<usize>) -> Result<List<'a, 'o>, Error> {
        self.nesting.enter()?;
        self.out.push(tag::LIST);
        Ok(List { encoder: self, in_variant: false })
    }

    /// A hash set looks like a list to serde, but two equal ones may iterate differently.
    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<(), Error> {
        const UNORDERED: [&str; 3] = [
            "&std::collections::hash::set::",
            "&hashbrown::set::",
            "&alloc::collections::binary_heap::",
        ];
        if UNORDERED.iter().any(|name| std::any::type_name::<I>().starts_with(name)) {
            return Err(Error::new(
                "a key cannot hold a hash set or heap, whose order varies. Use a BTreeSet",
            ));
        }
        let mut list = self.serialize_seq(None)?;
        items.into_iter().try_for_each(|item| list.item(&item))?;
        list.finish()
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Self::SerializeMap, Error> {
        Err(Error::new(
            "a key cannot hold a map or a flattened struct, whose order may vary. \
             Use a tuple, a plain struct or a sorted list",
        ))
    }

    #[inline]
    fn serialize_struct(self, _: &'static str, _: usize) -> Result<List<'a, 'o>, Error> {
        self.serialize_seq(None)
    }

    #[inline]
    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<List<'a, 'o>, Error> {
        self.open_variant(variant)
    }

    #[inline]
    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<List<'a, 'o>, Error> {
        self.open_variant(variant)
    }
}

pub(super) struct List<'a, 'o> {
    encoder: &'a mut Encoder<'o>,
    in_variant: bool,
}

impl Compound for List<'_, '_> {
    type Ok = ();

    #[inline]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        value.serialize(&mut *self.encoder)
    }

    #[inline]
    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error> {
        self.item(value).map_err(|error| error.in_field(name))
    }

    /// Fields go by position, so leaving one out could make two different keys equal.
    fn skip(&mut self, name: &'static str) -> Result<(), Error> {
        Err(Error::new("a key cannot leave a field out. Remove its skip_serializing_if")
            .in_field(name))
    }

    #[inline]
    fn finish(self) -> Result<(), Error> {
        self.encoder.out.push(tag::END);
        self.encoder.nesting.leave();
        if self.in_variant {
            self.encoder.nesting.leave();
        }
        Ok(())
    }
}

serialize_as_compound!(List<'_, '_>);
