//! A record beyond a limit is refused by itself, and reading goes on.

use forebay_files::{FileSet, ReadOptions};
use serde_json::Value;

use crate::rig::*;

#[test]
fn an_oversized_record_is_refused_in_every_format() {
    let long = "x".repeat(9000);
    let files = [
        ("a.jsonl", format!("1\n\"{long}\"\n3\n"), [1, 3]),
        ("a.csv", format!("a,b\n1,1\n2,{long}\n3,3\n"), [2, 4]),
        ("a.csv", format!("a,b\n1,1\n2,\"{long}\"\r\n3,3\n"), [2, 4]),
        ("a.json", format!("[{{}},{{\"a\":[\"],{long}\"]}},{{}}]"), [1, 3]),
    ];
    for (name, text, numbers) in files {
        let options = ReadOptions { max_record_bytes: Some(100), ..ReadOptions::default() };
        let (good, bad) = sorted(try_read::<Value>(name, text, options).unwrap());
        assert_eq!((good, bad.len()), (numbers.to_vec(), 1), "{name}");
        assert_says(bad[0].remedy.as_ref().unwrap(), &["--max-record-size"]);
    }
}

#[test]
fn the_size_limit_is_exact() {
    let options = ReadOptions { max_record_bytes: Some(3), ..options::<String>() };
    let records = try_read::<String>("a", "abc\r\nabcd\r\nabc", options).unwrap();
    assert_eq!(sorted(records).0, [1, 3]);
}

#[test]
fn the_depth_limit_is_exact_and_adjustable() {
    let nested = |depth| format!("{}1{}\n", "{\"[\":".repeat(depth), "}".repeat(depth));
    for (max_depth, limit) in [(None, 128), (Some(2), 2), (Some(500), 500)] {
        // The comma sends the third line through the slow pass.
        let text = nested(limit)
            + &nested(limit + 1)
            + &nested(limit).replace('\n', ",\n")
            + &nested(20_000);
        let options = ReadOptions { max_depth, ..ReadOptions::default() };
        let (good, bad) =
            sorted(Job::new(bundled("a.jsonl", text), options).drain::<Value>(1 << 20).unwrap());
        assert_eq!(good, [1, 3]);
        assert_says(bad[0].remedy.as_ref().unwrap(), &["--max-depth"]);
    }
}

#[test]
fn bad_options_name_their_flag() {
    let base = ReadOptions::default;
    let cases = [
        (ReadOptions { max_depth: Some(501), ..base() }, "--max-depth"),
        (ReadOptions { encoding: Some("klingon".into()), ..base() }, "--encoding"),
        (ReadOptions { delimiter: Some(b'"'), ..base() }, "--delimiter"),
        (ReadOptions { include: vec!["[".into()], ..base() }, "--include"),
    ];
    for (options, flag) in cases {
        assert_says(FileSet::open(bundled("a", ""), options, None).err().unwrap(), &[flag]);
    }
}

#[test]
fn format_that_is_not_built_in_is_refused_by_its_feature() {
    let formats = [("yson", cfg!(feature = "yson")), ("parquet", cfg!(feature = "parquet"))];
    for ((feature, is_built), bytes) in formats.into_iter().zip(["{a=1};", "PAR1\x15"]) {
        let outcome = try_read::<serde_json::Value>("a", bytes, ReadOptions::default());
        let names_it = outcome.is_err_and(|error| error.contains(&format!("feature {feature:?}")));
        assert_eq!(names_it, !is_built);
    }
}
