//! Local days, weeks and months.

use fastrand::Rng;
use forebay::aggregate::count;
use forebay::window::{Window, Windows};
use forebay::{Result, Settings, Time, days};

use crate::kinds::flat;
use crate::trial::{Event, STEP, Trial, at, keyed, rig, sorted};

/// The bounds of the window that has an event at `time`.
fn bounds(windows: Result<Windows>, time: &str) -> [String; 2] {
    let windows = windows.unwrap();
    let describe =
        move |job: &_| Ok(keyed(job, "in").window(windows.clone()).aggregate(STEP, count()));
    let mut rig = rig(Settings::new(), describe).unwrap();
    rig.push("in", at(time.parse::<Time>().unwrap().micros())).unwrap();
    rig.finish().unwrap();
    let [window]: [Window<u8, u64>; 1] = rig.output("results").unwrap().try_into().unwrap();
    [window.start, window.end].map(|time| time.to_string())
}

#[test]
fn days_across_a_daylight_saving_change_have_23_and_25_hours() {
    let day = |time| bounds(Windows::days("Europe/Berlin"), time);
    assert_eq!(day("2024-03-31T21:59:59Z"), ["2024-03-30T23:00:00Z", "2024-03-31T22:00:00Z"]);
    assert_eq!(day("2024-10-26T22:00:00Z"), ["2024-10-26T22:00:00Z", "2024-10-27T23:00:00Z"]);
}

#[test]
fn a_midnight_that_is_skipped_or_repeated_still_parts_two_days() {
    let skipped = bounds(Windows::days("America/Sao_Paulo"), "2018-11-04T03:00:00Z");
    assert_eq!(skipped, ["2018-11-04T03:00:00Z", "2018-11-05T02:00:00Z"]);
    // At 00:01, the clocks went back to 23:01 of the day before.
    let repeated = bounds(Windows::days("America/St_Johns"), "2010-11-07T03:00:00Z");
    assert_eq!(repeated, ["2010-11-07T02:30:00Z", "2010-11-08T03:30:00Z"]);
    // Samoa had no 30 December 2011.
    let before_no_day = bounds(Windows::days("Pacific/Apia"), "2011-12-30T09:59:59Z");
    assert_eq!(before_no_day, ["2011-12-29T10:00:00Z", "2011-12-30T10:00:00Z"]);
}

#[test]
fn weeks_start_on_monday_and_months_on_the_first() {
    let week = bounds(Windows::weeks("UTC"), "1969-12-28T23:59:59.999999Z");
    assert_eq!(week, ["1969-12-22T00:00:00Z", "1969-12-29T00:00:00Z"]);
    let month = bounds(Windows::months("Asia/Kolkata"), "2024-01-31T18:30:00Z");
    assert_eq!(month, ["2024-01-31T18:30:00Z", "2024-02-29T18:30:00Z"]);
}

#[test]
fn months_match_a_table_of_their_starts() {
    let starts =
        ["2024-01-31T23:00Z", "2024-02-29T23:00Z", "2024-03-31T22:00Z", "2024-04-30T22:00Z"];
    let starts = starts.map(|start| start.parse::<Time>().unwrap().micros());
    let rng = &mut Rng::with_seed(1);
    let mut times: Vec<_> = (0..200).map(|_| rng.i64(starts[0]..starts[3])).collect();
    times.extend([starts[1] - 1, starts[1], starts[2] - 1, starts[2]]);
    times.sort_by_cached_key(|time| time + rng.i64(0..days(9).as_micros() as i64));
    let events: Vec<Event> = times.iter().copied().map(at).collect();
    let trial = Trial::new(&[&events], |inputs| {
        let keyed = inputs.timed("left", days(9)).key_by(|event| event.key);
        Ok(keyed
            .window(Windows::months("Europe/Berlin")?)
            .aggregate(STEP, count())
            .map("flat", flat))
    });
    let expected = starts.windows(2).map(|month| {
        let inside = times.iter().filter(|time| (month[0]..month[1]).contains(time));
        ((0, month[0], month[1], inside.count() as u64), month[1] - 1)
    });
    assert_eq!(trial.without_draining().run(rng), sorted(expected));
}
