//! A round: every worker runs every step once, in graph order, on a bounded amount of work.
//!
//! Nothing queues between steps, so memory is bounded, a slow step slows the sources, and the
//! gap between two rounds is a consistent cut.

use std::sync::Mutex;

use forebay_value::Time;
use serde::{Deserialize, Serialize};

use super::finish::Timed;
use super::mesh::Mesh;
use crate::Result;
use crate::commit::draft::Draft;
use crate::state::journal::Durable;

/// A step on one worker. All workers make the same calls in the same order, so any may meet.
pub(crate) trait Node {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()>;

    /// Begins the step's next stage of finishing, or says that it has none left. Rounds then run
    /// until the whole job is quiet.
    fn finish_stage(&mut self, _mesh: &mut Mesh, _largest_time: Time) -> Result<bool> {
        Ok(false)
    }

    /// For a step with timers, which finishing steers.
    fn timed(&mut self) -> Option<&mut dyn Timed> {
        None
    }

    fn caches(&mut self, _visit: &mut dyn FnMut(&mut dyn Durable)) {}

    /// Adds what its caches do not hold to the commit.
    fn snapshot(&mut self, _draft: &Mutex<Draft>) -> Result<()> {
        Ok(())
    }

    /// For a source: whether there is input beyond its stored positions.
    fn has_unread(&mut self) -> Result<bool> {
        Ok(false)
    }

    /// For the test rig: calls `look` with the step's state, bound to a key.
    fn inspect(&mut self, _key: &[u8], _look: &mut dyn FnMut(&dyn std::any::Any)) -> Result<()> {
        Ok(())
    }

    /// For the test rig: how many keys have state or timers.
    fn count_keys(&mut self) -> Result<usize> {
        Ok(0)
    }

    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct Round<'a> {
    pub mesh: &'a mut Mesh,
    pub number: u64,
    pub orders: Orders,
    /// Whether the job is at the end of its input, and finishing.
    pub finishing: bool,
    /// All workers' status after the last round.
    pub before: Status,
    /// This worker's status after this one.
    pub status: Status,
}

/// What worker 0 decides for all, since it depends on the clock.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Orders {
    pub now: Time,
    /// About how many records, timers or visits a step takes on per worker and round.
    pub portion: usize,
    pub commit: bool,
    pub pause: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Status {
    /// Some step handled something.
    pub active: bool,
    /// Something moved that a commit should record.
    pub changed: bool,
    /// A step has more work due than one round holds. Sources wait for it.
    pub busy: bool,
    /// A visit is under way. Its place is not stored, so commits wait for it.
    pub visiting: bool,
    /// A source's positions may be ahead of what the steps have seen, so commits wait.
    pub reading_ahead: bool,
    /// A worker's caches are over its budget.
    pub cramped: bool,
    /// Events are going round a loop.
    pub circling: bool,
    /// A source has not reached its end.
    pub more_input: bool,
    /// The lowest watermark of the sources that have a backlog. Those ahead of it wait.
    pub slowest: Option<Time>,
    /// The highest watermark of any source.
    pub furthest: Option<Time>,
    pub largest_time: Option<Time>,
    /// The longest that a worker took, without the waits that a smaller round would not shorten.
    pub micros_worked: u64,
}

impl Status {
    pub fn merge(self, other: Self) -> Self {
        Self {
            active: self.active || other.active,
            changed: self.changed || other.changed,
            busy: self.busy || other.busy,
            visiting: self.visiting || other.visiting,
            reading_ahead: self.reading_ahead || other.reading_ahead,
            cramped: self.cramped || other.cramped,
            circling: self.circling || other.circling,
            more_input: self.more_input || other.more_input,
            slowest: earlier(self.slowest, other.slowest),
            furthest: self.furthest.max(other.furthest),
            largest_time: self.largest_time.max(other.largest_time),
            micros_worked: self.micros_worked.max(other.micros_worked),
        }
    }

    pub fn is_quiet(&self) -> bool {
        !self.busy && !self.visiting && !self.circling
    }
}

pub(crate) fn earlier(left: Option<Time>, right: Option<Time>) -> Option<Time> {
    left.into_iter().chain(right).min()
}
