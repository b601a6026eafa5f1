//! Running totals of the even and the odd numbers below 100, which expire after 15 ticks of silence.
//!
//! Each number is its own time. The totals end at 2450 and 2500. With `--gap 15`, time jumps by 15
//! ticks before the number 50, so both totals expire there and start again.

use forebay::{ExpiringMap, Iter, Program, Time, ticks};

fn main() -> std::process::ExitCode {
    let program = Program::new("Running totals that expire").option(
        "gap",
        "TICKS",
        "A silence before the number 50",
    );
    program.main(|job| {
        let gap: i64 = job.option("gap")?.unwrap_or(0);
        job.read("numbers", Iter::new(0..100_i64))
            .event_time(
                move |n| Time::from_ticks(if *n < 50 { *n } else { n.saturating_add(gap) }),
                ticks(0),
            )
            .key_local(|n| n % 2)
            .ttl_map("total", |_, n, time, totals: &mut ExpiringMap<String, i64>| {
                let total = totals.get("total").unwrap_or(0) + n;
                totals.insert("total", total, time + ticks(15));
                total
            })
            .write("results", job.output());
        Ok(())
    })
}
