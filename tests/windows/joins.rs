//! Every kind of join against nested loops.

use std::time::Duration;

use fastrand::Rng;
use forebay::join::{Interval, Side};
use forebay::window::Windows;
use forebay::{Result, Settings, Time, ValueState, ticks};

use crate::kinds::{flat, sliding_oracle};
use crate::trial::{DELAY, Event, STEP, Trial, at, keyed, rig, shuffled, sorted};

fn sides(rng: &mut Rng) -> (Vec<Event>, Vec<Event>) {
    (shuffled(rng, 130, DELAY), shuffled(rng, 110, DELAY))
}

/// Each with the least and most that the right may be later.
fn intervals() -> [(Interval, i64, i64); 5] {
    [
        (Interval::after(ticks(0)..=ticks(10)), 0, 10),
        (Interval::after(ticks(30)..=ticks(35)), 30, 35),
        (Interval::before(ticks(3)..=ticks(8)), -8, -3),
        (Interval::around(ticks(0), ticks(0)), 0, 0),
        (Interval::around(ticks(40), ticks(25)), -40, 25),
    ]
}

type Outer = ((Option<Event>, Option<Event>), i64);

fn full_join(left: &[Event], right: &[Event], least: i64, most: i64) -> Vec<Outer> {
    let meet = |l: &Event, r: &Event| l.key == r.key && (least..=most).contains(&(r.time - l.time));
    let mut rows = Vec::new();
    for l in left {
        let partners = right.iter().filter(|r| meet(l, r));
        rows.extend(partners.clone().map(|r| ((Some(*l), Some(*r)), l.time.max(r.time))));
        rows.extend((partners.count() == 0).then_some(((Some(*l), None), l.time)));
    }
    let alone = right.iter().filter(|r| !left.iter().any(|l| meet(l, r)));
    sorted(rows.into_iter().chain(alone.map(|r| ((None, Some(*r)), r.time))))
}

#[test]
fn inner_interval_joins_match_the_oracle() {
    let rng = &mut Rng::with_seed(1);
    for (interval, least, most) in intervals() {
        let (left, right) = sides(rng);
        let trial = Trial::new(&[&left, &right], move |inputs| {
            Ok(inputs.keyed("left").interval_join(STEP, inputs.keyed("right"), interval))
        });
        let all = full_join(&left, &right, least, most).into_iter();
        assert_eq!(trial.run(rng), sorted(all.filter_map(|((l, r), time)| Some(((l?, r?), time)))));
    }
}

#[test]
fn left_interval_joins_match_the_oracle() {
    let rng = &mut Rng::with_seed(2);
    for (interval, least, most) in intervals() {
        let (left, right) = sides(rng);
        let trial = Trial::new(&[&left, &right], move |inputs| {
            Ok(inputs.keyed("left").left_interval_join(STEP, inputs.keyed("right"), interval))
        });
        let all = full_join(&left, &right, least, most).into_iter();
        assert_eq!(trial.run(rng), sorted(all.filter_map(|((l, r), time)| Some(((l?, r), time)))));
    }
}

#[test]
fn full_interval_joins_match_the_oracle_in_either_order() {
    let rng = &mut Rng::with_seed(3);
    for (case, (interval, least, most)) in intervals().into_iter().enumerate() {
        let (left, right) = sides(rng);
        let trial = Trial::new(&[&left, &right], move |inputs| {
            let left = inputs.keyed("left");
            let left = if case % 2 == 1 { left.in_time_order() } else { left };
            Ok(left.full_interval_join(STEP, inputs.keyed("right"), interval))
        });
        assert_eq!(trial.run(rng), full_join(&left, &right, least, most));
    }
}

#[test]
fn window_joins_match_the_oracle() {
    let rng = &mut Rng::with_seed(4);
    for (length, slide) in [(10, 10), (10, 3), (4, 9)] {
        let (left, right) = sides(rng);
        let trial = Trial::new(&[&left, &right], move |inputs| {
            let windows = Windows::sliding(ticks(length as u64), ticks(slide as u64))?;
            Ok(inputs
                .keyed("left")
                .window_join(STEP, inputs.keyed("right"), windows)
                .map("flat", flat))
        });
        let mut expected = Vec::new();
        for (key, start, end, members) in sliding_oracle(&left, length, slide) {
            for r in right.iter().filter(|r| r.key == key && (start..end).contains(&r.time)) {
                expected.extend(
                    members.iter().map(|l| ((key, start, end, (*l, *r)), l.time.max(r.time))),
                );
            }
        }
        assert_eq!(trial.run(rng), sorted(expected));
    }
}

#[test]
fn as_of_joins_match_the_oracle() {
    let rng = &mut Rng::with_seed(5);
    for tolerance in [ticks(0), ticks(1), ticks(6), ticks(50), Duration::MAX] {
        let (left, right) = sides(rng);
        let trial = Trial::new(&[&left, &right], move |inputs| {
            Ok(inputs.keyed("left").as_of_join(STEP, inputs.keyed("right"), tolerance))
        });
        let trial = if tolerance == Duration::MAX { trial.without_draining() } else { trial };
        let expected = left.iter().map(|l| {
            let known = right.iter().filter(|r| r.key == l.key && r.time <= l.time);
            let fresh = known.filter(|r| ticks(l.time.abs_diff(r.time)) < tolerance);
            ((*l, fresh.max_by_key(|r| (r.time, r.number)).copied()), l.time)
        });
        assert_eq!(trial.run(rng), sorted(expected));
    }
}

#[test]
fn two_inputs_share_a_key_s_state() {
    let rng = &mut Rng::with_seed(6);
    let (left, right) = sides(rng);
    let trial = Trial::new(&[&left, &right], |inputs| {
        let both = inputs.keyed("left").connect("both", inputs.keyed("right")).in_time_order();
        Ok(both.stateful_map(STEP, |key, event, balance: &mut ValueState<i64>| {
            *balance.or_default() += match event {
                Side::Left(credit) => credit.amount,
                Side::Right(debit) => -debit.amount,
            };
            (*key, *balance.or_default())
        }))
    });
    let mut entries: Vec<_> =
        left.iter().map(|e| (e, 1)).chain(right.iter().map(|e| (e, -1))).collect();
    entries.sort_by_key(|(event, _)| event.time);
    let mut balances = [0; 4];
    let expected = entries.into_iter().map(|(event, sign)| {
        balances[usize::from(event.key)] += sign * event.amount;
        ((event.key, balances[usize::from(event.key)]), event.time)
    });
    assert_eq!(trial.without_draining().run(rng), sorted(expected));
}

#[test]
fn a_left_join_waits_for_a_match_until_its_bound() -> Result<()> {
    let mut rig = rig(Settings::new(), |job| {
        let interval = Interval::after(ticks(0)..=ticks(10));
        let joined = keyed(job, "left").left_interval_join(STEP, keyed(job, "right"), interval);
        Ok(joined.map("times", |(left, right)| (left.time, right.map(|right| right.time))))
    })?;
    rig.push_all("left", [0, 11].map(at))?;
    rig.set_watermark("left", Time::from_ticks(100))?;
    rig.set_watermark("right", Time::from_ticks(10))?;
    assert_eq!(rig.output::<(i64, Option<i64>)>("results")?, []);
    rig.push("right", at(10))?;
    rig.set_watermark("right", Time::from_ticks(21))?;
    assert_eq!(rig.output::<(i64, Option<i64>)>("results")?, [(0, Some(10))]);
    rig.set_watermark("right", Time::from_ticks(22))?;
    assert_eq!(rig.output::<(i64, Option<i64>)>("results")?, [(11, None)]);
    assert_eq!(rig.key_count(STEP)?, 0);
    Ok(())
}

#[test]
fn unmatched_rows_reach_a_later_window_on_time() {
    let rng = &mut Rng::with_seed(7);
    let (left, right) = sides(rng);
    let trial = Trial::new(&[&left, &right], |inputs| {
        let interval = Interval::around(ticks(2), ticks(9));
        let rows = inputs.keyed("left").full_interval_join("join", inputs.keyed("right"), interval);
        let windowed = rows.key_by(|_| 0).window(Windows::tumbling(ticks(4))?);
        Ok(windowed.process(STEP, |_, rows| Ok(rows.collect::<Vec<_>>())).map("flat", flat))
    });
    let windows = trial.run(rng).into_iter();
    let rows =
        windows.flat_map(|((_, start, _, rows), _)| rows.into_iter().map(move |row| (row, start)));
    let expected = full_join(&left, &right, -2, 9).into_iter();
    assert_eq!(sorted(rows), sorted(expected.map(|(row, time)| (row, time.div_euclid(4) * 4))));
}

#[test]
fn a_stream_joins_with_itself() {
    let rng = &mut Rng::with_seed(8);
    let events = shuffled(rng, 150, DELAY);
    let trial = Trial::new(&[&events], |inputs| {
        let (left, right) = inputs.timed("left", ticks(DELAY)).fork("twice");
        let (left, right) = (left.key_by(|event| event.key), right.key_by(|event| event.key));
        Ok(left.full_interval_join(STEP, right, Interval::after(ticks(0)..=ticks(3))))
    });
    assert_eq!(trial.run(rng), full_join(&events, &events, 0, 3));
}
