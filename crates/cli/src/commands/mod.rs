//! The program's commands, and the arguments that they share.

mod completions;
pub mod printing;
mod rejected;
mod savepoints;
mod state;
mod status;
mod table;
mod verify;

use std::path::{Path, PathBuf};

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use forebay::Result;

type Entry = (fn() -> Command, fn(&ArgMatches) -> Result<()>);

/// Every command but `run`, in the order of `--help`.
#[rustfmt::skip]
const COMMANDS: &[Entry] = &[
    (status::command, status::run),
    (rejected::command, rejected::run),
    (state::command, state::run),
    (savepoints::command, savepoints::run),
    (verify::command, verify::run),
    (completions::command, completions::run),
];

pub fn program() -> Command {
    Command::new("forebay")
        .bin_name("forebay")
        .about("A stateful stream processor: durable, exactly-once and event-time aware")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(crate::run::command())
        .subcommands(COMMANDS.iter().map(|(command, _)| command()))
}

pub fn run(name: &str, matches: &ArgMatches) -> Result<()> {
    let entry = COMMANDS.iter().find(|(command, _)| command().get_name() == name);
    match entry.map_or(Ok(()), |(_, run)| run(matches)) {
        Err(error) if printing::is_closed_pipe(&error) => Ok(()),
        outcome => outcome,
    }
}

/// The argument STATE, which `state_of` reads.
pub fn state_argument() -> Arg {
    Arg::new("state")
        .value_name("STATE")
        .required(true)
        .value_parser(value_parser!(PathBuf))
        .help("The job's --state: a folder or a URL")
}

pub fn state_of(matches: &ArgMatches) -> &Path {
    matches.get_one::<PathBuf>("state").map_or(Path::new(""), PathBuf::as_path)
}

/// The flag `--json`, which `wants_json` reads.
pub fn json_flag() -> Arg {
    Arg::new("json").long("json").action(ArgAction::SetTrue).help("Print JSON, for scripts")
}

pub fn wants_json(matches: &ArgMatches) -> bool {
    matches.get_flag("json")
}
