//! The `forebay` program as a library, so that the Python package can be that program too.

mod commands;
mod companion;
mod graph;
mod rows;
mod run;
mod spec;
mod yson;

use std::ffi::OsString;
use std::io::Write;

use forebay::host::exit_status;

use crate::commands::printing::plain;

/// Runs a command line, whose first word is the program's name, and gives the exit status.
pub fn main(arguments: Vec<OsString>) -> u8 {
    let launched = run::from_launcher(&arguments);
    let is_launched = launched.is_some();
    let matches = match commands::program().try_get_matches_from(launched.unwrap_or(arguments)) {
        Ok(matches) => matches,
        Err(help_or_mistake) => {
            let _ = help_or_mistake.print();
            return if help_or_mistake.use_stderr() { 2 } else { 0 };
        }
    };
    let outcome = match matches.subcommand() {
        Some(("run", matches)) => run::run(matches, is_launched),
        Some((name, matches)) => commands::run(name, matches),
        None => Ok(()),
    };
    let Err(error) = outcome else { return 0 };
    let log = matches.subcommand_matches("run").and_then(|run| run.get_one::<String>("log"));
    if log.is_some_and(|log| log == "json") {
        forebay::host::log_error(&error, None);
    } else {
        for line in format!("error: {error}").lines() {
            let parts = Vec::from_iter(line.split('\t').map(plain));
            let _ = writeln!(std::io::stderr(), "{}", parts.join("\t"));
        }
    }
    exit_status(&error)
}
