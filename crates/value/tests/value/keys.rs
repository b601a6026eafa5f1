//! Keys have one encoding, which sorts as they do.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt::Debug;

use fastrand::Rng;
use forebay_value::*;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::random::{self, Blob, Event, hex, key, list, maybe};

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Route {
    from: String,
    stop: Option<i8>,
}

#[test]
fn bytes_are_as_specified() {
    let cases = [
        (key(&()), "01"),
        (key(&Some(None::<u8>)), "02 01"),
        (key(&(false, true)), "0a 03 04 00"),
        (key(&[0, 191, 192, 256]), "0a 20 df e0 c0 e1 01 00 00"),
        (key(&[-1, -256, -257]), "0a 1f ff 1f 00 1e fe ff 00"),
        (key("ab"), "05 61 62 00"),
        (key(&Blob(vec![0, 1, 2])), "06 01 01 01 02 02 00"),
        (key(&Time::from_secs(1)), "07 e2 0f 42 40"),
        (key(&Decimal::ZERO), "08 80"),
        (key(&Decimal::new(1250, 2)), "08 c2 0d 33 00"),
        (key(&Decimal::new(-5, 2)), "08 40 cc ff"),
        (key(&Uuid::from_u128(1)), "09 00 00 00 00 00 00 00 00 00 00 00 00 00 00 00 01"),
        (key(&Event::At(Time::EPOCH)), "0b 41 74 00 07 20"),
    ];
    for (bytes, expected) in cases {
        assert_eq!(hex(&bytes), expected);
    }
}

#[test]
fn hash_is_xxh3() {
    // From the reference C implementation.
    assert_eq!(hash_key(&[]), 0x2d06_8005_38d3_94c2);
    assert_eq!(hash_key(&key("ab")), 0xdf09_4f75_b02e_2d50);
}

fn sorts_and_round_trips<T>(make: impl Fn(&mut Rng) -> T)
where
    T: Ord + Debug + Serialize + DeserializeOwned,
{
    let rng = &mut Rng::with_seed(5);
    let keys: BTreeSet<T> = (0..2_000).map(|_| make(rng)).collect();
    let mut previous: Option<Vec<u8>> = None;
    for value in keys {
        let bytes = key(&value);
        assert_eq!(decode_key::<T>(&bytes).unwrap(), value);
        assert!(
            previous.is_none_or(|previous| previous < bytes && !bytes.starts_with(&previous)),
            "{value:?}"
        );
        previous = Some(bytes);
    }
}

#[test]
fn byte_order_is_key_order_and_no_key_starts_another() {
    sorts_and_round_trips(|rng| random::integer(rng, 128));
    sorts_and_round_trips(|rng| random::integer(rng, 128) as u128);
    sorts_and_round_trips(random::text);
    sorts_and_round_trips(random::blob);
    sorts_and_round_trips(random::time);
    sorts_and_round_trips(random::decimal);
    sorts_and_round_trips(|rng| Decimal::new(rng.i128(-1_100..1_100), rng.u32(..4)).unwrap());
    sorts_and_round_trips(|rng| (rng.bool(), Uuid::from_u128(rng.u128(..))));
    sorts_and_round_trips(|rng| {
        list(rng, 3, |rng| maybe(rng, |rng| maybe(rng, |rng| maybe(rng, |_| ()))))
    });
    sorts_and_round_trips(|rng| {
        list(rng, 2, |rng| Route { from: random::text(rng), stop: maybe(rng, |rng| rng.i8(..)) })
    });
}

#[test]
fn equal_keys_of_different_types_encode_alike() {
    assert_eq!(key(&200u8), key(&200i128));
    assert_eq!(key(&Route { from: "a".into(), stop: Some(1) }), key(&('a', 1u64)));
    assert_eq!(key(&vec![1, 2]), key(&(1, 2)));
    assert_eq!(key(&Decimal::new(150, 2)), key(&Decimal::new(15, 1)));
    assert_eq!(key(&Event::Tick), key("Tick"));
}

#[test]
fn variants_round_trip() {
    let rng = &mut Rng::with_seed(6);
    for _ in 0..500 {
        let event = random::event(rng);
        assert_eq!(decode_key::<Event>(&key(&event)).unwrap(), event);
    }
}

#[test]
fn keys_without_one_encoding_are_refused() {
    #[derive(Serialize)]
    struct Sparse {
        #[serde(skip_serializing_if = "Option::is_none")]
        part: Option<u8>,
    }
    let out = &mut vec![9];
    let refusals = [
        (encode_key(&(1, 1.5), out), "float"),
        (encode_key(&BTreeMap::from([(1, 2)]), out), "map"),
        (encode_key(&HashSet::from([1, 2]), out), "hash set"),
        (encode_key(&Sparse { part: None }, out), "field `part`"),
    ];
    for (result, cause) in refusals {
        assert!(result.unwrap_err().to_string().contains(cause), "{cause}");
    }
    assert_eq!(out, &[9]);
}

#[test]
fn keys_print_for_messages() {
    assert_eq!(
        key_to_text(&key(&("a", -1, Time::EPOCH, ()))),
        r#"["a",-1,"1970-01-01T00:00:00Z",null]"#
    );
    assert_eq!(key_to_text(&[0xff, 0x01]), "0xff01");
}
