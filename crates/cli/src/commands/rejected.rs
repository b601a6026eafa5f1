//! `forebay rejected`: the records that a job has set aside, and the way back in.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::Write;
use std::path::PathBuf;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use forebay::Result;
use forebay::host::{Fate, Rejection, for_each_rejection, shortened};
use serde_json::json;

use super::printing::{Lines, grouped, plain, print, print_json};
use super::table::Table;
use super::{json_flag, state_argument, state_of, wants_json};

/// Causes beyond so many are counted together.
const MOST_CAUSES: usize = 1000;
const LONGEST_TEXT: usize = 200;

pub fn command() -> Command {
    let each = Arg::new("each").long("each").action(ArgAction::SetTrue);
    let list = choosing("list", "Count rejected records by cause")
        .arg(each.help("Show them one by one"))
        .arg(json_flag());
    let export = choosing("export", "Print those that can be fed in again, for the job's --feed");
    Command::new("rejected")
        .about("List a job's rejected records, and export them to be fed in again")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([list, export])
}

fn choosing(name: &'static str, about: &'static str) -> Command {
    let flag = |name: &'static str, value: &'static str, help: &'static str| {
        Arg::new(name).long(name).value_name(value).help(help)
    };
    let aside = flag("aside", "DIR", "The folder that holds rejected/, if it has moved");
    Command::new(name).about(about).args([
        state_argument(),
        flag("step", "STEP", "Only those of this step"),
        flag("cause", "TEXT", "Only those whose cause contains this"),
        aside.value_parser(value_parser!(PathBuf)),
    ])
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    match matches.subcommand() {
        Some(("export", matches)) => export(matches),
        Some((_, matches)) if matches.get_flag("each") => one_by_one(matches),
        Some((_, matches)) => by_cause(matches),
        None => Ok(()),
    }
}

fn note(text: &str) {
    let _ = writeln!(std::io::stderr(), "note: {}", plain(text));
}

fn for_each_chosen(
    matches: &ArgMatches,
    mut look: impl FnMut(Rejection) -> Result<()>,
) -> Result<()> {
    let (step, cause) = (matches.get_one::<String>("step"), matches.get_one::<String>("cause"));
    let aside = matches.get_one::<PathBuf>("aside").map(PathBuf::as_path);
    let (folder, missing) = for_each_rejection(state_of(matches), aside, &mut |rejection| {
        let is_chosen = step.is_none_or(|step| *step == rejection.step)
            && cause.is_none_or(|part| rejection.cause.contains(part));
        if is_chosen { look(rejection) } else { Ok(()) }
    })?;
    if missing > 0 {
        note(&format!(
            "the job has rejected {} more than are in {folder}. They are not published yet, \
             or are in another folder, which --aside can name.",
            grouped(missing)
        ));
    }
    Ok(())
}

fn export(matches: &ArgMatches) -> Result<()> {
    let (mut lines, mut left_out, mut finishing) = (Lines::new(), 0, 0);
    for_each_chosen(matches, |rejection| {
        left_out += u64::from(rejection.fate == Fate::Final);
        finishing += u64::from(rejection.fate == Fate::Finishing);
        rejection.to_feed_line()?.map_or(Ok(()), |line| lines.line(line))
    })?;
    if left_out > 0 {
        note(&format!("{} cannot be fed in again, and are left out.", grouped(left_out)));
    }
    if finishing > 0 {
        note(&format!(
            "{} failed while the job finished, and are left out. Mend the job, and run it with \
             --restore before-finish --existing-output replace, which meets them anew.",
            grouped(finishing)
        ));
    }
    lines.finish()
}

fn place(rejection: &Rejection) -> String {
    match (&rejection.partition, rejection.position, &rejection.call) {
        (.., Some(call)) => format!("a {call}"),
        (Some(partition), Some(position), _) => format!("{partition}:{position}"),
        _ => String::new(),
    }
}

fn one_by_one(matches: &ArgMatches) -> Result<()> {
    let mut lines = Lines::new();
    for_each_chosen(matches, |rejection| {
        if wants_json(matches) {
            return lines.json(&rejection);
        }
        let fate = match rejection.fate {
            Fate::Waiting => "can be fed",
            Fate::Fed => "was fed",
            Fate::Final => "cannot be fed",
            Fate::Finishing => "cannot be fed, as it failed while the job finished",
        };
        let mut parts = vec![place(&rejection), format!("step {:?}", rejection.step)];
        parts.extend(rejection.key.as_ref().map(|key| format!("key {}", key.get())));
        parts.retain(|part| !part.is_empty());
        lines.line(plain(&format!("{} ({fate})", parts.join(", "))))?;
        let event = rejection.event.as_ref().map(|event| event.get());
        let content = event.or(rejection.original.as_deref()).or(rejection.original_hex.as_deref());
        for text in [rejection.cause.as_str()].into_iter().chain(content) {
            lines.line(format_args!("    {}", plain(&shortened(text, LONGEST_TEXT))))?;
        }
        Ok(())
    })?;
    lines.finish()
}

struct Group {
    first: Rejection,
    /// How many have each fate.
    counts: [u64; 4],
}

fn by_cause(matches: &ArgMatches) -> Result<()> {
    let (mut groups, mut numbers) = (Vec::<Group>::new(), HashMap::new());
    for_each_chosen(matches, |mut rejection| {
        let mut key = (rejection.step.clone(), pattern(&rejection.cause));
        if groups.len() >= MOST_CAUSES && !numbers.contains_key(&key) {
            (key.1, rejection.cause) = (String::new(), "other causes".into());
        }
        let (fate, number) = (rejection.fate, *numbers.entry(key).or_insert(groups.len()));
        if number == groups.len() {
            groups.push(Group { first: rejection, counts: [0; 4] });
        }
        groups[number].counts[fate as usize] += 1;
        Ok(())
    })?;
    groups.sort_by_key(|group| Reverse(group.counts.iter().sum::<u64>()));
    if wants_json(matches) {
        let entry = |Group { first, counts: counts @ [waiting, fed, ..] }: &Group| {
            json!({
                "step": first.step, "cause": first.cause,
                "partition": first.partition, "position": first.position,
                "records": counts.iter().sum::<u64>(), "waiting": waiting, "fed": fed,
            })
        };
        return print_json(&Vec::from_iter(groups.iter().map(entry)));
    }
    let mut table = Table::new(&["Records", "To feed", "Step", "First at", "Cause of the first"]);
    for Group { first, counts } in &groups {
        let (records, cause) = (counts.iter().sum(), shortened(&first.cause, LONGEST_TEXT));
        table.row([grouped(records), grouped(counts[0]), first.step.clone(), place(first), cause]);
    }
    if table.is_empty() { print("No rejected records were found.") } else { print(table) }
}

/// A cause's first line, without the numbers and quoted values that differ from record to record.
fn pattern(cause: &str) -> String {
    let (mut pattern, mut rest) = (String::new(), cause.lines().next().unwrap_or_default().chars());
    while let Some(character) = rest.next() {
        let starts_word = !pattern.ends_with(char::is_alphanumeric);
        if matches!(character, '"' | '\'' | '`') && starts_word {
            let is_name = pattern.ends_with("column ") || pattern.ends_with("field ");
            let mut is_escaped = false;
            let quoted = String::from_iter(rest.by_ref().take_while(|inner| {
                let ends = *inner == character && !is_escaped;
                is_escaped = *inner == '\\' && !is_escaped;
                !ends
            }));
            pattern += if is_name { &quoted } else { "#" };
        } else if !character.is_ascii_digit() {
            pattern.push(character);
        } else if !pattern.ends_with('#') {
            pattern.push('#');
        }
    }
    pattern
}
