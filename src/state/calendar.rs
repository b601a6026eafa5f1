//! An in-memory priority queue for times: unsorted buckets, of which only the first is ever sorted.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use forebay_value::Time;

/// A bucket spans about a second.
const BUCKET_BITS: u32 = 20;

/// An entry's place in a queue. The serial number makes it unique within its key group.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Rank {
    pub time: Time,
    pub tie: [u64; 3],
    pub serial: u64,
}

struct Bucket {
    earliest: Time,
    entries: Vec<u32>,
}

/// Orders entry numbers. Their ranks are looked up when their bucket opens.
#[derive(Default)]
pub(crate) struct Calendar {
    closed: BTreeMap<i64, Bucket>,
    /// The last bucket opened. All entries up to it are in `sorted` or `added`.
    opened: Option<i64>,
    /// Latest first.
    sorted: Vec<(Rank, u32)>,
    added: BinaryHeap<Reverse<(Rank, u32)>>,
}

impl Calendar {
    #[inline]
    pub fn push(&mut self, rank: Rank, entry: u32) {
        let number = rank.time.micros() >> BUCKET_BITS;
        if self.opened.is_some_and(|opened| number <= opened) && self.first_open().is_some() {
            return self.added.push(Reverse((rank, entry)));
        }
        let empty = || Bucket { earliest: rank.time, entries: Vec::new() };
        let bucket = self.closed.entry(number).or_insert_with(empty);
        bucket.earliest = bucket.earliest.min(rank.time);
        bucket.entries.push(entry);
    }

    #[inline]
    fn first_open(&self) -> Option<&(Rank, u32)> {
        match (self.sorted.last(), self.added.peek()) {
            (Some(sorted), Some(Reverse(added))) => Some(sorted.min(added)),
            (sorted, added) => sorted.or(added.map(|added| &added.0)),
        }
    }

    pub fn earliest(&self) -> Option<Time> {
        let closed = || self.closed.first_key_value().map(|(_, bucket)| bucket.earliest);
        self.first_open().map(|(rank, _)| rank.time).or_else(closed)
    }

    /// The first rank, if its time is at most `limit`.
    #[inline]
    pub fn peek(&mut self, limit: Time, rank_of: impl Fn(u32) -> Option<Rank>) -> Option<Rank> {
        if self.first_open().is_none() {
            let first = self.closed.first_entry().filter(|first| first.get().earliest <= limit)?;
            self.opened = Some(*first.key());
            let entries = first.remove().entries.into_iter();
            self.sorted = entries.filter_map(|entry| Some((rank_of(entry)?, entry))).collect();
            self.sorted.sort_unstable_by(|(left, _), (right, _)| right.cmp(left));
        }
        self.first_open().map(|(rank, _)| *rank).filter(|rank| rank.time <= limit)
    }

    /// The entry that `peek` has just shown.
    pub fn first(&self) -> Option<u32> {
        self.first_open().map(|(_, entry)| *entry)
    }

    /// Takes the entry that `peek` has just shown.
    #[inline]
    pub fn pop(&mut self) -> Option<u32> {
        let (_, first) = *self.first_open()?;
        if self.sorted.pop_if(|(_, entry)| *entry == first).is_none() {
            self.added.pop();
        }
        Some(first)
    }

    /// Entries that come soon, in no exact order.
    pub fn upcoming(&self) -> impl Iterator<Item = u32> {
        let sorted = self.sorted.iter().rev().map(|(_, entry)| *entry);
        sorted.chain(self.closed.values().flat_map(|bucket| bucket.entries.iter().copied()))
    }

    pub fn memory(&self) -> usize {
        let open = self.sorted.capacity() + self.added.capacity();
        open * size_of::<(Rank, u32)>() + self.closed.len() * 96
    }
}
