//! `forebay completions`: a script that teaches a shell the commands and flags.

use clap::{Arg, ArgMatches, Command, value_parser};
use clap_complete::Shell;
use forebay::Result;

use super::printing::print;

pub fn command() -> Command {
    Command::new("completions").about("Print a script that completes commands in a shell").arg(
        Arg::new("shell").value_name("SHELL").required(true).value_parser(value_parser!(Shell)),
    )
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let Some(shell) = matches.get_one::<Shell>("shell") else { return Ok(()) };
    // The generator panics if a write fails, so it does not get standard output.
    let mut script = Vec::new();
    clap_complete::generate(*shell, &mut super::program(), "forebay", &mut script);
    print(String::from_utf8_lossy(&script).trim_end())
}
