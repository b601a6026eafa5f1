//! Codecs, what a commit writes, and expiry.

use forebay::codec::Raw;
use forebay::testing::Rig;
use forebay::{
    Decimal, ExpiringMap, ListState, MapState, OnError, Result, Settings, State, ValueState, run,
};

use crate::harness::*;

/// What a script says of the values 1, 2 and 3, with a restart after each.
fn across_restarts<S: State>(script: Script<S>) -> Result<Vec<String>> {
    let mut rig = script.rig(|keyed| keyed);
    for value in 1..=3 {
        rig.push("events", event("a", 0, value))?;
        rig.commit()?;
        rig.crash()?;
    }
    rig.output("results")
}

#[test]
fn the_native_codec_keeps_decimals_exact() -> Result<()> {
    let script = Script::new(|event, all: &mut ListState<Decimal>, ctx| {
        all.push(format!("12345678901234567890.0{}", event.value).parse().unwrap());
        say(ctx, all.get(0).unwrap());
    });
    assert_eq!(across_restarts(script)?, ["a 12345678901234567890.01"; 3]);
    Ok(())
}

#[test]
fn the_raw_codec_tells_no_bytes_from_no_value() -> Result<()> {
    let script = Script::new(|event, bytes: &mut ValueState<Vec<u8>, Raw>, ctx| {
        say(ctx, format_args!("{:?}", bytes.get()));
        bytes.set(vec![255; event.value as usize - 1]);
    });
    assert_eq!(across_restarts(script)?, ["a None", "a Some([])", "a Some([255])"]);
    Ok(())
}

#[cfg(feature = "yson")]
#[test]
fn the_yson_codec_survives_restarts() -> Result<()> {
    let script = Script::new(|event, all: &mut MapState<i64, Event, forebay::codec::Yson>, ctx| {
        all.insert(&event.value, event.clone());
        say(ctx, all.iter().map(|(_, event)| event.value).sum::<i64>());
    });
    assert_eq!(across_restarts(script)?, ["a 1", "a 3", "a 6"]);
    Ok(())
}

#[cfg(feature = "protobuf")]
#[test]
fn the_protobuf_codec_keeps_even_a_message_of_defaults() -> Result<()> {
    #[derive(Clone, PartialEq, prost::Message)]
    struct Last {
        #[prost(int64, tag = "1")]
        value: i64,
    }
    let script =
        Script::new(|event, last: &mut ValueState<Last, forebay::codec::Protobuf>, ctx| {
            say(ctx, format_args!("{:?}", last.get().map(|last| last.value)));
            last.set(Last { value: event.value - 1 });
        });
    assert_eq!(across_restarts(script)?, ["a None", "a Some(0)", "a Some(1)"]);
    Ok(())
}

forebay::state! {
    struct Large {
        value: ValueState<String>,
        list: ListState<i64>,
        map: MapState<i64, i64>,
    }
}

#[test]
fn only_changed_state_is_written() -> Result<()> {
    let script = Script::new(|event, state: &mut Large, ctx| {
        for n in 0..event.value {
            state.value.set("x".repeat(100));
            state.list.push(n);
            state.map.insert(&n, n);
        }
        say(
            ctx,
            state.list.iter().count() + state.map.iter().count() + state.value.get().unwrap().len(),
        );
    });
    let site = Site::new();
    let bytes_written_for = |events: Vec<Event>| -> Result<usize> {
        let before = site.files("state/journal");
        site.add("a.jsonl", &events);
        run(site.pausing(), script.job(0, |keyed| keyed))?;
        let new =
            site.files("state/journal").into_iter().filter(|(name, _)| !before.contains_key(name));
        Ok(new.map(|(_, bytes)| bytes.len()).sum())
    };
    let all = |value| (0..500).map(move |key| event(&format!("k{key}"), 0, value));
    assert!(bytes_written_for(all(1).chain([event("large", 0, 20_000)]).collect())? > 200_000);
    assert!(
        bytes_written_for(all(0).chain([event("large", 0, 0)]).collect())? < 500,
        "reads wrote"
    );
    assert!(bytes_written_for(vec![event("k7", 0, 1)])? < 1000);
    assert!(bytes_written_for(vec![event("large", 0, 1)])? < 12_000);
    Ok(())
}

#[test]
fn cleared_state_is_missing_at_once_and_takes_no_space() -> Result<()> {
    let script = Script::new(|event, Large { value, list, map }: &mut Large, ctx| {
        value.set("x".into());
        list.extend(0..event.value);
        (0..event.value).for_each(|n| _ = map.insert(&n, n));
        if event.value == 0 {
            value.clear();
            list.clear();
            (0..3000).for_each(|n| _ = map.remove(&n));
            say(ctx, value.is_empty() && list.is_empty() && map.is_empty());
        }
    });
    let mut rig = script.rig_with(Settings::new().memory(16 << 10), |keyed| keyed);
    rig.push("events", event("a", 0, 3000))?;
    rig.commit()?;
    rig.push("events", event("a", 0, 0))?;
    assert_eq!(rig.output::<String>("results")?, ["a true"]);
    rig.crash()?;
    assert_eq!(rig.key_count("step")?, 0);
    Ok(())
}

#[test]
fn a_call_that_panics_keeps_no_state_timer_or_output() -> Result<()> {
    let script = Script::new(|event, count: &mut Count, ctx| {
        *count.or_default() += 1;
        ctx.set_named_timer("last", at(event.time));
        say(ctx, count.get().unwrap());
        assert!(event.value >= 0, "negative");
    });
    let mut rig = script.rig_with(Settings::new().on_error(OnError::Divert), |keyed| keyed);
    rig.push_all("events", [event("a", 10, 0), event("a", 20, -1), event("b", 30, -1)])?;
    assert_eq!(rig.key_count("step")?, 1);
    assert_eq!(rig.state("step", "a", |count: &Count| count.get().copied())?, Some(1));
    rig.finish()?;
    assert_eq!(rig.output::<String>("results")?, ["a 1", "a last 10"]);
    assert_mentions(&rig.rejected()?[0], &["panicked: negative", "\"step\"", "\"key\":\"a\""]);
    Ok(())
}

type Recent = ExpiringMap<String, i64>;

/// Tells what is visible. An event with a value then writes an entry that lasts so long.
fn expiring(settings: Settings) -> Rig {
    let script = Script::new(|event, recent: &mut Recent, ctx| {
        let seen = recent.get("entry");
        assert_eq!([recent.contains("entry"), !recent.is_empty()], [seen.is_some(); 2]);
        say(ctx, format_args!("{seen:?}"));
        if event.value > 0 {
            recent.insert("entry", event.time, at(event.time + event.value));
        }
    });
    script.rig_with(settings, |keyed| keyed)
}

#[test]
fn an_entry_refreshed_before_its_first_expiry_outlives_it() -> Result<()> {
    let mut rig = expiring(Settings::new());
    rig.push_all("events", [event("a", 0, 10), event("a", 8, 10)])?;
    rig.set_watermark("events", at(17))?;
    rig.push("events", event("a", 17, 0))?;
    assert_eq!(rig.output::<String>("results")?, ["a None", "a Some(0)", "a Some(8)"]);
    rig.set_watermark("events", at(18))?;
    assert_eq!(rig.key_count("step")?, 0);
    Ok(())
}

#[test]
fn writing_an_entry_again_can_bring_its_expiry_forward() -> Result<()> {
    let mut rig = expiring(Settings::new());
    rig.push_all("events", [event("a", 0, 100), event("a", 1, 4)])?;
    rig.set_watermark("events", at(5))?;
    assert_eq!(rig.key_count("step")?, 0);
    Ok(())
}

#[test]
fn an_expired_entry_still_in_the_cache_is_invisible() -> Result<()> {
    let mut rig = expiring(Settings::new());
    rig.push_all("events", [event("a", 0, 10), event("a", 10, 0), event("a", 9, 0)])?;
    assert_eq!(rig.output::<String>("results")?, ["a None", "a None", "a Some(0)"]);
    Ok(())
}

#[test]
fn a_key_never_seen_again_leaves_the_store() -> Result<()> {
    for memory in [1 << 30, 8 << 10] {
        let mut rig = expiring(Settings::new().memory(memory));
        rig.push_all("events", (0..400).map(|n| event(&format!("k{n}"), n, 1000)))?;
        rig.commit()?;
        rig.crash()?;
        rig.set_watermark("events", at(1099))?;
        assert_eq!(rig.key_count("step")?, 300);
        rig.set_watermark("events", at(1399))?;
        rig.commit()?;
        rig.crash()?;
        assert_eq!(rig.key_count("step")?, 0);
    }
    Ok(())
}

#[test]
fn a_finished_job_keeps_no_expiring_entries_timers_or_buffered_events() -> Result<()> {
    let script = Script::new(|event, recent: &mut Recent, ctx| {
        recent.insert(&event.value.to_string(), 0, at(event.time + 5000));
        ctx.set_timer(at(event.time + 9000));
    });
    let site = Site::with(&random_events(1, 1000, 3, 20));
    run(site.settings(), script.job(20, |keyed| keyed.in_time_order()))?;
    assert_eq!(site.last_commit()["tables"], serde_json::json!({}));
    Ok(())
}
