//! Jobs that press on one limit each, for `bench/run limits`. Each reports figures that the
//! benchmark checks against closed forms.

mod handlers;
mod slow_sink;

use std::process::ExitCode;

use forebay::{Error, Iter, Job, Program, Result, Stream, Time, days, ticks};
use handlers::{Appends, Counts, Expires, InOrder, Waits};
use slow_sink::SlowSink;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A one-to-one shuffle of the numbers, so that keys and times come in no order.
fn scatter(number: u64) -> u32 {
    (number as u32).wrapping_mul(2_654_435_761)
}

fn main() -> ExitCode {
    Program::new("Jobs for the benchmark of limits")
        .option("work", "NAME", "timers, buffer, list, slow-sink, keys or expiry")
        .option("count", "N", "How many events in all, those of earlier runs included")
        .option("stored", "N", "For keys and expiry: how many of the first events stay stored")
        .main(describe)
}

fn describe(job: &Job) -> Result<()> {
    let count: u64 = job.option("count")?.unwrap_or(1000);
    let stored: u64 = job.option("stored")?.unwrap_or(0);
    let numbers = job.read("numbers", Iter::new(0..count));
    let in_order = |number: &u64| Time::from_millis(*number as i64);
    let results: Stream<u64> = match job.option::<String>("work")?.as_deref().unwrap_or_default() {
        "timers" => numbers.key_by(|number| scatter(*number)).process("timers", Waits),
        "buffer" => numbers
            .event_time(|number| Time::from_millis(scatter(*number).into()), days(365))
            .key_by(|number| number % 1000)
            .in_time_order()
            .visit_at_end()
            .process("buffer", InOrder),
        "list" => numbers.key_by(|_| ()).visit_at_end().process("list", Appends),
        "keys" => numbers
            .key_by(move |number| scatter(if *number < stored { *number } else { number % 1000 }))
            .process("keys", Counts),
        "expiry" => numbers
            .event_time(in_order, ticks(0))
            .key_by(|number| scatter(*number))
            .process("expiry", Expires { stored }),
        "slow-sink" => {
            let rows = numbers.map("rows", |number| format!("{number:>100}"));
            rows.write("slow", SlowSink::new(job.output_path()));
            return Ok(());
        }
        other => return Err(Error::new(format_args!("--work {other:?}: no such work"))),
    };
    results.write("results", job.output());
    Ok(())
}
