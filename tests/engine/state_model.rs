//! Each kind of state against the standard collections, through paging, spills, crashes and failures.

use std::collections::BTreeMap;

use fastrand::Rng;
use forebay::testing::Rig;
use forebay::{ExpiringMap, ListState, MapState, OnError, Result, Settings, ValueState};

use crate::harness::*;

forebay::state! {
    struct Stored {
        value: ValueState<String>,
        list: ListState<String>,
        map: MapState<i32, String>,
        recent: ExpiringMap<i32, String>,
    }
}

#[derive(Clone, Default)]
struct Model {
    value: Option<String>,
    list: Vec<String>,
    map: BTreeMap<i32, String>,
    recent: BTreeMap<i32, (String, i64)>,
}

/// An edit: its kind, a place, and a text. Texts are long, so that a few entries fill a page.
type Edit = (u32, i32, String);

/// An event's edits follow from its time, so the job and the model make the same ones.
fn edits(event: &Event) -> impl Iterator<Item = Edit> + use<> {
    let mut random = Rng::with_seed(event.time as u64);
    (0..12).map(move |_| {
        (random.u32(..1000), random.i32(-300..300), format!("{:-<150}", random.u32(..)))
    })
}

fn edit_stored(state: &mut Stored, now: i64, (kind, place, text): Edit) -> String {
    let Stored { value, list, map, recent } = state;
    let index = place.unsigned_abs() as usize % (list.len() + 1);
    let mark = |text: &mut String| text.push('!');
    match kind {
        0 => list.clear(),
        1 => map.clear(),
        2 => recent.clear(),
        3 => list.replace([text]),
        4..7 => map.clear_before(&place),
        7..12 => return format!("{:?}", Vec::from_iter(recent.range(place / 4..).take(3))),
        12..30 => value.set(text),
        30..50 => value.get_mut().into_iter().for_each(mark),
        50..60 => return format!("{:?}", value.take()),
        60..260 => list.push(text),
        260..300 => list.get_mut(index).into_iter().for_each(mark),
        300..340 => return format!("{:?} {}", list.get(index), list.len()),
        340..580 => return format!("{:?}", map.insert(&place, text)),
        580..680 => return format!("{:?}", map.remove(&place)),
        680..710 => mark(map.or_default(&place)),
        710..730 => return format!("{:?}", Vec::from_iter(map.range(place..=place + 40).rev())),
        730..750 => return format!("{:?} {}", map.get(&place), map.len()),
        750..920 => recent.insert(&(place / 4), text, at(now + i64::from(kind * 7 % 300))),
        920..940 => return format!("{:?}", recent.remove(&(place / 4))),
        940..960 => recent.get_mut(&(place / 4)).into_iter().for_each(mark),
        _ => return format!("{:?}", recent.get(&(place / 4))),
    }
    String::new()
}

fn edit_model(model: &mut Model, now: i64, (kind, place, text): Edit) -> String {
    let Model { value, list, map, recent } = model;
    recent.retain(|_, (_, expiry)| *expiry > now);
    let index = place.unsigned_abs() as usize % (list.len() + 1);
    let mark = |text: &mut String| text.push('!');
    match kind {
        0 => list.clear(),
        1 => map.clear(),
        2 => recent.clear(),
        3 => *list = vec![text],
        4..7 => *map = map.split_off(&place),
        7..12 => {
            let found = recent.range(place / 4..).map(|(place, entry)| (place, &entry.0));
            return format!("{:?}", Vec::from_iter(found.take(3)));
        }
        12..30 => *value = Some(text),
        30..50 => value.iter_mut().for_each(mark),
        50..60 => return format!("{:?}", value.take()),
        60..260 => list.push(text),
        260..300 => list.get_mut(index).into_iter().for_each(mark),
        300..340 => return format!("{:?} {}", list.get(index), list.len()),
        340..580 => return format!("{:?}", map.insert(place, text)),
        580..680 => return format!("{:?}", map.remove(&place)),
        680..710 => mark(map.entry(place).or_default()),
        710..730 => return format!("{:?}", Vec::from_iter(map.range(place..=place + 40).rev())),
        730..750 => return format!("{:?} {}", map.get(&place), map.len()),
        750..920 => drop(recent.insert(place / 4, (text, now + i64::from(kind * 7 % 300)))),
        920..940 => return format!("{:?}", recent.remove(&(place / 4)).map(|entry| entry.0)),
        940..960 => recent.get_mut(&(place / 4)).into_iter().for_each(|entry| mark(&mut entry.0)),
        _ => return format!("{:?}", recent.get(&(place / 4)).map(|entry| &entry.0)),
    }
    String::new()
}

fn follows_the_model(seed: u64, settings: Settings, fails: bool) -> Result<()> {
    let script = Script::new(|event, state: &mut Stored, ctx| {
        ctx.emit(edits(&event).map(|edit| edit_stored(state, event.time, edit)).collect());
    });
    let mut rig = Rig::with_settings(settings, script.job(0, |keyed| keyed))?;
    let (mut random, mut models) = (Rng::with_seed(seed), BTreeMap::<String, Model>::new());
    let (mut now, mut expected) = (seed as i64 * 10_000, Vec::new());
    for _ in 0..30 {
        let mut batch = Vec::new();
        for _ in 0..random.usize(1..30) {
            now += 1;
            let value = if fails && random.u8(..5) == 0 { FAIL } else { 0 };
            let event = event(["a", "a", "a", "b"][random.usize(..4)], now, value);
            let model = models.entry(event.key.clone()).or_default();
            if value != FAIL {
                expected.push(String::from_iter(edits(&event).map(|e| edit_model(model, now, e))));
            }
            batch.push(event);
        }
        rig.push_all("events", batch)?;
        if random.bool() {
            assert_eq!(rig.output::<String>("results")?, std::mem::take(&mut expected));
        }
        if random.u8(..4) == 0 {
            rig.crash()?;
        }
    }
    assert_eq!(rig.output::<String>("results")?, expected);
    rig.crash()?;
    for (key, model) in models {
        let visible = model.recent.into_iter().filter(|(_, (_, expiry))| *expiry > now);
        let recent = Vec::from_iter(visible.map(|(place, (text, _))| (place, text)));
        let stored = rig.state("step", &key, |Stored { value, list, map, recent }| {
            (
                value.get().cloned(),
                list.iter().collect(),
                map.iter().collect(),
                recent.iter().collect(),
            )
        })?;
        assert_eq!(stored, (model.value, model.list, model.map, recent));
    }
    Ok(())
}

#[test]
fn state_follows_the_model_through_crashes() -> Result<()> {
    (1..3).try_for_each(|seed| follows_the_model(seed, Settings::new(), false))
}

#[test]
fn state_follows_the_model_when_it_spills() -> Result<()> {
    follows_the_model(3, Settings::new().memory(32 << 10), false)
}

#[test]
fn a_failed_call_leaves_no_state_behind() -> Result<()> {
    let diverting = Settings::new().on_error(OnError::Divert);
    follows_the_model(5, diverting.clone(), true)?;
    follows_the_model(6, diverting.memory(32 << 10), true)
}
