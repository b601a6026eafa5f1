//! The decisions that depend on the clock: how much a round takes on, and when to commit.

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

/// The next round's portion. Long rounds would delay commits and signals, and short ones spend
/// their time on meetings. All workers come to the same.
pub(super) fn adapted(portion: usize, shared: &Shared, status: &Status) -> usize {
    let settings = &shared.settings;
    let longest =
        (settings.commit_every / 4).clamp(Duration::from_millis(5), Duration::from_millis(100));
    let largest = if shared.processes.is_some() { LARGEST_DEALT_PORTION } else { LARGEST_PORTION };
    match Duration::from_micros(status.micros_worked) {
        _ if settings.batch_size.is_some() || !status.active => portion,
        took if took > longest => (portion / 2).max(settings.least_portion),
        took if took < longest / 3 => (portion * 2).min(largest),
        _ => portion,
    }
}

/// Worker 0's part.
pub(super) struct Pace {
    committed_at: Time,
    nap: Duration,
    /// Whether commits happen only when asked for, as in the test rig.
    pub manual: bool,
}

impl Pace {
    pub fn new(shared: &Shared) -> Self {
        Self { committed_at: shared.environment.clock.now(), nap: Duration::ZERO, manual: false }
    }

    pub fn orders(&mut self, shared: &Shared, last: &Orders, committer_idle: bool) -> Orders {
        let (settings, now) = (&shared.settings, shared.environment.clock.next_round());
        // What comes first, or after a lull, may be slow to handle.
        let portion = settings.batch_size.unwrap_or(match last.portion {
            0 => FIRST_PORTION,
            portion if self.nap == LONGEST_NAP => portion.min(FIRST_PORTION),
            portion => portion,
        });
        // Work goes on during a slow commit, but not for ever.
        let patience = if committer_idle {
            Duration::ZERO
        } else {
            settings.commit_every.max(Duration::from_millis(250))
        };
        let due = has_elapsed(self.committed_at, settings.commit_every + patience, now);
        let commit = !self.manual && (due || lock(&shared.draft).urgent);
        Orders { now, portion, commit, pause: settings.control.is_pausing() }
    }

    pub fn note_commit(&mut self, cut_at: Time) {
        self.committed_at = cut_at;
    }

    /// Sleeps a little longer after each round that had nothing to do.
    pub fn rest(&mut self, shared: &Shared, idle: bool) {
        if !idle {
            self.nap = Duration::ZERO;
            return;
        }
        self.nap = (self.nap * 2).clamp(Duration::from_micros(200), LONGEST_NAP);
        shared.environment.clock.sleep(self.nap);
    }
}
