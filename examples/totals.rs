//! A count and a sum of `amount` for each user.

mod events;

use std::process::ExitCode;

use events::{Event, Name};
use forebay::{Context, Error, Handler, Program, Result, ValueState};
use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Serialize, Deserialize)]
struct Total {
    count: u64,
    sum: i64,
}

#[derive(Clone, Serialize, Deserialize)]
struct Report {
    user: Name,
    count: u64,
    sum: i64,
}

struct Totals {
    every_event: bool,
}

impl Handler<Name, Event> for Totals {
    type State = ValueState<Total>;
    type Output = Report;

    fn on_event(
        &mut self,
        event: Event,
        total: &mut Self::State,
        ctx: &mut Context<Name, Report>,
    ) -> Result<()> {
        let total = total.or_default();
        total.count += 1;
        total.sum =
            total.sum.checked_add(event.amount).ok_or_else(|| Error::new("the sum overflows"))?;
        if self.every_event {
            ctx.emit(Report { user: event.user, count: total.count, sum: total.sum });
        }
        Ok(())
    }

    fn on_visit(&mut self, total: &mut Self::State, ctx: &mut Context<Name, Report>) -> Result<()> {
        if let Some(&Total { count, sum }) = total.get() {
            let user = ctx.key().clone();
            ctx.emit(Report { user, count, sum });
        }
        Ok(())
    }
}

fn main() -> ExitCode {
    let program = Program::new("Counts each user's events and sums their amounts")
        .switch("every-event", "Report after each event, and not at the end of input");
    program.main(|job| {
        let every_event = job.switch("every-event");
        let by_user = events::read(job).key_by(|event| event.user.clone());
        let by_user = if every_event { by_user } else { by_user.visit_at_end() };
        by_user.process("totals", Totals { every_event }).write("results", job.output());
        Ok(())
    })
}
