//! Where each worker is at this moment. A job that is stuck holds no meeting, so only this can tell.

use std::sync::{Arc, Mutex};

use forebay_value::Time;
use serde::{Deserialize, Serialize};

use crate::runtime::shared::lock;

/// In the order in which a worker passes them.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum Stage {
    #[default]
    Opening,
    Opened,
    Node(usize),
    Meeting,
    Spill,
    Commit,
    Ended,
}

/// The least of them is the worker that the others wait for.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct Position {
    pub round: u64,
    pub stage: Stage,
    /// The step whose code it runs.
    pub step: Option<u32>,
    pub worker: usize,
    /// When its last round ended.
    #[serde(skip)]
    pub moved_at: Option<Time>,
}

#[derive(Clone)]
pub(crate) struct Pulse(Arc<Mutex<Position>>);

impl Pulse {
    pub(super) fn new(worker: usize) -> Self {
        Self(Arc::new(Mutex::new(Position { worker, ..Position::default() })))
    }

    pub fn enter(&self, stage: Stage, step: Option<u32>) {
        let mut position = lock(&self.0);
        position.round += u64::from(stage == Stage::Node(0));
        (position.stage, position.step) = (stage, step);
    }

    /// Runs a step's code out of its turn.
    pub fn within<T>(&self, step: u32, work: impl FnOnce() -> T) -> T {
        let before = lock(&self.0).step.replace(step);
        let result = work();
        lock(&self.0).step = before;
        result
    }

    pub(super) fn moved(&self, now: Time) {
        lock(&self.0).moved_at = Some(now);
    }

    pub(super) fn position(&self) -> Position {
        *lock(&self.0)
    }
}
