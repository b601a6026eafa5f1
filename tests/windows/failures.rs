//! Results that fail, and jobs that are described wrongly.

use std::time::Duration;

use forebay::aggregate::{count, sum};
use forebay::join::Interval;
use forebay::testing::Rig;
use forebay::window::{Window, Windows};
use forebay::{Error, ErrorKind, Job, OnError, Result, Settings, Time, seconds, ticks};

use crate::kinds::flat;
use crate::trial::{Event, STEP, at, keyed, rig};

/// The sum overflows in every window that has both of the first two.
fn events() -> [Event; 4] {
    [Event { amount: i64::MAX, ..at(4) }, at(5), at(20), at(21)]
}

fn sums(on_error: OnError, windows: Windows) -> Result<Rig> {
    rig(Settings::new().on_error(on_error), move |job| {
        let windowed = keyed(job, "in").window(windows.clone());
        Ok(windowed.aggregate(STEP, sum(|event: &Event| event.amount)).map("flat", flat))
    })
}

fn starts_and_sums(rig: &mut Rig) -> Result<Vec<(i64, i64)>> {
    let rows = rig.output::<(u8, i64, i64, i64)>("results")?;
    Ok(rows.into_iter().map(|(_, start, _, sum)| (start, sum)).collect())
}

#[test]
fn an_overflow_under_divert_costs_only_its_own_window() -> Result<()> {
    let cases = [
        (Windows::tumbling(ticks(10))?, vec![(20, 2)]),
        (Windows::sliding(ticks(10), ticks(5))?, vec![(-5, i64::MAX), (5, 1), (15, 2), (20, 2)]),
        (Windows::sessions(ticks(10))?, vec![(20, 2)]),
        (Windows::count(2)?, vec![(20, 2)]),
    ];
    for (windows, expected) in cases {
        let mut rig = sums(OnError::Divert, windows)?;
        rig.push_all("in", events())?;
        rig.set_watermark("in", Time::from_ticks(100))?;
        assert_eq!(starts_and_sums(&mut rig)?, expected);
        let [rejected] = rig.rejected()?.try_into().unwrap();
        assert!(format!("{rejected:?}").contains("the sum overflows i64"), "{rejected:?}");
        assert_eq!(rig.key_count(STEP)?, 0);
    }
    Ok(())
}

#[test]
fn an_overflow_stops_the_job_and_loses_nothing() -> Result<()> {
    let mut rig = sums(OnError::Stop, Windows::tumbling(ticks(10))?)?;
    rig.push_all("in", events())?;
    rig.commit()?;
    let error = rig.set_watermark("in", Time::from_ticks(100)).unwrap_err().to_string();
    assert!(error.contains("key 0") && error.contains("the sum overflows i64"), "{error}");
    assert!(rig.crash().is_err(), "the window must still be there to fail");
    Ok(())
}

#[test]
fn a_function_that_panics_under_divert_strands_no_window() -> Result<()> {
    let mut rig = rig(Settings::new().on_error(OnError::Divert), |job| {
        let sliding = keyed(job, "in").window(Windows::sliding(ticks(10), ticks(5))?);
        let counts = sliding.process(STEP, |window, events| {
            assert_ne!(window.start, Time::EPOCH, "this window is refused");
            Ok(events.count() as i64)
        });
        Ok(counts.map("flat", flat))
    })?;
    rig.push_all("in", events())?;
    rig.set_watermark("in", Time::from_ticks(100))?;
    assert_eq!(starts_and_sums(&mut rig)?, [(-5, 1), (5, 1), (15, 2), (20, 2)]);
    assert_eq!((rig.rejected()?.len(), rig.key_count(STEP)?), (1, 0));
    Ok(())
}

#[test]
fn a_time_at_the_end_of_the_range_is_rejected() -> Result<()> {
    let kinds =
        [Windows::sliding(ticks(10), ticks(3)), Windows::sessions(ticks(10)), Windows::days("UTC")];
    for windows in kinds {
        let mut rig = sums(OnError::Divert, windows?)?;
        rig.push_all("in", [i64::MIN, i64::MAX].map(at))?;
        assert_eq!((rig.rejected()?.len(), rig.key_count(STEP)?), (2, 0));
    }
    Ok(())
}

#[test]
fn impossible_windows_and_joins_are_refused_with_a_way_out() {
    let refused = |error: Option<Error>, words: &str| {
        let error = error.unwrap();
        assert!(error.kind() == ErrorKind::Usage && error.to_string().contains(words), "{error}");
    };
    refused(Windows::tumbling(Duration::ZERO).err(), "length cannot be 0s");
    refused(Windows::sliding(seconds(1), Duration::MAX).err(), "slide cannot be");
    refused(Windows::sessions(Duration::from_nanos(1500)).err(), "whole microseconds");
    refused(Windows::count(0).err(), "Give 1 or more");
    refused(Windows::days("Europe/Berlim").err(), "such as Europe/Berlin");

    let early_counts = rig(Settings::new(), |job| {
        Ok(keyed(job, "in")
            .window(Windows::count(2)?)
            .early_every(seconds(1))
            .aggregate(STEP, count()))
    });
    refused(early_counts.err(), "Use windows of time");
    let backwards = rig(Settings::new(), |job| {
        Ok(keyed(job, "a").interval_join(
            STEP,
            keyed(job, "b"),
            Interval::after(seconds(2)..=seconds(1)),
        ))
    });
    refused(backwards.err(), "shorter duration first");
    let sessions = rig(Settings::new(), |job| {
        Ok(keyed(job, "a").window_join(STEP, keyed(job, "b"), Windows::sessions(seconds(1))?))
    });
    refused(sessions.err(), "use connect");
    let local = rig(Settings::new(), |job| {
        let local = |name| job.read::<Event>(name, job.input()).key_local(|event| event.key);
        Ok(local("a").as_of_join(STEP, local("b"), seconds(1)))
    });
    refused(local.err(), "key_by on both");
}

#[test]
fn stored_windows_are_not_resumed_with_other_bounds() -> Result<()> {
    let job_of = |length| {
        move |job: &Job| {
            let windowed = keyed(job, "in").window(Windows::sliding(seconds(length), seconds(1))?);
            windowed.aggregate(STEP, count()).write("results", job.output());
            Ok(())
        }
    };
    let mut rig = Rig::new(job_of(10))?;
    rig.push("in", at(0))?;
    let error = rig.upgrade(job_of(60)).unwrap_err().to_string();
    assert!(
        error.contains("windows of 10s every 1s") && error.contains("windows of 1m every 1s"),
        "{error}"
    );
    rig.upgrade(job_of(10))?;
    rig.finish()?;
    assert_eq!(rig.output::<Window<u8, u64>>("results")?.len(), 10);
    Ok(())
}

#[test]
fn stored_state_is_not_resumed_under_another_setting_of_the_users() -> Result<()> {
    let job_of = |units: [&'static str; 2], keeps_events: bool| {
        move |job: &Job| {
            let windowed = keyed(job, "a").state_depends_on(units[0]);
            let windowed = windowed.window(Windows::tumbling(seconds(1))?);
            let counts = match keeps_events {
                true => windowed.aggregate_and_process(STEP, count(), |window, _| Ok(window.value)),
                false => windowed.aggregate(STEP, count()),
            };
            counts.write("results", job.output());
            let totals = keyed(job, "b").state_depends_on(units[1]).aggregate("totals", count());
            totals.write("ends", job.output());
            Ok(())
        }
    };
    let mut rig = Rig::new(job_of(["cents"; 2], false))?;
    ["a", "b"].into_iter().try_for_each(|source| rig.push(source, at(0)))?;
    for (units, keeps_events, words) in [
        (["euros", "cents"], false, "euros"),
        (["cents", "euros"], false, "euros"),
        (["cents", "cents"], true, "with their events"),
    ] {
        let error = rig.upgrade(job_of(units, keeps_events)).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
    Ok(())
}

#[test]
fn a_stored_join_is_not_resumed_with_another_interval() -> Result<()> {
    let job_of = |before| {
        move |job: &Job| {
            let interval = Interval::around(seconds(before), seconds(5));
            keyed(job, "a")
                .interval_join(STEP, keyed(job, "b"), interval)
                .write("results", job.output());
            Ok(())
        }
    };
    let mut rig = Rig::new(job_of(1))?;
    rig.push("a", at(0))?;
    let error = rig.upgrade(job_of(2)).unwrap_err().to_string();
    assert!(
        error.contains("an inner join from -1s to 5s") && error.contains("drop_step"),
        "{error}"
    );
    Ok(())
}
