//! A source's partitions, from the positions that each kind of source stores.

use forebay_value::Time;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::commit::manifest::Progress;
use crate::connectors::backfill::HISTORY;

/// How far a partition is read.
#[derive(Serialize)]
#[allow(missing_docs)]
pub struct PartitionStatus {
    pub name: String,
    pub position: Position,
    pub mark: Option<Time>,
    pub holds_watermark: bool,
    /// By the wall clock.
    pub last_record_at: Option<Time>,
}

/// A place in a partition, in its source's terms.
#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Position {
    File { lines: u64, bytes: u64, size: u64 },
    Kafka { next_offset: u64 },
    Own { records: u64, position: Value },
}

/// The parts of the stored positions that are shown.
#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Own(Vec<OwnPartition>),
    Files { files: Vec<(FileEntry, Value)> },
    Kafka { topic: String, partitions: Vec<KafkaPlace> },
    Backfill { history: Value, live: Value },
}

#[derive(Deserialize)]
struct OwnPartition {
    name: String,
    records: u64,
    position: Vec<Value>,
}

#[derive(Deserialize)]
struct FileEntry {
    file: u32,
    name: String,
    stamp: FileStamp,
    cursor: FileCursor,
    is_done: bool,
    read_on_disk: u64,
    absences: u32,
}

#[derive(Deserialize)]
struct FileStamp {
    size: u64,
}

#[derive(Deserialize)]
struct FileCursor {
    lines: u64,
}

#[derive(Deserialize)]
struct KafkaPlace {
    next: u64,
}

/// Each partition's number, name and position.
fn places(stored: &Value) -> Vec<(u32, String, Position)> {
    match Stored::deserialize(stored) {
        Ok(Stored::Own(partitions)) => {
            let place = |(number, OwnPartition { name, records, mut position })| {
                (number, name, Position::Own { records, position: position.pop().into() })
            };
            (0..).zip(partitions).map(place).collect()
        }
        Ok(Stored::Files { files }) => {
            let present = files.into_iter().filter(|(entry, _)| entry.absences == 0);
            let place = |(entry, _): (FileEntry, Value)| {
                let size = entry.stamp.size.max(entry.read_on_disk);
                let bytes = if entry.is_done { size } else { entry.read_on_disk };
                (entry.file, entry.name, Position::File { lines: entry.cursor.lines, bytes, size })
            };
            present.map(place).collect()
        }
        Ok(Stored::Kafka { topic, partitions }) => {
            let place = |(number, KafkaPlace { next })| {
                (number, format!("{topic}/{number}"), Position::Kafka { next_offset: next })
            };
            (0..).zip(partitions).map(place).collect()
        }
        Ok(Stored::Backfill { history, live }) => {
            let history = places(&history).into_iter();
            history
                .map(|(number, name, at)| (number | HISTORY, name, at))
                .chain(places(&live))
                .collect()
        }
        Err(_) => Vec::new(),
    }
}

pub(super) fn partitions(progress: &Progress) -> Vec<PartitionStatus> {
    let status = |(number, name, position)| {
        let marked = progress.marks.as_ref().and_then(|marks| marks.partition(number));
        PartitionStatus {
            name,
            position,
            mark: marked.map(|it| it.mark).filter(|mark| *mark != Time::MIN),
            holds_watermark: marked.is_some_and(|it| it.holds),
            last_record_at: marked.and_then(|it| it.heard_at),
        }
    };
    progress.positions.iter().flat_map(places).map(status).collect()
}
