//! A UUID: 128 bits with a text form. Making new ones is left to other crates.

use std::fmt;
use std::str::FromStr;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, Serializer};

use crate::Error;
use crate::error::quoted;
use crate::exact::{self, Exact};

/// A UUID of any version. It sorts by its bytes, and prints in lower case with hyphens.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Uuid([u8; 16]);

impl Uuid {
    /// The UUID with these bytes, in the order of its text.
    pub const fn from_bytes(bytes: [u8; 16]) -> Self {
        Self(bytes)
    }

    /// The UUID whose hex digits are those of `number`.
    pub const fn from_u128(number: u128) -> Self {
        Self(number.to_be_bytes())
    }

    /// The bytes, in the order of the text.
    pub const fn as_bytes(&self) -> &[u8; 16] {
        &self.0
    }

    /// The number with the same hex digits.
    pub const fn as_u128(&self) -> u128 {
        u128::from_be_bytes(self.0)
    }
}

const HYPHENS: [usize; 4] = [8, 13, 18, 23];

impl FromStr for Uuid {
    type Err = Error;

    /// Reads 32 hex digits, with or without the usual hyphens and braces.
    fn from_str(text: &str) -> Result<Self, Error> {
        let bare = text.trim();
        let bare = bare.strip_prefix('{').and_then(|t| t.strip_suffix('}')).unwrap_or(bare);
        let hyphenated = bare.len() == 36 && HYPHENS.iter().all(|&at| bare.as_bytes()[at] == b'-');
        let number = bare
            .char_indices()
            .filter(|(at, _)| !(hyphenated && HYPHENS.contains(at)))
            .try_fold(0, |number, (_, digit)| Some(number << 4 | u128::from(digit.to_digit(16)?)));
        match number {
            Some(number) if hyphenated || bare.len() == 32 => Ok(Self::from_u128(number)),
            _ => Err(Error::new(format_args!(
                "{} is not a UUID. Write it like 123e4567-e89b-12d3-a456-426614174000",
                quoted(text)
            ))),
        }
    }
}

impl fmt::Display for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let n = self.as_u128();
        let [a, b, c] = [80, 64, 48].map(|shift| (n >> shift) as u16);
        write!(f, "{:08x}-{a:04x}-{b:04x}-{c:04x}-{:012x}", n >> 96, n & 0xffff_ffff_ffff)
    }
}

impl fmt::Debug for Uuid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl Exact for Uuid {
    const NAME: &'static str = exact::UUID;

    #[inline]
    fn to_bits(self) -> i128 {
        i128::from_be_bytes(self.0)
    }

    #[inline]
    fn from_bits(bits: i128) -> Option<Self> {
        Some(Self(bits.to_be_bytes()))
    }
}

impl Serialize for Uuid {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        exact::serialize(*self, serializer)
    }
}

impl<'de> Deserialize<'de> for Uuid {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(exact::UUID, UuidVisitor)
    }
}

struct UuidVisitor;

impl<'de> Visitor<'de> for UuidVisitor {
    type Value = Uuid;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a UUID")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Uuid, D::Error> {
        if deserializer.is_human_readable() {
            exact::read_text(deserializer, self)
        } else {
            exact::read_bits(deserializer)
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Uuid, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Uuid, A::Error> {
        exact::read_entry(map, &self)
    }
}
