//! Reads see exactly what was written.

use crate::model::*;
use fastrand::Rng;
use forebay_store::{MemoryDisk, Objects, OsDisk, Rows, Store, StoreOptions};
use std::sync::Arc;

#[test]
fn reads_match_a_map_through_flushes_and_merges() {
    for (seed, keys) in [(1, 50), (2, 3000), (3, 30_000)] {
        let (mut random, mut model) = (Rng::with_seed(seed), Model::new());
        let store = open(&MemoryDisk::default(), None, Some(seed));
        for _ in 0..3 {
            churn(&store, &mut random, &mut model, keys);
            assert_holds(&store, &model, keys);
            let (from, until) = (key(random.u32(..keys)), key(random.u32(..keys)));
            let mut expected = model.clone();
            expected.retain(|key, _| from <= *key && *key < until);
            assert!(scanned(&store, &from, &until).unwrap() == expected);
            for number in (0..20).map(|_| random.u32(..keys)) {
                let found = looked_up(&store, [number].into_iter()).unwrap();
                assert_eq!(found.get(&key(number)), model.get(&key(number)));
            }
        }
    }
}

#[test]
fn reads_match_a_map_when_no_filter_or_index_fits_in_memory() {
    let options = StoreOptions::new(0, Some(1));
    let store = Store::open(&objects(&MemoryDisk::default()), None, options).unwrap();
    let mut model = Model::new();
    churn(&store, &mut Rng::with_seed(1), &mut model, 5000);
    assert_holds(&store, &model, 5000);
}

#[test]
fn threads_read_their_own_writes_while_commits_free_tables() {
    let folder = tempfile::tempdir().unwrap();
    let objects = Objects::folder(Arc::new(OsDisk), folder.path()).unwrap();
    let options = StoreOptions::new(MIB, None);
    let store = Store::open(&objects, None, options).unwrap();
    let work = |worker: u32| {
        let numbers = || (0..1000).map(|nth| 3 * nth + worker);
        for round in 0..40u8 {
            let mut rows = Rows::default();
            numbers().for_each(|number| rows.put(&key(number), &[round; 20]));
            store.write(&rows).unwrap();
            let expected: Model = numbers().map(|number| (key(number), vec![round; 20])).collect();
            assert!(looked_up(&store, numbers()).unwrap() == expected);
        }
    };
    std::thread::scope(|scope| {
        let workers = [0, 1, 2].map(|worker| scope.spawn(move || work(worker)));
        while !workers.iter().all(|worker| worker.is_finished()) {
            let last = store.begin_checkpoint().unwrap().wait().unwrap();
            store.retain(last.as_slice()).unwrap();
            std::thread::yield_now();
        }
    });
    let last = checkpoint(&store).unwrap();
    store.close().unwrap();
    let expected = (0..3000).map(|number| (key(number), vec![39; 20])).collect();
    assert_holds(&Store::open(&objects, Some(last), options).unwrap(), &expected, 3000);
}

#[test]
fn a_scan_keeps_its_snapshot_and_then_frees_its_tables() {
    let (disk, mut random, mut model) = (MemoryDisk::default(), Rng::with_seed(4), Model::new());
    let store = open(&disk, None, Some(4));
    churn(&store, &mut random, &mut model, 9000);
    let (mut scan, snapshot) = (store.scan(&[], END).unwrap(), model.clone());
    for _ in 0..4 {
        churn(&store, &mut random, &mut model, 9000);
        store.retain(&[checkpoint(&store).unwrap()]).unwrap();
    }
    let (pinned, mut seen) = (tables(&disk).len(), Model::new());
    while let Some((key, value)) = scan.next().unwrap() {
        seen.insert(key.to_vec(), value.to_vec());
    }
    assert!(seen == snapshot);
    store.retain(&[checkpoint(&store).unwrap()]).unwrap();
    assert!(tables(&disk).len() < pinned);
}

#[test]
fn a_key_asked_for_twice_is_found_twice() {
    let store = open(&MemoryDisk::default(), None, Some(1));
    let mut rows = Rows::default();
    rows.put(b"key", b"");
    store.write(&rows).unwrap();
    checkpoint(&store).unwrap();
    let mut found = Vec::new();
    store.get_many(&[b"key", b"", b"key"], &mut |nth, _| found.push(nth)).unwrap();
    found.sort();
    assert_eq!(found, [0, 2]);
}

#[test]
fn the_longest_key_and_a_value_beyond_the_budget_survive_merges() {
    let store = open(&MemoryDisk::default(), None, Some(1));
    let (long, large) = (vec![0xf0; 65_535], vec![7; 11 * MIB]);
    let mut rows = Rows::default();
    rows.put(&long, &large);
    store.write(&rows).unwrap();
    churn(&store, &mut Rng::with_seed(1), &mut Model::new(), 1000);
    let mut found = Vec::new();
    store.get_many(&[&long], &mut |_, value| found = value.to_vec()).unwrap();
    assert!(found == large);
    assert!(scanned(&store, &[0xf0], END).unwrap() == Model::from([(long, large)]));
}

#[test]
fn a_row_beyond_the_limits_is_refused_with_its_batch() {
    let store = open(&MemoryDisk::default(), None, Some(1));
    for length in [0, 65_536] {
        let mut rows = Rows::default();
        rows.put(b"fine", b"");
        rows.delete(&vec![1; length]);
        let error = store.write(&rows).unwrap_err().to_string();
        assert!(error.contains(&format!("a key of {length} bytes")), "{error}");
    }
    assert_holds(&store, &Model::new(), 10);
}

#[test]
fn a_scan_sees_the_later_of_two_unflushed_changes() {
    let (mut random, mut model) = (Rng::with_seed(8), Model::new());
    let store = open(&MemoryDisk::default(), None, Some(8));
    for _ in 0..100 {
        store.write(&change(&mut random, &mut model, 30, 20)).unwrap();
        let (from, until) = (key(random.u32(..40)), key(random.u32(..40)));
        let mut expected = model.clone();
        expected.retain(|key, _| from <= *key && *key < until);
        assert!(scanned(&store, &from, &until).unwrap() == expected);
    }
}

#[test]
fn lookups_match_a_map_when_filters_are_folded_to_fit() {
    let (disk, mut model) = (MemoryDisk::default(), Model::new());
    let store = open(&disk, None, Some(1));
    churn(&store, &mut Rng::with_seed(1), &mut model, 9000);
    let last = checkpoint(&store).unwrap();
    for memory in [10_000, 25_000, 35_000, 50_000, 80_000] {
        let options = StoreOptions::new(memory, Some(1));
        let store = Store::open(&objects(&disk), Some(last.clone()), options).unwrap();
        assert!(looked_up(&store, 0..9000).unwrap() == model);
    }
}
