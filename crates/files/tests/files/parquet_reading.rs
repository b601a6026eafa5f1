//! Parquet files that other implementations wrote, whole, growing and damaged.

use std::collections::BTreeMap;
use std::sync::Arc;

use forebay_files::{Cut, ReadOptions};
use forebay_value::{Decimal, Time, Uuid};
use parquet::data_type::Int32Type;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::parser::parse_message_type;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::fuzzing::seeds;
use crate::rig::*;

#[derive(Debug, Deserialize, PartialEq)]
struct Order {
    id: u32,
    user_name: Option<String>,
    lines: Option<Vec<Option<Line>>>,
    tags: BTreeMap<u32, Option<String>>,
}

#[derive(Debug, Deserialize, PartialEq)]
struct Line {
    item: String,
    counts: Vec<u32>,
}

/// What each `orders-*.parquet` holds, besides a column that no test reads.
fn orders() -> Vec<Order> {
    let line = |n: u32, k: u32| Line { item: format!("i{k}"), counts: (0..(n + k) % 3).collect() };
    let order = |n: u32| Order {
        id: n,
        user_name: (!n.is_multiple_of(7)).then(|| format!("u{}", n % 5)),
        lines: (!n.is_multiple_of(11)).then(|| {
            (0..n % 4).map(|k| (!(n + k).is_multiple_of(13)).then(|| line(n, k))).collect()
        }),
        tags: (0..n % 3).map(|k| (k, (k != 1).then(|| format!("t{}", n % 3)))).collect(),
    };
    (0..60).map(order).collect()
}

const PAGES: &str = "orders-pages.parquet";

fn time(text: &str) -> Time {
    text.parse().unwrap()
}

#[test]
fn nested_rows_are_read_under_every_codec_and_encoding() {
    for kind in ["pages", "checksums", "snappy", "gzip", "brotli", "lz4", "zstd-v2", "duckdb"] {
        let records = read::<Order>("orders", sample(&format!("orders-{kind}.parquet")));
        assert!(records.iter().map(|(number, _)| *number).eq(1..=60));
        assert_eq!(good(records), orders(), "{kind}");
    }
}

#[test]
fn every_type_has_its_value() {
    let (_, first) = read::<Value>("a.parquet", sample("types.parquet")).remove(0);
    let expected = json!({
        "flag": true, "tiny": -128, "u32": u32::MAX, "u64": u64::MAX, "half": -1.5, "single": 0.25,
        "double": 12.0, "price": "-12.50", "sum": "1234567890123456.78",
        "long": "-0.1234567890123456789012345678", "wide": "-123456.5",
        "ms": "1969-12-31T23:59:58.5Z", "us": "2026-03-04T15:04:05.123456Z",
        "ns": "1969-12-31T23:59:58.499999Z", "local": "2026-07-01T12:00:00", "day": "1969-12-31",
        "clock": "01:02:03.4", "uuid": "01234567-89ab-cdef-0123-456789abcdef", "text": "語",
        "bytes": [255, 0], "json": {"a": [1]}, "nothing": null,
    });
    assert_eq!(first.unwrap(), expected);
    let old = good(read::<Time>("a.parquet", sample("int96.parquet")));
    assert_eq!(old, [time("1500-01-01T00:00:00Z"), time("2026-03-04T15:04:05.123456Z")]);
}

#[test]
fn typed_fields_take_what_loses_nothing_and_a_misfit_names_file_row_and_column() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Row {
        double: Option<u8>,
        wide: Decimal,
        local: Option<Time>,
        day: Option<Time>,
        uuid: Option<Uuid>,
        bytes: Option<Vec<u8>>,
    }
    let zoned = ReadOptions { zone: Some("Europe/Berlin".into()), ..options::<Row>() };
    let mut records = try_read::<Row>("a.parquet", sample("types.parquet"), zoned).unwrap();
    let bad = records.pop().unwrap().1.unwrap_err();
    assert_eq!((&*bad.place, bad.whole_file), ("a.parquet, row 2", false));
    assert_says(
        &bad.cause,
        &["column \"wide\"", "12345678901234567890123456789012345678905", "28 digits"],
    );
    let expected = Row {
        double: Some(12),
        wide: "-123456.5".parse().unwrap(),
        local: Some(time("2026-07-01T10:00:00Z")),
        day: Some(time("1969-12-30T23:00:00Z")),
        uuid: Some(Uuid::from_u128(0x0123456789abcdef0123456789abcdef)),
        bytes: Some(vec![255, 0]),
    };
    assert_eq!(good(records), [expected]);
}

#[test]
fn null_takes_a_default_or_makes_a_bad_row_and_a_missing_column_stops_the_file() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Strict {
        user_name: String,
        #[serde(default)]
        lines: Vec<Value>,
    }
    let (good, bad) = sorted(read::<Strict>("a.parquet", sample(PAGES)));
    assert!(good.into_iter().eq((1..=60).filter(|row| row % 7 != 1)));
    assert_says(&bad[1].cause, &["column \"user_name\"", "no value"]);
    assert!(bad[1].original.starts_with(br#"{"user_name":null,"lines":[{"#));

    let error = try_read::<Line>("a.parquet", sample(PAGES), options::<Line>()).unwrap_err();
    assert_says(error, &["a.parquet", "no column \"item\"", "\"User Name\""]);
}

#[test]
fn lists_of_older_writers_are_read() {
    let schema = "message m {
        repeated int32 bare;
        required group two (LIST) { repeated int32 element; }
        required group named (LIST) { repeated group array { required int32 n; } }
        required group deep (LIST) { repeated group array (LIST) { repeated int32 array; } }
    }";
    let (schema, mut bytes) = (Arc::new(parse_message_type(schema).unwrap()), Vec::new());
    let mut file = SerializedFileWriter::new(&mut bytes, schema, Arc::default()).unwrap();
    let mut group = file.next_row_group().unwrap();
    for defined in [1, 1, 1, 2] {
        let mut column = group.next_column().unwrap().unwrap();
        column
            .typed::<Int32Type>()
            .write_batch(&[1, 2], Some(&[defined; 2]), Some(&[0, 1]))
            .unwrap();
        column.close().unwrap();
    }
    group.close().unwrap();
    file.close().unwrap();
    let expected =
        json!({"bare": [1, 2], "two": [1, 2], "named": [{"n": 1}, {"n": 2}], "deep": [[1], [2]]});
    assert_eq!(good(read::<Value>("a", bytes)), [expected]);
}

#[test]
fn chunks_can_be_parsed_in_any_order_on_several_threads() {
    let mut job = Job::new(bundled(PAGES, sample(PAGES)), options::<Order>());
    let (file, mut chunks) = (job.ready().unwrap()[0], Vec::new());
    while let Cut::Chunk(chunk) = job.files.cut(file, 500).unwrap() {
        chunks.push(chunk);
    }
    assert!(chunks.len() > 6);
    let threads = chunks.into_iter().rev().map(|chunk| {
        std::thread::spawn(move || {
            let mut records = Records::<Order>::new();
            chunk.parse(&mut records);
            records
        })
    });
    let parsed =
        Vec::from_iter(threads).into_iter().rev().flat_map(|thread| thread.join().unwrap());
    assert_eq!(good(parsed.collect()), orders());
}

#[test]
fn file_waits_for_its_footer_and_is_then_known_by_its_content() {
    let (folder, bytes) = (Folder::new(), sample(PAGES));
    let mut job = Job::on(&folder.path(""), growing::<Order>());
    for end in [2, 4, 5, 3000, bytes.len() - 1] {
        folder.write("a.parquet", &bytes[..end]);
        assert_eq!(job.drain::<Order>(999).unwrap(), []);
    }
    assert_says(job.notices(), &["a.parquet", "waits"]);
    let error = Job::on(&folder.path(""), options::<Order>()).drain::<Order>(999).unwrap_err();
    assert_says(error, &["a.parquet", "cut short"]);

    folder.write("a.parquet", &bytes);
    let file = job.ready().unwrap()[0];
    let mut records = job.chunk::<Order>(file, 999).unwrap().unwrap();
    folder.remove("a.parquet");
    folder.write("moved/b.parquet", &bytes);
    job.restart();
    records.extend(job.drain(999).unwrap());
    assert_eq!(good(records), orders());

    folder.write("moved/b.parquet", sample("orders-gzip.parquet"));
    assert_says(job.drain::<Order>(999).unwrap_err(), &["b.parquet", "changed within the 60 rows"]);
}

#[test]
fn what_cannot_be_read_as_parquet_is_refused_with_the_way_out() {
    let refusal = |bytes| try_read::<Order>("a.parquet", bytes, options::<Order>()).unwrap_err();
    assert_says(refusal(gzip(sample(PAGES))), &["gzip", "plain file"]);
    assert_says(refusal(b"id\n1\n".to_vec()), &["not a Parquet file", "--format"]);
    let shallow = ReadOptions { max_depth: Some(2), ..options::<Order>() };
    assert_says(
        try_read::<Order>("a", sample(PAGES), shallow).unwrap_err(),
        &["\"lines\"", "--max-depth"],
    );
    let short = ReadOptions { max_record_bytes: Some(2), ..options::<Order>() };
    let (good, bad) = sorted(try_read::<Order>("a", sample(PAGES), short).unwrap());
    assert_eq!(good[0], 1);
    assert_says(&bad[0].cause, &["longer than 2 bytes"]);
}

/// All rows, or the reason for which reading stops.
fn read_damaged(bytes: Vec<u8>) -> Result<Records<Order>, String> {
    let records = Job::new(bundled("a.parquet", bytes), options::<Order>()).drain::<Order>(900);
    let records = records.map_err(|error| error.to_string())?;
    match records.iter().find_map(|(_, record)| record.as_ref().err().filter(|bad| bad.whole_file))
    {
        Some(bad) => Err(format!("{}: {}", bad.place, bad.cause)),
        None => Ok(records),
    }
}

#[test]
fn damage_stops_the_file_or_leaves_every_row_accounted_for() {
    let samples =
        [PAGES, "orders-snappy.parquet", "orders-zstd-v2.parquet", "orders-duckdb.parquet"];
    let samples = samples.map(sample);
    for mut random in seeds() {
        for mut bytes in samples.clone() {
            for _ in 0..random.u8(1..4) {
                let at = random.usize(..bytes.len());
                bytes[at] =
                    if random.bool() { random.u8(..) } else { bytes[at] ^ 1 << random.u8(..8) };
            }
            match read_damaged(bytes) {
                Ok(records) => assert!(records.iter().map(|(number, _)| *number).eq(1..=60)),
                Err(error) => assert_says(error, &["a.parquet"]),
            }
        }
    }
}

#[test]
fn page_that_fails_its_checksum_is_not_read() {
    let mut bytes = sample("orders-checksums.parquet");
    bytes[100] ^= 1;
    assert_says(read_damaged(bytes).unwrap_err(), &["damaged", "column \"id\"", "checksum"]);
}
