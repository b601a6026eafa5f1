//! Passes an event unless its user had one with the same item in the ten minutes before.

mod events;

use std::process::ExitCode;

use events::Name;
use forebay::{ExpiringMap, Program, minutes};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Passed {
    id: i64,
}

fn main() -> ExitCode {
    Program::new("Drops each user's repeats of an item within ten minutes").main(|job| {
        events::read(job)
            .key_by(|event| event.user.clone())
            .apply("dedupe", |event, seen: &mut ExpiringMap<Option<Name>, ()>, ctx| {
                if !seen.contains(&event.item) {
                    seen.insert(&event.item, (), event.time + minutes(10));
                    ctx.emit(Passed { id: event.id });
                }
                Ok(())
            })
            .write("results", job.output());
        Ok(())
    })
}
