//! The combiner's near side: folds one round's events by key, on the worker that has them.

use std::cell::RefCell;
use std::rc::Rc;

use forebay_value::hash_key;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use serde::{Deserialize, Serialize};

use crate::aggregate::Aggregate;
use crate::event::{Event, Stamp};
use crate::runtime::edge::{Batch, Edge};
use crate::runtime::guard::guard;
use crate::runtime::round::{Node, Round};
use crate::runtime::step::{Culprit, Step};
use crate::state::key::KeyBytes;
use crate::steps::route::KeyOf;
use crate::{Data, Result};

/// A smaller round says too little about how often keys repeat.
const FEWEST_TO_JUDGE: usize = 1024;

/// After a round in which keys hardly repeated, this many pass uncombined.
const ROUNDS_OFF: u32 = 31;

/// What goes to a key's owner.
#[derive(Clone, Serialize, Deserialize)]
pub(super) enum Piece<T, C> {
    Event(Event<T>),
    Partial(Box<Partial<T, C>>),
}

/// Several events of one key, folded.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Partial<T, C> {
    pub key: KeyBytes,
    /// `None` once an event has failed, which may have left it half changed.
    pub accumulator: Option<C>,
    /// Kept under `--on-error divert` alone, to find and set aside just those that fail.
    pub events: Vec<Event<T>>,
}

struct Group<T, C> {
    key: KeyBytes,
    /// The latest event's, which an update then descends from.
    stamp: Stamp,
    /// A key's only event needs no accumulator, which may be far larger.
    piece: Piece<T, C>,
}

pub(super) struct GatherNode<T, A: Aggregate<T>> {
    step: Rc<Step>,
    aggregate: Rc<A>,
    key_of: Rc<RefCell<KeyOf<T>>>,
    input: Edge<T>,
    output: Edge<Piece<T, A::Accumulator>>,
    index: HashTable<(u64, usize)>,
    groups: Vec<Group<T, A::Accumulator>>,
    rounds_off: u32,
    diverts: bool,
}

impl<T: Data, A: Aggregate<T>> GatherNode<T, A> {
    pub fn new(
        step: Rc<Step>,
        aggregate: Rc<A>,
        key_of: Rc<RefCell<KeyOf<T>>>,
        input: Edge<T>,
        output: Edge<Piece<T, A::Accumulator>>,
    ) -> Self {
        let (index, groups, diverts) = (HashTable::new(), Vec::new(), step.diverts());
        Self { step, aggregate, key_of, input, output, index, groups, rounds_off: 0, diverts }
    }

    fn gather(&mut self, events: Vec<Event<T>>) -> Result<()> {
        let (key_of, mut key) = (self.key_of.clone(), Vec::new());
        let mut key_of = key_of.borrow_mut();
        for event in events {
            key.clear();
            if let Err(failure) = guard(|| key_of(&event, &mut key)) {
                self.step.reject(Culprit::event(event.stamp, Some(&event.value)), failure)?;
                continue;
            }
            let (hash, groups) = (hash_key(&key), &mut self.groups);
            let same = |&(other, at): &(u64, usize)| other == hash && *groups[at].key == *key;
            match self.index.entry(hash, same, |(hash, _)| *hash) {
                Entry::Occupied(entry) => {
                    let at = entry.get().1;
                    self.join(at, event)?;
                }
                Entry::Vacant(entry) => {
                    entry.insert((hash, groups.len()));
                    let (key, stamp) = (KeyBytes::new(&key), event.stamp);
                    groups.push(Group { key, stamp, piece: Piece::Event(event) });
                }
            }
        }
        Ok(())
    }

    #[inline]
    fn join(&mut self, at: usize, event: Event<T>) -> Result<()> {
        if matches!(self.groups[at].piece, Piece::Event(_)) {
            self.begin_partial(at)?;
        }
        let Group { key, stamp, piece: Piece::Partial(partial) } = &mut self.groups[at] else {
            return Ok(());
        };
        if event.stamp.time >= stamp.time {
            *stamp = event.stamp;
        }
        if let Some(accumulator) = &mut partial.accumulator
            && let Err(failure) = guard(|| self.aggregate.add(accumulator, &event.value))
        {
            if !self.diverts {
                let culprit = Culprit::event(event.stamp, Some(&event.value));
                return self.step.reject(Culprit { key: Some(key), ..culprit }, failure);
            }
            partial.accumulator = None;
        }
        if self.diverts {
            partial.events.push(event);
        }
        Ok(())
    }

    fn begin_partial(&mut self, at: usize) -> Result<()> {
        let group = &mut self.groups[at];
        let accumulator = Some(self.aggregate.empty());
        let partial = Partial { key: group.key.clone(), accumulator, events: Vec::new() };
        match std::mem::replace(&mut group.piece, Piece::Partial(Box::new(partial))) {
            Piece::Event(first) => self.join(at, first),
            Piece::Partial(_) => Ok(()),
        }
    }
}

impl<T: Data, A: Aggregate<T>> Node for GatherNode<T, A> {
    fn run(&mut self, _: &mut Round<'_>) -> Result<()> {
        let batches = self.input.take();
        let arrived: usize = batches.iter().map(|batch| batch.events.len()).sum();
        let pieces = if arrived == 0 {
            Vec::new()
        } else if self.rounds_off > 0 {
            self.rounds_off -= 1;
            batches.into_iter().map(uncombined).collect()
        } else {
            let origin = batches[0].origin.clone();
            for batch in batches {
                self.step.order.set(batch.origin.order);
                self.gather(batch.events)?;
            }
            if arrived >= FEWEST_TO_JUDGE && 4 * self.groups.len() > 3 * arrived {
                self.rounds_off = ROUNDS_OFF;
            }
            self.index.clear();
            let groups = self.groups.drain(..);
            let events = groups.map(|group| Event { stamp: group.stamp, value: group.piece });
            vec![Batch { origin, events: events.collect() }]
        };
        self.output.send(pieces, self.input.watermark());
        Ok(())
    }
}

fn uncombined<T, C>(Batch { origin, events }: Batch<T>) -> Batch<Piece<T, C>> {
    let wrap = |event: Event<T>| Event { stamp: event.stamp, value: Piece::Event(event) };
    Batch { origin, events: events.into_iter().map(wrap).collect() }
}
