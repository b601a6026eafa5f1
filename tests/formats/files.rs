//! Parquet and YSON as a job's input and output.

use forebay::{Decimal, ErrorKind, FileSink, Files, Iter, Job, MemorySink, OnError};
use forebay_files::RowWriter;
use serde_json::Value;

use crate::harness::{Site, assert_fails, run_under_kills, sorted};
use crate::purchases::{Purchase, purchases, reports_in, running_totals};

fn totals_survive_kills(mut writer: RowWriter, format: &str) {
    let (site, purchases, mut bytes) = (Site::new(), purchases(40_000), Vec::new());
    purchases.iter().for_each(|purchase| writer.write(purchase, &mut bytes).unwrap());
    writer.end_file(&mut bytes).unwrap();
    site.append("purchases", bytes);
    run_under_kills(&site, 6, |life| {
        let mut job = site.example("totals");
        job.args(["--every-event", "--commit-every", "5ms", "--output-format", format]);
        job.args(["--workers", &(1 + life % 3).to_string()]);
        job
    });
    let extension = format.trim_end_matches("-binary");
    let parts = site.files("out/results").into_keys().filter(|name| !name.starts_with(".forebay"));
    assert!(parts.into_iter().all(|name| name.extension().unwrap() == extension));
    assert!(reports_in(site.path("out/results")) == running_totals(&purchases));
}

#[test]
fn parquet_to_parquet_is_exactly_once_through_kills_and_rescaling() {
    totals_survive_kills(RowWriter::parquet(&forebay_value::Shape::of::<Purchase>(), 0), "parquet");
}

#[test]
fn yson_to_yson_is_exactly_once_through_kills_and_rescaling() {
    totals_survive_kills(RowWriter::yson(true), "yson");
    totals_survive_kills(RowWriter::yson(false), "yson-binary");
}

#[test]
fn decimal_that_its_column_cannot_hold_follows_on_error() {
    let (site, decimal) = (Site::new(), |text: &str| text.parse::<Decimal>().unwrap());
    let folder = site.path("out/prices");
    let write = move |job: &Job| {
        let prices = Iter::new(["1.5", "0.005", "-2.100"].map(decimal));
        job.read("prices", prices).write("files", FileSink::parquet(&folder).decimal_scale(2));
        Ok(())
    };
    let stopped = forebay::run(site.settings(), write.clone());
    assert_fails(stopped, ErrorKind::Input, &["0.005", "--decimal-scale"]);
    forebay::run(site.settings().on_error(OnError::Divert), write).unwrap();
    assert_eq!(site.rows::<Value>("out/rejected")[0]["event"], "0.005");

    let (prices, folder) = (MemorySink::new(), site.path("out/prices"));
    let sink = prices.clone();
    let read = move |job: &Job| {
        job.read("prices", Files::<Decimal>::new(&folder)).write("all", sink.clone());
        Ok(())
    };
    forebay::run(forebay::Settings::new(), read).unwrap();
    assert_eq!(sorted(prices.take().iter().map(Decimal::to_string)), ["-2.10", "1.50"]);
}
