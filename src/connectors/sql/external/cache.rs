//! One worker's rows of one table: read by the batch, changed in memory, and bounded by the budget.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forebay_value::{Time, decode_key};

use super::pending::Pending;
use crate::commit::draft::Draft;
use crate::connectors::sql::binding::{Binding, Found, patiently};
use crate::connectors::sql::connection::Row;
use crate::connectors::sql::part::weigh;
use crate::connectors::sql::plan::Plan;
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::state::journal::Durable;
use crate::testing::tables::StandIn;
use crate::watch::counters::count;
use crate::{Error, Result};

pub(super) enum Origin {
    Database(Arc<Binding>),
    StandIn(Arc<Plan>, StandIn),
}

#[derive(Clone)]
pub(super) struct Entry {
    /// With its key's cells in front.
    pub row: Found,
    read_at: Time,
    /// The epoch of its last change, or 0 if it is as it was read.
    pub changed_in: u64,
    /// Whether that change is still to go into a part.
    pub unsealed: bool,
    /// Whether the row was cleared since the last part, which the columns unknown here must follow.
    pub was_cleared: bool,
}

pub(super) type Entries = HashMap<Box<[u8]>, Entry>;

pub(super) struct Cache {
    pub plan: Arc<Plan>,
    /// The clock as the round began, which is before any of its reads.
    pub now: Time,
    step: Rc<Step>,
    origin: Origin,
    entries: Entries,
    heap_bytes: usize,
    /// An owned table has this, and a joined one the next.
    pending: Option<Pending>,
    fresh_for: Option<Duration>,
    undo: Vec<(Box<[u8]>, Entry)>,
}

impl Cache {
    pub fn new(
        step: Rc<Step>,
        origin: Origin,
        pending: Option<Pending>,
        fresh_for: Option<Duration>,
    ) -> Self {
        let plan = match &origin {
            Origin::Database(binding) => binding.plan.clone(),
            Origin::StandIn(plan, _) => plan.clone(),
        };
        let (now, entries, heap_bytes, undo) = Default::default();
        Self { plan, now, step, origin, entries, heap_bytes, pending, fresh_for, undo }
    }

    /// Under `divert`, the table may refuse rows of the last epoch, and no call may build on those.
    /// So this waits until that is known, and then forgets the rows if any were refused.
    pub fn await_refusals(&mut self) -> Result<()> {
        let (Origin::Database(_), Some(pending)) = (&self.origin, &mut self.pending) else {
            return Ok(());
        };
        let (shared, epoch) = (&self.step.shared, pending.last_with_rows());
        if !self.step.diverts() || epoch <= pending.published {
            return Ok(());
        }
        while lock(&shared.published).epoch < epoch {
            if shared.has_failed() {
                return Err(Error::echo());
            }
            shared
                .environment
                .clock
                .off(|| shared.environment.clock.sleep(Duration::from_millis(1)));
        }
        pending.published = epoch;
        if lock(&shared.published).refusals.get(&self.step.number) == Some(&epoch) {
            (self.entries, self.heap_bytes) = Default::default();
        }
        Ok(())
    }

    pub fn holds(&self, key: &[u8]) -> bool {
        self.entries.get(key).is_some_and(|entry| is_fresh(entry, self.fresh_for, self.now))
    }

    /// Reads the rows that are not cached: first among the pending ones, and then in one query.
    pub fn fetch(&mut self, keys: &[&[u8]]) -> Result<()> {
        let mut seen = HashSet::new();
        let mut missing = keys.to_vec();
        missing.retain(|key| !self.holds(key) && seen.insert(*key));
        if let Some(pending) = &self.pending {
            for (index, changed_in, row) in pending.read_spilled(&missing)? {
                self.put(missing[index], Entry { changed_in, ..self.as_read(Ok(row)) });
            }
            missing.retain(|key| !self.entries.contains_key(*key));
        }
        let (mut asked, mut cells) = (Vec::new(), Vec::new());
        for key in missing {
            match self.key_cells(key) {
                Ok(key_cells) => {
                    asked.push(key);
                    cells.push(key_cells);
                }
                // No row has a key that its columns cannot hold.
                Err(_) => self.put(key, self.as_read(Ok(None))),
            }
        }
        if asked.is_empty() {
            return Ok(());
        }
        count(|counted| counted.misses += asked.len() as u64);
        let (step, cells) = (&self.step, Arc::<[Row]>::from(cells));
        let found = match &self.origin {
            Origin::Database(binding) => {
                let read = || binding.read(&step.shared, step.worker, cells.clone());
                step.shared.environment.clock.off(|| step.charge(|| patiently(step, read)))?
            }
            Origin::StandIn(plan, stand_in) => stand_in.read(plan, &cells)?,
        };
        for ((key, cells), found) in asked.into_iter().zip(cells.iter()).zip(found) {
            let row = found.map(|row| row.map(|rest| cells.iter().cloned().chain(rest).collect()));
            self.put(key, self.as_read(row));
        }
        Ok(())
    }

    /// A key's row, which must have been fetched.
    pub fn row(&self, key: &[u8]) -> Result<Option<&Row>> {
        match self.entries.get(key).map(|entry| &entry.row) {
            Some(Err(cause)) => Err(Error::new(format_args!("its row cannot be read: {cause}"))),
            Some(Ok(row)) => Ok(row.as_ref()),
            None => Err(Error::state("its row was not fetched")),
        }
    }

    pub fn key_cells(&self, key: &[u8]) -> Result<Row> {
        self.plan.key_cells(decode_key(key)?, self.pending.is_some())
    }

    /// Replaces or deletes a key's row, unless it is like that already.
    pub fn change(&mut self, key: &[u8], row: Option<Row>) -> Result<()> {
        if self.row(key)? == row.as_ref() {
            return Ok(());
        }
        let (Some(entry), Some(pending)) = (self.entries.get_mut(key), &self.pending) else {
            return Ok(());
        };
        let (changed_in, was_cleared) = (pending.epoch, entry.was_cleared || row.is_none());
        let changed = Entry { row: Ok(row), changed_in, unsealed: true, was_cleared, ..*entry };
        self.heap_bytes += weight(key, &changed);
        let old = std::mem::replace(entry, changed);
        self.heap_bytes -= weight(key, &old);
        if !old.unsealed {
            self.pending.iter_mut().for_each(|pending| pending.unsealed.push(key.into()));
        }
        if self.step.diverts() {
            self.undo.push((key.into(), old));
        }
        Ok(())
    }

    /// Ends a call: keeps its changes, or puts the old rows back.
    pub fn settle(&mut self, keep: bool) {
        if keep {
            self.undo.clear();
        }
        while let Some((key, old)) = self.undo.pop() {
            self.put(&key, old);
        }
    }

    fn as_read(&self, row: Found) -> Entry {
        Entry { row, read_at: self.now, changed_in: 0, unsealed: false, was_cleared: false }
    }

    fn put(&mut self, key: &[u8], entry: Entry) {
        self.heap_bytes += weight(key, &entry);
        self.heap_bytes -=
            self.entries.insert(key.into(), entry).map_or(0, |old| weight(key, &old));
    }
}

/// A clock that was set back makes a row stale.
fn is_fresh(entry: &Entry, fresh_for: Option<Duration>, now: Time) -> bool {
    fresh_for.is_none_or(|period| entry.read_at <= now && now.since(entry.read_at) <= period)
}

fn weight(key: &[u8], entry: &Entry) -> usize {
    key.len() + weigh(entry.row.iter().flatten().flatten())
}

impl Durable for Cache {
    fn memory(&mut self) -> usize {
        let unsealed = self.pending.as_ref().map_or(0, |pending| pending.unsealed.len() * 48);
        self.heap_bytes
            + self.entries.capacity() * size_of::<(Box<[u8]>, Entry)>() * 8 / 7
            + unsealed
    }

    fn spill(&mut self) -> Result<()> {
        if let Some(pending) = &mut self.pending {
            pending.seal(&self.step, &self.plan, &mut self.entries, true)?;
            pending.spill(&self.entries)?;
        }
        (self.entries, self.heap_bytes) = Default::default();
        Ok(())
    }

    fn commit(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        let Some(pending) = &mut self.pending else { return Ok(()) };
        pending.seal(&self.step, &self.plan, &mut self.entries, false)?;
        pending.end_epoch(&self.step, draft)
    }
}
