//! The clock, the disk and chance, injected so that a test can replay a run exactly.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

use forebay_store::{Disk, OsDisk, S3, is_s3};
use forebay_value::{Time, hash_key};

#[derive(Clone)]
pub(crate) struct Environment {
    pub disk: Arc<dyn Disk>,
    pub s3: S3,
    pub clock: Clock,
    /// With a seed, nothing runs in the background and workers take turns.
    pub seed: Option<u64>,
    draws: Arc<AtomicU64>,
}

impl Environment {
    pub fn real() -> Self {
        Self {
            disk: Arc::new(OsDisk),
            s3: S3::default(),
            clock: Clock::System,
            seed: None,
            draws: Arc::default(),
        }
    }

    pub fn simulated(disk: Arc<dyn Disk>, clock: Clock, seed: u64) -> Self {
        Self { disk, s3: S3::default(), clock, seed: Some(seed), draws: Arc::default() }
    }

    pub fn random(&self) -> u64 {
        let draw = self.draws.fetch_add(1, Relaxed);
        match self.seed {
            Some(seed) => hash_key([seed.to_le_bytes(), draw.to_le_bytes()].as_flattened()),
            None => RandomState::new().hash_one((draw, self.clock.now())),
        }
    }

    /// One spelling for each folder.
    pub fn canonical(&self, folder: &Path) -> String {
        if is_s3(folder)
            && let Ok(prefix) = self.s3.at(folder)
        {
            return prefix.to_string();
        }
        let real = self.seed.is_none().then(|| folder.canonicalize().ok()).flatten();
        real.as_deref().unwrap_or(folder).to_string_lossy().into_owned()
    }
}

#[derive(Clone)]
pub(crate) enum Clock {
    System,
    /// Moves when told to, when slept on, and by `tick` each round.
    Manual {
        micros: Arc<AtomicI64>,
        tick: Duration,
    },
}

impl Clock {
    pub fn manual(start: Time, tick: Duration) -> Self {
        Self::Manual { micros: Arc::new(AtomicI64::new(start.micros())), tick }
    }

    #[allow(clippy::disallowed_methods, reason = "the one place that reads the wall clock")]
    pub fn now(&self) -> Time {
        match self {
            Self::System => SystemTime::now().into(),
            Self::Manual { micros, .. } => Time::from_micros(micros.load(Relaxed)),
        }
    }

    /// The time at the start of a round.
    pub fn next_round(&self) -> Time {
        if let Self::Manual { tick, .. } = self {
            self.sleep(*tick);
        }
        self.now()
    }

    pub fn sleep(&self, duration: Duration) {
        super::interpreter::let_go();
        match self {
            Self::System => std::thread::sleep(duration),
            Self::Manual { micros, .. } => micros.store((self.now() + duration).micros(), Relaxed),
        }
    }
}

/// Whether `period` has passed. A clock that was set back counts as that, so nothing stalls.
pub(crate) fn has_elapsed(since: Time, period: Duration, now: Time) -> bool {
    now < since || now.since(since) >= period
}

thread_local! {
    static WAITED: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

impl Clock {
    /// Runs a wait that a smaller round would not shorten, for a server or for other workers.
    pub fn off<T>(&self, wait: impl FnOnce() -> T) -> T {
        let (began, before) = (self.now(), WAITED.get());
        let result = wait();
        WAITED.set(before + self.now().since(began));
        result
    }

    /// Runs `work`, and tells how long it took without such waits.
    pub fn time<T>(&self, work: impl FnOnce() -> T) -> (T, Duration) {
        let began = self.now();
        WAITED.set(Duration::ZERO);
        (work(), self.now().since(began).saturating_sub(WAITED.get()))
    }
}
