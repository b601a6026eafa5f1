//! Decimals and UUIDs keep every digit.

use fastrand::Rng;
use forebay_value::{Decimal, Uuid};
use serde::Deserialize;

use crate::random;

const LONG: &str = "1234567890123456789.012345670";

fn number(text: &str) -> Decimal {
    text.parse().unwrap()
}

#[test]
fn json_and_csv_numbers_never_pass_through_a_float() {
    for json in [LONG.to_owned(), format!("\"{LONG}\"")] {
        let read: Option<Decimal> = serde_json::from_str(&json).unwrap();
        assert_eq!(serde_json::to_string(&read).unwrap(), format!("\"{LONG}\""));
        assert_eq!(
            serde_json::from_reader::<_, Decimal>(json.as_bytes()).unwrap().to_string(),
            LONG
        );
    }
    let cell: Decimal = csv::StringRecord::from(vec![LONG]).deserialize(None).unwrap();
    assert_eq!(cell.to_string(), LONG);
}

#[test]
fn a_number_that_serde_buffered_as_a_float_is_refused() {
    #[derive(Debug, PartialEq, Deserialize)]
    #[serde(tag = "kind")]
    enum Entry {
        Sale { price: Decimal },
    }
    let read =
        |price| serde_json::from_str::<Entry>(&format!(r#"{{"kind":"Sale","price":{price}}}"#));
    assert_eq!(read("5").unwrap(), Entry::Sale { price: 5.into() });
    assert_eq!(read("\"0.1\"").unwrap(), Entry::Sale { price: number("0.1") });
    assert!(read("0.1").unwrap_err().to_string().contains("as a string"));
}

#[test]
fn text_is_read_exactly_or_refused() {
    for (text, expected) in
        [("+1.50", "1.50"), (".5", "0.5"), ("-0.0", "0.0"), ("1.25e3", "1250"), ("12E-3", "0.012")]
    {
        assert_eq!(number(text).to_string(), expected);
    }
    assert_eq!(number(&format!("1.{}", "0".repeat(60))), Decimal::ONE);
    for text in [
        "",
        ".",
        "1,5",
        "1_0",
        "--1",
        "NaN",
        "1e",
        "1e29",
        "1e-29",
        "1e-2147483648",
        "9.9999999999999999999999999999",
    ] {
        assert!(text.parse::<Decimal>().is_err(), "{text}");
    }
    let rng = &mut Rng::with_seed(14);
    for decimal in (0..5_000).map(|_| random::decimal(rng)) {
        let back = number(&decimal.to_string());
        assert_eq!((back.mantissa(), back.scale()), (decimal.mantissa(), decimal.scale()));
    }
}

#[test]
fn arithmetic_agrees_with_rust_decimal_where_that_cannot_round() {
    let rng = &mut Rng::with_seed(15);
    for _ in 0..5_000 {
        let [x, y] =
            [(); 2].map(|()| rust_decimal::Decimal::new(rng.i64(-1 << 40..1 << 40), rng.u32(..10)));
        let ours = |n: rust_decimal::Decimal| Decimal::new(n.mantissa(), n.scale());
        let (a, b) = (ours(x).unwrap(), ours(y).unwrap());
        assert_eq!(
            [a.checked_add(b), a.checked_sub(b), a.checked_mul(b)],
            [x + y, x - y, x * y].map(ours)
        );
    }
}

#[test]
fn arithmetic_fails_rather_than_rounds() {
    assert_eq!(number("1e28").checked_add(number("0.1")), None);
    assert_eq!(number("1e-20").checked_mul(number("1e-20")), None);
    assert_eq!(number("7e28").checked_sub(number("-1e28")), None);
    let padded_one = Decimal::new(10i128.pow(28), 28).unwrap();
    assert_eq!(number("1e28").checked_mul(padded_one), Some(number("1e28")));
    assert_eq!(
        format!("{:.2} {:.1} {:.2}", number("2.675"), number("-3"), number("-0.001")),
        "2.68 -3.0 0.00"
    );
}

#[test]
fn uuids_are_read_in_their_usual_forms() {
    let text = "023e4567-e89b-12d3-a456-026614174000";
    let uuid = Uuid::from_u128(0x023e4567_e89b_12d3_a456_026614174000);
    assert_eq!(uuid.to_string(), text);
    for form in [text.to_uppercase(), text.replace('-', ""), format!("{{{text}}}")] {
        assert_eq!(serde_json::from_value::<Uuid>(form.into()).unwrap(), uuid);
    }
    assert!(text[1..].parse::<Uuid>().is_err() && text.replace('-', "0").parse::<Uuid>().is_err());
}
