//! The workers' meetings, over a timely dataflow.
//!
//! In a meeting each worker hands over one parcel per peer, and waits until all of its own have
//! come, or timely's frontier says that no more will. All workers hold the same meetings in the same order, so
//! between two of them nothing is in flight.

use std::any::{Any, TypeId};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;
use timely::communication::Allocator;
use timely::container::CapacityContainerBuilder;
use timely::dataflow::InputHandle;
use timely::dataflow::channels::pact::Exchange;
use timely::dataflow::operators::Operator;
use timely::{WorkerConfig, worker};

use super::interpreter::let_go;
use super::shared::Shared;
use crate::{Data, Error, Result};

/// Peers are usually this close behind, and waking a parked thread takes longer.
const SPINS: u32 = 2000;

trait Cargo: Any + Send {
    fn duplicate(&self) -> Box<dyn Cargo>;
}

impl<T: Data> Cargo for T {
    fn duplicate(&self) -> Box<dyn Cargo> {
        Box::new(self.clone())
    }
}

/// Between threads a message moves as it is, and between processes as bytes.
#[derive(Serialize, Deserialize)]
enum Load {
    Bytes(ByteBuf),
    #[serde(skip)]
    Typed(Box<dyn Cargo>),
}

#[derive(Clone, Serialize, Deserialize)]
struct Parcel {
    meeting: u64,
    from: usize,
    to: usize,
    load: Load,
}

/// Work to do while waiting for peers.
pub(crate) trait Chore {
    /// Does a little, or returns false if there is nothing left.
    fn work(&self) -> bool;
}

pub(crate) struct Mesh {
    pub index: usize,
    pub peers: usize,
    shared: Arc<Shared>,
    meeting: u64,
    input: InputHandle<u64, CapacityContainerBuilder<Vec<Parcel>>>,
    arrived: Rc<RefCell<Vec<Parcel>>>,
    /// The first meeting for which parcels may still come.
    frontier: Rc<Cell<u64>>,
    chores: Vec<Rc<dyn Chore>>,
    /// By type, how many bytes the next message to another process likely takes.
    rooms: BTreeMap<TypeId, usize>,
    timely: worker::Worker,
}

impl Mesh {
    #[allow(clippy::disallowed_methods, reason = "timely parks a worker only if it has a timer")]
    pub fn new(allocator: Allocator, shared: Arc<Shared>) -> Self {
        let mut timely =
            worker::Worker::new(WorkerConfig::default(), allocator, Some(Instant::now()));
        let mut input = InputHandle::new();
        let (arrived, frontier) = (Rc::<RefCell<Vec<Parcel>>>::default(), Rc::new(Cell::new(0)));
        let (inbox, reached) = (arrived.clone(), frontier.clone());
        timely.dataflow::<u64, _, _>(|scope| {
            let by_address = Exchange::new(|parcel: &Parcel| parcel.to as u64);
            input.to_stream(scope).sink(by_address, "meetings", move |(input, frontier)| {
                input.for_each(|_, parcels: &mut Vec<Parcel>| inbox.borrow_mut().append(parcels));
                reached.set(frontier.frontier().first().copied().unwrap_or(u64::MAX));
            });
        });
        Self {
            index: timely.index(),
            peers: timely.peers(),
            shared,
            meeting: 0,
            input,
            arrived,
            frontier,
            chores: Vec::new(),
            rooms: BTreeMap::new(),
            timely,
        }
    }

    /// Sends each peer its message, and returns what each sent here, in the order of the peers.
    pub fn exchange<T: Data>(&mut self, messages: Vec<T>) -> Result<Vec<T>> {
        let (threads, room) =
            (self.shared.threads, self.rooms.entry(TypeId::of::<T>()).or_default());
        let load = |(to, message): (usize, T)| {
            if to / threads == self.index / threads {
                return Ok(Load::Typed(Box::new(message)));
            }
            // Growing a large parcel step by step would copy it several times.
            let mut bytes = Vec::with_capacity(*room);
            forebay_value::encode(&message, &mut bytes)?;
            *room = bytes.len() + bytes.len() / 8;
            Ok(Load::Bytes(bytes.into()))
        };
        let loads = messages.into_iter().enumerate().map(load).collect::<Result<_>>()?;
        self.meet(loads)?.into_iter().map(Load::open).collect()
    }

    /// Returns every worker's message, in the order of the workers.
    pub fn gather<T: Data>(&mut self, message: T) -> Result<Vec<T>> {
        self.exchange(vec![message; self.peers])
    }

    /// Waits for all workers.
    pub fn barrier(&mut self) -> Result<()> {
        self.gather(()).map(drop)
    }

    /// For a worker that has failed between two meetings. The others still finish those that it
    /// has been to, and so get as far as their own failures, which may be earlier in the input.
    pub fn leave(&self) {
        // Parcels from another process may never come.
        if self.shared.processes.is_none() {
            self.shared.met.fetch_max(self.meeting, Relaxed);
        }
    }

    /// Keeps a chore until it has nothing left to do.
    pub fn add_chore(&mut self, chore: Rc<dyn Chore>) {
        self.chores.retain(|other| !Rc::ptr_eq(other, &chore));
        self.chores.push(chore);
    }

    fn meet(&mut self, loads: Vec<Load>) -> Result<Vec<Load>> {
        let_go();
        let meeting = self.meeting;
        for (to, load) in loads.into_iter().enumerate() {
            self.input.send(Parcel { meeting, from: self.index, to, load });
        }
        self.meeting += 1;
        self.input.advance_to(self.meeting);
        self.shared.environment.clock.clone().off(|| self.wait())?;
        let mut arrived = self.arrived.borrow_mut();
        let mut parcels: Vec<Parcel> =
            arrived.extract_if(.., |parcel| parcel.meeting == meeting).collect();
        // A worker that failed has left, and timely no longer waits for it.
        if parcels.len() != self.peers {
            return Err(Error::echo());
        }
        parcels.sort_by_key(|parcel| parcel.from);
        Ok(parcels.into_iter().map(|parcel| parcel.load).collect())
    }

    fn wait(&mut self) -> Result<()> {
        let mut spins = 0;
        while self.frontier.get() < self.meeting && !self.has_all_parcels() {
            if self.shared.has_failed() && self.meeting > self.shared.met.load(Relaxed) {
                return Err(Error::echo());
            }
            spins += 1;
            // timely needs a few steps to send this worker's parcels and progress, and to hear the peers'.
            if spins > 3
                && let Some(chore) = self.chores.last()
            {
                if chore.work() {
                    spins = 0;
                } else {
                    self.chores.pop();
                }
            }
            // Between processes, timely's own threads need the core.
            let patience = if self.shared.processes.is_some() { SPINS / 10 } else { SPINS };
            if spins > patience && self.shared.turns.is_none() {
                self.timely.step_or_park(Some(Duration::from_millis(20)));
                continue;
            }
            self.timely.step();
            match &self.shared.turns {
                Some(_) if spins % 4 == 0 => self.shared.pass_turn(self.index),
                None if spins > 4 => std::thread::yield_now(),
                _ => {}
            }
        }
        // This worker's own parcels may be still to go.
        self.timely.step();
        Ok(())
    }

    fn has_all_parcels(&self) -> bool {
        let arrived = self.arrived.borrow();
        arrived.iter().filter(|parcel| parcel.meeting < self.meeting).count() == self.peers
    }
}

impl Load {
    fn open<T: Data>(self) -> Result<T> {
        match self {
            Self::Typed(cargo) => (cargo as Box<dyn Any>)
                .downcast()
                .map(|message| *message)
                .map_err(|_| Error::unlike_jobs()),
            Self::Bytes(encoded) => Ok(forebay_value::decode(&encoded)?),
        }
    }
}

impl Clone for Load {
    fn clone(&self) -> Self {
        match self {
            Self::Typed(cargo) => Self::Typed((**cargo).duplicate()),
            Self::Bytes(encoded) => Self::Bytes(encoded.clone()),
        }
    }
}
