//! Flags the events whose amount is over their item's limit, as a stream of rules changes the limits.
//!
//! A rule is `{time, item, limit}`, and holds from its time on. One without a limit lifts it.

mod events;

use std::path::PathBuf;
use std::process::ExitCode;

use events::{Event, Name};
use forebay::operator_state::{BroadcastHandler, BroadcastState};
use forebay::{Files, Output, Program, Result, Time, seconds};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
struct Rule {
    time: Time,
    item: Name,
    limit: Option<i64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Flagged {
    id: i64,
    limit: i64,
}

struct Limits;

impl BroadcastHandler<Event, Rule> for Limits {
    type Key = Name;
    type Value = i64;
    type Output = Flagged;

    fn on_rule(&self, rule: Rule, limits: &mut BroadcastState<Name, i64>) -> Result<()> {
        match rule.limit {
            Some(limit) => limits.insert(rule.item, limit),
            None => limits.remove(&rule.item),
        }
        Ok(())
    }

    fn on_event(
        &mut self,
        event: Event,
        limits: &BroadcastState<Name, i64>,
        out: &mut Output<Flagged>,
    ) -> Result<()> {
        let limit = event.item.and_then(|item| limits.get(&item));
        if let Some(&limit) = limit.filter(|limit| event.amount > **limit) {
            out.emit(Flagged { id: event.id, limit });
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    let program = Program::new("Flags the events that are over their item's limit at their time")
        .required_option("rules", "PATH", "The rules: a file or folder of {time, item, limit}");
    program.main(|job| {
        let path: PathBuf = job.required_option("rules")?;
        let rules = job.read::<Rule>("rules", Files::new(path));
        let rules = rules.event_time(|rule| rule.time, seconds(5));
        events::read(job).process_broadcast("limits", rules, Limits).write("results", job.output());
        Ok(())
    })
}
