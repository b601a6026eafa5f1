//! Many events in one call, each still bound to its own key's state.

use std::marker::PhantomData;

use super::context::Scene;
use crate::event::{Event, Stamp};
use crate::state::keyed::Keyed;
use crate::{Context, Output, State};

pub(crate) struct Inputs<T> {
    events: std::vec::IntoIter<Event<T>>,
    slots: std::vec::IntoIter<u32>,
    pub current: Option<Stamp>,
    pub declined: bool,
}

impl<T> Inputs<T> {
    pub fn new(events: Vec<Event<T>>, slots: &[u32]) -> Self {
        Self {
            events: events.into_iter(),
            slots: Vec::from(slots).into_iter(),
            current: None,
            declined: false,
        }
    }

    pub fn into_rest(self) -> Vec<Event<T>> {
        self.events.collect()
    }
}

/// The events of one [`on_batch`](crate::Handler::on_batch) call. Those left untaken are skipped.
pub struct Batch<'a, K, T, S, O> {
    inputs: &'a mut Inputs<T>,
    keyed: &'a mut Keyed<S>,
    out: &'a mut Output<O>,
    scene: &'a Scene,
    keys: PhantomData<K>,
}

impl<'a, K, T, S: State, O> Batch<'a, K, T, S, O> {
    pub(crate) fn new(
        inputs: &'a mut Inputs<T>,
        keyed: &'a mut Keyed<S>,
        out: &'a mut Output<O>,
        scene: &'a Scene,
    ) -> Self {
        Self { inputs, keyed, out, scene, keys: PhantomData }
    }

    /// The events not yet taken, in order, for work that is cheaper done on all at once.
    pub fn events(&self) -> impl ExactSizeIterator<Item = &T> {
        self.inputs.events.as_slice().iter().map(|event| &event.value)
    }

    /// Takes the next event, with its key's state and context.
    pub fn take(&mut self) -> Option<(T, &mut S, Context<'_, K, O>)> {
        let (Event { stamp, value }, slot) =
            self.inputs.events.next().zip(self.inputs.slots.next())?;
        let (state, context) = self.enter(stamp, slot);
        Some((value, state, context))
    }

    /// For other languages: the state and context of an event that is not yet taken. Nothing may
    /// be emitted through this context, or ids would repeat.
    #[doc(hidden)]
    pub fn peek(&mut self, index: usize) -> Option<(&mut S, Context<'_, K, O>)> {
        let stamp = self.inputs.events.as_slice().get(index)?.stamp;
        Some(self.enter(stamp, self.inputs.slots.as_slice()[index]))
    }

    fn enter(&mut self, stamp: Stamp, slot: u32) -> (&mut S, Context<'_, K, O>) {
        self.inputs.current = Some(stamp);
        self.out.begin(stamp);
        self.keyed.enter(slot as usize, stamp.time);
        let Keyed { link, columns, .. } = &mut *self.keyed;
        let floor = self.scene.floor_for_event(stamp.time);
        (&mut columns.state, Context::new(self.out, &mut columns.timers, link, self.scene, floor))
    }

    #[doc(hidden)]
    pub fn decline(&mut self) {
        self.inputs.declined = true;
    }
}
