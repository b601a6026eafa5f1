//! Worker 0's decisions that depend on the clock: how much a round takes on, and when to commit.

use std::time::Duration;

use forebay_value::Time;

use super::environment::has_elapsed;
use super::round::{Orders, Status};
use super::shared::{Shared, lock};

const FIRST_PORTION: usize = 64;
const LARGEST_PORTION: usize = 4096;
/// Meetings between processes cost more, so rounds are longer.
const LARGEST_DEALT_PORTION: usize = 8192;
const LONGEST_NAP: Duration = Duration::from_millis(10);

pub(super) struct Pace {
    round_began: Time,
    committed_at: Time,
    portion: usize,
    nap: Duration,
    /// Whether commits happen only when asked for, as in the test rig.
    pub manual: bool,
}

impl Pace {
    pub fn new(shared: &Shared) -> Self {
        let now = shared.environment.clock.now();
        let portion = shared.settings.batch_size.unwrap_or(FIRST_PORTION);
        Self { round_began: now, committed_at: now, portion, nap: Duration::ZERO, manual: false }
    }

    pub fn orders(&mut self, shared: &Shared, status: &Status, committer_idle: bool) -> Orders {
        let settings = &shared.settings;
        let now = shared.environment.clock.next_round();
        // Long rounds would delay commits and signals; short ones spend their time on meetings.
        let longest =
            (settings.commit_every / 4).clamp(Duration::from_millis(5), Duration::from_millis(100));
        let took = now.since(std::mem::replace(&mut self.round_began, now));
        let took = took.saturating_sub(std::mem::take(&mut lock(&shared.waited)));
        if settings.batch_size.is_none() && status.active {
            if took > longest {
                self.portion = (self.portion / 2).max(1);
            } else if took < longest / 3 {
                let is_dealt = shared.processes.is_some();
                let largest = if is_dealt { LARGEST_DEALT_PORTION } else { LARGEST_PORTION };
                self.portion = (self.portion * 2).min(largest);
            }
        }
        // Work goes on during a slow commit, but not for ever.
        let patience = if committer_idle {
            Duration::ZERO
        } else {
            settings.commit_every.max(Duration::from_millis(250))
        };
        let due = has_elapsed(self.committed_at, settings.commit_every + patience, now);
        let commit = !self.manual && (due || lock(&shared.draft).urgent);
        Orders { now, portion: self.portion, commit, pause: settings.control.is_pausing() }
    }

    /// A commit takes as long whatever the portion, so it is no part of the next round.
    pub fn note_commit(&mut self, cut_at: Time, now: Time) {
        (self.committed_at, self.round_began) = (cut_at, now);
    }

    /// Sleeps a little longer after each round that had nothing to do.
    pub fn rest(&mut self, shared: &Shared, idle: bool) {
        if !idle {
            self.nap = Duration::ZERO;
            return;
        }
        self.nap = (self.nap * 2).clamp(Duration::from_micros(200), LONGEST_NAP);
        shared.environment.clock.sleep(self.nap);
        self.round_began = shared.environment.clock.now();
        // What comes after a lull may be slow to handle.
        if shared.settings.batch_size.is_none() && self.nap == LONGEST_NAP {
            self.portion = self.portion.min(FIRST_PORTION);
        }
    }
}
