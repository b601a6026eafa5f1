//! Each kind of step, in its row and batch forms.

use std::sync::{Arc, Mutex};

use forebay::testing::{HandlerRig, Rig};
use forebay::{
    Batch, Error, ErrorKind, Handler, Job, OnError, Output, Result, Settings, Time, Transform,
    ValueState, WorkerInfo, run, ticks,
};

use crate::harness::*;

fn diverting() -> Settings {
    Settings::new().on_error(OnError::Divert)
}

#[test]
fn stateless_steps_match_iterators() -> Result<()> {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let (events, log) = (random_events(1, 500, 9, 0), seen.clone());
    let site = Site::with(&events);
    run(site.settings(), move |job| {
        let log = log.clone();
        let (even, odd) = timed(job, 0)
            .map("value", |event| event.value)
            .filter("no threes", |n| n % 3 != 0)
            .inspect("look", move |n| log.lock().unwrap().push(*n))
            .split("parity", |n| n % 2 == 0);
        let (odd, copy) = odd.fork("copy");
        copy.write("odd", job.output());
        let negated = odd.map_batch("negate", |all| Ok(all.iter().map(|n| -n).collect()));
        even.flat_map("twice", |n| [n, n]).union("both", negated).write("results", job.output());
        Ok(())
    })?;
    let kept: Vec<i64> = (0..500).filter(|n| n % 3 != 0).collect();
    let both = kept.iter().flat_map(|&n| if n % 2 == 0 { vec![n, n] } else { vec![-n] });
    assert_eq!(sorted(site.rows::<i64>("out/results")), sorted(both));
    assert_eq!(
        sorted(site.rows::<i64>("out/odd")),
        sorted(kept.iter().copied().filter(|n| n % 2 == 1))
    );
    assert_eq!(sorted(seen.lock().unwrap().clone()), kept);
    Ok(())
}

#[test]
fn a_stateful_map_may_drop_its_state() -> Result<()> {
    let mut rig = Rig::new(|job| {
        let sums = keyed(timed(job, 0)).stateful_map("sum", |key, event, sum: &mut Count| {
            *sum.or_default() += event.value;
            let total = if event.value == 0 { sum.take() } else { sum.get().copied() };
            format!("{key} {}", total.unwrap())
        });
        sums.write("results", job.output());
        Ok(())
    })?;
    rig.push_all(
        "events",
        [event("a", 0, 2), event("b", 0, 5), event("a", 0, 3), event("a", 0, 0)],
    )?;
    assert_eq!(rig.key_count("sum")?, 1);
    rig.push("events", event("a", 0, 1))?;
    assert_eq!(rig.output::<String>("results")?, ["a 2", "b 5", "a 5", "a 5", "a 1"]);
    Ok(())
}

#[test]
fn the_first_keyed_step_sees_a_partition_in_order_whatever_the_workers_and_batches() -> Result<()> {
    let events = random_events(2, 2000, 7, 0);
    let script = Script::new(|event, last: &mut Count, ctx| {
        say(ctx, format_args!("{} after {:?}", event.value, last.get()));
        last.set(event.value);
    });
    let mut last = std::collections::HashMap::new();
    let lines = events
        .iter()
        .map(|e| format!("{} {} after {:?}", e.key, e.value, last.insert(&e.key, e.value)));
    let expected = sorted(lines);
    for (workers, batch) in [(1, 5000), (2, 40), (3, 300)] {
        let site = Site::with(&events);
        run(site.settings().workers(workers).batch_size(batch), script.job(0, |keyed| keyed))?;
        assert_eq!(site.results(), expected, "{workers} workers");
    }
    Ok(())
}

#[test]
fn a_local_key_on_one_partition_keeps_its_state_across_worker_counts() -> Result<()> {
    let (events, site) = (random_events(3, 900, 20, 0), Site::new());
    for (part, workers) in events.chunks(300).zip([1, 3, 2]) {
        site.add("a.jsonl", part);
        run(site.pausing().workers(workers).batch_size(32), |job| {
            let local = timed(job, 0).key_local(|event| event.key.clone());
            local.process("step", counting()).write("results", job.output());
            Ok(())
        })?;
    }
    assert_eq!(site.results(), running_counts(&events));
    Ok(())
}

#[test]
fn a_local_key_refines_the_last_key_on_the_same_thread() -> Result<()> {
    let events = random_events(4, 400, 10, 0);
    let site = Site::with(&events);
    let thread = || format!("{:?}", std::thread::current().id());
    run(site.settings(), move |job| {
        keyed(timed(job, 0))
            .stateful_map("tag", move |_, event, _: &mut Count| Event {
                key: format!("{}@{}", event.key, thread()),
                ..event
            })
            .key_local(|event| {
                format!("{}/{}", event.key.split('@').next().unwrap(), event.value % 2)
            })
            .apply("count", move |event, count: &mut Count, ctx: &mut Ctx| {
                assert!(event.key.ends_with(&thread()));
                *count.or_default() += 1;
                say(ctx, count.get().unwrap());
                Ok(())
            })
            .write("results", job.output());
        Ok(())
    })?;
    let refined = events.iter().map(|e| event(&format!("{}/{}", e.key, e.value % 2), 0, 0));
    assert_eq!(site.results(), running_counts(&Vec::from_iter(refined)));
    Ok(())
}

/// Counts in batches, and tells the size of each.
#[derive(Clone)]
struct InBatches;

impl Handler<String, Event> for InBatches {
    type State = Count;
    type Output = String;

    fn on_event(&mut self, _: Event, _: &mut Count, _: &mut Ctx) -> Result<()> {
        Err(Error::new("the batch form replaces this one"))
    }

    fn on_batch(&mut self, batch: &mut Batch<String, Event, Count, String>) -> Result<()> {
        let size = batch.events().len();
        while let Some((event, count, mut ctx)) = batch.take() {
            *count.or_default() += 1;
            say(&mut ctx, format_args!("{} of {size}", count.get().unwrap()));
            if event.value == FAIL {
                return Err(Error::new("bad value"));
            }
        }
        Ok(())
    }
}

#[test]
fn a_batch_binds_each_event_to_its_key_and_is_retried_singly_if_it_fails() -> Result<()> {
    let mut rig =
        HandlerRig::with(diverting(), |e: &Event| e.key.clone(), |keyed| keyed, || InBatches)?;
    rig.push_all("input", [event("a", 0, 0), event("b", 0, 0), event("a", 0, 0)])?;
    assert_eq!(rig.output()?, ["a 1 of 3", "b 1 of 3", "a 2 of 3"]);
    rig.push_all(
        "input",
        [event("a", 0, 0), event("a", 0, 0), event("b", 0, FAIL), event("b", 0, 0)],
    )?;
    assert_eq!(rig.output()?, ["a 3 of 1", "a 4 of 1", "b 2 of 1"]);
    assert_eq!(rig.rejected()?.len(), 1);
    Ok(())
}

#[test]
fn a_failed_batch_map_loses_only_the_bad_event() -> Result<()> {
    let mut rig = Rig::with_settings(diverting(), |job| {
        let halve = |n: i64| if n % 2 == 0 { Ok(n / 2) } else { Err(Error::new("odd")) };
        job.read::<i64>("numbers", job.input())
            .map_batch("halve", move |all| all.into_iter().map(halve).collect())
            .write("results", job.output());
        Ok(())
    })?;
    rig.push_all("numbers", [2, 3, 8])?;
    assert_eq!(rig.output::<i64>("results")?, [1, 4]);
    let counts = rig.counts("numbers")?;
    assert_eq!((counts.read, counts.published, counts.rejected), (3, 2, 1));
    Ok(())
}

#[derive(Clone, Default)]
struct Hooks(Arc<Mutex<Vec<String>>>, usize);

impl Hooks {
    fn opened(&mut self, kind: &str, worker: &WorkerInfo) -> Result<()> {
        self.1 = worker.index;
        self.log(format!("open {kind} {} of {}", worker.index, worker.count))
    }

    fn log(&self, line: String) -> Result<()> {
        self.0.lock().unwrap().push(line);
        Ok(())
    }
}

impl Transform<Event> for Hooks {
    type Output = Event;

    fn on_event(&mut self, event: Event, out: &mut Output<Event>) -> Result<()> {
        out.emit(event);
        Ok(())
    }

    fn open(&mut self, worker: &WorkerInfo) -> Result<()> {
        self.opened("transform", worker)
    }

    fn close(&mut self) -> Result<()> {
        self.log(format!("close transform {}", self.1))
    }
}

impl Handler<String, Event> for Hooks {
    type State = Count;
    type Output = String;

    fn on_event(&mut self, _: Event, _: &mut Count, _: &mut Ctx) -> Result<()> {
        self.log("event".into())
    }

    fn open(&mut self, worker: &WorkerInfo) -> Result<()> {
        self.opened("handler", worker)
    }

    fn close(&mut self) -> Result<()> {
        self.log(format!("close handler {}", self.1))
    }
}

#[test]
fn hooks_run_once_on_each_worker_around_all_events() -> Result<()> {
    let (site, hooks) = (Site::with(&[event("a", 0, 0)]), Hooks::default());
    let log = hooks.0.clone();
    run(site.settings(), move |job| {
        let events = timed(job, 0).transform("pass", hooks.clone());
        keyed(events).process("step", hooks.clone()).write("results", job.output());
        Ok(())
    })?;
    let log = log.lock().unwrap();
    let each = ["handler 0", "handler 1", "transform 0", "transform 1"];
    assert_eq!(sorted(log[..4].to_vec()), each.map(|hook| format!("open {hook} of 2")));
    assert_eq!(log[4], "event");
    assert_eq!(sorted(log[5..].to_vec()), each.map(|hook| format!("close {hook}")));
    Ok(())
}

#[test]
fn mistakes_in_a_description_are_refused_by_name() {
    let refuses = |describe: fn(&Job), parts: &[&str]| {
        let rig = Rig::new(move |job| {
            describe(job);
            Ok(())
        });
        assert_fails(rig, ErrorKind::Usage, parts);
    };
    refuses(|job| timed(job, 0).write("events", job.output()), &["two steps", "\"events\""]);
    refuses(|job| timed(job, 0).write("$late", job.output()), &["$late", "reserved"]);
    refuses(
        |job| drop(timed(job, 0).distribute_if("flag", |_| true)),
        &["flag", "before event_time"],
    );
}

#[test]
fn what_is_emitted_may_read_its_context() -> Result<()> {
    let mut rig = Rig::new(|job| {
        let both = keyed(timed(job, 0)).apply("both", |_, _: &mut ValueState<u8>, ctx| {
            ctx.emit((ctx.key().clone(), ctx.time()));
            ctx.emit_at(ctx.time() + ticks(1), (ctx.key().clone(), ctx.time()));
            Ok(())
        });
        both.write("results", job.output());
        Ok(())
    })?;
    rig.push("events", event("a", 7, 0))?;
    assert_eq!(
        rig.output::<(String, Time)>("results")?,
        [("a".into(), at(7)), ("a".into(), at(7))]
    );
    Ok(())
}
