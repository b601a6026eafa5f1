//! Seeded runs of generated jobs under injected faults, checked against a plain model.
//!
//! A seed makes a [`plan`]: a job and its input. Its handlers' [`logic`] runs both in the engine
//! ([`job`]) and in the [`model`]. A [`world`] runs the job on a simulated disk and judges what it
//! leaves, and a [`scenario`] decides what goes wrong. `docs/guarantees.md` says how to replay one.

mod apart;
mod crashes;
mod damage;
mod job;
mod logic;
mod model;
mod plan;
mod restores;
mod rivals;
mod scenario;
mod spy;
mod stored;
mod world;

use std::ops::Range;
use std::sync::Mutex;

/// What was wrong, if anything was.
type Verdict<T = ()> = Result<T, String>;

fn ensure(holds: bool, complaint: impl FnOnce() -> String) -> Verdict {
    if holds { Ok(()) } else { Err(complaint()) }
}

/// Tries the cases on all cores, and fails with the first few that go wrong.
fn try_all(what: &str, cases: Range<u64>, attempt: impl Fn(u64) -> Verdict + Sync) {
    const MOST_FAILURES: usize = 5;
    let (waiting, failures) = (Mutex::new(cases), Mutex::new(Vec::new()));
    let next = || {
        waiting.lock().unwrap().next().filter(|_| failures.lock().unwrap().len() < MOST_FAILURES)
    };
    std::thread::scope(|scope| {
        for _ in 0..std::thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(case) = next() {
                    if let Err(complaint) = attempt(case) {
                        failures.lock().unwrap().push((case, complaint));
                    }
                }
            });
        }
    });
    let mut failures = failures.into_inner().unwrap();
    failures.sort();
    let lines = failures.iter().map(|(case, complaint)| format!("\n{what} {case}: {complaint}"));
    assert!(failures.is_empty(), "{}", lines.collect::<String>());
}
