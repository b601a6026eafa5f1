//! YSON list fragments, in text and binary.

use forebay_files::{ReadOptions, RowWriter};
use forebay_value::{Decimal, Time, Uuid};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use yson_rs::{Writer, YsonFormat};

use crate::fuzzing::{seeds, value};
use crate::rig::*;

#[derive(Debug, Deserialize, PartialEq)]
struct Row {
    id: u64,
    name: String,
    amount: Decimal,
    ratio: Option<f64>,
    tags: Vec<i8>,
    ok: bool,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Small {
    a: i64,
}

fn written<T: Serialize>(binary: bool, rows: &[T]) -> Vec<u8> {
    let (mut writer, mut out) = (RowWriter::yson(binary), Vec::new());
    rows.iter().for_each(|row| writer.write(row, &mut out).unwrap());
    out
}

#[test]
fn files_of_ytsaurus_are_read_in_each_spelling_whatever_their_name() {
    let amount = "-12.50".parse().unwrap();
    let expected = [
        Row {
            id: u64::MAX,
            name: "a;}\n\"語".into(),
            amount,
            ratio: Some(0.1),
            tags: vec![1, -1],
            ok: true,
        },
        Row { id: 59, name: String::new(), amount: 3.into(), ratio: None, tags: vec![], ok: false },
    ];
    for name in ["rows-text.yson", "rows-pretty.yson", "rows-binary.yson"] {
        assert_eq!(good(read::<Row>(name, sample(name))), expected);
        assert_eq!(good(read::<Row>("rows", sample(name))), expected);
        assert_eq!(good(read::<Row>("rows.yson.gz", gzip(sample(name)))), expected);
    }
}

#[test]
fn comments_table_switches_and_loose_separators_are_no_records() {
    let text =
        "\u{feff}// a; {\r\n<table_index=0>#;\n{a=1} /* ; */ ;;{a=/*}*/2}\n<x=1>{a=3u}\n// end";
    assert_eq!(good(read::<Small>("a.yson", text)), [1, 2, 3].map(|a| Small { a }));
    assert_eq!(good(read::<i64>("a.yson", "1;\x02\x04;3")), [1, 2, 3]);
}

#[test]
fn decimal_gets_every_digit_of_text_and_no_binary_float() {
    let digits = "0.1000000000000000000000000001";
    assert_eq!(
        good(read::<Vec<Decimal>>("a.yson", format!("[{digits}]")))[0][0].to_string(),
        digits
    );
    let (_, bad) = sorted(read::<Vec<Decimal>>("a.yson", written(true, &[[0.1]])));
    assert_says(&bad[0].cause, &["0.1", "float"]);
}

#[test]
fn bad_record_names_its_place_and_spares_its_neighbours() {
    let text = "{a=1};\n{a=x};\n{a=\"open};\n{a=2};\n{a=1;b=[};\n{a=3};\n{a 4};\n{a=";
    let (good, bad) = sorted(read::<Small>("a.yson", text));
    assert_eq!(good, [1, 4, 6]);
    let places = Vec::from_iter(bad.iter().map(|bad| &bad.place));
    assert_eq!(places, ["a.yson:2", "a.yson:3", "a.yson:5", "a.yson:7", "a.yson:8"]);
    assert_says(&bad[0].cause, &["field \"a\"", "\"x\" is text"]);
    assert_eq!(bad[0].original, b"{a=x}");

    let (good, bad) =
        sorted(read::<Small>("a.yson", written(true, &[json!({"a": 5}), json!({"a": 1.5})])));
    assert_eq!((good, &*bad[0].place), (vec![1], "a.yson, record 2"));
}

#[test]
fn record_over_a_limit_is_bad_and_reading_goes_on() {
    let rows =
        [json!({"a": 1, "b": "};\n{".repeat(50)}), json!({"a": 2, "b": [[[1]]]}), json!({"a": 3})];
    let limits =
        ReadOptions { max_record_bytes: Some(40), max_depth: Some(3), ..options::<Small>() };
    for binary in [false, true] {
        let (good, bad) =
            sorted(try_read::<Small>("a.yson", written(binary, &rows), limits.clone()).unwrap());
        assert_eq!(good, [3]);
        assert_says(&bad[0].cause, &["longer than 40 bytes"]);
        assert_says(&bad[1].cause, &["nested more than 3 deep"]);
    }
    let (_, bad) = sorted(
        Job::new(bundled("a.yson", "[".repeat(1 << 20)), options::<Value>())
            .drain::<Value>(1)
            .unwrap(),
    );
    assert_says(&bad[0].cause, &["nested more than 128 deep"]);
}

#[test]
fn half_written_record_waits_at_every_byte() {
    for name in ["rows-pretty.yson", "rows-binary.yson"] {
        let (folder, mut found) = (Folder::new(), Vec::new());
        let mut job = Job::on(&folder.path(""), growing::<Row>());
        for byte in sample(name) {
            folder.append(name, [byte]);
            found.extend(job.drain::<Row>(64).unwrap());
            job.restart();
        }
        assert_eq!(found, read::<Row>(name, sample(name)));
    }
}

#[test]
fn exact_values_are_written_as_text_and_read_back() {
    let row = ("-0.10".parse::<Decimal>().unwrap(), Time::from_micros(-1), Uuid::from_u128(7), 5u8);
    assert_eq!(
        String::from_utf8(written(false, &[row])).unwrap(),
        "[\"-0.10\";\"1969-12-31T23:59:59.999999Z\";\"00000000-0000-0000-0000-000000000007\";5u;];\n"
    );
    for binary in [false, true] {
        assert_eq!(
            good(read::<(Decimal, Time, Uuid, u8)>("a.yson", written(binary, &[row]))),
            [row]
        );
        let mut out = Vec::new();
        assert_says(
            RowWriter::yson(binary).write(&[i128::MAX], &mut out).unwrap_err(),
            &["64 bits"],
        );
        assert!(out.is_empty());
    }
}

/// Spells each token as text or as binary, at random.
fn spell(value: &Value, random: &mut fastrand::Rng, out: &mut Vec<u8>) {
    out.extend(random.choice(["", "", " ", "/*};*/", "//\"\n "]).unwrap().bytes());
    let format = if random.bool() { YsonFormat::Text } else { YsonFormat::Binary };
    match value {
        Value::Null => Writer::new(out, format).write_entity(),
        Value::Bool(value) => Writer::new(out, format).write_bool(*value),
        Value::Number(number) => match number.as_i64() {
            Some(whole) => Writer::new(out, format).write_i64(whole),
            None => Writer::new(out, format).write_f64(number.as_f64().unwrap()),
        },
        Value::String(text) => Writer::new(out, format).write_string(text.as_bytes()),
        Value::Array(items) => {
            out.push(b'[');
            for item in items {
                spell(item, random, out);
                out.push(b';');
            }
            out.push(b']');
        }
        Value::Object(entries) => {
            out.push(b'{');
            for (key, item) in entries {
                spell(&json!(key), random, out);
                out.push(b'=');
                spell(item, random, out);
                out.push(b';');
            }
            out.push(b'}');
        }
    }
}

#[test]
fn random_values_are_read_back_and_damage_reads_alike_at_any_chunk_size() {
    for mut random in seeds() {
        let values = Vec::from_iter((0..random.u8(1..9)).map(|_| value(&mut random, 3)));
        let mut bytes = b" ".to_vec();
        for value in &values {
            spell(value, &mut random, &mut bytes);
            bytes.extend(random.choice([";", ";\n", ";\r\n"]).unwrap().bytes());
        }
        for bytes in [&bytes, &written(false, &values), &written(true, &values)] {
            assert_eq!(good(read::<Value>("a.yson", bytes)), values);
        }
        for _ in 0..random.u8(1..6) {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice(*b"\"\r\n;={}[]<>/*\\\0\x01\x02\x03\xff").unwrap();
        }
        let (max_record_bytes, growing) =
            (random.bool().then(|| random.usize(1..60)), random.bool());
        // Any outcome will do, if it is always the same.
        let _ = try_read::<Value>(
            "a.yson",
            bytes,
            ReadOptions { max_record_bytes, growing, ..ReadOptions::default() },
        );
    }
}
