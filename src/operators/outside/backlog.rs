//! A worker's unfinished calls, in arrival order: the first few in memory, the rest in a queue.
//!
//! A call is ranked by the watermark at its arrival, and then by its number. That watermark never
//! falls and is not after the event, so the first call's is the one that the step must hold.

use std::collections::BTreeMap;
use std::sync::Mutex;

use forebay_value::Time;

use crate::commit::draft::Draft;
use crate::event::{Event, Id, Stamp};
use crate::operators::record::{Record, pop_until};
use crate::runtime::round::earlier;
use crate::state::frame::{put_time, take_time, take_word};
use crate::state::journal::Durable;
use crate::state::queue::Queue;
use crate::{Data, Error, Result};

/// The watermark at arrival; then the epoch at which that run began, the worker's count within the
/// run, and the key group, which tells two workers' calls apart after a rescale.
pub(super) type Place = (Time, [u64; 3]);

pub(super) struct Call<T> {
    pub key: Vec<u8>,
    pub event: Event<T>,
    pub attempts: u32,
}

pub(super) struct Backlog<T> {
    /// The calls that are running, waiting to retry, or waiting for their key.
    pub open: BTreeMap<Place, Call<T>>,
    queue: Queue<Record<T>>,
    /// How many copies of open calls the last commit left at the head of the queue.
    copies: usize,
    run: u64,
    arrived: u64,
    /// The queue's length. `None` while calls from an earlier run, which were never counted, remain.
    queued: Option<usize>,
}

impl<T: Data> Backlog<T> {
    pub fn new(queue: Queue<Record<T>>, run: u64) -> Self {
        let queued = queue.earliest().is_none().then_some(0);
        Self { open: BTreeMap::new(), queue, copies: 0, run, arrived: 0, queued }
    }

    pub fn add(&mut self, watermark: Time, key: &[u8], event: Event<T>) {
        self.arrived += 1;
        self.queued = self.queued.map(|queued| queued + 1);
        let place = (watermark, [self.run, self.arrived, event.stamp.group.into()]);
        store(&mut self.queue, place, key, event);
    }

    /// Moves the next call into memory.
    pub fn open_next(&mut self) -> Result<Option<Place>> {
        let Some(entry) = pop_until(&mut self.queue, Time::MAX)? else {
            self.queued = Some(0);
            return Ok(None);
        };
        self.queued = self.queued.map(|queued| queued - 1);
        let place = (entry.rank.time, entry.rank.tie);
        let header = &mut &*entry.item.header;
        let time = take_time(header)?;
        let id = Id::from_words([take_word(header)?, take_word(header)?, take_word(header)?]);
        let (stamp, key) =
            (Stamp { time, id, group: entry.group, distribute: true }, header.to_vec());
        let value =
            entry.item.into_value().ok_or_else(|| Error::state("a stored call is empty"))?;
        self.open.insert(place, Call { key, event: Event { stamp, value }, attempts: 0 });
        Ok(Some(place))
    }

    /// Must come between a commit and any other use.
    pub fn drop_copies(&mut self) -> Result<()> {
        (0..std::mem::take(&mut self.copies))
            .try_for_each(|_| pop_until(&mut self.queue, Time::MAX).map(drop))
    }

    /// A time that no unfinished call's event is before.
    pub fn hold(&self) -> Option<Time> {
        earlier(self.open.keys().next().map(|place| place.0), self.queue.earliest())
    }

    pub fn exceeds(&self, limit: usize) -> bool {
        self.queued.is_none_or(|queued| queued + self.open.len() > limit)
    }
}

fn store<T: Data>(queue: &mut Queue<Record<T>>, place: Place, key: &[u8], event: Event<T>) {
    let Event { stamp, value } = event;
    let mut header = Vec::with_capacity(32 + key.len());
    put_time(&mut header, stamp.time);
    header.extend_from_slice(stamp.id.to_words().map(u64::to_be_bytes).as_flattened());
    header.extend_from_slice(key);
    queue.push(stamp.group, place.0, place.1, Record::new(&header, Some(value)));
}

impl<T: Data> Durable for Backlog<T> {
    fn memory(&mut self) -> usize {
        self.queue.memory()
    }

    fn spill(&mut self) -> Result<()> {
        self.queue.spill()
    }

    fn commit(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        self.drop_copies()?;
        for (place, call) in &self.open {
            store(&mut self.queue, *place, &call.key, call.event.clone());
        }
        self.copies = self.open.len();
        self.queue.commit(draft)
    }
}
