//! Runs SlateDB's tasks: on threads of their own, or inside the calls when the store is seeded.

use super::Health;
use crate::Error;
use chrono::{DateTime, Utc};
use futures::future::BoxFuture;
use parking_lot::{Mutex, RwLock};
use slatedb_common::clock::{SystemClock, SystemClockTicker};
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::{io, time::Duration};
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::time::Instant;

/// One for each of two merges and a flush, which block on the disk.
const THREADS: usize = 3;

pub(super) struct Driver {
    runtimes: RwLock<Option<Runtimes>>,
    /// Present when seeded.
    turn: Option<Mutex<()>>,
    health: Health,
    place: String,
}

struct Runtimes {
    /// Has no thread. SlateDB's writer is here, so that rows stay on the core that made them.
    inline: Runtime,
    /// Absent when seeded.
    background: Option<Runtime>,
}

/// Where the tasks that a call spawns or needs will run.
pub(super) enum Lane {
    Background,
    Writer,
}

impl Driver {
    pub fn start(seeded: bool, health: &Health, place: String) -> Result<Self, Error> {
        let start = || -> io::Result<_> {
            let inline =
                Builder::new_current_thread().enable_time().start_paused(seeded).build()?;
            let mut threads = Builder::new_multi_thread();
            threads.enable_time().worker_threads(THREADS).thread_name("forebay-store");
            let background = (!seeded).then(|| threads.build()).transpose()?;
            Ok(Runtimes { inline, background })
        };
        let runtimes = start().map_err(|cause| {
            Error::new(format!(
                "cannot start the threads of {place}: {cause}. Raise the limit on threads"
            ))
        })?;
        let (runtimes, turn) = (RwLock::new(Some(runtimes)), seeded.then(Mutex::default));
        Ok(Self { runtimes, turn, health: health.clone(), place })
    }

    pub fn writer(&self) -> Option<Handle> {
        Some(self.runtimes.read().as_ref()?.inline.handle().clone())
    }

    /// Waits for `work`, or for a failure anywhere in the store.
    pub fn run<T>(
        &self,
        lane: Lane,
        work: impl Future<Output = Result<T, slatedb::Error>>,
    ) -> Result<T, Error> {
        let _turn = self.turn.as_ref().map(Mutex::lock);
        let runtimes = self.runtimes.read();
        self.health.check()?;
        let runtimes = runtimes.as_ref().ok_or_else(|| self.failed("it is closed"))?;
        let runtime = match (lane, &runtimes.background) {
            (Lane::Background, Some(background)) => background,
            _ => &runtimes.inline,
        };
        runtime.block_on(async {
            tokio::select! {
                biased;
                error = self.health.failure() => Err(error),
                outcome = work => outcome.map_err(|cause| self.failed(&cause.to_string())),
            }
        })
    }

    /// Gives the background tasks of a seeded store their time.
    pub fn pass(&self, time: Duration) -> Result<(), Error> {
        if self.turn.is_none() {
            return Ok(());
        }
        self.run(Lane::Background, async {
            tokio::time::sleep(time).await;
            Ok(())
        })
    }

    /// Runs `last` for a moment at most, then drops all tasks and joins all threads.
    pub fn stop(&self, last: impl Future) {
        if let Some(runtimes) = self.runtimes.write().take() {
            let last = async { tokio::time::timeout(Duration::from_secs(1), last).await };
            let _ = runtimes.inline.block_on(last);
        }
    }

    pub fn failed(&self, cause: &str) -> Error {
        self.health.fail(Error::new(format!(
            "the store in {} failed: {cause}. Run the job again to resume from its last commit",
            self.place
        )))
    }
}

/// Counts only the time that the store was open, so that no change of the wall clock upsets it.
/// SlateDB reads it for every row it merges, so it moves only when a sleep ends.
#[derive(Debug)]
pub(super) struct Clock {
    start: i64,
    started: Instant,
    millis: AtomicI64,
}

impl Clock {
    /// Call this inside the runtime, whose time may be paused.
    pub fn after(millis: i64) -> Self {
        let start = millis + 1;
        Self { start, started: Instant::now(), millis: start.into() }
    }
}

impl SystemClock for Clock {
    fn now(&self) -> DateTime<Utc> {
        DateTime::from_timestamp_millis(self.millis.load(SeqCst)).unwrap_or_default()
    }

    fn sleep(&self, duration: Duration) -> BoxFuture<'_, ()> {
        Box::pin(async move {
            tokio::time::sleep(duration).await;
            self.millis.fetch_max(self.start + self.started.elapsed().as_millis() as i64, SeqCst);
        })
    }

    fn ticker(&self, duration: Duration) -> SystemClockTicker<'_> {
        SystemClockTicker::new(self, duration)
    }
}
