//! Keeps track of how a source stands, for `Control::waiting_for` and for `forebay status`.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use forebay_value::Time;
use serde::{Deserialize, Serialize};

use super::read::SourceLink;
use super::schedule::Schedule;
use crate::api::waiting::{Cause, Wait};
use crate::commit::manifest::Progress;
use crate::runtime::environment::has_elapsed;
use crate::runtime::round::Round;
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::{AtEnd, Result};

/// How often the workers meet to learn which steps wait.
const SURVEY_EVERY: Duration = Duration::from_millis(250);

/// What a commit says of a source, beyond where to go on.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Standing {
    /// A run's opening commit has the standing of the run before it.
    pub run: u64,
    pub commit_every: Duration,
    /// `finish`, `pause` or `follow`.
    pub at_end: String,
    pub has_ended: bool,
    pub is_pausing: bool,
    pub wait: Wait,
}

/// A cause, and the partition that it is about.
type Situation = (Cause, Option<u32>);

pub(super) struct Lookout {
    step: Rc<Step>,
    link: Rc<SourceLink>,
    at_end: AtEnd,
    waiters: BTreeSet<String>,
    surveyed_at: Option<Time>,
    /// The situation, and since when it has lasted.
    present: Option<(Situation, Time)>,
    committed: Option<Situation>,
    /// Whether anything was handled in this epoch, and in the one before it.
    activity: (bool, bool),
}

impl Lookout {
    pub fn new(step: Rc<Step>, link: Rc<SourceLink>, at_end: AtEnd) -> Self {
        let (waiters, surveyed_at, present, committed, activity) = Default::default();
        Self { step, link, at_end, waiters, surveyed_at, present, committed, activity }
    }

    pub fn look<T>(&mut self, schedule: &Mutex<Schedule<T>>, round: &mut Round<'_>) -> Result<()> {
        let (now, link) = (round.orders.now, self.link.clone());
        let is_due = self.surveyed_at.is_none_or(|at| has_elapsed(at, SURVEY_EVERY, now));
        if is_due && !link.waiters.borrow().is_empty() {
            let all = round.mesh.gather(link.waiters.borrow().waiting())?;
            (self.waiters, self.surveyed_at) = (all.into_iter().flatten().collect(), Some(now));
        }
        if self.step.worker != 0 {
            return Ok(());
        }
        // Where old commits are kept, only a later one shows that a commit's output was taken.
        self.activity.0 |= round.before.active;
        let keeps_commits = self.step.shared.start.manifest.keep_commits.is_some();
        round.status.changed |= keeps_commits && (self.activity.0 || self.activity.1);

        // A worker that has the lock is reading, and the next round will do.
        let Ok(schedule) = schedule.try_lock() else { return Ok(()) };
        let (situation, wait) = self.wait(&schedule, now);
        drop(schedule);
        // One more commit says why the job has gone quiet, and then there are none.
        round.status.changed |= self.committed != Some(situation);
        self.step.shared.settings.control.set_wait(&self.step, Some(wait));
        Ok(())
    }

    fn wait<T>(&mut self, schedule: &Schedule<T>, now: Time) -> (Situation, Wait) {
        let marks = self.link.marks.borrow();
        let situation @ (cause, partition) = schedule.cause(&marks);
        self.present.take_if(|(present, _)| *present != situation);
        let (_, began) = *self.present.get_or_insert((situation, now));
        let silent = partition.filter(|_| cause == Cause::Silence);
        let heard_at = silent.and_then(|number| marks.partition(number)?.heard_at);
        let since = heard_at.or(silent.and_then(|number| schedule.empty_since(number)));
        let name = |number: u32| {
            let names = lock(&self.step.shared.partitions);
            names.get(&(self.step.number, number)).map(|name| name.to_string())
        };
        let wait = Wait {
            cause,
            since: since.unwrap_or(began),
            partition: partition.and_then(name),
            watermark: marks.watermark,
            idle_after: self.link.idle_after.get(),
            waiters: self.waiters.clone(),
        };
        (situation, wait)
    }

    /// This worker's share of what a commit says. Worker 0 passes the schedule.
    pub fn record<T>(&mut self, schedule: Option<&Schedule<T>>) -> Progress {
        let waiters = self.link.waiters.borrow().waiting().into_iter().collect();
        let standing = schedule.map(|schedule| {
            let shared = self.step.shared.clone();
            let (situation, wait) = self.wait(schedule, shared.environment.clock.now());
            (self.committed, self.activity) = (Some(situation), (false, self.activity.0));
            let at_end = match self.at_end {
                AtEnd::Finish => "finish",
                AtEnd::Pause => "pause",
                AtEnd::Follow => "follow",
            };
            Standing {
                run: shared.run,
                commit_every: shared.settings.commit_every,
                at_end: at_end.into(),
                has_ended: self.link.marks.borrow().ended,
                is_pausing: shared.settings.control.is_pausing(),
                wait,
            }
        });
        Progress { waiters, standing, ..Progress::default() }
    }
}
