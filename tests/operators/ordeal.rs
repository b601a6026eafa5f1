//! Runs a job over growing input, through crashes and changes of workers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use forebay::{AtEnd, Data, Error, Iter, Job, MemorySink, OnError, Result, Settings, Stream};

/// What one run may read.
pub struct Stage {
    /// The share of each input that exists so far, in percent.
    percent: usize,
    /// The run fails once this many more events have been read.
    fuse: Arc<AtomicUsize>,
}

impl Stage {
    pub fn read<T: Data>(&self, job: &Job, name: &str, all: &[T]) -> Stream<T> {
        let (items, fuse) = (all[..all.len() * self.percent / 100].to_vec(), self.fuse.clone());
        job.read(name, Iter::new(items)).try_map(&format!("{name}-fuse"), move |event| {
            match fuse.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1)) {
                Ok(_) => Ok(event),
                Err(_) => Err(Error::new("crashed")),
            }
        })
    }
}

/// Returns all committed output. Odd seeds have so little memory that state spills.
pub fn survive<U: Data>(
    seed: u64,
    describe: impl Fn(&Job, &Stage) -> Result<Stream<U>> + Send + Sync + 'static,
) -> Vec<U> {
    let (folder, sink) = (tempfile::tempdir().unwrap(), MemorySink::new());
    let (describe, mut random) = (Arc::new(describe), fastrand::Rng::with_seed(seed));
    let runs = [(30, 2, false), (70, 3, true), (70, 1, false), (100, 2, true), (100, 3, false)];
    for (percent, workers, crashes) in runs {
        let settings = Settings::new()
            .state(folder.path())
            .workers(workers)
            .batch_size(random.usize(8..40))
            .memory(if seed % 2 == 1 { 16 << 10 } else { 64 << 20 })
            .commit_every(Duration::from_millis(if crashes { 1 } else { 1000 }))
            .at_end(if percent < 100 { AtEnd::Pause } else { AtEnd::Finish });
        let fuse = if crashes { random.usize(60..140) } else { usize::MAX };
        let stage = Stage { percent, fuse: Arc::new(fuse.into()) };
        let (describe, sink) = (describe.clone(), sink.clone());
        let outcome = forebay::run(settings, move |job| {
            describe(job, &stage)?.write("out", sink.clone());
            Ok(())
        });
        match outcome {
            Ok(_) => assert!(!crashes, "the input is too short to crash on"),
            Err(error) => assert!(crashes && error.to_string().contains("crashed"), "{error}"),
        }
    }
    sink.take()
}

pub fn diverting() -> Settings {
    Settings::new().on_error(OnError::Divert)
}

pub fn sorted<T: Ord>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut items: Vec<T> = items.into_iter().collect();
    items.sort();
    items
}

/// One field of each row that was set aside, as JSON.
pub fn rejected(rig: &mut forebay::testing::Rig, field: &str) -> Vec<String> {
    let rows = rig.rejected().unwrap();
    rows.iter().map(|row| serde_json::to_value(row).unwrap()[field].to_string()).collect()
}
