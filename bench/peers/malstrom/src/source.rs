//! The input file as one byte range per worker, with its position in each snapshot.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

use anyhow::Result;
use compact_str::CompactString;
use indexmap::IndexSet;
use malstrom::keyed::partitioners::rendezvous_select;
use malstrom::sources::{StatefulSourceImpl, StatefulSourcePartition};
use serde::Deserialize;

use crate::{FLAGS, or_exit};

#[derive(Deserialize)]
#[expect(dead_code, reason = "every contender parses every field")]
struct Event {
    id: i64,
    time: forebay_value::Time,
    user: CompactString,
    item: Option<CompactString>,
    amount: i64,
}

pub struct Events;

impl StatefulSourceImpl<(CompactString, i64), i64> for Events {
    type Part = u64;
    type PartitionState = u64;
    type SourcePartition = Range;

    /// Malstrom places a part by its hash, so pick names that land one on each worker.
    fn list_parts(&self) -> Vec<u64> {
        let workers: IndexSet<u64> = (0..FLAGS.workers).collect();
        let name_for = |&worker: &u64| {
            (worker..)
                .step_by(workers.len())
                .find(|name| rendezvous_select(name, &workers) == worker)
        };
        workers.iter().filter_map(name_for).collect()
    }

    fn build_part(&mut self, name: &u64, position: Option<u64>) -> Range {
        or_exit(Range::open(name % FLAGS.workers, position))
    }
}

pub struct Range {
    reader: BufReader<File>,
    line: String,
    position: u64,
    end: u64,
}

impl Range {
    fn open(index: u64, position: Option<u64>) -> Result<Self> {
        let file = File::open(&FLAGS.input)?;
        let length = file.metadata()?.len();
        let mut reader = BufReader::with_capacity(1 << 18, file);
        let mut boundary = |index: u64| -> Result<u64> {
            let near = length * index / FLAGS.workers;
            if near == 0 {
                return Ok(0);
            }
            reader.seek(SeekFrom::Start(near))?;
            Ok(near + reader.skip_until(b'\n')? as u64)
        };
        let position = position.unwrap_or(boundary(index)?);
        let end = boundary(index + 1)?;
        reader.seek(SeekFrom::Start(position))?;
        Ok(Self { reader, line: String::new(), position, end })
    }
}

impl StatefulSourcePartition<(CompactString, i64), i64> for Range {
    type PartitionState = u64;

    fn poll(&mut self) -> Option<((CompactString, i64), i64)> {
        if self.is_finished() {
            return None;
        }
        self.line.clear();
        self.position += or_exit(self.reader.read_line(&mut self.line)) as u64;
        let event: Event = or_exit(serde_json::from_str(&self.line));
        // Only what the totals need crosses to the other worker.
        Some(((event.user, event.amount), event.time.millis()))
    }

    fn is_finished(&mut self) -> bool {
        self.position >= self.end
    }

    fn snapshot(&self) -> u64 {
        self.position
    }

    fn collect(self) -> u64 {
        self.position
    }
}
