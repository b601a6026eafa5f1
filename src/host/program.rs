//! A run whose program is another language's.

use std::ffi::OsString;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use clap::Command;
use timely::communication::allocator::Thread;
use timely::communication::{Allocator, AllocatorBuilder};

use crate::cli::flags;
pub use crate::cli::program::announced;
use crate::runtime::environment::Environment;
use crate::runtime::launch::{take_part, work};
use crate::runtime::processes::{Processes, Socket};
use crate::{Error, Job, Result, Settings, Summary};

fn command() -> Command {
    let command = Command::new("job").no_binary_name(true).disable_help_flag(true);
    command.args_override_self(true).args(flags::standard())
}

/// The settings that the standard flags give.
pub fn parse_flags(flags: Vec<OsString>) -> Result<Settings> {
    let matches = command().try_get_matches_from(flags).map_err(|error| {
        let text = error.to_string();
        let lines = text.lines().map(str::trim).take_while(|line| !line.starts_with("Usage:"));
        let lines = Vec::from_iter(lines.filter(|line| !line.is_empty()));
        Error::usage(lines.join(" ").trim_start_matches("error: "))
    })?;
    let settings = flags::settings(&matches);
    settings.validate().map(|()| settings)
}

/// What `--help` says of the standard flags.
pub fn standard_help() -> String {
    command().help_template("{all-args}").render_help().to_string()
}

/// The value of `--workers`.
pub fn stated_workers(settings: &Settings) -> Option<usize> {
    settings.workers
}

/// One of several processes on this machine, and its connections to the others.
pub struct Seat {
    /// Its number. Process 0 leads.
    pub index: usize,
    /// By process, with `None` for this one.
    pub sockets: Vec<Option<UnixStream>>,
    /// A second connection between process 0 and each other, under the peer's number.
    pub lines: Vec<(usize, UnixStream)>,
}

/// Runs one worker on this thread: the whole job, or with a seat one process of it. The leading
/// process gets the summary.
pub fn run_here(
    mut settings: Settings,
    seat: Option<Seat>,
    describe: &dyn Fn(&Job) -> Result<()>,
) -> Result<Option<Summary>> {
    settings.workers = Some(1);
    let processes = seat.map(|Seat { index, sockets, lines }| {
        settings.memory /= sockets.len();
        let names = (0..sockets.len()).map(|index| format!("worker process {index}")).collect();
        let socket = |stream| Socket(Arc::new(stream));
        let lines = lines.into_iter().map(|(peer, stream)| (peer, socket(stream))).collect();
        Processes::new(index, names, sockets.into_iter().map(|it| it.map(socket)).collect(), lines)
    });
    take_part(settings, Environment::real(), processes, &|shared, builders| {
        let allocator = match builders.into_iter().next() {
            Some(AllocatorBuilder::Tcp(builder)) => Allocator::Tcp(builder.build()),
            _ => Allocator::Thread(Thread::default()),
        };
        Ok(work(allocator, shared, describe))
    })
}
