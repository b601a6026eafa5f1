use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use forebay::aggregate::{Aggregate, count, sum};
use forebay::testing::Rig;
use forebay::{Error, Iter, Job, MemorySink, Result, Settings, Time};

use crate::ordeal::{diverting, rejected, sorted, survive};

type Sale = (u32, i64);

/// Nine in ten have key 0.
fn skewed(seed: u64, events: usize) -> Vec<Sale> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut sale = |_| (if random.u8(..10) > 0 { 0 } else { random.u32(..60) }, random.i64(-9..99));
    (0..events).map(&mut sale).collect()
}

fn totals(sales: &[Sale]) -> BTreeMap<u32, (u64, i64)> {
    let mut totals = BTreeMap::<u32, (u64, i64)>::new();
    for (key, amount) in sales {
        let total = totals.entry(*key).or_default();
        *total = (total.0 + 1, total.1 + amount);
    }
    totals
}

/// A sum that spoils its accumulator before it fails, on 13 or beyond 100.
#[derive(Default)]
struct Touchy {
    merges: Arc<AtomicUsize>,
}

impl Aggregate<Sale> for Touchy {
    type Accumulator = i64;
    type Output = i64;

    fn empty(&self) -> i64 {
        0
    }

    fn add(&self, total: &mut i64, (_, amount): &Sale) -> Result<()> {
        *total += amount;
        if *amount == 13 || *total > 100 { Err(Error::new("too much")) } else { Ok(()) }
    }

    fn merge(&self, total: &mut i64, other: &i64) -> Result<()> {
        self.merges.fetch_add(1, Relaxed);
        *total += other;
        if *total > 100 { Err(Error::new("too much")) } else { Ok(()) }
    }

    fn result(&self, total: &i64) -> Result<i64> {
        Ok(*total)
    }
}

fn touchy(job: &Job) -> Result<()> {
    let sales = job.read::<Sale>("in", job.input()).key_by(|sale| sale.0);
    sales.aggregate("total", Touchy::default()).write("out", job.output());
    Ok(())
}

#[test]
fn totals_survive_crashes_and_changes_of_workers() {
    for seed in 0..2 {
        let sales = skewed(seed, 1000);
        let expected = sorted(totals(&sales));
        let results = survive(seed, move |job, stage| {
            let sales = stage.read(job, "in", &sales).key_by(|sale| sale.0);
            Ok(sales.aggregate("total", (count(), sum(|sale: &Sale| sale.1))))
        });
        assert_eq!(sorted(results), expected);
    }
}

#[test]
fn last_running_update_is_the_total() {
    let sales = skewed(2, 1000);
    let expected = totals(&sales);
    let updates = survive(2, move |job, stage| {
        let sales = stage.read(job, "in", &sales).key_by(|sale| sale.0);
        Ok(sales.running_aggregate("total", (count(), sum(|sale: &Sale| sale.1))))
    });
    assert!(updates.len() < 500, "{} updates were not combined", updates.len());
    let mut last = BTreeMap::new();
    for (key, total) in updates {
        assert!(last.insert(key, total).is_none_or(|before| before.0 < total.0));
    }
    assert_eq!(last, expected);
}

#[test]
fn combining_stops_while_keys_do_not_repeat_and_then_resumes() {
    let (merges, sink) = (Arc::new(AtomicUsize::new(0)), MemorySink::new());
    let (counter, out) = (merges.clone(), sink.clone());
    forebay::run(Settings::new().workers(1).batch_size(1024), move |job| {
        let keys = (1..=1024).chain(std::iter::repeat_n(0, 40 * 1024));
        job.read("in", Iter::new(keys.map(|key| (key, i64::from(key > 0)))))
            .key_by(|sale| sale.0)
            .aggregate("total", Touchy { merges: counter.clone() })
            .write("out", out.clone());
        Ok(())
    })
    .unwrap();
    assert_eq!(sorted(sink.take()), sorted((0..=1024).map(|key| (key, i64::from(key > 0)))));
    assert!((1..20).contains(&merges.load(Relaxed)), "{merges:?} of 40 rounds were combined");
}

#[test]
fn failure_names_its_event_and_key() {
    let mut rig = Rig::new(touchy).unwrap();
    let error = rig.push_all("in", [(7, 1), (7, 13), (7, 2)]).unwrap_err().to_string();
    assert!(error.starts_with("in:2: step \"total\", key 7: too much."), "{error}");
}

#[test]
fn diverting_sets_aside_only_the_events_that_fail() {
    let mut rig = Rig::with_settings(diverting(), touchy).unwrap();
    rig.push_all("in", [(7, 40), (7, 13), (7, 20), (8, 13)]).unwrap();
    // These fold well, and then fail to merge.
    rig.push_all("in", [(7, 30), (7, 25), (7, 5)]).unwrap();
    rig.finish().unwrap();
    assert_eq!(rig.output::<Sale>("out").unwrap(), [(7, 95)]);
    assert_eq!(rejected(&mut rig, "event"), ["[7,13]", "[8,13]", "[7,25]"]);
}

#[test]
fn time_order_gives_each_event_an_update() {
    let mut rig = Rig::new(|job| {
        let sales = job.read::<Sale>("in", job.input()).key_by(|sale| sale.0).in_time_order();
        sales.running_aggregate("total", sum(|sale: &Sale| sale.1)).write("out", job.output());
        Ok(())
    })
    .unwrap();
    for (time, amount) in [(3, 100), (1, 1), (2, 10)] {
        rig.push_at("in", Time::from_secs(time), (0, amount)).unwrap();
    }
    rig.finish().unwrap();
    assert_eq!(rig.output::<Sale>("out").unwrap(), [(0, 1), (0, 11), (0, 111)]);
}
