//! A queue entry for steps that keep their working state in memory, and a copy of it in a queue.
//!
//! The queue brings commits, spills, rescaling and migrations with it.

use forebay_value::{Native, Time};

use crate::commit::catalog::{StateDeclaration, StateKind, StepDeclaration, StepKind};
use crate::state::frame::{Coded, Element, put_bytes, take_frame, take_number};
use crate::state::key::KeyBytes;
use crate::state::queue::{Queue, Queued};
use crate::{Data, Result};

#[derive(Clone)]
pub(super) struct Record<V> {
    /// The step's own part. A migration leaves it alone.
    pub header: KeyBytes,
    value: Option<Coded<V, Native>>,
}

impl<V: Data> Record<V> {
    pub fn new(header: &[u8], value: Option<V>) -> Self {
        Self { header: KeyBytes::new(header), value: value.map(Coded::new) }
    }

    pub fn into_value(self) -> Option<V> {
        self.value.map(|value| value.0)
    }

    pub fn declare(name: &str) -> StateDeclaration {
        StateDeclaration::new::<V, Native>(name, StateKind::Queue)
    }
}

pub(super) fn step_with(name: &str, states: Vec<StateDeclaration>) -> StepDeclaration {
    StepDeclaration { states, ..StepDeclaration::new(name, StepKind::Keyed) }
}

/// The first entry, if its time is at most `limit`.
pub(super) fn pop_until<E: Element>(
    queue: &mut Queue<E>,
    limit: Time,
) -> Result<Option<Queued<E>>> {
    if queue.peek(limit)?.is_some() { queue.pop() } else { Ok(None) }
}

/// Empties the queue, in order.
pub(super) fn drain<E: Element>(queue: &mut Queue<E>) -> Result<Vec<Queued<E>>> {
    std::iter::from_fn(|| pop_until(queue, Time::MAX).transpose()).collect()
}

impl<V: Data> Element for Record<V> {
    fn encode_header(&self, out: &mut Vec<u8>) {
        put_bytes(out, &self.header);
        // A row holds the values of many entries, so each must say whether it has one.
        out.push(self.value.is_some().into());
    }

    fn encode_value(&self, out: &mut Vec<u8>) -> Result<()> {
        self.value.iter().try_for_each(|value| value.encode_value(out))
    }

    fn decode(header: &mut &[u8], values: &mut &[u8]) -> Result<Self> {
        let own = KeyBytes::new(take_frame(header)?);
        let has_value = take_number(header)? != 0;
        let value = has_value.then(|| Element::decode(header, values)).transpose()?;
        Ok(Self { header: own, value })
    }

    fn heap_size(&self) -> usize {
        self.header.heap_size() + self.value.as_ref().map_or(0, Element::heap_size)
    }
}
