//! Which commits and savepoints are kept, and the clean-up of all else.

use std::collections::{BTreeMap, BTreeSet};

use forebay_store::{Checkpoint, Legacy, Objects};
use forebay_value::Time;

use super::manifest::{JOURNAL, Manifest, SAVEPOINTS, commit_name};
use super::recovery::list_epochs;
use crate::state::shards::Shards;
use crate::{Error, Result};

struct Kept {
    time: Time,
    objects: BTreeSet<String>,
    checkpoints: Vec<Checkpoint>,
}

impl From<&Manifest> for Kept {
    fn from(manifest: &Manifest) -> Self {
        Self {
            time: manifest.time,
            objects: manifest.objects(),
            checkpoints: manifest.shards.iter().map(|shard| shard.checkpoint.clone()).collect(),
        }
    }
}

pub(super) struct History {
    objects: Objects,
    store: Shards,
    legacy: Legacy,
    /// The LSM tables of earlier runs that some process still uses.
    pub inherited: BTreeSet<String>,
    commits: BTreeMap<u64, Kept>,
    savepoints: BTreeMap<String, Kept>,
    /// How many kept commits and savepoints need each journal object.
    users: BTreeMap<String, usize>,
}

impl History {
    /// Reads what is kept. Call it before this run writes to the journal.
    pub fn load(objects: &Objects, store: &Shards, restoring: bool) -> Result<Self> {
        let journal = objects.list(JOURNAL).map_err(Error::state)?;
        let mut history = Self {
            objects: objects.clone(),
            store: store.clone(),
            legacy: Legacy::survey(objects).map_err(Error::state)?,
            inherited: BTreeSet::new(),
            commits: BTreeMap::new(),
            savepoints: BTreeMap::new(),
            users: journal.into_iter().map(|name| (name, 0)).collect(),
        };
        for epoch in list_epochs(objects)? {
            // A restore is the way out of a damaged commit, which is then cleaned like any old one.
            let manifest = match Manifest::read(objects, &commit_name(epoch)) {
                Err(_) if restoring => Manifest { epoch, time: Time::MIN, ..Manifest::default() },
                read => read?,
            };
            history.add_commit(&manifest);
        }
        for name in objects.list(SAVEPOINTS).map_err(Error::state)? {
            let manifest = Manifest::read(objects, &name).map_err(|error| {
                Error::state(format_args!("{error}. To give this savepoint up, delete the file"))
            })?;
            let kept = history.hold(&manifest);
            history.savepoints.insert(name, kept);
        }
        Ok(history)
    }

    fn hold(&mut self, manifest: &Manifest) -> Kept {
        let kept = Kept::from(manifest);
        for object in &kept.objects {
            *self.users.entry(object.clone()).or_default() += 1;
        }
        kept
    }

    fn release(&mut self, kept: Kept) {
        for object in kept.objects {
            self.users.entry(object).and_modify(|users| *users -= 1);
        }
    }

    pub fn add_commit(&mut self, manifest: &Manifest) {
        let kept = self.hold(manifest);
        self.commits.insert(manifest.epoch, kept);
    }

    /// Keeps a published commit under a name, in place of any that had it.
    pub fn save(&mut self, name: &str, manifest: &Manifest) -> Result<()> {
        let manifest = Manifest { output: Vec::new(), ..manifest.clone() };
        let name = format!("{SAVEPOINTS}/{name}");
        self.objects.put(&name, vec![manifest.to_bytes()?]).map_err(Error::state)?;
        let kept = self.hold(&manifest);
        if let Some(old) = self.savepoints.insert(name, kept) {
            self.release(old);
        }
        Ok(())
    }

    /// Deletes what `latest` has outlived, oldest first. Call it only once its output is published.
    /// Returns the checkpoints that are kept.
    pub fn clean(&mut self, latest: &Manifest) -> Result<Vec<Checkpoint>> {
        let since = latest
            .keep_commits
            .filter(|age| !age.is_zero())
            .map_or(Time::MAX, |age| latest.time - age);
        let old = self.commits.range(..latest.epoch).take_while(|(_, kept)| kept.time < since);
        for epoch in old.map(|(epoch, _)| *epoch).collect::<Vec<_>>() {
            self.objects.delete(&commit_name(epoch)).map_err(Error::state)?;
            if let Some(kept) = self.commits.remove(&epoch) {
                self.release(kept);
            }
        }
        for (name, _) in self.users.extract_if(.., |_, users| *users == 0) {
            self.objects.delete(&name).map_err(Error::state)?;
        }
        let kept = self.commits.values().chain(self.savepoints.values());
        let live = BTreeSet::from_iter(kept.flat_map(|kept| &kept.checkpoints));
        let live = Vec::from_iter(live.into_iter().cloned());
        self.store.retain(&live)?;
        self.legacy.sweep(&live, &self.inherited).map_err(Error::state)?;
        Ok(live)
    }
}
