//! JSON is read and written as serde_json does it, whichever way a record takes.

use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;
use forebay_files::{JsonReader, RowWriter};
use forebay_value::{Decimal, Time};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::rig::{Job, options};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Order {
    id: u64,
    #[serde(alias = "delta")]
    change: i64,
    wide: i128,
    share: f64,
    rough: f32,
    note: Option<String>,
    letter: char,
    paid: bool,
    nothing: (),
    at: Time,
    price: Decimal,
    pair: (u8, String),
    steps: Vec<Step>,
    tags: BTreeMap<String, i32>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    by_number: BTreeMap<i16, bool>,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
enum Step {
    Plain,
    One(i32),
    Two(i32, String),
    Named { left: Vec<u8>, right: Option<bool> },
    Empty {},
}

/// Its result shows where a read that failed had stopped.
#[derive(Debug, PartialEq, Deserialize)]
struct Forgiving {
    #[serde(deserialize_with = "or_none")]
    steps: Option<Vec<i32>>,
    id: u64,
}

fn or_none<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Vec<i32>>, D::Error> {
    Ok(Deserialize::deserialize(from).ok())
}

#[derive(Debug, PartialEq, Deserialize)]
struct Sparse {
    id: u64,
}

fn text(random: &mut Rng) -> String {
    let odd = ['"', '\\', '\n', '\0', '\u{1f}', '\u{7f}', ' ', '/', 'é', '\u{2028}', '🙂'];
    let rarity = random.choice([2, 20, 200]).unwrap();
    let length = random.usize(..250) >> random.u8(..4);
    let mut letter = || match random.u8(..rarity) {
        0 => random.choice(odd).unwrap(),
        _ => random.alphanumeric(),
    };
    (0..length).map(|_| letter()).collect()
}

/// Of any length.
fn number(random: &mut Rng) -> i64 {
    random.i64(..) >> random.u32(..64)
}

fn order(random: &mut Rng) -> Order {
    let step = |random: &mut Rng| match random.u8(..5) {
        0 => Step::Plain,
        1 => Step::One(number(random) as i32),
        2 => Step::Two(number(random) as i32, text(random)),
        3 => Step::Named { left: vec![7; random.usize(..3)], right: random.bool().then_some(true) },
        _ => Step::Empty {},
    };
    Order {
        id: random.u64(..) >> random.u32(..64),
        change: number(random),
        wide: random.i128(..) >> random.u32(..128),
        share: number(random) as f64 / 10f64.powi(random.i32(-30..30)),
        rough: number(random) as f32 / 7.0,
        note: random.bool().then(|| text(random)),
        letter: text(random).pop().unwrap_or('x'),
        paid: random.bool(),
        nothing: (),
        at: Time::from_micros(number(random)),
        price: Decimal::new(number(random).into(), random.u32(..9)).unwrap(),
        pair: (random.u8(..), text(random)),
        steps: (0..random.usize(..4)).map(|_| step(random)).collect(),
        tags: (0..random.usize(..3)).map(|n| (format!("tag{n}"), random.i32(..))).collect(),
        by_number: (0..random.usize(..20) / 19).map(|_| (random.i16(..), true)).collect(),
    }
}

fn damaged(json: &str, random: &mut Rng) -> String {
    let mut letters: Vec<char> = json.chars().collect();
    let at = random.usize(..letters.len());
    let odd = random.choice("{}[],:\"\\ \t-+.eE0019ntf\u{1}".chars().collect::<Vec<_>>()).unwrap();
    match random.u8(..4) {
        0 => drop(letters.remove(at)),
        1 => letters[at] = odd,
        _ => letters.insert(at, odd),
    }
    letters.into_iter().collect()
}

/// Some are whole, some are spaced out, and most have one letter changed.
fn lines(count: usize) -> Vec<String> {
    let mut random = Rng::with_seed(7);
    let mut line = || {
        let order = order(&mut random);
        let json = match random.u8(..4) {
            0 => serde_json::to_string_pretty(&order).unwrap().replace('\n', "\t"),
            _ => serde_json::to_string(&order).unwrap(),
        };
        if random.u8(..4) == 0 { json } else { damaged(&json, &mut random) }
    };
    (0..count).map(|_| line()).collect()
}

/// A line with a line end before it is valid JSON still, but is never read the quick way.
fn reads_alike<T: DeserializeOwned + PartialEq + Debug>(lines: &[String]) -> usize {
    let reader = JsonReader::new(options::<T>()).unwrap();
    let read = |line: &str| reader.scope(|| reader.read::<T>(line.as_bytes())).ok();
    let good = lines.iter().filter(|line| match serde_json::from_str::<T>(line) {
        Ok(expected) => {
            assert_eq!(read(line), Some(expected), "{line}");
            true
        }
        Err(_) => {
            assert_eq!(read(line), read(&format!("\n{line}")), "{line}");
            false
        }
    });
    good.count()
}

#[test]
fn whole_and_damaged_records_read_as_in_serde_json() {
    let lines = lines(6_000);
    assert!((2_000..5_000).contains(&reads_alike::<Order>(&lines)));
    assert!(reads_alike::<Value>(&lines) > 2_000);
    assert!(reads_alike::<Sparse>(&lines) > 2_000);
    assert!(reads_alike::<Forgiving>(&lines) > 500);
}

#[test]
fn numbers_of_every_length_and_ending_read_as_in_serde_json() {
    let mut lines = Vec::new();
    for digits in ["0000000000000000000000", "1234567890123456789012", "9999999999999999999999"] {
        for length in 0..=digits.len() {
            for sign in ["", "-", "+", "--"] {
                for end in ["", " ", ".5", "e2", "E", ":", "/", "é", "         "] {
                    let number = format!("{sign}{}{end}", &digits[..length]);
                    lines.extend([format!("[{number},1,2,3,4,5]"), number]);
                }
            }
        }
    }
    for good in [
        reads_alike::<Value>(&lines),
        reads_alike::<i64>(&lines),
        reads_alike::<Vec<i128>>(&lines),
        reads_alike::<Vec<u64>>(&lines),
        reads_alike::<Vec<f32>>(&lines),
    ] {
        assert!(good > 100);
    }
}

#[test]
fn a_value_never_runs_on_into_the_next_line() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("ids.jsonl");
    for broken in ["{\"id\":\n3}", "{\"id\":3,\"a\":\"\n\"}", "{\"id\":3,\"a\":\"\\\n\"}"] {
        let content = format!("{{\"id\":1}}\r\n{{\"id\":2}} \r{broken}\n{{\"id\":5}}");
        std::fs::write(&path, content).unwrap();
        let mut job = Job::on(&path, options::<Sparse>());
        let (file, mut ids) = (job.ready().unwrap()[0], Vec::new());
        while let Some(records) = job.chunk::<Sparse>(file, 1 << 20).unwrap() {
            ids.extend(records.into_iter().map(|(line, it)| (line, it.ok().map(|it| it.id))));
        }
        assert_eq!(ids, [(1, Some(1)), (2, Some(2)), (3, None), (4, None), (5, Some(5))]);
    }
}

#[test]
fn inside_an_enum_a_whole_number_may_have_a_point_and_a_bad_field_is_named() {
    let reader = JsonReader::new(options::<Step>()).unwrap();
    let read = |json: &str| reader.read::<Step>(json.as_bytes()).map_err(|(cause, _)| cause);
    assert_eq!(read(r#"{"One": 12.0}"#), Ok(Step::One(12)));
    assert_eq!(read(r#"{"Two": [12.0, "a"]}"#), Ok(Step::Two(12, "a".into())));
    let cause = read(r#"{"Named": {"left": [1], "right": "n/a"}}"#).unwrap_err();
    assert!(cause.contains("Named.right"), "{cause}");
    assert!(read(r#"{"One": 12.0, "Plain": null}"#).is_err());
}

#[test]
fn rows_are_written_as_by_serde_json() {
    let mut random = Rng::with_seed(11);
    for _ in 0..3_000 {
        let order = order(&mut random);
        let free =
            BTreeMap::from([(text(&mut random), serde_json::to_value(&order.steps).unwrap())]);
        let raw = serde_json::value::to_raw_value(&order.pair).unwrap();
        let (mut written, mut writer) = (Vec::new(), RowWriter::json_lines());
        writer.write(&free, &mut written).unwrap();
        writer.write(&order, &mut written).unwrap();
        writer.write(&raw, &mut written).unwrap();
        let expected = [serde_json::to_string(&free), serde_json::to_string(&order)];
        let expected = format!("{}\n{raw}\n", expected.map(Result::unwrap).join("\n"));
        assert_eq!(String::from_utf8(written).unwrap(), expected);
    }
}
