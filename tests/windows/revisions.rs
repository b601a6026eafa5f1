//! Early results, and corrections for late events.

use std::collections::BTreeMap;

use fastrand::Rng;
use forebay::aggregate::{count, sum};
use forebay::window::{Revision, Timing, Windows};
use forebay::{Job, KeyedStream, Result, Settings, Time, Watermark, seconds, ticks};

use crate::kinds::{Batch, session_oracle, sliding_oracle, total};
use crate::trial::{DELAY, Event, STEP, Trial, at, keyed, rig, shuffled, sorted, time_of};

const LATENESS: i64 = 25;

/// The events that are at most `LATENESS` behind their source's mark.
fn allowed(source: &[Event]) -> Vec<Event> {
    let within = |(place, event): &(usize, &Event)| {
        source[..*place].iter().all(|earlier| earlier.time - event.time <= DELAY as i64 + LATENESS)
    };
    source.iter().enumerate().filter(within).map(|(_, event)| *event).collect()
}

/// Applying all revisions in order of version must leave what a batch job would give.
fn check(seed: u64, windows: Result<Windows>, oracle: impl Fn(&[Event]) -> Vec<Batch>) -> usize {
    let (rng, windows) = (&mut Rng::with_seed(seed), windows.unwrap());
    let (left, right) = (shuffled(rng, 120, 70), shuffled(rng, 120, 70));
    let trial = Trial::new(&[&left, &right], move |inputs| {
        let read = |name| inputs.timed(name, Watermark::delay(ticks(DELAY)).keep_late());
        let windowed = read("left")
            .union("both", read("right"))
            .key_by(|event| event.key)
            .window(windows.clone());
        let revisions =
            windowed.allow_lateness(ticks(LATENESS as u64), time_of).aggregate_and_process(
                STEP,
                (count(), sum(|event: &Event| event.amount)),
                |window, events| {
                    Ok((window.value, events.map(|event| event.time).collect::<Vec<_>>()))
                },
            );
        Ok(revisions.map("flat", |Revision { key, start, end, version, timing, value, .. }| {
            ((key, start.ticks(), end.ticks()), version, timing == Timing::Late, value)
        }))
    });
    let (mut table, mut corrections, mut deletes) = (BTreeMap::new(), 0, 0);
    for ((window, version, late, value), time) in trial.run(rng) {
        assert!(if late { time >= window.2 } else { (version, time) == (1, window.2 - 1) });
        corrections += usize::from(late);
        deletes += usize::from(value.is_none());
        let before = table.insert(window, (version, value));
        assert_eq!(before.map_or(0, |(version, _)| version), version - 1);
    }
    let kept = [allowed(&left), allowed(&right)].concat();
    assert!(corrections > 0 && kept.len() < left.len() + right.len());
    let expected = oracle(&kept).into_iter().map(|(key, start, end, all)| {
        ((key, start, end), (total(&all), all.iter().map(|event| event.time).collect::<Vec<_>>()))
    });
    let rows = table.into_iter().filter_map(|(window, (_, value))| Some((window, value?)));
    assert_eq!(sorted(rows), sorted(expected));
    deletes
}

#[test]
fn corrected_fixed_windows_match_the_oracle() {
    for (seed, (length, slide)) in (0..).zip([(10, 10), (25, 25), (20, 5), (10, 3), (4, 9)]) {
        let windows = Windows::sliding(ticks(length as u64), ticks(slide as u64));
        assert_eq!(check(seed, windows, |events| sliding_oracle(events, length, slide)), 0);
    }
}

#[test]
fn corrected_sessions_match_the_oracle() {
    for (seed, gap) in (10..).zip([3, 5, 8, 12]) {
        let windows = Windows::sessions(ticks(gap as u64));
        assert!(check(seed, windows, |events| session_oracle(events, gap)) > 0);
    }
}

type Row = (i64, i64, u64, Timing, Option<u64>);

fn row(revision: Revision<u8, u64>) -> Row {
    let Revision { start, end, version, timing, value, .. } = revision;
    (start.ticks(), end.ticks(), version, timing, value)
}

fn keeping_late(job: &Job) -> KeyedStream<u8, Event> {
    let watermark = Watermark::delay(ticks(0)).keep_late();
    job.read("in", job.input()).event_time(time_of, watermark).key_by(|event| event.key)
}

#[test]
fn a_late_event_that_bridges_reported_sessions_deletes_both() -> Result<()> {
    let mut rig = rig(Settings::new(), |job| {
        let sessions = keeping_late(job).window(Windows::sessions(ticks(10))?);
        Ok(sessions.allow_lateness(ticks(32), time_of).aggregate(STEP, count()).map("rows", row))
    })?;
    rig.push_all("in", [0, 15, 40, 8, 7].map(at))?;
    rig.finish()?;
    let expected = [
        (0, 10, 1, Timing::OnTime, Some(1)),
        (15, 25, 1, Timing::OnTime, Some(1)),
        (0, 10, 2, Timing::Late, None),
        (15, 25, 2, Timing::Late, None),
        (0, 25, 1, Timing::Late, Some(3)),
        (40, 50, 1, Timing::OnTime, Some(1)),
    ];
    assert_eq!(rig.output::<Row>("results")?, expected);
    assert_eq!((rig.late()?.len(), rig.counts(STEP)?.late), (1, 1));
    Ok(())
}

#[test]
fn early_results_report_the_open_windows_that_changed() -> Result<()> {
    let mut rig = rig(Settings::new(), |job| {
        let sliding = keyed(job, "in").window(Windows::sliding(ticks(10), ticks(5))?);
        Ok(sliding.early_every(seconds(2)).aggregate(STEP, count()).map("rows", row))
    })?;
    rig.push_all("in", [1, 6].map(at))?;
    rig.advance_clock(seconds(1))?;
    assert_eq!(rig.output::<Row>("results")?, []);
    rig.crash()?;
    rig.advance_clock(seconds(1))?;
    let early = |start, version, count| (start, start + 10, version, Timing::Early, Some(count));
    assert_eq!(rig.output::<Row>("results")?, [early(-5, 1, 1), early(0, 1, 2), early(5, 1, 1)]);

    rig.push("in", at(7))?;
    rig.advance_clock(seconds(60))?;
    rig.advance_clock(seconds(60))?;
    assert_eq!(rig.output::<Row>("results")?, [early(0, 2, 3), early(5, 2, 2)]);

    rig.push("in", at(12))?;
    rig.set_watermark("in", Time::from_ticks(20))?;
    let last = |start, version, count| (start, start + 10, version, Timing::OnTime, Some(count));
    let expected = [last(-5, 2, 1), last(0, 3, 3), last(5, 3, 3), last(10, 1, 1)];
    assert_eq!(rig.output::<Row>("results")?, expected);
    assert_eq!(rig.key_count(STEP)?, 0);
    Ok(())
}

#[test]
fn a_session_that_grows_deletes_its_early_result() -> Result<()> {
    let mut rig = rig(Settings::new(), |job| {
        let sessions = keyed(job, "in").window(Windows::sessions(ticks(10))?);
        Ok(sessions.early_every(seconds(1)).aggregate(STEP, count()).map("rows", row))
    })?;
    rig.push("in", at(0))?;
    rig.advance_clock(seconds(1))?;
    rig.push("in", at(5))?;
    rig.finish()?;
    let expected = [
        (0, 10, 1, Timing::Early, Some(1)),
        (0, 10, 2, Timing::Early, None),
        (0, 15, 1, Timing::OnTime, Some(2)),
    ];
    assert_eq!(rig.output::<Row>("results")?, expected);
    Ok(())
}

#[test]
fn a_closed_window_gets_corrections_but_no_early_results() -> Result<()> {
    let mut rig = rig(Settings::new(), |job| {
        let tumbling = keeping_late(job).window(Windows::tumbling(ticks(10))?);
        let revised = tumbling.early_every(seconds(1)).allow_lateness(ticks(50), time_of);
        Ok(revised.aggregate(STEP, count()).map("rows", row))
    })?;
    rig.push_all("in", [1, 12, 2].map(at))?;
    rig.set_watermark("in", Time::from_ticks(13))?;
    rig.advance_clock(seconds(1))?;
    let expected = [
        (0, 10, 1, Timing::OnTime, Some(1)),
        (0, 10, 2, Timing::Late, Some(2)),
        (10, 20, 1, Timing::Early, Some(1)),
    ];
    assert_eq!(rig.output::<Row>("results")?, expected);
    Ok(())
}
