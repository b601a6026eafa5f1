//! A new version of a job on its old state.

use forebay::{
    Error, ErrorKind, ExpiringMap, Job, ListState, MapState, Result, State, ValueState, run,
};
use serde::{Deserialize, Serialize};

use crate::harness::*;

type Version = fn(&Job);

fn resume(site: &Site, events: &[Event], version: Version) -> Result<()> {
    resume_with(site, 1 << 30, events, version)
}

fn resume_with(site: &Site, memory: usize, events: &[Event], version: Version) -> Result<()> {
    site.add("a.jsonl", events);
    let described = move |job: &Job| {
        version(job);
        Ok(())
    };
    run(site.pausing().memory(memory), described).map(drop)
}

#[track_caller]
fn assert_refused(site: &Site, version: Version, parts: &[&str]) {
    let before = site.files("");
    assert_fails(resume(site, &[], version), ErrorKind::State, parts);
    assert!(site.files("") == before, "the refusal changed a file");
}

fn one_step<S: State>(job: &Job, name: &str, script: Script<S>) {
    keyed(timed(job, 0)).process(name, script).write("results", job.output());
}

/// A site where the step `count` has seen the key `a` once.
fn counted_once() -> Result<Site> {
    let site = Site::new();
    resume(&site, &[event("a", 1, 0)], |job| one_step(job, "count", counting()))?;
    Ok(site)
}

#[test]
fn a_field_is_added_to_the_states_type_and_old_state_opens() -> Result<()> {
    #[derive(Clone, Serialize, Deserialize)]
    struct Wider {
        note: Option<String>,
        value: i64,
        key: String,
        time: i64,
        #[serde(default)]
        tags: Vec<String>,
    }
    #[derive(Clone, Serialize, Deserialize)]
    struct Demanding {
        key: String,
        time: i64,
        value: i64,
        price: i64,
    }
    let site = Site::new();
    resume(&site, &[event("a", 1, 7)], |job| {
        one_step(
            job,
            "last",
            Script::new(|event, last: &mut ValueState<Event>, _| last.set(event)),
        );
    })?;
    let demanding: Version =
        |job| one_step(job, "last", Script::<ValueState<Demanding>>::new(|_, _, _| {}));
    assert_refused(&site, demanding, &["\"last\"", "price", "job.migrate"]);
    resume(&site, &[event("a", 2, 0)], |job| {
        let script = Script::new(|_, last: &mut ValueState<Wider>, ctx| {
            let Wider { note, value, tags, .. } = last.get().unwrap();
            say(ctx, format_args!("{value} {note:?} {tags:?}"));
        });
        one_step(job, "last", script);
    })?;
    assert_eq!(site.results(), ["a 7 None []"]);
    Ok(())
}

#[test]
fn steps_are_added_and_moved_and_each_keeps_its_own_state() -> Result<()> {
    fn in_order(job: &Job, names: &[&str]) {
        let mut events = timed(job, 0).map("start", |event| Event { value: 0, ..event });
        for name in names {
            events = keyed(events).stateful_map(name, |_, event, count: &mut Count| {
                *count.or_default() += 1;
                Event { value: event.value * 10 + *count.or_default(), ..event }
            });
        }
        events.map("digits", |event| event.value.to_string()).write("results", job.output());
    }
    let site = counted_once()?;
    resume(&site, &[event("a", 2, 0)], |job| in_order(job, &["new", "count"]))?;
    resume(&site, &[event("a", 3, 0)], |job| in_order(job, &["count", "newer", "new"]))?;
    assert_eq!(site.results(), ["12", "312", "a 1"]);
    Ok(())
}

#[test]
fn a_renamed_step_is_refused_until_the_job_says_so() -> Result<()> {
    let site = counted_once()?;
    let parts = ["\"count\"", "rename_step", "drop_step", "Nothing was changed"];
    assert_refused(&site, |job| one_step(job, "tally", counting()), &parts);
    for time in [2, 3] {
        resume(&site, &[event("a", time, 0)], |job| {
            job.rename_step("count", "tally");
            one_step(job, "tally", counting());
        })?;
    }
    assert_eq!(site.results(), ["a 1", "a 2", "a 3"]);
    Ok(())
}

#[test]
fn state_with_no_step_is_reported_and_dropped_only_on_request() -> Result<()> {
    fn without(job: &Job) {
        timed(job, 0).map("key", |event| event.key).write("results", job.output());
    }
    let site = counted_once()?;
    assert_refused(&site, without, &["\"count\"", "stored state", "drop_step"]);
    resume(&site, &[], |job| {
        job.drop_step("count");
        without(job);
    })?;
    resume(&site, &[event("a", 2, 0)], |job| one_step(job, "count", counting()))?;
    assert_eq!(site.results(), ["a 1", "a 1"]);
    Ok(())
}

#[test]
fn a_renamed_source_does_not_read_its_input_again() -> Result<()> {
    fn renamed(job: &Job) {
        keyed(job.read("clicks", job.input()))
            .process("count", counting())
            .write("results", job.output());
    }
    let site = counted_once()?;
    assert_refused(&site, renamed, &["\"events\"", "positions", "rename_step"]);
    resume(&site, &[], |job| {
        job.rename_step("events", "clicks");
        renamed(job);
    })?;
    assert_eq!(site.results(), ["a 1"]);
    Ok(())
}

#[test]
fn changes_that_would_misread_state_are_refused_before_anything_is_written() -> Result<()> {
    fn idle<S: State>(job: &Job) {
        one_step(job, "count", Script::<S>::new(|_, _, _| {}));
    }
    let site = counted_once()?;
    assert_refused(&site, idle::<ValueState<Event>>, &["\"count\"", "does not fit", "job.migrate"]);
    assert_refused(
        &site,
        idle::<ListState<i64>>,
        &["stored as a value and is now a list", "drop_state"],
    );
    assert_refused(&site, idle::<ValueState<Vec<u8>, forebay::codec::Raw>>, &["codec was native"]);
    let by_number: Version = |job| {
        let counts = timed(job, 0).key_by(|event| event.value);
        counts.stateful_map("count", |_, _, _: &mut Count| 0).write("results", job.output());
    };
    assert_refused(&site, by_number, &["\"count\"", "key changed", "drop_step"]);
    let failing: Version = |job| {
        job.migrate("count", "state", "doomed", |_: i64| Err::<i64, _>(Error::new("no way")));
        one_step(job, "count", counting());
    };
    assert_refused(&site, failing, &["\"doomed\"", "no way"]);
    resume(&site, &[event("a", 2, 0)], |job| one_step(job, "count", counting()))?;
    assert_eq!(site.results(), ["a 1", "a 2"]);
    Ok(())
}

#[test]
fn events_that_wait_for_their_turn_are_never_dropped_silently() -> Result<()> {
    fn ordered(job: &Job) {
        keyed(timed(job, 100))
            .in_time_order()
            .process("count", counting())
            .write("results", job.output());
    }
    let site = Site::new();
    resume(&site, &[event("a", 1, 0)], ordered)?;
    assert_refused(
        &site,
        |job| one_step(job, "count", counting()),
        &["\"count\"", "waiting events"],
    );
    resume(&site, &[event("a", 500, 0)], |job| {
        job.migrate("count", "$events", "shout", |e: Event| Ok(Event { value: FAIL, ..e }));
        ordered(job);
    })
    .map_or_else(|error| assert_mentions(error, &["bad value"]), |()| panic!("not migrated"));
    Ok(())
}

forebay::state! {
    struct Each<T: forebay::Data> {
        value: ValueState<T>,
        list: ListState<T>,
        map: MapState<i64, T>,
        recent: ExpiringMap<i64, T>,
    }
}

forebay::state! {
    struct Fewer {
        value: ValueState<String>,
        added: ListState<i64>,
    }
}

fn filling(job: &Job) {
    let script = Script::new(|event, each: &mut Each<i64>, _| {
        each.value.set(event.value);
        for n in 0..event.value {
            each.list.push(n);
            each.map.insert(&n, n);
            each.recent.insert(&n, n, at(10 + n % 2 * 100));
        }
    });
    one_step(job, "each", script);
}

fn migrating(job: &Job) {
    for state in ["value", "list", "map", "recent"] {
        job.migrate("each", state, "double", |n: i64| Ok(2 * n));
        job.migrate("each", state, "to text", |n: i64| Ok(n.to_string()));
    }
    let script = Script::new(|_, each: &mut Each<String>, ctx| {
        let sum = |all: Vec<String>| all.iter().map(|n| n.parse::<i64>().unwrap()).sum::<i64>();
        let (map, recent) = (each.map.iter().map(|e| e.1), each.recent.iter().map(|e| e.1));
        let sums = [each.list.iter().collect(), map.collect(), recent.collect()].map(sum);
        say(ctx, format_args!("{} {sums:?}", each.value.get().unwrap()));
    });
    one_step(job, "each", script);
}

#[test]
fn each_kind_of_state_is_migrated_once_in_memory_and_when_spilled() -> Result<()> {
    for memory in [1 << 30, 32 << 10] {
        let site = Site::new();
        let keys = || (0..40).map(|n| (format!("k{n}"), if n == 0 { 1200 } else { n }));
        let events = |time| Vec::from_iter(keys().map(|(key, size)| event(&key, time, size)));
        resume_with(&site, memory, &events(0), filling)?;
        assert_eq!(site.has_spilled(), memory < 1 << 20);
        resume_with(&site, memory, &[], migrating)?;
        resume_with(&site, memory, &events(50), migrating)?;
        let expected = keys().map(|(key, size)| {
            let (all, odd) = (size * (size - 1), 2 * (size / 2).pow(2));
            format!("{key} {} {:?}", 2 * size, [all, all, odd])
        });
        assert_eq!(site.results(), sorted(expected));
    }
    Ok(())
}

#[test]
fn a_step_can_gain_a_state_and_lose_others_on_request() -> Result<()> {
    fn fewer(job: &Job) {
        job.migrate("each", "value", "to text", |n: i64| Ok(n.to_string()));
        let script = Script::new(|_, fewer: &mut Fewer, ctx| {
            say(ctx, format_args!("{:?} {}", fewer.value.take(), fewer.added.len()));
        });
        one_step(job, "each", script);
    }
    for memory in [1 << 30, 16 << 10] {
        let site = Site::new();
        resume_with(&site, memory, &[event("a", 0, 900)], filling)?;
        assert_refused(&site, fewer, &["job.drop_state(\"each\", \"list\")"]);
        resume_with(&site, memory, &[event("a", 500, 0)], |job| {
            ["list", "map", "recent"].iter().for_each(|state| job.drop_state("each", state));
            fewer(job);
        })?;
        assert_eq!(site.results(), ["a Some(\"900\") 0"]);
    }
    Ok(())
}
