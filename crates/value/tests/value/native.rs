//! The native encoding gives back exactly what it was given.

use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;
use forebay_value::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::random::{self, Blob, Event, Record, hex, native};

/// Compares the printed forms, so that `1.50` may not come back as `1.5`.
fn round_trip<T: Serialize + DeserializeOwned + Debug>(value: T) {
    let back: T = decode(&native(&value)).unwrap();
    assert_eq!(format!("{back:?}"), format!("{value:?}"));
}

#[test]
fn bytes_are_as_specified() {
    #[derive(Serialize)]
    struct Total {
        n: u32,
        by: Option<String>,
    }
    let cases = [
        (native(&Total { n: 300, by: None }), "d0 81 6e c4 ac 02 82 62 79 c0 d1"),
        (native(&(127, -1, true, Some(()))), "cf 7f c5 00 c3 c1 c0 d1"),
        (native(&Blob(vec![7])), "cb 01 07"),
        (native(&1.0f32), "c8 00 00 80 3f"),
        (native(&(1u128 << 64)), "c6 00 00 00 00 00 00 00 00 01 00 00 00 00 00 00 00"),
        (native(&Decimal::new(-150, 2)), "cd 02 c5 95 01"),
        (native(&Event::At(Time::from_ticks(1))), "d0 82 41 74 cc 01 00 00 00 00 00 00 00 d1"),
    ];
    for (bytes, expected) in cases {
        assert_eq!(hex(&bytes), expected);
    }
}

#[test]
fn random_values_round_trip() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..1_000 {
        round_trip(random::record(rng));
        round_trip((random::integer(rng, 128), random::integer(rng, 128) as u128));
    }
    round_trip((f64::NAN, -0.0, f32::INFINITY));
    round_trip(serde_json::value::to_raw_value(&[1, 2]).unwrap());
}

#[test]
fn values_survive_serdes_buffer_under_any_time_reading() {
    #[derive(Debug, Serialize, Deserialize)]
    struct Flat {
        #[serde(flatten)]
        record: Record,
        #[serde(flatten)]
        event: Event,
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Internal {
        Record(Record),
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(tag = "kind", content = "data")]
    enum Adjacent {
        Record(Record),
    }
    #[derive(Debug, Serialize, Deserialize)]
    #[serde(untagged)]
    enum Untagged {
        Number(i64),
        Text(String),
        Money(Decimal),
        Time(Time),
        Record(Record),
    }
    let rng = &mut Rng::with_seed(2);
    TimeReading::new(Some("%d/%m/%Y"), Some("Asia/Tokyo")).unwrap().scope(|| {
        for _ in 0..200 {
            round_trip(Flat { record: random::record(rng), event: random::event(rng) });
            round_trip(Internal::Record(random::record(rng)));
            round_trip(Adjacent::Record(random::record(rng)));
            round_trip(Untagged::Record(random::record(rng)));
            round_trip([Untagged::Time(random::time(rng)), Untagged::Money(random::decimal(rng))]);
            round_trip([Untagged::Number(rng.i64(..)), Untagged::Text(random::text(rng))]);
        }
    });
}

#[test]
fn added_fields_open_old_bytes() {
    #[derive(Debug, PartialEq, Deserialize)]
    struct New {
        count: Option<u64>,
        last: Option<Time>,
        #[serde(default)]
        sum: Decimal,
    }
    let new: New = decode(&native(&BTreeMap::from([("count", 3u8)]))).unwrap();
    assert_eq!(new, New { count: Some(3), last: None, sum: Decimal::ZERO });
}

#[test]
fn errors_name_the_field_path() {
    type Nested<T> = BTreeMap<String, Vec<BTreeMap<String, T>>>;
    let stored: Nested<u32> = serde_json::from_str(r#"{"legs":[{},{"delay":300}]}"#).unwrap();
    let error = decode::<Nested<u8>>(&native(&stored)).unwrap_err().to_string();
    assert!(error.starts_with("field `legs[1].delay`: "), "{error}");
    assert_eq!(size_of::<Error>(), size_of::<usize>());
}

#[test]
fn a_stored_number_is_never_taken_for_a_time() {
    assert!(decode::<Time>(&native(&5)).is_err());
    assert!(decode::<(u8,)>(&native(&(1, 2))).is_err());
}

#[test]
fn any_value_prints_as_json_without_its_type() {
    let map =
        BTreeMap::from([((1, "a"), (Event::At(Time::EPOCH), Decimal::new(150, 2), u128::MAX))]);
    let value: Value = decode(&native(&map)).unwrap();
    let expected = r#"{"[1,\"a\"]":[{"At":"1970-01-01T00:00:00Z"},"1.50",340282366920938463463374607431768211455]}"#;
    assert_eq!(value.to_string(), expected);
    assert_eq!(native(&value), native(&map));

    let rng = &mut Rng::with_seed(3);
    for _ in 0..200 {
        let value: Value = decode(&native(&random::record(rng))).unwrap();
        assert!(serde_json::from_str::<serde_json::Value>(&value.to_string()).unwrap().is_object());
    }
}

#[test]
fn whatever_depth_encodes_also_decodes() {
    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    enum Chain {
        End,
        Link(Box<Chain>),
        Fields { next: Option<Box<Chain>> },
    }
    let links: [fn(Chain) -> Chain; 2] =
        [|c| Chain::Link(c.into()), |c| Chain::Fields { next: Some(c.into()) }];
    for link in links {
        let (mut chain, mut depth) = (Chain::End, 0);
        let mut out = Vec::new();
        while encode(&chain, &mut out).is_ok() {
            assert_eq!(decode::<Chain>(&out).unwrap(), chain);
            assert_eq!(decode_key::<Chain>(&random::key(&chain)).unwrap(), chain);
            decode::<Value>(&out).unwrap();
            out.clear();
            (chain, depth) = (link(chain), depth + 1);
        }
        assert!(depth > 80 && out.is_empty());
        assert!(encode_key(&chain, &mut out).is_err() && out.is_empty());
    }
}

#[test]
fn encoding_allocates_nothing() {
    let rng = &mut Rng::with_seed(4);
    let (record, key) = (random::record(rng), random::list(rng, 20, random::event));
    let mut out = Vec::with_capacity(1 << 16);
    let usage = allocation_counter::measure(|| {
        encode(&record, &mut out).unwrap();
        encode_key(&key, &mut out).unwrap();
    });
    assert_eq!(usage.count_total, 0);
}

#[test]
fn varints_round_trip_and_refuse_overflow() {
    let mut out = Vec::new();
    let numbers = [0, 127, 128, 300, u64::MAX];
    numbers.iter().for_each(|&number| put_varint(&mut out, number));
    assert_eq!(hex(&out[..6]), "00 7f 80 01 ac 02");
    let mut input = &out[..];
    assert_eq!(numbers.map(|_| take_varint(&mut input).unwrap()), numbers);
    assert!(take_varint(&mut input).is_err());
    assert!(take_varint(&mut &[0xff; 11][..]).is_err());
}
