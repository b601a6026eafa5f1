//! What workers have measured since the run began.

use std::collections::BTreeMap;
use std::time::Duration;

use forebay_value::Time;
use serde::{Deserialize, Serialize};

use super::rejected::Rejected;
use crate::runtime::round::earlier;
use crate::runtime::shared::Shared;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct StepFigures {
    pub taken: u64,
    pub given: u64,
    pub late: u64,
    pub rejected: u64,
    /// Its time, without waits for other workers.
    pub busy: Duration,
    /// How long the sources waited because it had more due than a round holds.
    pub holding_back: Duration,
    pub lookups: u64,
    pub misses: u64,
    pub memory: u64,
    pub watermark: Option<Time>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct ProcessFigures {
    pub bytes_exchanged: Option<u64>,
    /// In the order of [`S3_REQUESTS`].
    pub s3_requests: [u64; S3_REQUESTS.len()],
    pub s3_retries: u64,
    /// Sent, and received.
    pub s3_bytes: [u64; 2],
}

pub(super) const S3_REQUESTS: [&str; 6] = ["get", "head", "list", "put", "copy", "delete"];

impl ProcessFigures {
    pub fn of(shared: &Shared) -> Self {
        let s3 = shared.environment.s3.requests();
        Self {
            bytes_exchanged: shared.processes.as_ref().map(|processes| processes.bytes_sent()),
            s3_requests: [s3.gets, s3.heads, s3.lists, s3.puts, s3.copies, s3.deletes],
            s3_retries: s3.retries,
            s3_bytes: [s3.bytes_sent, s3.bytes_received],
        }
    }
}

/// One worker's.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Figures {
    pub steps: BTreeMap<u32, StepFigures>,
    /// For worker 0: the length of the rounds in which any worker had something to do.
    pub working: Duration,
    /// Time in cutting epochs, and in waiting for the commit before.
    pub committing: Duration,
    pub spilling: Duration,
    /// For its process as a whole, if it is the first there.
    pub process: Option<ProcessFigures>,
    /// Those since its last report.
    pub rejected: Vec<Rejected>,
}

/// All workers' figures after one round.
#[derive(Default)]
pub(super) struct Census {
    pub at: Time,
    pub workers: Vec<Figures>,
    /// What is still to read, for the sources that know.
    pub bytes_behind: BTreeMap<u32, u64>,
    pub records_behind: BTreeMap<u32, u64>,
}

impl Census {
    /// A step's figures over all workers.
    pub fn step(&self, number: u32) -> StepFigures {
        let shares = self.workers.iter().filter_map(|worker| worker.steps.get(&number));
        shares.fold(StepFigures::default(), |sum, share| StepFigures {
            taken: sum.taken + share.taken,
            given: sum.given + share.given,
            late: sum.late + share.late,
            rejected: sum.rejected + share.rejected,
            busy: sum.busy + share.busy,
            holding_back: sum.holding_back.max(share.holding_back),
            lookups: sum.lookups + share.lookups,
            misses: sum.misses + share.misses,
            memory: sum.memory + share.memory,
            watermark: earlier(sum.watermark, share.watermark),
        })
    }

    /// A step's watermark, unless it is still at its start or has been let go at the end.
    pub fn watermark(&self, number: u32) -> Option<Time> {
        self.step(number).watermark.filter(|time| Time::MIN < *time && *time < Time::MAX)
    }

    pub fn longest(&self, time: impl Fn(&Figures) -> Duration) -> Duration {
        self.workers.iter().map(time).max().unwrap_or_default()
    }
}
