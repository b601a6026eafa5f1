//! How a job stands, from its last commit alone. Nothing here writes, or is in a job's way.

mod positions;
pub(crate) mod presence;
mod sentence;

use std::path::Path;

use forebay_store::Objects;
use forebay_value::Time;
use serde::Serialize;

pub use self::positions::{PartitionStatus, Position};
use crate::commit::catalog::{StepEntry, StepKind};
use crate::commit::manifest::{Manifest, Progress, commit_name};
use crate::runtime::environment::Environment;
use crate::runtime::location::objects;
use crate::steps::standing::Standing;
use crate::stored::from_latest;
use crate::{Counts, Result, Settings};

/// What `forebay status` shows. `docs/status.md` describes each field.
#[derive(Serialize)]
#[allow(missing_docs)]
pub struct JobStatus {
    pub activity: Activity,
    pub epoch: u64,
    pub committed_at: Time,
    /// When this was read.
    pub now: Time,
    pub waiting_for: String,
    pub steps: Vec<StepStatus>,
}

/// Whether a job runs, as far as its state tells.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    /// A process has the folder.
    Running,
    /// Its last run ended with a commit, and the next goes on from there.
    Paused,
    /// All results are committed.
    Finished,
    /// No process has the folder, and the last commit is not that of a pause.
    Stopped,
    /// It has not paused or finished, and the place cannot tell whether it runs.
    Unknown,
}

/// One step's counts over all runs, and how far its event time has come.
#[derive(Serialize)]
#[allow(missing_docs)]
pub struct StepStatus {
    pub name: String,
    pub kind: &'static str,
    pub read: u64,
    pub published: u64,
    pub filtered: u64,
    pub late: u64,
    pub rejected: u64,
    pub written: u64,
    pub watermark: Option<Time>,
    pub partitions: Vec<PartitionStatus>,
}

/// The last commit, and what was seen beside it.
pub(crate) struct Sighting {
    pub manifest: Manifest,
    /// A job deletes the commit before the last once the last one's output is out.
    pub has_older: bool,
}

impl Sighting {
    pub fn of(objects: &Objects, state: &Path) -> Result<Self> {
        from_latest(objects, state, |epoch, kept| {
            let manifest = Manifest::read(objects, &commit_name(epoch))?;
            Ok(Self { manifest, has_older: kept.len() > 1 })
        })
    }

    /// The sources, and how they stood.
    fn sources(&self) -> impl Iterator<Item = (&str, &Progress, &Standing)> {
        self.manifest.catalog.steps.iter().filter_map(|(name, entry)| {
            let progress = self.manifest.steps.get(&entry.number)?;
            Some((name.as_str(), progress, progress.standing.as_ref()?))
        })
    }

    /// Whether a run has claimed the state, and committed no work of its own.
    fn is_opening(&self) -> bool {
        let run = self.manifest.run;
        run != 0 && self.sources().all(|(.., standing)| standing.run != run)
    }

    fn has_read_all(&self, at_end: &str) -> bool {
        let has_ended = |it: &Standing| it.at_end == at_end && it.has_ended;
        self.sources().next().is_some() && self.sources().all(|(.., standing)| has_ended(standing))
    }

    fn activity(&self, is_running: Option<bool>) -> Activity {
        let was_asked = self.sources().any(|(.., standing)| standing.is_pausing);
        match is_running {
            Some(true) => Activity::Running,
            _ if self.manifest.finished => Activity::Finished,
            _ if !self.is_opening() && (was_asked || self.has_read_all("pause")) => {
                Activity::Paused
            }
            Some(false) => Activity::Stopped,
            // A run would have claimed the state since it was restored.
            None if self.manifest.branch.is_some() && !self.is_opening() => Activity::Stopped,
            None => Activity::Unknown,
        }
    }
}

/// Reads the status of the job whose `--state` is `state`.
pub fn job_status(state: &Path) -> Result<JobStatus> {
    let environment = Environment::real();
    let objects = objects(&Settings::new(), &environment, state)?;
    // A job that starts or ends meanwhile must not look as if it had failed.
    let was_running = presence::is_held(state);
    let sighting = Sighting::of(&objects, state)?;
    let activity = sighting.activity(was_running.max(presence::is_held(state)));
    let (manifest, now) = (&sighting.manifest, environment.clock.now());

    let mut entries = manifest.catalog.shown_steps();
    entries.retain(|(name, _)| !name.starts_with('$'));
    Ok(JobStatus {
        activity,
        epoch: manifest.epoch,
        committed_at: manifest.time,
        now,
        waiting_for: sentence::of(&sighting, activity, now),
        steps: entries.into_iter().map(|(name, entry)| step(name, entry, manifest)).collect(),
    })
}

fn step(name: &str, entry: &StepEntry, manifest: &Manifest) -> StepStatus {
    let blank = Progress::default();
    let progress = manifest.steps.get(&entry.number).unwrap_or(&blank);
    let counts = Counts::of(&progress.tally, entry.kind == StepKind::Source);
    let watermark = progress.marks.as_ref().map(|marks| marks.watermark).or(progress.watermark);
    StepStatus {
        name: name.into(),
        kind: match entry.kind {
            StepKind::Source => "source",
            StepKind::Stateless => "stateless",
            StepKind::Keyed => "keyed",
            StepKind::Loop => "loop",
            StepKind::Sink => "sink",
        },
        read: counts.read,
        published: counts.published,
        filtered: counts.filtered,
        late: counts.late,
        rejected: counts.rejected,
        written: counts.written,
        watermark: watermark.filter(|time| *time != Time::MIN),
        partitions: positions::partitions(progress),
    }
}
