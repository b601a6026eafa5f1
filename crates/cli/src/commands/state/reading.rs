//! `forebay state list`, `get` and `scan`.

use clap::{Arg, ArgMatches, Command, value_parser};
use forebay::host::shortened;
use forebay::host::stored::{StepSize, each_key, survey, write_key};
use forebay::{Error, ErrorKind, Result};
use serde_json::json;

use super::{at_flag, key_argument, open, required, size, step_argument, text_of};
use crate::commands::printing::{Lines, grouped, print, print_json};
use crate::commands::table::Table;
use crate::commands::{json_flag, state_argument, wants_json};

/// The keys in a table, unless `--limit` says otherwise.
const SHOWN_KEYS: usize = 50;
const CELL_WIDTH: usize = 100;
/// How often `get` starts over when the job has deleted the commit under it.
const ATTEMPTS: usize = 10;

pub fn commands() -> [Command; 3] {
    let count = |name| Arg::new(name).long(name).value_name("N").value_parser(value_parser!(usize));
    let list = Command::new("list")
        .about("Show each step's keys and sizes, and its largest keys")
        .args([state_argument(), step_argument().required(false).help("Only this step")])
        .arg(count("largest").default_value("5").help("How many of the largest keys to show"));
    let get = Command::new("get")
        .about("Print one key's values, expiries and timers as JSON")
        .args([state_argument(), step_argument(), key_argument()]);
    let scan = Command::new("scan")
        .about("Show a step's keys with their states")
        .args([state_argument(), step_argument()])
        .arg(count("limit").help("The most keys to show [default: 50, or all with --json]"));
    [list, get, scan].map(|command| command.args([at_flag(), json_flag()]))
}

pub fn list(matches: &ArgMatches) -> Result<()> {
    let (state, largest) = (open(matches)?, matches.get_one("largest").copied().unwrap_or(0));
    let steps = survey(&state, text_of(matches, "step"), largest)?;
    if wants_json(matches) {
        return print_json(&json!({"epoch": state.epoch(), "time": state.time(), "steps": steps}));
    }
    print(format_args!("Commit {} of {}\n", state.epoch(), state.time()))?;
    if steps.is_empty() {
        return print("No step of this job keeps state.");
    }
    print(sizes(&steps))?;
    let mut keys = Table::new(&["Step", "Largest keys", "Size"]);
    for step in &steps {
        for key in &step.largest {
            keys.row([step.step.clone(), shortened(&key.key, CELL_WIDTH), size(key.bytes)]);
        }
    }
    if keys.is_empty() { Ok(()) } else { print(format_args!("\n{keys}")) }
}

fn sizes(steps: &[StepSize]) -> Table {
    let mut table = Table::new(&["Step", "State", "Kind", "Keys", "Entries", "Size"]);
    for step in steps {
        table.row([&step.step, "", "", &grouped(step.keys), "", &size(step.bytes)]);
        for state in &step.states {
            let keys = if state.kind == "queue" { String::new() } else { grouped(state.keys) };
            let (entries, bytes) = (grouped(state.entries), size(state.bytes));
            table.row(["", &state.name, state.kind, &keys, &entries, &bytes]);
        }
    }
    table
}

pub fn get(matches: &ArgMatches) -> Result<()> {
    let (step, key, mut lines) =
        (required(matches, "step"), required(matches, "key"), Lines::new());
    let (mut attempts, mut has_written) = (1, false);
    loop {
        let found = write_key(&open(matches)?, step, key, &mut |piece| {
            has_written = true;
            lines.text(piece)
        });
        match found {
            Ok(true) => return lines.line("").and_then(|()| lines.finish()),
            Ok(false) => {
                return Err(Error::new(format_args!(
                    "step {step:?} has no state for the key {key:?}"
                )));
            }
            Err(error)
                if error.kind() == ErrorKind::Passing && !has_written && attempts < ATTEMPTS =>
            {
                attempts += 1;
            }
            Err(error) => return Err(error),
        }
    }
}

pub fn scan(matches: &ArgMatches) -> Result<()> {
    let (state, step) = (open(matches)?, required(matches, "step"));
    let limit = matches.get_one::<usize>("limit").copied();
    if wants_json(matches) {
        let mut lines = Lines::new();
        each_key(&state, step, limit.unwrap_or(usize::MAX), &mut |key| {
            key.write(&mut |piece| lines.text(piece))?;
            lines.line("")
        })?;
        return lines.finish();
    }
    let mut table = Table::new(&["Key", "States"]);
    let has_more = each_key(&state, step, limit.unwrap_or(SHOWN_KEYS), &mut |key| {
        let mut states = String::new();
        key.write_states(&mut |piece| {
            states.push_str(if states.len() <= 4 * CELL_WIDTH { piece } else { "" });
            Ok(())
        })?;
        table.row([shortened(&key.key()?, CELL_WIDTH), shortened(&states, CELL_WIDTH)]);
        Ok(())
    })?;
    print(table)?;
    if has_more { print("There are more keys. Pass --limit, or --json for all.") } else { Ok(()) }
}
