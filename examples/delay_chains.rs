//! Which planes carried a delay from one flight to the next?
//!
//! With no `--input`, this reads a bundled week of flights from New York (see `data/README.md`).

use std::process::ExitCode;

use forebay::{Context, Handler, Program, Result, Stdout, Time, Timer, ValueState, hours, minutes};
use serde::{Deserialize, Serialize};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A departure this many minutes late, or more, is a delay.
const DELAYED: i64 = 15;

#[derive(Clone, Serialize, Deserialize)]
struct Flight {
    tailnum: Option<String>,
    dep_delay: Option<i64>,
    time_hour: Time,
    minute: u32,
}

#[derive(Clone, Serialize, Deserialize)]
struct Chain {
    tailnum: String,
    first: Time,
    last: Time,
    flights: u64,
    minutes: i64,
}

struct Chains;

impl Handler<String, Flight> for Chains {
    type State = ValueState<Chain>;
    type Output = Chain;

    fn on_event(
        &mut self,
        flight: Flight,
        chain: &mut Self::State,
        ctx: &mut Context<String, Chain>,
    ) -> Result<()> {
        let Some(delay) = flight.dep_delay.filter(|delay| *delay >= DELAYED) else {
            ctx.cancel_named_timer("quiet");
            end(chain, ctx);
            return Ok(());
        };
        let now = ctx.time();
        let chain = chain.or_insert_with(|| Chain {
            tailnum: ctx.key().clone(),
            first: now,
            last: now,
            flights: 0,
            minutes: 0,
        });
        chain.last = now;
        chain.flights += 1;
        chain.minutes = chain
            .minutes
            .checked_add(delay)
            .ok_or_else(|| forebay::Error::new("the minutes overflow"))?;
        ctx.set_named_timer("quiet", now + hours(24));
        Ok(())
    }

    fn on_timer(
        &mut self,
        _: Timer,
        chain: &mut Self::State,
        ctx: &mut Context<String, Chain>,
    ) -> Result<()> {
        end(chain, ctx);
        Ok(())
    }
}

fn end(chain: &mut ValueState<Chain>, ctx: &mut Context<String, Chain>) {
    if let Some(chain) = chain.take().filter(|chain| chain.flights >= 2) {
        ctx.emit(chain);
    }
}

fn main() -> ExitCode {
    let program = Program::new("Finds planes that carried a delay from one flight to the next")
        .sample_input("flights-week.csv", include_bytes!("data/flights-week.csv"));
    program.main(|job| {
        let chains = job
            .read::<Flight>("flights", job.input())
            .distribute_if("flown", |flight| flight.tailnum.is_some() && flight.dep_delay.is_some())
            .event_time(|flight| flight.time_hour + minutes(flight.minute.into()), hours(24))
            .key_by(|flight| flight.tailnum.clone().unwrap_or_default())
            .in_time_order()
            .process("chains", Chains);
        if job.input_path().is_none() && job.output_path().is_none() {
            chains.map("sentences", sentence).write("results", Stdout::text());
        } else {
            chains.write("results", job.output());
        }
        Ok(())
    })
}

fn sentence(Chain { tailnum, first, last, flights, minutes }: Chain) -> String {
    format!(
        "{tailnum:<6} left late {flights} times in a row, by {minutes:>4} minutes in all, from {first} to {last}"
    )
}
