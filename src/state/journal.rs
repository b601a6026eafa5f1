//! A table's rows that are newer than the LSM store, as a chain of sections in commits.
//!
//! Appending a changed row here costs a fraction of an LSM write, so rows reach the LSM only
//! when a cache spills. A spill takes all of a table's rows and so empties its journal.

use std::ops::Range;
use std::sync::Mutex;

use forebay_store::{Objects, Rows};
use forebay_value::put_varint;

use super::frame::{put_bytes, put_frame, take_frame, take_number};
use super::shards::Shards;
use crate::commit::draft::{Draft, LongBlob};
use crate::commit::manifest::{Section, TableRecord};
use crate::runtime::shared::lock;
use crate::{Error, Result};

/// Beyond this many sections the newest are merged, which bounds files and manifest size.
const MOST_SECTIONS: usize = 16;

/// A longer section goes to disk as it is made, and takes no memory.
const MOST_HELD: usize = 256 << 10;

/// Where one worker's state is kept.
#[derive(Clone)]
pub(crate) struct Backing {
    pub objects: Objects,
    pub store: Shards,
    pub groups: Range<u16>,
    /// Bytes that all of this worker's caches may hold together.
    pub budget: usize,
}

/// A cache that the worker commits, and spills when memory runs short.
pub(crate) trait Durable {
    /// An estimate of the bytes held. Called once a round.
    fn memory(&mut self) -> usize;
    fn spill(&mut self) -> Result<()>;
    fn commit(&mut self, draft: &Mutex<Draft>) -> Result<()>;
}

/// Rows on their way into a section. An empty value deletes.
#[derive(Default)]
pub(crate) struct Changes {
    bytes: Vec<u8>,
    count: u64,
    /// The rows before `bytes`, if they were too many to hold.
    written: Option<LongBlob>,
    must_be_held: bool,
}

impl Changes {
    #[inline]
    pub fn put(
        &mut self,
        group: u16,
        key: &[u8],
        value: impl FnOnce(&mut Vec<u8>) -> Result<()>,
    ) -> Result<()> {
        self.count += 1;
        put_varint(&mut self.bytes, u64::from(group));
        put_bytes(&mut self.bytes, key);
        put_frame(&mut self.bytes, value)
    }

    pub fn count(&self) -> usize {
        self.count as usize
    }

    pub fn memory(&self) -> usize {
        self.bytes.len()
    }
}

pub(crate) struct Journal {
    pub table: u32,
    pub backing: Backing,
    pub record: TableRecord,
}

impl Journal {
    /// This worker's share of a stored table, whatever worker count wrote it.
    pub fn new(table: u32, backing: Backing, mut record: TableRecord) -> Self {
        let own = &backing.groups;
        record.sections.retain_mut(|section| {
            let groups = &mut section.groups;
            *groups = groups.start.max(own.start)..groups.end.min(own.end);
            groups.start < groups.end
        });
        Self { table, backing, record }
    }

    /// Presents every row, oldest first.
    pub fn replay(&self, mut row: impl FnMut(u16, &[u8], &[u8]) -> Result<()>) -> Result<()> {
        let mut sections = self.record.sections.iter();
        sections.try_for_each(|section| self.replay_section(section, &mut row))
    }

    fn replay_section(
        &self,
        section: &Section,
        row: &mut impl FnMut(u16, &[u8], &[u8]) -> Result<()>,
    ) -> Result<()> {
        let bytes = section.blob.read(&self.backing.objects)?;
        let mut rest = &bytes[..];
        while !rest.is_empty() {
            let group = u16::try_from(take_number(&mut rest)?).map_err(Error::state)?;
            let (key, value) = (take_frame(&mut rest)?, take_frame(&mut rest)?);
            if section.groups.contains(&group) {
                row(group, key, value)?;
            }
        }
        Ok(())
    }

    /// Whether `more` records would leave mostly outdated ones, given `live` rows to keep.
    pub fn is_wasteful(&self, more: usize, live: usize, slack: usize) -> bool {
        let held: u64 = self.record.sections.iter().map(|section| section.rows).sum();
        held as usize + more > 3 * live + slack
    }

    pub fn clear(&mut self) {
        self.record.sections.clear();
    }

    /// Sends the rows so far to disk, once they are many. About `rows` will come in all.
    #[inline]
    pub fn unload(&self, changes: &mut Changes, rows: usize, draft: &Mutex<Draft>) -> Result<()> {
        if changes.bytes.len() < MOST_HELD.min(self.backing.budget / 8) || changes.must_be_held {
            return Ok(());
        }
        // Older sections that are merged in must come first.
        if changes.written.is_none() && self.record.sections.len() < MOST_SECTIONS {
            changes.written = Draft::begin_blob(draft, &self.backing.objects)?;
        }
        if let Some(blob) = &mut changes.written {
            blob.write(&changes.bytes)?;
            changes.bytes.clear();
        } else {
            // Growing by doubling would copy them all.
            let guess = (changes.bytes.len() / changes.count().max(1)).saturating_mul(rows);
            // The first rows may be far larger than the rest.
            changes.bytes.reserve(guess.min(self.backing.budget) / 8 * 9);
            changes.must_be_held = true;
        }
        Ok(())
    }

    /// Adds `changes` to the chain, and the chain to the commit.
    pub fn commit(&mut self, mut changes: Changes, draft: &Mutex<Draft>) -> Result<()> {
        if changes.count > 0 {
            if self.record.sections.len() >= MOST_SECTIONS {
                changes = self.merge_newest(changes)?;
            }
            let blob = match changes.written {
                Some(mut blob) => blob.write(&changes.bytes).map(|()| blob.end(draft))?,
                None => Draft::add_blob(draft, changes.bytes),
            };
            let groups = self.backing.groups.clone();
            self.record.sections.push(Section { blob, rows: changes.count, groups });
        }
        lock(draft).add_table(self.table, &self.record);
        Ok(())
    }

    /// Takes in the newest sections of like size, so each row is copied a logarithmic number of times.
    fn merge_newest(&mut self, changes: Changes) -> Result<Changes> {
        let sections = &mut self.record.sections;
        let mut first = sections.len() - 1;
        let mut rows = changes.count + sections[first].rows;
        while first > 0 && sections[first - 1].rows <= rows {
            first -= 1;
            rows += sections[first].rows;
        }
        let mut merged = Changes::default();
        for section in sections.split_off(first) {
            self.replay_section(&section, &mut |group, key, value| {
                merged.put(group, key, |out| {
                    out.extend_from_slice(value);
                    Ok(())
                })
            })?;
        }
        merged.bytes.extend_from_slice(&changes.bytes);
        merged.count += changes.count;
        Ok(merged)
    }

    pub fn spiller(&self) -> Spiller<'_> {
        let rows = (0..self.backing.store.count()).map(|_| Rows::default()).collect();
        Spiller { journal: self, rows, key: Vec::new() }
    }
}

/// Writes a table's rows to the LSM store, in bounded batches.
pub(crate) struct Spiller<'a> {
    journal: &'a Journal,
    /// For each shard.
    rows: Vec<Rows>,
    key: Vec<u8>,
}

impl Spiller<'_> {
    /// An empty value deletes.
    pub fn put(&mut self, group: u16, key: &[u8], value: &[u8]) -> Result<()> {
        super::key::store_key(&mut self.key, group, self.journal.table, key);
        let rows = &mut self.rows[self.journal.backing.store.index_of(group)];
        if value.is_empty() {
            rows.delete(&self.key);
        } else {
            rows.put(&self.key, value);
        }
        if rows.bytes() >= 256 << 10 { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        for (shard, rows) in self.rows.iter_mut().enumerate().filter(|(_, rows)| !rows.is_empty()) {
            self.journal.backing.store.write(shard, rows)?;
            rows.clear();
        }
        Ok(())
    }
}

/// Reads the rows that the LSM store holds for one group of a table, in key order.
pub(crate) struct GroupScan {
    scan: forebay_store::Scan,
    prefix: usize,
}

impl GroupScan {
    pub fn new(journal: &Journal, group: u16, start: &[u8]) -> Result<Self> {
        let (mut from, until) = super::key::store_range(group, journal.table);
        let prefix = from.len();
        from.extend_from_slice(start);
        let scan = journal.backing.store.scan(group, &from, &until)?;
        Ok(Self { scan, prefix })
    }

    pub fn next(&mut self) -> Result<Option<(forebay_store::Bytes, forebay_store::Bytes)>> {
        let row = self.scan.next().map_err(Error::state)?;
        Ok(row.map(|(key, value)| (key.slice(self.prefix..), value)))
    }
}

/// A running mean of heap bytes per entry, from a sample: weighing every change would cost too much.
#[derive(Default)]
pub(crate) struct Scale {
    mean: f64,
    samples: u32,
    position: u64,
    /// Bytes of weighing still to be paid off, so that huge values are weighed less often.
    debt: usize,
}

impl Scale {
    /// Weighs a few of `count` entries, and estimates them all.
    pub fn estimate(&mut self, count: usize, mut weigh: impl FnMut(usize) -> usize) -> usize {
        self.debt = self.debt.saturating_sub(32 << 10);
        for _ in 0..count.min(8) {
            if self.debt > 256 << 10 {
                break;
            }
            self.position = self.position.wrapping_add(0x9E37_79B9_7F4A_7C15);
            let weight = weigh(((u128::from(self.position) * count as u128) >> 64) as usize);
            self.debt += weight;
            self.samples = (self.samples + 1).min(count.min(128) as u32);
            self.mean += (weight as f64 - self.mean) / f64::from(self.samples);
        }
        (self.mean * count as f64) as usize
    }
}
