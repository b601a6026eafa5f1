//! `delay_chains` on real flights. The answers were computed by a Python script and by DuckDB.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::harness::*;

/// Read, filtered and late records; chains, and the sums of their flights and minutes.
type Answer = [u64; 6];

fn answer(site: &Site, said: &str) -> Answer {
    let count = |what: &str| {
        let before = said.split(&format!(" {what} ")).next().unwrap();
        before.rsplit(' ').next().unwrap().replace(',', "").parse().unwrap()
    };
    let chains = site.rows::<Value>("out/results");
    let sum = |field: &str| chains.iter().map(|chain| chain[field].as_u64().unwrap()).sum();
    let late = site.published("out/late", "jsonl").concat().lines().count();
    assert_eq!(count("late"), late as u64);
    [
        count("read"),
        count("filtered"),
        count("late"),
        chains.len() as u64,
        sum("flights"),
        sum("minutes"),
    ]
}

fn check(input: &Path, delay: &str, kills: u64, expected: Answer) {
    let site = Site::new();
    let job = |workers: u64| {
        let mut job = site.example("delay_chains");
        job.arg("--input").arg(input).args(["--delay", delay, "--workers", &workers.to_string()]);
        job
    };
    let chains =
        || sorted(site.published("out/results", "jsonl").concat().lines().map(String::from));
    let mut outputs = Vec::new();
    for workers in [1, 2] {
        site.reset();
        let (_, said) = succeed(&mut job(workers));
        assert_eq!(answer(&site, &said), expected, "with {workers} workers");
        outputs.push(chains());
    }
    run_under_kills(&site, kills, |life| {
        let mut job = job(1 + life % 2);
        job.args(["--commit-every", "1ms"]);
        job
    });
    assert_eq!(answer(&site, &succeed(&mut job(2)).1), expected, "after {kills} kills");
    assert!(outputs == [chains(), chains()]);
}

#[test]
fn the_week_has_the_right_answer_with_any_workers_and_under_kills() {
    let week = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/data/flights-week.csv");
    check(&week, "24h", 5, [6099, 35, 0, 159, 373, 21_668]);
}

#[test]
fn with_no_arguments_the_bundled_week_is_printed_in_sentences() {
    let (printed, said) = succeed(&mut example("delay_chains"));
    assert_eq!(printed.lines().filter(|line| line.contains("left late")).count(), 159);
    assert_mentions(said, &["6,099 read = 6,064 published + 35 filtered + 0 late + 0 rejected"]);
}

fn year() -> Option<PathBuf> {
    let folder = std::env::var_os("FOREBAY_FLIGHTS");
    if folder.is_none() {
        skip(
            "it needs the year of flights; run scripts/get-flights DIR, and set FOREBAY_FLIGHTS to DIR",
        );
    }
    Some(std::path::absolute(folder?).unwrap().join("flights.csv"))
}

#[test]
fn the_year_has_the_right_answer_with_any_workers_and_after_twenty_kills() {
    if let Some(year) = year() {
        check(&year, "24h", 20, [336_776, 8255, 219_240, 2687, 6149, 393_726]);
    }
}

#[test]
fn the_year_with_nothing_late_has_the_right_answer_too() {
    if let Some(year) = year() {
        check(&year, "400d", 20, [336_776, 8255, 0, 9257, 21_278, 1_476_801]);
    }
}
