//! How each named state of a step is tied to the key being handled.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use forebay_value::{Time, encode_key};
use serde::Serialize;

use super::external::External;
use super::frame::{Stored, put_cell};
use super::journal::Durable;
use super::key::{Key, KeyBytes};
use super::slots::Slots;
use super::table::{Cells, Table};
use crate::runtime::guard::abandon;
use crate::{Error, Result};

/// What a step's states share: the cache of keys, and the call under way.
pub(crate) struct Link {
    pub table: RefCell<Table>,
    pub slot: Cell<usize>,
    pub changed: Cell<bool>,
    /// The time of the input being handled.
    pub now: Cell<Time>,
    /// Whether a failed call is undone. If not, it ends the run and the epoch is abandoned.
    pub undoable: bool,
    /// Timers and expiries that this call set. They are queued only if it succeeds.
    pub wakes: RefCell<Vec<NewWake>>,
    pub scratch: RefCell<Vec<u8>>,
    pub external: OnceCell<Rc<dyn External>>,
}

/// A request to look at an entry of a key again at a time.
pub(crate) struct NewWake {
    pub slot: usize,
    pub state: u32,
    pub entry: KeyBytes,
    pub at: Time,
    /// Orders wakes that were moved up to the same time.
    pub due: Time,
}

impl Link {
    pub fn key(&self) -> Key {
        self.table.borrow().key(self.slot.get())
    }

    pub fn wake(&self, state: u32, entry: &KeyBytes, at: Time, due: Time) {
        let (slot, entry) = (self.slot.get(), entry.clone());
        self.wakes.borrow_mut().push(NewWake { slot, state, entry, at, due });
    }

    /// The canonical bytes of a map's key.
    pub fn entry_key<Q: Serialize + ?Sized>(&self, key: &Q) -> KeyBytes {
        let mut scratch = self.scratch.borrow_mut();
        scratch.clear();
        match encode_key(key, &mut scratch) {
            Ok(()) => KeyBytes::new(&scratch),
            Err(error) => abandon(Error::usage(error).at("a map state's key")),
        }
    }
}

/// One named state's value for every cached key.
pub(crate) struct Roots<V> {
    pub link: Rc<Link>,
    pub number: u32,
    slots: Slots<V>,
}

impl<V: Stored> Roots<V> {
    pub fn new(link: Rc<Link>, number: u32) -> Self {
        Self { link, number, slots: Slots::new() }
    }

    #[inline]
    pub fn get(&self) -> Option<&V> {
        self.slots.get(self.link.slot.get())
    }

    #[inline]
    pub fn edit(&mut self) -> &mut Option<V> {
        self.link.changed.set(true);
        self.slots.edit(self.link.slot.get(), self.link.undoable)
    }
}

/// The part of a key's row that one named state holds.
pub(crate) trait RootCells {
    fn number(&self) -> u32;
    fn slots(&mut self) -> &mut dyn Cells;
    /// Appends the state's number and framed value, if it has one.
    fn encode_cell(&mut self, slot: usize, out: &mut Vec<u8>) -> Result<()>;
    fn decode_cell(&mut self, slot: usize, bytes: &[u8]) -> Result<()>;
    fn settle(&mut self, keep: bool);
    fn prefetch(&self, slots: &[u32]);
    /// Waits for the slots themselves, so it should come a while after `prefetch`.
    fn prefetch_heap(&self, slots: &[u32]);
}

impl<V: Stored> RootCells for Roots<V> {
    #[inline]
    fn number(&self) -> u32 {
        self.number
    }

    #[inline]
    fn slots(&mut self) -> &mut dyn Cells {
        &mut self.slots
    }

    #[inline]
    fn encode_cell(&mut self, slot: usize, out: &mut Vec<u8>) -> Result<()> {
        let Some(value) = self.slots.get(slot) else { return Ok(()) };
        put_cell(out, self.number, |out| value.encode(out))
    }

    // Unlike a row, a cell of no bytes is a value: empty raw bytes, or a default Protobuf message.
    fn decode_cell(&mut self, slot: usize, bytes: &[u8]) -> Result<()> {
        *self.slots.edit(slot, false) = Some(V::decode(bytes)?);
        Ok(())
    }

    fn settle(&mut self, keep: bool) {
        self.slots.settle(keep);
    }

    #[inline]
    fn prefetch(&self, slots: &[u32]) {
        slots.iter().for_each(|slot| self.slots.prefetch(*slot as usize));
    }

    #[inline]
    fn prefetch_heap(&self, slots: &[u32]) {
        slots.iter().filter_map(|slot| self.slots.get(*slot as usize)).for_each(V::prefetch_heap);
    }
}

/// A named state, as the engine drives it.
pub(crate) trait Column {
    fn roots(&mut self) -> &mut dyn RootCells;

    /// The cache of a large collection's further rows.
    fn pages(&mut self) -> Option<&mut dyn Paged> {
        None
    }

    /// Deletes `entry` of the current key if it has expired by `at`.
    fn expire(&mut self, _entry: &KeyBytes, _at: Time) {}
}

pub(crate) trait Paged: Durable {
    /// Ends a call: keeps its changes, or undoes them.
    fn settle(&mut self, keep: bool) -> Result<()>;
}
