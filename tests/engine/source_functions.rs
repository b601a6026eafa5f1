//! Source functions, the distribute flag, ids and lineage.

use std::collections::BTreeSet;

use forebay::testing::Rig;
use forebay::{Context, Error, ErrorKind, Handler, Id, Job, OnError, Result, Settings, run, ticks};

use crate::harness::*;

#[test]
fn an_undistributed_event_moves_the_mark_and_counts_as_filtered_never_as_late() -> Result<()> {
    let mut rig = Rig::new(|job| {
        job.read::<Event>("events", job.input())
            .distribute_if("wanted", |event| event.value == 1)
            .event_time(|event| at(event.time), ticks(0))
            .write("results", job.output());
        Ok(())
    })?;
    rig.push_all(
        "events",
        [event("a", 1, 1), event("a", 9, 0), event("a", 2, 0), event("a", 8, 1)],
    )?;
    let flags = Vec::from_iter(rig.emitted::<Event>("wanted")?.iter().map(|one| one.distribute));
    assert_eq!(flags, [true, false, false, true]);
    assert_eq!(rig.output::<Event>("results")?, [event("a", 1, 1)]);
    let counts = rig.counts("events")?;
    assert_eq!((counts.read, counts.published, counts.filtered, counts.late), (4, 1, 2, 1));
    Ok(())
}

#[test]
fn an_undistributed_event_takes_its_place_in_ids() -> Result<()> {
    let ids = |distribute: bool| -> Result<Vec<Id>> {
        let mut rig = Rig::new(move |job| {
            let pairs = job.read::<i64>("numbers", job.input()).apply("pair", move |n, out| {
                if distribute {
                    out.emit(n)
                } else {
                    out.emit_undistributed(n)
                }
                out.emit(n + 1);
                Ok(())
            });
            pairs.write("results", job.output());
            Ok(())
        })?;
        rig.push("numbers", 1)?;
        assert_eq!(rig.output::<i64>("results")?.len(), 1 + usize::from(distribute));
        Ok(rig.emitted::<i64>("pair")?.iter().map(|one| one.id).collect())
    };
    assert_eq!(ids(false)?, ids(true)?);
    Ok(())
}

#[test]
fn the_distribute_flag_in_a_transform_stops_the_job_even_when_diverting() -> Result<()> {
    let script = Script::<Count>::new(|event, _, ctx| ctx.emit_undistributed(event.key));
    let mut rig = script.rig_with(Settings::new().on_error(OnError::Divert), |keyed| keyed);
    let pushed = rig.push("events", event("a", 0, 0));
    assert_fails(pushed, ErrorKind::Usage, &["\"step\"", "only a source function"]);
    Ok(())
}

/// Gives each record the sum of its partition's values so far, and passes only the even sums.
struct RunningSum;

impl Handler<u32, Event> for RunningSum {
    type State = Count;
    type Output = Event;

    fn on_event(
        &mut self,
        event: Event,
        sum: &mut Count,
        ctx: &mut Context<u32, Event>,
    ) -> Result<()> {
        *sum.or_default() += event.value;
        let summed = Event { value: *sum.or_default(), ..event };
        match event.value {
            FAIL => return Err(Error::new("bad value")),
            _ if summed.value % 2 == 0 => ctx.emit(summed),
            _ => ctx.emit_undistributed(summed),
        }
        Ok(())
    }
}

#[test]
fn a_source_function_has_state_per_partition_and_every_record_is_accounted_for() -> Result<()> {
    let (site, mut expected, mut late, mut filtered) = (Site::new(), Vec::new(), 0, 0);
    for (seed, file) in [(1, "a.jsonl"), (2, "b.jsonl"), (3, "c.jsonl")] {
        let mut events = random_events(seed, 600, 4, 12);
        events.iter_mut().skip(7).step_by(50).for_each(|event| event.value = FAIL);
        site.add(file, &events);
        let (mut sum, mut mark) = (0, i64::MIN);
        for event in events.into_iter().filter(|event| event.value != FAIL) {
            sum += event.value;
            let time = event.time;
            match (sum % 2 == 0, time >= mark) {
                (false, _) => filtered += 1,
                (true, false) => late += 1,
                (true, true) => expected.push(Event { value: sum, ..event }),
            }
            mark = mark.max(time - 5);
        }
    }
    for (workers, batch) in [(1, 4000), (2, 50), (3, 200)] {
        site.reset();
        let settings = site.settings().workers(workers).batch_size(batch).on_error(OnError::Divert);
        let summary = run(settings, |job| {
            job.read::<Event>("events", job.input())
                .process_source("sums", RunningSum)
                .event_time(|event| at(event.time), ticks(5))
                .write("results", job.output());
            Ok(())
        })?;
        assert_eq!(sorted(site.rows::<Event>("out/results")), sorted(expected.clone()));
        let c = summary.counts("events").unwrap();
        let counts = [c.read, c.published, c.filtered, c.late, c.rejected];
        assert_eq!(counts, [1800, expected.len() as u64, filtered, late, 36]);
        let aside = ["out/late", "out/rejected"].map(|f| site.rows::<serde_json::Value>(f).len());
        assert_eq!(aside, [late as usize, 36]);
    }
    Ok(())
}

/// Tells the id of every event, timer and visit.
fn identified(job: &Job) -> Result<()> {
    let script = Script::<Count>::new(|event, _, ctx| {
        ctx.set_timer(at(event.time + 40));
        say(ctx, event.value);
    });
    keyed(timed(job, 10).flat_map("twice", |event| [event.clone(), event]))
        .in_time_order()
        .visit_at_end()
        .process("step", script)
        .apply("ids", |line, out| {
            out.emit(format!("{} {line}", out.id()));
            Ok(())
        })
        .write("results", job.output());
    Ok(())
}

#[test]
fn ids_are_distinct_and_the_same_across_worker_counts_and_restarts() -> Result<()> {
    let events = random_events(1, 400, 9, 10);
    let (whole, parts) = (Site::with(&events), Site::new());
    run(whole.settings().workers(1), identified)?;
    for (part, workers) in events.chunks(150).zip([3, 1, 2]) {
        parts.add("a.jsonl", part);
        run(parts.pausing().workers(workers).batch_size(30), identified)?;
    }
    run(parts.settings(), identified)?;
    let lines = whole.results();
    assert_eq!(parts.results(), lines);
    let ids = BTreeSet::from_iter(lines.iter().map(|line| line.split(' ').next()));
    assert!(ids.len() == lines.len() && ids.len() > 800);
    Ok(())
}

#[test]
fn lineage_leads_to_the_source_record_and_is_the_same_on_replay() -> Result<()> {
    let mut rig = Rig::new(identified)?;
    rig.push_all("events", [event("a", 0, 0), event("b", 100, 0)])?;
    let (twice, step) = (rig.emitted::<Event>("twice")?, rig.emitted::<String>("step")?);
    let positions = Vec::from_iter(step.iter().map(|one| one.id.position()));
    assert_eq!(positions, [Some(1), Some(1), None], "two events, and then a timer");
    assert_eq!([step[0].parent, step[1].parent], [twice[0].id, twice[1].id]);
    assert!(step[0].id.shares_origin(&twice[1].id) && !step[0].id.shares_origin(&twice[2].id));
    rig.crash()?;
    assert_eq!(rig.emitted::<String>("step")?, step);
    Ok(())
}
