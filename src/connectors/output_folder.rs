//! A folder of published parts, and the marker that says whose they are.
//!
//! A part is staged under a hidden name beside the published ones, since only a rename within one
//! folder is sure to survive a power cut whole.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forebay_store::Disk;
use serde::{Deserialize, Serialize};

use super::sink::{PartId, SinkContext};
use crate::{Error, ExistingOutput, Result};

/// Hidden, so that no pattern for results matches what is in it.
const PRIVATE: &str = ".forebay";
const MARKER: &str = "marker.json";
const STAGED: &str = ".staged";
const PART: &str = "part-";

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Marker {
    job: u64,
    generation: u64,
    /// The last epoch with output here. It is written before that output appears.
    epoch: u64,
    /// The output after the first epoch of each pair, up to the second, was replaced.
    replaced: Vec<(u64, u64)>,
}

/// What a run changes in the folder as it starts. It is decided before the run's opening commit,
/// so it never touches the files of a writer that has taken over since.
pub(super) struct Takeover {
    found: Option<Marker>,
    marker: Marker,
    /// Published parts to delete.
    replaced: Vec<PathBuf>,
    /// What earlier runs staged. All that is still there once their commits are published goes.
    leftovers: Vec<PathBuf>,
}

#[derive(Clone)]
pub(super) struct OutputFolder {
    pub path: PathBuf,
    pub disk: Arc<dyn Disk>,
    context: SinkContext,
    existing: ExistingOutput,
}

impl OutputFolder {
    pub fn new(path: &Path, context: &SinkContext, existing: ExistingOutput) -> Self {
        Self {
            path: path.into(),
            disk: context.shared.environment.disk.clone(),
            context: context.clone(),
            existing,
        }
    }

    fn private(&self) -> PathBuf {
        self.path.join(PRIVATE)
    }

    /// The name for a writer's `count`th file, which no other writer or run uses.
    pub fn staged_name(&self, count: u64) -> String {
        let SinkContext { shared, step, worker, .. } = &self.context;
        format!("{:016x}-{step}-{worker}-{count}{STAGED}", shared.run)
    }

    pub fn staged_path(&self, staged: &str) -> PathBuf {
        self.path.join(format!("{PRIVATE}-{staged}"))
    }

    pub fn failed(&self, error: io::Error) -> Error {
        Error::output(format_args!(
            "cannot write to {}: {error}. What was committed stays: run again once that is fixed",
            self.path.display()
        ))
    }

    fn marker(&self) -> Result<Option<Marker>> {
        match self.disk.read(&self.private().join(MARKER)) {
            // A marker that cannot be read belongs to no job, so the folder counts as another's.
            Ok(bytes) => Ok(Some(
                serde_json::from_slice(&bytes)
                    .unwrap_or(Marker { epoch: u64::MAX, ..Marker::default() }),
            )),
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(error) => Err(self.failed(error)),
        }
    }

    fn set_marker(&self, marker: &Marker) -> io::Result<()> {
        let (private, temporary) = (
            self.private(),
            self.private().join(format!("{:016x}{STAGED}", self.context.shared.run)),
        );
        let mut file = self.disk.create(&temporary)?;
        file.write_all(&serde_json::to_vec(marker)?)?;
        file.sync()?;
        self.disk.rename(&temporary, &private.join(MARKER))?;
        self.disk.sync_dir(&private)
    }

    /// The published files, each with its epoch.
    fn parts(&self) -> Result<Vec<(String, u64)>> {
        let entries = self.disk.list(&self.path).map_err(|error| self.failed(error))?;
        let epoch = |name: &str| {
            name.strip_prefix(PART)?
                .split_once('-')
                .filter(|(epoch, _)| epoch.len() >= 10)?
                .0
                .parse()
                .ok()
        };
        Ok(entries
            .into_iter()
            .filter_map(|entry| epoch(&entry.name).map(|epoch| (entry.name, epoch)))
            .collect())
    }

    /// Why the folder's content is not this state's own output, if it is not.
    fn conflict(&self, marker: Option<&Marker>) -> Result<Option<&'static str>> {
        let (context, branch) = (&self.context, self.context.branch());
        Ok(match marker {
            None => (!self.parts()?.is_empty()).then_some("holds the output of another job"),
            Some(marker) if marker.epoch == 0 && self.parts()?.is_empty() => None,
            Some(marker) if marker.job != context.job() => Some("holds the output of another job"),
            Some(marker) if marker.epoch > context.epoch() => {
                Some("holds output from after this state's last commit")
            }
            Some(marker) if marker.generation == context.generation() => None,
            Some(_) if branch.is_some_and(|branch| !branch.copied) => None,
            Some(_) => Some("holds the output of another copy of this state"),
        })
    }

    pub fn check(&self) -> Result<Takeover> {
        let (marker, epoch) = (self.marker()?, self.context.epoch());
        let own = marker.as_ref().filter(|marker| marker.job == self.context.job());
        let gap = own.is_some_and(|marker| {
            marker.replaced.iter().any(|(after, until)| *after < epoch && epoch <= *until)
        });
        if gap && self.context.branch().is_some() && self.existing != ExistingOutput::Append {
            return Err(Error::output(format_args!(
                "{} no longer has all output up to commit {epoch}, as an earlier restore replaced it. \
                 Pass another --output, or --existing-output append to accept the gap",
                self.path.display()
            )));
        }
        match self.conflict(marker.as_ref())? {
            Some(conflict) if self.existing == ExistingOutput::Refuse => {
                Err(Error::output(format_args!(
                    "{} {conflict}. Pass --existing-output replace to delete that output, \
                 --existing-output append to keep it and add to it, or another --output",
                    self.path.display()
                )))
            }
            conflict => {
                let replacing = conflict.is_some() && self.existing == ExistingOutput::Replace;
                self.plan_takeover(marker, replacing)
            }
        }
    }

    fn plan_takeover(&self, found: Option<Marker>, replacing: bool) -> Result<Takeover> {
        let (context, epoch) = (&self.context, self.context.epoch());
        let own = found.as_ref().filter(|marker| marker.job == context.job());
        let mut marker = own.cloned().unwrap_or_default();
        let mut parts = if replacing { self.parts()? } else { Vec::new() };
        parts.retain(|(_, part_epoch)| own.is_none() || *part_epoch > epoch);
        let leftovers = self.staged_files().map_err(|error| self.failed(error))?;
        // After a restore, a leftover may be output that a later commit never got to publish.
        let loses_output = (replacing && marker.epoch > epoch) || !leftovers.is_empty();
        let abandoned_until = context.shared.start.manifest.epoch.saturating_sub(1);
        if loses_output && own.is_some() && context.branch().is_some() && epoch < abandoned_until {
            marker.replaced.push((epoch, abandoned_until));
        }
        (marker.job, marker.generation) = (context.job(), context.generation());
        marker.epoch = marker.epoch.min(epoch);
        let replaced = parts.into_iter().map(|(name, _)| self.path.join(name)).collect();
        Ok(Takeover { found, marker, replaced, leftovers })
    }

    fn staged_files(&self) -> io::Result<Vec<PathBuf>> {
        let mut staged = Vec::new();
        for (folder, prefix) in [(self.path.clone(), PRIVATE), (self.private(), "")] {
            let names = self.disk.list(&folder)?.into_iter().map(|entry| entry.name);
            let names = names.filter(|name| name.starts_with(prefix) && name.ends_with(STAGED));
            staged.extend(names.map(|name| folder.join(name)));
        }
        Ok(staged)
    }

    /// Makes the folder this state's own.
    pub fn claim(&self, Takeover { found, marker, replaced, .. }: &Takeover) -> io::Result<()> {
        let own = found.as_ref().filter(|found| found.job == marker.job);
        self.disk.create_dir_all(&self.private())?;
        if let Some(own) = own.filter(|own| own.replaced != marker.replaced) {
            // The gap is on record before any of it opens.
            self.set_marker(&Marker { replaced: marker.replaced.clone(), ..*own })?;
        }
        replaced.iter().try_for_each(|part| self.remove(part))?;
        // A killed run may have left either folder unsynced, and this run acts on what it sees.
        self.disk.sync_dir(&self.path)?;
        if found.as_ref() == Some(marker) {
            return self.disk.sync_dir(&self.private());
        }
        let SinkContext { shared, step, .. } = &self.context;
        let earlier = shared.start.manifest.steps.get(step).map_or(0, |step| step.tally.written);
        if own.is_none() && earlier > 0 {
            shared.notify(&format!(
                "{} is new to this job: the {earlier} rows of its earlier runs are not written again.",
                self.path.display()
            ));
        }
        self.set_marker(marker)
    }

    pub fn publish(&self, id: PartId, staged: &str, extension: &str) -> Result<()> {
        let ours = |marker: &Marker| {
            (marker.job, marker.generation) == (self.context.job(), self.context.generation())
        };
        let marker = self.marker()?.filter(ours).ok_or_else(|| {
            Error::output(format_args!(
                "{} was removed or taken over by another job while this one ran",
                self.path.display()
            ))
        })?;
        let (from, to) = (self.staged_path(staged), self.published_path(id, staged, extension));
        match self.disk.open(&from) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                // If it was published before a crash, the user may have moved it away since.
                let published = marker.epoch >= id.epoch || self.disk.open(&to).is_ok();
                return if published { Ok(()) } else { self.lost(id) };
            }
            opened => drop(opened.map_err(|error| self.failed(error))?),
        }
        let rename = || {
            if marker.epoch < id.epoch {
                self.set_marker(&Marker { epoch: id.epoch, ..marker })?;
            }
            self.disk.rename(&from, &to)?;
            self.disk.sync_dir(&self.path)
        };
        rename().map_err(|error| self.failed(error))
    }

    fn published_path(&self, id: PartId, staged: &str, extension: &str) -> PathBuf {
        let name = staged.trim_end_matches(STAGED);
        self.path.join(format!("{PART}{:010}-{name}.{extension}", id.epoch))
    }

    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub fn withdraw(&self, id: PartId, staged: &str, extension: &str) -> io::Result<()> {
        self.remove(&self.published_path(id, staged, extension))
    }

    fn lost(&self, id: PartId) -> Result<()> {
        let message = format!(
            "part of the output of commit {} was prepared in another folder than {}, or has been deleted",
            id.epoch,
            self.path.display()
        );
        if self.existing == ExistingOutput::Refuse {
            return Err(Error::output(format_args!(
                "{message}. Run once with the earlier --output, or pass --existing-output append to go on without that part"
            )));
        }
        self.context.shared.notify(&format!("{message}. Going on without it."));
        Ok(())
    }

    pub fn discard_leftovers(&self, takeover: &Takeover) -> io::Result<()> {
        takeover.leftovers.iter().try_for_each(|file| self.remove(file))
    }

    fn remove(&self, file: &Path) -> io::Result<()> {
        match self.disk.remove(file) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
            removed => removed,
        }
    }
}
