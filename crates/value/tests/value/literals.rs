//! Stored values as JSON, and back to the same bytes.

use std::collections::BTreeMap;

use fastrand::Rng;
use forebay_value::{Decimal, Literal, Role, Shape, Time, decode, decode_key};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::random::{self, Event, Record, key, native};

fn from_json(json: &str, shape: &Shape, role: Role) -> Result<Literal, String> {
    let fitted = Literal::from_json(json).and_then(|value| value.fit(shape.root(), role));
    fitted.map_err(|error| error.to_string())
}

/// The value's JSON under its own shape, once it has come back whole with and without that shape.
fn round_trip<T: Serialize + DeserializeOwned>(value: &T) -> String {
    let (bytes, mut json) = (native(value), String::new());
    for shape in [Shape::unknown(), Shape::of::<T>()] {
        json = decode::<Literal>(&bytes).unwrap().to_json(shape.root(), Role::Value);
        serde_json::from_str::<serde::de::IgnoredAny>(&json).unwrap();
        let back = from_json(&json, &shape, Role::Value).unwrap();
        assert_eq!(back.to_native().unwrap(), bytes, "{json}");
    }
    json
}

#[test]
fn any_value_comes_back_with_the_same_bytes() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..300 {
        let json = round_trip::<Record>(&random::record(&mut rng));
        assert!(!json.contains("$unchecked"), "{json}");
    }
}

#[test]
fn the_edges_of_each_type_are_plain_json() {
    assert_eq!(round_trip(&(i128::MIN, u128::MAX)), format!("[{},{}]", i128::MIN, u128::MAX));
    assert_eq!(
        round_trip(&(f64::NAN, f32::NEG_INFINITY, -0.0, 1e300)),
        r#"["NaN","-inf",-0.0,1e300]"#
    );
    assert_eq!(round_trip(&"1.50".parse::<Decimal>().unwrap()), r#""1.50""#);
    assert_eq!(round_trip(&Some(None::<u8>)), r#"{"$some":null}"#);
    assert_eq!(round_trip(&BTreeMap::from([("$time".to_owned(), 1)])), r#"{"$map":[["$time",1]]}"#);
    assert_eq!(round_trip(&"\u{1b}[2J\u{9b}\u{202e}".to_owned()), r#""\u001b[2J\u009b\u202e""#);
    round_trip(&(Time::MIN, Time::MAX));
}

#[test]
fn a_field_that_the_shape_lacks_is_kept_unchecked() {
    #[derive(Serialize, Deserialize)]
    struct Cached {
        #[serde(skip_deserializing)]
        derived: u8,
    }
    assert_eq!(round_trip(&Cached { derived: 1 }), r#"{"$unchecked":{"derived":1}}"#);
}

#[test]
fn any_key_comes_back_with_the_same_bytes() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..300 {
        let bytes =
            key(&(random::event(&mut rng), random::text(&mut rng), random::integer(&mut rng, 128)));
        for shape in [Shape::unknown(), Shape::of::<(Event, String, i128)>()] {
            let json = decode_key::<Literal>(&bytes).unwrap().to_json(shape.root(), Role::Key);
            assert_eq!(
                from_json(&json, &shape, Role::Key).unwrap().to_key().unwrap(),
                bytes,
                "{json}"
            );
        }
    }
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Account {
    visits: u8,
    balance: Decimal,
    last: Option<Time>,
    by_year: BTreeMap<i32, f32>,
}

#[test]
fn what_people_write_is_read_by_the_shape() {
    let json = r#"{"by_year": {"2025": 1}, "balance": 12345678901234567.80, "visits": 3.0}"#;
    let fitted = from_json(json, &Shape::of::<Account>(), Role::Value).unwrap();
    let account: Account = decode(&fitted.to_native().unwrap()).unwrap();
    assert_eq!(account.balance.to_string(), "12345678901234567.80");
    assert_eq!((account.visits, account.last, account.by_year), (3, None, [(2025, 1.0)].into()));
}

#[test]
fn what_the_type_could_not_read_is_refused() {
    for (fields, cause) in [
        (r#""visits": 256, "balance": 1"#, "`visits`: 256 is not a whole number in u8"),
        (r#""visits": -1, "balance": 1"#, "-1 is not a whole number in u8"),
        (r#""visits": 1.5, "balance": 1"#, "1.5 is not a whole number"),
        (r#""visits": "1", "balance": 1"#, r#""1" is not a whole number"#),
        (r#""visits": 1"#, r#"the field "balance" is missing"#),
        (r#""visits": 1, "balance": null"#, "null is not a Decimal"),
        (r#""visits": 1, "balance": 1, "visits": 2"#, "is given twice"),
        (r#""visits": 1, "balance": 1, "lsat": null"#, r#""lsat" is not a field"#),
        (r#""visits": 1, "balance": 1, "last": 1700000000"#, "is not a time"),
    ] {
        let json = format!(r#"{{"by_year": {{}}, {fields}}}"#);
        let error = from_json(&json, &Shape::of::<Account>(), Role::Value).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
    assert!(Literal::from_json(&("[".repeat(600) + &"]".repeat(600))).is_err());
}

#[test]
#[cfg(feature = "yson")]
fn raw_bytes_are_shown_as_yson_or_text_only_if_that_gives_them_back() {
    for (bytes, json) in [
        (
            &b"{\x01\x02z=\x06\x07;\x01\x02a=[\x02\x01;#;];}"[..],
            r#"{"$yson":{"z":{"$uint":7},"a":[-1,null]}}"#,
        ),
        (b"{\x01\x02z=\x05}", r#"{"$bytes":"7b01027a3d057d"}"#),
        (b"{z=1}", r#""{z=1}""#),
        (b"", r#""""#),
        (b"\xff\x00", r#"{"$bytes":"ff00"}"#),
    ] {
        assert_eq!(Literal::of_bytes(bytes).to_tagged_json(), json);
        assert_eq!(Literal::from_json(json).unwrap().into_bytes().unwrap(), bytes);
    }
}
