//! A step in time order sees events and timers sorted, with fixed rules for ties.

use forebay::testing::Rig;
use forebay::{Files, Result, Settings, run, ticks};

use crate::harness::*;

/// Reports each event's time. An event with a value sets a timer for that time.
fn reporting() -> Script {
    Script::new(|event, _, ctx| {
        say(ctx, event.time);
        if event.value != 0 {
            ctx.set_timer(at(event.value));
        }
    })
}

#[test]
fn a_timer_runs_when_the_watermark_reaches_it_and_an_event_when_it_passes() -> Result<()> {
    let mut rig = reporting().rig(|keyed| keyed.in_time_order());
    rig.push_all("events", [event("a", 10, 0), event("a", -5, 10), event("a", 7, 0)])?;
    assert!(rig.output::<String>("results")?.is_empty());
    rig.set_watermark("events", at(10))?;
    assert_eq!(rig.output::<String>("results")?, ["a -5", "a 7", "a timer 10"]);
    rig.crash()?;
    rig.set_watermark("events", at(11))?;
    assert_eq!(rig.output::<String>("results")?, ["a 10"]);
    Ok(())
}

#[test]
fn a_timer_at_or_before_the_input_runs_straight_after_it_as_if_at_its_time() -> Result<()> {
    let mut rig = reporting().rig(|keyed| keyed.in_time_order());
    rig.push_all("events", [event("a", 10, 3), event("a", 10, 10), event("a", 10, 0)])?;
    rig.set_watermark("events", at(50))?;
    let emitted = rig.emitted::<String>("step")?;
    assert!(emitted.iter().all(|line| line.time == at(10)));
    let lines = Vec::from_iter(emitted.into_iter().map(|line| line.value));
    assert_eq!(lines, ["a 10", "a timer 3", "a 10", "a timer 10", "a 10"]);
    Ok(())
}

/// Numbers each key's events in the order in which they are handled.
fn numbering() -> Script {
    Script::new(|event, count, ctx| {
        *count.or_default() += 1;
        say(ctx, format_args!("{:04}: {}", count.get().unwrap(), event.value));
    })
}

#[test]
fn equal_times_go_by_source_partition_position_and_id() -> Result<()> {
    for workers in [1, 3] {
        let site = Site::new();
        site.add("one-a.jsonl", &[event("a", 5, 10), event("a", 5, 20)]);
        site.add("one-b.jsonl", &[event("a", 4, 0), event("a", 5, 30)]);
        site.add("two.jsonl", &[event("a", 5, 40)]);
        let input = site.path("in");
        run(site.settings().workers(workers).batch_size(1), move |job| {
            let [one, two] = ["one", "two"].map(|name| {
                job.read::<Event>(name, Files::new(&input).include(&format!("{name}*")))
                    .event_time(|event| at(event.time), ticks(0))
            });
            let doubled = two
                .union("both", one)
                .flat_map("pair", |e| [e.clone(), Event { value: e.value + 1, ..e }]);
            keyed(doubled)
                .in_time_order()
                .process("step", numbering())
                .write("results", job.output());
            Ok(())
        })?;
        let values = [0, 1, 10, 11, 20, 21, 30, 31, 40, 41].iter().zip(1..);
        assert_eq!(
            site.results(),
            Vec::from_iter(values.map(|(value, n)| format!("a {n:04}: {value}")))
        );
    }
    Ok(())
}

#[test]
fn the_two_sides_of_a_fork_meet_again_in_a_fixed_order() -> Result<()> {
    for workers in [1, 3] {
        let site = Site::with(&Vec::from_iter((0..20).map(|n| event("a", n, 2 * n))));
        run(site.settings().workers(workers), |job| {
            let (left, right) = timed(job, 0).fork("fork");
            let [left, right] = [(left, 0), (right, 1)].map(|(side, n)| {
                let add =
                    move |_: &String, e: Event, _: &mut Count| Event { value: e.value + n, ..e };
                side.key_by(move |e| (e.value + n).to_string())
                    .stateful_map(&format!("side {n}"), add)
            });
            let both = keyed(right.union("both", left)).in_time_order();
            both.process("step", numbering()).write("results", job.output());
            Ok(())
        })?;
        assert_eq!(site.results(), Vec::from_iter((0..40).map(|n| format!("a {:04}: {n}", n + 1))));
    }
    Ok(())
}

#[test]
fn the_order_is_a_stable_sort_whatever_the_workers_memory_and_restarts() -> Result<()> {
    let events = random_events(1, 1500, 6, 300);
    let mut by_time = events.clone();
    by_time.sort_by_key(|event| (event.key.clone(), event.time));
    let keys = by_time.chunk_by(|left, right| left.key == right.key);
    let lines = keys.flat_map(|same| {
        same.iter().zip(1..).map(|(e, n)| format!("{} {n:04}: {}", e.key, e.value))
    });
    let expected = sorted(lines);
    for memory in [1 << 30, 32 << 10] {
        let (site, job) = (Site::new(), numbering().job(300, |keyed| keyed.in_time_order()));
        for (part, workers) in events.chunks(500).zip([2, 1, 3]) {
            site.add("a.jsonl", part);
            run(site.pausing().workers(workers).memory(memory), job)?;
        }
        run(site.settings().memory(memory), job)?;
        assert_eq!(site.results(), expected);
    }
    Ok(())
}

#[test]
fn a_later_step_sorts_what_an_earlier_one_emits_from_timers() -> Result<()> {
    let mut rig = Rig::with_settings(Settings::new().batch_size(1), |job| {
        keyed(timed(job, 1000))
            .process("first", reporting())
            .apply("again", |_, out| {
                out.emit(event("all", out.time().ticks(), 0));
                Ok(())
            })
            .key_by(|event| event.key.clone())
            .in_time_order()
            .process("second", reporting())
            .write("results", job.output());
        Ok(())
    })?;
    rig.push_all("events", (0..30).map(|n| event(&format!("k{n}"), 2 * n, 59 - 2 * n)))?;
    rig.set_watermark("events", at(60))?;
    assert_eq!(
        rig.output::<String>("results")?,
        Vec::from_iter((0..60).map(|n| format!("all {n}")))
    );
    Ok(())
}

#[test]
fn an_output_dated_before_its_cause_is_late_beyond_the_declared_lag() -> Result<()> {
    let script =
        Script::<Count>::new(|event, _, ctx| ctx.emit_at(at(event.time - event.value), event.key));
    let mut rig = script.rig(|keyed| keyed.output_lag(ticks(5)));
    rig.push_all("events", [event("within", 20, 5), event("beyond", 20, 6)])?;
    assert_eq!(rig.output::<String>("results")?, ["within"]);
    assert_mentions(&rig.late()?[0], &["beyond"]);
    assert_eq!(rig.counts("step")?.late, 1);
    Ok(())
}
