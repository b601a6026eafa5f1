//! Joins each word to the one before it, by keeping every word for two ticks.

use forebay::{ExpiringMap, Iter, Time, ticks};

fn main() -> std::process::ExitCode {
    forebay::main(|job| {
        let words = ["foo", "bar", "hello", "world", "baz"].map(String::from);
        job.read("words", Iter::new((0..).zip(words)))
            .event_time(|(tick, _)| Time::from_ticks(*tick), ticks(0))
            .key_local(|_| ())
            .ttl_map("recent", |_, (_, word), time, recent: &mut ExpiringMap<Time, String>| {
                recent.insert(&time, word, time + ticks(2));
                recent.iter().map(|(_, word)| word).collect::<Vec<_>>().join("|")
            })
            .write("results", job.output());
        Ok(())
    })
}
