//! Output rows.

use forebay_files::RowWriter;
use forebay_value::Decimal;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::rig::*;

fn csv_of<T: Serialize>(rows: &[T]) -> String {
    let (mut writer, mut out) = (RowWriter::csv(), Vec::new());
    rows.iter().for_each(|row| writer.write(row, &mut out).unwrap());
    String::from_utf8(out).unwrap()
}

#[derive(Debug, Deserialize, PartialEq, Serialize)]
struct Total {
    user: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    mean: Option<f64>,
    items: Vec<String>,
}

#[test]
fn csv_has_every_declared_column_and_reads_back() {
    let rows = [
        Total { user: " a,\"b\"\n".into(), mean: None, items: vec!["x".into()] },
        Total { user: "c".into(), mean: Some(-1.5), items: vec![] },
    ];
    let text = csv_of(&rows);
    assert_eq!(text, "user,mean,items\n\" a,\"\"b\"\"\n\",,\"[\"\"x\"\"]\"\nc,-1.5,[]\n");
    assert_eq!(good(read::<Total>("a.csv", text)), rows);
}

#[test]
fn text_cannot_run_as_a_formula_and_numbers_stay_numbers() {
    let texts = ["=1+1", "+1", "-1+1", "@a", " =a", "\tb", "a;=b"];
    assert_eq!(csv_of(&texts), "value\n'=1+1\n'+1\n'-1+1\n'@a\n\"' =a\"\n\"'\tb\"\n\"a;=b\"\n");
    assert_eq!(csv_of(&[json!({"=a": -1})]), "'=a\n-1\n");
    assert_eq!(csv_of(&["-12.50".parse::<Decimal>().unwrap()]), "value\n-12.50\n");
}

#[test]
fn a_float_that_is_not_finite_fails_the_row_and_leaves_no_trace() {
    let total = |mean| Total { user: "null".into(), mean: Some(mean), items: vec![] };
    let cases = [
        (RowWriter::json_lines(), "x{\"user\":\"null\",\"mean\":1.0,\"items\":[]}\n"),
        (RowWriter::csv(), "xuser,mean,items\nnull,1.0,[]\n"),
    ];
    for (mut writer, expected) in cases {
        let mut out = b"x".to_vec();
        assert_says(writer.write(&total(f64::NAN), &mut out).unwrap_err(), &["\"mean\" is NaN"]);
        assert!(writer.write(&[[f32::INFINITY]], &mut out).is_err());
        writer.write(&total(1.0), &mut out).unwrap();
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}

#[test]
fn a_field_outside_the_header_fails_until_the_next_file() {
    let (mut writer, mut out) = (RowWriter::csv(), Vec::new());
    writer.write(&json!({"a": 1, "b": 2}), &mut out).unwrap();
    writer.write(&json!({"b": 3}), &mut out).unwrap();
    assert_says(writer.write(&json!({"c": 4}), &mut out).unwrap_err(), &["\"c\"", "header"]);
    writer.end_file(&mut out).unwrap();
    writer.write(&json!({"c": 4}), &mut out).unwrap();
    assert_eq!(out, b"a,b\n1,2\n,3\nc\n4\n");
}
