use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use forebay::aggregate::Aggregate;
use forebay::sketch::{distinct_count, lossy_counts, quantiles, reservoir};
use forebay::testing::Rig;
use forebay::window::Windows;
use forebay::{Time, seconds};

use crate::ordeal::{sorted, survive};

fn fold<T, A: Aggregate<T>>(aggregate: &A, events: &[T]) -> A::Accumulator {
    let mut accumulator = aggregate.empty();
    events.iter().for_each(|event| aggregate.add(&mut accumulator, event).unwrap());
    accumulator
}

fn whole<T, A: Aggregate<T>>(aggregate: &A, events: &[T]) -> A::Output {
    aggregate.result(&fold(aggregate, events)).unwrap()
}

/// Cuts the events at random, and adds or merges the parts.
fn in_parts<T, A: Aggregate<T>>(aggregate: &A, mut events: &[T], random: &mut Rng) -> A::Output {
    let mut total = aggregate.empty();
    while !events.is_empty() {
        let part = events.split_off(..random.usize(1..=events.len())).unwrap();
        if random.bool() {
            aggregate.merge(&mut total, &fold(aggregate, part)).unwrap();
        } else {
            part.iter().for_each(|event| aggregate.add(&mut total, event).unwrap());
        }
    }
    aggregate.result(&total).unwrap()
}

#[test]
fn lossy_counting_with_epsilon_one_fifth_matches_the_worked_case() {
    let lossy = lossy_counts(0.2, |letter: &char| *letter).unwrap();
    let after = |text: &str| -> Vec<_> {
        let counts = whole(&lossy, &text.replace(' ', "").chars().collect::<Vec<_>>());
        counts.iter().map(|entry| (entry.item, entry.count, entry.error)).collect()
    };
    assert_eq!(after("abac"), [('a', 2, 0), ('b', 1, 0), ('c', 1, 0)]);
    assert_eq!(after("abacd"), [('a', 2, 0)]);
    assert_eq!(after("abacd babe"), [('a', 3, 0), ('b', 2, 1), ('e', 1, 1)]);
    assert_eq!(after("abacd babeb"), [('a', 3, 0), ('b', 3, 1)]);
    assert_eq!(after("abacd babeb cbcdb"), [('b', 5, 1), ('c', 2, 2)]);
}

#[test]
fn lossy_counts_are_short_by_at_most_epsilon_of_the_total() {
    for seed in 0..200 {
        let mut random = Rng::with_seed(seed);
        let epsilon = [0.5, 0.2, 0.07, 0.01][seed as usize % 4];
        let items: Vec<u32> =
            (0..random.usize(..1500)).map(|_| (random.f64().powi(4) * 400.0) as u32).collect();
        let mut exact = BTreeMap::<u32, u64>::new();
        items.iter().for_each(|item| *exact.entry(*item).or_default() += 1);
        let (lossy, bound) =
            (lossy_counts(epsilon, |item: &u32| *item).unwrap(), epsilon * items.len() as f64);
        for counts in [whole(&lossy, &items), in_parts(&lossy, &items, &mut random)] {
            assert!(counts.len() as f64 <= (2.0 + bound.max(1.0).ln()) / epsilon, "seed {seed}");
            for (item, times) in &exact {
                match counts.iter().find(|entry| entry.item == *item) {
                    Some(entry) => {
                        assert!((entry.count..=entry.count + entry.error).contains(times));
                        assert!(entry.error as f64 <= bound, "seed {seed}");
                    }
                    None => assert!(*times as f64 <= bound, "seed {seed}"),
                }
            }
        }
    }
}

#[test]
fn distinct_count_is_exact_when_small_close_when_large_and_the_same_in_parts() {
    let (distinct, mut random) = (distinct_count(|item: &u64| *item), Rng::with_seed(1));
    for size in [0, 1, 1024, 1025, 3000, 20_000, 45_000, 200_000] {
        let mut items: Vec<u64> = (0..size).chain(0..size / 3).map(|item| item + size).collect();
        let estimate = whole(&distinct, &items);
        let allowed = if size <= 1024 { 0 } else { size / 40 };
        assert!(estimate.abs_diff(size) <= allowed, "{estimate} for {size}");
        random.shuffle(&mut items);
        assert_eq!(in_parts(&distinct, &items, &mut random), estimate);
    }
}

#[test]
fn quantiles_are_close_to_those_of_a_sorted_list() {
    let percents = [0, 7, 25, 50, 99, 100];
    let sketch = quantiles(&percents.map(|percent| percent as f64 / 100.0), |x: &f64| *x).unwrap();
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let mut values: Vec<f64> = (0..random.usize(1..6) * [1, 100][seed as usize % 2])
            .map(|_| f64::from(random.i8(-1..3)) * (random.f64() * 60.0 - 30.0).exp())
            .collect();
        let estimates = in_parts(&sketch, &values, &mut random);
        values.sort_by(f64::total_cmp);
        assert_eq!(estimates.len(), percents.len());
        for (percent, estimate) in percents.into_iter().zip(estimates) {
            let exact = values[(percent * values.len()).div_ceil(100).max(1) - 1];
            assert!((estimate - exact).abs() <= 0.004 * exact.abs(), "{estimate} for {exact}");
        }
    }
    assert!(whole(&sketch, &[f64::MAX])[0].is_finite());
    assert!(sketch.add(&mut sketch.empty(), &f64::NAN).is_err());
}

#[test]
fn reservoir_is_uniform_and_ignores_order() {
    let (sample, mut random) = (reservoir(5, |event: &(u32, usize)| *event), Rng::with_seed(2));
    let mut chosen = [0; 20];
    for trial in 0..2000 {
        let mut events: Vec<_> = (0..20).map(|place| (trial, place)).collect();
        let drawn = whole(&sample, &events);
        drawn.iter().for_each(|(_, place)| chosen[*place] += 1);
        random.shuffle(&mut events);
        assert_eq!(in_parts(&sample, &events, &mut random), drawn);
    }
    // The mean is 500, and the standard deviation 19.
    assert!(chosen.iter().all(|times| (420..580).contains(times)), "{chosen:?}");
}

fn sampled_users(fraction: f64, users: u32) -> forebay::Result<Vec<u32>> {
    let mut rig = Rig::new(move |job| {
        let visits = job.read::<u32>("in", job.input());
        visits.sample_by("sample", fraction, |user| *user).write("out", job.output());
        Ok(())
    })?;
    rig.push_all("in", (0..users).chain(0..users))?;
    rig.output("out")
}

#[test]
fn sample_keeps_all_events_of_its_share_of_users() {
    let users = |fraction| {
        let events = sampled_users(fraction, 5000).unwrap();
        let users = BTreeSet::from_iter(events.clone());
        assert_eq!(events.len(), 2 * users.len());
        users
    };
    let (tenth, half) = (users(0.1), users(0.5));
    assert!((430..570).contains(&tenth.len()) && (2380..2620).contains(&half.len()));
    assert!(tenth.is_subset(&half));
    assert_eq!((users(0.0).len(), users(1.0).len()), (0, 5000));
}

#[test]
fn parameters_out_of_range_are_refused() {
    assert!(sampled_users(10.0, 1).unwrap_err().to_string().contains("pass 0.1"));
    assert!(quantiles(&[99.0], |x: &f64| *x).is_err());
    assert!([0.0, 1.0, f64::NAN].iter().all(|bad| lossy_counts(*bad, |x: &u8| *x).is_err()));
}

/// If this fails, stored sketches no longer fit new events, and users' samples change.
#[test]
fn hashes_and_stored_forms_stay_as_released() {
    fn stored<A: Aggregate<u32>>(aggregate: A, events: &[u32]) -> String {
        serde_json::to_string(&fold(&aggregate, events)).unwrap()
    }
    let all = [
        format!("{:?}", &sampled_users(0.1, 60).unwrap()[..4]),
        stored(distinct_count(|x: &u32| *x), &[1, 2]),
        whole(&distinct_count(|x: &u32| *x), &Vec::from_iter(0..5000)).to_string(),
        stored(reservoir(1, |x: &u32| *x), &[1, 2]),
        stored(quantiles(&[], |x: &u32| f64::from(*x)).unwrap(), &[1, 3, 3]),
        stored(lossy_counts(0.2, |x: &u32| *x).unwrap(), &[7, 7]),
    ];
    let released = [
        "[8, 14, 20, 25]",
        r#"{"Hashes":[9697203538592140168,11748521725932387127]}"#,
        "5005",
        r#"{"13365979733834257828":2}"#,
        r#"{"130944":1,"131136":2}"#,
        r#"{"events":2,"floor":0,"entries":{"7":[2,0]}}"#,
    ];
    assert_eq!(all, released);
}

#[test]
fn sketches_survive_crashes_and_changes_of_workers() {
    let all = || {
        let median = quantiles(&[0.5], |n: &u32| f64::from(*n)).unwrap();
        (distinct_count(|n: &u32| *n), median, reservoir(4, |n: &u32| *n))
    };
    let numbers = Vec::from_iter(0..2400);
    let expected = whole(&all(), &numbers);
    let results = survive(1, move |job, stage| {
        let frequent = lossy_counts(0.1, |n: &u32| if n.is_multiple_of(2) { 0 } else { *n })?;
        Ok(stage.read(job, "in", &numbers).key_by(|_| ()).aggregate("all", (all(), frequent)))
    });
    let [((), (steady, frequent))] = &results[..] else { panic!("{results:?}") };
    assert_eq!(*steady, expected);
    assert_eq!(
        sorted(frequent.iter().filter(|entry| entry.count > 960).map(|entry| entry.item)),
        [0]
    );
}

#[test]
fn sketches_work_in_sliding_windows() {
    let mut rig = Rig::new(|job| {
        job.read::<u32>("in", job.input())
            .key_by(|_| ())
            .window(Windows::sliding(seconds(2), seconds(1))?)
            .aggregate("users", distinct_count(|user: &u32| *user))
            .map("count", |window| window.value)
            .write("out", job.output());
        Ok(())
    })
    .unwrap();
    for (time, user) in [(0, 1), (0, 2), (1, 2), (1, 3), (1, 4)] {
        rig.push_at("in", Time::from_secs(time), user).unwrap();
    }
    rig.finish().unwrap();
    assert_eq!(rig.output::<u64>("out").unwrap(), [2, 4, 3]);
}
