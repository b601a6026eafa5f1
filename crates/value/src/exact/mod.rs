//! How times, decimals and UUIDs cross serde, whose model has no place for them.
//!
//! Each is a newtype with a reserved name. Inside it a human-readable format finds text, and any
//! other finds 128 bits. Forebay's encodings watch for the names and ask for the bits.
//!
//! Serde buffers flattened and untagged values, and forgets newtype names when it does. So when
//! asked for "any" value, the decoders give a map of one entry, from the reserved name to the text.

mod capture;
mod replay;

use std::fmt::Display;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Unexpected};
use serde::ser::{Serialize, Serializer};

pub(crate) use capture::capture;
pub(crate) use replay::Bits;

use crate::{Decimal, Error, Time, Uuid};

/// The newtype name under which a [`Time`] crosses serde.
pub const TIME: &str = "$forebay::Time";
/// That of a [`Decimal`].
pub const DECIMAL: &str = "$forebay::Decimal";
/// That of a [`Uuid`].
pub const UUID: &str = "$forebay::Uuid";

/// Asked for a newtype of this name, serde_json gives the next value's source text.
pub(crate) const RAW_JSON: &str = "$serde_json::private::RawValue";

#[inline(always)]
pub(crate) fn is_reserved(name: &str) -> bool {
    matches!(name, TIME | DECIMAL | UUID)
}

/// A time, decimal or UUID, as a decoder hands it to serde.
#[derive(Clone, Copy)]
pub enum Scalar {
    /// An instant.
    Time(Time),
    /// An exact decimal.
    Decimal(Decimal),
    /// A UUID.
    Uuid(Uuid),
}

/// A type that travels under a reserved name.
pub(crate) trait Exact: Copy + Display + FromStr<Err = Error> {
    const NAME: &'static str;

    fn to_bits(self) -> i128;

    fn from_bits(bits: i128) -> Option<Self>;

    fn serialize_text<S: Serializer>(self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self)
    }
}

#[inline]
pub(crate) fn serialize<T: Exact, S: Serializer>(
    value: T,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    struct Content<T>(T);
    impl<T: Exact> Serialize for Content<T> {
        #[inline]
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            if serializer.is_human_readable() {
                self.0.serialize_text(serializer)
            } else {
                serializer.serialize_i128(self.0.to_bits())
            }
        }
    }
    serializer.serialize_newtype_struct(T::NAME, &Content(value))
}

#[inline]
pub(crate) fn read_bits<'de, T: Exact, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<T, D::Error> {
    T::from_bits(i128::deserialize(deserializer)?)
        .ok_or_else(|| de::Error::custom("the stored value is out of range"))
}

/// Reads the map of one entry.
pub(crate) fn read_entry<'de, T: Exact, A: MapAccess<'de>>(
    mut map: A,
    expected: &dyn de::Expected,
) -> Result<T, A::Error> {
    match map.next_key::<String>()? {
        Some(name) if name == T::NAME => read_entry_text(map),
        _ => Err(de::Error::invalid_type(Unexpected::Map, expected)),
    }
}

pub(crate) fn read_entry_text<'de, T: Exact, A: MapAccess<'de>>(mut map: A) -> Result<T, A::Error> {
    map.next_value::<String>()?.parse().map_err(de::Error::custom)
}

/// Asks for text, so that a format that guesses types, as CSV does, makes no float of the digits.
pub(crate) fn read_text<'de, D: Deserializer<'de>, V: de::Visitor<'de>>(
    deserializer: D,
    visitor: V,
) -> Result<V::Value, D::Error> {
    // Serde's buffer has its types already, and would refuse to give a whole number or the map of
    // one entry as text. Only its name tells it apart.
    if std::any::type_name::<D>().starts_with("serde::") {
        deserializer.deserialize_any(visitor)
    } else {
        deserializer.deserialize_str(visitor)
    }
}
