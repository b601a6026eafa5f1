//! A bad record says where and why, and takes no other record with it.

use serde::Deserialize;

use crate::rig::*;

#[derive(Debug, Deserialize, PartialEq)]
struct Flight {
    tail: String,
    delay: i32,
}

#[test]
fn a_bad_cell_names_its_line_column_and_value() {
    let (good, bad) =
        sorted(read::<Flight>("f.csv", "tail,delay\r\n\"a\r\nb\",1\r\nc,12m\r\nd,2\r\n"));
    assert_eq!(good, [2, 5]);
    assert_eq!(bad[0].place, "f.csv:4");
    assert_eq!(bad[0].cause, r#"column "delay": "12m" is not a whole number"#);
    assert_eq!(bad[0].original, b"c,12m");
}

#[test]
fn a_bad_json_field_is_named_by_its_path() {
    #[derive(Debug, Deserialize, PartialEq)]
    struct Trip {
        legs: Vec<Flight>,
    }
    let text = "{\"legs\":[{\"tail\":\"a\",\"delay\":1},{\"tail\":\"a\",\"delay\":1.5}]}\n{\"legs\":[{}]}\n{\"legs\":\n{\"legs\":[]}";
    let (good, bad) = sorted(read::<Trip>("t.jsonl", text));
    assert_eq!(good, [4]);
    assert_eq!(bad[0].cause, r#"field "legs[1].delay": "1.5" is not a whole number"#);
    assert_says(&bad[1].cause, &["legs[0]", "\"tail\" is missing"]);
    assert_says(&bad[2].cause, &["not valid JSON"]);
}

#[test]
fn a_broken_first_line_does_not_make_json_lines_look_pretty_printed() {
    let text = "{\"tail\":\"a\",\"delay\":\n{\"tail\":\"b\",\"delay\":1}\n";
    assert_eq!(sorted(read::<Flight>("f.jsonl", text)).0, [2]);
}

#[test]
fn a_broken_array_element_spares_the_next() {
    let text = "[\n{\"tail\":\"a,\"delay\":1},\n{\"tail\":\"b\",\"delay\":1,\n{\"tail\":\"c\",\"delay\":1}\n]";
    let (good, bad) = sorted(read::<Flight>("f.json", text));
    assert_eq!(good, [3]);
    assert_eq!((&*bad[0].place, &*bad[1].place), ("f.json:2", "f.json:3"));
}

#[test]
fn rows_of_the_wrong_width_are_refused() {
    let (good, bad) = sorted(read::<Flight>("f.csv", "tail,delay\na,1\nb\nc,1,234\nd,1,\n"));
    assert_eq!((good, bad.len()), (vec![2], 3));
    assert_says(&bad[1].cause, &["3 cells", "header has 2"]);
}

#[test]
fn a_stray_or_unclosed_quote_costs_one_line() {
    let text = "tail,delay\n\"a,1\nb,2\n\"c\",3\n5\" d,4\n";
    assert_eq!(sorted(read::<Flight>("f.csv", text)).0, [3, 4, 5]);
    let (good, bad) = sorted(read::<Flight>("f.csv", "tail,delay\n\"a,1\nb,2\nc,3\n"));
    assert_eq!(good, [3, 4]);
    assert_says(&bad[0].cause, &["never closed"]);
}

#[test]
fn tab_separated_text_may_start_with_a_quote() {
    let rows = good(read::<Flight>("f.tsv", "tail\tdelay\n\"a\" b\t1\n\"c\t2\n"));
    assert_eq!([&rows[0].tail, &rows[1].tail], ["\"a\" b", "\"c"]);
}

#[test]
fn two_stray_quotes_that_enclose_rows_are_pointed_out() {
    let mut job =
        Job::new(bundled("f.csv", "tail,delay\n\"a,1\nb,2\nc\",3\n"), options::<Flight>());
    assert_eq!(job.drain::<Flight>(99).unwrap().len(), 1);
    assert_says(job.notices(), &["f.csv:2", "look like whole rows"]);
}

#[test]
fn a_header_that_does_not_fit_stops_the_file_and_lists_its_columns() {
    let error = |text| try_read::<Flight>("f.csv", text, options::<Flight>()).unwrap_err();
    assert_says(
        error("tail,late\na,1\nb,2\n"),
        &["f.csv", "no column \"delay\"", "\"tail\", \"late\""],
    );
    assert_says(error("a,1\nb,2\n"), &["f.csv", "\"tail\", \"delay\"", "header"]);
    assert_says(error("tail,delay,delay\na,1,2\n"), &["more than one column \"delay\""]);
    assert_says(error("PK\x03\x04"), &["save it as CSV"]);
}

#[test]
fn truncated_and_damaged_files_stop_a_finishing_job() {
    let error =
        |name, bytes: &[u8]| try_read::<String>(name, bytes, options::<String>()).unwrap_err();
    for mut archive in [gzip(numbered(0..20)), zstd(numbered(0..20))] {
        for length in 4..archive.len() {
            assert_says(error("a.log", &archive[..length]), &["a.log", "cut short"]);
        }
        *archive.last_mut().unwrap() ^= 1;
        assert_says(error("a.log", &archive), &["a.log", "checksum"]);
    }
    let array = try_read::<Flight>("f.json", r#"[{"tail":"a","delay":1},"#, options::<Flight>());
    assert_says(array.unwrap_err(), &["cut short"]);
}

#[test]
fn empty_files_have_no_records() {
    for (name, text) in [
        ("a.csv", ""),
        ("a.csv", "tail,delay"),
        ("a.csv", "\u{feff}\n"),
        ("a.json", "[]"),
        ("a.jsonl", "\n"),
    ] {
        assert_eq!(read::<Flight>(name, text), []);
        assert_eq!(read::<Flight>(name, gzip(text)), []);
    }
}
