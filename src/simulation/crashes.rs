//! A crash at every disk operation of one small run, and at every one of the recovery after it.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use forebay_store::{Disk, Fault};

use super::plan::{Kind, Plan, StepPlan};
use super::world::{Run, World};
use super::{ensure, stored, try_all};

/// One source, and one step with every kind of state.
pub fn small_world(records: usize) -> World {
    let mut plan = Plan::generate(&mut Rng::with_seed(1), records);
    plan.sources.truncate(1);
    plan.steps = vec![StepPlan { name: "first", kind: Kind::Ledger, visits: true, tapped: false }];
    plan.forks = false;
    World::new(plan, 0)
}

pub fn count_operations(world: &World, run: &Run) -> u64 {
    let mut world = world.branch();
    world.launch(run).unwrap().unwrap();
    world.disk.operations()
}

pub fn crashing(at: u64, run: &Run) -> Run {
    Run { fault: Some((at, Fault::Crash)), ..run.clone() }
}

#[test]
fn a_crash_at_any_operation_and_again_in_recovery_loses_nothing() {
    let (start, run) =
        (small_world(3), Run { batch: Some(3), rounds_per_commit: 3, ..Run::default() });
    // Many crashes leave the very same files, and from there all goes the same way.
    let tried = Mutex::new(HashSet::new());
    let cut_power_and_finish = |mut world: World, seed: u64| {
        world.kill(Some(seed))?;
        let new = tried.lock().unwrap().insert(stored::files(&world.disk, ""));
        if new { world.finish() } else { Ok(()) }
    };
    try_all("operation", 0..count_operations(&start, &run), |first| {
        let mut world = start.branch();
        world.run(&crashing(first, &run))?;
        cut_power_and_finish(world.branch(), first)?;
        // What the kill left unsynced is still at stake in the power cuts below.
        world.kill(None)?;
        for second in 0.. {
            let mut world = world.branch();
            let outcome = world.run(&crashing(second, &Run::default()))?;
            let recovered = outcome.is_some() || world.has_read;
            let rest = cut_power_and_finish(world, first << 32 | second);
            rest.map_err(|complaint| format!("then operation {second}: {complaint}"))?;
            if recovered {
                break;
            }
        }
        Ok(())
    });
}

#[test]
fn an_epoch_commits_for_all_processes_or_for_none() {
    let run = Run { processes: 2, batch: Some(2), rounds_per_commit: 3, ..Run::default() };
    let start = small_world(4);
    try_all("operation", 0..count_operations(&start, &run), |at| {
        // An error stops one process, while the other goes on until it hears of that.
        for fault in [Fault::Crash, Fault::Error] {
            let mut world = start.branch();
            world.run(&Run { fault: Some((at, fault)), ..run.clone() })?;
            world.kill(Some(at))?;
            world.finish()?;
        }
        Ok(())
    });
}

#[test]
fn nothing_is_cleaned_while_committed_output_is_unpublished() {
    let (start, run) =
        (small_world(6), Run { batch: Some(3), rounds_per_commit: 2, ..Run::default() });
    let cleanings = Arc::new(Mutex::new(0));
    try_all("operation", 0..count_operations(&start, &run), |at| {
        let (mut world, early) = (start.branch(), Arc::new(Mutex::new(Vec::new())));
        for fault in [Some((at, Fault::Error)), None] {
            let (disk, early, cleanings) = (world.disk.clone(), early.clone(), cleanings.clone());
            world.watcher = Some(Arc::new(move |operation, path| {
                if operation != "remove" || !path.starts_with("state") || path.extension().is_some()
                {
                    return;
                }
                *cleanings.lock().unwrap() += 1;
                let commit = stored::last_commit(&disk).unwrap();
                let folders = disk.list(Path::new(stored::OUTPUT)).unwrap().into_iter();
                let parts = folders.flat_map(|folder| {
                    disk.list(&Path::new(stored::OUTPUT).join(folder.name)).unwrap()
                });
                let prefix = commit.output.first().map(|part| format!("part-{:010}", part.epoch));
                let published = parts.filter(|part| {
                    prefix.as_ref().is_some_and(|prefix| part.name.starts_with(prefix))
                });
                if published.count() < commit.output.len() {
                    early.lock().unwrap().push(path.to_owned());
                }
            }));
            world.run(&Run { fault, ..run.clone() })?;
            world.kill(None)?;
        }
        let early = early.lock().unwrap();
        ensure(early.is_empty(), || format!("{early:?} went before the output was published"))
    });
    assert!(*cleanings.lock().unwrap() > 0);
}
