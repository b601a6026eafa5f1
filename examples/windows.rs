//! A count and a sum of `amount` for each user and window.

mod events;

use std::process::ExitCode;
use std::time::Duration;

use events::{Event, Name};
use forebay::aggregate::{count, sum};
use forebay::window::{Window, Windows};
use forebay::{Error, Job, Program, Result, Time, parse_duration};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Report {
    user: Name,
    start: Time,
    end: Time,
    count: u64,
    sum: i64,
}

fn main() -> ExitCode {
    let program = Program::new("Counts each user's events and sums their amounts, in windows")
        .option("tumble", "TIME", "Windows of this length, back to back")
        .option("length", "TIME", "Windows of this length, one starting every --slide")
        .option("slide", "TIME", "The time between the starts of two windows of --length")
        .option("session", "TIME", "Sessions, which end after a gap this long")
        .option("day", "ZONE", "Local days in this time zone, such as Europe/Berlin");
    program.main(|job| {
        let windows = chosen_windows(job)?;
        events::read(job)
            .key_by(|event| event.user.clone())
            .window(windows)
            .aggregate("windows", (count(), sum(|event: &Event| event.amount)))
            .map("reports", |Window { key: user, start, end, value: (count, sum), .. }| Report {
                user,
                start,
                end,
                count,
                sum,
            })
            .write("results", job.output());
        Ok(())
    })
}

fn chosen_windows(job: &Job) -> Result<Windows> {
    let sliding = match (duration(job, "length")?, duration(job, "slide")?) {
        (Some(length), Some(slide)) => Some(Windows::sliding(length, slide)),
        (None, None) => None,
        _ => {
            return Err(Error::new(
                "--length and --slide go together, as in --length 1m --slide 1s",
            ));
        }
    };
    let mut kinds = [
        duration(job, "tumble")?.map(Windows::tumbling),
        sliding,
        duration(job, "session")?.map(Windows::sessions),
        job.option::<String>("day")?.map(|zone| Windows::days(&zone)),
    ]
    .into_iter()
    .flatten();
    match (kinds.next(), kinds.next()) {
        (Some(windows), None) => windows,
        _ => Err(Error::new(
            "pass exactly one of --tumble 10s, --length 1m --slide 1s, --session 30m and --day Europe/Berlin",
        )),
    }
}

fn duration(job: &Job, flag: &str) -> Result<Option<Duration>> {
    let parse = |text: String| {
        parse_duration(&text).map_err(|error| Error::new(format_args!("--{flag}: {error}")))
    };
    job.option(flag)?.map(parse).transpose()
}
