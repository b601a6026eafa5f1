//! A change to a stopped job's state, as one new commit.
//!
//! A folder's lock keeps a running job out. Where there is none, the edit and the job race for the
//! next commit's name, and only one of them goes on.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use forebay_store::Objects;
use serde::Serialize;

use super::applying::apply;
use super::staging::Sorted;
use super::view::{View, latest_epoch, no_state, objects_at};
use super::writer::Writer;
use crate::commit::manifest::{Manifest, SAVEPOINTS, commit_name};
use crate::commit::point;
use crate::runtime::environment::Environment;
use crate::runtime::location::{FolderLock, take_folder};
use crate::{Error, Result, Settings};

/// What an edit did.
#[derive(Serialize)]
pub struct Edited {
    /// The new commit.
    pub epoch: u64,
    /// How many keys were written or deleted.
    pub keys: u64,
    /// The savepoint of the commit before.
    pub undo: Option<String>,
    /// Whether the next run finds itself restored, so that its output may be ahead of it.
    pub restored: bool,
}

pub(super) struct Edit {
    pub objects: Objects,
    pub place: PathBuf,
    /// As it is stored. A run would change it, if it found the folder to be a copy.
    pub latest: Option<Manifest>,
    _lock: FolderLock,
}

/// Whether two commits differ in their rows alone, so that no input or output lies between them.
pub(super) fn is_same_point(one: &Manifest, other: &Manifest) -> bool {
    let point = |it: &Manifest| {
        let mut steps = it.steps.clone();
        // These change with each run, even one that reads nothing.
        steps.values_mut().for_each(|step| (step.standing, step.waiters) = Default::default());
        serde_json::to_value((it.job, it.generation, it.finished, &it.catalog, steps)).ok()
    };
    point(one).is_some_and(|own| Some(own) == point(other))
}

impl Edit {
    pub fn begin(place: &Path) -> Result<Self> {
        Some(Self::begin_anywhere(place)?)
            .filter(|it| it.latest.is_some())
            .ok_or_else(|| no_state(place))
    }

    /// A place that has no state yet is left alone until there is something to write.
    pub fn begin_anywhere(place: &Path) -> Result<Self> {
        let objects = objects_at(place)?;
        if latest_epoch(&objects)?.is_none() {
            return Ok(Self { objects, place: place.into(), latest: None, _lock: Box::new(()) });
        }
        let mut edit = Self::take(place, Settings::new())?.0;
        edit.latest = edit.read_latest()?;
        Ok(edit)
    }

    /// Takes the place as a run with these settings would, and gives what that would start from.
    pub fn take(place: &Path, settings: Settings) -> Result<(Self, Manifest)> {
        let (settings, if_in_use) = (settings.state(place), "Stop the job first");
        let (outset, _lock) =
            take_folder(&settings, &Environment::real(), place.into(), if_in_use)?;
        let edit = Self { objects: objects_at(place)?, place: place.into(), latest: None, _lock };
        Ok((edit, outset.start.manifest))
    }

    pub fn read_latest(&self) -> Result<Option<Manifest>> {
        let epoch = latest_epoch(&self.objects)?;
        epoch.map(|epoch| Manifest::read(&self.objects, &commit_name(epoch))).transpose()
    }

    /// The last commit, for rows to go onto.
    pub fn base(&self) -> Result<Arc<View>> {
        let manifest = self.latest.clone().ok_or_else(|| no_state(&self.place))?;
        if manifest.finished {
            return Err(Error::state(format_args!(
                "the job in {} has finished, so no run would see an edit. Restore its savepoint \
                 before-finish first. To prepare a new job for an import, run it with --at-end pause",
                self.place.display()
            )));
        }
        View::of(&self.objects, &self.place, manifest).map(Arc::new)
    }

    /// Commits `base` with the staged rows. A new place also needs the bytes of its `output`.
    pub fn write(&self, base: &Arc<View>, sorted: Sorted, output: Vec<Vec<u8>>) -> Result<Edited> {
        let new_place = self.latest.is_none().then(|| Self::take(&self.place, Settings::new()));
        let taken = new_place.transpose()?;
        if taken.is_some() && self.read_latest()?.is_some() {
            return Err(self.overtaken());
        }
        let (mut writer, mut manifest) = (Writer::new(base)?, base.manifest.clone());
        for (part, bytes) in manifest.output.iter_mut().zip(output) {
            let blob = writer.add_blob(bytes);
            if blob.checksum != part.blob.checksum {
                return Err(Error::input("the export's pending output was altered. Export again"));
            }
            part.blob = blob;
        }
        let keys = apply(base, sorted, &mut writer)?;
        writer.finish(&mut manifest)?;
        let undo = self.latest.as_ref().map(|latest| format!("before-edit-{}", latest.epoch + 1));
        Ok(Edited { keys, ..self.commit(Self::following(manifest), undo)? })
    }

    /// The commit after this one, in the same history.
    pub fn following(manifest: Manifest) -> Manifest {
        // A sink that is ahead of the state must not seem less so for the epochs that edits use.
        let edited_from = manifest.edited_from.or(Some(manifest.epoch));
        Manifest { epoch: manifest.epoch + 1, edited_from, ..manifest }
    }

    /// The commit point. The last commit is first kept as the savepoint `keep`.
    ///
    /// A job learns of savepoints when it starts. In this order, any job that goes on has seen it.
    pub fn commit(&self, manifest: Manifest, keep: Option<String>) -> Result<Edited> {
        let saved = keep.as_ref().map(|name| format!("{SAVEPOINTS}/{name}"));
        if let Some((name, latest)) = saved.as_ref().zip(self.latest.as_ref())
            && !self.objects.put_if_absent(name, latest.to_bytes()?).map_err(Error::state)?
        {
            let file = self.objects.describe(name);
            return Err(Error::usage(format_args!("{file} exists. Delete that savepoint first")));
        }
        let manifest = Manifest { time: Environment::real().clock.now(), ..manifest };
        if !point::create(&self.objects, &manifest, self.latest.as_ref())? {
            saved.iter().try_for_each(|name| self.objects.delete(name)).map_err(Error::state)?;
            return Err(self.overtaken());
        }
        let restored = manifest.branch.is_some();
        Ok(Edited { epoch: manifest.epoch, keys: 0, undo: keep, restored })
    }

    fn overtaken(&self) -> Error {
        Error::state(format_args!(
            "a job has committed to {} meanwhile. Stop it first. Nothing was changed",
            self.place.display()
        ))
    }
}
