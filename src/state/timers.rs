//! A key's timers by name, and the queue entries that lead back to them.
//!
//! The key's own map is the truth. A queue entry only says when to look, so replacing or
//! cancelling a timer never searches the queue.

use forebay_value::{Time, put_varint};

use super::column::{Column, Paged, RootCells};
use super::declare::Binder;
use super::frame::{Element, put_bytes, put_time, take_frame, take_number, take_time};
use super::key::KeyBytes;
use super::tree::Tree;
use crate::{Id, Result};

const UNNAMED: u8 = 0;
const NAMED: u8 = 1;

/// What tells a timer from its key's others: its name, or else its time.
#[inline]
pub(crate) fn identity(name: Option<&str>, due: Time) -> KeyBytes {
    let Some(name) = name else {
        let mut bytes = [UNNAMED; 9];
        bytes[1..].copy_from_slice(&(due.micros() ^ i64::MIN).to_be_bytes());
        return KeyBytes::new(&bytes);
    };
    let mut short = [NAMED; 22];
    match short.get_mut(1..=name.len()) {
        Some(room) => {
            room.copy_from_slice(name.as_bytes());
            KeyBytes::new(&short[..=name.len()])
        }
        None => KeyBytes::new(&[&[NAMED], name.as_bytes()].concat()),
    }
}

pub(crate) fn name_of(identity: &[u8]) -> Option<&str> {
    std::str::from_utf8(identity.strip_prefix(&[NAMED])?).ok()
}

#[derive(Clone, Copy)]
pub(crate) struct Pending {
    /// The time that the handler asked for.
    pub due: Time,
    /// The earliest event time that its call may have.
    pub floor: Time,
    /// Tells it from an earlier timer of its name and time, if one may have fired. Else 0.
    pub cause: u64,
    pub queued: Time,
}

pub(crate) struct Timers {
    tree: Tree<Pending>,
    /// Clock timers wait for the clock alone, so their floor does not move them in the queue.
    by_clock: bool,
    /// How often a timer was set since this was last cleared.
    pub sets: usize,
}

fn fires_at(by_clock: bool, due: Time, floor: Time) -> Time {
    if by_clock { due } else { due.max(floor) }
}

impl Timers {
    pub fn bind(name: &str, by_clock: bool, binder: &Binder<'_>) -> Result<Self> {
        Ok(Self { tree: Tree::bind(name, binder)?, by_clock, sets: 0 })
    }

    pub fn number(&self) -> u32 {
        self.tree.number()
    }

    /// `by` is the id of the call that sets it.
    pub fn set(&mut self, identity: KeyBytes, due: Time, floor: Time, by: Id) {
        self.sets += 1;
        let old = self.tree.read(&identity, |old| *old);
        if old.is_some_and(|old| old.due == due) {
            return;
        }
        let at = fires_at(self.by_clock, due, floor);
        let queued = old.map(|old| old.queued).filter(|queued| *queued < at);
        if queued.is_none() {
            self.tree.link().wake(self.number(), &identity, at, due);
        }
        let may_repeat = self.by_clock || due <= floor;
        let cause = if may_repeat { by.digest() } else { 0 };
        self.tree.insert(identity, Pending { due, floor, cause, queued: queued.unwrap_or(at) });
    }

    pub fn is_pending(&self, identity: &KeyBytes) -> bool {
        self.tree.read(identity, |_| ()).is_some()
    }

    pub fn cancel(&mut self, identity: &KeyBytes) {
        self.tree.remove(identity);
    }

    /// Takes the timer if the queue's look at time `at` finds it due.
    pub fn take_due(&mut self, identity: &KeyBytes, at: Time) -> Option<Pending> {
        let (by_clock, mut later) = (self.by_clock, None);
        let due = self.tree.remove_if(identity, |timer| {
            let fires_at = fires_at(by_clock, timer.due, timer.floor);
            later = (timer.queued == at && fires_at > at).then_some((fires_at, timer.due));
            timer.queued == at && fires_at <= at
        });
        let Some((fires_at, due)) = later else { return due };
        self.tree.link().wake(self.number(), identity, fires_at, due);
        self.tree.get_mut(identity)?.queued = fires_at;
        None
    }

    /// The current key's timers: identity and due time.
    pub fn iter(&self) -> impl Iterator<Item = (KeyBytes, Time)> {
        self.tree.iter().map(|(identity, timer)| (identity, timer.due))
    }
}

impl Column for Timers {
    #[inline]
    fn roots(&mut self) -> &mut dyn RootCells {
        self.tree.roots()
    }

    fn pages(&mut self) -> Option<&mut dyn Paged> {
        Some(self.tree.pages())
    }
}

impl Element for Pending {
    fn encode_header(&self, out: &mut Vec<u8>) {
        [self.due, self.floor, self.queued].into_iter().for_each(|time| put_time(out, time));
        put_varint(out, self.cause);
    }

    fn encode_value(&self, _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }

    fn decode(header: &mut &[u8], _: &mut &[u8]) -> Result<Self> {
        let (due, floor, queued) = (take_time(header)?, take_time(header)?, take_time(header)?);
        Ok(Self { due, floor, queued, cause: take_number(header)? })
    }

    fn heap_size(&self) -> usize {
        0
    }
}

/// A queue entry: look at this entry of this state of this key.
#[derive(Clone)]
pub(crate) struct Wake {
    pub key: KeyBytes,
    pub state: u32,
    pub entry: KeyBytes,
}

impl Element for Wake {
    fn encode_header(&self, out: &mut Vec<u8>) {
        put_bytes(out, &self.key);
        put_varint(out, u64::from(self.state));
        put_bytes(out, &self.entry);
    }

    fn encode_value(&self, _: &mut Vec<u8>) -> Result<()> {
        Ok(())
    }

    fn decode(header: &mut &[u8], _: &mut &[u8]) -> Result<Self> {
        let key = KeyBytes::new(take_frame(header)?);
        let state = take_number(header)? as u32;
        Ok(Self { key, state, entry: KeyBytes::new(take_frame(header)?) })
    }

    fn heap_size(&self) -> usize {
        self.key.heap_size() + self.entry.heap_size()
    }
}
