//! Feedback edges.

use std::process::Command;

use forebay::testing::Rig;
use forebay::{ErrorKind, Job, Result, Settings, Stream, millis, run, ticks};

use crate::harness::*;

/// Each event goes round until its value is used up, counted under a new key each time.
fn countdown(job: &Job) -> Result<()> {
    let (events, again) = timed(job, 0).feedback("again");
    let (more, done) = keyed(events)
        .stateful_map("lap", |_, old, laps: &mut Count| {
            *laps.or_default() += 1;
            (
                event(&format!("k{}", (old.time + old.value) % 17), old.time, old.value - 1),
                old.key,
                *laps.or_default(),
            )
        })
        .fork("report");
    done.map("laps", |(_, key, laps)| format!("{key} {laps}")).write("results", job.output());
    more.map("next", |(next, ..)| next)
        .filter("unfinished", |event| event.value >= 0)
        .feed_back(again);
    Ok(())
}

fn input_and_laps(count: i64) -> (Vec<Event>, Vec<String>) {
    let events = Vec::from_iter((0..count).map(|n| event("start", n, n % 40)));
    let later = events
        .iter()
        .flat_map(|e| (1..=e.value).map(|v| event(&format!("k{}", (e.time + v) % 17), 0, 0)));
    let laps = running_counts(&Vec::from_iter(later.chain(events.clone())));
    (events, laps)
}

#[test]
fn a_cycle_takes_each_lap_exactly_once_under_kills() -> Result<()> {
    const FOLDER: &str = "FOREBAY_TEST_LOOP_FOLDER";
    if let Some(folder) = std::env::var_os(FOLDER).map(std::path::PathBuf::from) {
        let settings = Settings::new().input(folder.join("in")).output(folder.join("out"));
        let workers = std::env::var("FOREBAY_TEST_WORKERS")?.parse()?;
        let settings = settings.state(folder.join("state")).workers(workers).batch_size(64);
        return run(settings.commit_every(millis(2)), countdown).map(drop);
    }
    let (events, laps) = input_and_laps(1500);
    let site = Site::with(&events);
    run_under_kills(&site, 8, |life| {
        let mut this_test = Command::new(std::env::current_exe().unwrap());
        this_test.args(["--exact", "loops::a_cycle_takes_each_lap_exactly_once_under_kills"]);
        this_test
            .env(FOLDER, site.path(""))
            .env("FOREBAY_TEST_WORKERS", (1 + life % 3).to_string());
        this_test
    });
    assert!(site.results() == laps);
    Ok(())
}

#[test]
fn a_loop_spills_what_does_not_fit() -> Result<()> {
    let (events, laps) = input_and_laps(120);
    let site = Site::with(&events);
    run(site.settings().memory(16 << 10), countdown)?;
    assert!(site.results() == laps);
    Ok(())
}

#[test]
fn events_going_round_hold_the_watermark() -> Result<()> {
    let mut rig = Rig::new(|job| {
        let (events, again) = timed(job, 0).feedback("again");
        let (more, done) = events.split("unfinished", |event| event.value > 0);
        more.map("lap", |event| Event { value: event.value - 1, ..event }).feed_back(again);
        let times = Script::<Count>::new(|event, _, ctx| say(ctx, event.time));
        keyed(done).in_time_order().process("step", times).write("results", job.output());
        Ok(())
    })?;
    rig.push_all(
        "events",
        [event("a", 1, 30), event("a", 2, 0), event("a", 3, 9), event("a", 4, 0)],
    )?;
    assert_eq!(rig.output::<String>("results")?, ["a 1", "a 2", "a 3"]);
    Ok(())
}

#[test]
fn a_timer_inside_a_loop_can_send_an_event_round_at_the_finish() -> Result<()> {
    let site = Site::with(&[event("a", 0, 50), event("b", 1, 70)]);
    run(site.settings(), |job| {
        let script = Script::<Count>::new(|event, _, ctx| match event.value {
            0 => say(ctx, "came round"),
            due => ctx.set_timer(at(due)),
        });
        let (events, again) = timed(job, 0).feedback("again");
        let (retry, done) =
            keyed(events).process("step", script).split("due", |line| line.contains("timer"));
        retry.map("retry", |line| event(&line[..1], 0, 0)).feed_back(again);
        done.write("results", job.output());
        Ok(())
    })?;
    assert_eq!(site.results(), ["a came round", "b came round"]);
    Ok(())
}

#[test]
fn a_step_after_a_loop_finishes_after_it_though_it_was_described_first() -> Result<()> {
    let site = Site::with(&[event("a", 0, 50), event("a", 1, 0)]);
    run(site.settings(), |job| {
        let (events, again) = timed(job, 0).feedback("again");
        let (retry, done) = events.split("due", |event| event.value > 0);
        keyed(done).visit_at_end().process("count", counting()).write("results", job.output());
        let backoff = Script::<Count>::new(|event, _, ctx| ctx.set_timer(at(event.value)));
        keyed(retry).process("wait", backoff).map("retry", |_| event("a", 0, 0)).feed_back(again);
        Ok(())
    })?;
    assert_eq!(site.results(), ["a 1", "a 2", "a total 2"]);
    Ok(())
}

#[test]
fn loops_that_could_never_move_on_are_refused() {
    let refuses = |inside: fn(Stream<Event>) -> Option<Stream<Event>>, parts: &[&str]| {
        let rig = Rig::new(move |job| {
            let (events, again) = timed(job, 0).feedback("again");
            if let Some(back) = inside(events) {
                back.feed_back(again);
            }
            Ok(())
        });
        assert_fails(rig, ErrorKind::Usage, parts);
    };
    fn through(keyed: forebay::KeyedStream<String, Event>) -> Option<Stream<Event>> {
        Some(keyed.process("step", counting()).map("back", |line| event(&line, 0, 0)))
    }
    fn other(events: &Stream<Event>) -> Stream<Event> {
        events.job().read("other", events.job().input())
    }
    refuses(
        |events| through(keyed(events).in_time_order()),
        &["\"again\"", "\"step\"", "time order"],
    );
    refuses(|events| through(keyed(events).output_lag(ticks(1))), &["\"step\"", "output lag"]);
    refuses(|_| None, &["\"again\"", "never closed"]);
    refuses(|events| Some(other(&events)), &["does not come from it"]);
    refuses(|events| Some(other(&events).union("both", events)), &["\"both\"", "before the loop"]);
}
