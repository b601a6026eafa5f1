//! Event-time timers, clock timers and visits.

use forebay::{OnError, Result, Settings, run, seconds, ticks};

use crate::harness::*;

/// Sets a timer for the time that the event's value names.
fn setting() -> Script {
    Script::new(|event, _, ctx| ctx.set_timer(at(event.value)))
}

#[test]
fn timers_fire_once_in_time_order_as_the_watermark_reaches_them() -> Result<()> {
    let mut rig = setting().rig(|keyed| keyed);
    rig.push_all("events", [30, 10, 20, 10, -4].map(|due| event("a", -10, due)))?;
    rig.set_watermark("events", at(20))?;
    let emitted = rig.emitted::<String>("step")?;
    assert_eq!(Vec::from_iter(emitted.iter().map(|line| line.time)), [-4, 10, 20].map(at));
    rig.crash()?;
    rig.set_watermark("events", at(99))?;
    assert_eq!(
        rig.output::<String>("results")?,
        [-4, 10, 20, 30].map(|due| format!("a timer {due}"))
    );
    assert_eq!(rig.key_count("step")?, 0);
    Ok(())
}

#[test]
fn a_named_timer_is_replaced_and_any_timer_can_be_cancelled() -> Result<()> {
    let script = Script::<Count>::new(|event, _, ctx| match event.value {
        0 => {
            ctx.cancel_named_timer("named");
            ctx.cancel_timer(at(7));
        }
        7 => ctx.set_timer(at(7)),
        due => ctx.set_named_timer("named", at(due)),
    });
    let mut rig = script.rig(|keyed| keyed);
    let dues: [(&str, &[i64]); 4] = [
        ("later", &[10, 30]),
        ("sooner", &[40, 20]),
        ("never", &[7, 10, 0]),
        ("back", &[50, 0, 50, 60, 50]),
    ];
    for (key, dues) in dues {
        rig.push_all("events", dues.iter().map(|due| event(key, 0, *due)))?;
    }
    rig.set_watermark("events", at(99))?;
    assert_eq!(
        rig.output::<String>("results")?,
        ["sooner named 20", "later named 30", "back named 50"]
    );
    Ok(())
}

#[test]
fn a_timer_set_at_or_before_the_watermark_fires_also_from_a_timer() -> Result<()> {
    let script = setting().timer(|timer, _, ctx| {
        say(ctx, timer.time.ticks());
        if timer.time > at(48) {
            ctx.set_timer(timer.time - ticks(1));
        }
    });
    for mut rig in [script.rig(|keyed| keyed), script.rig(|keyed| keyed.in_time_order())] {
        rig.set_watermark("events", at(50))?;
        rig.push_all("events", [event("a", 50, 50), event("b", 50, 3)])?;
        rig.set_watermark("events", at(51))?;
        assert!(rig.emitted::<String>("step")?.iter().all(|line| line.time == at(50)));
        assert_eq!(sorted(rig.output::<String>("results")?), ["a 48", "a 49", "a 50", "b 3"]);
    }
    let mut rig = setting().rig(|keyed| keyed);
    rig.set_watermark("events", at(50))?;
    rig.push("events", event("a", 50, 3))?;
    assert_eq!(rig.output::<String>("results")?, ["a timer 3"], "the watermark need not move");
    Ok(())
}

#[test]
fn after_a_restart_or_rescale_timers_of_quiet_keys_fire_once() -> Result<()> {
    for memory in [1 << 30, 16 << 10] {
        let site = Site::with(&Vec::from_iter((1..=300).map(|n| event(&format!("k{n}"), 0, n))));
        let fired_by = |end| sorted((1..=end).map(|n| format!("k{n} timer {n}")));
        for (workers, time) in [(2, 0), (3, 100), (1, 200), (4, 300)] {
            site.add("a.jsonl", &[event("other", time, 9999)]);
            run(site.pausing().workers(workers).memory(memory), setting().job(0, |keyed| keyed))?;
            assert_eq!(site.results(), fired_by(time));
        }
    }
    Ok(())
}

#[test]
fn a_clock_timer_follows_the_clock_alone_across_a_crash() -> Result<()> {
    let script = Script::<Count>::new(|event, _, ctx| match event.value {
        0 => ctx.cancel_clock_timer("ring"),
        wait => {
            let due = ctx.clock() + ticks(wait as u64);
            ctx.set_clock_timer("ring", due);
        }
    });
    let mut rig = script.rig(|keyed| keyed);
    rig.push_all(
        "events",
        [event("a", 0, 5), event("a", 0, 10), event("b", 0, 5), event("b", 0, 0)],
    )?;
    rig.set_watermark("events", at(1000))?;
    rig.advance_clock(ticks(9))?;
    assert!(rig.output::<String>("results")?.is_empty());
    rig.crash()?;
    rig.advance_clock(ticks(1))?;
    assert_eq!(rig.emitted::<String>("step")?[0].time, at(1000), "its output must not be late");
    rig.finish()?;
    assert_eq!(rig.output::<String>("results")?, ["a ring 10"]);
    Ok(())
}

#[test]
fn a_timer_that_fails_is_set_aside_once() -> Result<()> {
    let script = Script::<Count>::new(|_, _, ctx| ctx.set_named_timer("fail", at(5)));
    let script = script.timer(|_, count, ctx| {
        count.set(1);
        ctx.set_timer(at(6));
    });
    let mut rig = script.rig_with(Settings::new().on_error(OnError::Divert), |keyed| keyed);
    rig.push("events", event("a", 0, 0))?;
    rig.set_watermark("events", at(10))?;
    let [row] = &rig.rejected()?[..] else { panic!("not one row") };
    assert_mentions(row, &["bad timer", "\"call\":\"timer\"", "\"key\":\"a\""]);
    assert_eq!(rig.key_count("step")?, 0);
    Ok(())
}

#[test]
fn a_scheduled_visit_reaches_each_stored_key_once() -> Result<()> {
    let script = Script::new(|_, count: &mut Count, _| count.set(0)).visit(|count, ctx| {
        say(ctx, "visit");
        if ctx.key().len() < 4 {
            count.clear();
        }
    });
    for memory in [1 << 30, 8 << 10] {
        let settings = Settings::new().memory(memory).batch_size(64);
        let mut rig = script.rig_with(settings, |keyed| keyed.visit_every(seconds(10)));
        rig.push_all("events", (0..400).map(|n| event(&format!("k{n}"), 0, 0)))?;
        for first in [0, 100] {
            rig.advance_clock(seconds(9))?;
            assert!(rig.output::<String>("results")?.is_empty());
            rig.advance_clock(seconds(1))?;
            let visits = sorted((first..400).map(|n| format!("k{n} visit")));
            assert_eq!(sorted(rig.output::<String>("results")?), visits);
        }
    }
    Ok(())
}

#[test]
fn scheduled_visits_run_in_a_quiet_job_on_all_workers() -> Result<()> {
    let site = Site::with(&Vec::from_iter((0..300).map(|n| event(&format!("k{n}"), 0, 0))));
    let script = Script::new(|_, count: &mut Count, _| count.set(0)).visit(|count, ctx| {
        count.clear();
        say(ctx, "visit");
    });
    let visiting = script.job(0, |keyed| keyed.visit_every(forebay::millis(100)));
    let job = Running::follow(site.settings().batch_size(16), visiting);
    wait_until(|| site.results().len() >= 300);
    job.pause()?;
    assert_eq!(site.results(), sorted((0..300).map(|n| format!("k{n} visit"))));
    Ok(())
}

#[test]
fn a_timer_that_fires_twice_for_one_time_has_a_new_id() -> Result<()> {
    let mut rig = setting().rig(|keyed| keyed.in_time_order());
    rig.push_all("events", [event("a", 5, 5), event("a", 5, 5)])?;
    rig.set_watermark("events", at(9))?;
    let fired = rig.emitted::<String>("step")?;
    assert_eq!(fired.len(), 2);
    assert_ne!(fired[0].id, fired[1].id);
    Ok(())
}
