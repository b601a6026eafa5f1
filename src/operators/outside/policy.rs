//! The limits on a step's outside calls.

use std::time::Duration;

use forebay_value::{hash_key, millis, seconds};

use crate::Id;

/// How many calls run at once, how long each may take, and how a failed one is retried.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Policy {
    pub(super) concurrency: usize,
    pub(super) timeout: Duration,
    pub(super) retries: u32,
    first_wait: Duration,
    pub(super) longest_wait: Duration,
    pub(super) backlog: usize,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            concurrency: 64,
            timeout: seconds(30),
            retries: 3,
            first_wait: millis(100),
            longest_wait: seconds(30),
            backlog: 100_000,
        }
    }
}

impl Policy {
    /// The defaults that each method names.
    pub fn new() -> Self {
        Self::default()
    }

    /// The most calls that run at once, over all workers. The default is 64.
    pub fn concurrency(self, concurrency: usize) -> Self {
        Self { concurrency, ..self }
    }

    /// How long one attempt may take before its future is dropped. The default is 30 seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// How many attempts may follow the first. The default is 3.
    pub fn retries(self, retries: u32) -> Self {
        Self { retries, ..self }
    }

    /// The wait before the first retry, which then doubles. Each wait is cut by up to half, so that
    /// retries spread out. The default is 100 ms.
    pub fn first_wait(self, first_wait: Duration) -> Self {
        Self { first_wait, ..self }
    }

    /// Where the doubling of waits ends. The default is 30 seconds.
    pub fn longest_wait(self, longest_wait: Duration) -> Self {
        Self { longest_wait, ..self }
    }

    /// How many events may wait on a worker before the sources stop reading. The default is 100,000.
    pub fn backlog(self, events: usize) -> Self {
        Self { backlog: events, ..self }
    }

    pub(super) fn mistake(&self) -> Option<&'static str> {
        if !(1..=1 << 20).contains(&self.concurrency) {
            return Some("the concurrency must be from 1 to 1,048,576");
        }
        self.timeout.is_zero().then_some("the timeout must be more than zero")
    }

    /// The wait after an event's `attempts`th attempt.
    pub(super) fn wait(&self, attempts: u32, id: Id) -> Duration {
        let doubled = self.first_wait.saturating_mul(2u32.saturating_pow(attempts - 1));
        let wait = doubled.min(self.longest_wait);
        let chance =
            hash_key(id.child(attempts.into()).to_words().map(u64::to_le_bytes).as_flattened());
        wait - wait / 512 * u32::from(chance as u8)
    }
}
