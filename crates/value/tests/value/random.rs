//! Seeded values that favour the edges, and short ways to encode them.

use std::collections::BTreeMap;
use std::net::IpAddr;

use fastrand::Rng;
use forebay_value::{Decimal, Time, Uuid, encode, encode_key};
use serde::{Deserialize, Serialize};

pub fn native(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    let mut out = Vec::new();
    encode(value, &mut out).unwrap();
    out
}

pub fn key(value: &(impl Serialize + ?Sized)) -> Vec<u8> {
    let mut out = Vec::new();
    encode_key(value, &mut out).unwrap();
    out
}

pub fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect::<Vec<_>>().join(" ")
}

pub fn integer(rng: &mut Rng, bits: u32) -> i128 {
    let shift = rng.u32(128 - bits..128);
    let edge = [i128::MIN, i128::MAX, rng.i128(..), rng.i128(..)][rng.usize(..4)];
    edge >> shift
}

pub fn time(rng: &mut Rng) -> Time {
    Time::from_micros(integer(rng, 64) as i64)
}

pub fn decimal(rng: &mut Rng) -> Decimal {
    Decimal::new(integer(rng, 96), rng.u32(..=28)).unwrap()
}

pub fn text(rng: &mut Rng) -> String {
    let most = if rng.u8(..10) == 0 { 90 } else { 4 };
    list(rng, most, |rng| ['\0', '\u{1}', '\u{2}', 'a', 'é', '\u{10ffff}'][rng.usize(..6)])
        .into_iter()
        .collect()
}

pub fn list<T>(rng: &mut Rng, most: usize, item: impl Fn(&mut Rng) -> T) -> Vec<T> {
    (0..rng.usize(..=most)).map(|_| item(rng)).collect()
}

pub fn maybe<T>(rng: &mut Rng, item: impl Fn(&mut Rng) -> T) -> Option<T> {
    rng.bool().then(|| item(rng))
}

/// Serde takes a `Vec<u8>` for a list, so byte strings need a type of their own.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Blob(pub Vec<u8>);

impl Serialize for Blob {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Blob {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Bytes;
        impl serde::de::Visitor<'_> for Bytes {
            type Value = Blob;
            fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.write_str("bytes")
            }
            fn visit_bytes<E>(self, bytes: &[u8]) -> Result<Blob, E> {
                Ok(Blob(bytes.to_vec()))
            }
        }
        deserializer.deserialize_bytes(Bytes)
    }
}

pub fn blob(rng: &mut Rng) -> Blob {
    Blob(list(rng, 4, |rng| [0, 1, 2, 0xff][rng.usize(..4)]))
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Event {
    Tick,
    At(Time),
    Pair(Decimal, Option<()>),
    Named { id: Uuid, rest: Vec<Event> },
}

pub fn event(rng: &mut Rng) -> Event {
    match rng.u8(..4) {
        0 => Event::Tick,
        1 => Event::At(time(rng)),
        2 => Event::Pair(decimal(rng), maybe(rng, |_| ())),
        _ => Event::Named { id: Uuid::from_u128(rng.u128(..)), rest: list(rng, 2, event) },
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Marker;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Meters(pub i64);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    scalars: (bool, char, f32, f64, u64, Meters, Marker),
    text: String,
    blob: Blob,
    address: IpAddr,
    nested: Option<Option<Option<u8>>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    events: Vec<Event>,
    by_time: BTreeMap<(Time, i8), Decimal>,
}

pub fn record(rng: &mut Rng) -> Record {
    Record {
        scalars: (
            rng.bool(),
            rng.char(..),
            rng.f32(),
            rng.f64(),
            rng.u64(..),
            Meters(integer(rng, 64) as i64),
            Marker,
        ),
        text: text(rng),
        blob: blob(rng),
        address: [10, 0, 0, rng.u8(..)].into(),
        nested: maybe(rng, |rng| maybe(rng, |rng| maybe(rng, |rng| rng.u8(..)))),
        events: list(rng, 3, event),
        by_time: list(rng, 3, |rng| ((time(rng), rng.i8(..)), decimal(rng))).into_iter().collect(),
    }
}
