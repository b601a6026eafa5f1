//! A damaged file is named, and never read as something else.

use crate::model::*;
use fastrand::Rng;
use forebay_store::{Checkpoint, Disk, Error, MemoryDisk};
use std::{io::Write, path::Path};

const KEYS: u32 = 400;

fn one_table() -> (MemoryDisk, Checkpoint, Model) {
    let (disk, mut model) = (MemoryDisk::default(), Model::new());
    let store = open(&disk, None, Some(1));
    store.write(&change(&mut Rng::with_seed(3), &mut model, KEYS, 200)).unwrap();
    let checkpoint = checkpoint(&store).unwrap();
    assert_eq!(tables(&disk).len(), 1);
    (disk, checkpoint, model)
}

fn altered(disk: &MemoryDisk, path: &Path, alter: impl FnOnce(&mut Vec<u8>)) -> MemoryDisk {
    let (disk, mut bytes) = (disk.after_crash(0, false), disk.read(path).unwrap());
    alter(&mut bytes);
    disk.create(path).unwrap().write_all(&bytes).unwrap();
    disk
}

fn reads(disk: &MemoryDisk, from: &Checkpoint) -> [Result<Model, Error>; 2] {
    let store = || open(disk, Some(from), Some(1));
    [looked_up(&store(), 0..KEYS), scanned(&store(), &[], END)]
}

#[track_caller]
fn assert_names(error: &Error, path: &Path) {
    let named = format!("{} is damaged", path.display());
    assert!(error.is_damage() && error.to_string().contains(&named), "{error}");
}

#[test]
fn a_flipped_bit_is_named_or_changes_nothing() {
    let (disk, checkpoint, model) = one_table();
    for (path, size) in disk.files() {
        let size = size as usize;
        let mut named = 0;
        for at in (0..size).step_by(size / 20).chain((size - 400..size).step_by(13)) {
            for read in reads(&altered(&disk, &path, |bytes| bytes[at] ^= 4), &checkpoint) {
                match read {
                    Ok(rows) => assert!(rows == model, "byte {at} of {path:?}"),
                    Err(error) => {
                        assert_names(&error, &path);
                        named += 1;
                    }
                }
            }
        }
        assert!(named > 30);
    }
}

#[test]
fn a_missing_empty_or_shortened_file_is_named() {
    let (disk, checkpoint, _) = one_table();
    for (path, size) in disk.files() {
        let missing = disk.after_crash(0, false);
        missing.remove(&path).unwrap();
        let cut = |length| altered(&disk, &path, |bytes| bytes.truncate(length));
        for disk in [missing, cut(0), cut(size as usize / 2)] {
            for read in reads(&disk, &checkpoint) {
                assert_names(&read.unwrap_err(), &path);
            }
        }
    }
}

#[test]
fn damage_that_only_a_merge_meets_stops_the_writer() {
    let (disk, checkpoint, _) = one_table();
    let (path, _) = &tables(&disk)[0];
    for seed in [Some(1), None] {
        let store = open(&altered(&disk, path, |bytes| bytes[9] ^= 1), Some(&checkpoint), seed);
        let rows = change(&mut Rng::with_seed(1), &mut Model::new(), 100_000, 100_000);
        assert_names(&store.write(&rows).unwrap_err(), path);
    }
}

#[test]
fn nothing_is_freed_while_a_kept_checkpoint_is_unreadable() {
    let (disk, checkpoint, _) = one_table();
    let (path, _) = &disk.files()[0];
    let damaged = altered(&disk, path, |bytes| bytes[40] ^= 1);
    assert_names(&open(&damaged, None, Some(1)).retain(&[checkpoint]).unwrap_err(), path);
    assert_eq!(damaged.files(), disk.files());
}
