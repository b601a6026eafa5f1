//! A pass over every key that has state, a slice at a time.

use std::ops::Range;

use super::declare::State;
use super::journal::{Durable, GroupScan};
use super::key::Key;
use super::keyed::Keyed;
use super::table::Cells;
use crate::Result;

/// Lists the keys that had state when it began.
pub(crate) enum Walk {
    /// The cache holds all keys.
    Cached(std::vec::IntoIter<Key>),
    Stored(StoredWalk),
}

pub(crate) struct StoredWalk {
    groups: Range<u16>,
    scan: Option<(u16, GroupScan)>,
    /// The table's count of spills when the scan began. Its rows are current while that stands.
    spills: u64,
}

impl Walk {
    pub fn begin<S: State>(keyed: &mut Keyed<S>) -> Result<Self> {
        if keyed.link.table.borrow().journal.record.spilled {
            keyed.spill()?;
            let groups = keyed.link.table.borrow().journal.backing.groups.clone();
            return Ok(Self::Stored(StoredWalk { groups, scan: None, spills: 0 }));
        }
        let table = keyed.link.table.borrow();
        let mut keys = Vec::with_capacity(table.len());
        let slots = (0..table.len()).filter(|slot| !keyed.columns.is_empty(*slot));
        keys.extend(slots.map(|slot| table.key(slot)));
        Ok(Self::Cached(keys.into_iter()))
    }

    /// The slots of up to `most` more keys. Fewer than that means the walk is over.
    pub fn next<S: State>(&mut self, keyed: &mut Keyed<S>, most: usize) -> Result<Vec<u32>> {
        let mut slots = Vec::new();
        let keys = match self {
            Self::Cached(keys) => keys.take(most).collect(),
            Self::Stored(walk) => walk.read(keyed, most, &mut slots)?,
        };
        keyed.resolve(&keys, &mut slots)?;
        Ok(slots)
    }
}

impl StoredWalk {
    /// Caches the rows that are still current, and returns the keys of those that may not be.
    fn read<S: State>(
        &mut self,
        keyed: &mut Keyed<S>,
        most: usize,
        slots: &mut Vec<u32>,
    ) -> Result<Vec<Key>> {
        let mut table = keyed.link.table.borrow_mut();
        let mut outdated = Vec::new();
        while slots.len() + outdated.len() < most {
            let Some((group, scan)) = &mut self.scan else {
                let Some(group) = self.groups.next() else { break };
                self.scan = Some((group, GroupScan::new(&table.journal, group, &[])?));
                self.spills = table.spills;
                continue;
            };
            match scan.next()? {
                Some((key, row)) if self.spills == table.spills => {
                    let key = Key::in_group(*group, &key);
                    slots.push(table.adopt(&key, &row, &mut keyed.columns)? as u32);
                }
                Some((key, _)) => outdated.push(Key::in_group(*group, &key)),
                None => self.scan = None,
            }
        }
        Ok(outdated)
    }
}
