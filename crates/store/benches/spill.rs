//! The store's part of a running total per key, when the keys far outnumber what memory holds.
//! Each event is one lookup, of which one in six finds a row, and later one written row.
//!
//! `cargo bench -p forebay-store --bench spill -- KEYS MEMORY_MIB`

use forebay_store::{Error, Objects, OsDisk, Rows, Store, StoreOptions};
use std::time::{Duration, Instant};
use std::{env, fs, sync::Arc, thread};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const WORKERS: u64 = 2;
const BATCH: usize = 5000;

type Key = [u8; 15];

fn key(worker: u64, number: u64) -> Key {
    let scattered = xxhash_rust::xxh3::xxh3_64(&(number * WORKERS + worker).to_le_bytes());
    let group = (worker * 64 + scattered % 64) as u16;
    let mut key = [1; 15];
    key[..2].copy_from_slice(&group.to_be_bytes());
    key[7..].copy_from_slice(&scattered.to_be_bytes());
    key
}

/// Gives how many lookups found a row.
fn work(store: &Store, worker: u64, keys: u64, spill: usize) -> Result<u64, Error> {
    let mut random = fastrand::Rng::with_seed(worker);
    let (mut next, mut hits) = (0, 0);
    let (mut cached, mut rows) = (Vec::with_capacity(spill + BATCH), Rows::default());
    while next < keys {
        let spilled = next;
        while cached.len() < spill && next < keys {
            let start = cached.len();
            while cached.len() < start + BATCH && next < keys {
                let repeat = spilled > 0 && random.u8(..6) == 0;
                cached.push(key(worker, if repeat { random.u64(..spilled) } else { next }));
                next += u64::from(!repeat);
            }
            let misses: Vec<&[u8]> = cached[start..].iter().map(Key::as_slice).collect();
            store.get_many(&misses, &mut |_, _| hits += 1)?;
        }
        cached.sort_unstable_by_key(|key| {
            let mut padded = [0; 16];
            padded[..15].copy_from_slice(key);
            u128::from_be_bytes(padded)
        });
        for keys in cached.chunks(24_000) {
            rows.clear();
            keys.iter().for_each(|key| rows.put(key, &[7; 20]));
            store.write(&rows)?;
        }
        cached.clear();
    }
    Ok(hits)
}

/// Seconds of processor time so far, and the peak of resident memory. Linux only.
fn usage() -> Option<(f64, String)> {
    let stat = fs::read_to_string("/proc/self/stat").ok()?;
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: f64 = ticks.filter_map(|ticks| ticks.parse::<f64>().ok()).sum();
    let status = fs::read_to_string("/proc/self/status").ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some((ticks / 100.0, peak.trim().to_owned()))
}

#[expect(clippy::disallowed_methods, reason = "a benchmark reads the real clock")]
fn measure(phase: &str, run: impl FnOnce() -> Result<u64, Error>) -> Result<(), Error> {
    let (started, (before, _)) = (Instant::now(), usage().unwrap_or_default());
    let count = run()?;
    let (after, peak) = usage().unwrap_or_default();
    let each = (after - before) * 1e6 / count as f64;
    println!("{count} {phase} in {:.2?}: {each:.2} µs of CPU each, peak {peak}", started.elapsed());
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut numbers = env::args().filter_map(|argument| argument.parse::<u64>().ok());
    let keys = numbers.next().unwrap_or(10_000_000);
    let memory = (numbers.next().unwrap_or(26) as usize) << 20;
    let folder = tempfile::tempdir()?;
    let objects = Objects::folder(Arc::new(OsDisk), folder.path())?;
    let options = StoreOptions::new(memory, None);
    let first = Store::open(&objects, None, options)?;
    let store = &first;
    let mut last = None;

    measure("events", || {
        thread::scope(|scope| {
            let spawn =
                |worker| scope.spawn(move || work(store, worker, keys / WORKERS, memory / 400));
            let workers: Vec<_> = (0..WORKERS).map(spawn).collect();
            let busy = || workers.iter().any(|worker| !worker.is_finished());
            let mut more = true;
            while more {
                (0..100)
                    .take_while(|_| busy())
                    .for_each(|_| thread::sleep(Duration::from_millis(10)));
                more = busy();
                last = store.begin_checkpoint()?.wait()?;
                store.retain(last.as_slice())?;
            }
            let hits = workers.into_iter().map(|worker| worker.join().expect("a worker panicked"));
            Ok(keys + hits.sum::<Result<u64, Error>>()?)
        })
    })?;
    measure("rows scanned", || {
        let (mut scan, mut count) = (store.scan(&[], &[0xff])?, 0);
        while scan.next()?.is_some() {
            count += 1;
        }
        assert_eq!(count, keys / WORKERS * WORKERS);
        Ok(count)
    })?;
    drop(first);

    let store = Store::open(&objects, last, options)?;
    let mut random = fastrand::Rng::with_seed(9);
    let mut look_up = |batches: usize, from: u64| {
        for _ in 0..batches {
            let pick = |_| key(random.u64(..WORKERS), from + random.u64(..keys / WORKERS));
            let keys: Vec<Key> = (0..BATCH).map(pick).collect();
            let mut found = 0;
            store.get_many(&keys.iter().map(Key::as_slice).collect::<Vec<_>>(), &mut |_, _| {
                found += 1
            })?;
            assert_eq!(found, if from == 0 { BATCH } else { 0 });
        }
        Ok((batches * BATCH) as u64)
    };
    measure("first lookups after a restart", || look_up(1, 0))?;
    measure("present keys", || look_up(60, 0))?;
    measure("absent keys", || look_up(200, keys))?;
    Ok(())
}
