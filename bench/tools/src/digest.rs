//! A digest of JSON Lines rows in constant memory. It ignores the order of files, rows and
//! fields, and how a time is spelled. A lost, doubled or changed row changes it.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::path::Path;

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Map, Value};

pub fn run(args: pico_args::Arguments) -> Result<()> {
    let (mut rows, mut digest) = (0u64, 0u64);
    for path in args.finish() {
        let path = Path::new(&path);
        let file = File::open(path).with_context(|| format!("cannot open {}", path.display()))?;
        for (index, line) in BufReader::with_capacity(1 << 20, file).lines().enumerate() {
            let row = serde_json::from_str(&line?)
                .with_context(|| format!("{}:{}: not a JSON object", path.display(), index + 1))?;
            rows += 1;
            // A sum, since under exclusive or a pair of repeats would cancel.
            digest = digest.wrapping_add(hash_row(&row));
        }
    }
    println!("{rows} {digest:016x}");
    Ok(())
}

fn hash_row(row: &Map<String, Value>) -> u64 {
    let mut hasher = DefaultHasher::new();
    // The map is sorted by name.
    for (name, value) in row {
        name.hash(&mut hasher);
        match as_time(value) {
            Some(time) => time.as_nanosecond().hash(&mut hasher),
            None => value.hash(&mut hasher),
        }
    }
    hasher.finish()
}

fn as_time(value: &Value) -> Option<Timestamp> {
    let text = value.as_str()?;
    // A failed parse is slow, and most text is plainly no time.
    text.starts_with(|first: char| first.is_ascii_digit()).then(|| text.parse().ok())?
}
