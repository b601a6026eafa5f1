//! The closing account of a run: what became of every record.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use forebay_value::format_duration;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::api::job::{LATE, REJECTED, aside_folder};
use crate::commit::catalog::StepKind;
use crate::commit::manifest::Manifest;
use crate::runtime::shared::{Shared, lock};

/// One step's counts, as they are stored.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Tally {
    pub read: u64,
    pub published: u64,
    pub late: u64,
    /// Source records that were set aside, by the source or one of its functions.
    pub rejected: u64,
    /// Inputs that this very step set aside.
    pub failed: u64,
    pub written: u64,
    pub timers_cut_off: u64,
    pub needed_delay: Duration,
}

impl Tally {
    pub fn add(&mut self, other: &Self) {
        self.read += other.read;
        self.published += other.published;
        self.late += other.late;
        self.rejected += other.rejected;
        self.failed += other.failed;
        self.written += other.written;
        self.timers_cut_off += other.timers_cut_off;
        self.needed_delay = self.needed_delay.max(other.needed_delay);
    }
}

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Outcome {
    /// The input ended, and all results are out.
    Finished,
    /// The run committed and stopped. The next goes on from there.
    Paused,
    /// An earlier run had finished, so this one added nothing.
    AlreadyFinished,
}

/// What became of a step's input, over all runs of its state.
///
/// For a source, `read = published + filtered + late + rejected`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Records that a source read.
    pub read: u64,
    /// Records that went on into the job.
    pub published: u64,
    /// Records that a source function left undistributed, or gave no event for.
    pub filtered: u64,
    /// A source's late records, or another step's outputs that were dated too early.
    pub late: u64,
    /// Inputs that were set aside as bad.
    pub rejected: u64,
    /// Rows that a sink took.
    pub written: u64,
    /// Timers that were set again beyond the end of the job.
    pub timers_cut_off: u64,
    /// The least delay under which a source would have had no late records, if it had any.
    pub needed_delay: Option<Duration>,
}

/// What a summary says of steps, and only the job's description tells.
#[derive(Clone, Debug, Default)]
pub(crate) struct Roles {
    /// What these reject counts under their source too.
    pub source_functions: BTreeSet<String>,
    /// By sink, its folder under `--output`.
    pub folders: BTreeMap<String, PathBuf>,
}

/// The account of a job as of a run's last commit. It displays as a few lines for people.
#[derive(Clone, Debug)]
pub struct Summary {
    outcome: Outcome,
    steps: Vec<(String, Counts, bool)>,
    aside: Option<PathBuf>,
    roles: Roles,
}

impl Summary {
    pub(crate) fn new(outcome: Outcome, manifest: &Manifest, shared: &Shared) -> Self {
        let steps = manifest.catalog.shown_steps().into_iter().map(|(name, entry)| {
            let tally = manifest
                .steps
                .get(&entry.number)
                .map(|progress| progress.tally)
                .unwrap_or_default();
            let is_source = entry.kind == StepKind::Source;
            (name.clone(), Counts::of(&tally, is_source), is_source)
        });
        let (aside, steps): (Vec<_>, Vec<_>) =
            steps.partition(|(name, ..)| [LATE, REJECTED].contains(&name.as_str()));
        let refused = shared.settings.control.refused_rows().load(Relaxed);
        let any_aside = refused || aside.iter().any(|(_, counts, _)| counts.written > 0);
        let aside = any_aside.then(|| aside_folder(shared));
        Self { outcome, steps, aside, roles: lock(&shared.roles).clone() }
    }

    /// How the run ended.
    pub fn outcome(&self) -> Outcome {
        self.outcome
    }

    /// The counts of the step with this name.
    pub fn counts(&self, step: &str) -> Option<Counts> {
        self.steps.iter().find(|(name, ..)| name == step).map(|(_, counts, _)| *counts)
    }

    /// The folder that holds `late/` and `rejected/`, if anything was set aside.
    pub fn aside(&self) -> Option<&Path> {
        self.aside.as_deref()
    }

    /// The fields of the structured log's closing line.
    pub(crate) fn to_json(&self) -> serde_json::Value {
        let outcome = match self.outcome {
            Outcome::Finished => "finished",
            Outcome::Paused => "paused",
            Outcome::AlreadyFinished => "already_finished",
        };
        let steps = self.steps.iter().map(|(name, counts, _)| {
            let Counts { read, published, filtered, late, rejected, written, .. } = counts;
            let counts = json!({
                "read": read,
                "published": published,
                "filtered": filtered,
                "late": late,
                "rejected": rejected,
                "written": written,
                "timers_cut_off": counts.timers_cut_off,
                "needed_delay_seconds": counts.needed_delay.map(|delay| delay.as_secs_f64()),
            });
            (name.clone(), counts)
        });
        let aside = self.aside.as_ref().map(|folder| folder.to_string_lossy());
        json!({ "outcome": outcome, "steps": serde_json::Map::from_iter(steps), "aside": aside })
    }
}

impl Counts {
    pub(crate) fn of(tally: &Tally, is_source: bool) -> Self {
        let Tally { read, published, late, written, timers_cut_off, .. } = *tally;
        let rejected = if is_source { tally.rejected } else { tally.failed };
        let filtered = if is_source { read - published - late - rejected } else { 0 };
        let needed_delay = Some(tally.needed_delay).filter(|delay| !delay.is_zero());
        Self { read, published, filtered, late, rejected, written, timers_cut_off, needed_delay }
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self.outcome {
            Outcome::Finished => "Finished.",
            Outcome::Paused => "Paused.",
            Outcome::AlreadyFinished => "This job had already finished, so nothing was added.",
        })?;
        for (name, counts, is_source) in &self.steps {
            let [read, published, filtered, late, rejected] =
                [counts.read, counts.published, counts.filtered, counts.late, counts.rejected]
                    .map(Grouped);
            if *is_source {
                write!(
                    f,
                    "\n  {name}: {read} read = {published} published + {filtered} filtered + {late} late + {rejected} rejected"
                )?;
                continue;
            }
            let written = match self.roles.folders.get(name) {
                Some(folder) => format!("written to {}", folder.display()),
                None => "written".into(),
            };
            let is_in_source = self.roles.source_functions.contains(name);
            let remarks = [
                (counts.written, written.as_str()),
                (
                    counts.rejected,
                    if is_in_source { "rejected, which its source counts too" } else { "rejected" },
                ),
                (counts.late, "emitted late"),
                (counts.timers_cut_off, "repeating timers cut off"),
            ];
            let remarks = remarks
                .iter()
                .filter(|(count, _)| *count > 0)
                .map(|(count, what)| format!("{} {what}", Grouped(*count)));
            let remarks = remarks.collect::<Vec<_>>().join(", ");
            if !remarks.is_empty() {
                write!(f, "\n  {name}: {remarks}")?;
            }
        }
        if let Some(folder) = &self.aside {
            write!(f, "\nLate and rejected records are under {}.", folder.display())?;
        }
        match self.steps.iter().filter_map(|(_, counts, _)| counts.needed_delay).max() {
            Some(delay) => write!(
                f,
                "\nWith --delay {} from the start, no record would have been late.",
                format_duration(round_up(delay))
            ),
            None => Ok(()),
        }
    }
}

/// Up to a whole number of the largest unit that fits in it a few times.
fn round_up(delay: Duration) -> Duration {
    let units = [86_400_000_000, 3_600_000_000, 60_000_000, 1_000_000, 1000];
    let unit = units.into_iter().find(|unit| delay.as_micros() >= 3 * unit).unwrap_or(1);
    Duration::from_micros(
        u64::try_from(delay.as_micros().next_multiple_of(unit)).unwrap_or(u64::MAX),
    )
}

/// A number with commas between its thousands.
pub struct Grouped(pub u64);

impl fmt::Display for Grouped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 / 1000 {
            0 => write!(f, "{}", self.0),
            thousands => write!(f, "{},{:03}", Self(thousands), self.0 % 1000),
        }
    }
}
