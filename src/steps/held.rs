//! Events that wait in a queue: for their turn in time order, or to go round a loop again.

use forebay_value::Native;

use crate::commit::catalog::{StateDeclaration, StateKind};
use crate::event::{Event, Id, Stamp};
use crate::state::frame::{Coded, Element, put_bytes, take_frame};
use crate::state::key::KeyBytes;
use crate::state::queue::{Queue, Queued};
use crate::{Data, Result};

pub(crate) const HELD_EVENTS: &str = "$events";

/// The event's time, id and group are its place in the queue.
#[derive(Clone)]
pub(crate) struct Held<T> {
    pub key: KeyBytes,
    value: Coded<T, Native>,
}

pub(crate) fn declare<T: Data>() -> StateDeclaration {
    StateDeclaration::new::<T, Native>(HELD_EVENTS, StateKind::Queue)
}

impl<T: Data> Queue<Held<T>> {
    #[inline]
    pub fn hold_event(&mut self, key: KeyBytes, Event { stamp, value }: Event<T>) {
        self.push(
            stamp.group,
            stamp.time,
            stamp.id.to_words(),
            Held { key, value: Coded::new(value) },
        );
    }
}

impl<T> Queued<Held<T>> {
    #[inline]
    pub fn into_event(self) -> (KeyBytes, Event<T>) {
        let id = Id::from_words(self.rank.tie);
        let stamp = Stamp { time: self.rank.time, id, group: self.group, distribute: true };
        (self.item.key, Event { stamp, value: self.item.value.0 })
    }
}

impl<T: Data> Element for Held<T> {
    fn encode_header(&self, out: &mut Vec<u8>) {
        put_bytes(out, &self.key);
    }

    fn encode_value(&self, out: &mut Vec<u8>) -> Result<()> {
        self.value.encode_value(out)
    }

    fn decode(header: &mut &[u8], values: &mut &[u8]) -> Result<Self> {
        Ok(Self {
            key: KeyBytes::new(take_frame(header)?),
            value: Element::decode(header, values)?,
        })
    }

    fn heap_size(&self) -> usize {
        self.key.heap_size() + self.value.heap_size()
    }
}
