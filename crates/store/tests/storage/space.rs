//! Disk use follows what is live, not what has happened.

use crate::model::*;
use fastrand::Rng;
use forebay_store::{MemoryDisk, Rows};

fn bytes(disk: &MemoryDisk) -> u64 {
    disk.files().iter().map(|(_, size)| size).sum()
}

/// The last half's peak is not much above the first half's.
#[track_caller]
fn assert_level(samples: &[u64]) {
    let (early, late) = samples.split_at(samples.len() / 2);
    let (early, late) = (early.iter().max().unwrap(), late.iter().max().unwrap());
    assert!(*late <= early + early / 4, "grew from {early} to {late}");
}

#[test]
fn files_and_bytes_level_off_as_keys_expire() {
    let disk = MemoryDisk::default();
    let store = open(&disk, None, Some(1));
    let (mut files, mut sizes, mut records) = (Vec::new(), Vec::new(), Vec::new());
    for round in 0..500u32 {
        let mut rows = Rows::default();
        for number in round * 100..(round + 1) * 100 {
            rows.put(&key(number + 1000), &[1; 20]);
            rows.delete(&key(number));
        }
        store.write(&rows).unwrap();
        store.retain(&[checkpoint(&store).unwrap()]).unwrap();
        files.push(disk.files().len() as u64);
        sizes.push(bytes(&disk));
        records.push(disk.files()[0].1);
    }
    [files, sizes, records].iter().for_each(|samples| assert_level(samples));
}

#[test]
fn files_and_bytes_level_off_over_hundreds_of_restarts() {
    let (mut disk, mut random, mut model) =
        (MemoryDisk::default(), Rng::with_seed(2), Model::new());
    let (mut files, mut sizes, mut last) = (Vec::new(), Vec::new(), None);
    for run in 0..260 {
        let store = open(&disk, last.as_ref(), Some(1));
        store.write(&change(&mut random, &mut model, 500, 100)).unwrap();
        last = Some(checkpoint(&store).unwrap());
        store.retain(last.as_slice()).unwrap();
        files.push(disk.files().len() as u64);
        sizes.push(bytes(&disk));
        store.write(&change(&mut random, &mut model.clone(), 500, 100)).unwrap();
        checkpoint(&store).unwrap();
        disk = disk.after_crash(run, run % 2 == 0);
    }
    assert_level(&files);
    assert_level(&sizes);
    assert_holds(&open(&disk, last.as_ref(), Some(1)), &model, 500);
}

#[test]
fn a_checkpoint_writes_only_what_changed() {
    let (disk, mut random, mut model) = (MemoryDisk::default(), Rng::with_seed(3), Model::new());
    let store = open(&disk, None, Some(1));
    churn(&store, &mut random, &mut model, 100_000);
    checkpoint(&store).unwrap();
    let before = bytes(&disk);
    store.write(&change(&mut random, &mut model, 100_000, 10)).unwrap();
    checkpoint(&store).unwrap();
    assert!(bytes(&disk) - before < before / 50);
}

#[test]
fn a_run_that_never_committed_leaves_nothing() {
    let disk = MemoryDisk::default();
    let store = open(&disk, None, Some(1));
    churn(&store, &mut Rng::with_seed(1), &mut Model::new(), 2000);
    checkpoint(&store).unwrap();
    let disk = disk.after_crash(0, false);
    open(&disk, None, Some(1)).retain(&[]).unwrap();
    assert_eq!(disk.files(), []);
}
