//! A datum from any format that describes itself, with the labels that the native encoding has.

use std::fmt;

use forebay_value::{DECIMAL, TIME, UUID, WITH_LABEL};
use serde::de::{
    DeserializeSeed, Deserializer, EnumAccess, Error, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::{Class, Datum, Sequence};

/// Reads whatever comes.
#[derive(Clone, Copy)]
pub(super) struct Any;

impl<'de> DeserializeSeed<'de> for Any {
    type Value = Datum;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Datum, D::Error> {
        deserializer.deserialize_newtype_struct(WITH_LABEL, self)
    }
}

macro_rules! plain {
    ($($method:ident($type:ty) => $make:expr,)*) => {$(
        #[inline]
        fn $method<E: Error>(self, value: $type) -> Result<Datum, E> {
            Ok($make(value.into()))
        }
    )*};
}

impl<'de> Visitor<'de> for Any {
    type Value = Datum;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("any value")
    }

    plain! {
        visit_bool(bool) => Datum::Bool,
        visit_i64(i64) => Datum::Int,
        visit_u64(u64) => Datum::integer,
        visit_i128(i128) => Datum::integer,
        visit_f64(f64) => Datum::Float,
        visit_str(&str) => Datum::Text,
        visit_bytes(&[u8]) => Datum::Bytes,
    }

    fn visit_u128<E: Error>(self, value: u128) -> Result<Datum, E> {
        value.try_into().map(Datum::integer).map_err(|_| E::custom("the integer exceeds 127 bits"))
    }

    fn visit_unit<E: Error>(self) -> Result<Datum, E> {
        Ok(Datum::Null)
    }

    fn visit_none<E: Error>(self) -> Result<Datum, E> {
        Ok(Datum::Null)
    }

    fn visit_some<D: Deserializer<'de>>(self, deserializer: D) -> Result<Datum, D::Error> {
        self.deserialize(deserializer)
    }

    #[inline]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, inner: D) -> Result<Datum, D::Error> {
        inner.deserialize_any(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Datum, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element_seed(self)? {
            items.push(item);
        }
        Ok(Datum::Seq(Sequence::List, items.into()))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Datum, A::Error> {
        let mut entries = Vec::with_capacity(8);
        while let Some(entry) = map.next_entry_seed(self, self)? {
            entries.push(entry);
        }
        Ok(exact_entry(&entries).unwrap_or_else(|| Datum::Map(entries.into())))
    }

    #[inline]
    fn visit_enum<A: EnumAccess<'de>>(self, labelled: A) -> Result<Datum, A::Error> {
        match labelled.variant::<&str>()? {
            (TIME, value) => value.newtype_variant().map(Datum::Time),
            (DECIMAL, value) => value.newtype_variant().map(Datum::Decimal),
            (UUID, value) => value.newtype_variant().map(Datum::Uuid),
            (label, value) => value.newtype_variant_seed(Labelled(label)),
        }
    }
}

/// The time, decimal or UUID that a decoder without labels passed as a map of one entry.
fn exact_entry(entries: &[(Datum, Datum)]) -> Option<Datum> {
    let [(Datum::Text(name), Datum::Text(text))] = entries else { return None };
    match name.as_str() {
        TIME => text.parse().ok().map(Datum::Time),
        DECIMAL => text.parse().ok().map(Datum::Decimal),
        UUID => text.parse().ok().map(Datum::Uuid),
        _ => None,
    }
}

/// What follows a label.
struct Labelled<'a>(&'a str);

impl<'de> DeserializeSeed<'de> for Labelled<'_> {
    type Value = Datum;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Datum, D::Error> {
        if self.0.starts_with(Class::WRAPS) {
            let class = Class::wrapper(self.0);
            return Ok(Datum::Wrapped(class, Box::new(Any.deserialize(deserializer)?)));
        }
        let Some(kind) = Sequence::named(self.0) else { return deserializer.deserialize_map(self) };
        match Any.deserialize(deserializer)? {
            Datum::Seq(_, items) => Ok(Datum::Seq(kind, items)),
            _ => Err(D::Error::custom(format_args!("a {} is not stored as a list", self.0))),
        }
    }
}

impl<'de> Visitor<'de> for Labelled<'_> {
    type Value = Datum;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the fields of {}", self.0)
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Datum, A::Error> {
        let likely = Class::recent(self.0);
        let expected = likely.map_or(&[][..], |class| class.fields);
        // The names are gathered only from the first that is not as expected.
        let (mut values, mut others) = (Vec::with_capacity(expected.len()), Vec::new());
        while let Some(name) = map.next_key::<&str>()? {
            if !others.is_empty() || expected.get(values.len()) != Some(&name) {
                others.push(name);
            }
            values.push(map.next_value_seed(Any)?);
        }
        let class = likely.filter(|_| others.is_empty() && values.len() == expected.len());
        let names = || [&expected[..values.len() - others.len()], &others].concat();
        Ok(Datum::Record(class.unwrap_or_else(|| Class::of(self.0, &names())), values.into()))
    }
}
