//! What the workers of one process have in common.

use std::any::Any;
use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use forebay_store::{Objects, StoreOptions};
use serde::{Deserialize, Serialize};

use super::environment::Environment;
use super::guard::guard_plainly;
use super::location::{self, FolderLock, take_folder};
use super::processes::{Processes, likeness};
use super::turns::Turns;
use crate::commit::draft::Draft;
use crate::commit::recovery::Start;
use crate::state::key::groups_of;
use crate::state::shards::Shards;
use crate::status::presence;
use crate::summary::Roles;
use crate::{Error, ErrorKind, Result, Settings};

/// A panic under a lock fails the whole run, so what it left is never committed.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Orders the failures of one round: by step, and then by place in the input.
pub(crate) type Blame = (usize, u64);

pub(crate) struct Shared {
    pub settings: Settings,
    pub environment: Environment,
    pub folder: PathBuf,
    /// In all processes, and in each.
    pub workers: usize,
    pub threads: usize,
    /// Set if the job has other processes.
    pub processes: Option<Arc<Processes>>,
    pub objects: Objects,
    pub store: Shards,
    pub start: Start,
    /// Tells this run's files from those of a run that was killed at the same epoch.
    pub run: u64,
    pub draft: Mutex<Draft>,
    pub published: Mutex<Published>,
    pub turns: Option<Arc<Turns>>,
    /// Partitions' names by source and number, for messages.
    pub partitions: Mutex<HashMap<(u32, u32), Arc<str>>>,
    pub roles: Mutex<Roles>,
    by_step: Mutex<HashMap<u32, Arc<dyn Any + Send + Sync>>>,
    /// How many meetings a worker had been to when it failed.
    pub(super) met: AtomicU64,
    failed: AtomicBool,
    failure: Mutex<Option<(Blame, Error)>>,
    _folder_lock: Option<FolderLock>,
}

/// What the leading process found in the state folder, and all processes start from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Outset {
    pub start: Start,
    pub run: u64,
    pub folder: PathBuf,
}

/// How far this run's output is out.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Published {
    pub epoch: u64,
    /// By step, the last epoch of which a table refused a row.
    pub refusals: BTreeMap<u32, u64>,
}

impl Shared {
    /// Takes the state folder, as the only or the leading process.
    pub fn open(
        settings: Settings,
        environment: Environment,
        folder: PathBuf,
        processes: Option<Arc<Processes>>,
    ) -> Result<Arc<Self>> {
        let others = processes.clone();
        let open = || {
            let if_in_use = "Stop that one, or pass another --state";
            let (outset, folder_lock) = take_folder(&settings, &environment, folder, if_in_use)?;
            let presence = environment.seed.is_none().then(|| presence::hold(&outset.folder));
            let folder_lock: FolderLock = Box::new((presence, folder_lock));
            let shared = Self::new(settings, environment, (&outset, Some(folder_lock)), processes)?;
            if let Some(processes) = &shared.processes {
                likeness::mark_state(&shared.objects, shared.run)?;
                processes.welcome(&outset);
            }
            Ok(shared)
        };
        open().inspect_err(|error| others.iter().for_each(|others| others.report((0, 0), error)))
    }

    /// Joins the run that the leading process has begun.
    pub fn follow(
        settings: Settings,
        environment: Environment,
        processes: Arc<Processes>,
    ) -> Result<Arc<Self>> {
        let mut outset = processes.await_welcome(&settings.control)?;
        // Another machine may have the same folder at another path.
        outset.folder = settings.state.clone().unwrap_or(outset.folder);
        let shared = Self::new(settings, environment, (&outset, None), Some(processes.clone()));
        shared
            .and_then(|it| likeness::confirm_state(&it.objects, it.run).map(|()| it))
            .inspect_err(|error| processes.report((0, 0), error))
    }

    fn new(
        settings: Settings,
        environment: Environment,
        (outset, folder_lock): (&Outset, Option<FolderLock>),
        processes: Option<Arc<Processes>>,
    ) -> Result<Arc<Self>> {
        let Outset { start, run, folder } = outset.clone();
        let (process, count) = processes.as_ref().map_or((0, 1), |all| (all.index, all.count));
        let threads = settings.worker_count();
        let workers = threads * count;
        let groups = groups_of(process * threads, workers).start
            ..groups_of((process + 1) * threads - 1, workers).end;
        let objects = location::objects(&settings, &environment, &folder)?;
        let options = StoreOptions::new(settings.memory / 2, environment.seed.map(|_| run));
        let store = Shards::open(&objects, &start.manifest.shards, groups, options)?;
        Ok(Arc::new(Self {
            draft: Mutex::new(Draft::new(start.first_epoch(), run.wrapping_add(process as u64))),
            published: Mutex::default(),
            turns: match &processes {
                Some(processes) => processes.turns.clone(),
                None => {
                    environment.seed.filter(|_| workers > 1).map(|_| Turns::new(workers).into())
                }
            },
            partitions: Mutex::default(),
            roles: Mutex::default(),
            by_step: Mutex::default(),
            met: AtomicU64::new(0),
            failed: AtomicBool::new(false),
            failure: Mutex::default(),
            _folder_lock: folder_lock,
            settings,
            environment,
            folder,
            workers,
            threads,
            processes,
            objects,
            store,
            start,
            run,
        }))
    }

    /// Whether this process has worker 0, and so the sources, the sinks and the commit point.
    pub fn leads(&self) -> bool {
        self.processes.as_ref().is_none_or(|processes| processes.index == 0)
    }

    pub fn is_first_here(&self, worker: usize) -> bool {
        worker.is_multiple_of(self.threads)
    }

    /// In a simulation, lets the other workers run before this one goes on.
    pub fn pass_turn(&self, worker: usize) {
        let Some(turns) = &self.turns else { return };
        turns.pass(worker, true);
        self.processes.iter().for_each(|processes| processes.catch_up(self));
    }

    /// The one `T` that the workers of this process share for a step. The first to ask makes it.
    pub fn for_step<T: Any + Send + Sync>(
        &self,
        step: u32,
        make: impl FnOnce() -> Result<T>,
    ) -> Result<Arc<T>> {
        let mut all = lock(&self.by_step);
        let shared = match all.get(&step) {
            Some(shared) => shared.clone(),
            None => Arc::new(make()?),
        };
        all.insert(step, shared.clone());
        shared.downcast().map_err(|_| Error::unlike_jobs())
    }

    pub fn notify(&self, notice: &str) {
        match &self.processes {
            Some(processes) if !self.leads() => processes.notify(notice),
            _ => self.settings.control.notify(notice),
        }
    }

    /// Stops the run. Of the failures in one round, the earliest in the input is reported.
    pub fn fail(&self, blame: Blame, error: Error) {
        let is_consequence = error.is_echo() || self.environment.s3.has_given_up();
        let blame = if is_consequence { (usize::MAX, 1) } else { blame };
        if let Some(processes) = self.processes.as_ref().filter(|_| !error.is_echo()) {
            processes.report(blame, &error);
        }
        self.note_failure(blame, error);
    }

    /// As `fail`, and no other process is told.
    pub(super) fn note_failure(&self, blame: Blame, error: Error) {
        let mut failure = lock(&self.failure);
        if failure.as_ref().is_none_or(|(earlier, _)| blame < *earlier) {
            *failure = Some((blame, error));
        }
        self.failed.store(true, Ordering::Release);
        if self.processes.is_some() {
            // A machine that is cut off from the others may be cut off from S3 too.
            self.environment.s3.lose_patience();
        }
    }

    pub fn has_failed(&self) -> bool {
        self.failed.load(Ordering::Acquire)
    }

    pub fn take_failure(&self) -> Option<Error> {
        lock(&self.failure).take().map(|(_, error)| error)
    }

    /// Calls a connector, and again with backoff for as long as its failure may pass.
    pub fn patiently<T>(&self, place: &str, mut call: impl FnMut() -> Result<T>) -> Result<T> {
        let (mut wait, mut waited) = (Duration::from_millis(50), false);
        loop {
            match guard_plainly(&mut call) {
                Err(error) if error.kind() == ErrorKind::Passing && !self.gives_up() => {
                    if !std::mem::replace(&mut waited, true) {
                        self.notify(&format!("{place}: {error}. Waiting for it to pass."));
                    }
                    self.environment.clock.sleep(wait);
                    wait = (wait * 2).min(Duration::from_secs(2));
                }
                Ok(value) if waited => {
                    self.notify(&format!("{place}: working again."));
                    return Ok(value);
                }
                result => return result.map_err(|error| error.at(place)),
            }
        }
    }

    fn gives_up(&self) -> bool {
        self.has_failed() || self.settings.control.is_pausing()
    }
}
