//! Feedback edges.

use std::process::Command;

use forebay::testing::Rig;
use forebay::{ErrorKind, Job, Result, Settings, Stream, Summary, Time, millis, run, ticks};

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

/// Emits an order to give `value` to the step and key `to`.
fn send(ctx: &mut Ctx, to: &str, value: i64) {
    let time = ctx.time().ticks();
    ctx.emit(format!("> {to} {time} {value}"));
}

fn sent(line: String) -> Event {
    let words = Vec::from_iter(line.split(' '));
    event(words[1], words[2].parse().unwrap(), words[3].parse().unwrap())
}

/// Runs steps side by side in one loop, each with the keys that start with its name. Every order
/// of description and count of workers must give `expected`.
fn finish_together(
    steps: [(&'static str, Script); 2],
    events: &[Event],
    expected: &[&str],
) -> Result<Summary> {
    let run_as = |steps: [(&'static str, Script); 2], workers| {
        let site = Site::with(events);
        let summary = run(site.settings().workers(workers), move |job| {
            let (events, again) = timed(job, 1000).feedback("again");
            let [(first, _), _] = steps;
            let sides = events.split("whose", move |event| event.key.starts_with(first));
            let [left, right] = [(sides.0, steps[0]), (sides.1, steps[1])]
                .map(|(own, (name, script))| keyed(own).visit_at_end().process(name, script));
            let lines = left.union("both", right);
            let (orders, done) = lines.split("orders", |line| line.starts_with('>'));
            orders.map("sent", sent).feed_back(again);
            done.write("results", job.output());
            Ok(())
        })?;
        assert_eq!(site.results(), expected, "{} first, {workers} workers", steps[0].0);
        Ok(summary)
    };
    run_as(steps, 1).and_then(|_: Summary| run_as([steps[1], steps[0]], 1))?;
    run_as(steps, 3).and_then(|_: Summary| run_as([steps[1], steps[0]], 3))
}

#[test]
fn a_loops_last_timers_fire_in_time_order_and_its_visits_see_what_they_sent() -> Result<()> {
    // A negative value asks for a report at that time, without its sign.
    let sum = Script::new(|event, sum: &mut Count, ctx| match event.value {
        ..0 => ctx.set_timer(at(-event.value)),
        amount => *sum.or_default() += amount,
    });
    let sum = sum
        .timer(|timer, sum, ctx| {
            say(ctx, format_args!("{} at {}", sum.or_default(), timer.time.ticks()))
        })
        .visit(|sum, ctx| say(ctx, format_args!("{} in all", sum.or_default())));
    let wait = Script::new(|event, _, ctx| ctx.set_timer(at(event.value)))
        .timer(|timer, _, ctx| send(ctx, "sum", timer.time.ticks()));
    // The largest time is 30, so the timers lie on both sides of it.
    let waits = [10, 20, 100, 300].map(|due| event(&format!("wait{due}"), 30, due));
    let reports = [15, 25, 200].map(|due| event("sum", 0, -due));
    let expected = ["sum 10 at 15", "sum 130 at 200", "sum 30 at 25", "sum 430 in all"];
    finish_together([("sum", sum), ("wait", wait)], &[&reports[..], &waits].concat(), &expected)
        .map(drop)
}

#[test]
fn a_loops_last_clock_timers_fire_in_their_order() -> Result<()> {
    fn far(offset: i64) -> Time {
        Time::from_micros((1 << 57) + offset)
    }
    let sum = Script::new(|event, sum: &mut Count, ctx| match event.value {
        ..0 => ctx.set_clock_timer("report", far(-event.value)),
        amount => *sum.or_default() += amount,
    });
    let sum = sum.timer(|_, sum, ctx| say(ctx, sum.or_default()));
    let wait = Script::new(|event, amount: &mut Count, ctx| {
        amount.set(event.value);
        ctx.set_clock_timer("wait", far(event.value));
    });
    let wait = wait.timer(|_, amount, ctx| send(ctx, "sum", amount.take().unwrap()));
    let events = [event("sum", 0, -15), event("wait1", 0, 10), event("wait2", 0, 20)];
    finish_together([("sum", sum), ("wait", wait)], &events, &["sum 10", "sum visit"]).map(drop)
}

#[test]
fn a_last_timer_may_lead_to_one_in_the_loops_other_step_and_an_endless_rally_is_cut_off()
-> Result<()> {
    let player =
        Script::new(|event, _, ctx| ctx.set_timer(at(event.value))).timer(|timer, _, ctx| {
            let other = if ctx.key() == "ping" { "pong" } else { "ping" };
            say(ctx, timer.time.ticks());
            send(ctx, other, timer.time.ticks() + 10);
        });
    let steps = [("ping", player), ("pong", player)];
    let summary = finish_together(steps, &[event("ping", 0, 50)], &["ping 50", "pong 60"])?;
    let cut_off = |step| summary.counts(step).unwrap().timers_cut_off;
    assert_eq!((cut_off("ping"), cut_off("pong")), (1, 0));
    Ok(())
}

#[test]
fn what_final_visits_send_round_comes_after_them_all_and_its_timers_fire() -> Result<()> {
    let player = Script::new(|event, sum: &mut Count, ctx| {
        *sum.or_default() += event.value;
        if event.value >= 100 {
            ctx.set_timer(at(event.value));
        }
    });
    let player =
        player.timer(|_, sum, ctx| say(ctx, format_args!("ends with {}", sum.or_default())));
    let player = player.visit(|sum, ctx| {
        let other = if ctx.key() == "ping" { "pong" } else { "ping" };
        send(ctx, other, *sum.or_default() * 100);
    });
    let (steps, events) =
        ([("ping", player), ("pong", player)], [event("ping", 0, 1), event("pong", 0, 2)]);
    finish_together(steps, &events, &["ping ends with 201", "pong ends with 102"]).map(drop)
}

#[test]
fn a_loop_within_a_loop_finishes_with_it_and_passes_a_visits_output_on() -> Result<()> {
    let site = Site::with(&[event("a", 0, 50)]);
    run(site.settings(), |job| {
        let (events, outer) = timed(job, 0).feedback("outer");
        let first = Script::new(|event, count: &mut Count, ctx| {
            *count.or_default() += 1;
            send(ctx, "a", event.value);
        });
        let first = first.visit(|_, ctx| send(ctx, "a", 2));
        let lines = keyed(events).visit_at_end().process("first", first);
        let (events, inner) = lines.map("sent", sent).feedback("inner");
        let (more, done) = events.split("unfinished", |event| event.value > 0);
        let (lines, none) = keyed(done).visit_at_end().process("count", counting()).fork("fork");
        lines.write("results", job.output());
        none.filter("none", |_| false).map("back", sent).feed_back(outer);
        // Described last, and on no path to the outer loop's end.
        let lap = Script::<Count>::new(|event, _, ctx| match event.value {
            due @ 10.. => ctx.set_timer(at(due)),
            laps => send(ctx, "a", laps - 1),
        });
        let lap = lap.timer(|_, _, ctx| send(ctx, "a", 0));
        keyed(more).process("lap", lap).map("again", sent).feed_back(inner);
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
