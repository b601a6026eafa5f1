//! A durable priority queue by time that spills: timers, expiries, time-order buffers and loops.
//!
//! An entry is either in memory, and then in the journal, or in the LSM store; never both. A spill
//! writes each key group's entries in sorted runs, one row each, which come back as they fall due.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use forebay_value::Time;

use super::calendar::Calendar;
pub(crate) use super::calendar::Rank;
use super::frame::Element;
use super::journal::{Changes, Durable, GroupScan, Journal, Scale};
use super::queue_row::{decode_run, encode_run, put_rank, take_rank};
use crate::Result;
use crate::commit::draft::Draft;

const LOWEST: Rank = Rank { time: Time::MIN, tie: [0; 3], serial: 0 };

pub(crate) struct Queued<E> {
    pub rank: Rank,
    pub group: u16,
    pub item: E,
    journaled: bool,
}

pub(crate) struct Queue<E> {
    journal: Journal,
    entries: Vec<Option<Queued<E>>>,
    free: Vec<u32>,
    calendar: Calendar,
    /// Entries added since the last commit, and which numbers that list holds.
    added: Vec<u32>,
    listed: Vec<bool>,
    /// Deletions of journaled entries since the last commit.
    taken: Changes,
    /// For each group with entries in the store, a rank that none of them is below.
    spilled: BTreeSet<(Rank, u16)>,
    scale: Scale,
    key: Vec<u8>,
}

impl<E: Element> Queue<E> {
    pub fn open(journal: Journal) -> Result<Self> {
        let mut restored = HashMap::new();
        journal.replay(|group, key, value| {
            let rank = take_rank(key)?;
            if value.is_empty() {
                restored.remove(&(rank.serial, group));
            } else {
                decode_run(rank, value, |rank, item: E| {
                    drop(restored.insert((rank.serial, group), (rank, item)))
                })?;
            }
            Ok(())
        })?;
        let groups = journal.backing.groups.clone().filter(|_| journal.record.spilled);
        let mut queue = Self {
            spilled: groups.map(|group| (LOWEST, group)).collect(),
            journal,
            entries: Vec::new(),
            free: Vec::new(),
            calendar: Calendar::default(),
            added: Vec::new(),
            listed: Vec::new(),
            taken: Changes::default(),
            scale: Scale::default(),
            key: Vec::new(),
        };
        let mut restored: Vec<_> = restored.into_iter().collect();
        restored.sort_unstable_by_key(|(identity, _)| *identity);
        for ((_, group), (rank, item)) in restored {
            queue.hold(Queued { rank, group, item, journaled: true });
        }
        Ok(queue)
    }

    #[inline]
    pub fn push(&mut self, group: u16, time: Time, tie: [u64; 3], item: E) {
        let record = &mut self.journal.record;
        record.serial += 1;
        let rank = Rank { time, tie, serial: record.serial };
        self.hold(Queued { rank, group, item, journaled: false });
    }

    #[inline]
    fn hold(&mut self, entry: Queued<E>) {
        let number = self.free.pop().unwrap_or_else(|| {
            self.entries.push(None);
            self.listed.push(false);
            self.entries.len() as u32 - 1
        });
        if !entry.journaled && !std::mem::replace(&mut self.listed[number as usize], true) {
            self.added.push(number);
        }
        self.calendar.push(entry.rank, number);
        self.entries[number as usize] = Some(entry);
    }

    /// A time that no entry is before.
    pub fn earliest(&self) -> Option<Time> {
        let spilled = self.spilled.first().map(|(rank, _)| rank.time);
        self.calendar.earliest().into_iter().chain(spilled).min()
    }

    /// The first entry's time, if it is at most `limit`.
    #[inline]
    pub fn peek(&mut self, limit: Time) -> Result<Option<Time>> {
        loop {
            let entries = &self.entries;
            let rank_of = |number: u32| entries[number as usize].as_ref().map(|entry| entry.rank);
            let held = self.calendar.peek(limit, rank_of);
            match self.spilled.first() {
                Some(&(from, group))
                    if from.time <= limit && held.is_none_or(|held| from <= held) =>
                {
                    self.spilled.pop_first();
                    self.reload(group, from)?;
                }
                _ => return Ok(held.map(|rank| rank.time)),
            }
        }
    }

    /// The entry that `peek` has just shown.
    pub fn first(&self) -> Option<&Queued<E>> {
        self.entries[self.calendar.first()? as usize].as_ref()
    }

    /// Takes the entry that `peek` has just shown.
    #[inline]
    pub fn pop(&mut self) -> Result<Option<Queued<E>>> {
        let Some(number) = self.calendar.pop() else { return Ok(None) };
        self.free.push(number);
        let entry = self.entries[number as usize].take();
        if let Some(entry) = entry.as_ref().filter(|entry| entry.journaled) {
            put_rank(&mut self.key, entry.rank);
            self.taken.put(entry.group, &self.key, |_| Ok(()))?;
        }
        Ok(entry)
    }

    /// Undoes `pop`.
    pub fn put_back(&mut self, entry: Queued<E>) {
        self.push(entry.group, entry.rank.time, entry.rank.tie, entry.item);
    }

    /// Entries that come soon, so that their keys can be fetched together.
    pub fn upcoming(&self) -> impl Iterator<Item = &Queued<E>> {
        self.calendar.upcoming().filter_map(|number| self.entries[number as usize].as_ref())
    }

    /// Moves a group's first entries from the store to memory.
    #[cold]
    fn reload(&mut self, group: u16, from: Rank) -> Result<()> {
        let backing = &self.journal.backing;
        let mut room = (backing.budget / 8 / backing.groups.len()).clamp(1, 1 << 20);
        put_rank(&mut self.key, from);
        let mut scan = GroupScan::new(&self.journal, group, &self.key)?;
        let (mut spiller, mut loaded) = (self.journal.spiller(), Vec::new());
        while let Some((key, value)) = scan.next()? {
            let rank = take_rank(&key)?;
            if room == 0 {
                self.spilled.insert((rank, group));
                break;
            }
            decode_run(rank, &value, |rank, item| {
                room = room.saturating_sub(size_of::<Queued<E>>());
                loaded.push(Queued { rank, group, item, journaled: false });
            })?;
            room = room.saturating_sub(value.len());
            spiller.put(group, &key, &[])?;
        }
        spiller.flush()?;
        loaded.into_iter().for_each(|entry| self.hold(entry));
        Ok(())
    }

    fn len(&self) -> usize {
        self.entries.len() - self.free.len()
    }
}

impl<E: Element> Durable for Queue<E> {
    fn memory(&mut self) -> usize {
        let entries = &self.entries;
        let weigh =
            |number: usize| entries[number].as_ref().map_or(0, |entry| entry.item.heap_size());
        let inline = entries.len() * (size_of::<Option<Queued<E>>>() + 12);
        self.scale.estimate(entries.len(), weigh)
            + inline
            + self.calendar.memory()
            + self.taken.memory()
    }

    fn spill(&mut self) -> Result<()> {
        (self.calendar, self.taken) = Default::default();
        (self.free, self.added, self.listed) = Default::default();
        let entries = std::mem::take(&mut self.entries);
        let mut order: Vec<&Queued<E>> = entries.iter().flatten().collect();
        order.sort_unstable_by_key(|entry| (entry.group, entry.rank));
        let (mut spiller, mut value) = (self.journal.spiller(), Vec::new());
        // While draining, memory holds a run of each group from each spill, so runs must be short.
        let backing = &self.journal.backing;
        let run_bytes = (backing.budget / 128 / backing.groups.len()).clamp(512, 16 << 10);
        for same_group in order.chunk_by(|left, right| left.group == right.group) {
            let Queued { rank, group, .. } = *same_group[0];
            let entry_bytes = size_of::<Queued<E>>() + same_group[0].item.heap_size();
            for run in same_group.chunks((run_bytes / entry_bytes).max(1)) {
                put_rank(&mut self.key, run[0].rank);
                value.clear();
                encode_run(run.iter().map(|entry| (entry.rank, &entry.item)), &mut value)?;
                spiller.put(group, &self.key, &value)?;
            }
            let before = self.spilled.iter().find(|(_, other)| *other == group).copied();
            self.spilled.retain(|(_, other)| *other != group);
            self.spilled.insert((before.map_or(rank, |(before, _)| before.min(rank)), group));
        }
        spiller.flush()?;
        self.journal.clear();
        Ok(())
    }

    fn commit(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        let mut changes = std::mem::take(&mut self.taken);
        let mut numbers = std::mem::take(&mut self.added);
        numbers.iter().for_each(|number| self.listed[*number as usize] = false);
        let more = changes.count() + numbers.len();
        if self.len() == 0 || self.journal.is_wasteful(more, self.len(), self.entries.len() / 8) {
            self.journal.clear();
            changes = Changes::default();
            numbers =
                if self.len() == 0 { Vec::new() } else { (0..self.entries.len() as u32).collect() };
        }
        for number in numbers {
            if let Some(entry) = &mut self.entries[number as usize] {
                entry.journaled = true;
                put_rank(&mut self.key, entry.rank);
                changes.put(entry.group, &self.key, |out| {
                    encode_run([(entry.rank, &entry.item)].into_iter(), out)
                })?;
            }
        }
        self.journal.record.spilled = !self.spilled.is_empty();
        self.journal.commit(changes, draft)
    }
}
