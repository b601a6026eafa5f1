//! A process's LSM stores, each for a range of key groups.
//!
//! A run has one at first. After a rescale, each stored shard goes on in the processes that own a
//! part of its range, so no row is copied.

use std::ops::Range;
use std::sync::Arc;

use forebay_store::{Checkpoint, Objects, PendingCheckpoint, Rows, Scan, Store, StoreOptions};

use super::key::GROUPS;
use crate::commit::manifest::Shard;
use crate::{Error, Result};

#[derive(Clone)]
pub(crate) struct Shards(Arc<[(Range<u16>, Store)]>);

pub(crate) struct PendingShards(Vec<(Range<u16>, PendingCheckpoint)>);

impl Shards {
    /// The stores for the groups in `own`, which share the options' memory.
    pub fn open(
        objects: &Objects,
        stored: &[Shard],
        own: Range<u16>,
        options: StoreOptions,
    ) -> Result<Self> {
        let checkpoint = |group: u16| {
            let shard = stored.iter().find(|shard| shard.groups.contains(&group));
            shard.map(|shard| shard.checkpoint.clone())
        };
        let groups = Vec::from_iter(own.clone().map(|group| (group, checkpoint(group))));
        let stores = groups.chunk_by(|left, right| left.1 == right.1).map(|alike| {
            let range = alike[0].0..alike[0].0 + alike.len() as u16;
            let last = if range.end == GROUPS { u16::MAX } else { range.end - 1 };
            let memory = options.memory / own.len() * range.len();
            let options = StoreOptions { memory, groups: (range.start, last), ..options };
            Ok((range, Store::open(objects, alike[0].1.clone(), options).map_err(Error::state)?))
        });
        stores.collect::<Result<_>>().map(Self)
    }

    /// Which store has a group.
    #[inline]
    pub fn index_of(&self, group: u16) -> usize {
        self.0.partition_point(|(groups, _)| groups.end <= group).min(self.0.len() - 1)
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn write(&self, index: usize, rows: &Rows) -> Result<()> {
        self.0[index].1.write(rows).map_err(Error::state)
    }

    pub fn scan(&self, group: u16, from: &[u8], until: &[u8]) -> Result<Scan> {
        self.0[self.index_of(group)].1.scan(from, until).map_err(Error::state)
    }

    /// Calls `found` with the position and value of each key that is present, in no set order.
    pub fn get_many(&self, keys: &[&[u8]], found: &mut dyn FnMut(usize, &[u8])) -> Result<()> {
        if let [(_, store)] = &*self.0 {
            return store.get_many(keys, found).map_err(Error::state);
        }
        for (groups, store) in &*self.0 {
            let is_own = |key: &[u8]| groups.contains(&u16::from_be_bytes([key[0], key[1]]));
            let (places, own): (Vec<usize>, Vec<&[u8]>) =
                keys.iter().copied().enumerate().filter(|(_, key)| is_own(key)).unzip();
            let mut found = |index: usize, row: &[u8]| found(places[index], row);
            store.get_many(&own, &mut found).map_err(Error::state)?;
        }
        Ok(())
    }

    pub fn begin_checkpoint(&self) -> Result<PendingShards> {
        let begin = |(groups, store): &(Range<u16>, Store)| {
            Ok((groups.clone(), store.begin_checkpoint().map_err(Error::state)?))
        };
        self.0.iter().map(begin).collect::<Result<_>>().map(PendingShards)
    }

    pub fn retain(&self, live: &[Checkpoint]) -> Result<()> {
        self.0.iter().try_for_each(|(_, store)| store.retain(live)).map_err(Error::state)
    }

    /// The tables of earlier runs that these stores still need.
    pub fn inherited(&self) -> impl Iterator<Item = String> {
        self.0.iter().flat_map(|(_, store)| store.inherited())
    }

    pub fn close(&self) -> Result<()> {
        self.0.iter().try_for_each(|(_, store)| store.close()).map_err(Error::state)
    }
}

impl PendingShards {
    pub fn wait(self) -> Result<Vec<Shard>> {
        let mut shards = Vec::new();
        for (groups, pending) in self.0 {
            let checkpoint = pending.wait().map_err(Error::state)?;
            shards.extend(checkpoint.map(|checkpoint| Shard { groups, checkpoint }));
        }
        Ok(shards)
    }
}
