//! Marks, lateness and the watermark of finite input.

use forebay::testing::Rig;
use forebay::{ErrorKind, Job, Result, Value, Watermark, millis, run, ticks};

use crate::harness::*;

fn passing(job: &Job) -> Result<()> {
    timed(job, 10).write("results", job.output());
    Ok(())
}

fn times(site: &Site) -> Vec<i64> {
    sorted(site.rows::<Event>("out/results").iter().map(|event| event.time))
}

fn at_times(times: &[i64]) -> Vec<Event> {
    times.iter().map(|time| event("a", *time, 0)).collect()
}

#[test]
fn an_event_is_late_only_below_its_own_partitions_mark() -> Result<()> {
    for (workers, batch) in [(1, 1), (2, 1), (2, 1000)] {
        let site = Site::with(&at_times(&[100, 90, 89, 300]));
        site.add("b.jsonl", &at_times(&[-500, -511, 5, 1000]));
        run(site.settings().workers(workers).batch_size(batch), passing)?;
        assert_eq!(times(&site), [-500, 5, 90, 100, 300, 1000]);
        let late = site.rows::<serde_json::Value>("out/late");
        let late = late.iter().map(|row| (row["event"]["time"].as_i64(), row["position"].as_i64()));
        assert_eq!(sorted(late), [(Some(-511), Some(2)), (Some(89), Some(3))]);
    }
    Ok(())
}

#[test]
fn after_a_restart_an_old_event_is_as_late_as_without_it() -> Result<()> {
    let site = Site::with(&at_times(&[100]));
    run(site.pausing(), passing)?;
    site.add("a.jsonl", &at_times(&[89, 90]));
    assert_eq!(run(site.pausing().workers(1), passing)?.counts("events").unwrap().late, 1);
    assert_eq!(times(&site), [90, 100]);
    Ok(())
}

#[test]
fn the_watermark_does_not_go_back_when_the_delay_grows() -> Result<()> {
    let site = Site::with(&at_times(&[100]));
    run(site.pausing(), passing)?;
    site.add("a.jsonl", &at_times(&[89, 200, 95]));
    run(site.pausing().delay(ticks(1000)), passing)?;
    assert_eq!(times(&site), [95, 100, 200]);
    Ok(())
}

#[test]
fn a_job_can_take_the_late_stream() -> Result<()> {
    let mut rig = Rig::new(|job| {
        let events = job.read::<Event>("events", job.input());
        let (on_time, late) = events.event_time_with_late(|event| at(event.time), ticks(0));
        on_time.write("results", job.output());
        keyed(late).in_time_order().process("step", counting()).write("stragglers", job.output());
        Ok(())
    })?;
    rig.push_all("events", at_times(&[5, 4, 5, 1]))?;
    assert_eq!(rig.output::<Event>("results")?, at_times(&[5, 5]));
    assert_eq!(rig.output::<String>("stragglers")?, ["a 1", "a 2"]);
    assert_eq!((rig.late()?.len(), rig.counts("events")?.late), (0, 2));
    Ok(())
}

#[test]
fn a_custom_rule_moves_the_mark_and_never_back() -> Result<()> {
    let mut rig = Rig::new(|job| {
        let rule = Watermark::rule(|e: &Event, _| (e.key == "mark").then(|| at(e.value)));
        let events = job.read("events", job.input()).event_time(|e: &Event| at(e.time), rule);
        events.map("time", |event| event.time).write("results", job.output());
        Ok(())
    })?;
    let events = [
        ("a", 900, 0),
        ("a", 1, 0),
        ("mark", 60, 50),
        ("mark", 61, 20),
        ("a", 49, 0),
        ("a", 50, 0),
    ];
    rig.push_all("events", events.map(|(key, time, value)| event(key, time, value)))?;
    assert_eq!(rig.output::<i64>("results")?, [900, 1, 60, 61, 50]);
    Ok(())
}

#[test]
fn event_time_can_come_from_a_named_field() {
    let site = Site::new();
    site.append("a.csv", "when,n\n1970-01-01T00:00:02Z,1\n1000,2\n3000,3\nsoon,4\n");
    let ran = run(site.settings().batch_size(1).commit_every(millis(0)), |job| {
        job.read::<Value>("rows", job.input())
            .event_time_field("when", ticks(0))
            .write("results", job.output());
        Ok(())
    });
    assert_fails(ran, ErrorKind::Input, &["a.csv:5", "field \"when\"", "soon"]);
    let diverted = run(site.settings().on_error(forebay::OnError::Divert), |job| {
        job.read::<Value>("rows", job.input())
            .event_time_field("when", ticks(0))
            .write("results", job.output());
        Ok(())
    });
    let counts = diverted.unwrap().counts("rows").unwrap();
    assert_eq!((counts.published, counts.late, counts.rejected), (2, 1, 1));
}

#[test]
fn the_summary_names_a_delay_that_keeps_every_record() -> Result<()> {
    let site = Site::with(&random_events(1, 500, 3, 60));
    let needed = run(site.settings(), passing)?.counts("events").unwrap().needed_delay.unwrap();
    for (delay, any_late) in [(needed, false), (needed - ticks(1), true)] {
        site.reset();
        assert_eq!(
            run(site.settings().delay(delay), passing)?.counts("events").unwrap().late > 0,
            any_late
        );
    }
    Ok(())
}

#[test]
fn files_are_read_in_step_so_that_the_watermark_moves_and_none_is_overtaken() -> Result<()> {
    let site = Site::new();
    site.add("a.jsonl", &at_times(&Vec::from_iter(2000..3000)));
    site.add("b.jsonl", &at_times(&Vec::from_iter((0..2000).step_by(2))));
    site.add("c.jsonl", &at_times(&Vec::from_iter((1..2000).step_by(2))));
    let script = Script::<Count>::new(|event, _, ctx| {
        let ahead = event.time.saturating_sub(ctx.watermark().ticks());
        say(ctx, event.time < 300 || (0..300).contains(&ahead));
    });
    run(site.settings().batch_size(16), script.job(0, |keyed| keyed))?;
    let wrong = site.results().iter().filter(|line| *line != "a true").count();
    assert_eq!((site.results().len(), wrong), (3000, 1), "only a.jsonl's first event is far ahead");
    Ok(())
}

#[test]
fn a_union_waits_for_its_slower_side() -> Result<()> {
    let mut rig = Rig::new(|job| {
        let both = timed(job, 0).union("both", job.read("other", job.input()));
        keyed(both).in_time_order().process("step", counting()).write("results", job.output());
        Ok(())
    })?;
    rig.push_all("events", at_times(&[1, 2, 50]))?;
    assert!(rig.output::<String>("results")?.is_empty());
    rig.set_watermark("other", at(2))?;
    assert_eq!(rig.output::<String>("results")?, ["a 1"]);
    Ok(())
}

#[test]
fn a_log_that_arrives_a_night_late_is_late_and_no_session_is_reported_twice() -> Result<()> {
    let site = Site::with(&[event("ann", 10, 0), event("ann", 20, 0), event("bob", 500, 0)]);
    run(site.pausing(), sessions().job(0, |keyed| keyed.in_time_order()))?;
    assert_eq!(site.results(), ["ann session of 2"]);
    site.add("b.jsonl", &[event("ann", 15, 0), event("ann", 25, 0), event("bob", 510, 0)]);
    let summary = run(site.settings(), sessions().job(0, |keyed| keyed.in_time_order()))?;
    assert_eq!(site.results(), ["ann session of 2", "bob session of 2"]);
    assert_eq!(summary.counts("events").unwrap().late, 2);
    Ok(())
}

#[test]
fn an_allowance_lets_a_late_file_in() -> Result<()> {
    let job = |job: &Job| {
        let watermark = Watermark::delay(ticks(0)).late_files(ticks(100));
        let events = job.read("events", job.input()).event_time(|e: &Event| at(e.time), watermark);
        events.write("results", job.output());
        Ok(())
    };
    for (workers, batch) in [(1, 1), (2, 1000)] {
        let site = Site::with(&at_times(&[10, 490, 495, 500]));
        run(site.pausing().workers(workers).batch_size(batch), job)?;
        site.add("b.jsonl", &at_times(&[399, 400]));
        run(site.pausing(), job)?;
        assert_eq!(times(&site), [10, 400, 490, 495, 500]);
    }
    Ok(())
}
