//! The `forebay` program.

mod companion;
mod graph;
mod rows;
mod run;
mod spec;
mod yson;

use std::process::ExitCode;

use clap::Command;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let arguments = Vec::from_iter(std::env::args_os());
    let launched = run::from_launcher(&arguments);
    let is_launched = launched.is_some();
    let matches = Command::new("forebay")
        .about("A stateful stream processor: durable, exactly-once and event-time aware")
        .version(env!("CARGO_PKG_VERSION"))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(run::command())
        .get_matches_from(launched.unwrap_or(arguments));
    forebay::host::exit_status(match matches.subcommand() {
        Some(("run", matches)) => run::run(matches, is_launched),
        _ => Ok(()),
    })
}
