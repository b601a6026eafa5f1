//! A map of which every worker has the same copy. Worker 0 stores it, as a log of changes.

use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::ops::Deref;

use forebay_value::{Time, decode_key, encode_key};

use crate::operators::record::{Record, drain};
use crate::runtime::mesh::Mesh;
use crate::state::queue::Queue;
use crate::{Data, Error, Result};

/// The log is written afresh once it has this many records more than twice the map's size.
const SLACK: usize = 64;

/// The map that a [`BroadcastHandler`](super::BroadcastHandler) builds from its rules.
/// It reads as a `BTreeMap`, and stays in memory.
pub struct BroadcastState<K, V> {
    entries: BTreeMap<K, V>,
    /// The values that the call under way has replaced.
    replaced: Vec<(K, Option<V>)>,
}

impl<K: Clone + Ord, V> BroadcastState<K, V> {
    /// Sets `key`'s value.
    pub fn insert(&mut self, key: K, value: V) {
        let old = self.entries.insert(key.clone(), value);
        self.replaced.push((key, old));
    }

    /// Removes `key`'s entry, if it has one.
    pub fn remove<Q: Ord + ?Sized>(&mut self, key: &Q)
    where
        K: Borrow<Q>,
    {
        self.replaced.extend(self.entries.remove_entry(key).map(|(key, old)| (key, Some(old))));
    }

    /// Removes all entries.
    pub fn clear(&mut self) {
        let entries = std::mem::take(&mut self.entries);
        self.replaced.extend(entries.into_iter().map(|(key, old)| (key, Some(old))));
    }

    fn set(&mut self, key: K, value: Option<V>) {
        match value {
            Some(value) => self.entries.insert(key, value),
            None => self.entries.remove(&key),
        };
    }
}

impl<K, V> Deref for BroadcastState<K, V> {
    type Target = BTreeMap<K, V>;

    fn deref(&self) -> &BTreeMap<K, V> {
        &self.entries
    }
}

pub(super) struct StoredMap<K, V> {
    pub state: BroadcastState<K, V>,
    /// All in key group 0, and so empty on the other workers.
    pub log: Queue<Record<V>>,
    logged: usize,
    stores: bool,
}

impl<K: Data + Ord, V: Data> StoredMap<K, V> {
    pub fn new(log: Queue<Record<V>>, worker: usize) -> Self {
        let state = BroadcastState { entries: BTreeMap::new(), replaced: Vec::new() };
        Self { state, log, logged: 0, stores: worker == 0 }
    }

    /// Gives every worker the stored map.
    pub fn load(&mut self, mesh: &mut Mesh) -> Result<()> {
        let mut changes = Vec::new();
        for record in drain(&mut self.log)? {
            let key: K = decode_key(&record.item.header).map_err(Error::state)?;
            changes.push((key, record.item.into_value()));
        }
        for (key, value) in mesh.gather(changes)?.into_iter().flatten() {
            self.state.set(key, value);
        }
        if self.stores { self.rewrite_log() } else { Ok(()) }
    }

    /// Ends a call that succeeded.
    pub fn keep(&mut self) -> Result<()> {
        let replaced = std::mem::take(&mut self.state.replaced);
        if !self.stores {
            return Ok(());
        }
        self.logged += replaced.len();
        if self.logged > 2 * self.state.len() + SLACK {
            return self.rewrite_log();
        }
        replaced.iter().try_for_each(|(key, _)| append(&mut self.log, key, self.state.get(key)))
    }

    /// Ends a call that failed.
    pub fn undo(&mut self) {
        while let Some((key, old)) = self.state.replaced.pop() {
            self.state.set(key, old);
        }
    }

    fn rewrite_log(&mut self) -> Result<()> {
        drain(&mut self.log)?;
        self.logged = self.state.len();
        self.state.iter().try_for_each(|(key, value)| append(&mut self.log, key, Some(value)))
    }
}

/// Entries of equal rank keep the order in which they were added.
fn append<K: Data, V: Data>(log: &mut Queue<Record<V>>, key: &K, value: Option<&V>) -> Result<()> {
    let mut bytes = Vec::new();
    encode_key(key, &mut bytes).map_err(|error| Error::usage(error).at("a broadcast key"))?;
    log.push(0, Time::EPOCH, [0; 3], Record::new(&bytes, value.cloned()));
    Ok(())
}
