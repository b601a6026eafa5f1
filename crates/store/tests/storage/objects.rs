//! An object is whole or absent, and durable once its put returns.

use crate::model::objects;
use forebay_store::{Fault, MemoryDisk, Objects, OsDisk};
use std::sync::Arc;

#[test]
fn objects_are_put_read_listed_and_deleted() {
    let folder = tempfile::tempdir().unwrap();
    let real = Objects::folder(Arc::new(OsDisk), &folder.path().join("a/b")).unwrap();
    for objects in [real, objects(&MemoryDisk::default())] {
        assert_eq!(objects.get("log/1").unwrap(), None);
        let parts = vec![b"ab".to_vec(), vec![7; 300_000], vec![], b"cd".to_vec()];
        objects.put("log/1", parts.clone()).unwrap();
        assert_eq!(objects.get("log/1").unwrap().unwrap(), parts.concat());
        assert_eq!(objects.get_range("log/1", 1..3).unwrap(), &b"b\x07"[..]);
        objects.put("log/1", vec![b"new".to_vec()]).unwrap();
        assert_eq!(objects.get_range("log/1", 1..3).unwrap(), &b"ew"[..]);
        assert!(objects.get_range("log/1", 1..4).unwrap_err().is_damage());
        assert!(!objects.put_if_absent("log/1", vec![]).unwrap());
        assert!(objects.put_if_absent("log/2/deep", vec![]).unwrap());
        assert!(objects.put_if_absent("log-book", vec![]).unwrap());
        assert_eq!(objects.list("log/").unwrap(), ["log/1", "log/2/deep"]);
        assert_eq!(objects.list("lo").unwrap(), ["log-book", "log/1", "log/2/deep"]);
        objects.delete("log/1").unwrap();
        objects.delete("log/1").unwrap();
        assert!(objects.get_range("log/1", 0..1).unwrap_err().is_damage());
    }
}

#[test]
fn an_object_written_in_pieces_appears_whole_or_leaves_nothing() {
    let folder = tempfile::tempdir().unwrap();
    let objects = Objects::folder(Arc::new(OsDisk), folder.path()).unwrap();
    // Long enough that the disk is told to start on it.
    let pieces = [vec![1; 5 << 20], vec![2; 3], vec![3; 4 << 20]];
    for (name, finishes) in [("log/dropped", false), ("log/kept", true)] {
        let mut staged = objects.begin(name).unwrap().unwrap();
        pieces.iter().for_each(|piece| staged.write(piece).unwrap());
        assert_eq!(objects.list("log/").unwrap(), [""; 0]);
        if finishes {
            staged.finish().unwrap();
        }
    }
    assert!(objects.get("log/kept").unwrap().unwrap() == pieces.concat());
    assert_eq!(std::fs::read_dir(folder.path().join("log")).unwrap().count(), 1);
}

#[test]
fn a_put_cut_short_leaves_the_old_or_the_new() {
    for (operation, seed) in
        (0..13).flat_map(|operation| (0..20).map(move |seed| (operation, seed)))
    {
        let disk = MemoryDisk::default();
        objects(&disk).put("a/replaced", vec![b"old".to_vec()]).unwrap();
        disk.fail_at(disk.operations() + operation, Fault::Crash);
        let replaced = objects(&disk).put("a/replaced", vec![b"new".to_vec()]).is_ok();
        let created = objects(&disk).put_if_absent("b/created", b"new".to_vec()).is_ok();

        let disk = disk.after_crash(seed, seed > 0);
        let found = |name| objects(&disk).get(name).unwrap();
        let value = found("a/replaced").unwrap();
        assert!(value == "new" || (value == "old" && !replaced));
        assert!(found("b/created").map_or(!created, |value| value == "new"));
        let before = found("b/created");
        let won = objects(&disk).put_if_absent("b/created", b"other".to_vec()).unwrap();
        assert_eq!(won, before.is_none());
        assert_eq!(found("b/created"), before.or(Some("other".into())));
        objects(&disk).sweep_temporaries().unwrap();
        assert_eq!(disk.files().len(), 2);
    }
}

#[test]
fn what_a_run_finds_after_a_kill_survives_a_power_cut() {
    for operation in 0..8 {
        let disk = MemoryDisk::default();
        disk.fail_at(operation, Fault::Crash);
        assert!(objects(&disk).put_if_absent("commits/1", vec![1]).is_err());
        let disk = disk.after_crash(0, false);
        objects(&disk).sweep_temporaries().unwrap();
        for seed in 0..10 {
            assert_eq!(disk.after_crash(seed, true).files(), disk.files());
        }
    }
}

#[test]
fn of_rival_creators_exactly_one_wins() {
    let folder = tempfile::tempdir().unwrap();
    let rival = || Objects::folder(Arc::new(OsDisk), folder.path()).unwrap();
    for round in 0..30 {
        let name = &format!("commits/{round}");
        let create = |id: u8| rival().put_if_absent(name, vec![id; 999]).unwrap().then_some(id);
        let winners: Vec<u8> = std::thread::scope(|scope| {
            let rivals = [0, 1, 2, 3].map(|id| scope.spawn(move || create(id)));
            rivals.into_iter().filter_map(|rival| rival.join().unwrap()).collect()
        });
        assert_eq!(winners.len(), 1);
        assert_eq!(rival().get(name).unwrap().unwrap(), vec![winners[0]; 999]);
    }
}
