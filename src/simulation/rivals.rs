//! Two writers on one state folder.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use forebay_store::{Disk, Fault};

use super::crashes::{count_operations, small_world};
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
    let mut world = start.branch();
    let mut rival = world.clone();
    rival.watcher = Some(Arc::new(|_, _| ()));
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
