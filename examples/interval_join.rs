//! Pairs each event with its user's events in a second input, from 0 to 10 seconds later.

mod events;

use std::path::PathBuf;
use std::process::ExitCode;

use events::{Event, Name};
use forebay::join::Interval;
use forebay::{Files, KeyedStream, Program, Stream, seconds};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Pair {
    user: Name,
    left: i64,
    right: i64,
}

fn main() -> ExitCode {
    let program = Program::new("Pairs events of one user that are at most ten seconds apart")
        .required_option("right", "PATH", "The events that follow those of --input");
    program.main(|job| {
        let path: PathBuf = job.required_option("right")?;
        let right = job.read::<Event>("right", Files::new(path));
        let right = ids_by_user("right-ids", right.event_time(|event| event.time, seconds(5)));
        ids_by_user("left-ids", events::read(job))
            .interval_join("join", right, Interval::after(seconds(0)..=seconds(10)))
            .map("pairs", |((user, left), (_, right))| Pair { user, left, right })
            .write("results", job.output());
        Ok(())
    })
}

/// A join stores its events, so it pays to drop what it does not need.
fn ids_by_user(name: &str, events: Stream<Event>) -> KeyedStream<Name, (Name, i64)> {
    events.map(name, |event| (event.user, event.id)).key_by(|(user, _)| user.clone())
}
