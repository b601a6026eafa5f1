//! Two writers on one state folder.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use forebay_store::{Disk, Fault};

use super::crashes::{count_operations, small_world};
use super::spy::Watcher;
use super::world::{Run, World};
use super::{Verdict, ensure, stored, try_all};

#[test]
fn a_second_writer_is_refused_by_the_lock() {
    let mut world = small_world(4);
    world.run(&Run { pause: Some(2), ..Run::default() }).unwrap();
    let (_held, before) =
        (world.disk.lock("state/lock".as_ref()).unwrap(), world.disk.operations());
    let error = world.launch(&Run::default()).unwrap().unwrap_err();
    assert!(error.to_string().contains("state is in use by another process"), "{error}");
    assert_eq!(world.disk.operations(), before);
}

/// Stalls `first` at one of its changes to the disk, runs all of `second`, and lets `first` go on.
/// Gives false if `first` makes fewer changes.
fn interleave(start: &World, stall_at: u64, first: &Run, second: &Run) -> Verdict<bool> {
    interleave_watched(start, stall_at, first, second, |_| Arc::new(|_, _| ()))
}

/// `watch` gives what sees the second run's changes.
fn interleave_watched(
    start: &World,
    stall_at: u64,
    first: &Run,
    second: &Run,
    watch: impl Fn(&World) -> Watcher,
) -> Verdict<bool> {
    let mut world = start.branch();
    let mut rival = world.clone();
    rival.watcher = Some(watch(&world));
    rival.seed = u64::MAX / 2;
    let (changes, left_by_rival) = (AtomicU64::new(0), Arc::new(Mutex::new(None)));
    let (second, left) = (second.clone(), left_by_rival.clone());
    world.watcher = Some(Arc::new(move |_, _| {
        if changes.fetch_add(1, Relaxed) == stall_at {
            let last = || stored::last_commit(&rival.disk).ok().map(|commit| commit.epoch);
            let before = last();
            // It may fail or not. What counts is what it leaves.
            drop(rival.clone().launch(&second));
            *left.lock().unwrap() = Some((before, last()));
        }
    }));
    drop(world.launch(first)?);
    let Some((before, after)) = *left_by_rival.lock().unwrap() else { return Ok(false) };
    let last = stored::last_commit(&world.disk).ok().map(|commit| commit.epoch);
    ensure(before == after || last == after, || format!("both committed: {after:?}, {last:?}"))?;
    world.watcher = None;
    world.kill(None)?;
    world.finish().map(|()| true)
}

#[test]
fn processes_that_wake_after_others_took_over_commit_and_publish_nothing_more() {
    // So little memory that the LSM store's tables are at stake too.
    let (batch, memory) = (Some(2), 4 << 10);
    let run = Run { processes: 2, batch, rounds_per_commit: 3, memory, ..Run::default() };
    let (mut start, stalls) = (small_world(5), AtomicU64::new(0));
    start.run(&Run { pause: Some(1), ..run.clone() }).unwrap();
    try_all("third change", 1..count_operations(&start, &run) / 3, |case| {
        let rival = Run { processes: 1 + case as usize % 3, pause: Some(12), ..run.clone() };
        stalls.fetch_add(interleave(&start, 3 * case, &run, &rival)?.into(), Relaxed);
        Ok(())
    });
    assert!(stalls.into_inner() > 20);
}

#[test]
fn a_run_that_is_overtaken_as_it_opens_leaves_no_gap_for_a_frozen_one() {
    let run = Run { batch: Some(2), rounds_per_commit: 2, keep_commits: true, ..Run::default() };
    let mut start = small_world(6);
    start.run(&Run { pause: Some(1), ..run.clone() }).unwrap();
    // The third run comes just after the second has created its opening commit.
    let overtake = |world: &World| -> Watcher {
        let (mut third, run, has_linked) = (world.clone(), run.clone(), AtomicU64::new(0));
        third.watcher = Some(Arc::new(|_, _| ()));
        third.seed = u64::MAX / 4;
        Arc::new(move |operation, path| {
            if has_linked.compare_exchange(1, 2, Relaxed, Relaxed).is_ok() {
                drop(third.clone().launch(&run));
            } else if operation == "link" && path.starts_with("state/commits") {
                has_linked.fetch_max(1, Relaxed);
            }
        })
    };
    try_all("third change", 1..count_operations(&start, &run) / 6, |case| {
        interleave_watched(&start, 3 * case, &run, &run, overtake).map(drop)
    });
}

#[test]
fn two_writers_never_both_commit_even_without_the_lock() {
    let (mut start, run) =
        (small_world(8), Run { batch: Some(4), rounds_per_commit: 2, ..Run::default() });
    start.run(&Run { pause: Some(1), ..run.clone() }).unwrap();
    let stalls = AtomicU64::new(0);
    // Change 0 makes the folder, and a writer stalled there has not begun.
    try_all("change", 1..count_operations(&start, &run), |stall_at| {
        // The rival fails at once, or fails amid its own commits, or gets several commits ahead.
        for fails_at in [Some(8 + stall_at * 7 % 72), None] {
            let fault = fails_at.map(|at| (at, Fault::Error));
            let rival = Run { batch: Some(3), pause: Some(20), fault, ..run.clone() };
            let stalled = interleave(&start, stall_at, &run, &rival);
            let stalled =
                stalled.map_err(|complaint| format!("{complaint}\n  rival: {fault:?}"))?;
            stalls.fetch_add(u64::from(stalled), Relaxed);
        }
        Ok(())
    });
    assert!(stalls.into_inner() > 100);
}

#[test]
fn a_restore_replaces_a_part_that_a_frozen_run_publishes_late() {
    let (mut world, run) =
        (small_world(6), Run { batch: Some(2), rounds_per_commit: 2, ..Run::default() });
    world.run(&Run { pause: Some(1), savepoint: Some("early".into()), ..run.clone() }).unwrap();
    // One run stops just before it renames a part, and the rename comes once a restore has opened.
    let (frozen, late) = (Arc::new(Mutex::new(None)), world.disk.clone());
    let found = frozen.clone();
    world.watcher = Some(Arc::new(move |operation, path| {
        let is_part = path.to_string_lossy().contains("results/part-");
        if operation == "rename"
            && is_part
            && found.lock().unwrap().replace(path.to_owned()).is_none()
        {
            late.fail_at(late.operations(), Fault::Error);
        }
    }));
    assert!(world.launch(&run).unwrap().is_err());
    let (part, disk) = (frozen.lock().unwrap().take().unwrap(), world.disk.clone());
    let name =
        part.file_stem().unwrap().to_string_lossy().splitn(3, '-').last().unwrap().to_owned();
    let staged = part.with_file_name(format!(".forebay-{name}.staged"));
    assert!(disk.open(&staged).is_ok());
    world.watcher = Some(Arc::new(move |operation, _| {
        if operation == "link" && disk.open(&staged).is_ok() {
            disk.rename(&staged, &part).unwrap();
        }
    }));
    let restored = world.run(&Run { restore: Some("early".into()), replace: true, ..run });
    assert_eq!(restored, Ok(Some(crate::Outcome::Finished)));
}
