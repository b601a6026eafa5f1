//! Rows in order of key: the cursors of one snapshot, merged so that the newest row of a key wins.

use crate::{Error, ledger::Pin, lsm::Health, read::Cursor};
use bytes::{Bytes, BytesMut};
use std::cmp::Ordering;
use std::collections::binary_heap::{BinaryHeap, PeekMut};

/// Rows are handed out of shared allocations of this size.
const ARENA: usize = 4096;

/// A snapshot of a range of rows. Until it ends or is dropped, it keeps its tables on disk, and in
/// memory one block of each run and the rows of its range that were not yet in a table.
pub struct Scan(Option<Box<Merge>>);

struct Merge {
    heads: BinaryHeap<Head>,
    until: Vec<u8>,
    /// The last key given out or found deleted. No key is empty.
    settled: Vec<u8>,
    arena: BytesMut,
    health: Health,
    _pin: Pin,
}

struct Head {
    cursor: Box<Cursor>,
    age: usize,
}

impl Scan {
    pub(crate) fn empty() -> Self {
        Self(None)
    }

    /// Takes cursors from newest to oldest, each on its first row.
    pub(crate) fn new(cursors: Vec<Cursor>, until: &[u8], health: &Health, pin: Pin) -> Self {
        let heads = cursors.into_iter().map(Box::new).zip(0..);
        Self(Some(Box::new(Merge {
            heads: heads.map(|(cursor, age)| Head { cursor, age }).collect(),
            until: until.to_vec(),
            settled: Vec::new(),
            arena: BytesMut::with_capacity(ARENA),
            health: health.clone(),
            _pin: pin,
        })))
    }

    /// The next key and value.
    #[expect(clippy::should_implement_trait, reason = "the error belongs outside the option")]
    pub fn next(&mut self) -> Result<Option<(Bytes, Bytes)>, Error> {
        let Some(merge) = &mut self.0 else {
            return Ok(None);
        };
        merge.health.check()?;
        let row = merge.next().map_err(|error| merge.health.fail(error))?;
        if row.is_none() {
            self.0 = None;
        }
        Ok(row)
    }
}

impl Merge {
    fn next(&mut self) -> Result<Option<(Bytes, Bytes)>, Error> {
        let mut row = None;
        while row.is_none()
            && let Some(mut head) = self.heads.peek_mut()
            && *head.cursor.key() < *self.until
        {
            let key = head.cursor.key();
            if *key != *self.settled {
                key.clone_into(&mut self.settled);
                row = head.cursor.value().map(|value| {
                    self.arena.reserve(key.len() + value.len());
                    self.arena.extend_from_slice(key);
                    self.arena.extend_from_slice(value);
                    (self.arena.split_to(key.len()).freeze(), self.arena.split().freeze())
                });
            }
            if !head.cursor.advance()? {
                PeekMut::pop(head);
            }
        }
        Ok(row)
    }
}

/// Reversed, so that the heap gives the least key, and of equal keys the newest.
impl Ord for Head {
    fn cmp(&self, other: &Self) -> Ordering {
        (other.cursor.key(), other.age).cmp(&(self.cursor.key(), self.age))
    }
}

impl PartialOrd for Head {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head {
    fn eq(&self, other: &Self) -> bool {
        self.age == other.age
    }
}

impl Eq for Head {}
