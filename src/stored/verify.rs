//! Checks every checksum of all that the kept commits and savepoints name.

use std::collections::BTreeSet;
use std::path::Path;

use forebay_store::{Objects, Snapshot};
use serde::Serialize;

use super::view::{ATTEMPTS, View, latest_epoch, no_state, objects_at, overtaken};
use crate::commit::manifest::{Manifest, SAVEPOINTS, commit_name};
use crate::commit::recovery::{list_epochs, refuse_leftovers};
use crate::{Error, Result};

/// What was checked, and what is wrong.
#[derive(Default, Serialize)]
#[allow(missing_docs, reason = "each is named for what it counts")]
pub struct Verified {
    pub commits: u64,
    pub savepoints: u64,
    /// Journal sections and parts of pending output.
    pub sections: u64,
    pub tables: u64,
    pub bytes: u64,
    /// One message for each damaged file.
    pub damage: Vec<String>,
}

struct Check<'a> {
    objects: Objects,
    place: &'a Path,
    /// The sound tables, and the sound sections by their object and start.
    sound: BTreeSet<(String, u64)>,
    verified: Verified,
}

/// Reads all that is stored. Beside a running job, a commit that goes meanwhile does not count.
pub fn verify(place: &Path) -> Result<Verified> {
    let objects = objects_at(place)?;
    let mut check = Check { objects, place, sound: BTreeSet::new(), verified: Verified::default() };
    for _ in 0..ATTEMPTS {
        let Some(latest) = latest_epoch(&check.objects)? else {
            refuse_leftovers(&check.objects)?;
            return Err(no_state(place));
        };
        if !check.manifest(&commit_name(latest))? {
            continue;
        }
        check.verified.commits += 1;
        for epoch in list_epochs(&check.objects)?.into_iter().filter(|epoch| *epoch < latest) {
            check.verified.commits += u64::from(check.manifest(&commit_name(epoch))?);
        }
        for name in check.objects.list(SAVEPOINTS).map_err(Error::state)? {
            check.verified.savepoints += u64::from(check.manifest(&name)?);
        }
        return Ok(check.verified);
    }
    Err(overtaken(place))
}

impl Check<'_> {
    /// Returns false if the job gave the manifest up before all of it was read.
    fn manifest(&mut self, name: &str) -> Result<bool> {
        let before = self.objects.get(name).map_err(Error::state)?;
        let mut failures = Vec::new();
        match Manifest::read(&self.objects, name) {
            Ok(manifest) => self.contents(&manifest, &mut failures),
            Err(error) => failures.push(error),
        }
        let is_kept = || self.objects.get(name).map(|now| now.is_some() && now == before);
        if !failures.is_empty() && !is_kept().map_err(Error::state)? {
            return Ok(false);
        }
        for failure in failures {
            // A server that is down, or a file that may not be read, says nothing of its content.
            if !failure.is_damage() {
                return Err(failure);
            }
            let message = failure.to_string();
            if !self.verified.damage.contains(&message) {
                self.verified.damage.push(message);
            }
        }
        Ok(true)
    }

    fn contents(&mut self, manifest: &Manifest, failures: &mut Vec<Error>) {
        // This holds the files open. What keeps it from that is found again below, file by file.
        drop(View::of(&self.objects, self.place, manifest.clone()));
        let mut snapshots = Vec::new();
        for shard in &manifest.shards {
            match Snapshot::open(&self.objects, &shard.checkpoint, 0).map_err(Error::of_store) {
                Ok(snapshot) => snapshots.push(snapshot),
                Err(error) => failures.push(error),
            }
        }
        let sections = manifest.tables.values().flat_map(|table| &table.sections);
        let parts = manifest.output.iter().map(|part| &part.blob);
        for blob in sections.map(|section| &section.blob).chain(parts) {
            let identity = (blob.object.clone(), blob.bytes.start);
            let read = |objects: &Objects| Ok(blob.read(objects)?.len() as u64);
            self.verified.sections += self.once(identity, failures, read);
        }
        for snapshot in &snapshots {
            for table in snapshot.tables() {
                let read = |_: &Objects| snapshot.verify(table).map_err(Error::of_store);
                self.verified.tables += self.once((table.into(), 0), failures, read);
            }
        }
    }

    /// Returns 1 if it is sound, and was not known to be.
    fn once(
        &mut self,
        identity: (String, u64),
        failures: &mut Vec<Error>,
        read: impl FnOnce(&Objects) -> Result<u64>,
    ) -> u64 {
        if self.sound.contains(&identity) {
            return 0;
        }
        match read(&self.objects) {
            Ok(bytes) => self.verified.bytes += bytes,
            Err(error) => {
                failures.push(error);
                return 0;
            }
        }
        self.sound.insert(identity).into()
    }
}
