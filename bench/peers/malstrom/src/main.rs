//! `totals` on Malstrom, with a snapshot at each commit interval.

mod snapshots;
mod source;

use std::fs::{self, File};
use std::hash::BuildHasher;
use std::io::{BufWriter, Write};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use compact_str::CompactString;
use indexmap::{IndexMap, IndexSet};
use malstrom::channels::operator_io::Output;
use malstrom::keyed::KeyDistribute;
use malstrom::operators::{Source, StatefulLogic, StatefulOp};
use malstrom::runtime::{MultiThreadRuntime, SingleThreadRuntime};
use malstrom::sources::StatefulSource;
use malstrom::types::DataMessage;
use malstrom::worker::StreamProvider;
use serde::Serialize;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

struct Flags {
    input: PathBuf,
    output: PathBuf,
    state: PathBuf,
    workers: u64,
    commit_seconds: u64,
}

/// Malstrom builds a job from a plain function, which can capture nothing.
static FLAGS: LazyLock<Flags> = LazyLock::new(|| or_exit(parse_flags()));

fn parse_flags() -> Result<Flags> {
    let mut args = pico_args::Arguments::from_env();
    Ok(Flags {
        input: args.value_from_str("--input")?,
        output: args.value_from_str("--output")?,
        state: args.value_from_str("--state")?,
        workers: args.value_from_str("--workers")?,
        commit_seconds: args.value_from_str("--commit-seconds")?,
    })
}

/// Malstrom's callbacks cannot return errors, and a panic would leave other workers waiting.
fn or_exit<T>(result: Result<T, impl Into<anyhow::Error>>) -> T {
    result.unwrap_or_else(|error| {
        eprintln!("malstrom-peer: {:#}", error.into());
        std::process::exit(1)
    })
}

fn main() -> Result<()> {
    fs::create_dir_all(FLAGS.output.join("results"))?;
    let folder = snapshots::Folder::create(&FLAGS.state)?;
    let interval = Duration::from_secs(FLAGS.commit_seconds);
    if FLAGS.workers == 1 {
        SingleThreadRuntime::builder()
            .persistence(folder)
            .snapshots(interval)
            .build(build)
            .execute()
            .map_err(|error| anyhow!("{error:?}"))?;
    } else {
        MultiThreadRuntime::builder()
            .parrallelism(FLAGS.workers)
            .persistence(folder)
            .snapshots(interval)
            .build(build_beside_idle_main_thread)
            .execute()?;
    }
    Ok(())
}

/// The main thread spins while it waits for the workers, and would take a third of two cores.
/// On Linux the priority of the process id is that of the main thread alone.
fn build_beside_idle_main_thread(provider: &mut dyn StreamProvider) {
    let main_thread = rustix::process::getpid();
    or_exit(rustix::process::setpriority_process(Some(main_thread), 19));
    build(provider);
}

fn build(provider: &mut dyn StreamProvider) {
    provider
        .new_stream()
        .source("events", StatefulSource::new(source::Events))
        .key_distribute("by-user", |event| event.value.0.clone(), owner)
        .stateful_op("totals", Totals);
}

/// Cheaper than Malstrom's rendezvous hashing.
fn owner<K: std::hash::Hash>(key: &K, workers: &IndexSet<u64>) -> u64 {
    workers[foldhash::fast::FixedState::default().hash_one(key) as usize % workers.len()]
}

#[derive(Serialize)]
struct Total<'a> {
    user: &'a str,
    count: u64,
    sum: i64,
}

struct Totals;

impl StatefulLogic<CompactString, (CompactString, i64), i64, (), (u64, i64)> for Totals {
    fn on_data(
        &mut self,
        event: DataMessage<CompactString, (CompactString, i64), i64>,
        (count, sum): (u64, i64),
        _: &mut Output<CompactString, (), i64>,
    ) -> Option<(u64, i64)> {
        Some((count + 1, sum + event.value.1))
    }

    fn on_epoch(
        &mut self,
        epoch: &i64,
        totals: &mut IndexMap<CompactString, (u64, i64)>,
        _: &mut Output<CompactString, (), i64>,
    ) {
        if *epoch == i64::MAX {
            or_exit(report(totals));
        }
    }
}

/// Writes one worker's totals. Malstrom has no exactly-once file sink to pay for.
fn report(totals: &IndexMap<CompactString, (u64, i64)>) -> Result<()> {
    static STARTED: AtomicU64 = AtomicU64::new(0);
    static FINISHED: AtomicU64 = AtomicU64::new(0);

    let part = STARTED.fetch_add(1, Ordering::SeqCst);
    let file = File::create(FLAGS.output.join(format!("results/{part}.jsonl")))?;
    let mut out = BufWriter::with_capacity(1 << 18, file);
    for (user, &(count, sum)) in totals {
        serde_json::to_writer(&mut out, &Total { user, count, sum })?;
        out.write_all(b"\n")?;
    }
    out.flush()?;
    // The clock stops at the last result, without waiting for the runtime to shut down.
    if FINISHED.fetch_add(1, Ordering::SeqCst) + 1 == FLAGS.workers {
        std::process::exit(0);
    }
    Ok(())
}
