//! Keys of every kind, local keys, a source function's state, and the codecs.

use forebay::codec::{Protobuf, Raw, Yson};
use forebay::{Context, Decimal, Handler, Job, Result, Time, Uuid, ValueState, run, ticks};
use serde::{Deserialize, Serialize};

use crate::fixture::{assert_full, copies};
use crate::harness::*;

/// Gives each event its number in its file as its value.
struct Numbering;

impl Handler<u32, Event> for Numbering {
    type State = Count;
    type Output = Event;

    fn on_event(
        &mut self,
        event: Event,
        count: &mut Count,
        ctx: &mut Context<u32, Event>,
    ) -> Result<()> {
        *count.or_default() += 1;
        ctx.emit(Event { value: *count.or_default(), ..event });
        Ok(())
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum Kind {
    Plain,
    Named(String),
}

#[derive(Clone, Serialize, Deserialize)]
struct Key {
    kinds: (Kind, Kind),
    integers: (i64, u8, u128),
    exact: (Time, Decimal, Uuid),
    rest: (bool, Option<Option<char>>),
}

fn key_of(event: &Event) -> Key {
    let uuid = "00000000-0000-4000-8000-000000000007".parse().unwrap();
    Key {
        kinds: (Kind::Plain, Kind::Named(format!("\0{}", event.key))),
        integers: (-257, 192, u128::MAX),
        exact: (at(-1), "-0.050".parse().unwrap(), uuid),
        rest: (true, Some(None)),
    }
}

forebay::state! {
    struct Coded {
        raw: ValueState<Vec<u8>, Raw>,
        yson: ValueState<Vec<i64>, Yson>,
        protobuf: ValueState<String, Protobuf>,
    }
}

fn job(job: &Job) -> Result<()> {
    let events = job.read::<Event>("events", job.input()).process_source("numbering", Numbering);
    events
        .event_time(|event| at(event.time), ticks(0))
        .key_by(key_of)
        .apply("coded", |event, state: &mut Coded, ctx| {
            state.raw.or_default().push(event.value as u8);
            state.yson.or_default().push(-event.value);
            state.protobuf.or_default().push_str(&event.key);
            let (raw, yson) = (state.raw.or_default(), state.yson.or_default());
            ctx.emit(format!("{} {raw:?} {yson:?}", state.protobuf.or_default()));
            Ok(())
        })
        .key_local(|_| ())
        .stateful_map("local", |_, line, count: &mut Count| {
            *count.or_default() += 1;
            format!("{line} {}", count.or_default())
        })
        .write("results", job.output());
    Ok(())
}

#[test]
fn every_kind_of_key_finds_its_state_in_every_codec() -> Result<()> {
    let sites = copies("keys", |site| {
        site.add("a.jsonl", &[event("a", 0, 0), event("b", 0, 0)]);
        run(site.pausing(), job)?;
        assert_full(site)
    })?;
    for site in sites {
        site.add("a.jsonl", &[event("b", 0, 0), event("a", 0, 0)]);
        run(site.settings().workers(3), job)?;
        // The two keys are in different groups, so each has a local count of its own.
        assert_eq!(
            site.results(),
            ["a [1] [-1] 1", "aa [1, 4] [-1, -4] 2", "b [2] [-2] 1", "bb [2, 3] [-2, -3] 2"]
        );
    }
    Ok(())
}
