//! The disk in memory behaves like the real one, and loses only what was not synced.

use forebay_store::{Disk, Fault, MemoryDisk, OsDisk};
use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::path::Path;

#[test]
fn the_memory_disk_answers_as_the_real_one_does() {
    let folder = tempfile::tempdir().unwrap();
    let transcript = |disk: &dyn Disk| {
        disk.create_dir_all(&folder.path().join("d")).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        let names = ["a", "b", "d/a", "d/b", "missing/a"];
        let mut answers = Vec::new();
        for step in 0..1000 {
            let [from, to] = [(); 2].map(|()| folder.path().join(names[random.usize(..5)]));
            let done = |()| String::new();
            let answer = match random.u8(..6) {
                0 => disk.create(&from).and_then(|mut file| write!(file, "{step}")).map(done),
                // Between two names of one file, the real disk leaves both.
                1 if disk.read(&from).ok() != disk.read(&to).ok() => {
                    disk.rename(&from, &to).map(done)
                }
                2 => disk.link(&from, &to).map(done),
                3 => disk.remove(&from).map(done),
                4 => disk.open(&from).and_then(|file| {
                    let mut bytes = [0; 4];
                    Ok(format!("{} {} {bytes:?}", file.size()?, file.read_at(1, &mut bytes)?))
                }),
                _ => disk.list(from.parent().unwrap()).map(|entries| {
                    entries
                        .iter()
                        .map(|entry| format!("{} {},", entry.name, entry.is_dir))
                        .collect()
                }),
            };
            answers.push(answer.map_err(|error| error.kind()));
        }
        answers
    };
    assert_eq!(transcript(&MemoryDisk::default()), transcript(&OsDisk));
}

#[test]
fn a_lock_has_one_holder_until_it_is_dropped() {
    let folder = tempfile::tempdir().unwrap();
    for disk in [&OsDisk as &dyn Disk, &MemoryDisk::default()] {
        disk.create_dir_all(folder.path()).unwrap();
        let lock = || disk.lock(&folder.path().join("lock")).unwrap();
        let held = lock().unwrap();
        assert!(lock().is_none());
        drop(held);
        assert!(lock().is_some());
    }
}

#[test]
fn a_power_cut_may_take_only_what_was_not_synced() {
    let (disk, named, unnamed) = (MemoryDisk::default(), Path::new("/a"), Path::new("/b"));
    let mut file = disk.create(named).unwrap();
    file.write_all(b"1").unwrap();
    file.sync().unwrap();
    disk.sync_dir(Path::new("/")).unwrap();
    file.write_all(b"23").unwrap();
    disk.create(unnamed).unwrap().sync().unwrap();

    let killed = disk.after_crash(0, false);
    assert_eq!(killed.files(), disk.files());
    let cuts: Vec<_> = (0..200).map(|seed| killed.after_crash(seed, true)).collect();
    let contents: BTreeSet<_> = cuts.iter().map(|disk| disk.read(named).unwrap()).collect();
    assert_eq!(contents, ["1", "12", "123", "1\0\0", "12\0"].map(Vec::from).into());
    let kept: BTreeSet<_> = cuts.iter().map(|disk| disk.read(unnamed).is_ok()).collect();
    assert_eq!(kept, [false, true].into());
}

#[test]
fn each_fault_lasts_as_long_as_it_says() {
    let path = Path::new("file");
    for (fault, left) in
        [(Fault::Error, "ef"), (Fault::ShortWrite, "abef"), (Fault::Full, ""), (Fault::Crash, "")]
    {
        let disk = MemoryDisk::default();
        disk.fail_at(1, fault);
        let mut file = disk.create(path).unwrap();
        let error = file.write_all(b"abcd").unwrap_err();
        assert_eq!(error.kind() == ErrorKind::StorageFull, fault == Fault::Full);
        assert_eq!(file.write_all(b"ef").is_ok(), !left.is_empty());
        assert_eq!(disk.after_crash(0, false).read(path).unwrap(), left.as_bytes());
        assert_eq!(disk.remove(path).is_err(), fault == Fault::Crash);
    }
}
