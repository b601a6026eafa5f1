//! Windows over sources that fall silent, and events that come too late.

use forebay::aggregate::count;
use forebay::window::{Window, Windows};
use forebay::{Result, Settings, Time, Watermark, seconds, ticks};

use crate::kinds::flat;
use crate::trial::{Event, STEP, at, rig, time_of};

#[test]
fn with_an_idle_time_the_last_window_closes_with_no_further_event() -> Result<()> {
    let mut rig = rig(Settings::new(), |job| {
        let watermark = Watermark::delay(seconds(1)).idle_after(seconds(30));
        let keyed = job
            .read("in", job.input().live())
            .event_time(time_of, watermark)
            .key_by(|event| event.key);
        Ok(keyed.window(Windows::tumbling(seconds(10))?).aggregate(STEP, count()))
    })?;
    rig.push("in", at(5))?;
    rig.advance_clock(seconds(29))?;
    assert_eq!(rig.output::<Window<u8, u64>>("results")?, []);
    rig.advance_clock(seconds(2))?;
    assert_eq!(rig.output::<Window<u8, u64>>("results")?.len(), 1);
    assert_eq!(rig.key_count(STEP)?, 0);
    Ok(())
}

#[test]
fn a_silent_input_holds_windows_open_only_until_it_is_idle() -> Result<()> {
    for (idle, closed) in [(seconds(30), 1), (seconds(3000), 0)] {
        let mut rig = rig(Settings::new(), move |job| {
            let [a, b, silent] = ["a", "b", "silent"].map(|name| {
                job.read(name, job.input().live())
                    .event_time(time_of, Watermark::delay(ticks(0)).idle_after(idle))
            });
            let keyed = a.union("two", b).union("three", silent).key_by(|event| event.key);
            Ok(keyed.window(Windows::tumbling(seconds(10))?).aggregate(STEP, count()))
        })?;
        for time in [5, 20, 40].map(Time::from_secs) {
            rig.push("a", at(time.micros()))?;
            rig.push("b", at(time.micros()))?;
            rig.advance_clock(seconds(15))?;
        }
        let windows = rig.output::<Window<u8, u64>>("results")?;
        let first =
            windows.iter().filter(|window| window.start == Time::EPOCH && window.value == 2);
        assert_eq!(first.count(), closed);
    }
    Ok(())
}

#[test]
fn an_event_behind_the_watermark_never_reports_a_window_twice() -> Result<()> {
    for windows in [Windows::tumbling(ticks(10))?, Windows::sessions(ticks(10))?] {
        let mut rig = rig(Settings::new(), move |job| {
            let (on_time, late) =
                job.read::<Event>("in", job.input()).event_time_with_late(time_of, ticks(0));
            let keyed = on_time.union("all", late).key_by(|event| event.key);
            Ok(keyed.window(windows.clone()).aggregate(STEP, count()).map("flat", flat))
        })?;
        rig.push_all("in", [0, 50].map(at))?;
        rig.commit()?;
        rig.crash()?;
        // Several at once, which must not pass as one partial result.
        rig.push_all("in", [3, 4, 5].map(at))?;
        rig.push_all("in", [3, 4].map(at))?;
        rig.finish()?;
        assert_eq!(rig.output::<(u8, i64, i64, u64)>("results")?, [(0, 0, 10, 1), (0, 50, 60, 1)]);
        assert_eq!(rig.late()?.len(), 5);
    }
    Ok(())
}
