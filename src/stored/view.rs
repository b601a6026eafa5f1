//! One commit, open for reading. It takes no lock and writes nothing.
//!
//! A running job deletes a commit before the files that only this commit needs. So a failed read
//! is damage if the commit is still there, and otherwise the job has merely moved on.

use std::ops::Range;
use std::path::{Path, PathBuf};

use forebay_store::{Objects, Snapshot, StoreOptions};

use crate::commit::catalog::StepEntry;
use crate::commit::manifest::{Manifest, SAVEPOINTS, commit_name};
use crate::commit::recovery::{find, list_epochs};
use crate::connectors::url::scheme_of;
use crate::runtime::environment::Environment;
use crate::runtime::location;
use crate::state::journal::Backing;
use crate::state::key::GROUPS;
use crate::state::shards::Shards;
use crate::{Error, Result, Settings};

/// For a store's indexes, filters and buffers.
pub(super) const MEMORY: usize = 128 << 20;
/// How often a job may commit between our finding a commit and opening it.
pub(super) const ATTEMPTS: usize = 50;
/// [`Objects`] keeps a few more than this open.
const MOST_HELD: usize = 500;

pub(super) struct View {
    pub objects: Objects,
    pub place: PathBuf,
    pub manifest: Manifest,
    /// The savepoint or commit that was asked for.
    point: Option<String>,
    shards: Vec<(Range<u16>, Snapshot)>,
}

pub(super) fn objects_at(place: &Path) -> Result<Objects> {
    location::objects(&Settings::new().state(place), &Environment::real(), place)
}

/// A listing can miss both the commit that a job adds meanwhile and the one that it deletes.
fn kept_epochs(objects: &Objects) -> Result<Vec<u64>> {
    let mut listings = (0..3).map(|_| list_epochs(objects));
    listings.find(|listing| !listing.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
}

pub(super) fn latest_epoch(objects: &Objects) -> Result<Option<u64>> {
    Ok(kept_epochs(objects)?.pop())
}

/// Gives `read` the last epoch and all kept ones, and starts over if the job deletes that commit.
pub(crate) fn from_latest<T>(
    objects: &Objects,
    place: &Path,
    read: impl Fn(u64, &[u64]) -> Result<T>,
) -> Result<T> {
    for _ in 0..ATTEMPTS {
        let epochs = kept_epochs(objects)?;
        let epoch = *epochs.last().ok_or_else(|| no_state(place))?;
        match read(epoch, &epochs) {
            Err(_) if !exists(objects, &commit_name(epoch))? => {}
            outcome => return outcome,
        }
    }
    Err(overtaken(place))
}

pub(super) fn no_state(place: &Path) -> Error {
    Error::state(format_args!(
        "{} holds no state: it has no commit. Give what the job has as --state. A new job makes \
         its first commit when it is run, on empty input if need be, with --at-end pause",
        place.display()
    ))
}

pub(super) fn exists(objects: &Objects, name: &str) -> Result<bool> {
    Ok(objects.get(name).map_err(Error::state)?.is_some())
}

impl View {
    /// The last commit, or the one that `point` names.
    pub fn open(place: &Path, point: Option<&str>) -> Result<Self> {
        Self::open_with(place, point, Self::of)
    }

    /// The last commit, with no file opened before it is read. The job may delete any meanwhile.
    pub fn open_unheld(place: &Path) -> Result<Self> {
        Self::open_with(place, None, Self::unheld)
    }

    fn open_with(
        place: &Path,
        point: Option<&str>,
        of: fn(&Objects, &Path, Manifest) -> Result<Self>,
    ) -> Result<Self> {
        let objects = objects_at(place)?;
        let view = from_latest(&objects, place, |epoch, epochs| {
            let manifest = match point {
                Some(point) => find(&objects, epochs, point),
                None => Manifest::read(&objects, &commit_name(epoch)),
            };
            of(&objects, place, manifest?)
        });
        Ok(Self { point: point.map(String::from), ..view? })
    }

    pub fn of(objects: &Objects, place: &Path, manifest: Manifest) -> Result<Self> {
        let view = Self::unheld(objects, place, manifest)?;
        view.hold_files()?;
        Ok(view)
    }

    fn unheld(objects: &Objects, place: &Path, manifest: Manifest) -> Result<Self> {
        let mut shards = Vec::new();
        for shard in &manifest.shards {
            let memory = MEMORY / manifest.shards.len();
            let snapshot = Snapshot::open(objects, &shard.checkpoint, memory);
            shards.push((shard.groups.clone(), snapshot.map_err(Error::state)?));
        }
        let (objects, place) = (objects.clone(), place.to_owned());
        Ok(Self { objects, place, manifest, point: None, shards })
    }

    /// A commit's steps, positions and output, with every table empty.
    pub fn without_rows(objects: &Objects, place: &Path, manifest: Manifest) -> Self {
        let (objects, place) = (objects.clone(), place.to_owned());
        Self { objects, place, manifest: manifest.without_rows(), point: None, shards: Vec::new() }
    }

    /// A file that is open stays readable when the job deletes it.
    fn hold_files(&self) -> Result<()> {
        if self.place.to_str().and_then(scheme_of).is_some() {
            return Ok(());
        }
        let journal = self.manifest.objects();
        let tables = self.snapshots().flat_map(Snapshot::tables);
        for name in journal.iter().map(String::as_str).chain(tables).take(MOST_HELD) {
            self.objects.get_range(name, 0..0).map_err(Error::state)?;
        }
        Ok(())
    }

    fn snapshots(&self) -> impl Iterator<Item = &Snapshot> {
        self.shards.iter().map(|(_, snapshot)| snapshot)
    }

    /// The store's rows of a key group.
    pub fn snapshot(&self, group: u16) -> Option<&Snapshot> {
        let shard = self.shards.iter().find(|(groups, _)| groups.contains(&group));
        shard.map(|(_, snapshot)| snapshot)
    }

    /// For a journal. Its store does nothing until it is used.
    pub fn backing(&self, groups: Range<u16>) -> Result<Backing> {
        let options = StoreOptions::new(MEMORY, None);
        let store = Shards::open(&self.objects, &self.manifest.shards, 0..GROUPS, options)?;
        Ok(Backing { objects: self.objects.clone(), store, groups, budget: MEMORY })
    }

    /// What a failure to read the storage means.
    pub fn explain(&self, error: impl std::fmt::Display) -> Error {
        let is_this = |name: String| {
            Manifest::read(&self.objects, &name).is_ok_and(|it| it.epoch == self.manifest.epoch)
        };
        let is_saved = self.point.as_ref().is_some_and(|it| is_this(format!("{SAVEPOINTS}/{it}")));
        match exists(&self.objects, &commit_name(self.manifest.epoch)) {
            Ok(false) if !is_saved => overtaken(&self.place),
            _ => Error::state(error),
        }
    }

    /// A step that has keys.
    pub fn keyed_step(&self, name: &str) -> Result<&StepEntry> {
        let steps = &self.manifest.catalog.steps;
        steps.get(name).filter(|step| step.has_keys()).ok_or_else(|| {
            let known = Vec::from_iter(steps.iter().filter(|it| it.1.has_keys()).map(|it| it.0));
            let advice = match known.is_empty() {
                true => {
                    "It has none. Run the job once, on empty input if need be, with --at-end pause"
                        .into()
                }
                false => format!("It has {known:?}"),
            };
            let place = self.place.display();
            Error::usage(format_args!("{place} has no keyed step {name:?}. {advice}"))
        })
    }

    /// A step whose states may be changed one by one.
    pub fn editable_step(&self, name: &str) -> Result<&StepEntry> {
        let step = self.keyed_step(name)?;
        if step.timer_driven {
            return Err(Error::usage(format_args!(
                "step {name:?} holds windows or a join, whose results are lost unless its states \
                 and timers match. Delete a whole key, change values in a whole export, or restore \
                 an earlier commit"
            )));
        }
        Ok(step)
    }
}

impl Manifest {
    pub(super) fn without_rows(self) -> Self {
        Self { tables: Default::default(), shards: Vec::new(), ..self }
    }
}

pub(super) fn overtaken(place: &Path) -> Error {
    Error::passing(format_args!(
        "the job in {} has moved on, and deleted the commit that was being read. Nothing is \
         damaged. Try again, read a savepoint with --at, or run the job with --keep-commits",
        place.display()
    ))
}
