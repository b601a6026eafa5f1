//! A run whose program is another language's.

use std::ffi::OsString;

use clap::Command;
use timely::communication::allocator::Thread;
use timely::communication::{Allocator, AllocatorBuilder};

use crate::cli::flags;
pub use crate::cli::program::announced;
use crate::runtime::environment::Environment;
use crate::runtime::launch::{take_part, work};
use crate::runtime::processes::assembly;
use crate::runtime::processes::hosts::Hosts;
pub use crate::runtime::processes::seat::Seat;
use crate::{Error, Job, Result, Settings, Summary};

fn command() -> Command {
    let command = Command::new("job").no_binary_name(true).disable_help_flag(true);
    command.args_override_self(true).args(flags::standard())
}

/// The settings that the standard flags give.
pub fn parse_flags(flags: Vec<OsString>) -> Result<Settings> {
    let matches = command().try_get_matches_from(flags).map_err(|error| {
        let text = flags::with_input_tip(error).to_string();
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

/// Has the processes of `--hosts` refuse each other unless all have this value under `name`.
pub fn must_agree(mut settings: Settings, name: &str, value: String) -> Settings {
    settings.alike.push((name.into(), value));
    settings
}

/// The value of `--workers`.
pub fn stated_workers(settings: &Settings) -> Option<usize> {
    settings.workers
}

/// Whether `--log json` is set.
pub fn logs_json(settings: &Settings) -> bool {
    settings.json_log
}

/// Connects to the other machines of `--hosts`, and gives a seat for each of this one's `workers`
/// processes. If there is no other machine, it gives none.
pub fn assemble(settings: &Settings, workers: usize) -> Result<Vec<Seat>> {
    let _server = crate::watch::attend_assembly(settings)?;
    assembly::assemble(settings, Hosts::read(settings)?.as_ref(), workers, 1)
}

/// Runs one worker on this thread: the whole job, or with a seat one process of it.
pub fn run_here(
    mut settings: Settings,
    seat: Option<Seat>,
    describe: &dyn Fn(&Job) -> Result<()>,
) -> Result<Option<Summary>> {
    settings.workers = Some(1);
    take_part(settings, Environment::real(), seat, &|shared, builders| {
        let allocator = match builders.into_iter().next() {
            Some(AllocatorBuilder::Tcp(builder)) => Allocator::Tcp(builder.build()),
            _ => Allocator::Thread(Thread::default()),
        };
        Ok(work(allocator, shared, describe))
    })
}
