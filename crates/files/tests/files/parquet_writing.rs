//! Parquet output, read back here and by the library's own row reader.

use std::collections::BTreeMap;

use forebay_files::RowWriter;
use forebay_value::{Decimal, Shape, Time, Uuid};
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::schema::parser::parse_message_type;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::fuzzing::{seeds, value};
use crate::rig::*;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Bill {
    #[serde(alias = "account")]
    user: String,
    small: i8,
    large: u64,
    huge: i128,
    ratio: f32,
    amount: Option<Decimal>,
    time: Option<Time>,
    id: Option<Uuid>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    lines: Vec<Vec<Option<(u8, bool)>>>,
    rates: BTreeMap<i32, f64>,
    state: State,
    change: Option<Change>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
enum State {
    #[default]
    Open,
    Paid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Change {
    None,
    By { amount: Decimal },
}

fn decimal(text: &str) -> Decimal {
    text.parse().unwrap()
}

fn written<T: Serialize + DeserializeOwned>(rows: &[T]) -> Vec<u8> {
    let (mut writer, mut out) = (RowWriter::parquet(&Shape::of::<T>(), 4), Vec::new());
    rows.iter().for_each(|row| writer.write(row, &mut out).unwrap());
    writer.end_file(&mut out).unwrap();
    out
}

fn library(bytes: Vec<u8>) -> SerializedFileReader<bytes::Bytes> {
    SerializedFileReader::new(bytes.into()).unwrap()
}

#[track_caller]
fn assert_schema(bytes: Vec<u8>, columns: &str) {
    let expected = parse_message_type(&format!("message schema {{ {columns} }}")).unwrap();
    assert_eq!(*library(bytes).metadata().file_metadata().schema(), expected);
}

#[test]
fn columns_follow_the_type_whatever_the_rows_and_values_come_back() {
    let full = Bill {
        user: "語".into(),
        small: -128,
        large: u64::MAX,
        huge: 1 - 10i128.pow(38),
        ratio: 0.1,
        amount: Some(decimal("-79228162514264337593543950.335")),
        time: Some(Time::from_micros(-1)),
        id: Some(Uuid::from_u128(7)),
        lines: vec![vec![Some((255, true)), None], vec![], vec![None]],
        rates: [(-1, 0.5), (2, f64::INFINITY)].into(),
        state: State::Paid,
        change: Some(Change::By { amount: decimal("0.10") }),
    };
    let rows = [Bill::default(), full, Bill { change: Some(Change::None), ..Bill::default() }];
    assert_eq!(good(read::<Bill>("a.parquet", written(&rows))), rows);
    let columns = "
        optional binary user (STRING); optional int32 small (INTEGER(8, true));
        optional int64 large (INTEGER(64, false));
        optional fixed_len_byte_array(16) huge (DECIMAL(38, 0)); optional float ratio;
        optional fixed_len_byte_array(16) amount (DECIMAL(38, 4));
        optional int64 time (TIMESTAMP(MICROS, true)); optional fixed_len_byte_array(16) id (UUID);
        optional group lines (LIST) { repeated group list { optional group element (LIST) {
            repeated group list { optional group element {
                optional int32 column_1 (INTEGER(8, false)); optional boolean column_2; } } } } }
        optional group rates (MAP) { repeated group key_value {
            required int32 key (INTEGER(32, true)); optional double value; } }
        optional binary state (STRING); optional binary change (JSON);";
    assert_schema(written(&rows), columns);
    assert_schema(written(&rows[..1]), columns);

    let file = library(written(&rows));
    let shown = file.get_row_iter(None).unwrap().nth(1).unwrap().unwrap().to_string();
    let lines = "lines: [[{column_1: 255, column_2: true}, null], [], [null]]";
    assert_says(shown, &["amount: -79228162514264337593543950.3350,", lines, "{-1 -> 0.5, 2 ->"]);
}

#[test]
fn number_that_a_column_cannot_hold_is_refused_and_leaves_no_trace() {
    let (mut writer, mut out) = (RowWriter::parquet(&Shape::of::<Bill>(), 18), Vec::new());
    let bill = |amount| Bill { amount: Some(decimal(amount)), ..Bill::default() };
    for amount in ["0.0000000000000000001", "100000000000000000000"] {
        let error = writer.write(&bill(amount), &mut out).unwrap_err();
        assert_says(error, &["\"amount\"", amount, "--decimal-scale"]);
    }
    let huge = Bill { huge: i128::MIN, ..Bill::default() };
    assert_says(writer.write(&huge, &mut out).unwrap_err(), &["\"huge\"", "38 digits"]);
    let fitting = [bill("99999999999999999999"), bill("0.10000000000000000000000")];
    fitting.iter().for_each(|row| writer.write(row, &mut out).unwrap());
    writer.end_file(&mut out).unwrap();
    assert_eq!(good(read::<Bill>("a.parquet", out)), fitting);
}

#[test]
fn plain_values_and_tuples_are_rows_too() {
    let words = ["a".to_owned(), String::new()];
    assert_eq!(good(read::<String>("a.parquet", written(&words))), words);
    let pairs = [("a".to_owned(), Some(1u64)), ("b".into(), None)];
    assert_eq!(good(read::<(String, Option<u64>)>("a.parquet", written(&pairs))), pairs);
}

#[test]
fn rows_of_no_declared_type_get_columns_from_their_values() {
    let rows = [
        json!({"a": 1, "b": 1, "c": 1, "d": null}),
        json!({"a": -1, "b": 0.5, "c": "x", "e": [true]}),
    ];
    let columns = "
        optional int64 a (INTEGER(64, true)); optional double b; optional binary c (JSON);
        optional int32 d (UNKNOWN);
        optional group e (LIST) { repeated group list { optional boolean element; } }";
    assert_schema(written(&rows), columns);
}

/// Parquet does not tell a null field from an absent one.
fn is_alike(left: &Value, right: &Value) -> bool {
    match (left, right) {
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.keys().chain(theirs.keys()).all(|key| is_alike(&left[key], &right[key]))
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| is_alike(a, b))
        }
        _ => left == right,
    }
}

#[test]
fn random_rows_are_read_back() {
    for mut random in seeds() {
        let rows =
            Vec::from_iter((0..random.u8(1..5)).map(|_| json!({"v": value(&mut random, 4)})));
        let found = good(read::<Value>("a.parquet", written(&rows)));
        assert!(is_alike(&json!(found), &json!(rows)), "{found:?} is not {rows:?}");
    }
}
