//! Gives each event its key, and moves it to the worker that owns the key's group.

use std::rc::Rc;

use forebay_value::Time;

use super::keyed_batch::KeyedBatch;
use crate::event::Stamp;
use crate::runtime::edge::{Batch, Edge};
use crate::runtime::guard::guard;
use crate::runtime::mesh::Mesh;
use crate::runtime::round::{Node, Round};
use crate::runtime::step::{Culprit, Step};
use crate::state::key::{Key, owner_of};
use crate::{Data, Result};

/// Appends an event's encoded key.
pub(crate) type KeyOf<T> = Box<dyn FnMut(&Stamp, &T, &mut Vec<u8>) -> Result<()>>;

pub(crate) struct Keying<T> {
    pub key_of: KeyOf<T>,
    /// Whether the key stays in the event's present group, instead of hashing to its own.
    pub local: bool,
    /// Whether events are already with their groups' owners.
    pub at_home: bool,
    pub input: Edge<T>,
}

pub(crate) struct Route<T> {
    step: Rc<Step>,
    keying: Keying<T>,
    scratch: Vec<u8>,
}

impl<T: Data> Route<T> {
    pub fn new(step: Rc<Step>, keying: Keying<T>) -> Self {
        Self { step, keying, scratch: Vec::new() }
    }

    /// This worker's events of the round, in their partitions' order, and their watermark.
    pub fn run(&mut self, mesh: &mut Mesh) -> Result<(Vec<KeyedBatch<T>>, Time)> {
        let (batches, watermark) = (self.keying.input.take(), self.keying.input.watermark());
        if mesh.peers == 1 || (self.keying.local && self.keying.at_home) {
            let mut keyed =
                batches.into_iter().map(|batch| self.key(batch)).collect::<Result<Vec<_>>>()?;
            keyed.sort_by_key(|batch| batch.origin.order);
            return Ok((keyed, watermark));
        }
        let mut parcels: Vec<_> = (0..mesh.peers).map(|_| (Vec::new(), watermark)).collect();
        for batch in batches {
            let KeyedBatch { origin, events, keys } = self.key(batch)?;
            let owner = keys.first().map_or(mesh.index, |key| owner_of(key.group, mesh.peers));
            if keys.iter().all(|key| owner_of(key.group, mesh.peers) == owner) {
                parcels[owner].0.push(KeyedBatch { origin, events, keys });
                continue;
            }
            let room = events.len() / mesh.peers * 9 / 8 + 16;
            let empty = |_| KeyedBatch {
                origin: origin.clone(),
                events: Vec::with_capacity(room),
                keys: Vec::with_capacity(room),
            };
            let mut shares: Vec<_> = (0..mesh.peers).map(empty).collect();
            for (event, key) in events.into_iter().zip(keys) {
                let share = &mut shares[owner_of(key.group, mesh.peers)];
                share.events.push(event);
                share.keys.push(key);
            }
            let shares =
                parcels.iter_mut().zip(shares).filter(|(_, share)| !share.events.is_empty());
            shares.for_each(|(parcel, share)| parcel.0.push(share));
        }
        let (batches, watermarks): (Vec<_>, Vec<Time>) =
            mesh.exchange(parcels)?.into_iter().unzip();
        let mut batches: Vec<KeyedBatch<T>> = batches.into_iter().flatten().collect();
        batches.sort_by_key(|batch| batch.origin.order);
        Ok((batches, watermarks.into_iter().min().unwrap_or(watermark)))
    }

    fn key(&mut self, Batch { origin, mut events }: Batch<T>) -> Result<KeyedBatch<T>> {
        self.step.order.set(origin.order);
        let (mut keys, mut stopped) = (Vec::with_capacity(events.len()), Ok(()));
        events.retain_mut(|event| {
            self.scratch.clear();
            if let Err(failure) =
                guard(|| (self.keying.key_of)(&event.stamp, &event.value, &mut self.scratch))
            {
                if stopped.is_ok() {
                    stopped =
                        self.step.reject(Culprit::event(event.stamp, Some(&event.value)), failure);
                }
                return false;
            }
            let mut key = Key::new(&self.scratch);
            if self.keying.local {
                key.group = event.stamp.group;
            }
            event.stamp.group = key.group;
            keys.push(key);
            true
        });
        stopped.map(|()| KeyedBatch { origin, events, keys })
    }
}

/// Brings each partition's or key's events back to one worker, in their order.
pub(crate) struct Homecoming<T> {
    route: Route<T>,
    output: Edge<T>,
}

impl<T: Data> Homecoming<T> {
    pub fn new(step: Rc<Step>, input: Edge<T>, output: Edge<T>) -> Self {
        let keying =
            Keying { key_of: Box::new(|_, _, _| Ok(())), local: true, at_home: false, input };
        Self { route: Route::new(step, keying), output }
    }
}

impl<T: Data> Node for Homecoming<T> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let (batches, watermark) = self.route.run(round.mesh)?;
        let plain = |KeyedBatch { origin, events, .. }| Batch { origin, events };
        self.output.send(batches.into_iter().map(plain).collect(), watermark);
        Ok(())
    }
}
