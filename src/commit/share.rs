//! One process's part of a commit, and how it becomes durable.

use std::collections::{BTreeMap, BTreeSet};

use forebay_value::Time;
use serde::{Deserialize, Serialize};

use super::draft::Draft;
use super::manifest::{PartRecord, Progress, Shard, TableRecord};
use crate::runtime::shared::Shared;
use crate::state::shards::PendingShards;
use crate::{Error, Result};

/// An epoch, cut and ready to commit.
pub(crate) struct Cut {
    pub draft: Draft,
    pub checkpoint: PendingShards,
    pub time: Time,
    pub finished: bool,
    pub savepoints: Vec<String>,
}

/// All that it names is durable.
#[derive(Serialize, Deserialize)]
pub(crate) struct Share {
    pub tables: BTreeMap<u32, TableRecord>,
    pub steps: BTreeMap<u32, Progress>,
    pub output: Vec<PartRecord>,
    pub shards: Vec<Shard>,
    /// The LSM tables of earlier runs that are still in use.
    pub inherited: BTreeSet<String>,
}

impl Share {
    pub fn make_durable(shared: &Shared, draft: Draft, checkpoint: PendingShards) -> Result<Self> {
        let Draft { objects, tables, steps, output, syncs, .. } = draft;
        for (name, parts) in objects.into_iter().filter(|(_, parts)| !parts.is_empty()) {
            shared.objects.put(&name, parts).map_err(Error::state)?;
        }
        syncs.into_iter().try_for_each(|sync| sync())?;
        let shards = checkpoint.wait()?;
        Ok(Self { tables, steps, output, shards, inherited: shared.store.inherited().collect() })
    }

    pub fn merge(&mut self, other: Self) {
        for (number, table) in other.tables {
            self.tables.entry(number).or_default().merge(&table);
        }
        for (number, progress) in other.steps {
            self.steps.entry(number).or_default().merge(progress);
        }
        self.output.extend(other.output);
        self.shards.extend(other.shards);
        self.inherited.extend(other.inherited);
    }
}
