//! One worker's list: a vector in memory, copied to a queue for each commit that changed it.

use std::ops::Deref;
use std::sync::Mutex;

use forebay_value::Time;

use super::Rescale;
use crate::commit::draft::Draft;
use crate::operators::record::{Record, drain};
use crate::runtime::mesh::Mesh;
use crate::state::journal::Durable;
use crate::state::key::groups_of;
use crate::state::queue::Queue;
use crate::{Data, Result, WorkerInfo};

/// The entries that one worker keeps for a step. It reads as a slice.
///
/// It stays in memory, and each commit that follows a change writes it whole.
pub struct WorkerList<E> {
    entries: Vec<E>,
    changed: bool,
    undoable: bool,
    /// The length at the start of the call, which is enough to undo appends.
    length_before: usize,
    /// A copy from before the call's first other change.
    before: Option<Vec<E>>,
}

impl<E: Clone> WorkerList<E> {
    /// Appends an entry.
    pub fn push(&mut self, entry: E) {
        self.changed = true;
        self.entries.push(entry);
    }

    /// The entries, to change in any way. Under `--on-error divert`, this first copies them.
    pub fn edit(&mut self) -> &mut Vec<E> {
        self.changed = true;
        if self.undoable && self.before.is_none() {
            self.before = Some(self.entries.clone());
        }
        &mut self.entries
    }

    /// Removes all entries, and returns them.
    pub fn take(&mut self) -> Vec<E> {
        std::mem::take(self.edit())
    }

    /// Ends a call that succeeded.
    pub(super) fn keep(&mut self) {
        (self.before, self.length_before) = (None, self.entries.len());
    }

    /// Ends a call that failed.
    pub(super) fn undo(&mut self) {
        if let Some(before) = self.before.take() {
            self.entries = before;
        }
        self.entries.truncate(self.length_before);
    }
}

impl<E> Deref for WorkerList<E> {
    type Target = [E];

    fn deref(&self) -> &[E] {
        &self.entries
    }
}

/// An entry is ranked by the worker count that wrote it, then by its worker and its place.
pub(super) struct StoredList<E> {
    pub list: WorkerList<E>,
    queue: Queue<Record<E>>,
    worker: WorkerInfo,
}

impl<E: Data> StoredList<E> {
    pub fn new(queue: Queue<Record<E>>, worker: WorkerInfo, undoable: bool) -> Self {
        let entries = Vec::new();
        let list = WorkerList { entries, changed: false, undoable, length_before: 0, before: None };
        Self { list, queue, worker }
    }

    /// Reads the stored entries. Returns whether another number of workers had stored them.
    pub fn load(&mut self, mesh: &mut Mesh, rescale: Rescale) -> Result<bool> {
        let WorkerInfo { index, count } = self.worker;
        let stored = drain(&mut self.queue)?;
        let foreign = stored.iter().any(|entry| entry.rank.tie[0] != count as u64);
        let rescaled = mesh.gather(foreign)?.contains(&true);
        let mut entries: Vec<E> =
            stored.into_iter().filter_map(|entry| entry.item.into_value()).collect();
        if rescaled {
            entries = mesh.gather(entries)?.concat();
            if rescale == Rescale::Split {
                let share = entries.len() * index / count..entries.len() * (index + 1) / count;
                entries = entries.drain(share).collect();
            }
        }
        (self.list.entries, self.list.changed) = (entries, true);
        self.list.keep();
        Ok(rescaled)
    }
}

impl<E: Data> Durable for StoredList<E> {
    fn memory(&mut self) -> usize {
        self.queue.memory()
    }

    fn spill(&mut self) -> Result<()> {
        self.queue.spill()
    }

    fn commit(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        if std::mem::take(&mut self.list.changed) {
            drain(&mut self.queue)?;
            let WorkerInfo { index, count } = self.worker;
            let group = groups_of(index, count).start;
            for (place, entry) in self.list.iter().enumerate() {
                let rank = [count, index, place].map(|number| number as u64);
                self.queue.push(group, Time::EPOCH, rank, Record::new(&[], Some(entry.clone())));
            }
        }
        self.queue.commit(draft)
    }
}
