//! The open SlateDB database. Each run makes a new one, whose first manifest is that of the
//! checkpoint it starts from.

mod bridge;
mod budget;
mod driver;
mod foreign;
mod frozen;
mod health;
mod scheduler;
mod versions;

use crate::checkpoint::Contents;
use crate::ledger::{Ledger, Pin, tables_of};
use crate::read::{BlockedBloom, Reads};
use crate::rows::Row;
use crate::{Checkpoint, Error, Objects, Scan, StoreOptions};
use bridge::Bridge;
use budget::Budget;
use bytes::Bytes;
use driver::{Clock, Driver, Lane};
use foreign::DropForeign;
pub(crate) use frozen::open_frozen;
pub(crate) use health::Health;
use parking_lot::Mutex;
use scheduler::Scheduler;
use slatedb::admin::Admin;
use slatedb::config::{CheckpointOptions, CheckpointScope, CloseOptions};
use slatedb::object_store::{ObjectStore, path::Path};
use slatedb::{CheckpointHandle, CompactorBuilder, Db, SstReader, WriteBatch};
use slatedb_common::clock::SystemClock;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

const DATABASE: &str = "db";
const MANIFESTS: &str = "db/manifest";
/// How many manifests may gather in memory between commits.
const UNTIDY_MANIFESTS: u64 = 8;

pub(crate) struct Lsm {
    run: u32,
    db: Db,
    admin: Admin,
    bridge: Bridge,
    clock: Arc<Clock>,
    budget: Budget,
    reads: Reads,
    /// The last manifest that the ledger has seen.
    recorded: Mutex<u64>,
    driver: Driver,
}

/// A checkpoint that SlateDB has accepted.
pub(crate) struct Begun {
    number: u64,
    handle: CheckpointHandle,
    _pin: Pin,
}

fn manifest_path(version: u64) -> Path {
    format!("{MANIFESTS}/{version:020}.manifest").into()
}

impl Lsm {
    pub fn start(
        objects: &Objects,
        from: Option<&Checkpoint>,
        options: &StoreOptions,
        health: &Health,
        ledger: &Arc<Ledger>,
    ) -> Result<Self, Error> {
        let bridge = Bridge::new(objects, health, ledger);
        let mut time = 0;
        if let Some(from) = from {
            let contents = from.load(objects)?;
            bridge.versions.lock().create(&manifest_path(1), contents.manifest);
            time = contents.clock;
        }
        let run = ledger.begin_run(options.groups.0 as u8)?;
        let budget = Budget(options.memory);
        let store: Arc<dyn ObjectStore> = Arc::new(bridge.clone());
        let driver = Driver::start(options.seed.is_some(), health, objects.describe("store"))?;
        let writer = driver.writer();
        let (db, admin, clock) = driver.run(
            Lane::Background,
            Box::pin(async {
                let clock = Arc::new(Clock::after(time));
                let mut compactor = CompactorBuilder::new(DATABASE, store.clone())
                    .with_options(budget.compactor())
                    .with_scheduler_supplier(Arc::new(Scheduler::default()));
                if options.groups != (0, u16::MAX) {
                    let filter = Arc::new(DropForeign(options.groups));
                    compactor = compactor.with_compaction_filter_supplier(filter);
                }
                let mut db = Db::builder(DATABASE, store.clone())
                    .with_settings(budget.settings())
                    .with_system_clock(clock.clone())
                    .with_compactor_builder(compactor)
                    .with_filter_policies(vec![Arc::new(BlockedBloom)])
                    .with_db_cache_disabled();
                if let Some(writer) = writer {
                    db = db.with_write_runtime(writer);
                }
                // Tables are named at random. Left to itself, SlateDB would draw the same names in
                // two forks of one process, and with a seed in two runs.
                let seed =
                    options.seed.unwrap_or_else(|| RandomState::new().hash_one(std::process::id()));
                db = db.with_seed(xxhash_rust::xxh3::xxh3_64_with_seed(&run.to_le_bytes(), seed));
                let admin =
                    Admin::builder(DATABASE, store.clone()).with_system_clock(clock.clone());
                Ok((db.build().await?, admin.build(), clock))
            }),
        )?;
        let indexes = SstReader::new(DATABASE, store, None, None);
        let reads = Reads::new(objects, indexes, db.subscribe(), budget.reads());
        let recorded = Mutex::new(0);
        let lsm = Self { run, db, admin, bridge, clock, budget, reads, recorded, driver };
        lsm.tidy()?;
        Ok(lsm)
    }

    /// One caller at a time.
    pub fn write(&self, mut packed: &[u8]) -> Result<(), Error> {
        while !packed.is_empty() {
            let mut ends = Row::all(packed).map(|row| row.whole.end);
            let end = ends.find(|end| *end >= self.budget.batch()).unwrap_or(packed.len());
            self.write_batch(Bytes::copy_from_slice(&packed[..end]))?;
            packed = &packed[end..];
            let newest = self.bridge.versions.lock().newest(MANIFESTS);
            if self.recorded.try_lock().is_some_and(|seen| newest > *seen + UNTIDY_MANIFESTS) {
                self.tidy()?;
            }
        }
        self.driver.pass(self.budget.poll() / 2)
    }

    fn write_batch(&self, packed: Bytes) -> Result<(), Error> {
        let mut batch = WriteBatch::new();
        for Row { key, value, .. } in Row::all(&packed) {
            match value {
                Some(value) => batch.put_bytes(packed.slice(key), packed.slice(value)),
                None => batch.delete(&packed[key]),
            }
        }
        let sequence = self.driver.run(Lane::Writer, self.db.write(batch))?.seqnum();
        self.reads.written(sequence, packed);
        Ok(())
    }

    pub fn get_many(
        &self,
        keys: &[&[u8]],
        found: &mut dyn FnMut(usize, &[u8]),
    ) -> Result<(), Error> {
        let _pin = self.bridge.ledger.pin();
        self.reads.get_many(keys, found)
    }

    pub fn scan(&self, from: &[u8], until: &[u8]) -> Result<Scan, Error> {
        let pin = self.bridge.ledger.pin();
        let cursors = self.reads.cursors(from..until)?;
        pin.close();
        Ok(Scan::new(cursors, until, &self.bridge.health, pin))
    }

    /// No write may be under way.
    pub fn begin_checkpoint(&self, number: u64) -> Result<Begun, Error> {
        let (_pin, options) = (self.bridge.ledger.pin(), CheckpointOptions::default());
        let handle = self
            .driver
            .run(Lane::Writer, self.db.begin_checkpoint(CheckpointScope::All, &options))?;
        Ok(Begun { number, handle, _pin })
    }

    pub fn finish_checkpoint(&self, begun: Begun) -> Result<Checkpoint, Error> {
        let (version, decoded, clock) = self.driver.run(Lane::Background, async {
            let version = begun.handle.wait().await?.manifest_id;
            let decoded = self.admin.read_manifest(Some(version)).await?;
            Ok((version, decoded, self.clock.now().timestamp_millis()))
        })?;
        let encoded = self.bridge.versions.lock().get(&manifest_path(version));
        let (decoded, manifest) = decoded.zip(encoded).ok_or_else(|| self.lost(version))?;
        let contents = Contents { clock, tables: tables_of(&decoded).collect(), manifest };
        let checkpoint = Checkpoint::save(&self.bridge.objects, self.run, begun.number, &contents)?;
        self.bridge.ledger.hold(&checkpoint, contents.tables);
        Ok(checkpoint)
    }

    /// Shows the ledger the new manifests, then frees the manifests and tables that nobody needs.
    pub fn tidy(&self) -> Result<(), Error> {
        let Bridge { ledger, versions, .. } = &self.bridge;
        let mut recorded = self.recorded.lock();
        let newest = versions.lock().newest(MANIFESTS);
        for version in *recorded + 1..=newest {
            let manifest =
                self.driver.run(Lane::Background, self.admin.read_manifest(Some(version)))?;
            let manifest = manifest.ok_or_else(|| self.lost(version))?;
            ledger.record(&manifest);
            // The ledger does the work of SlateDB's own checkpoints, which would only pile up.
            for checkpoint in manifest.checkpoints().iter().filter(|_| version == newest) {
                self.driver.run(Lane::Background, self.admin.delete_checkpoint(checkpoint.id))?;
            }
        }
        *recorded = newest;
        ledger.bury(&self.db.status().current_manifest);
        let oldest = ledger.oldest_needed_manifest();
        versions.lock().forget_before(MANIFESTS, oldest);
        drop(recorded);
        ledger.free()
    }

    /// Call this once the store's health has failed, which ends the calls that are under way.
    pub fn close(&self) {
        self.driver.stop(self.db.close_with_options(CloseOptions::default().with_flush_type(None)));
    }

    fn lost(&self, version: u64) -> Error {
        self.driver.failed(&format!("manifest {version} is no longer in memory"))
    }
}
