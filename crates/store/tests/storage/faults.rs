//! Whatever fails and whenever, the caller hears of it and the last commit is intact.

use crate::model::*;
use fastrand::Rng;
use forebay_store::{Checkpoint, Error, Fault, MemoryDisk};

const KEYS: u32 = 60;

#[derive(Clone, Default)]
struct Commit {
    checkpoint: Option<Checkpoint>,
    model: Model,
}

fn commit_often(store: &Sole, commit: &mut Commit, rounds: usize) -> Result<(), Error> {
    let (mut random, mut model) = (Rng::with_seed(commit.model.len() as u64), commit.model.clone());
    for _ in 0..rounds {
        store.write(&change(&mut random, &mut model, KEYS, 10))?;
        let (pending, covered) = (store.begin_checkpoint()?, model.clone());
        store.write(&change(&mut random, &mut model, KEYS, 10))?;
        *commit = Commit { checkpoint: pending.wait()?, model: covered };
        store.retain(commit.checkpoint.as_slice())?;
    }
    Ok(())
}

/// Fails each `step`th operation of a run that restores, flushes, merges and frees tables.
fn fail_in_turn(fault: Fault, seed: Option<u64>, step: usize) {
    const ROUNDS: usize = 6;
    let (first, mut start) = (MemoryDisk::default(), Commit::default());
    commit_often(&open(&first, None, Some(1)), &mut start, 30).unwrap();
    let whole = first.after_crash(0, false);
    let store = open(&whole, start.checkpoint.as_ref(), Some(1));
    commit_often(&store, &mut start.clone(), ROUNDS).unwrap();
    assert!(tables(&whole).len() < tables(&first).len(), "the run must include a merge");

    for operation in (0..whole.operations()).step_by(step) {
        let (disk, mut commit) = (first.after_crash(0, false), start.clone());
        disk.fail_at(operation, fault);
        let store = open(&disk, commit.checkpoint.as_ref(), seed);
        match commit_often(&store, &mut commit, ROUNDS) {
            Err(error) => {
                assert!(error.to_string().contains("/state/store"), "{error}");
                assert!(!error.is_damage(), "{error}");
                // Cleaning up after earlier runs is no part of the store, which stays sound.
                if store.1.borrow().is_ok() {
                    assert_eq!(looked_up(&store, 0..1).unwrap_err().to_string(), error.to_string());
                }
            }
            // Threads may do less before the end, and the last steps need no space.
            Ok(()) => assert!(seed.is_none() || fault == Fault::Full, "{operation} went unnoticed"),
        }
        store.close().unwrap();

        for lose_unsynced in [false, true] {
            let disk = disk.after_crash(operation, lose_unsynced);
            objects(&disk).sweep_temporaries().unwrap();
            let store = open(&disk, commit.checkpoint.as_ref(), Some(1));
            store.retain(commit.checkpoint.as_slice()).unwrap();
            assert_eq!(disk.files().len(), tables(&disk).len() + 1);
            assert_holds(&store, &commit.model, KEYS);
            commit_often(&store, &mut commit.clone(), 1).unwrap();
        }
    }
}

#[test]
fn a_crash_at_any_operation_leaves_the_last_commit() {
    fail_in_turn(Fault::Crash, Some(1), 1);
}

#[test]
fn a_failed_or_short_write_or_a_full_disk_stops_the_store() {
    for fault in [Fault::Error, Fault::ShortWrite, Fault::Full] {
        fail_in_turn(fault, Some(1), 5);
    }
}

#[test]
fn a_fault_on_a_background_thread_stops_the_store() {
    fail_in_turn(Fault::Error, None, 7);
}

#[test]
fn a_full_disk_ends_a_write_that_waits_for_room() {
    let disk = MemoryDisk::default();
    disk.fail_at(100, Fault::Full);
    let rows = change(&mut Rng::with_seed(1), &mut Model::new(), 100_000, 50_000);
    let error = open(&disk, None, None).write(&rows).unwrap_err().to_string();
    assert!(error.contains(".sst") && error.contains("Free some space"), "{error}");
}

#[test]
fn a_skipped_sync_of_tables_is_caught() {
    let (disk, mut commit) = (MemoryDisk::default(), Commit::default());
    disk.ignore_syncs_of(".sst");
    commit_often(&open(&disk, None, Some(1)), &mut commit, 8).unwrap();
    let store = open(&disk.after_crash(1, true), commit.checkpoint.as_ref(), Some(1));
    assert!(scanned(&store, &[], END).unwrap_err().is_damage());
}
