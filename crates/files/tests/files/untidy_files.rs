//! Files as people save them give the same records as clean ones.

use std::collections::BTreeMap;

use forebay_files::ReadOptions;
use forebay_value::{Decimal, Time};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::rig::*;

#[derive(Debug, Deserialize, PartialEq)]
struct Sale {
    user_name: String,
    amount: i64,
    note: Option<String>,
}

fn sales() -> Vec<Sale> {
    vec![
        Sale { user_name: "Zoë".into(), amount: 12, note: None },
        Sale { user_name: "Bo".into(), amount: -3, note: Some("late".into()) },
    ]
}

const CSV: &str = "user_name,amount,note\nZoë,12,\nBo,-3,late\n";
const FIRST: &str = r#"{"user_name":"Zoë","amount":12}"#;
const SECOND: &str = r#"{"user_name":"Bo","amount":-3,"note":"late"}"#;

#[test]
fn every_spelling_of_a_table_gives_the_same_rows() {
    let spellings = [
        CSV.to_owned(),
        format!("\u{feff}{CSV}"),
        CSV.replace('\n', "\r\n"),
        CSV.replace('\n', "\r"),
        CSV.trim_end().into(),
        CSV.replace(',', ";"),
        CSV.replace(',', "\t"),
        CSV.replace(',', "|"),
        CSV.replace(',', " , "),
        CSV.replace('\n', ",,\n"),
        CSV.replace('\n', "\n\n,,\n  \n"),
        CSV.replace("12,", "12.0,NA"),
        CSV.replace("user_name,amount", " User Name ,AMOUNT"),
        format!("sep=:\n{}", CSV.replace(',', ":")),
        format!("Sales, by user\n\nAmount,in euros\n{CSV}"),
        "user_name,amount,note\nZoë,12,,\nBo,-3,late,\n".into(),
        "\"note\",\"x\",\"amount\",\"user_name\"\n\"\",\"\",\"12\",\"Zoë\"\n\"late\", \"\" ,\"-3\",\"Bo\"".into(),
        CSV.replace("Bo,", "\u{feff}user_name,amount,note\nBo,"),
    ];
    for text in spellings {
        for name in ["sales.csv", "sales.TSV", "sales"] {
            assert_eq!(good(read::<Sale>(name, &text)), sales(), "{name}: {text:?}");
        }
    }
}

#[test]
fn every_spelling_of_json_gives_the_same_records() {
    let lines = format!("{FIRST}\n{SECOND}\n");
    let pretty = |json: &str| format!("{:#}\n", serde_json::from_str::<Value>(json).unwrap());
    let spellings = [
        format!("\u{feff}{lines}"),
        lines.replace('\n', "\r\n \r\n"),
        lines.replace('\n', "\r"),
        lines.replace("12", "12.0"),
        lines.replace('\n', ",\n"),
        lines.trim_end().into(),
        format!("[{FIRST},{SECOND}]"),
        format!("[\n{FIRST},\n{SECOND},\n]\n"),
        pretty(&format!("[{FIRST},{SECOND}]")),
        pretty(FIRST) + &pretty(SECOND),
    ];
    for text in spellings {
        for name in ["sales.json", "sales.jsonl.1", "sales"] {
            assert_eq!(good(read::<Sale>(name, &text)), sales(), "{name}: {text:?}");
        }
    }
}

#[test]
fn lines_that_are_arrays_are_records() {
    assert_eq!(good(read::<(u8, u8)>("pairs.json", "[1,2]\n[3,4]\n")), [(1, 2), (3, 4)]);
    assert_eq!(good(read::<(u8, u8)>("pairs.json", "[[1,2],[3,4]]\n")), [(1, 2), (3, 4)]);
}

#[test]
fn encodings_and_archives_are_told_by_their_bytes() {
    let (start, end) = CSV.as_bytes().split_at(25);
    let marked = format!("\u{feff}{CSV}");
    let skippable_frame = b"\x50\x2a\x4d\x18\x02\0\0\0hi".to_vec();
    let files = [
        utf16(&marked, u16::to_le_bytes),
        utf16(&marked, u16::to_be_bytes),
        utf16(CSV, u16::to_le_bytes),
        gzip(utf16(&marked, u16::to_le_bytes)),
        [gzip(start), gzip(end)].concat(),
        [skippable_frame, zstd(start), zstd(end)].concat(),
    ];
    for bytes in files {
        assert_eq!(good(read::<Sale>("sales.csv", bytes)), sales());
    }
}

#[test]
fn western_text_is_guessed_with_a_notice_and_other_text_needs_its_encoding_named() {
    let western = b"user_name,amount,note\nZo\xeb,12,\nBo,-3,late\n";
    let mut job = Job::new(bundled("a.csv", western), options::<Sale>());
    assert_eq!(good(job.drain::<Sale>(99).unwrap()), sales());
    assert_says(job.notices(), &["a.csv", "Windows-1252", "--encoding"]);

    for (label, bytes, text) in
        [("cp1251", &b"\xc8\xe2\xe0\xed"[..], "Иван"), ("shift_jis", b"\x95\x5c\x8e\xa6", "表示")]
    {
        let (_, bad) = sorted(read::<String>("a.txt", bytes));
        assert_says(bad[0].remedy.as_ref().unwrap(), &["--encoding"]);
        let named = ReadOptions { encoding: Some(label.into()), ..options::<String>() };
        assert_eq!(good(try_read::<String>("a.txt", bytes, named).unwrap()), [text]);
    }
}

#[derive(Debug, Deserialize, PartialEq)]
struct Price<N> {
    price: N,
}

fn price<N>(cell: &str, delimiter: char, decimal_mark: Option<char>) -> Result<N, String>
where
    N: serde::de::DeserializeOwned + PartialEq + std::fmt::Debug,
{
    let text = format!("id{delimiter}price\n1{delimiter}\"{cell}\"\n");
    let options = ReadOptions { decimal_mark, ..options::<Price<N>>() };
    let (_, record) = try_read::<Price<N>>("a.csv", text, options).unwrap().remove(0);
    record.map(|record| record.price).map_err(|bad| format!("{} {:?}", bad.cause, bad.remedy))
}

#[test]
fn numbers_with_one_meaning_are_read() {
    assert_eq!(price("1,234.5", ',', None), Ok(1234.5));
    assert_eq!(price("1.234", ',', None), Ok(1.234));
    assert_eq!(price("1.234,5", ';', None), Ok(1234.5));
    assert_eq!(price("−1\u{a0}234,5", ';', None), Ok(-1234.5));
    assert_eq!(price("1,234,567", ',', None), Ok(1_234_567));
    assert_eq!(price("1.2E+03", ',', None), Ok(1200));
    assert_eq!(price("9007199254740993.0", ',', None), Ok(9_007_199_254_740_993_i64));
    assert_eq!(price("1,234", ',', Some('.')), Ok(1234));
    assert_eq!(price("1.234", ',', Some(',')), Ok(1234.0));
    assert_eq!(price::<Decimal>("0,10", ';', None).unwrap().to_string(), "0.10");
}

#[test]
fn numbers_with_two_meanings_name_the_option() {
    assert_says(
        price::<f64>("1,234", ',', None).unwrap_err(),
        &["1234 or 1.234", "--decimal-mark"],
    );
    assert_says(price::<f64>("1.234", ';', None).unwrap_err(), &["--decimal-mark"]);
    assert_says(price::<f64>("1,5", '\t', None).unwrap_err(), &["--decimal-mark"]);
    assert_says(price::<i64>("1.000", ',', None).unwrap_err(), &["--decimal-mark"]);
    assert_says(price::<Decimal>("1.234", ';', None).unwrap_err(), &["--decimal-mark"]);
}

#[test]
fn numbers_that_would_change_are_refused() {
    assert_says(price::<i64>("12.5", ',', None).unwrap_err(), &["not a whole number"]);
    assert_says(price::<i64>("1.23457E+15", ',', None).unwrap_err(), &["rounded"]);
    assert_says(price::<u8>("256", ',', None).unwrap_err(), &["out of range for u8"]);
    assert_says(price::<f64>("NaN", ',', None).unwrap_err(), &["not a number"]);
    assert_says(price::<f64>("1e999", ',', None).unwrap_err(), &["out of range"]);
}

#[test]
fn missing_words_apply_to_optional_fields_only_and_can_be_replaced() {
    let text = "user_name,amount,note\nNA,1,NA\nNA,1,-\n";
    let notes = |missing| {
        let rows = good(
            try_read::<Sale>("a.csv", text, ReadOptions { missing, ..options::<Sale>() }).unwrap(),
        );
        assert!(rows.iter().all(|row| row.user_name == "NA"));
        rows.into_iter().map(|row| row.note).collect::<Vec<_>>()
    };
    assert_eq!(notes(None), [None, Some("-".into())]);
    assert_eq!(notes(Some(vec!["-".into()])), [Some("NA".into()), None]);
}

#[test]
fn times_follow_the_format_and_zone() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Visit {
        at: Time,
    }
    let options = ReadOptions {
        time_format: Some("%d/%m/%Y %H:%M".into()),
        zone: Some("Europe/Paris".into()),
        ..options::<Visit>()
    };
    for (name, text) in
        [("a.csv", "at\n03/04/2026 12:00\n"), ("a.jsonl", r#"{"at":"03/04/2026 12:00"}"#)]
    {
        let visits = good(try_read::<Visit>(name, text, options.clone()).unwrap());
        assert_eq!(visits[0].at.to_string(), "2026-04-03T10:00:00Z");
    }
}

#[test]
fn maps_get_every_column_and_lose_no_digits() {
    let text = "Report\n\nzip;n;ok;price;gap\n00501;7;TRUE;1,5;\n";
    let row = json!({"zip": "00501", "n": 7, "ok": true, "price": 1.5, "gap": null});
    assert_eq!(good(read::<Value>("a.csv", text)), [row]);
    assert_eq!(good(read::<BTreeMap<String, String>>("a.csv", text))[0]["n"], "7");
}

#[test]
fn flattened_fields_get_the_types_they_declare() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Order {
        id: u32,
        price: Decimal,
        #[serde(flatten)]
        sale: Sale,
        #[serde(flatten)]
        tax: Tax,
    }
    #[derive(Debug, Deserialize, PartialEq)]
    struct Tax {
        tax: Decimal,
    }
    let order =
        good(read::<Order>("a.csv", "ID,Price,Amount,User Name,Note,Tax\n5,1.50,5,5,5,0.10\n"))
            .remove(0);
    assert_eq!(order.sale, Sale { user_name: "5".into(), amount: 5, note: Some("5".into()) });
    assert_eq!(
        (order.id, order.price.to_string(), order.tax.tax.to_string()),
        (5, "1.50".into(), "0.10".into())
    );
}

#[test]
fn a_string_record_reads_any_file_as_lines() {
    let records = read::<String>("a.csv", "a,\"b\n\n  c \r\n{");
    assert_eq!(records, [(1, Ok("a,\"b".into())), (3, Ok("  c ".into())), (4, Ok("{".into()))]);
}
