//! Every kind of window against a batch oracle.

use fastrand::Rng;
use forebay::aggregate::{count, sum};
use forebay::window::{Window, Windows};
use forebay::{Result, Settings, Time, ticks};

use crate::trial::{DELAY, Event, STEP, Trial, at, keyed, rig, shuffled, sorted};

/// Key, start, end and members.
pub type Batch = (u8, i64, i64, Vec<Event>);

fn by_key_in_time_order(events: &[Event]) -> Vec<Event> {
    let mut events = events.to_vec();
    events.sort_by_key(|event| (event.key, event.time));
    events
}

pub fn sliding_oracle(events: &[Event], length: i64, slide: i64) -> Vec<Batch> {
    let mut windows = Vec::new();
    for own in by_key_in_time_order(events).chunk_by(|a, b| a.key == b.key) {
        for start in (-500..500).filter(|start| start % slide == 0) {
            let inside = own.iter().filter(|event| (start..start + length).contains(&event.time));
            windows.push((own[0].key, start, start + length, inside.copied().collect::<Vec<_>>()));
        }
    }
    windows.retain(|(.., members)| !members.is_empty());
    windows
}

pub fn session_oracle(events: &[Event], gap: i64) -> Vec<Batch> {
    let events = by_key_in_time_order(events);
    let runs = events.chunk_by(|a, b| a.key == b.key && b.time - a.time < gap);
    runs.map(|run| (run[0].key, run[0].time, run[run.len() - 1].time + gap, run.to_vec())).collect()
}

pub fn flat<V>(window: Window<u8, V>) -> (u8, i64, i64, V) {
    (window.key, window.start.ticks(), window.end.ticks(), window.value)
}

pub fn total(members: &[Event]) -> (u64, i64) {
    (members.len() as u64, members.iter().map(|event| event.amount).sum())
}

/// Checks the incremental form, and the form with both a result and the events.
fn check(rng: &mut Rng, events: &[Event], windows: Result<Windows>, expected: Vec<Batch>) {
    let totals = || (count(), sum(|event: &Event| event.amount));
    let (first, second) = windows.map(|windows| (windows.clone(), windows)).unwrap();
    let incremental = Trial::new(&[events], move |inputs| {
        Ok(inputs.keyed("left").window(first.clone()).aggregate(STEP, totals()).map("flat", flat))
    });
    let rows =
        expected.iter().map(|(key, start, end, all)| ((*key, *start, *end, total(all)), end - 1));
    assert_eq!(incremental.run(rng), sorted(rows));

    let combined = Trial::new(&[events], move |inputs| {
        let windowed = inputs.keyed("left").window(second.clone());
        let both = windowed.aggregate_and_process(STEP, totals(), |window, events| {
            Ok((window.value, events.collect::<Vec<_>>()))
        });
        Ok(both.map("flat", flat))
    });
    let rows = expected
        .into_iter()
        .map(|(key, start, end, all)| ((key, start, end, (total(&all), all)), end - 1));
    assert_eq!(combined.run(rng), sorted(rows));
}

fn check_sliding(seed: u64, shapes: &[(i64, i64)]) {
    let rng = &mut Rng::with_seed(seed);
    for &(length, slide) in shapes {
        let events = shuffled(rng, 200, DELAY);
        let windows = Windows::sliding(ticks(length as u64), ticks(slide as u64));
        check(rng, &events, windows, sliding_oracle(&events, length, slide));
    }
}

#[test]
fn tumbling_windows_match_the_oracle() {
    check_sliding(1, &[(1, 1), (7, 7), (150, 150)]);
}

#[test]
fn sliding_windows_match_the_oracle() {
    check_sliding(2, &[(20, 5), (40, 5), (45, 5), (60, 1)]);
}

#[test]
fn a_length_that_is_no_multiple_of_the_slide_holds_exactly_its_events() {
    check_sliding(3, &[(10, 3), (7, 6), (45, 20), (47, 6)]);
}

#[test]
fn a_slide_longer_than_the_length_leaves_gaps() {
    check_sliding(4, &[(3, 10), (9, 10)]);
}

#[test]
fn sessions_match_the_oracle() {
    let rng = &mut Rng::with_seed(5);
    for gap in [1, 4, 9, 30] {
        let events = shuffled(rng, 200, DELAY);
        check(rng, &events, Windows::sessions(ticks(gap as u64)), session_oracle(&events, gap));
    }
}

#[test]
fn count_windows_match_the_oracle() {
    let rng = &mut Rng::with_seed(6);
    for size in [1, 3, 40] {
        let events = shuffled(rng, 200, DELAY);
        let trial = Trial::new(&[&events], move |inputs| {
            let windowed = inputs.keyed("left").window(Windows::count(size as u64)?);
            Ok(windowed.process(STEP, |_, events| Ok(events.collect::<Vec<_>>())).map("flat", flat))
        });
        let in_order = by_key_in_time_order(&events);
        let runs = in_order.chunk_by(|a, b| a.key == b.key).flat_map(|own| own.chunks(size));
        let expected =
            runs.map(|run| (run[0].key, run[0].time, run[run.len() - 1].time + 1, run.to_vec()));
        let rows = trial.without_draining().run(rng).into_iter().map(|(row, _)| row);
        assert_eq!(sorted(rows), sorted(expected));
    }
}

#[test]
fn a_short_last_run_is_on_time_for_the_next_window() -> Result<()> {
    let mut rig = rig(Settings::new(), |job| {
        let runs = keyed(job, "in").window(Windows::count(3)?).aggregate("runs", count());
        let runs = runs.key_by(|run| run.key).window(Windows::tumbling(ticks(1))?);
        Ok(runs.aggregate(STEP, count()).map("counts", |window| window.value))
    })?;
    rig.push("in", at(5))?;
    rig.set_watermark("in", Time::from_ticks(100))?;
    rig.finish()?;
    assert_eq!(rig.output::<u64>("results")?, [1]);
    Ok(())
}

#[test]
fn windows_chain() {
    let rng = &mut Rng::with_seed(7);
    let events = shuffled(rng, 300, DELAY);
    let trial = Trial::new(&[&events], |inputs| {
        let small =
            inputs.keyed("left").window(Windows::tumbling(ticks(5))?).aggregate("small", count());
        let large = small.key_by(|_| 0).window(Windows::tumbling(ticks(20))?);
        Ok(large.aggregate(STEP, sum(|small: &Window<u8, u64>| small.value)).map("flat", flat))
    });
    let one_key: Vec<_> = events.iter().map(|event| Event { key: 0, ..*event }).collect();
    let expected = sliding_oracle(&one_key, 20, 20).into_iter();
    let expected =
        expected.map(|(key, start, end, all)| ((key, start, end, all.len() as u64), end - 1));
    assert_eq!(trial.run(rng), sorted(expected));
}

#[test]
fn an_event_out_of_order_bridges_two_sessions() -> Result<()> {
    let mut rig = rig(Settings::new(), |job| {
        let sessions = keyed(job, "in").window(Windows::sessions(ticks(10))?);
        let times =
            sessions.process(STEP, |_, events| Ok(events.map(|e| e.time).collect::<Vec<_>>()));
        Ok(times.map("flat", flat))
    })?;
    [0, 18, 9, 28].into_iter().try_for_each(|time| rig.push("in", at(time)))?;
    rig.set_watermark("in", Time::from_ticks(38))?;
    let rows: Vec<(u8, i64, i64, Vec<i64>)> = rig.output("results")?;
    assert_eq!(rows, [(0, 0, 28, vec![0, 9, 18]), (0, 28, 38, vec![28])]);
    assert_eq!(rig.key_count(STEP)?, 0);
    Ok(())
}

#[test]
fn a_window_larger_than_memory_is_read_in_time_order() -> Result<()> {
    const EVENTS: i64 = 6000;
    let mut rig = rig(Settings::new().memory(1 << 20).delay(ticks(10_000)), |job| {
        let padded = job
            .read::<(i64, String)>("in", job.input())
            .event_time(|(time, _)| Time::from_ticks(*time), ticks(0));
        let whole = padded.key_by(|_| 0).window(Windows::tumbling(ticks(10_000))?);
        let in_order =
            whole.process(STEP, |_, events| Ok(events.map(|(time, _)| time).eq(0..EVENTS)));
        Ok(in_order.map("flat", flat))
    })?;
    let mut times: Vec<i64> = (0..EVENTS).collect();
    times.chunks_mut(300).for_each(|near| Rng::with_seed(8).shuffle(near));
    for times in times.chunks(500) {
        rig.push_all("in", times.iter().map(|time| (time, "x".repeat(500))))?;
    }
    rig.commit()?;
    rig.crash()?;
    rig.set_watermark("in", Time::from_ticks(10_000))?;
    assert_eq!(rig.output::<(u8, i64, i64, bool)>("results")?, [(0, 0, 10_000, true)]);
    assert_eq!(rig.key_count(STEP)?, 0);
    Ok(())
}
