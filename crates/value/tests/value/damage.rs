//! Damaged input gives an error: no panic, no overflowed stack, no large allocation.

use fastrand::Rng;
use forebay_value::*;
use serde::{Deserialize, Serialize};

use crate::random::{self, Event, Record, key, native};

fn mutate(rng: &mut Rng, mut bytes: Vec<u8>) -> Vec<u8> {
    if rng.u8(..8) == 0 {
        return random::list(rng, 24, |rng| rng.u8(..));
    }
    for _ in 0..rng.u8(1..4) {
        let at = rng.usize(..=bytes.len());
        match (rng.u8(..4), bytes.get(at).copied()) {
            (0, Some(byte)) => bytes[at] = byte ^ (1 << rng.u8(..8)),
            (1, Some(_)) => drop(bytes.remove(at)),
            (2, Some(byte)) => bytes.insert(rng.usize(..=at), byte),
            _ => bytes.insert(at, rng.u8(..)),
        }
    }
    bytes
}

#[test]
fn damaged_values_never_panic() {
    let rng = &mut Rng::with_seed(7);
    let mut refused = 0;
    for _ in 0..5_000 {
        let bytes = native(&random::record(rng));
        assert!(decode::<Value>(&bytes[..rng.usize(..bytes.len())]).is_err());
        let bytes = mutate(rng, bytes);
        let usage = allocation_counter::measure(|| {
            refused += usize::from(decode::<Record>(&bytes).is_err());
            drop(decode::<Value>(&bytes).map(|value| value.to_string()));
        });
        assert!(usage.bytes_max < 1 << 16);
    }
    assert!(refused > 3_000);
}

#[test]
fn a_damaged_key_is_refused_or_is_another_keys_only_encoding() {
    let rng = &mut Rng::with_seed(8);
    for _ in 0..20_000 {
        let bytes = key(&(random::decimal(rng), random::integer(rng, 128), random::blob(rng)));
        let bytes = mutate(rng, bytes);
        if let Ok(other) = decode_key::<(Decimal, i128, random::Blob)>(&bytes) {
            assert_eq!(key(&other), bytes);
        }
        let bytes = key(&random::event(rng));
        let bytes = mutate(rng, bytes);
        drop(decode_key::<Event>(&bytes));
        assert!(!key_to_text(&bytes).is_empty());
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Endless(Option<Box<Endless>>);

#[test]
fn endless_nesting_is_refused() {
    for tag in [0xc1, 0xcf, 0xd0] {
        assert!(decode::<Value>(&[tag; 100_000]).unwrap_err().to_string().contains("nested"));
    }
    for tag in [0x02, 0x0a] {
        assert!(decode_key::<Value>(&[tag; 100_000]).unwrap_err().to_string().contains("nested"));
    }
    assert!(decode::<Endless>(&native(&1)).is_err());
    assert!(decode_key::<Endless>(&key(&1)).is_err());
}

#[cfg(feature = "yson")]
#[test]
fn damaged_yson_never_panics() {
    let rng = &mut Rng::with_seed(9);
    let text = br#"<a=1>{b=[1;2u;-3.5e1;%true;#];"c\x41\101"=<>x}"#;
    let mut binary = Vec::new();
    Yson::encode(&<Yson as Codec<Value>>::decode(text).unwrap(), &mut binary).unwrap();
    let mut refused = 0;
    for _ in 0..10_000 {
        for source in [&text[..], &binary] {
            refused +=
                usize::from(<Yson as Codec<Value>>::decode(&mutate(rng, source.to_vec())).is_err());
        }
    }
    assert!(refused > 10_000);
    assert!(<Yson as Codec<Value>>::decode(&[b'['; 100_000]).is_err());
    assert!(<Yson as Codec<Endless>>::decode(b"1").is_err());
}

#[test]
fn damaged_text_never_panics_a_parser() {
    let rng = &mut Rng::with_seed(10);
    let sources = [
        "2026-03-04T15:04:05.123+01:00",
        "-290308-12-21T19:59:05.224192Z",
        "Wed, 4th Mar 2026 3:04:05 p.m. GMT-0530 (x)",
        "31/12/9999 23:59",
        "20260304T150405Z",
        "-9223372036854775.808",
        "1.5e-28",
        "1.5h30m",
        "{123e4567-e89b-12d3-a456-426614174000}",
    ];
    let readings = [None, Some("unix-s"), Some("%d/%m/%Y %H:%M")]
        .map(|format| TimeReading::new(format, Some("America/New_York")).unwrap());
    for _ in 0..30_000 {
        let source = sources[rng.usize(..sources.len())];
        let bytes = mutate(rng, source.into());
        let text = String::from_utf8_lossy(&bytes);
        if let Ok(time) = readings[rng.usize(..3)].parse(&text) {
            assert_eq!(time.to_string().parse(), Ok(time));
        }
        drop((text.parse::<Decimal>(), text.parse::<Uuid>(), parse_duration(&text)));
    }
}
