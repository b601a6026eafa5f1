//! A run of several processes, each of them a few threads here. They share the disk and the clock,
//! and nothing else but their connections.

use std::sync::Arc;

use timely::CommunicationConfig;
use timely::communication::Allocator;

use super::stored::STATE;
use crate::runtime::environment::Environment;
use crate::runtime::launch::{Describe, launch_seated, work};
use crate::runtime::processes::Processes;
use crate::runtime::processes::seat::Seat;
use crate::runtime::shared::Shared;
use crate::runtime::turns::Turns;
use crate::{Error, Result, Settings, Summary};

/// Gives what the leading process would.
pub fn launch(
    processes: usize,
    settings: Settings,
    environment: Environment,
    describe: Describe,
) -> Result<Summary> {
    let seats = Seat::together(processes)?;
    if environment.seed.is_some() {
        return in_turns(seats, &settings, &environment, describe);
    }
    std::thread::scope(|scope| {
        let start = |seat| {
            let (settings, environment) = (settings.clone(), environment.clone());
            let describe = describe.clone();
            scope.spawn(move || launch_seated(settings, environment, Some(seat), describe))
        };
        Vec::from_iter(seats.into_iter().map(start)).remove(0).join().unwrap()
    })
}

/// timely's network threads would not take turns, so its channels in memory stand in for them.
/// Parcels between processes are still encoded, and the lines are real.
fn in_turns(
    seats: Vec<Seat>,
    settings: &Settings,
    environment: &Environment,
    describe: Describe,
) -> Result<Summary> {
    let threads = settings.worker_count();
    let (workers, mut all) = (seats.len() * threads, Vec::new());
    let turns = Arc::new(Turns::new(workers));
    for seat in seats {
        let mut processes = Processes::new(seat, None, settings)?;
        processes.turns = Some(turns.clone());
        let (settings, environment) = (settings.clone(), environment.clone());
        all.push(match Arc::new(processes) {
            own if own.index == 0 => Shared::open(settings, environment, STATE.into(), Some(own))?,
            own => Shared::follow(settings, environment, own)?,
        });
    }
    let (builders, _) = CommunicationConfig::Process(workers).try_build().unwrap();
    let each = all.clone();
    let work = move |allocator: Allocator| {
        let shared = &each[allocator.index() / threads];
        work(allocator, shared, &*describe)
    };
    let threads = timely::communication::initialize_from(builders, Box::new(()), work).unwrap();
    let summary = threads.join().remove(0).unwrap();
    let closed = all.iter().try_for_each(|shared| shared.store.close());
    all[0].processes.as_ref().unwrap().catch_up(&all[0]);
    all[0].take_failure().map_or(closed, Err)?;
    summary.ok_or_else(|| Error::new("the leader ended without a result"))
}
