//! A folder of published parts, and the marker that says whose they are.
//!
//! A part is staged under a hidden name beside the published ones, since only a rename within one
//! folder is sure to survive a power cut whole.
//!
//! A run that was frozen may wake after another has taken over. It can only publish parts that it
//! had committed, and the marker is only ever changed from what its writer has just read.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use forebay_store::{DiskWriter, Fetched};
use serde::{Deserialize, Serialize};

use super::output_files::OutputFiles;
use super::sink::{PartId, SinkContext};
use crate::{Error, ExistingOutput, Result};

/// Hidden, so that no pattern for results matches what is in it.
const PRIVATE: &str = ".forebay";
const MARKER: &str = ".forebay/marker.json";
/// Under `--hosts`, it holds the number of the run that has claimed the folder.
const ROLL_CALL: &str = ".forebay/run";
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

impl Marker {
    /// One that cannot be read belongs to no job, so the folder counts as another's.
    fn of(file: &Fetched) -> Self {
        serde_json::from_slice(&file.bytes).unwrap_or(Self { epoch: u64::MAX, ..Self::default() })
    }
}

/// What a run changes in the folder as it starts. It is decided before the run's opening commit,
/// so it never touches the files of a writer that has taken over since.
pub(super) struct Takeover {
    found: Option<Marker>,
    marker: Marker,
    replacing: bool,
    /// Published parts to delete.
    replaced: Vec<String>,
    /// What earlier runs staged. All that is still there once their commits are published goes.
    leftovers: Vec<String>,
}

#[derive(Clone)]
pub(super) struct OutputFolder {
    pub path: PathBuf,
    pub files: OutputFiles,
    pub context: SinkContext,
    existing: ExistingOutput,
}

impl OutputFolder {
    pub fn new(path: &Path, context: &SinkContext, existing: ExistingOutput) -> Result<Self> {
        let files = OutputFiles::new(path, &context.shared.environment)?;
        Ok(Self { path: path.into(), files, context: context.clone(), existing })
    }

    /// The name for a writer's `count`th file, which no other writer or run uses.
    pub fn staged_name(&self, count: u64) -> String {
        let SinkContext { shared, step, worker, .. } = &self.context;
        format!("{:016x}-{step}-{worker}-{count}{STAGED}", shared.run)
    }

    pub fn stage(&self, staged: &str) -> io::Result<Box<dyn DiskWriter>> {
        self.files.create(&hidden(staged))
    }

    /// For a writer on another machine, whose parts process 0 must be able to publish.
    pub fn confirm_shared(&self) -> io::Result<()> {
        let shared = &self.context.shared;
        if shared.processes.as_ref().is_none_or(|processes| processes.index < processes.per_host)
            || self.files.read(ROLL_CALL)?.is_some_and(|found| found.bytes == self.roll_call())
        {
            return Ok(());
        }
        Err(io::Error::other(
            "it is not the folder that process 0 has. Give all one s3:// URL or shared folder",
        ))
    }

    fn roll_call(&self) -> String {
        format!("{:016x}\n", self.context.shared.run)
    }

    pub fn failed(&self, error: io::Error) -> Error {
        Error::output(format_args!(
            "cannot write to {}: {error}. What was committed stays: run again once that is fixed",
            self.path.display()
        ))
    }

    fn marker(&self) -> Result<Option<Marker>> {
        Ok(self.files.read(MARKER).map_err(|error| self.failed(error))?.as_ref().map(Marker::of))
    }

    /// Says whether the marker was still as `found`.
    fn swap_marker(&self, found: Option<&Fetched>, marker: &Marker) -> io::Result<bool> {
        let temporary = format!("{PRIVATE}/{:016x}{STAGED}", self.context.shared.run);
        let swapped = self.files.swap(MARKER, found, serde_json::to_vec(marker)?, &temporary)?;
        self.files.sync(PRIVATE).map(|()| swapped)
    }

    /// Moves the marker on, unless another of this job's sinks has taken it to its `goal` already.
    fn move_marker(&self, from: Option<&Marker>, to: &Marker, goal: &Marker) -> io::Result<()> {
        let found = self.files.read(MARKER)?;
        let now = found.as_ref().map(Marker::of);
        if now.as_ref() == Some(goal)
            || (now.as_ref() == from
                && (from == Some(to) || self.swap_marker(found.as_ref(), to)?))
        {
            return Ok(());
        }
        Err(io::Error::other("another process has written to it since this one started"))
    }

    /// The published files, each with its epoch.
    fn parts(&self) -> Result<Vec<(String, u64)>> {
        let names = self.files.list(PART).map_err(|error| self.failed(error))?;
        let epoch = |name: &str| {
            name.strip_prefix(PART)?
                .split_once('-')
                .filter(|(epoch, _)| epoch.len() >= 10)?
                .0
                .parse()
                .ok()
        };
        Ok(names.into_iter().filter_map(|name| epoch(&name).map(|epoch| (name, epoch))).collect())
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
        let replaced = parts.into_iter().map(|(name, _)| name).collect();
        Ok(Takeover { found, marker, replacing, replaced, leftovers })
    }

    fn staged_files(&self) -> io::Result<Vec<String>> {
        let mut names = self.files.list(&hidden(""))?;
        names.extend(self.files.list(&format!("{PRIVATE}/"))?);
        names.retain(|name| name.ends_with(STAGED));
        Ok(names)
    }

    /// Makes the folder this state's own.
    pub fn claim(
        &self,
        Takeover { found, marker, replaced, leftovers, .. }: &Takeover,
    ) -> io::Result<()> {
        let own = found.as_ref().filter(|found| found.job == marker.job);
        self.files.prepare(PRIVATE)?;
        if self.context.shared.settings.hosts.is_some() {
            let mut file = self.files.create(ROLL_CALL)?;
            file.write_all(self.roll_call().as_bytes()).and_then(|()| file.sync())?;
        }
        // A frozen run may be about to make one of these the marker.
        let mut markers = leftovers.iter().filter(|name| name.contains('/'));
        markers.try_for_each(|name| self.files.remove(name))?;
        // The gap is on record before any of it opens.
        let noted = own.map(|own| Marker { replaced: marker.replaced.clone(), ..*own });
        let noted = noted.or_else(|| found.clone());
        if let Some(noted) = noted.as_ref().filter(|_| noted != *found || !replaced.is_empty()) {
            self.move_marker(found.as_ref(), noted, marker)?;
        }
        replaced.iter().try_for_each(|part| self.files.remove(part))?;
        // A killed run may have left either folder unsynced, and this run acts on what it sees.
        self.files.sync("")?;
        if found.as_ref() == Some(marker) {
            return self.files.sync(PRIVATE);
        }
        let SinkContext { shared, step, .. } = &self.context;
        let earlier = shared.start.manifest.steps.get(step).map_or(0, |step| step.tally.written);
        if own.is_none() && earlier > 0 {
            shared.notify(&format!(
                "{} is new to this job: the {earlier} rows of its earlier runs are not written again.",
                self.path.display()
            ));
        }
        self.move_marker(noted.as_ref(), marker, marker)
    }

    pub fn publish(&self, id: PartId, staged: &str, extension: &str) -> Result<()> {
        let (from, to) = (hidden(staged), published_name(id, staged, extension));
        let failed = |error| self.failed(error);
        loop {
            let found = self.files.read(MARKER).map_err(failed)?;
            let marker = self.own_marker(found.as_ref())?;
            if !self.files.exists(&from).map_err(failed)? {
                // If it was published before a crash, the user may have moved it away since.
                let published =
                    marker.epoch >= id.epoch || self.files.exists(&to).map_err(failed)?;
                return if published { Ok(()) } else { self.lost(id) };
            }
            if marker.epoch >= id.epoch
                || self
                    .swap_marker(found.as_ref(), &Marker { epoch: id.epoch, ..marker })
                    .map_err(failed)?
            {
                break;
            }
        }
        self.files.rename(&from, &to).and_then(|()| self.files.sync("")).map_err(failed)
    }

    fn own_marker(&self, found: Option<&Fetched>) -> Result<Marker> {
        let ours = |marker: &Marker| {
            (marker.job, marker.generation) == (self.context.job(), self.context.generation())
        };
        found.map(Marker::of).filter(ours).ok_or_else(|| {
            Error::output(format_args!(
                "{} was removed or taken over by another job while this one ran",
                self.path.display()
            ))
        })
    }

    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub fn withdraw(&self, id: PartId, staged: &str, extension: &str) -> io::Result<()> {
        self.files.remove(&published_name(id, staged, extension))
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
        takeover.leftovers.iter().try_for_each(|file| self.files.remove(file))?;
        if !takeover.replacing {
            return Ok(());
        }
        // A frozen run may have woken since the parts were listed, and published one of these.
        let stem =
            |name: &str| Some(name.strip_suffix(STAGED)?.split_once('-')?.1.to_owned() + ".");
        let stems = Vec::from_iter(takeover.leftovers.iter().filter_map(|name| stem(name)));
        for (name, epoch) in self.parts().map_err(io::Error::other)? {
            if epoch > self.context.epoch() && stems.iter().any(|stem| name.contains(stem)) {
                self.files.remove(&name)?;
            }
        }
        self.files.sync("")
    }
}

fn hidden(staged: &str) -> String {
    format!("{PRIVATE}-{staged}")
}

fn published_name(id: PartId, staged: &str, extension: &str) -> String {
    format!("{PART}{:010}-{}.{extension}", id.epoch, staged.trim_end_matches(STAGED))
}
