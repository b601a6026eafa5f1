//! `forebay verify`: every checksum of a job's state.

use clap::{ArgMatches, Command};
use forebay::host::error_of;
use forebay::host::stored::verify;
use forebay::{ErrorKind, Result};

use super::printing::{grouped, plain, print, print_json};
use super::state::size;
use super::table::Table;
use super::{json_flag, state_argument, state_of, wants_json};

pub fn command() -> Command {
    Command::new("verify")
        .about("Check every checksum of a job's state, and exit with 1 on damage")
        .args([state_argument(), json_flag()])
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let found = verify(state_of(matches))?;
    if wants_json(matches) {
        print_json(&found)?;
    } else if found.damage.is_empty() {
        let mut table = Table::new(&["Commits", "Savepoints", "Sections", "Tables", "Size"]);
        let counts = [found.commits, found.savepoints, found.sections, found.tables];
        table.row(counts.map(grouped).into_iter().chain([size(found.bytes)]));
        print(format_args!("{table}\nEvery checksum matches."))?;
    } else {
        found.damage.iter().try_for_each(|message| print(plain(message)))?;
    }
    match found.damage.is_empty() {
        true => Ok(()),
        false => Err(error_of(
            ErrorKind::State,
            format_args!("{} is damaged", state_of(matches).display()),
        )),
    }
}
