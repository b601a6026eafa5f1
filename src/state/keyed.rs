//! Everything that one step keeps by key on one worker: the user's states, timers, and their queues.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::Mutex;

use forebay_value::{Native, Time, hash_key};

use super::column::{Column, Link};
use super::declare::{Binder, ColumnRef, Declarations, SOLE_STATE, State};
use super::frame::take_cell;
use super::journal::Durable;
use super::key::{Key, KeyBytes};
use super::queue::{Queue, Queued};
use super::table::{Cells, Table};
use super::timers::{Timers, Wake};
use crate::commit::catalog::{StateDeclaration, StateKind};
use crate::commit::draft::Draft;
use crate::runtime::opening::Opening;
use crate::{Error, Result};

const TIMERS: &str = "$timers";
pub(crate) const CLOCK_TIMERS: &str = "$clock-timers";
pub(crate) const WAKES: &str = "$wakes";
pub(crate) const CLOCK_WAKES: &str = "$clock-wakes";

/// Both kinds of timer, for the current key.
pub(crate) struct KeyTimers {
    pub event: Timers,
    pub clock: Timers,
    /// Timers that this round's calls asked to hold the watermark: key group, time and timer.
    pub new_holds: Vec<(u16, Time, Wake)>,
}

/// The cells of a key's row.
pub(crate) struct Columns<S> {
    pub state: S,
    pub timers: KeyTimers,
}

pub(crate) struct Keyed<S> {
    pub link: Rc<Link>,
    pub columns: Columns<S>,
    /// Event-time timers and expiries.
    pub wakes: Queue<Wake>,
    pub clock_wakes: Queue<Wake>,
    /// The states' numbers in field order, to notice a handler that swaps two.
    numbers: Vec<u32>,
}

impl<S: State> Keyed<S> {
    pub fn declare() -> Vec<StateDeclaration> {
        let mut all = Declarations(Vec::new());
        all.add::<(), Native>(TIMERS, StateKind::Timers);
        all.add::<(), Native>(CLOCK_TIMERS, StateKind::Timers);
        all.add::<(), Native>(WAKES, StateKind::Queue);
        all.add::<(), Native>(CLOCK_WAKES, StateKind::Queue);
        S::declare(SOLE_STATE, &mut all);
        all.0
    }

    pub fn open(opening: &Opening<'_>) -> Result<Self> {
        let link = Rc::new(Link {
            table: RefCell::new(Table::new(opening.key_journal())),
            slot: Cell::new(0),
            changed: Cell::new(false),
            now: Cell::new(Time::MIN),
            undoable: opening.step.diverts(),
            wakes: RefCell::default(),
            scratch: RefCell::default(),
            external: Default::default(),
        });
        let mut binder = Binder { link: link.clone(), opening };
        let timers = KeyTimers {
            event: Timers::bind(TIMERS, false, &binder)?,
            clock: Timers::bind(CLOCK_TIMERS, true, &binder)?,
            new_holds: Vec::new(),
        };
        let mut columns = Columns { state: S::bind(SOLE_STATE, &mut binder)?, timers };
        link.table.borrow_mut().restore(&mut columns)?;
        let mut numbers = Vec::new();
        columns.state.columns(&mut |ColumnRef(column)| numbers.push(column.roots().number()));
        let wakes = Queue::open(opening.journal(WAKES)?)?;
        let clock_wakes = Queue::open(opening.journal(CLOCK_WAKES)?)?;
        Ok(Self { link, columns, wakes, clock_wakes, numbers })
    }

    /// Appends the slot of each key, reading those that are not cached.
    pub fn resolve(&mut self, keys: &[Key], slots: &mut Vec<u32>) -> Result<()> {
        self.link.table.borrow_mut().resolve(keys, slots, &mut self.columns)
    }

    pub fn resolve_one(&mut self, key: &Key) -> Result<usize> {
        self.link.table.borrow_mut().resolve_one(key, &mut self.columns)
    }

    /// For the test rig, which does not know a local key's group.
    pub fn find_in_any_group(&mut self, bytes: &[u8]) -> Result<usize> {
        let own = self.resolve_one(&Key::new(bytes))?;
        for group in 0..super::key::GROUPS {
            if self.columns.is_empty(own) {
                let slot = self.resolve_one(&Key::in_group(group, bytes))?;
                if !self.columns.is_empty(slot) {
                    return Ok(slot);
                }
            }
        }
        Ok(own)
    }

    /// Raises `deadlines` to the key's latest event-time and clock timers.
    pub fn raise_to_deadlines(&mut self, slot: usize, deadlines: &mut [Time; 2]) -> Result<()> {
        self.enter(slot, Time::MIN);
        let KeyTimers { event, clock, .. } = &self.columns.timers;
        crate::runtime::guard::guard_plainly(|| {
            for (deadline, timers) in deadlines.iter_mut().zip([event, clock]) {
                *deadline = timers.iter().map(|(_, due)| due).fold(*deadline, Time::max);
            }
            Ok(())
        })
    }

    /// Brings values into the processor's cache: those of `later`, and the heap of those of `soon`.
    #[inline]
    pub fn warm(&mut self, soon: &[u32], later: &[u32], with_timers: bool) {
        let warm = |column: &mut dyn Column| {
            column.roots().prefetch(later);
            column.roots().prefetch_heap(soon);
        };
        self.columns.state.columns(&mut |ColumnRef(column)| warm(column));
        if with_timers {
            warm(&mut self.columns.timers.event);
            warm(&mut self.columns.timers.clock);
        }
        self.link.table.borrow().prefetch(later);
    }

    /// Binds the states to a key, for an input at time `now`.
    #[inline]
    pub fn enter(&self, slot: usize, now: Time) {
        self.note_change();
        self.link.slot.set(slot);
        self.link.now.set(now);
    }

    #[inline]
    fn note_change(&self) {
        if self.link.changed.replace(false) {
            self.link.table.borrow_mut().mark_dirty(self.link.slot.get());
        }
    }

    /// Ends a call that succeeded.
    #[inline]
    pub fn keep(&mut self) -> Result<()> {
        self.note_change();
        if self.numbers.len() > 1 {
            self.check_order()?;
        }
        if !self.link.wakes.borrow().is_empty() {
            self.queue_wakes();
        }
        if self.link.undoable { self.settle(true) } else { Ok(()) }
    }

    /// Ends a call that failed, leaving nothing of it.
    pub fn undo(&mut self) -> Result<()> {
        self.link.changed.set(false);
        self.link.wakes.borrow_mut().clear();
        self.check_order()?;
        self.settle(false)
    }

    fn settle(&mut self, keep: bool) -> Result<()> {
        self.link.external.get().inspect(|external| external.settle(keep));
        self.columns.try_each(|column| {
            column.roots().settle(keep);
            column.pages().map_or(Ok(()), |pages| pages.settle(keep))
        })
    }

    /// A state holds the values of all keys, so swapping two would change other keys' state.
    #[inline]
    fn check_order(&mut self) -> Result<()> {
        let (mut expected, mut same) = (self.numbers.iter(), true);
        self.columns.state.columns(&mut |ColumnRef(column)| {
            same &= expected.next() == Some(&column.roots().number());
        });
        same.then_some(()).ok_or_else(|| {
            Error::usage("the handler swapped two states. Swap their contents instead")
        })
    }

    fn queue_wakes(&mut self) {
        let table = self.link.table.borrow();
        for wake in self.link.wakes.borrow_mut().drain(..) {
            let key = table.key(wake.slot);
            let by_clock = wake.state == self.columns.timers.clock.number();
            let queue = if by_clock { &mut self.clock_wakes } else { &mut self.wakes };
            let tie = wake_tie(&key, &wake.entry, wake.due);
            let item = Wake { key: key.bytes, state: wake.state, entry: wake.entry };
            queue.push(key.group, wake.at, tie, item);
        }
    }

    pub fn expire(&mut self, state: u32, entry: &KeyBytes, at: Time) {
        self.columns.state.columns(&mut |ColumnRef(column)| {
            if column.roots().number() == state {
                column.expire(entry, at);
            }
        });
    }

    pub fn caches(&mut self, visit: &mut dyn FnMut(&mut dyn Durable)) {
        visit(self);
        visit(&mut self.wakes);
        visit(&mut self.clock_wakes);
        self.columns.each(|column| {
            if let Some(pages) = column.pages() {
                visit(pages);
            }
        });
    }
}

/// At equal times the order must not depend on the order of arrival.
#[inline]
pub(crate) fn wake_tie(key: &Key, entry: &[u8], due: Time) -> [u64; 3] {
    [(due.micros() ^ i64::MIN) as u64, u64::from(key.tag), name_order(entry)]
}

/// A wake's key, whose tag is in its rank.
#[inline]
pub(crate) fn woken_key(wake: &Queued<Wake>) -> Key {
    let key = Key { bytes: wake.item.key.clone(), tag: wake.rank.tie[1] as u32, group: wake.group };
    debug_assert_eq!(key.tag, Key::new(&key.bytes).tag);
    key
}

/// Names in alphabetical order as far as their first bytes decide, and by hash beyond.
fn name_order(name: &[u8]) -> u64 {
    let mut word = hash_key(name).to_be_bytes();
    word[..5].fill(0);
    word.iter_mut().zip(name.iter().take(5)).for_each(|(place, byte)| *place = *byte);
    u64::from_be_bytes(word)
}

impl<S: State> Durable for Keyed<S> {
    fn memory(&mut self) -> usize {
        self.link.table.borrow_mut().memory(&mut self.columns)
    }

    fn spill(&mut self) -> Result<()> {
        self.link.table.borrow_mut().spill(&mut self.columns)
    }

    fn commit(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        self.link.table.borrow_mut().commit(&mut self.columns, draft)
    }
}

impl<S: State> Columns<S> {
    #[inline]
    fn each(&mut self, mut visit: impl FnMut(&mut dyn Column)) {
        self.state.columns(&mut |ColumnRef(column)| visit(column));
        visit(&mut self.timers.event);
        visit(&mut self.timers.clock);
    }

    #[inline]
    fn try_each(&mut self, mut visit: impl FnMut(&mut dyn Column) -> Result<()>) -> Result<()> {
        let mut result = Ok(());
        self.each(|column| {
            if result.is_ok() {
                result = visit(column);
            }
        });
        result
    }
}

impl<S: State> Cells for Columns<S> {
    #[inline]
    fn is_empty(&mut self, slot: usize) -> bool {
        let mut empty = true;
        self.each(|column| empty &= column.roots().slots().is_empty(slot));
        empty
    }

    #[inline]
    fn encode(&mut self, slot: usize, out: &mut Vec<u8>) -> Result<()> {
        self.try_each(|column| column.roots().encode_cell(slot, out))
    }

    fn decode(&mut self, slot: usize, mut row: &[u8]) -> Result<()> {
        self.try_each(|column| column.roots().slots().decode(slot, &[]))?;
        while !row.is_empty() {
            let (number, cell) = take_cell(&mut row)?;
            let mut known = false;
            self.try_each(|column| {
                let roots = column.roots();
                if roots.number() != number {
                    return Ok(());
                }
                known = true;
                roots.decode_cell(slot, cell)
            })?;
            if !known {
                return Err(Error::state(format_args!("it holds the unknown state {number}")));
            }
        }
        Ok(())
    }

    fn retain(&mut self, keep: &[bool]) {
        self.each(|column| column.roots().slots().retain(keep));
    }

    fn weigh(&mut self, slot: usize) -> usize {
        let mut bytes = 0;
        self.each(|column| bytes += column.roots().slots().weigh(slot));
        bytes
    }
}
