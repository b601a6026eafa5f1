//! An owned table's changed rows, from the change until the table has them.
//!
//! An epoch is cut only once the one before it is published, and a run publishes before it
//! handles anything. So a row is pending if it changed in the present epoch or the one before,
//! and only on the worker that owns its key. Pending rows that outgrow memory wait in the store.

use std::sync::Mutex;

use forebay_value::{decode, decode_key, encode, put_varint};

use super::cache::Entries;
use crate::commit::draft::Draft;
use crate::connectors::sql::connection::Row;
use crate::connectors::sql::part::{LARGEST_PART, Lot, Sealer, weigh};
use crate::connectors::sql::plan::Plan;
use crate::runtime::opening::Opening;
use crate::runtime::step::Step;
use crate::state::frame::take_number;
use crate::state::journal::{Changes, Journal};
use crate::state::key::{Key, store_key};
use crate::state::rewrite::rewrite_table;
use crate::{Error, Result};

pub(super) const PENDING: &str = "$pending";

pub(super) struct Pending {
    /// The present epoch.
    pub epoch: u64,
    /// An epoch that is known to be in the table, though it may be the one before.
    pub published: u64,
    /// The last epoch of this run in which this worker had rows.
    with_rows: u64,
    /// The keys whose changes are still to go into a part. An undone change leaves its key here.
    pub unsealed: Vec<Box<[u8]>>,
    sealer: Sealer,
    spilled: Journal,
}

impl Pending {
    pub fn open(opening: &Opening<'_>) -> Result<Self> {
        Ok(Self {
            epoch: opening.step.shared.start.first_epoch(),
            published: 0,
            with_rows: 0,
            unsealed: Vec::new(),
            sealer: Sealer::new(opening.progress),
            spilled: opening.journal(PENDING)?,
        })
    }

    fn is_pending(&self, changed_in: u64) -> bool {
        changed_in > self.published && changed_in + 1 >= self.epoch
    }

    pub fn last_with_rows(&self) -> u64 {
        self.with_rows
    }

    /// Puts the changed rows into the epoch's commit, as absolute values.
    pub fn seal(
        &mut self,
        step: &Step,
        plan: &Plan,
        entries: &mut Entries,
        early: bool,
    ) -> Result<()> {
        let empty =
            || [Lot::new(plan, 0..plan.keys, true), Lot::new(plan, 0..plan.columns.len(), false)];
        let (mut lots, mut bytes) = (empty(), 0);
        let mut keys = std::mem::take(&mut self.unsealed);
        // An index takes rows fastest in its own order.
        keys.sort_unstable();
        for key in keys {
            let Some(entry) = entries.get_mut(&key).filter(|entry| entry.unsealed) else {
                continue;
            };
            entry.unsealed = false;
            let deleted = match std::mem::take(&mut entry.was_cleared) {
                true => Some(plan.key_cells(decode_key(&key)?, true)?),
                false => None,
            };
            for (lot, row) in lots.iter_mut().zip([deleted, entry.row.clone().ok().flatten()]) {
                bytes += weigh(row.iter().flatten());
                lot.rows.extend(row);
            }
            step.tally.borrow_mut().written += 1;
            if bytes >= LARGEST_PART {
                self.sealer.seal(step, &lots, early)?;
                (lots, bytes) = (empty(), 0);
            }
        }
        self.sealer.seal(step, &lots, early)
    }

    /// Moves the pending rows to the store, each with the epoch of its change.
    pub fn spill(&mut self, entries: &Entries) -> Result<()> {
        let (mut spiller, mut value, mut wrote) = (self.spilled.spiller(), Vec::new(), false);
        for (key, entry) in entries.iter().filter(|(_, entry)| self.is_pending(entry.changed_in)) {
            value.clear();
            put_varint(&mut value, entry.changed_in);
            encode(&entry.row.iter().flatten().next(), &mut value)?;
            spiller.put(Key::new(key).group, key, &value)?;
            wrote = true;
        }
        spiller.flush()?;
        self.spilled.record.spilled |= wrote;
        Ok(())
    }

    /// Those of `keys` that have a pending row in the store, by index, with its epoch.
    pub fn read_spilled(&self, keys: &[&[u8]]) -> Result<Vec<(usize, u64, Option<Row>)>> {
        if !self.spilled.record.spilled || keys.is_empty() {
            return Ok(Vec::new());
        }
        let in_store = |key: &&[u8]| {
            let mut bytes = Vec::new();
            store_key(&mut bytes, Key::new(key).group, self.spilled.table, key);
            bytes
        };
        let (keys, mut found) = (Vec::from_iter(keys.iter().map(in_store)), Vec::new());
        let keys = Vec::from_iter(keys.iter().map(Vec::as_slice));
        let mut keep = |index: usize, value: &[u8]| found.push((index, value.to_vec()));
        self.spilled.backing.store.get_many(&keys, &mut keep)?;
        let mut rows = Vec::new();
        for (index, value) in found {
            let mut value = &value[..];
            let changed_in = take_number(&mut value)?;
            if self.is_pending(changed_in) {
                rows.push((index, changed_in, decode(value).map_err(Error::state)?));
            }
        }
        Ok(rows)
    }

    pub fn end_epoch(&mut self, step: &Step, draft: &Mutex<Draft>) -> Result<()> {
        let ended = self.epoch;
        if self.spilled.record.spilled {
            rewrite_table(&mut self.spilled, &|value| {
                let is_published = take_number(&mut &*value)? < ended;
                Ok(if is_published { Vec::new() } else { value.to_vec() })
            })?;
        }
        self.spilled.commit(Changes::default(), draft)?;
        if self.sealer.has_parts() {
            self.with_rows = ended;
        }
        self.epoch += 1;
        self.sealer.end_epoch(step, draft)
    }
}
