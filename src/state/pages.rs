//! The further rows of lists and maps that outgrew their key's row, by page number.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Mutex;

use forebay_value::put_varint;

use super::column::{Link, Paged};
use super::frame::Stored;
use super::journal::{Durable, Journal};
use super::key::Key;
use super::slots::Slots;
use super::table::Table;
use crate::commit::draft::Draft;
use crate::runtime::guard::{OrAbandon, abandon};
use crate::{Error, Result};

/// About how many bytes of entries share a page, and so what one change rewrites at most.
const PAGE_BYTES: usize = 4096;

/// How many entries like this first one a page should hold.
pub(crate) fn entries_per_page(entry_bytes: usize, least: usize, most: usize) -> usize {
    (PAGE_BYTES / entry_bytes.max(1)).clamp(least, most)
}

pub(crate) struct Pages<V> {
    link: Rc<Link>,
    table: Table,
    slots: Slots<V>,
    /// By key and not by slot, since a long call may spill.
    undo: Vec<(Key, Option<V>)>,
    /// Pages that go if the call succeeds. Copies to undo with might not fit in memory.
    removed: BTreeSet<(u16, Vec<u8>)>,
    checked_at: usize,
}

impl<V: Stored> Pages<V> {
    pub fn open(link: Rc<Link>, journal: Journal) -> Result<Self> {
        let (mut table, mut slots) = (Table::new(journal), Slots::new());
        table.restore(&mut slots)?;
        Ok(Self { link, table, slots, undo: Vec::new(), removed: BTreeSet::new(), checked_at: 0 })
    }

    fn key(&self, page: u64) -> Key {
        let owner = self.link.key();
        let mut bytes = self.link.scratch.borrow_mut();
        bytes.clear();
        bytes.extend_from_slice(&owner.bytes);
        put_varint(&mut bytes, page);
        Key::in_group(owner.group, &bytes)
    }

    /// One call may walk or grow a collection far beyond memory, so the cache also spills itself.
    fn make_room(&mut self) -> Result<()> {
        if self.table.len() >= self.checked_at + 64 {
            if self.memory() > self.table.journal.backing.budget {
                self.spill()?;
            }
            self.checked_at = self.table.len();
        }
        Ok(())
    }

    fn load(&mut self, page: u64) -> usize {
        self.make_room().or_abandon();
        self.table.resolve_one(&self.key(page), &mut self.slots).or_abandon()
    }

    pub fn get(&mut self, page: u64) -> &V {
        let slot = self.load(page);
        self.slots.get(slot).unwrap_or_else(|| missing(page))
    }

    pub fn get_mut(&mut self, page: u64) -> &mut V {
        let slot = self.load(page);
        self.edit(slot).as_mut().unwrap_or_else(|| missing(page))
    }

    /// Writes a page under a number that is not in use.
    pub fn add(&mut self, page: u64, value: V) {
        let key = self.key(page);
        let reused =
            !self.removed.is_empty() && self.removed.remove(&(key.group, key.bytes.to_vec()));
        let slot =
            if reused { self.load(page) } else { self.slot_without_reading(&key).or_abandon() };
        *self.edit(slot) = Some(value);
    }

    pub fn remove(&mut self, page: u64) {
        let key = self.key(page);
        if self.link.undoable {
            self.removed.insert((key.group, key.bytes.to_vec()));
        } else {
            self.replace(&key, None).or_abandon();
        }
    }

    fn replace(&mut self, key: &Key, value: Option<V>) -> Result<()> {
        let slot = self.slot_without_reading(key)?;
        self.table.mark_dirty(slot);
        *self.slots.edit(slot, false) = value;
        Ok(())
    }

    fn slot_without_reading(&mut self, key: &Key) -> Result<usize> {
        self.make_room()?;
        self.table.adopt(key, &[], &mut self.slots)
    }

    fn edit(&mut self, slot: usize) -> &mut Option<V> {
        self.table.mark_dirty(slot);
        if self.link.undoable {
            let key = self.table.key(slot);
            let mut recent = self.undo.iter().rev().take(8);
            if !recent.any(|(copied, _)| copied.bytes == key.bytes && copied.group == key.group) {
                self.undo.push((key, self.slots.get(slot).cloned()));
            }
        }
        self.slots.edit(slot, false)
    }
}

fn missing(page: u64) -> ! {
    abandon(Error::state(format_args!(
        "page {page} of a list or map is missing from the state, which is damaged. \
         Restore a savepoint or a backup"
    )))
}

impl<V: Stored> Durable for Pages<V> {
    fn memory(&mut self) -> usize {
        let memory = self.table.memory(&mut self.slots);
        self.checked_at = self.checked_at.min(self.table.len());
        memory
    }

    fn spill(&mut self) -> Result<()> {
        self.checked_at = 0;
        self.table.spill(&mut self.slots)
    }

    fn commit(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        self.table.commit(&mut self.slots, draft)
    }
}

impl<V: Stored> Paged for Pages<V> {
    fn settle(&mut self, keep: bool) -> Result<()> {
        while let Some((key, old)) = self.undo.pop() {
            if !keep {
                self.replace(&key, old)?;
            }
        }
        while let Some((group, bytes)) = self.removed.pop_first() {
            if keep {
                self.replace(&Key::in_group(group, &bytes), None)?;
            }
        }
        Ok(())
    }
}
