//! Events that wait for partners.

use forebay::join::Interval;
use forebay::window::Windows;
use forebay::{KeyedStream, Result, Stream, hours};

use crate::harness::{Event, keyed};
use crate::sample::{Branch, assert_lines, events, finished, lines, sides};

type Side = KeyedStream<String, Event>;

fn keyed_sides(name: &str, events: Stream<Event>) -> (Side, Side) {
    let (left, right) = sides(name, events);
    (keyed(left), keyed(right))
}

fn pair(left: Option<&Event>, right: Option<&Event>) -> String {
    let [left, right] =
        [left, right].map(|side| side.map_or("-".into(), |it| it.value.to_string()));
    format!("{left} {right}")
}

const BRANCHES: &[Branch] = &[
    ("inner", |name, events| {
        let (left, right) = keyed_sides(name, events);
        let rows = left.interval_join(name, right, Interval::after(hours(0)..=hours(20)));
        Ok(lines(name, rows, |(left, right)| pair(Some(&left), Some(&right))))
    }),
    ("left", |name, events| {
        let (left, right) = keyed_sides(name, events);
        let rows = left.left_interval_join(name, right, Interval::before(hours(1)..=hours(9)));
        Ok(lines(name, rows, |(left, right)| pair(Some(&left), right.as_ref())))
    }),
    ("full", |name, events| {
        let (left, right) = keyed_sides(name, events);
        let rows = left.full_interval_join(name, right, Interval::around(hours(60), hours(60)));
        Ok(lines(name, rows, |(left, right)| pair(left.as_ref(), right.as_ref())))
    }),
    ("windowed", |name, events| {
        let (left, right) = keyed_sides(name, events);
        let rows = left.window_join(name, right, Windows::tumbling(hours(48))?);
        Ok(lines(name, rows, |window| pair(Some(&window.value.0), Some(&window.value.1))))
    }),
    ("as-of", |name, events| {
        let (left, right) = keyed_sides(name, events);
        let rows = left.as_of_join(name, right, hours(24));
        Ok(lines(name, rows, |(left, right)| pair(Some(&left), right.as_ref())))
    }),
];

/// Every pair whose hours fit, and the events with no partner of the sides that are `outer`.
fn joined(outer: (bool, bool), fit: fn(i64, i64) -> bool) -> Vec<String> {
    let (lefts, rights): (Vec<_>, Vec<_>) = events().into_iter().partition(|it| it.value % 2 == 0);
    let meet = |left: &Event, right: &Event| left.key == right.key && fit(left.time, right.time);
    let mut rows = Vec::new();
    for left in &lefts {
        let partners = Vec::from_iter(rights.iter().filter(|right| meet(left, right)));
        rows.extend((outer.0 && partners.is_empty()).then(|| pair(Some(left), None)));
        rows.extend(partners.into_iter().map(|right| pair(Some(left), Some(right))));
    }
    let alone =
        rights.iter().filter(|right| outer.1 && !lefts.iter().any(|left| meet(left, right)));
    rows.into_iter().chain(alone.map(|right| pair(None, Some(right)))).collect()
}

#[test]
fn waiting_events_meet_later_partners_or_are_reported_alone() -> Result<()> {
    for site in finished("joins", BRANCHES)? {
        assert_lines(&site, "inner", joined((false, false), |l, r| (0..=20).contains(&(r - l))));
        assert_lines(&site, "left", joined((true, false), |l, r| (1..=9).contains(&(l - r))));
        assert_lines(&site, "full", joined((true, true), |l, r| (l - r).abs() <= 60));
        assert_lines(&site, "windowed", joined((false, false), |l, r| l / 48 == r / 48));

        let (lefts, rights): (Vec<_>, Vec<_>) =
            events().into_iter().partition(|it| it.value % 2 == 0);
        let latest = lefts.iter().map(|left| {
            let known =
                |it: &&Event| it.key == left.key && (0..24).contains(&(left.time - it.time));
            pair(Some(left), rights.iter().filter(known).max_by_key(|right| right.time))
        });
        assert_lines(&site, "as-of", latest);
    }
    Ok(())
}
