//! The sorted store, which starts its database only when first needed.

use crate::ledger::Ledger;
use crate::lsm::{Begun, Health, Lsm};
use crate::{Checkpoint, Error, Objects, Rows, Scan};
use parking_lot::Mutex;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

/// How a [`Store`] runs.
#[derive(Clone, Copy, Debug)]
pub struct StoreOptions {
    /// All the memory that the store may use, in bytes.
    pub memory: usize,
    /// Makes the store repeatable, for a simulation. It starts no thread, callers take turns, and
    /// its disk operations depend only on the seed, the calls and the threads that make them.
    pub seed: Option<u64>,
    /// The first and last value of its keys' first two bytes, as a big-endian number. Merges drop
    /// all other rows. Stores that are open together differ in the low byte of the first.
    pub groups: (u16, u16),
}

impl StoreOptions {
    /// For a store of all keys.
    pub fn new(memory: usize, seed: Option<u64>) -> Self {
        Self { memory, seed, groups: (0, u16::MAX) }
    }
}

/// Sorted rows under `store/`. After a failure of storage, every call gives that error.
#[derive(Clone)]
pub struct Store(Arc<Shared>);

struct Shared {
    objects: Objects,
    from: Option<Checkpoint>,
    options: StoreOptions,
    health: Health,
    ledger: Arc<Ledger>,
    lsm: Mutex<Option<Arc<Lsm>>>,
    /// Held throughout a write, so that no checkpoint covers a part of one.
    writing: Mutex<Writing>,
    retaining: Mutex<()>,
}

struct Writing {
    checkpoints: u64,
    /// The checkpoint that covers all writes so far, if there is one.
    covering: Option<Arc<Mutex<Progress>>>,
}

enum Progress {
    Begun(Arc<Lsm>, Box<Begun>),
    Done(Result<Option<Checkpoint>, Error>),
}

/// A checkpoint that is on its way to being durable.
pub struct PendingCheckpoint {
    store: Store,
    progress: Arc<Mutex<Progress>>,
}

impl Store {
    /// A store that is exactly as at `from`, or empty. It does no I/O until its first use.
    pub fn open(
        objects: &Objects,
        from: Option<Checkpoint>,
        options: StoreOptions,
    ) -> Result<Store, Error> {
        let covering = Some(Arc::new(Mutex::new(Progress::Done(Ok(from.clone())))));
        // A frozen run may share this one's number, and on waking write or remove its checkpoints.
        // So each counts its own from a random start, small enough for any JSON reader.
        let random = || RandomState::new().hash_one(std::process::id()) >> 12;
        let checkpoints = if options.seed.is_some() { 0 } else { random() };
        Ok(Self(Arc::new(Shared {
            objects: objects.clone(),
            from,
            options,
            health: Health::default(),
            ledger: Ledger::new(objects),
            lsm: Mutex::default(),
            writing: Mutex::new(Writing { checkpoints, covering }),
            retaining: Mutex::default(),
        })))
    }

    /// Applies changes, which reads see on return. It blocks while the disk is behind.
    pub fn write(&self, rows: &Rows) -> Result<(), Error> {
        let packed = rows.packed()?;
        self.guarded(|| {
            if packed.is_empty() {
                return Ok(());
            }
            let lsm = self.started()?;
            let mut writing = self.0.writing.lock();
            writing.covering = None;
            lsm.write(packed)
        })
    }

    /// Calls `found` with the position and value of each key that is present, in no set order.
    pub fn get_many(
        &self,
        keys: &[&[u8]],
        found: &mut dyn FnMut(usize, &[u8]),
    ) -> Result<(), Error> {
        self.guarded(|| self.unless_empty()?.map_or(Ok(()), |lsm| lsm.get_many(keys, found)))
    }

    /// The rows from `from` up to but not including `until`, as they are now.
    pub fn scan(&self, from: &[u8], until: &[u8]) -> Result<Scan, Error> {
        self.guarded(|| match self.unless_empty()? {
            Some(lsm) if from < until => lsm.scan(from, until),
            _ => Ok(Scan::empty()),
        })
    }

    /// Begins a checkpoint of exactly the writes that have returned. It lets a write that is under
    /// way return first.
    pub fn begin_checkpoint(&self) -> Result<PendingCheckpoint, Error> {
        self.guarded(|| {
            let mut writing = self.0.writing.lock();
            let progress = match writing.covering.clone() {
                Some(progress) => progress,
                None => {
                    let lsm = self.started()?;
                    writing.checkpoints += 1;
                    let begun = Box::new(lsm.begin_checkpoint(writing.checkpoints)?);
                    Arc::new(Mutex::new(Progress::Begun(lsm, begun)))
                }
            };
            writing.covering = Some(progress.clone());
            Ok(PendingCheckpoint { store: self.clone(), progress })
        })
    }

    /// Frees all that this store has written, unless it is needed by `live`, by a later checkpoint,
    /// or by the open store. `live` must name every checkpoint that may be opened again.
    pub fn retain(&self, live: &[Checkpoint]) -> Result<(), Error> {
        self.guarded(|| {
            let _turn = self.0.retaining.lock();
            self.0.ledger.retain(live)?;
            let lsm = self.0.lsm.lock().clone();
            lsm.map_or(Ok(()), |lsm| lsm.tidy())
        })
    }

    /// The tables of earlier runs that it still needs, for [`Legacy`](crate::Legacy).
    pub fn inherited(&self) -> Vec<String> {
        // A store that is starting has yet to tell its ledger.
        let _started = self.0.lsm.lock();
        self.0.ledger.inherited()
    }

    /// Stops the store and its threads. Writes that no finished checkpoint covers are lost.
    pub fn close(&self) -> Result<(), Error> {
        self.0.close();
        Ok(())
    }

    fn guarded<T>(&self, call: impl FnOnce() -> Result<T, Error>) -> Result<T, Error> {
        self.0.health.check()?;
        call().map_err(|error| self.0.health.fail(error))
    }

    fn started(&self) -> Result<Arc<Lsm>, Error> {
        let Shared { objects, from, options, health, ledger, lsm, .. } = &*self.0;
        let mut lsm = lsm.lock();
        if let Some(lsm) = &*lsm {
            return Ok(lsm.clone());
        }
        health.check()?;
        let started = Lsm::start(objects, from.as_ref(), options, health, ledger)?;
        Ok(lsm.insert(Arc::new(started)).clone())
    }

    fn unless_empty(&self) -> Result<Option<Arc<Lsm>>, Error> {
        match self.0.from {
            Some(_) => self.started().map(Some),
            None => Ok(self.0.lsm.lock().clone()),
        }
    }
}

impl Shared {
    fn close(&self) {
        self.health.fail(Error::new(format!(
            "the store in {} is closed. Open it again to use it",
            self.objects.describe("store")
        )));
        if let Some(lsm) = &*self.lsm.lock() {
            lsm.close();
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        self.close();
    }
}

impl PendingCheckpoint {
    /// Waits until the checkpoint is durable. It is `None` if nothing was ever written.
    pub fn wait(self) -> Result<Option<Checkpoint>, Error> {
        self.store.guarded(|| {
            let mut progress = self.progress.lock();
            let outcome = match std::mem::replace(&mut *progress, Progress::Done(Ok(None))) {
                Progress::Begun(lsm, begun) => lsm.finish_checkpoint(*begun).map(Some),
                Progress::Done(outcome) => outcome,
            };
            *progress = Progress::Done(outcome.clone());
            outcome
        })
    }
}
