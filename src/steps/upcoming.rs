//! Calls that are shown to a handler before they are made.
//!
//! A handler in another process pays a round trip for each request. Calls of different keys cannot
//! affect each other, so it may answer many in one, and each still succeeds or fails alone.

use std::collections::HashSet;
use std::marker::PhantomData;

use forebay_value::Time;

use crate::api::context::Scene;
use crate::event::{Event, Stamp};
use crate::state::key::KeyBytes;
use crate::state::keyed::Keyed;
use crate::state::timers::name_of;
use crate::{Context, Output, State, Timer};

pub(crate) enum Due<T> {
    Event(Event<T>),
    Timer(Stamp, DueTimer),
    Visit(Stamp),
}

pub(crate) struct DueTimer {
    pub identity: KeyBytes,
    pub time: Time,
    pub by_clock: bool,
}

impl DueTimer {
    #[inline]
    pub fn shown(&self) -> Timer<'_> {
        Timer { name: name_of(&self.identity), time: self.time, by_clock: self.by_clock }
    }
}

/// Calls that wait, each with its key's slot. No two have the same.
pub(super) struct Wave<T> {
    calls: Vec<(usize, Due<T>)>,
    slots: HashSet<usize>,
}

impl<T> Default for Wave<T> {
    fn default() -> Self {
        Self { calls: Vec::new(), slots: HashSet::new() }
    }
}

impl<T> Wave<T> {
    pub fn add(&mut self, slot: usize, due: Due<T>) {
        self.slots.insert(slot);
        self.calls.push((slot, due));
    }

    pub fn has(&self, slot: usize) -> bool {
        self.slots.contains(&slot)
    }

    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn take(&mut self) -> Vec<(usize, Due<T>)> {
        self.slots = HashSet::new();
        std::mem::take(&mut self.calls)
    }
}

/// The input of a keyed call.
#[allow(missing_docs, reason = "each is named for its kind of input")]
pub enum Input<'a, T> {
    Event(&'a T),
    Timer(Timer<'a>),
    Visit,
}

/// The calls that a handler gets next.
pub struct Upcoming<'a, K, T, S, O> {
    calls: &'a [(usize, Due<T>)],
    keyed: &'a mut Keyed<S>,
    out: &'a mut Output<O>,
    scene: &'a Scene,
    keys: PhantomData<K>,
}

impl<'a, K, T, S: State, O> Upcoming<'a, K, T, S, O> {
    pub(super) fn new(
        calls: &'a [(usize, Due<T>)],
        keyed: &'a mut Keyed<S>,
        out: &'a mut Output<O>,
        scene: &'a Scene,
    ) -> Self {
        Self { calls, keyed, out, scene, keys: PhantomData }
    }

    /// How many there are.
    pub fn count(&self) -> usize {
        self.calls.len()
    }

    /// A call's input, state and context, to read alone.
    pub fn peek(&mut self, index: usize) -> (Input<'a, T>, &S, Context<'_, K, O>) {
        let (slot, due) = &self.calls[index];
        let (stamp, input) = match due {
            Due::Event(event) => (event.stamp, Input::Event(&event.value)),
            Due::Timer(stamp, timer) => (*stamp, Input::Timer(timer.shown())),
            Due::Visit(stamp) => (*stamp, Input::Visit),
        };
        self.out.begin(stamp);
        self.keyed.enter(*slot, stamp.time);
        let Keyed { link, columns, .. } = &mut *self.keyed;
        let context = Context::new(self.out, &mut columns.timers, link, self.scene, stamp.time);
        (input, &columns.state, context)
    }
}
