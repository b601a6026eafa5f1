//! What one step hands to the next within a worker: a round's batches, and a watermark.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use forebay_value::Time;
use serde::{Deserialize, Serialize};

use crate::event::Event;
use crate::watch::counters::count;

/// Where a batch came from. It stays with the batch until the source's records are accounted for.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Origin {
    /// Its place among its source's batches, whichever workers parsed them.
    pub order: u64,
    pub partition: u32,
    /// How many records were read into it.
    pub read: u64,
    /// The positions of records that were set aside.
    pub rejected: Vec<u64>,
    /// A mark that the source itself set after these records.
    pub mark: Option<Time>,
    /// Whether it holds a rejected record that is fed in again, and so out of its partition's order.
    pub is_fed: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Batch<T> {
    pub origin: Origin,
    pub events: Vec<Event<T>>,
}

impl<T> Batch<T> {
    pub fn of(events: Vec<Event<T>>) -> Self {
        Self { origin: Origin::default(), events }
    }
}

pub(crate) struct Edge<T>(Rc<Load<T>>);

struct Load<T> {
    batches: RefCell<Vec<Batch<T>>>,
    /// Rejected records that are fed in again. They come first.
    fed: RefCell<Vec<Batch<T>>>,
    watermark: Cell<Time>,
}

impl<T> Edge<T> {
    pub fn new() -> Self {
        let (batches, fed) = Default::default();
        Self(Rc::new(Load { batches, fed, watermark: Cell::new(Time::MIN) }))
    }

    /// No later round brings an on-time event before `watermark`. If nothing reads this edge,
    /// the last round's batches are dropped here.
    pub fn send(&self, batches: Vec<Batch<T>>, watermark: Time) {
        count(|counted| {
            counted.sent += events_in(&batches);
            counted.watermark = Some(watermark);
        });
        self.0.batches.replace(batches);
        self.0.watermark.set(watermark);
    }

    pub fn take(&self) -> Vec<Batch<T>> {
        let mut batches = self.0.batches.take();
        if self.has_fed() {
            batches.splice(..0, self.0.fed.take());
        }
        count(|counted| counted.taken += events_in(&batches));
        batches
    }

    pub fn feed(&self, batch: Batch<T>) {
        self.0.fed.borrow_mut().push(batch);
    }

    pub fn has_fed(&self) -> bool {
        !self.0.fed.borrow().is_empty()
    }

    /// Shows the last few of this round's events, and leaves them there.
    pub fn peek_last(&self, most: usize, look: impl FnMut(&T)) {
        let batches = self.0.batches.borrow();
        let events = batches.last().map_or(&[][..], |batch| &batch.events);
        events[events.len().saturating_sub(most)..].iter().map(|event| &event.value).for_each(look);
    }

    pub fn watermark(&self) -> Time {
        self.0.watermark.get()
    }

    /// Adds to this round's events, for an edge that several steps feed.
    pub fn push(&self, event: Event<T>) {
        let mut batches = self.0.batches.borrow_mut();
        match batches.last_mut() {
            Some(batch) => batch.events.push(event),
            None => batches.push(Batch::of(vec![event])),
        }
    }
}

fn events_in<T>(batches: &[Batch<T>]) -> u64 {
    batches.iter().map(|batch| batch.events.len() as u64).sum()
}

impl<T> Clone for Edge<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
