//! The rows that are not yet in a table, by hash and in order. Their bytes are the memtable's own.

use super::filter::hash;
use crate::rows::Row;
use bytes::Bytes;
use hashbrown::HashTable;
use std::{cmp::Reverse, collections::VecDeque, sync::Arc};

#[derive(Default)]
pub(super) struct Recent {
    batches: VecDeque<Arc<Batch>>,
    /// How many batches were dropped from the front. It wraps, as do the numbers in `Place`.
    dropped: u32,
    places: HashTable<Place>,
}

#[derive(Clone, Copy)]
struct Place {
    hash: u64,
    batch: u32,
    offset: u32,
}

pub(super) struct Batch {
    /// SlateDB's number for the write.
    sequence: u64,
    pub packed: Bytes,
    /// Where the rows start, in order of key, and the later of two changes first.
    sorted: Vec<u32>,
}

impl Batch {
    pub fn new(sequence: u64, packed: Bytes) -> Self {
        let order = |row: Row| (&packed[row.key], Reverse(row.whole.start as u32));
        let mut rows: Vec<_> = Row::all(&packed).map(order).collect();
        rows.sort_unstable();
        let sorted = rows.iter().map(|(_, start)| start.0).collect();
        Self { sequence, packed, sorted }
    }

    pub fn sorted_row(&self, nth: usize) -> Option<Row> {
        Row::at(&self.packed, *self.sorted.get(nth)? as usize)
    }

    pub fn rows_before(&self, key: &[u8]) -> usize {
        self.sorted.partition_point(|start| {
            Row::at(&self.packed, *start as usize).is_some_and(|row| self.packed[row.key] < *key)
        })
    }
}

impl Recent {
    pub fn newest_first(&self) -> impl Iterator<Item = &Arc<Batch>> {
        self.batches.iter().rev()
    }

    pub fn add(&mut self, added: Batch) {
        let packed = added.packed.clone();
        let batch = self.dropped.wrapping_add(self.batches.len() as u32);
        self.batches.push_back(Arc::new(added));
        for row in Row::all(&packed) {
            let key = &packed[row.key];
            let new = Place { hash: hash(key), batch, offset: row.whole.start as u32 };
            let same = |old: &Place| old.row(&self.batches, self.dropped, new.hash, key).is_some();
            self.places.entry(new.hash, same, |place| place.hash).insert(new);
        }
    }

    /// The key's last change, if it is recent: a value, or `None` for a delete.
    pub fn get(&self, hash: u64, key: &[u8]) -> Option<Option<Bytes>> {
        let mut places = self.places.iter_hash(hash);
        let (packed, row) = places.find_map(|at| at.row(&self.batches, self.dropped, hash, key))?;
        Some(row.value.map(|value| packed.slice(value)))
    }

    pub fn forget_through(&mut self, sequence: u64) {
        let count = self.batches.partition_point(|batch| batch.sequence <= sequence);
        if count > 0 {
            self.places.retain(|place| place.batch.wrapping_sub(self.dropped) as usize >= count);
            self.batches.drain(..count);
            self.dropped = self.dropped.wrapping_add(count as u32);
        }
    }
}

impl Place {
    /// The row here, if it has this key.
    fn row<'a>(
        &self,
        batches: &'a VecDeque<Arc<Batch>>,
        dropped: u32,
        hash: u64,
        key: &[u8],
    ) -> Option<(&'a Bytes, Row)> {
        if self.hash != hash {
            return None;
        }
        let packed = &batches.get(self.batch.wrapping_sub(dropped) as usize)?.packed;
        let row = Row::at(packed, self.offset as usize)?;
        (packed[row.key.clone()] == *key).then_some((packed, row))
    }
}
