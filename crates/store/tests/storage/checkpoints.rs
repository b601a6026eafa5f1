//! A checkpoint is the store at one moment, whatever happens later.

use crate::model::*;
use fastrand::Rng;
use forebay_store::{Checkpoint, Disk, MemoryDisk, Objects, Store, StoreOptions};
use std::{path::Path, sync::Arc};

#[test]
fn a_store_that_is_never_written_touches_no_file() {
    let disk = MemoryDisk::default();
    let store = open(&disk, None, None);
    assert_holds(&store, &Model::new(), 10);
    assert_eq!(store.begin_checkpoint().unwrap().wait().unwrap(), None);
    store.retain(&[]).unwrap();
    store.close().unwrap();
    assert_eq!(disk.operations(), 0);
}

#[test]
fn without_writes_the_last_checkpoint_is_given_again() {
    let disk = MemoryDisk::default();
    let store = open(&disk, None, Some(1));
    store.write(&change(&mut Rng::with_seed(1), &mut Model::new(), 100, 100)).unwrap();
    let (first, second) = (store.begin_checkpoint().unwrap(), store.begin_checkpoint().unwrap());
    let last = second.wait().unwrap();
    let operations = disk.operations();
    assert_eq!(first.wait().unwrap(), last);
    assert_eq!(checkpoint(&store).ok(), last);
    assert_eq!(checkpoint(&open(&disk, last.as_ref(), Some(1))).ok(), last);
    assert_eq!(disk.operations(), operations);
}

#[test]
fn each_checkpoint_covers_only_the_writes_before_it() {
    for seed in [Some(5), None] {
        let (disk, mut random, mut model) =
            (MemoryDisk::default(), Rng::with_seed(5), Model::new());
        let store = open(&disk, None, seed);
        let mut pending = Vec::new();
        for _ in 0..4 {
            churn(&store, &mut random, &mut model, 2000);
            pending.push((store.begin_checkpoint().unwrap(), model.clone()));
            store.retain(&[]).unwrap();
        }
        churn(&store, &mut random, &mut model, 2000);
        let finish = |(pending, model): (forebay_store::PendingCheckpoint, _)| {
            (pending.wait().unwrap().unwrap(), model)
        };
        let finished: Vec<_> = pending.into_iter().map(finish).collect();
        store.retain(&[finished[0].0.clone()]).unwrap();
        store.close().unwrap();
        for (checkpoint, model) in &finished {
            assert_holds(&open(&disk, Some(checkpoint), seed), model, 2000);
        }
    }
}

#[test]
fn a_savepoint_outlives_later_runs() {
    let (disk, mut random, mut model) = (MemoryDisk::default(), Rng::with_seed(6), Model::new());
    let store = open(&disk, None, Some(6));
    churn(&store, &mut random, &mut model, 2000);
    let (savepoint, saved) = (checkpoint(&store).unwrap(), model.clone());
    let mut last = savepoint.clone();
    for _ in 0..4 {
        let store = open(&disk, Some(&last), Some(6));
        churn(&store, &mut random, &mut model, 2000);
        last = checkpoint(&store).unwrap();
        store.retain(&[savepoint.clone(), last.clone()]).unwrap();
    }
    assert_holds(&open(&disk, Some(&savepoint), Some(6)), &saved, 2000);
    assert_holds(&open(&disk, Some(&last), Some(6)), &model, 2000);
}

#[test]
fn a_copied_folder_opens_from_a_checkpoint_in_json() {
    let (disk, mut model) = (MemoryDisk::default(), Model::new());
    let store = open(&disk, None, Some(1));
    churn(&store, &mut Rng::with_seed(1), &mut model, 2000);
    let json = serde_json::to_string(&checkpoint(&store).unwrap()).unwrap();
    let copy = Objects::folder(Arc::new(MemoryDisk::default()), Path::new("elsewhere")).unwrap();
    for name in objects(&disk).list("").unwrap() {
        copy.put(&name, vec![disk.read(&Path::new("/state").join(&name)).unwrap()]).unwrap();
    }
    let from: Checkpoint = serde_json::from_str(&json).unwrap();
    let options = StoreOptions::new(64 * MIB, None);
    assert_holds(&Store::open(&copy, Some(from), options).unwrap(), &model, 2000);
}

#[test]
fn a_closed_store_refuses_work_and_lets_go_of_its_disk() {
    for seed in [Some(1), None] {
        let disk = Arc::new(MemoryDisk::default());
        let objects = Objects::folder(disk.clone(), Path::new("state")).unwrap();
        let store = Store::open(&objects, None, StoreOptions::new(MIB, seed)).unwrap();
        churn(&store, &mut Rng::with_seed(1), &mut Model::new(), 2000);
        let (mut scan, pending) =
            (store.scan(&[], END).unwrap(), store.begin_checkpoint().unwrap());
        store.close().unwrap();
        assert!(scan.next().unwrap_err().to_string().contains("closed"));
        assert!(pending.wait().is_err());
        assert!(looked_up(&store, 0..1).is_err());
        drop((store, scan, objects));
        assert_eq!(Arc::strong_count(&disk), 1);
    }
}

#[test]
fn one_seed_gives_the_same_files_at_the_same_operations() {
    let trace = |seed| {
        let (disk, mut random, mut model) =
            (MemoryDisk::default(), Rng::with_seed(7), Model::new());
        let (mut trace, mut last) = (Vec::new(), None);
        for _ in 0..2 {
            let store = open(&disk, last.as_ref(), Some(seed));
            for round in 1..=40 {
                store.write(&change(&mut random, &mut model, 9000, 100 + round % 9 * 150)).unwrap();
                if round % 4 == 0 {
                    last = checkpoint(&store).ok();
                    store.retain(last.as_slice()).unwrap();
                }
                trace.push((
                    disk.operations(),
                    disk.list(Path::new("/state/store/tables")).unwrap(),
                ));
            }
        }
        (trace, last)
    };
    let first = trace(1);
    assert!(first == trace(1));
    assert!(first != trace(2));
}
