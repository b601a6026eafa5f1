//! `forebay status`: how far a job has come, and what it waits for.

use clap::{Arg, ArgAction, ArgMatches, Command};
use forebay::host::{
    Activity, JobStatus, PartitionStatus, Position, StepStatus, job_status, rough_duration,
    shortened,
};
use forebay::{Result, Time};

use super::printing::{grouped, plain, print, print_json};
use super::table::Table;
use super::{json_flag, state_argument, state_of, wants_json};

/// Of each source.
const PARTITIONS_SHOWN: usize = 20;

pub fn command() -> Command {
    Command::new("status")
        .about("Show how far a job has come, and what it waits for")
        .arg(state_argument())
        .arg(Arg::new("all").long("all").action(ArgAction::SetTrue).help("Show every partition"))
        .arg(json_flag())
}

pub fn run(matches: &ArgMatches) -> Result<()> {
    let status = job_status(state_of(matches))?;
    if wants_json(matches) {
        return print_json(&status);
    }
    let mut parts = vec![heading(&status)];
    parts.extend((!status.steps.is_empty()).then(|| steps(&status).to_string()));
    let most = if matches.get_flag("all") { usize::MAX } else { PARTITIONS_SHOWN };
    let sources = status.steps.iter().filter(|step| !step.partitions.is_empty());
    parts.extend(sources.map(|source| partitions(source, most, status.now)));
    print(parts.join("\n\n"))
}

fn heading(status: &JobStatus) -> String {
    let activity = match status.activity {
        Activity::Running => "Running.",
        Activity::Paused => "Paused.",
        Activity::Finished => "Finished.",
        Activity::Stopped => "Stopped.",
        Activity::Unknown => "Running or stopped: this place cannot tell which.",
    };
    let mut sentence = plain(&status.waiting_for);
    sentence.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
    let (epoch, time) = (status.epoch, status.committed_at);
    let (second, age) = (Time::from_secs(time.millis() / 1000), ago(time, status.now));
    format!("{activity} The last commit is {epoch}, made {age} at {second}.\n{sentence}")
}

fn ago(time: Time, now: Time) -> String {
    format!("{} ago", rough_duration(now.since(time)))
}

fn shown(time: Option<Time>) -> String {
    time.map(|time| time.to_string()).unwrap_or_default()
}

fn steps(status: &JobStatus) -> Table {
    let headings = ["Step", "Kind", "Read", "Filtered", "Late", "Rejected", "Written", "Watermark"];
    let mut table = Table::new(&headings);
    for step in &status.steps {
        let (is_source, is_sink) = (step.kind == "source", step.kind == "sink");
        let count =
            |count, always| if always || count > 0 { grouped(count) } else { String::new() };
        let counts = [step.read, step.filtered, step.late, step.rejected];
        let cells = [step.name.clone(), step.kind.to_owned()].into_iter();
        let cells = cells.chain(counts.map(|number| count(number, is_source)));
        table.row(cells.chain([count(step.written, is_sink), shown(step.watermark)]));
    }
    table
}

/// Those that hold the watermark come first, and of them the furthest behind.
fn partitions(source: &StepStatus, most: usize, now: Time) -> String {
    let mut all = Vec::from_iter(&source.partitions);
    all.sort_by_key(|it| (!it.holds_watermark, it.mark.filter(|_| it.holds_watermark)));
    let heading = format!("Partition of {}", source.name);
    let mut table = Table::new(&[&heading, "Position", "Mark", "Holds", "Last record"]);
    for partition in all.iter().take(most) {
        table.row([
            partition.name.clone(),
            position(partition),
            shown(partition.mark),
            if partition.holds_watermark { "yes" } else { "no" }.to_owned(),
            partition.last_record_at.map(|time| ago(time, now)).unwrap_or_default(),
        ]);
    }
    match all.len().saturating_sub(most) {
        0 => table.to_string(),
        more => format!("{table}\nand {} more, which --all shows", grouped(more as u64)),
    }
}

fn position(partition: &PartitionStatus) -> String {
    match &partition.position {
        Position::File { lines, bytes, size } if bytes < size => {
            format!("line {} ({}%)", grouped(*lines), u128::from(*bytes) * 100 / u128::from(*size))
        }
        Position::File { lines, .. } => format!("line {}", grouped(*lines)),
        Position::Kafka { next_offset } => format!("offset {next_offset}"),
        Position::Own { records, position } => {
            format!("record {}, at {}", grouped(*records), shortened(&position.to_string(), 40))
        }
    }
}
