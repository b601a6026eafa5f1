//! The rows of one checkpoint, for a reader beside the job. It starts no thread and writes nothing.

use super::filter::{self, Line};
use super::table::{Source, Table};
use super::{Call, Cursor, Probe, Runs, block};
use crate::ledger::{Ledger, table_object};
use crate::lsm::{Health, open_frozen};
use crate::{Checkpoint, Error, Objects, Scan};
use slatedb::manifest::SsTableHandle;
use std::collections::BTreeMap;
use std::sync::Arc;

/// A table ends with where its description starts, and its format's number.
const TRAILER: u64 = 10;
const FORMAT: u16 = 2;

/// A checkpoint that is open for reading.
pub struct Snapshot {
    source: Arc<Source>,
    runs: Arc<Runs>,
    /// By the name of its object.
    tables: BTreeMap<String, SsTableHandle>,
}

impl Snapshot {
    /// `memory` bounds the indexes and filters that it keeps.
    pub fn open(objects: &Objects, checkpoint: &Checkpoint, memory: usize) -> Result<Self, Error> {
        let (manifest, indexes) = open_frozen(objects, checkpoint)?;
        let named =
            |table: &SsTableHandle| (table_object(&table.id.value().to_string()), table.clone());
        Ok(Self {
            source: Arc::new(Source { objects: objects.clone(), indexes }),
            runs: Arc::new(Runs::default().changed_to(&manifest, memory)),
            tables: manifest.all_sst_views().map(|view| named(&view.sst)).collect(),
        })
    }

    /// The objects that hold its rows.
    pub fn tables(&self) -> impl Iterator<Item = &str> {
        self.tables.keys().map(String::as_str)
    }

    /// The value of one key.
    pub fn get(&self, key: &[u8]) -> Result<Option<Vec<u8>>, Error> {
        let (hash, mut value) = (filter::hash(key), None);
        let mut probe = [Probe { bits: Line::of(hash), hash, key, position: 0, settled: false }];
        let mut found = |_: usize, row: &[u8]| value = Some(row.to_vec());
        let mut call = Call { passed: Vec::new(), block: Vec::new(), found: &mut found };
        for run in &self.runs.runs {
            let later = &run[run.partition_point(|span| *span.last < *key)..];
            for span in later.iter().take_while(|span| *span.first <= *key) {
                if !probe[0].settled {
                    span.table.look_up(&self.source, &mut probe, &mut call)?;
                }
            }
        }
        Ok(value)
    }

    /// The rows from `from` up to but not including `until`.
    pub fn scan(&self, from: &[u8], until: &[u8]) -> Result<Scan, Error> {
        let mut cursors = Vec::new();
        for run in 0..self.runs.runs.len() {
            cursors.extend(Cursor::in_run(&self.source, &self.runs, run, &(from..until))?);
        }
        Ok(Scan::new(cursors, until, &Health::default(), Ledger::new(&self.source.objects).pin()))
    }

    /// Checks every checksum in one of its [`tables`](Self::tables), and gives the table's size.
    pub fn verify(&self, name: &str) -> Result<u64, Error> {
        let Some(handle) = self.tables.get(name) else { return Ok(0) };
        let (table, info, mut buffer) = (Table::new(handle), &handle.info, Vec::new());
        let (reader, mut end) = (table.reader(&self.source)?, 0);
        for (start, length) in [
            (info.filter_offset, info.filter_len),
            (info.index_offset, info.index_len),
            (info.stats_offset, info.stats_len),
        ] {
            if length > 0 {
                block::read(&reader, start..start + length, &mut buffer)?;
                end = end.max(start + length);
            }
        }
        let trailer = reader.size.saturating_sub(TRAILER);
        block::read(&reader, end..trailer, &mut buffer)?;
        reader.read(trailer..reader.size, &mut buffer)?;
        if buffer != [&end.to_be_bytes()[..], &FORMAT.to_be_bytes()].concat() {
            return Err(reader.damaged("its last bytes have changed"));
        }
        let index = table.index(&self.source)?;
        (0..index.len()).try_for_each(|nth| block::read(&reader, index.place(nth), &mut buffer))?;
        Ok(reader.size)
    }
}
