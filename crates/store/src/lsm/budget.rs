//! Divides one memory budget among the parts of the store.

use super::scheduler::FAN_IN;
use slatedb::config::{CompactionWorkerOptions, CompactorOptions, Settings};
use std::time::Duration;

const KIB: usize = 1 << 10;
const MIB: usize = 1 << 20;
const NEVER: Duration = Duration::from_secs(365 * 24 * 3600);

#[derive(Clone, Copy)]
pub(super) struct Budget(pub usize);

impl Budget {
    /// In SlateDB's estimate of encoded bytes. A small row takes 4.5 times that in memory, and
    /// there are two memtables, so they take 28% of the budget.
    fn memtable(self) -> usize {
        (self.0 / 32).clamp(8 * KIB, 32 * MIB)
    }

    /// Each of two compactions buffers a table of this size.
    fn table(self) -> usize {
        (self.0 / 20).clamp(64 * KIB, 64 * MIB)
    }

    /// Bytes of packed rows in one SlateDB batch, by which a memtable can overshoot.
    pub fn batch(self) -> usize {
        (self.memtable() / 4).min(64 * KIB)
    }

    /// For the filters and indexes of tables.
    pub fn reads(self) -> usize {
        self.0 / 100 * 52
    }

    fn read_ahead(self) -> usize {
        (self.0 / 4096).clamp(4 * KIB, 64 * KIB)
    }

    /// How often SlateDB's parts look for each other's news. Small memtables fill sooner.
    pub fn poll(self) -> Duration {
        Duration::from_millis((self.0 / MIB).clamp(10, 100) as u64)
    }

    pub fn settings(self) -> Settings {
        Settings {
            wal_enabled: false,
            flush_interval: None,
            manifest_poll_interval: self.poll(),
            min_filter_keys: 0,
            l0_sst_size_bytes: self.memtable(),
            max_unflushed_bytes: 2 * self.memtable(),
            l0_max_ssts: 2 * FAN_IN,
            l0_max_ssts_per_key: 2 * FAN_IN,
            l0_flush_parallelism: 1,
            compactor_options: None,
            garbage_collector_options: None,
            object_store_max_retries: Some(0),
            ..Settings::default()
        }
    }

    pub fn compactor(self) -> CompactorOptions {
        let worker = CompactionWorkerOptions {
            max_concurrent_compactions: 2,
            compactions_poll_interval: self.poll(),
            heartbeat_interval: NEVER,
            max_sst_size: self.table(),
            max_fetch_tasks: 1,
            bytes_to_fetch: self.read_ahead(),
            max_subcompactions: 1,
            min_filter_keys: 0,
            object_store_max_retries: Some(0),
            ..CompactionWorkerOptions::default()
        };
        CompactorOptions {
            poll_interval: self.poll(),
            commit_compacted_interval: self.poll(),
            max_concurrent_compactions: 2,
            worker: Some(worker),
            // The worker is in this process, so it cannot be lost.
            worker_heartbeat_timeout: 2 * NEVER,
            object_store_max_retries: Some(0),
            ..CompactorOptions::default()
        }
    }
}
