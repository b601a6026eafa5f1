//! Users' own sources.

use std::collections::HashMap;
use std::fmt::Display;

use forebay_value::{Time, hash_key};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::feed::{BoxedFeed, Change, Feed, Readable, Take, Unreadable};
use crate::event::{Event, Id, Stamp};
use crate::runtime::edge::{Batch, Origin};
use crate::runtime::step::Step;
use crate::state::key::GROUPS;
use crate::{AtEnd, Data, Error, ErrorKind, Result};

/// Input that can be read again from a stored position.
///
/// The job describes one source per worker, and Forebay keeps one of them. Results are exactly
/// once if reading from a position always gives the same records. A method that returns
/// [`Error::passing`] is called again, with backoff.
pub trait Source: Send + 'static {
    /// What it gives.
    type Event: Data;
    /// A place in a partition. It is stored in each commit, as JSON.
    type Position: Clone + Serialize + DeserializeOwned + Send + 'static;

    /// The names of the partitions. While following, this is asked again now and then.
    fn partitions(&mut self) -> Result<Vec<String>>;

    /// Adds the records after `position` until `out` is full, and moves `position` past them.
    /// `None` is the partition's start. It must not block for long.
    fn read(
        &mut self,
        partition: &str,
        position: &mut Option<Self::Position>,
        out: &mut Records<Self::Event>,
    ) -> Result<Read>;

    /// Whether its events happen now, so that the job follows it and checks times against the clock.
    fn is_live(&self) -> bool {
        false
    }
}

/// What a partition has beyond the records just read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Read {
    /// There may be more, now or later.
    More,
    /// There is no more.
    End,
}

/// Takes the records that a source reads.
pub struct Records<T> {
    source: u32,
    stamp: Stamp,
    pub(crate) room: usize,
    /// The position of the last record.
    position: u64,
    batch: Batch<T>,
    unreadable: Vec<Unreadable>,
}

impl<T> Records<T> {
    /// Adds a record.
    pub fn push(&mut self, event: T) {
        self.push_at(Time::EPOCH, event);
    }

    /// Adds a record whose event time the source knows.
    pub fn push_at(&mut self, time: Time, event: T) {
        self.stamp.time = time;
        self.add(self.position + 1, event);
    }

    /// Adds a record that cannot be decoded. It follows `--on-error`.
    pub fn reject(&mut self, cause: impl Display, original: &[u8]) {
        let (position, cause) = (self.position + 1, cause.to_string());
        self.add_unreadable(Unreadable {
            position,
            place: None,
            cause,
            remedy: None,
            original: original.into(),
            cut_short: false,
            fatal: false,
        });
    }

    /// Moves the partition's mark up to `time` after these records, and makes this full.
    pub fn mark(&mut self, time: Time) {
        self.batch.origin.mark = self.batch.origin.mark.max(Some(time));
        self.room = 0;
    }

    /// Whether the source should return now.
    pub fn is_full(&self) -> bool {
        self.batch.origin.read >= self.room as u64
    }

    pub(crate) fn new(source: u32, partition: u32) -> Self {
        // Neighbouring partitions go to groups far apart, and so to different workers.
        let spread = (partition as u8).reverse_bits() >> 1;
        let group = (u16::from(spread)
            + (hash_key(&source.to_le_bytes()) % u64::from(GROUPS)) as u16)
            % GROUPS;
        let stamp = Stamp { time: Time::EPOCH, id: Id::default(), group, distribute: true };
        let batch = Batch { origin: Origin { partition, ..Origin::default() }, events: Vec::new() };
        Self { source, stamp, room: usize::MAX, position: 0, batch, unreadable: Vec::new() }
    }

    /// Gives the records another partition, if they were gathered under an inner source's number.
    pub(crate) fn move_to(&mut self, partition: u32) {
        if std::mem::replace(&mut self.batch.origin.partition, partition) != partition {
            for Event { stamp, .. } in &mut self.batch.events {
                let position = stamp.id.position().unwrap_or_default();
                stamp.id = Id::of_record(self.source, partition, position);
            }
        }
    }

    pub(crate) fn reserve(&mut self, records: usize) {
        self.batch.events.reserve(records);
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, position: u64, value: T) {
        let id = Id::of_record(self.source, self.batch.origin.partition, position);
        Event::push(&mut self.batch.events, Stamp { id, ..self.stamp }, value);
        self.batch.origin.read += 1;
        self.position = position;
    }

    /// The time of the events that are added from now on.
    #[cfg(feature = "kafka")]
    pub(crate) fn set_time(&mut self, time: Time) {
        self.stamp.time = time;
    }

    /// Counts a record that gives no event, as filtered.
    #[cfg(feature = "kafka")]
    pub(crate) fn pass_over(&mut self) {
        self.batch.origin.read += 1;
    }

    pub(crate) fn add_unreadable(&mut self, record: Unreadable) {
        self.batch.origin.read += 1;
        self.position = record.position;
        self.unreadable.push(record);
    }

    pub(crate) fn into_batch(self) -> (Batch<T>, Vec<Unreadable>) {
        (self.batch, self.unreadable)
    }
}

#[derive(Serialize, Deserialize)]
struct Partition<P> {
    name: String,
    records: u64,
    /// A list of none or one, since JSON cannot tell a position of `null` from no position.
    position: Vec<P>,
    #[serde(skip)]
    open: bool,
}

struct SourceFeed<S: Source> {
    source: S,
    /// By number.
    partitions: Vec<Partition<S::Position>>,
    numbers: HashMap<String, usize>,
}

impl<S: Source> Readable<S::Event> for S {
    fn into_feed(self) -> BoxedFeed<S::Event> {
        BoxedFeed(Box::new(SourceFeed {
            source: self,
            partitions: Vec::new(),
            numbers: HashMap::new(),
        }))
    }
}

impl<S: Source> Feed<S::Event> for SourceFeed<S> {
    fn open(&mut self, positions: Option<serde_json::Value>, _: AtEnd, _: &Step) -> Result<()> {
        self.partitions = positions.map(stored_positions).transpose()?.unwrap_or_default();
        self.numbers = self.partitions.iter().map(|known| known.name.clone()).zip(0..).collect();
        Ok(())
    }

    fn scan(&mut self, step: &Step) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        for name in
            step.shared.patiently(&step.place(), || self.source.partitions().map_err(of_input))?
        {
            let number = *self.numbers.entry(name.clone()).or_insert_with(|| {
                self.partitions.push(Partition {
                    name: name.clone(),
                    records: 0,
                    position: Vec::new(),
                    open: false,
                });
                self.partitions.len() - 1
            });
            if !std::mem::replace(&mut self.partitions[number].open, true) {
                changes.push(Change::Ready { partition: number as u32, name });
            }
        }
        Ok(changes)
    }

    fn take(&mut self, number: u32, room: usize, step: &Step) -> Result<Take<S::Event>> {
        let partition = &mut self.partitions[number as usize];
        let place = format!("{}, partition {:?}", step.place(), partition.name);
        let (mut records, position, read) = step.shared.patiently(&place, || {
            // A call that fails leaves neither records nor a moved position.
            let mut records =
                Records { room, position: partition.records, ..Records::new(step.number, number) };
            let mut position = partition.position.first().cloned();
            let read = self.source.read(&partition.name, &mut position, &mut records);
            Ok((records, position, read.map_err(of_input)?))
        })?;
        for record in &mut records.unreadable {
            record.place = Some(format!("{place}, record {}", record.position));
        }
        (partition.records, partition.position) =
            (records.position, position.into_iter().collect());
        Ok(match read {
            _ if records.batch.origin.read > 0 || records.batch.origin.mark.is_some() => {
                Take::Piece(Box::new(|out| *out = records))
            }
            Read::More => Take::Waiting,
            Read::End => Take::End,
        })
    }

    fn positions(&self) -> Result<serde_json::Value> {
        serde_json::to_value(&self.partitions)
            .map_err(|error| Error::state(error).at("a position cannot be stored"))
    }

    fn is_live(&self) -> bool {
        self.source.is_live()
    }
}

fn of_input(error: Error) -> Error {
    if error.kind() == ErrorKind::Other { Error::input(error) } else { error }
}

pub(super) fn stored_positions<P: DeserializeOwned>(stored: serde_json::Value) -> Result<P> {
    serde_json::from_value(stored).map_err(|error| {
        Error::state(format_args!(
            "its stored positions are those of another kind of source ({error}). \
             Give the new source a new name, and call job.drop_step with the old"
        ))
    })
}
