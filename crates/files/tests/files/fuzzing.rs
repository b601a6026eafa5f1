//! Seeded random input. Every read also compares chunk sizes and restarts, in `try_read`.

use fastrand::Rng;
use forebay_files::{ReadOptions, RowWriter};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rig::*;

/// Set `FOREBAY_FUZZ_SEEDS` for a longer run.
pub fn seeds() -> impl Iterator<Item = Rng> {
    let count = std::env::var("FOREBAY_FUZZ_SEEDS").map_or(200, |count| count.parse().unwrap());
    (0..count).map(Rng::with_seed)
}

fn text(random: &mut Rng) -> String {
    let pieces =
        ["a", "é", "語", "\"", ",", ";", "\t", "\n", "\r\n", "\r", " ", "\\", "{", "]", "1"];
    (0..random.usize(..6)).map(|_| random.choice(pieces).unwrap()).collect()
}

pub fn value(random: &mut Rng, depth: u8) -> Value {
    match random.u8(..if depth == 0 { 4 } else { 6 }) {
        0 => json!(random.choice([None, Some(true)]).unwrap()),
        1 => json!(random.i64(..)),
        2 => json!(random.f64() * 1e9),
        3 => json!(text(random)),
        4 => (0..random.u8(..4)).map(|_| value(random, depth - 1)).collect(),
        _ => (0..random.u8(..4)).map(|_| (text(random), value(random, depth - 1))).collect(),
    }
}

#[derive(Debug, Deserialize, PartialEq)]
struct Row {
    a: String,
    b: i64,
    c: String,
}

#[test]
fn tables_read_as_the_csv_crate_reads_them() {
    for mut random in seeds() {
        let delimiter = random.choice(*b",;\t|").unwrap();
        let endings =
            [csv::Terminator::CRLF, csv::Terminator::Any(b'\n'), csv::Terminator::Any(b'\r')];
        let mut writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .terminator(random.choice(endings).unwrap())
            .quote_style(
                random.choice([csv::QuoteStyle::Necessary, csv::QuoteStyle::Always]).unwrap(),
            )
            .from_writer(Vec::new());
        writer.write_record(["a", "b", "c"]).unwrap();
        for _ in 0..random.u8(..20) {
            // The csv crate does not quote padding, which this reader drops.
            let [a, c] = [(); 2].map(|()| text(&mut random).trim_matches([' ', '\t']).to_owned());
            writer.write_record([a, random.i64(..).to_string(), c]).unwrap();
        }
        let bytes = writer.into_inner().unwrap();
        let mut oracle = csv::ReaderBuilder::new().delimiter(delimiter).from_reader(&*bytes);
        let expected: Vec<Row> = oracle.deserialize().map(Result::unwrap).collect();
        assert_eq!(good(read::<Row>("a.csv", &bytes)), expected);
    }
}

#[test]
fn json_reads_as_serde_json_reads_it() {
    for mut random in seeds() {
        let values: Vec<_> =
            (0..random.u8(1..9)).map(|_| json!({"v": value(&mut random, 3)})).collect();
        let joined = |show: fn(&Value) -> String| values.iter().map(show).collect::<String>();
        let spellings = [
            joined(|value| format!("{value}\n")),
            // The comma sends each line through the slow pass.
            joined(|value| format!("{value},\r\n")),
            joined(|value| format!("{value:#}")),
            format!("{}", json!(values)),
            format!("{:#}", json!(values)),
        ];
        for text in spellings {
            assert_eq!(good(read::<Value>("a.json", text)), values);
        }
    }
}

#[test]
fn written_csv_reads_back_in_the_csv_crate() {
    for mut random in seeds() {
        let rows: Vec<_> = (0..9).map(|_| (text(&mut random), random.i64(..))).collect();
        let (mut writer, mut out) = (RowWriter::csv(), Vec::new());
        rows.iter().for_each(|row| writer.write(row, &mut out).unwrap());
        let mut oracle = csv::Reader::from_reader(&*out);
        let found = oracle
            .deserialize()
            .map(Result::unwrap)
            .map(|(text, number): (String, i64)| (text.replace('\'', ""), number));
        assert_eq!(found.collect::<Vec<_>>(), rows);
    }
}

#[test]
fn whole_numbers_agree_with_the_float_parser() {
    for mut random in seeds() {
        let cells: Vec<String> = (0..30)
            .map(|_| {
                (0..random.u8(1..7))
                    .map(|_| random.choice("00129.e-+ ,é".chars().collect::<Vec<_>>()).unwrap())
                    .collect()
            })
            .collect();
        let rows: String = cells.iter().map(|cell| format!("x|{cell}|x\n")).collect();
        let options = ReadOptions { decimal_mark: Some('.'), ..options::<Row>() };
        let records = Job::new(bundled("a.csv", format!("a|b|c\n{rows}")), options)
            .drain::<Row>(999)
            .unwrap();
        assert_eq!(records.len(), cells.len());
        for (cell, (_, record)) in cells.iter().zip(records) {
            match (record, cell.trim().parse::<f64>()) {
                (Ok(row), Ok(float)) => assert_eq!(row.b as f64, float, "{cell:?}"),
                (Ok(row), Err(_)) => {
                    assert_eq!(Ok(row.b as f64), cell.replace([',', ' '], "").parse())
                }
                (Err(_), Ok(float)) => {
                    assert!(float.fract() != 0.0 || !(1.0..1e6).contains(&float.abs()), "{cell:?}")
                }
                (Err(_), Err(_)) => {}
            }
        }
    }
}

#[test]
fn damaged_files_never_panic_and_read_alike_at_any_chunk_size() {
    let row = r#"{"a":"x\"","b":1,"c":"é"}"#;
    let samples = [
        ("a.csv", format!("a,b,c\r\n{}", "\"x\"\"\n\",1,é\r\nx,2.0,y\n".repeat(4))),
        ("a.tsv", format!("a\tb\tc\n{}", "\"x\"\t1\té\n".repeat(6))),
        ("a.jsonl", format!("{row}\r\n").repeat(5)),
        ("a.json", format!("[\r\n{}{row}]", format!("{row},\r\n").repeat(4))),
        ("a", "{\r\n \"a\": [{}]\r\n}\r\n".repeat(5)),
    ];
    for mut random in seeds() {
        for (name, sample) in &samples {
            let mut bytes = match random.u8(..8) {
                0 => utf16(sample, u16::to_le_bytes),
                _ => sample.clone().into_bytes(),
            };
            for _ in 0..random.u8(1..8) {
                let start = random.usize(..=bytes.len());
                let end = bytes.len().min(start + random.usize(..3));
                bytes.splice(
                    start..end,
                    random
                        .choice(*b"\"\"\r\n,\t {}[]\\\0\xff\xc3\x1a")
                        .filter(|_| random.u8(..4) > 0),
                );
            }
            let max_record_bytes = random.bool().then(|| random.usize(1..60));
            let growing = random.u8(..4) == 0;
            // Any outcome will do, if it is always the same.
            let _ = try_read::<Row>(
                name,
                &bytes,
                ReadOptions { max_record_bytes, growing, ..options::<Row>() },
            );
            let _ = try_read::<Value>(
                name,
                &bytes,
                ReadOptions { max_record_bytes, growing, ..ReadOptions::default() },
            );
        }
    }
}
