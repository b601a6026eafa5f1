use std::marker::PhantomData;
use std::path::Path;
use std::sync::{Arc, Mutex};

use forebay::operator_state::{Rescale, WorkerHandler, WorkerList};
use forebay::testing::Rig;
use forebay::{AtEnd, Data, Error, Iter, Job, MemorySink, Output, Result, Settings, WorkerInfo};

use crate::ordeal::{diverting, rejected, sorted, survive};

/// Emits its events in groups of a size. After a 13 it fails, with its work done.
struct Groups<E>(usize, PhantomData<E>);

impl<E: Data + From<u32>> WorkerHandler<u32> for Groups<E> {
    type Entry = E;
    type Output = Vec<E>;

    fn on_event(
        &mut self,
        event: u32,
        list: &mut WorkerList<E>,
        out: &mut Output<Vec<E>>,
    ) -> Result<()> {
        list.push(event.into());
        if list.len() >= self.0 {
            out.emit(list.take());
        }
        if event == 13 { Err(Error::new("unlucky")) } else { Ok(()) }
    }

    fn on_finish(&mut self, list: &mut WorkerList<E>, out: &mut Output<Vec<E>>) -> Result<()> {
        out.emit(list.take());
        Ok(())
    }
}

fn triples<E: Data + From<u32>>(job: &Job) -> Result<()> {
    job.read::<u32>("in", job.input())
        .process_per_worker("groups", Rescale::Split, Groups::<E>(3, PhantomData))
        .write("out", job.output());
    Ok(())
}

#[test]
fn each_event_leaves_a_split_list_once_through_crashes_and_changes_of_workers() {
    for seed in 0..2 {
        let groups = survive(seed, |job, stage| {
            let numbers = stage.read(job, "in", &Vec::from_iter(100..1100));
            Ok(numbers.process_per_worker(
                "groups",
                Rescale::Split,
                Groups::<u32>(170, PhantomData),
            ))
        });
        assert_eq!(sorted(groups.concat()), Vec::from_iter(100..1100));
    }
}

#[test]
fn failed_call_leaves_nothing_behind() {
    let mut rig = Rig::with_settings(diverting(), triples::<u32>).unwrap();
    rig.push_all("in", [1, 13, 2, 13, 3, 4]).unwrap();
    rig.commit().unwrap();
    rig.crash().unwrap();
    rig.finish().unwrap();
    assert_eq!(rig.output::<Vec<u32>>("out").unwrap(), [vec![1, 2, 3], vec![4]]);
    assert_eq!(rejected(&mut rig, "event"), ["13", "13"]);
}

#[test]
fn change_of_type_is_refused_until_it_is_migrated() {
    let mut rig = Rig::new(triples::<u32>).unwrap();
    rig.push_all("in", [1, 2]).unwrap();
    let error = rig.upgrade(triples::<std::net::Ipv4Addr>).unwrap_err().to_string();
    assert!(error.contains("job.migrate(\"groups\", \"state\""), "{error}");
    rig.upgrade(|job| {
        job.migrate("groups", "state", "halves", |old: u32| Ok(f64::from(old) / 2.0));
        triples::<f64>(job)
    })
    .unwrap();
    rig.push("in", 3).unwrap();
    assert_eq!(rig.output::<Vec<f64>>("out").unwrap(), [[0.5, 1.0, 3.0]]);
}

/// Keeps every event, and shows each list that a rescale gives it.
struct Hoard(Arc<Mutex<Vec<Vec<u32>>>>);

impl WorkerHandler<u32> for Hoard {
    type Entry = u32;
    type Output = ();

    fn on_event(
        &mut self,
        event: u32,
        list: &mut WorkerList<u32>,
        _: &mut Output<()>,
    ) -> Result<()> {
        list.push(event);
        Ok(())
    }

    fn on_rescale(&mut self, list: &mut WorkerList<u32>, worker: &WorkerInfo) -> Result<()> {
        self.0.lock().unwrap().push(sorted(list.to_vec()));
        if list.len() == 12 {
            list.edit().retain(|entry| *entry as usize % worker.count == worker.index);
        }
        Ok(())
    }
}

fn lists_after_rescale(folder: &Path, workers: usize, rescale: Rescale) -> Vec<Vec<u32>> {
    let seen = Arc::new(Mutex::default());
    let lists = Arc::clone(&seen);
    forebay::run(Settings::new().state(folder).workers(workers).at_end(AtEnd::Pause), move |job| {
        job.read("in", Iter::new(0..12))
            .process_per_worker("hoard", rescale, Hoard(lists.clone()))
            .write("out", MemorySink::new());
        Ok(())
    })
    .unwrap();
    sorted(seen.lock().unwrap().clone())
}

#[test]
fn split_shares_entries_evenly_and_union_gives_all_to_each() {
    let folder = tempfile::tempdir().unwrap();
    let run = |workers, rescale| lists_after_rescale(folder.path(), workers, rescale);
    assert!(run(1, Rescale::Split).is_empty());
    assert_eq!(run(3, Rescale::Split), [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9, 10, 11]]);
    assert!(run(3, Rescale::Union).is_empty(), "a restart is no rescale");
    let all = Vec::from_iter(0..12);
    assert_eq!(run(2, Rescale::Union), vec![all.clone(); 2]);
    assert_eq!(run(4, Rescale::Union), vec![all; 4]);
}
