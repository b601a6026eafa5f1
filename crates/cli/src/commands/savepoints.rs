//! `forebay savepoint`: commits that are kept under a name.

use clap::{Arg, ArgMatches, Command};
use forebay::Result;
use forebay::host::stored::{delete_savepoint, list_savepoints, make_savepoint, restore_savepoint};
use serde_json::json;

use super::printing::{plain, print, print_json};
use super::state::{required, way_back};
use super::table::Table;
use super::{json_flag, state_argument, state_of, wants_json};

pub fn command() -> Command {
    let name = |help| Arg::new("name").value_name("NAME").required(true).help(help);
    let on = |name, about| Command::new(name).about(about).args([state_argument(), json_flag()]);
    Command::new("savepoint")
        .about("List, make, restore and delete savepoints")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand(on("list", "Show the savepoints"))
        .subcommand(on("make", "Keep a stopped job's last commit").arg(name("A new name")))
        .subcommand(
            on("restore", "Take a stopped job back, or undo an edit")
                .arg(name("A savepoint's name, or a kept commit's number or time")),
        )
        .subcommand(on("delete", "Give a savepoint up").arg(name("The savepoint's name")))
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    match matches.subcommand() {
        Some(("list", matches)) => list(matches),
        Some(("make", matches)) => make(matches),
        Some(("restore", matches)) => restore(matches),
        Some(("delete", matches)) => delete(matches),
        _ => Ok(()),
    }
}

fn list(matches: &ArgMatches) -> Result<()> {
    let savepoints = list_savepoints(state_of(matches))?;
    if wants_json(matches) {
        return print_json(&savepoints);
    }
    let mut table = Table::new(&["Savepoint", "Commit", "Time"]);
    for savepoint in savepoints {
        let epoch = savepoint.epoch.map(|epoch| epoch.to_string()).unwrap_or_default();
        let time = savepoint.time.map(|time| time.to_string()).or(savepoint.damage);
        table.row([savepoint.name, epoch, time.unwrap_or_default()]);
    }
    if table.is_empty() { print("There are no savepoints.") } else { print(table) }
}

fn make(matches: &ArgMatches) -> Result<()> {
    let name = required(matches, "name");
    let epoch = make_savepoint(state_of(matches), name)?;
    if wants_json(matches) {
        return print_json(&json!({"name": name, "epoch": epoch}));
    }
    print(format_args!("Kept commit {epoch} as the savepoint {name}."))
}

fn restore(matches: &ArgMatches) -> Result<()> {
    let name = required(matches, "name");
    let edited = restore_savepoint(state_of(matches), name)?;
    if wants_json(matches) {
        return print_json(&edited);
    }
    print(format_args!("Restored {} as commit {}.", plain(name), edited.epoch))?;
    if edited.restored {
        print(
            "The input is read again from there. If the output is ahead of that, the job will ask for --existing-output.",
        )?;
    }
    way_back(matches, &edited)
}

fn delete(matches: &ArgMatches) -> Result<()> {
    let name = required(matches, "name");
    delete_savepoint(state_of(matches), name)?;
    if wants_json(matches) {
        return print_json(&json!({"name": name}));
    }
    print(format_args!("Deleted {}. The job frees its files when it next starts.", plain(name)))
}
