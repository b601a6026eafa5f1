//! `forebay state import`, `set` and `delete`.

use std::path::{Path, PathBuf};

use clap::{Arg, ArgMatches, Command, value_parser};
use forebay::Result;
use forebay::host::stored::{self, Edited, ImportOptions};

use super::{key_argument, required, step_argument, text_of};
use crate::commands::printing::{grouped, plain, print, print_json};
use crate::commands::{json_flag, state_argument, state_of, wants_json};

pub fn commands() -> [Command; 3] {
    let name = |help| Arg::new("name").long("name").value_name("NAME").help(help);
    let fields =
        |name, help| Arg::new(name).long(name).value_name("FIELDS").value_delimiter(',').help(help);
    let from = Arg::new("from")
        .value_name("FROM")
        .required(true)
        .value_parser(value_parser!(PathBuf))
        .help("JSON Lines or Parquet: a file, a folder of them, or - for standard input");
    let step = Arg::new("step")
        .long("step")
        .value_name("STEP")
        .help("The step that the rows are for. Of an export, take only this step's keys");
    let import = Command::new("import")
        .about("Load an export, or rows of keys and values, into a stopped job")
        .args([
            state_argument(),
            from,
            step,
            name("The state that the rows are for, if the step has several"),
        ])
        .arg(fields("key", "The fields that make the key [default: key]"))
        .arg(fields("value", "The fields that make the value [default: value]"));
    let value = Arg::new("value")
        .value_name("VALUE")
        .required(true)
        .allow_negative_numbers(true)
        .help("JSON, as `get` prints this state");
    let set = Command::new("set")
        .about("Replace one state of one key of a stopped job")
        .args([state_argument(), step_argument(), key_argument(), value])
        .arg(name("Which state, if the step has several"));
    let delete = Command::new("delete")
        .about("Delete one key of a stopped job, with its timers")
        .args([state_argument(), step_argument(), key_argument(), name("Delete only this state")]);
    [import, set, delete].map(|command| command.arg(json_flag()))
}

pub fn import(matches: &ArgMatches) -> Result<()> {
    let fields = |name| matches.get_many::<String>(name).into_iter().flatten().cloned().collect();
    let options = ImportOptions {
        step: text_of(matches, "step").map(String::from),
        state: text_of(matches, "name").map(String::from),
        key: fields("key"),
        value: fields("value"),
    };
    let from = matches.get_one::<PathBuf>("from").map_or(Path::new(""), PathBuf::as_path);
    report(matches, "Imported", &stored::import(state_of(matches), from, &options)?)
}

pub fn set(matches: &ArgMatches) -> Result<()> {
    let [step, key, value] = ["step", "key", "value"].map(|name| required(matches, name));
    report(
        matches,
        "Set",
        &stored::set(state_of(matches), step, key, text_of(matches, "name"), value)?,
    )
}

pub fn delete(matches: &ArgMatches) -> Result<()> {
    let [step, key] = ["step", "key"].map(|name| required(matches, name));
    let edited = stored::delete(state_of(matches), step, key, text_of(matches, "name"))?;
    report(matches, "Deleted from", &edited)
}

fn report(matches: &ArgMatches, done: &str, edited: &Edited) -> Result<()> {
    if wants_json(matches) {
        return print_json(edited);
    }
    let keys = if edited.keys == 1 { "key" } else { "keys" };
    print(format_args!("{done} {} {keys} in commit {}.", grouped(edited.keys), edited.epoch))?;
    way_back(matches, edited)
}

pub fn way_back(matches: &ArgMatches, edited: &Edited) -> Result<()> {
    let Some(savepoint) = &edited.undo else { return Ok(()) };
    let state = quoted(&state_of(matches).to_string_lossy());
    print(format_args!("To undo this: forebay savepoint restore {state} {savepoint}"))
}

/// A word as a shell takes it.
fn quoted(word: &str) -> String {
    match word.chars().all(|it| it.is_alphanumeric() || "-_./:".contains(it)) {
        true => word.into(),
        false => format!("'{}'", plain(word).replace('\'', "'\\''")),
    }
}
