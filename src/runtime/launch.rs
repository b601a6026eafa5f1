//! Starts a run's worker threads, and waits for them.

use std::sync::Arc;

use timely::CommunicationConfig;
use timely::communication::{Allocator, AllocatorBuilder};

use super::environment::Environment;
use super::guard::guard_plainly;
use super::interpreter::let_go;
use super::mesh::Mesh;
use super::processes::assembly::assemble;
use super::processes::hosts::Hosts;
use super::processes::seat::Seat;
use super::processes::{Processes, likeness};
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
    launch_seated(settings, environment, None, describe)
}

pub(crate) fn launch_seated(
    settings: Settings,
    environment: Environment,
    seat: Option<Seat>,
    describe: Describe,
) -> Result<Summary> {
    let summary = take_part(settings, environment, seat, &|shared, builders| {
        let (shared, describe) = (shared.clone(), describe.clone());
        let work = move |allocator| work(allocator, &shared, &*describe);
        let threads = timely::communication::initialize_from(builders, Box::new(()), work);
        let threads = threads
            .map_err(|error| Error::new(format_args!("cannot start the workers: {error}")))?;
        Ok(threads.join().into_iter().flatten().flatten().next())
    });
    summary?.ok_or_else(|| Error::new("a worker ended without a result"))
}

/// Runs a process's workers to their end.
pub(crate) type RunWorkers<'a> =
    &'a dyn Fn(&Arc<Shared>, Vec<AllocatorBuilder>) -> Result<Option<Summary>>;

/// One process's part in a run. Without a seat, it finds the others of `--hosts` itself.
pub(crate) fn take_part(
    mut settings: Settings,
    environment: Environment,
    seat: Option<Seat>,
    workers: RunWorkers<'_>,
) -> Result<Option<Summary>> {
    settings.validate()?;
    let hosts = Hosts::read(&settings)?;
    let hosts = hosts.as_ref();
    let is_first_here = seat.as_ref().is_none_or(|it| it.index.is_multiple_of(it.per_host(hosts)));
    let _server = crate::watch::serve(&mut settings, is_first_here)?;
    let seat = match seat {
        None => assemble(&settings, hosts, 1, settings.worker_count())?.pop(),
        seat => seat,
    };
    let Some(seat) = seat else { return open_and_run(settings, environment, None, workers) };
    let processes = Arc::new(Processes::new(seat, hosts, &settings)?);
    settings.memory /= processes.per_host;
    processes.attended(&settings.control.clone(), || {
        open_and_run(settings, environment, Some(processes.clone()), workers)
    })
}

fn open_and_run(
    settings: Settings,
    environment: Environment,
    processes: Option<Arc<Processes>>,
    workers: RunWorkers<'_>,
) -> Result<Option<Summary>> {
    let processes = match processes {
        Some(processes) if processes.index > 0 => {
            return run_opened(&Shared::follow(settings, environment, processes)?, workers);
        }
        leading => leading,
    };
    if let Some(folder) = settings.state.clone() {
        return run_opened(&Shared::open(settings, environment, folder, processes)?, workers);
    }
    let temporary = tempfile::Builder::new().prefix("forebay-").tempdir();
    let temporary = temporary.map_err(|error| {
        Error::state(format_args!("cannot make a temporary state folder: {error}"))
    })?;
    let shared = Shared::open(settings, environment, temporary.path().into(), processes)?;
    let summary = run_opened(&shared, workers)?;
    // Records that were set aside beside the state must outlive it.
    let aside = summary.as_ref().and_then(Summary::aside);
    if aside.is_some_and(|aside| aside.starts_with(temporary.path())) {
        let _ = temporary.keep();
    }
    Ok(summary)
}

fn run_opened(shared: &Arc<Shared>, workers: RunWorkers<'_>) -> Result<Option<Summary>> {
    let summary = match &shared.processes {
        Some(processes) => processes.connected(shared, |builders| workers(shared, builders)),
        None => {
            let built = CommunicationConfig::Process(shared.workers).try_build();
            built.map_err(Error::new).and_then(|(builders, _)| workers(shared, builders))
        }
    };
    let closed = shared.store.close();
    shared.take_failure().map_or(closed.and(summary), Err)
}

pub(crate) fn work(
    allocator: Allocator,
    shared: &Arc<Shared>,
    describe: &dyn Fn(&Job) -> Result<()>,
) -> Option<Summary> {
    let mesh = Mesh::new(allocator, shared.clone());
    let index = mesh.index;
    shared.turns.iter().for_each(|turns| turns.wait(index));
    let mut worker = Worker::new(mesh, shared.clone());
    let result = guard_plainly(|| {
        let (graph, aside) = Job::describe(shared, None, describe)?;
        likeness::confirm_job(&mut worker.mesh, shared, &graph)?;
        if index == 0 && !graph.writes {
            let notice =
                "The job has no sink, so it changes only its state. For results, call write.";
            shared.settings.control.notify(notice);
        }
        worker.open(graph, &aside, false)?;
        worker.drive()
    });
    let summary = result.unwrap_or_else(|error| {
        if !error.is_echo() {
            worker.mesh.leave();
        }
        shared.fail(worker.blame(), error);
        None
    });
    drop(worker);
    let_go();
    shared.turns.iter().for_each(|turns| turns.pass(index, false));
    summary
}
