//! A write-back cache's bookkeeping: which key has which slot, and what each slot owes to disk.
//!
//! The typed values live beside it, in [`Cells`]. Slots are only added; a sweep or a spill
//! renumbers them, between calls.

use std::sync::Mutex;

use forebay_value::key_to_text;

use super::journal::{Changes, Journal, Scale};
use super::key::{Key, KeyBytes, store_key};
use super::prefetch::prefetch;
use crate::commit::draft::Draft;
use crate::watch::counters::count;
use crate::{Error, Result};

/// Changed since the last commit.
const DIRTY: u8 = 1;
/// The journal's last word on this row must be kept.
const JOURNALED: u8 = 2;
/// The LSM store may hold a row for this key.
const STORED: u8 = 4;

/// How many keys ahead of a lookup its memory is asked for.
const LEAD: usize = 16;

const FIRST_SWEEP: usize = 4096;

/// The typed values of a table, by slot.
pub(crate) trait Cells {
    fn is_empty(&mut self, slot: usize) -> bool;
    fn encode(&mut self, slot: usize, out: &mut Vec<u8>) -> Result<()>;
    /// Replaces the slot's value. No bytes means no value.
    fn decode(&mut self, slot: usize, bytes: &[u8]) -> Result<()>;
    /// Keeps the flagged slots, closing the gaps. Slots beyond `keep` go.
    fn retain(&mut self, keep: &[bool]);
    /// The bytes that a slot takes, inline and on the heap.
    fn weigh(&mut self, slot: usize) -> usize;
}

/// Aligned, so that a lookup touches one cache line of it.
#[repr(align(32))]
struct Slot {
    bytes: KeyBytes,
    tag: u32,
    group: u16,
    flags: u8,
}

pub(crate) struct Table {
    pub journal: Journal,
    slots: Vec<Slot>,
    /// Open addressing: a key's tag in the high half, and its slot plus one in the low.
    index: Vec<u64>,
    dirty: Vec<u32>,
    journaled: usize,
    next_sweep: usize,
    scale: Scale,
    /// How often rows were written to the LSM store, which outdates scans begun before.
    pub spills: u64,
}

impl Table {
    pub fn new(journal: Journal) -> Self {
        Self {
            journal,
            slots: Vec::new(),
            index: vec![0; 16],
            dirty: Vec::new(),
            journaled: 0,
            next_sweep: FIRST_SWEEP,
            scale: Scale::default(),
            spills: 0,
        }
    }

    /// Loads the rows of the journal. Those of the LSM store are read on demand.
    pub fn restore(&mut self, cells: &mut impl Cells) -> Result<()> {
        let old = &self.journal;
        let journal = Journal::new(old.table, old.backing.clone(), old.record.clone());
        let stored = if journal.record.spilled { STORED } else { 0 };
        journal.replay(|group, bytes, value| {
            let key = Key::in_group(group, bytes);
            let slot = self.find(&key).unwrap_or_else(|| self.insert(&key));
            let needed = !value.is_empty() || stored != 0;
            self.slots[slot].flags = stored | if needed { JOURNALED } else { 0 };
            cells.decode(slot, value).map_err(|error| self.unreadable(slot, error))
        })?;
        self.journaled = self.slots.iter().filter(|slot| slot.flags & JOURNALED != 0).count();
        Ok(())
    }

    pub fn len(&self) -> usize {
        self.slots.len()
    }

    /// Whether a lookup is likely to wait for memory or for the store. A round's events push all
    /// but a small table out of the processor's cache.
    pub fn is_large(&self) -> bool {
        self.slots.len() > 1024 || self.journal.record.spilled
    }

    #[inline]
    pub fn key(&self, slot: usize) -> Key {
        let Slot { bytes, tag, group, .. } = &self.slots[slot];
        Key { bytes: bytes.clone(), tag: *tag, group: *group }
    }

    #[inline]
    pub fn find(&self, key: &Key) -> Option<usize> {
        let mask = self.index.len() - 1;
        let mut position = key.tag as usize & mask;
        loop {
            let entry = self.index[position];
            if entry == 0 {
                return None;
            }
            if (entry >> 32) as u32 == key.tag {
                let number = (entry as u32 - 1) as usize;
                let slot = &self.slots[number];
                if slot.bytes == key.bytes && slot.group == key.group {
                    return Some(number);
                }
            }
            position = (position + 1) & mask;
        }
    }

    fn insert(&mut self, key: &Key) -> usize {
        if self.slots.len() * 2 >= self.index.len() {
            self.reindex(self.index.len() * 2);
        }
        let Key { bytes, tag, group } = key.clone();
        self.slots.push(Slot { bytes, tag, group, flags: 0 });
        place(&mut self.index, tag, self.slots.len() - 1);
        self.slots.len() - 1
    }

    fn reindex(&mut self, size: usize) {
        self.index = Vec::new();
        self.index = vec![0; size];
        for (number, slot) in self.slots.iter().enumerate() {
            place(&mut self.index, slot.tag, number);
        }
    }

    /// Gives each key a slot, fetching all misses from the store at once.
    pub fn resolve(
        &mut self,
        keys: &[Key],
        slots: &mut Vec<u32>,
        cells: &mut impl Cells,
    ) -> Result<()> {
        let first_new = self.slots.len();
        count(|counted| counted.lookups += keys.len() as u64);
        // Each key's place in the index is asked for first, then its slot, and then it is looked up.
        for lead in 0..keys.len() + 2 * LEAD {
            let behind = |distance| keys.get(lead.wrapping_sub(distance));
            let entry = |key: &Key| &self.index[key.tag as usize & (self.index.len() - 1)];
            behind(0).map(entry).into_iter().for_each(prefetch);
            if let Some(entry) = behind(LEAD).map(entry) {
                self.prefetch(&[(*entry as u32).wrapping_sub(1)]);
            }
            if let Some(key) = behind(2 * LEAD) {
                slots.push(self.find(key).unwrap_or_else(|| self.insert(key)) as u32);
            }
        }
        self.fetch(first_new, cells)
    }

    #[inline]
    pub fn prefetch(&self, slots: &[u32]) {
        slots.iter().filter_map(|slot| self.slots.get(*slot as usize)).for_each(prefetch);
    }

    pub fn resolve_one(&mut self, key: &Key, cells: &mut impl Cells) -> Result<usize> {
        count(|counted| counted.lookups += 1);
        if let Some(slot) = self.find(key) {
            return Ok(slot);
        }
        let slot = self.insert(key);
        self.fetch(slot, cells)?;
        Ok(slot)
    }

    /// A slot for a key whose stored value is known to be `row`, or is about to be replaced.
    pub fn adopt(&mut self, key: &Key, row: &[u8], cells: &mut impl Cells) -> Result<usize> {
        if let Some(slot) = self.find(key) {
            return Ok(slot);
        }
        let slot = self.insert(key);
        if self.journal.record.spilled {
            self.slots[slot].flags = STORED;
        }
        cells.decode(slot, row).map_err(|error| self.unreadable(slot, error))?;
        Ok(slot)
    }

    fn fetch(&mut self, first: usize, cells: &mut impl Cells) -> Result<()> {
        if !self.journal.record.spilled || first == self.slots.len() {
            return Ok(());
        }
        let (mut all, mut ends, mut key) = (Vec::new(), vec![0], Vec::new());
        for slot in &self.slots[first..] {
            store_key(&mut key, slot.group, self.journal.table, &slot.bytes);
            all.extend_from_slice(&key);
            ends.push(all.len());
        }
        let keys: Vec<&[u8]> = ends.windows(2).map(|ends| &all[ends[0]..ends[1]]).collect();
        count(|counted| counted.misses += keys.len() as u64);
        let mut failure = None;
        let mut found = |index: usize, row: &[u8]| {
            self.slots[first + index].flags = STORED;
            if let Err(error) = cells.decode(first + index, row) {
                failure = Some((first + index, error));
            }
        };
        self.journal.backing.store.get_many(&keys, &mut found)?;
        failure.map_or(Ok(()), |(slot, error)| Err(self.unreadable(slot, error)))
    }

    fn unreadable(&self, slot: usize, error: Error) -> Error {
        let key = key_to_text(&self.slots[slot].bytes);
        Error::state(format_args!(
            "the stored state of key {key} cannot be read: {error}. \
             If its type has changed, change it back or convert it with Job::migrate"
        ))
    }

    fn unwritable(slot: &Slot, error: Error) -> Error {
        error.at(format_args!("the state of key {} cannot be stored", key_to_text(&slot.bytes)))
    }

    #[inline]
    pub fn mark_dirty(&mut self, slot: usize) {
        let flags = &mut self.slots[slot].flags;
        if *flags & DIRTY == 0 {
            *flags |= DIRTY;
            self.dirty.push(slot as u32);
        }
    }

    pub fn memory(&mut self, cells: &mut impl Cells) -> usize {
        if self.slots.len() >= self.next_sweep {
            self.sweep(cells);
        }
        let slots = &self.slots;
        let weigh = |slot: usize| slots[slot].bytes.heap_size() + cells.weigh(slot);
        let values = self.scale.estimate(slots.len(), weigh);
        values + slots.len() * size_of::<Slot>() + self.index.len() * 8 + self.dirty.len() * 4
    }

    /// Frees the slots of keys that have no state and owe nothing.
    fn sweep(&mut self, cells: &mut impl Cells) {
        let wanted = |(number, slot): (usize, &Slot)| {
            slot.flags & (JOURNALED | STORED) != 0 || !cells.is_empty(number)
        };
        let keep: Vec<bool> = self.slots.iter().enumerate().map(wanted).collect();
        let kept = keep.iter().filter(|keep| **keep).count();
        if kept * 4 < keep.len() * 3 {
            cells.retain(&keep);
            let mut keep = keep.iter();
            self.slots.retain(|_| keep.next() == Some(&true));
            self.reindex((kept * 4).next_power_of_two().max(16));
            let slots = self.slots.iter().zip(0..);
            self.dirty =
                slots.filter(|(slot, _)| slot.flags & DIRTY != 0).map(|(_, n)| n).collect();
        }
        self.next_sweep = (self.slots.len() * 2).max(FIRST_SWEEP);
    }

    pub fn commit(&mut self, cells: &mut impl Cells, draft: &Mutex<Draft>) -> Result<()> {
        let dirty = self.dirty.len();
        // Starting afresh reads every slot, so it must wait for enough waste to pay for that.
        let slack = self.slots.len() / 8;
        let live = self.journaled.max(dirty);
        let mut afresh = self.journal.is_wasteful(dirty, live, slack);
        let mut changes = Changes::default();
        if !afresh {
            if dirty > slack {
                self.write(0..self.slots.len(), DIRTY, cells, (&mut changes, draft))?;
            } else {
                let numbers = self.dirty.clone().into_iter().map(|slot| slot as usize);
                self.write(numbers, DIRTY, cells, (&mut changes, draft))?;
            }
            afresh = self.journal.is_wasteful(changes.count(), self.journaled, slack);
        }
        if afresh || self.journaled == 0 {
            changes = Changes::default();
            self.journal.clear();
        }
        if afresh {
            for (number, slot) in self.slots.iter_mut().enumerate() {
                // With the old chain gone, there is nothing left for this deletion to hide.
                if slot.flags == DIRTY | JOURNALED && cells.is_empty(number) {
                    slot.flags = 0;
                    self.journaled -= 1;
                }
            }
            self.write(0..self.slots.len(), DIRTY | JOURNALED, cells, (&mut changes, draft))?;
        }
        self.dirty.clear();
        self.journal.commit(changes, draft)
    }

    fn write(
        &mut self,
        numbers: impl Iterator<Item = usize>,
        wanted: u8,
        cells: &mut impl Cells,
        (changes, draft): (&mut Changes, &Mutex<Draft>),
    ) -> Result<()> {
        let expected =
            if wanted == DIRTY { self.dirty.len() } else { self.journaled.max(self.dirty.len()) };
        for number in numbers {
            let slot = &mut self.slots[number];
            if slot.flags & wanted == 0 {
                continue;
            }
            self.journal.unload(changes, expected, draft)?;
            let was_needed = slot.flags & JOURNALED != 0;
            let needed = slot.flags & STORED != 0 || !cells.is_empty(number);
            if needed || was_needed {
                changes
                    .put(slot.group, &slot.bytes, |out| cells.encode(number, out))
                    .map_err(|error| Self::unwritable(slot, error))?;
            }
            slot.flags = slot.flags & STORED | if needed { JOURNALED } else { 0 };
            self.journaled = self.journaled + usize::from(needed) - usize::from(was_needed);
        }
        Ok(())
    }

    /// Moves everything to the LSM store and empties the cache.
    pub fn spill(&mut self, cells: &mut impl Cells) -> Result<()> {
        self.index = vec![0; 16];
        let slots = std::mem::take(&mut self.slots);
        let owed =
            slots.iter().zip(0u32..).filter(|(slot, _)| slot.flags & (DIRTY | JOURNALED) != 0);
        let mut order: Vec<(u128, u32)> = owed.map(|(slot, n)| (sort_prefix(slot), n)).collect();
        order.sort_unstable();
        let (mut spiller, mut value, mut wrote) = (self.journal.spiller(), Vec::new(), false);
        for (_, number) in order {
            let slot = &slots[number as usize];
            value.clear();
            cells.encode(number as usize, &mut value).map_err(|e| Self::unwritable(slot, e))?;
            if !value.is_empty() || slot.flags & STORED != 0 {
                spiller.put(slot.group, &slot.bytes, &value)?;
                wrote = true;
            }
        }
        spiller.flush()?;
        cells.retain(&[]);
        self.journal.clear();
        self.journal.record.spilled |= wrote;
        self.spills += u64::from(wrote);
        (self.dirty, self.journaled, self.next_sweep) = (Vec::new(), 0, FIRST_SWEEP);
        Ok(())
    }
}

fn place(index: &mut [u64], tag: u32, slot: usize) {
    let mask = index.len() - 1;
    let mut position = tag as usize & mask;
    while index[position] != 0 {
        position = (position + 1) & mask;
    }
    index[position] = u64::from(tag) << 32 | (slot as u64 + 1);
}

/// The store takes rows in any order, but nearly sorted ones fastest.
fn sort_prefix(slot: &Slot) -> u128 {
    let mut prefix = [0; 16];
    let length = slot.bytes.len().min(15);
    prefix[0] = slot.group as u8;
    prefix[1..=length].copy_from_slice(&slot.bytes[..length]);
    u128::from_be_bytes(prefix)
}
