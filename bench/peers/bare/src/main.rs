//! `totals` as a plain loop: one thread, Forebay's parser and allocator, and no durability.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, BufWriter, Write};
use std::path::PathBuf;

use anyhow::{Context, Result};
use compact_str::CompactString;
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[derive(Deserialize)]
#[expect(dead_code, reason = "every contender parses every field")]
struct Event {
    id: i64,
    time: forebay_value::Time,
    user: CompactString,
    item: Option<CompactString>,
    amount: i64,
}

#[derive(Serialize)]
struct Total<'a> {
    user: &'a str,
    count: u64,
    sum: i64,
}

fn main() -> Result<()> {
    let mut args = pico_args::Arguments::from_env();
    let input: PathBuf = args.value_from_str("--input")?;
    let results = args.value_from_str::<_, PathBuf>("--output")?.join("results");

    let file = File::open(&input).with_context(|| format!("cannot open {}", input.display()))?;
    let mut reader = BufReader::with_capacity(1 << 18, file);
    let mut totals = foldhash::HashMap::<CompactString, (u64, i64)>::default();
    let mut line = String::new();
    while reader.read_line(&mut line)? > 0 {
        let event: Event = serde_json::from_str(&line)?;
        let (count, sum) = totals.entry(event.user).or_default();
        *count += 1;
        *sum += event.amount;
        line.clear();
    }

    fs::create_dir_all(&results)?;
    let mut out = BufWriter::with_capacity(1 << 18, File::create(results.join("totals.jsonl"))?);
    for (user, &(count, sum)) in &totals {
        serde_json::to_writer(&mut out, &Total { user, count, sum })?;
        out.write_all(b"\n")?;
    }
    // Freeing a million keys is no part of the work.
    std::mem::forget(totals);
    Ok(out.flush()?)
}
