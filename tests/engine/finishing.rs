//! The end of input: its order, its cut-off, and a finished job that is run again.

use forebay::testing::Rig;
use forebay::{ErrorKind, ExistingOutput, Outcome, Result, run, ticks};

use crate::harness::*;

#[test]
fn buffers_drain_then_visits_run_then_timers_of_both_kinds_fire() -> Result<()> {
    let script = Script::<Count>::new(|event, _, ctx| {
        say(ctx, event.time);
        ctx.set_timer(at(event.value));
        ctx.set_clock_timer("clock", at(777));
    });
    let script = script.visit(|_, ctx| {
        let time = ctx.time().ticks();
        say(ctx, format_args!("visit at {time}"));
    });
    let mut rig = script.rig(|keyed| keyed.in_time_order().visit_at_end());
    rig.push_all("events", [event("a", 20, 90), event("a", 10, 15)])?;
    rig.finish()?;
    let expected = ["a 10", "a timer 15", "a 20", "a visit at 20", "a timer 90", "a clock 777"];
    assert_eq!(rig.output::<String>("results")?, expected);
    Ok(())
}

#[test]
fn a_later_step_finishes_after_all_that_an_earlier_one_emits() -> Result<()> {
    let mut rig = Rig::new(|job| {
        let timers = Script::<Count>::new(|event, _, ctx| ctx.set_timer(at(event.value)));
        let lines = keyed(timed(job, 0)).visit_at_end().process("first", timers);
        keyed(lines.map("gather", |_| event("all", 0, 0)))
            .in_time_order()
            .visit_at_end()
            .process("second", counting())
            .write("results", job.output());
        Ok(())
    })?;
    rig.push_all("events", [event("a", 1, 500), event("b", 2, 900)])?;
    rig.finish()?;
    assert_eq!(
        rig.output::<String>("results")?,
        ["all 1", "all 2", "all 3", "all 4", "all total 4"]
    );
    Ok(())
}

#[test]
fn a_timer_that_keeps_setting_itself_is_cut_off_after_the_last_pending_deadline() -> Result<()> {
    let script = Script::<Count>::new(|event, _, ctx| ctx.set_timer(at(event.value)));
    let script = script.timer(|timer, _, ctx| {
        say(ctx, timer.time.ticks());
        ctx.set_timer(timer.time + ticks(10));
    });
    for workers in [1, 3] {
        let site = Site::with(&[event("a", 0, 10), event("b", 0, 35), event("c", 0, 25)]);
        let summary = run(site.settings().workers(workers), script.job(0, |keyed| keyed))?;
        assert_eq!(site.results(), ["a 10", "a 20", "a 30", "b 35", "c 25", "c 35"]);
        assert_eq!(summary.counts("step").unwrap().timers_cut_off, 3);
        assert_mentions(summary, &["3 repeating timers cut off"]);
    }
    Ok(())
}

#[test]
fn a_clock_timer_that_keeps_setting_itself_is_cut_off() -> Result<()> {
    let script = Script::<Count>::new(|event, _, ctx| ctx.set_clock_timer("tick", at(event.value)));
    let script = script.timer(|timer, _, ctx| {
        say(ctx, timer.time.ticks());
        let next = ctx.clock() + ticks(10);
        ctx.set_clock_timer("tick", next);
    });
    let mut rig = script.rig(|keyed| keyed);
    rig.push_all("events", [event("a", 0, 10), event("b", 0, 25)])?;
    rig.finish()?;
    assert_eq!(rig.output::<String>("results")?, ["a 10", "a 20", "b 25"]);
    assert_eq!(rig.counts("step")?.timers_cut_off, 2);
    Ok(())
}

#[test]
fn a_pause_leaves_visits_and_timers_for_the_run_that_finishes() -> Result<()> {
    let (site, job) =
        (Site::with(&[event("a", 1, 0)]), counting().job(0, |keyed| keyed.visit_at_end()));
    assert_eq!(run(site.pausing(), job)?.outcome(), Outcome::Paused);
    assert_eq!(site.results(), ["a 1"]);
    site.add("a.jsonl", &[event("a", 2, 0)]);
    let summary = run(site.settings(), job)?;
    assert_eq!((summary.outcome(), summary.counts("events").unwrap().read), (Outcome::Finished, 2));
    assert_eq!(site.results(), ["a 1", "a 2", "a total 2"]);
    Ok(())
}

#[test]
fn a_finished_job_run_again_adds_nothing_and_says_so() -> Result<()> {
    let (site, job) =
        (Site::with(&[event("a", 1, 0)]), counting().job(0, |keyed| keyed.visit_at_end()));
    run(site.settings(), job)?;
    let before = site.files("out");
    let summary = run(site.settings().workers(1), job)?;
    assert_eq!(summary.outcome(), Outcome::AlreadyFinished);
    assert_mentions(summary, &["already finished", "1 read"]);
    assert_eq!(site.files("out"), before);
    Ok(())
}

#[test]
fn a_finished_job_whose_input_has_grown_says_how_to_go_on_and_that_works() -> Result<()> {
    for file in ["a.jsonl", "new.jsonl"] {
        let (site, job) =
            (Site::with(&[event("a", 1, 0)]), counting().job(0, |keyed| keyed.visit_at_end()));
        run(site.settings(), job)?;
        site.add(file, &[event("a", 2, 0)]);
        let advice =
            ["grown", "--restore before-finish --existing-output replace", "--at-end pause"];
        assert_fails(run(site.settings(), job), ErrorKind::Input, &advice);
        run(
            site.settings().restore("before-finish").existing_output(ExistingOutput::Replace),
            job,
        )?;
        assert_eq!(site.results(), ["a 1", "a 2", "a total 2"]);
    }
    Ok(())
}

#[test]
fn an_empty_input_finishes() -> Result<()> {
    let site = Site::with(&[]);
    let summary =
        run(site.settings(), counting().job(0, |keyed| keyed.in_time_order().visit_at_end()))?;
    assert_eq!((summary.outcome(), site.results().len()), (Outcome::Finished, 0));
    Ok(())
}
