//! The two orders of data: as keys sort, and as Python compares.

use std::cmp::Ordering;

use forebay::Decimal;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::Datum;

/// A datum of the kinds that a key may be, which is equal and sorts as that key.
#[derive(Clone)]
pub struct Ordered {
    bytes: Vec<u8>,
    pub datum: Datum,
}

impl Ordered {
    pub fn new(datum: Datum) -> Result<Self, forebay_value::Error> {
        let mut bytes = Vec::new();
        forebay_value::encode_key(&datum, &mut bytes)?;
        Ok(Self { bytes, datum })
    }
}

impl Ord for Ordered {
    fn cmp(&self, other: &Self) -> Ordering {
        self.bytes.cmp(&other.bytes)
    }
}

impl PartialOrd for Ordered {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Ordered {
    fn eq(&self, other: &Self) -> bool {
        self.bytes == other.bytes
    }
}

impl Eq for Ordered {}

impl Serialize for Ordered {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.datum.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Ordered {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::new(Datum::deserialize(deserializer)?).map_err(D::Error::custom)
    }
}

/// A datum that compares as its Python value does. Records compare as tuples of their fields.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Ranked(pub Datum);

impl PartialOrd for Ranked {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        compare(&self.0, &other.0)
    }
}

fn compare(left: &Datum, right: &Datum) -> Option<Ordering> {
    use Datum::*;
    match (left, right) {
        (Int(left), Int(right)) => left.partial_cmp(right),
        (Wide(left), Wide(right)) => left.partial_cmp(right),
        (Wide(left), Int(_)) => (**left).partial_cmp(&0),
        (Float(left), Float(right)) => left.partial_cmp(right),
        // Rounding the integer decides all but a tie.
        (Float(float), Int(int)) => {
            Some(float.partial_cmp(&(*int as f64))?.then((*float as i128).cmp(&i128::from(*int))))
        }
        (Decimal(left), Decimal(right)) => left.partial_cmp(right),
        (Decimal(left), Int(right)) => left.partial_cmp(&self::Decimal::from(*right)),
        (Int(_), Wide(_) | Float(_) | Decimal(_)) => compare(right, left).map(Ordering::reverse),
        (Null, Null) => Some(Ordering::Equal),
        (Bool(left), Bool(right)) => left.partial_cmp(right),
        (Time(left), Time(right)) => left.partial_cmp(right),
        (Uuid(left), Uuid(right)) => left.partial_cmp(right),
        (Text(left), Text(right)) => left.partial_cmp(right),
        (Bytes(left), Bytes(right)) => left.partial_cmp(right),
        (Wrapped(_, left), Wrapped(_, right)) => compare(left, right),
        (Seq(_, left), Seq(_, right)) | (Record(_, left), Record(_, right)) => {
            let mut orders = left.iter().zip(right).map(|(left, right)| compare(left, right));
            let decided = orders.find(|order| *order != Some(Ordering::Equal));
            decided.unwrap_or(left.len().partial_cmp(&right.len()))
        }
        _ => None,
    }
}
