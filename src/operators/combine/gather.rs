//! The combiner's near side: folds one round's events by key, on the worker that has them.

use std::cell::RefCell;
use std::rc::Rc;

use forebay_value::{Time, hash_key};
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;
use serde::{Deserialize, Serialize};

use super::slicer::Slicer;
use crate::aggregate::Aggregate;
use crate::event::Event;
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

/// Odd, with its bits well mixed.
const SCATTER: u64 = 0x9e37_79b9_7f4a_7c15;

/// What goes to a key's owner.
#[derive(Clone, Serialize, Deserialize)]
pub enum Piece<T, C> {
    Event(T),
    Partial(Box<Partial<T, C>>),
}

/// Several events of one key, folded.
#[derive(Clone, Serialize, Deserialize)]
pub struct Partial<T, C> {
    pub(super) key: KeyBytes,
    pub earliest: Time,
    /// `None` once an event has failed, which may have left it half changed.
    pub accumulator: Option<C>,
    /// Kept under `--on-error divert` alone, to find and set aside just those that fail.
    pub(super) events: Vec<Event<T>>,
}

pub(super) struct GatherNode<T, A: Aggregate<T>> {
    step: Rc<Step>,
    aggregate: Rc<A>,
    key_of: Rc<RefCell<KeyOf<T>>>,
    slicer: Slicer,
    input: Edge<T>,
    output: Edge<Piece<T, A::Accumulator>>,
    index: HashTable<Group>,
    /// Each has the stamp of its latest event, which an update then descends from. A key's only
    /// event needs no accumulator, which may be far larger.
    pieces: Vec<Event<Piece<T, A::Accumulator>>>,
    rounds_off: u32,
    diverts: bool,
}

/// The events of one key in one slice of time.
struct Group {
    hash: u64,
    key: KeyBytes,
    slice: Time,
    piece: usize,
}

impl<T: Data, A: Aggregate<T>> GatherNode<T, A> {
    pub fn new(
        step: Rc<Step>,
        (aggregate, slicer): (Rc<A>, Slicer),
        key_of: Rc<RefCell<KeyOf<T>>>,
        input: Edge<T>,
        output: Edge<Piece<T, A::Accumulator>>,
    ) -> Self {
        let (index, pieces, diverts) = (HashTable::new(), Vec::new(), step.diverts());
        Self {
            step,
            aggregate,
            key_of,
            slicer,
            input,
            output,
            index,
            pieces,
            rounds_off: 0,
            diverts,
        }
    }

    fn gather(&mut self, events: Vec<Event<T>>) -> Result<()> {
        let (key_of, mut bytes) = (self.key_of.clone(), Vec::new());
        let mut key_of = key_of.borrow_mut();
        let mut events = events.into_iter();
        // An event is moved only if it is kept.
        while let Some(event @ Event { stamp, value }) = events.as_slice().first() {
            bytes.clear();
            if let Err(failure) = guard(|| key_of(stamp, value, &mut bytes)) {
                self.step.reject(Culprit::event(*stamp, Some(value)), failure)?;
            } else if let Some(piece) = self.earlier_piece(&bytes, stamp.time) {
                self.join(piece, &bytes, event)?;
            } else if let Some(Event { stamp, value }) = events.next() {
                Event::push(&mut self.pieces, stamp, Piece::Event(value));
                continue;
            }
            events.next();
        }
        Ok(())
    }

    /// The piece that an event belongs to. If there is none, the caller must add it.
    #[inline]
    fn earlier_piece(&mut self, key: &[u8], time: Time) -> Option<usize> {
        let (slice, key) = (self.slicer.slice(time)?, KeyBytes::new(key));
        let hash = hash_key(&key) ^ (slice.micros() as u64).wrapping_mul(SCATTER).rotate_left(32);
        let same = |group: &Group| group.key == key && group.slice == slice;
        match self.index.entry(hash, same, |group| group.hash) {
            Entry::Occupied(entry) => Some(entry.get().piece),
            Entry::Vacant(entry) => {
                entry.insert(Group { hash, key, slice, piece: self.pieces.len() });
                None
            }
        }
    }

    #[inline]
    fn join(&mut self, piece: usize, key: &[u8], event: &Event<T>) -> Result<()> {
        if matches!(self.pieces[piece].value, Piece::Event(_)) {
            self.begin_partial(piece, key)?;
        }
        let Event { stamp, value: Piece::Partial(partial) } = &mut self.pieces[piece] else {
            return Ok(());
        };
        if event.stamp.time >= stamp.time {
            *stamp = event.stamp;
        }
        partial.earliest = partial.earliest.min(event.stamp.time);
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
            partial.events.push(event.clone());
        }
        Ok(())
    }

    #[inline(never)]
    fn begin_partial(&mut self, piece: usize, key: &[u8]) -> Result<()> {
        let Event { stamp, value } = &mut self.pieces[piece];
        let (stamp, accumulator) = (*stamp, Some(self.aggregate.empty()));
        let partial = Partial {
            key: KeyBytes::new(key),
            earliest: Time::MAX,
            accumulator,
            events: Vec::new(),
        };
        match std::mem::replace(value, Piece::Partial(Box::new(partial))) {
            Piece::Event(value) => self.join(piece, key, &Event { stamp, value }),
            Piece::Partial(_) => Ok(()),
        }
    }
}

impl<T: Data, A: Aggregate<T>> Node for GatherNode<T, A> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let batches = self.input.take();
        let arrived: usize = batches.iter().map(|batch| batch.events.len()).sum();
        let pieces = if arrived == 0 {
            Vec::new()
        } else if self.rounds_off > 0 || !self.slicer.may_combine(round) {
            self.rounds_off = self.rounds_off.saturating_sub(1);
            batches.into_iter().map(uncombined).collect()
        } else {
            let origin = batches[0].origin.clone();
            self.pieces.reserve(arrived);
            for batch in batches {
                self.step.order.set(batch.origin.order);
                self.gather(batch.events)?;
            }
            if arrived >= FEWEST_TO_JUDGE && 4 * self.pieces.len() > 3 * arrived {
                self.rounds_off = ROUNDS_OFF;
            }
            self.index.clear();
            vec![Batch { origin, events: std::mem::take(&mut self.pieces) }]
        };
        self.slicer.pass(self.input.watermark());
        self.output.send(pieces, self.input.watermark());
        Ok(())
    }
}

fn uncombined<T, C>(Batch { origin, events }: Batch<T>) -> Batch<Piece<T, C>> {
    let wrap = |Event { stamp, value }| Event { stamp, value: Piece::Event(value) };
    Batch { origin, events: events.into_iter().map(wrap).collect() }
}
