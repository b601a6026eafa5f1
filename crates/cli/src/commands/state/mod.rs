//! `forebay state`: what a job's steps hold, and edits to it.

mod editing;
mod export;
mod reading;

use clap::{Arg, ArgMatches, Command};
use forebay::{Result, StoredState};

use super::state_of;
pub(super) use editing::way_back;

pub fn command() -> Command {
    Command::new("state")
        .about("Read, export and repair the state of a job")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands(reading::commands())
        .subcommand(export::command())
        .subcommands(editing::commands())
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    match matches.subcommand() {
        Some(("list", matches)) => reading::list(matches),
        Some(("get", matches)) => reading::get(matches),
        Some(("scan", matches)) => reading::scan(matches),
        Some(("export", matches)) => export::run(matches),
        Some(("import", matches)) => editing::import(matches),
        Some(("set", matches)) => editing::set(matches),
        Some(("delete", matches)) => editing::delete(matches),
        _ => Ok(()),
    }
}

fn step_argument() -> Arg {
    Arg::new("step").value_name("STEP").required(true).help("The step's name")
}

fn key_argument() -> Arg {
    Arg::new("key")
        .value_name("KEY")
        .required(true)
        .allow_negative_numbers(true)
        .help("Such as alice, 42, or in JSON [\"alice\", 42]")
}

fn at_flag() -> Arg {
    Arg::new("at")
        .long("at")
        .value_name("POINT")
        .help("Read a savepoint by name, or a kept commit by number or time")
}

pub(super) fn text_of<'a>(matches: &'a ArgMatches, name: &str) -> Option<&'a str> {
    matches.get_one::<String>(name).map(String::as_str)
}

pub(super) fn required<'a>(matches: &'a ArgMatches, name: &str) -> &'a str {
    text_of(matches, name).unwrap_or_default()
}

fn open(matches: &ArgMatches) -> Result<StoredState> {
    match text_of(matches, "at") {
        Some(point) => StoredState::open_at(state_of(matches), point),
        None => StoredState::open(state_of(matches)),
    }
}

/// A size such as `512 B` or `2.5 MiB`.
pub(super) fn size(bytes: u64) -> String {
    match bytes.checked_ilog(1024).unwrap_or(0).min(4) {
        0 => format!("{bytes} B"),
        power => {
            let unit = ["KiB", "MiB", "GiB", "TiB"][power as usize - 1];
            format!("{:.1} {unit}", bytes as f64 / 1024_f64.powi(power as i32))
        }
    }
}
