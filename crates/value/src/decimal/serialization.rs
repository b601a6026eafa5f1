//! A decimal in serde: always by its digits, even where the input holds a JSON number.

use std::fmt;

use serde::de::{self, Deserialize, Deserializer, MapAccess, Unexpected, Visitor};
use serde::ser::{Serialize, Serializer};

use super::Decimal;
use crate::exact::{self, Exact, RAW_JSON};

impl Exact for Decimal {
    const NAME: &'static str = exact::DECIMAL;

    #[inline]
    fn to_bits(self) -> i128 {
        self.mantissa() << 8 | i128::from(self.scale())
    }

    #[inline]
    fn from_bits(bits: i128) -> Option<Self> {
        Self::new(bits >> 8, u32::from(bits as u8))
    }
}

impl Serialize for Decimal {
    #[inline]
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        exact::serialize(*self, serializer)
    }
}

impl<'de> Deserialize<'de> for Decimal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_newtype_struct(exact::DECIMAL, DecimalVisitor { asked_raw: false })
    }
}

struct DecimalVisitor {
    asked_raw: bool,
}

impl<'de> Visitor<'de> for DecimalVisitor {
    type Value = Decimal;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a decimal number")
    }

    fn visit_newtype_struct<D: Deserializer<'de>>(
        self,
        deserializer: D,
    ) -> Result<Decimal, D::Error> {
        if !deserializer.is_human_readable() {
            exact::read_bits(deserializer)
        } else if self.asked_raw {
            exact::read_text(deserializer, self)
        } else {
            deserializer.deserialize_newtype_struct(RAW_JSON, Self { asked_raw: true })
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Decimal, E> {
        text.parse().map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Decimal, E> {
        Ok(number.into())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Decimal, E> {
        Ok(number.into())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Decimal, E> {
        Err(E::custom(format_args!(
            "{number} arrived as a float and may have lost digits, as numbers do inside flattened, \
             tagged and untagged types. Write the decimal as a string"
        )))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Decimal, A::Error> {
        match map.next_key::<String>()?.as_deref() {
            Some(exact::DECIMAL) => exact::read_entry_text(map),
            Some(RAW_JSON) => {
                let json: String = map.next_value()?;
                if json.starts_with('"') {
                    let text: String = serde_json::from_str(&json).map_err(de::Error::custom)?;
                    return self.visit_str(&text);
                }
                self.visit_str(&json)
            }
            _ => Err(de::Error::invalid_type(Unexpected::Map, &self)),
        }
    }
}
