//! A source's marks, one per partition, and the watermark that follows from them.
//!
//! Every worker applies the same notes in the same order, and so holds the same marks.

use std::collections::BTreeMap;
use std::time::Duration;

use forebay_value::Time;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Note {
    /// The partition has appeared, grown or woken, and holds the watermark.
    Holds(u32),
    /// It has ended or gone idle, and no longer does.
    Rests(u32),
    Gone(u32),
    Read {
        partition: u32,
        mark: Time,
        largest_time: Option<Time>,
        records: u64,
    },
    /// A rejected record was fed in again. It moves no mark.
    Fed(Option<Time>),
    Input {
        backlog: bool,
        ended: bool,
    },
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Partition {
    pub mark: Time,
    pub holds: bool,
    /// When it last gave a record, by the wall clock.
    #[serde(default)]
    pub heard_at: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Marks {
    partitions: BTreeMap<u32, Partition>,
    pub watermark: Time,
    largest_mark: Time,
    pub largest_time: Option<Time>,
    #[serde(skip)]
    pub backlog: bool,
    #[serde(skip)]
    pub ended: bool,
}

/// Where the watermark goes when no partition holds it.
pub(crate) enum Resting {
    /// The largest mark, less an allowance for files that come late.
    Behind(Duration),
    At(Time),
}

impl Default for Marks {
    fn default() -> Self {
        Self {
            partitions: BTreeMap::new(),
            watermark: Time::MIN,
            largest_mark: Time::MIN,
            largest_time: None,
            backlog: false,
            ended: false,
        }
    }
}

impl Marks {
    /// After a restart, a partition that can end holds only if the source reports it again.
    pub fn release_all(&mut self) {
        self.partitions.values_mut().for_each(|partition| partition.holds = false);
    }

    pub fn holding(&self) -> impl Iterator<Item = u32> {
        self.partitions.iter().filter(|(_, partition)| partition.holds).map(|(number, _)| *number)
    }

    pub fn partition(&self, number: u32) -> Option<Partition> {
        self.partitions.get(&number).copied()
    }

    pub fn mark(&self, partition: u32) -> Time {
        self.partitions
            .get(&partition)
            .map_or(Time::MIN, |partition| partition.mark)
            .max(self.watermark)
    }

    pub fn apply(&mut self, note: Note, now: Time) {
        match note {
            Note::Holds(number) => {
                let heard_at = self.partition(number).and_then(|partition| partition.heard_at);
                let partition = Partition { mark: self.mark(number), holds: true, heard_at };
                self.partitions.insert(number, partition);
            }
            Note::Rests(number) => {
                self.partitions.entry(number).and_modify(|partition| partition.holds = false);
            }
            Note::Gone(number) => drop(self.partitions.remove(&number)),
            Note::Read { partition, mark, largest_time, records } => {
                if let Some(partition) = self.partitions.get_mut(&partition) {
                    partition.mark = partition.mark.max(mark);
                    partition.heard_at = (records > 0).then_some(now).or(partition.heard_at);
                }
                self.largest_mark = self.largest_mark.max(mark);
                self.largest_time = self.largest_time.max(largest_time);
            }
            Note::Fed(time) => self.largest_time = self.largest_time.max(time),
            Note::Input { backlog, ended } => (self.backlog, self.ended) = (backlog, ended),
        }
    }

    pub fn advance(&mut self, resting: Resting) {
        let holding = self.partitions.values().filter(|partition| partition.holds);
        let lowest = holding.map(|partition| partition.mark).min();
        let reached = match resting {
            // It never goes back, so it keeps the allowance while files are still read too.
            Resting::Behind(allowance) => {
                lowest.unwrap_or(Time::MAX).min(self.largest_mark - allowance)
            }
            Resting::At(time) => lowest.unwrap_or(time.max(self.largest_mark)),
        };
        self.watermark = self.watermark.max(reached);
    }
}
