//! What earlier runs left under `store/`.
//!
//! After a rescale, stores in several processes read the same inherited tables. So no store removes
//! one. A single [`Legacy`] does, once it has heard from them all.

use crate::checkpoint::CHECKPOINTS;
use crate::ledger::{TABLES, table_object};
use crate::{Checkpoint, Error, Objects};
use std::collections::{BTreeMap, BTreeSet};

/// The checkpoints and tables that were there before this run, and still are.
pub struct Legacy {
    objects: Objects,
    checkpoints: BTreeSet<String>,
    /// Each with the serial numbers of the counted checkpoints that name it.
    tables: BTreeMap<String, BTreeSet<u64>>,
    counted: BTreeMap<Checkpoint, u64>,
    serial: u64,
}

impl Legacy {
    /// Call it before any store of this run writes.
    pub fn survey(objects: &Objects) -> Result<Self, Error> {
        let names = objects.list(TABLES)?;
        let tables = names.iter().filter_map(|name| name[TABLES.len()..].strip_suffix(".sst"));
        Ok(Self {
            objects: objects.clone(),
            checkpoints: objects.list(CHECKPOINTS)?.into_iter().collect(),
            tables: tables.map(|table| (table.to_owned(), BTreeSet::new())).collect(),
            counted: BTreeMap::new(),
            serial: 0,
        })
    }

    /// Removes all that `live` and the open stores can do without.
    ///
    /// `live` names every checkpoint that may be opened again. `in_use` has what each open store
    /// gave as [`inherited`](crate::Store::inherited), no earlier than its checkpoint in `live`.
    pub fn sweep(&mut self, live: &[Checkpoint], in_use: &BTreeSet<String>) -> Result<(), Error> {
        let live = BTreeSet::from_iter(live);
        for checkpoint in &live {
            if !self.tables.is_empty() && !self.counted.contains_key(checkpoint) {
                self.count(checkpoint)?;
            }
        }
        for (_, serial) in self.counted.extract_if(.., |checkpoint, _| !live.contains(checkpoint)) {
            self.tables.values_mut().for_each(|users| _ = users.remove(&serial));
        }
        let kept = BTreeSet::from_iter(live.iter().map(|checkpoint| checkpoint.name()));
        let checkpoints = self.checkpoints.extract_if(.., |name| !kept.contains(name));
        let tables =
            self.tables.extract_if(.., |table, users| users.is_empty() && !in_use.contains(table));
        let mut unneeded = checkpoints.chain(tables.map(|(table, _)| table_object(&table)));
        unneeded.try_for_each(|name| self.objects.discard(&name))
    }

    fn count(&mut self, checkpoint: &Checkpoint) -> Result<(), Error> {
        self.serial += 1;
        for table in checkpoint.load(&self.objects)?.tables {
            self.tables.entry(table).and_modify(|users| _ = users.insert(self.serial));
        }
        self.counted.insert(checkpoint.clone(), self.serial);
        Ok(())
    }
}
