//! The life of a run: rounds and commits until the input ends, and then what `--at-end` says.

use super::guard::guard_plainly;
use super::round::Status;
use super::worker::Worker;
use crate::summary::{Outcome, Summary, Tally};
use crate::{AtEnd, Error, Result};

/// The savepoint that `finish` keeps.
const BEFORE_FINISH: &str = "before-finish";

/// While following, a share of fewer records than this says too little to stop a job.
const FEWEST_TO_JUDGE: u64 = 1000;

impl Worker {
    /// Runs the job to its end. Each process's first worker gets the summary.
    pub fn drive(&mut self) -> Result<Option<Summary>> {
        let outcome = if self.shared.start.manifest.finished {
            self.confirm_finished()?
        } else {
            self.run()?
        };
        if outcome != Outcome::Paused {
            // Input also fails while buffers drain.
            self.check_shares(0)?;
        }
        self.close(outcome)
    }

    fn run(&mut self) -> Result<Outcome> {
        let at_end = self.at_end;
        loop {
            self.round()?;
            let status = self.status;
            if status.visiting || status.reading_ahead {
                continue;
            }
            let ended = at_end != AtEnd::Follow && !status.more_input && status.is_quiet();
            if ended {
                self.check_shares(0)?;
            }
            if ended && at_end == AtEnd::Finish && !self.orders.pause {
                return self.finish();
            }
            if ended || self.orders.pause {
                self.commit(false, self.shared.settings.savepoint.iter().cloned().collect())?;
                return Ok(Outcome::Paused);
            }
            if self.orders.commit && self.uncommitted {
                if at_end == AtEnd::Follow {
                    self.check_shares(FEWEST_TO_JUDGE)?;
                }
                self.commit(false, Vec::new())?;
            }
            if let Some(pace) = &mut self.pace {
                pace.rest(&self.shared, !status.active && status.is_quiet());
            }
        }
    }

    /// For the test rig: runs rounds until there is nothing more to do.
    pub fn settle(&mut self) -> Result<()> {
        // The first meeting brings the clock up to date, and lets every source read.
        self.confer(Status::default())?;
        let mut calm = 0;
        while calm < 2 {
            self.round()?;
            calm = if self.status.active || !self.status.is_quiet() { 0 } else { calm + 1 };
            self.status.slowest = None;
        }
        Ok(())
    }

    /// Commits, and ends the run.
    pub fn pause(&mut self) -> Result<()> {
        self.commit(false, Vec::new())?;
        self.close(Outcome::Paused).map(drop)
    }

    pub fn is_over(&self) -> bool {
        self.finishing || self.shared.start.manifest.finished
    }

    /// Finishing is one epoch. If it is cut short, the next run does it again from the savepoint.
    pub fn finish(&mut self) -> Result<Outcome> {
        let named = self.shared.settings.savepoint.iter().cloned();
        self.commit(false, named.chain([BEFORE_FINISH.into()]).collect())?;
        self.finishing = true;
        let outcome = self.finish_steps()?;
        if outcome == Outcome::Finished {
            self.commit(true, Vec::new())?;
        }
        Ok(outcome)
    }

    fn confirm_finished(&mut self) -> Result<Outcome> {
        for (step, node) in self.nodes.iter_mut().filter(|(step, _)| step.worker == 0) {
            if node.has_unread()? {
                return Err(Error::input(format_args!(
                    "this job has finished, but the input of {} has grown since. To go on from just before it \
                     finished, run once with --restore {BEFORE_FINISH} --existing-output replace \
                     (a topic or a table needs append, and gets the results of finishing again). \
                     For input that grows, --at-end pause suits better than finish.",
                    step.place()
                )));
            }
        }
        Ok(Outcome::AlreadyFinished)
    }

    /// Fails the run if too large a share of its records is late or rejected.
    fn check_shares(&mut self, fewest: u64) -> Result<()> {
        let (most_late, most_rejected) =
            (self.shared.settings.max_late, self.shared.settings.max_rejected);
        if most_late.or(most_rejected).is_none() {
            return Ok(());
        }
        let own: Vec<Tally> = self.steps.values().map(|step| *step.tally.borrow()).collect();
        let mut total = Tally::default();
        self.mesh.gather(own)?.iter().flatten().for_each(|tally| total.add(tally));
        let limits = [("late", total.late, most_late), ("rejected", total.failed, most_rejected)];
        for (what, count, limit) in limits {
            let Some(limit) = limit else { continue };
            if total.read >= fewest && count as f64 > limit * total.read as f64 {
                // Commit first, so that the user can look at what was set aside.
                if self.is_over() {
                    self.close(Outcome::Finished)?;
                } else {
                    self.pause()?;
                }
                return Err(Error::input(format_args!(
                    "{count} of {} records were {what}, which is more than --max-{what} {}% allows. \
                     They are in the {what} folder. Raise the limit to go on.",
                    total.read,
                    (limit * 1e8).round() / 1e6
                )));
            }
        }
        Ok(())
    }

    pub fn close(&mut self, outcome: Outcome) -> Result<Option<Summary>> {
        let mut last = None;
        if let Some(committer) = self.commits.as_mut().map(|it| it.wait()).transpose()?.flatten() {
            committer.settle()?;
            last = Some(serde_json::to_string(&committer.last)?);
        }
        let last = self.mesh.gather(last)?.swap_remove(0).filter(|_| self.commits.is_some());
        let last = last.map(|last| serde_json::from_str(&last)).transpose()?;
        let summary = last.map(|last| Summary::new(outcome, &last, &self.shared));
        for (step, node) in &mut self.nodes {
            guard_plainly(|| node.close()).map_err(|error| error.at(step.place()))?;
        }
        Ok(summary)
    }
}
