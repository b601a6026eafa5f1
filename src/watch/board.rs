//! Where a run posts what it has measured, for the server to read. Its lock is held only to copy.

use std::collections::{BTreeMap, VecDeque};
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forebay_value::Time;

use super::commits::Commits;
use super::figures::{Census, Figures};
use super::outline::Outline;
use super::pulse::{Position, Pulse, Stage};
use super::rejected::{KEPT, LONGEST_TEXT, Rejected, keep_last};
use crate::Control;
use crate::commit::catalog::StepKind;
use crate::runtime::environment::{Clock, has_elapsed};
use crate::runtime::shared::{Shared, lock};
use crate::shortening::shortened;

/// Rates are taken over this many reports, which is about five seconds.
const WINDOW: usize = 10;
const SAMPLE_EVERY: Duration = Duration::from_millis(900);
const TELL_EVERY: Duration = Duration::from_secs(1);
const SAMPLES: usize = 300;

pub(crate) struct Board(Mutex<Posted>);

#[derive(Clone, Default)]
pub(super) struct Posted {
    pub began: Time,
    /// Its line of `--hosts`.
    pub host: usize,
    pub workers: usize,
    pub processes: usize,
    pub state: Option<PathBuf>,
    pub outline: Option<Arc<Outline>>,
    pulses: Vec<Pulse>,
    /// By process, where it last said that it stands still, and when.
    others: BTreeMap<usize, (Position, Time)>,
    told_at: Time,
    /// Oldest first, each with the time that each sink had taken to publish.
    pub window: VecDeque<(Arc<Census>, BTreeMap<u32, Duration>)>,
    pub history: Vec<Sample>,
    pub commits: Commits,
    pub rejected: Vec<Rejected>,
    pub notices: Vec<(Time, String)>,
}

/// A point of the plots.
#[derive(Clone, Copy)]
pub(super) struct Sample {
    pub at: Time,
    pub read: u64,
    pub written: u64,
    pub bytes_behind: Option<u64>,
    pub records_behind: Option<u64>,
    pub watermark: Option<Time>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    Starting,
    Running,
    Stopping,
}

impl Phase {
    pub fn name(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Running => "running",
            Self::Stopping => "stopping",
        }
    }
}

/// The board at one moment.
pub(super) struct Reading {
    pub now: Time,
    pub posted: Posted,
    pub phase: Phase,
    /// The worker that is furthest behind.
    pub hindmost: Option<Position>,
    /// Whether that is among all processes' workers.
    pub sees_all: bool,
    /// The time since the last round ended here, or else since the start.
    pub standstill: Duration,
}

impl Reading {
    pub fn census(&self) -> Option<&Census> {
        self.posted.window.back().map(|(census, _)| &**census)
    }
}

impl Board {
    pub(super) fn new(host: usize) -> Self {
        Self(Mutex::new(Posted { began: Clock::System.now(), host, ..Posted::default() }))
    }

    pub(super) fn add_pulse(&self, pulse: Pulse) {
        lock(&self.0).pulses.push(pulse);
    }

    /// Every worker brings the same, and the first counts.
    pub(super) fn open(&self, outline: Outline, shared: &Shared) {
        let mut posted = lock(&self.0);
        if posted.outline.is_none() {
            (posted.outline, posted.state) = (Some(Arc::new(outline)), Some(shared.folder.clone()));
            (posted.workers, posted.processes) = (shared.workers, shared.workers / shared.threads);
            posted.commits.stand_at(&shared.start.manifest);
        }
    }

    pub(super) fn post(&self, mut workers: Vec<Figures>, control: &Control) {
        let (bytes_behind, records_behind) = control.behind();
        let mut posted = lock(&self.0);
        workers.iter_mut().for_each(|worker| posted.rejected.append(&mut worker.rejected));
        keep_last(&mut posted.rejected, KEPT);
        let census = Census { at: Clock::System.now(), workers, bytes_behind, records_behind };
        if posted.history.last().is_none_or(|last| has_elapsed(last.at, SAMPLE_EVERY, census.at)) {
            let sample = posted.outline.as_ref().map(|outline| Sample::of(&census, outline));
            posted.history.extend(sample);
            keep_last(&mut posted.history, SAMPLES);
        }
        if posted.window.len() > WINDOW {
            posted.window.pop_front();
        }
        let published = posted.commits.published.clone();
        posted.window.push_back((Arc::new(census), published));
    }

    pub fn note(&self, notice: &str) {
        let notices = &mut lock(&self.0).notices;
        notices.push((Clock::System.now(), shortened(notice, LONGEST_TEXT)));
        keep_last(notices, KEPT);
    }

    pub fn on_commits(&self, change: impl FnOnce(&mut Commits, Time)) {
        change(&mut lock(&self.0).commits, Clock::System.now());
    }

    /// Shows a sink as publishing, until the result is dropped.
    pub fn publishing(&self, sink: u32) -> Publishing<'_> {
        self.on_commits(|commits, now| commits.turn_to(Some(sink), now));
        Publishing(self)
    }

    pub(super) fn read(&self, control: &Control) -> Reading {
        let posted = lock(&self.0).clone();
        let (now, positions) = (Clock::System.now(), Vec::from_iter(posted.positions()));
        let phase = if control.is_pausing() || positions.iter().any(|it| it.stage == Stage::Ended) {
            Phase::Stopping
        } else if positions.iter().any(|position| position.round > 0) {
            Phase::Running
        } else {
            Phase::Starting
        };
        let standstill = now.since(posted.moved_at());
        let others = posted.others.values().filter(|(_, at)| now.since(*at) < standstill);
        let sees_all = others.clone().count() + 1 >= posted.processes;
        let hindmost = hindmost(others.map(|(position, _)| *position).chain(positions));
        Reading { now, posted, phase, hindmost, sees_all, standstill }
    }

    /// For a process that stands still: where it does, if it is time to tell the leader that.
    pub fn position_to_tell(&self) -> Option<Position> {
        let (mut posted, now) = (lock(&self.0), Clock::System.now());
        if !has_elapsed(posted.moved_at().max(posted.told_at), TELL_EVERY, now) {
            return None;
        }
        posted.told_at = now;
        hindmost(posted.positions())
    }

    pub fn hear(&self, process: usize, position: Position) {
        lock(&self.0).others.insert(process, (position, Clock::System.now()));
    }
}

impl Posted {
    fn positions(&self) -> impl Iterator<Item = Position> {
        self.pulses.iter().map(Pulse::position)
    }

    fn moved_at(&self) -> Time {
        self.positions().filter_map(|position| position.moved_at).min().unwrap_or(self.began)
    }
}

fn hindmost(positions: impl Iterator<Item = Position>) -> Option<Position> {
    positions.min_by_key(|position| (position.stage == Stage::Ended, *position))
}

pub(crate) struct Publishing<'a>(&'a Board);

impl Drop for Publishing<'_> {
    fn drop(&mut self) {
        self.0.on_commits(|commits, now| commits.turn_to(None, now));
    }
}

impl Sample {
    pub fn of(census: &Census, outline: &Outline) -> Self {
        let all = |kind| outline.steps.iter().filter(move |step| step.kind == kind);
        let sum =
            |behind: &BTreeMap<u32, u64>| behind.values().copied().reduce(u64::saturating_add);
        Self {
            at: census.at,
            read: all(StepKind::Source).map(|step| census.step(step.number).taken).sum(),
            written: all(StepKind::Sink).map(|step| census.step(step.number).given).sum(),
            bytes_behind: sum(&census.bytes_behind),
            records_behind: sum(&census.records_behind),
            watermark: all(StepKind::Source).filter_map(|step| census.watermark(step.number)).min(),
        }
    }
}
