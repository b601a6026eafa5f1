//! Starts a run's worker threads, and waits for them.

use std::path::PathBuf;
use std::sync::Arc;

use timely::CommunicationConfig;
use timely::communication::Allocator;

use super::environment::Environment;
use super::guard::guard_plainly;
use super::mesh::Mesh;
use super::shared::Shared;
use super::worker::Worker;
use crate::{Error, Job, Result, Settings, Summary};

pub(crate) type Describe = Arc<dyn Fn(&Job) -> Result<()> + Send + Sync>;

/// Runs a job inside a larger program: no flags, no signal handlers and no printing.
///
/// `describe` is called once on each worker, and must describe the same steps each time.
///
/// ```
/// use forebay::{Iter, MemorySink, Settings};
///
/// let squares = MemorySink::new();
/// let sink = squares.clone();
/// forebay::run(Settings::new(), move |job| {
///     job.read("numbers", Iter::new(1..=3u64))
///         .map("square", |n| n * n)
///         .write("squares", sink.clone());
///     Ok(())
/// })?;
/// assert_eq!(squares.take().iter().sum::<u64>(), 14);
/// # Ok::<(), forebay::Error>(())
/// ```
pub fn run(
    settings: Settings,
    describe: impl Fn(&Job) -> Result<()> + Send + Sync + 'static,
) -> Result<Summary> {
    launch(settings, Environment::real(), Arc::new(describe))
}

pub(crate) fn launch(
    settings: Settings,
    environment: Environment,
    describe: Describe,
) -> Result<Summary> {
    settings.validate()?;
    if let Some(folder) = settings.state.clone() {
        return run_in(settings, environment, folder, describe);
    }
    let temporary = tempfile::Builder::new().prefix("forebay-").tempdir();
    let temporary = temporary.map_err(|error| {
        Error::state(format_args!("cannot make a temporary state folder: {error}"))
    })?;
    let result = run_in(settings, environment, temporary.path().into(), describe);
    // Records that were set aside beside the state must outlive it.
    if result.as_ref().is_ok_and(|summary| {
        summary.aside().is_some_and(|aside| aside.starts_with(temporary.path()))
    }) {
        let _ = temporary.keep();
    }
    result
}

fn run_in(
    settings: Settings,
    environment: Environment,
    folder: PathBuf,
    describe: Describe,
) -> Result<Summary> {
    let shared = Shared::open(settings, environment, folder)?;
    let for_workers = shared.clone();
    let work = move |allocator| work(allocator, &for_workers, &describe);
    let threads =
        timely::communication::initialize(CommunicationConfig::Process(shared.workers), work);
    let threads =
        threads.map_err(|error| Error::new(format_args!("cannot start the workers: {error}")))?;
    let summary = threads.join().into_iter().flatten().flatten().next();
    let closed = shared.store.close().map_err(Error::state);
    match shared.take_failure() {
        Some(error) => Err(error),
        None => closed.and(summary.ok_or_else(|| Error::new("a worker ended without a result"))),
    }
}

fn work(allocator: Allocator, shared: &Arc<Shared>, describe: &Describe) -> Option<Summary> {
    let mesh = Mesh::new(allocator, shared.clone());
    let index = mesh.index;
    shared.turns.iter().for_each(|turns| turns.wait(index));
    let mut worker = Worker::new(mesh, shared.clone());
    let result = guard_plainly(|| {
        let (graph, aside) = Job::describe(shared, None, &**describe)?;
        worker.open(graph, &aside, false)?;
        worker.drive()
    });
    let summary = result.unwrap_or_else(|error| {
        shared.fail(if error.is_echo() { (usize::MAX, 0) } else { worker.blame() }, error);
        None
    });
    drop(worker);
    shared.turns.iter().for_each(|turns| turns.pass(index, false));
    summary
}
