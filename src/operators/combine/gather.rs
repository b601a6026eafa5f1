//! The combiner's near side: folds one round's events by key, on the worker that has them.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;

use forebay_value::Time;
use serde::{Deserialize, Serialize};

use super::groups::Groups;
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
    groups: Groups,
    /// Each has the stamp of its latest event, which an update then descends from. A key's only
    /// event needs no accumulator, which may be far larger.
    pieces: Vec<Event<Piece<T, A::Accumulator>>>,
    rounds_off: u32,
    diverts: bool,
}

impl<T: Data, A: Aggregate<T>> GatherNode<T, A> {
    pub fn new(
        step: Rc<Step>,
        (aggregate, slicer): (Rc<A>, Slicer),
        key_of: Rc<RefCell<KeyOf<T>>>,
        input: Edge<T>,
        output: Edge<Piece<T, A::Accumulator>>,
    ) -> Self {
        let (groups, pieces, diverts) = (Groups::default(), Vec::new(), step.diverts());
        Self {
            step,
            aggregate,
            key_of,
            slicer,
            input,
            output,
            groups,
            pieces,
            rounds_off: 0,
            diverts,
        }
    }

    fn gather(&mut self, events: Vec<Event<T>>) -> Result<()> {
        // All keys are encoded first, since reading bytes that were just written stalls.
        let (key_of, mut keys) = (self.key_of.clone(), Vec::with_capacity(events.len()));
        let mut key_of = key_of.borrow_mut();
        for Event { stamp, value } in &events {
            let start = self.groups.keys.len();
            let encoded = guard(|| key_of(stamp, value, &mut self.groups.keys));
            keys.push(encoded.map(|()| start..self.groups.keys.len()));
        }
        self.groups.pad();
        let mut events = events.into_iter();
        for key in keys {
            // An event is moved only if it is kept.
            let Some(event @ Event { stamp, value }) = events.as_slice().first() else { break };
            match key {
                Err(failure) => self.step.reject(Culprit::event(*stamp, Some(value)), failure)?,
                Ok(key) => {
                    let (slice, next) = (self.slicer.slice(stamp.time), self.pieces.len());
                    match slice.and_then(|slice| self.groups.find_or_add(&key, slice, next)) {
                        Some(piece) => self.join(piece, &key, event)?,
                        None => {
                            let Some(Event { stamp, value }) = events.next() else { break };
                            Event::push(&mut self.pieces, stamp, Piece::Event(value));
                            continue;
                        }
                    }
                }
            }
            events.next();
        }
        Ok(())
    }

    #[inline(always)]
    fn join(&mut self, piece: usize, key: &Range<usize>, event: &Event<T>) -> Result<()> {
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
                let key = Some(&self.groups.keys[key.clone()]);
                return self.step.reject(Culprit { key, ..culprit }, failure);
            }
            partial.accumulator = None;
        }
        if self.diverts {
            partial.events.push(event.clone());
        }
        Ok(())
    }

    #[inline(never)]
    fn begin_partial(&mut self, piece: usize, key: &Range<usize>) -> Result<()> {
        let Event { stamp, value } = &mut self.pieces[piece];
        let (stamp, accumulator) = (*stamp, Some(self.aggregate.empty()));
        let partial = Partial {
            key: KeyBytes::new(&self.groups.keys[key.clone()]),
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
            self.groups.clear();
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
