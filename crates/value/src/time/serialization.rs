//! A time in serde: RFC 3339 going out, and whatever the reading in scope accepts coming in.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Visitor};
use serde::ser::{Serialize, Serializer};

use super::{Time, TimeReading, rfc3339};
use crate::exact::{self, Exact};

impl Exact for Time {
    const NAME: &'static str = exact::TIME;

    #[inline]
    fn to_bits(self) -> i128 {
        self.0.into()
    }

    #[inline]
    fn from_bits(bits: i128) -> Option<Self> {
        bits.try_into().ok().map(Self)
    }

    #[inline]
    fn serialize_text<S: Serializer>(self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(rfc3339::print(self).as_str())
    }
}

impl Serialize for Time {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        exact::serialize(*self, serializer)
    }
}

impl<'de> Deserialize<'de> for Time {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(exact::TIME, TimeVisitor)
    }
}

struct TimeVisitor;

impl<'de> Visitor<'de> for TimeVisitor {
    type Value = Time;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a time, such as 2026-03-04T15:04:05Z or milliseconds since 1970")
    }

    #[inline]
    fn visit_newtype_struct<D: Deserializer<'de>>(self, deserializer: D) -> Result<Time, D::Error> {
        if !deserializer.is_human_readable() {
            exact::read_bits(deserializer)
        } else if std::any::type_name::<D>().starts_with("&mut csv::") {
            // The csv crate would guess that 20260304 is a number, and so milliseconds.
            deserializer.deserialize_str(self)
        } else {
            deserializer.deserialize_any(self)
        }
    }

    #[inline]
    fn visit_str<E: de::Error>(self, text: &str) -> Result<Time, E> {
        TimeReading::in_scope(|reading| reading.parse(text)).map_err(E::custom)
    }

    #[inline]
    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Time, E> {
        TimeReading::in_scope(|reading| reading.integer(number)).map_err(E::custom)
    }

    #[inline]
    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Time, E> {
        match i64::try_from(number) {
            Ok(number) => self.visit_i64(number),
            Err(_) => self.visit_str(&number.to_string()),
        }
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Time, E> {
        self.visit_str(&format!("{number:.6}"))
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Time, A::Error> {
        exact::read_entry(map, &self)
    }
}
