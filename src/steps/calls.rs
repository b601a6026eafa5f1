//! Calls a keyed step's handler, one input at a time, and keeps or undoes what each call did.

use std::marker::PhantomData;

use forebay_value::Time;

use super::keyed_batch::KeyedBatch;
use super::upcoming::{Due, DueTimer, Upcoming, Wave};
use crate::api::batch::{Batch, Inputs};
use crate::api::context::{Context, Scene};
use crate::api::output::Output;
use crate::event::{Event, Id, Stamp};
use crate::runtime::guard::{Failure, guard, guard_plainly};
use crate::runtime::step::{Culprit, Step};
use crate::state::external::External;
use crate::state::key::Key;
use crate::state::keyed::{Keyed, woken_key};
use crate::state::queue::Queued;
use crate::state::table::Cells;
use crate::state::timers::Wake;
use crate::{Data, Handler, Result};

/// How many keys have their state prefetched together.
const WARMED: usize = 8;

pub(super) struct Calls<K, T, H: Handler<K, T>> {
    pub handler: H,
    pub keyed: Keyed<H::State>,
    pub out: Output<H::Output>,
    pub scene: Scene,
    /// Positions of the source records whose calls failed.
    pub rejected: Vec<u64>,
    /// Until the handler shows that it has no batch form.
    offers_batches: bool,
    slots: Vec<u32>,
    identity: Vec<u8>,
    wave: Wave<T>,
    types: PhantomData<(K, T)>,
}

impl<K: Data, T: Data, H: Handler<K, T>> Calls<K, T, H> {
    pub fn new(handler: H, keyed: Keyed<H::State>, out: Output<H::Output>, scene: Scene) -> Self {
        let (rejected, slots, identity, wave) = Default::default();
        Self {
            handler,
            keyed,
            out,
            scene,
            rejected,
            offers_batches: true,
            slots,
            identity,
            wave,
            types: PhantomData,
        }
    }

    /// Handles events as they arrived.
    pub fn events(&mut self, events: Vec<Event<T>>, keys: &[Key]) -> Result<()> {
        let mut slots = std::mem::take(&mut self.slots);
        slots.clear();
        self.keyed.resolve(keys, &mut slots)?;
        let events = if self.offers_batches && !events.is_empty() {
            self.batch(events, &slots)?
        } else {
            events
        };
        let timers = &mut self.keyed.columns.timers;
        let sets = std::mem::take(&mut timers.event.sets) + std::mem::take(&mut timers.clock.sets);
        let (mut events, with_timers) = (events.into_iter(), sets * 4 > slots.len());
        let chunk = |number: usize| slots.chunks(WARMED).nth(number).unwrap_or_default();
        self.keyed.warm(&[], &slots[..slots.len().min(2 * WARMED)], with_timers);
        for number in 0..slots.len().div_ceil(WARMED) {
            self.keyed.warm(chunk(number + 1), chunk(number + 2), with_timers);
            for (slot, event) in chunk(number).iter().zip(&mut events) {
                self.event(*slot as usize, event)?;
            }
        }
        self.slots = slots;
        Ok(())
    }

    /// Fetches the misses of a whole round together.
    pub fn prefetch(&mut self, batches: &[KeyedBatch<T>]) -> Result<()> {
        if batches.len() > 1 && self.keyed.link.table.borrow().journal.record.spilled {
            let keys: Vec<Key> =
                batches.iter().flat_map(|batch| batch.keys.iter().cloned()).collect();
            self.keyed.resolve(&keys, &mut Vec::new())?;
        }
        Ok(())
    }

    pub fn fetch_rows(
        &self,
        keys: &mut dyn Iterator<Item = &[u8]>,
        from: &dyn External,
    ) -> Result<()> {
        from.fetch(&Vec::from_iter(keys)).map_err(|error| error.at(self.out.step.place()))
    }

    /// Offers the handler a batch. Returns the events if they are still to be handled one by one.
    fn batch(&mut self, events: Vec<Event<T>>, slots: &[u32]) -> Result<Vec<Event<T>>> {
        let spare = self.keyed.link.undoable.then(|| events.clone());
        let (first, start) = (events[0].stamp, self.out.position());
        let mut inputs = Inputs::new(events, slots);
        let outcome = guard(|| {
            self.handler.on_batch(&mut Batch::new(
                &mut inputs,
                &mut self.keyed,
                &mut self.out,
                &self.scene,
            ))
        });
        match (outcome, spare) {
            (Ok(()), _) if inputs.declined => {
                self.offers_batches = false;
                return Ok(inputs.into_rest());
            }
            (Ok(()), _) => self.keyed.keep().map_err(|error| error.at(self.out.step.place()))?,
            (Err(Failure::Input(_)), Some(events)) => {
                self.out.rewind(start);
                self.keyed.undo()?;
                return Ok(events);
            }
            (Err(failure), _) => self
                .out
                .step
                .reject(Culprit::<T>::batch(inputs.current.unwrap_or(first)), failure)?,
        }
        Ok(Vec::new())
    }

    #[inline]
    pub fn event(&mut self, slot: usize, Event { stamp, value }: Event<T>) -> Result<()> {
        let spare = Step::spare(self.keyed.link.undoable, &value);
        if self.offers_batches {
            return self.batch_of_one(slot, Event { stamp, value }, spare);
        }
        let floor = self.scene.floor_for_event(stamp.time);
        self.call(slot, stamp, floor, (None, spare), |handler, state, context| {
            handler.on_event(value, state, context)
        })
    }

    #[inline(never)]
    fn batch_of_one(&mut self, slot: usize, event: Event<T>, spare: Option<T>) -> Result<()> {
        let (stamp, start, slots) = (event.stamp, self.out.position(), [slot as u32]);
        let mut inputs = Inputs::new(vec![event], &slots);
        let outcome = guard(|| {
            self.handler.on_batch(&mut Batch::new(
                &mut inputs,
                &mut self.keyed,
                &mut self.out,
                &self.scene,
            ))
        });
        if inputs.declined {
            self.offers_batches = false;
            return inputs.into_rest().into_iter().try_for_each(|event| self.event(slot, event));
        }
        self.conclude(outcome, slot, stamp, start, (None, spare))
    }

    #[inline]
    fn call(
        &mut self,
        slot: usize,
        stamp: Stamp,
        floor: Time,
        input: (Option<&str>, Option<T>),
        call: impl FnOnce(&mut H, &mut H::State, &mut Context<'_, K, H::Output>) -> Result<()>,
    ) -> Result<()> {
        let start = self.out.position();
        self.out.begin(stamp);
        self.keyed.enter(slot, stamp.time);
        let Keyed { link, columns, .. } = &mut self.keyed;
        let mut context =
            Context::new(&mut self.out, &mut columns.timers, link, &self.scene, floor);
        let outcome = guard(|| call(&mut self.handler, &mut columns.state, &mut context));
        drop(context);
        self.conclude(outcome, slot, stamp, start, input)
    }

    #[inline]
    fn conclude(
        &mut self,
        outcome: Result<(), Failure>,
        slot: usize,
        stamp: Stamp,
        start: (usize, usize),
        (call, value): (Option<&str>, Option<T>),
    ) -> Result<()> {
        let Err(failure) = outcome else {
            return self.keyed.keep().map_err(|error| error.at(self.out.step.place()));
        };
        let key = self.keyed.link.table.borrow().key(slot);
        self.out.step.reject(
            Culprit { stamp, key: Some(&key.bytes), call, value: value.as_ref() },
            failure,
        )?;
        self.rejected.extend(stamp.id.position());
        self.out.rewind(start);
        self.keyed.undo()
    }

    /// Follows a queue entry to its key, and fires the timer or expires the entry if it is due.
    pub fn wake(&mut self, entry: Queued<Wake>) -> Result<()> {
        let key = woken_key(&entry);
        let (Wake { state, entry: identity, .. }, at) = (entry.item, entry.rank.time);
        let slot = self.keyed.resolve_one(&key)?;
        self.keyed.enter(slot, at);
        let timers = &self.keyed.columns.timers;
        let (by_event_time, by_clock) =
            (state == timers.event.number(), state == timers.clock.number());
        let due = guard(|| {
            let timers = &mut self.keyed.columns.timers;
            Ok(match (by_event_time, by_clock) {
                (true, _) => timers.event.take_due(&identity, at),
                (_, true) => timers.clock.take_due(&identity, at),
                _ => {
                    self.keyed.expire(state, &identity, at);
                    None
                }
            })
        });
        let due = due.map_err(|failure| failure.into_error().at(self.out.step.place()))?;
        // The timer is spent even if its call fails and is undone.
        self.keyed.keep()?;
        let Some(pending) = due else { return Ok(()) };
        let time = if by_clock { pending.floor.max(self.scene.watermark) } else { at };
        if by_clock {
            // At the finish, clock timers fire early. The clock goes with them, or a repeating one would never end.
            self.scene.clock = self.scene.clock.max(pending.due);
        }
        let names: [&[u8]; 3] = [&identity, &[u8::from(by_clock)], &pending.cause.to_be_bytes()];
        let stamp = self.stamp(&key, &names, pending.due, time);
        self.submit(slot, Due::Timer(stamp, DueTimer { identity, time: pending.due, by_clock }))
    }

    /// Makes a call, unless the handler foresees its calls. Then it waits for [`Self::flush`].
    #[inline(always)]
    pub fn submit(&mut self, slot: usize, due: Due<T>) -> Result<()> {
        if H::FORESEES {
            self.wave.add(slot, due);
            return Ok(());
        }
        self.make(slot, due)
    }

    /// Whether a call for this key waits. It may change what is due next for the key.
    #[inline]
    pub fn awaits(&mut self, group: u16, key: &[u8]) -> Result<bool> {
        Ok(H::FORESEES && self.wave.has(self.keyed.resolve_one(&Key::in_group(group, key))?))
    }

    /// Makes the calls that wait, and says whether there were any.
    #[inline]
    pub fn flush(&mut self) -> Result<bool> {
        if !H::FORESEES || self.wave.is_empty() {
            return Ok(false);
        }
        let calls = self.wave.take();
        let mut upcoming = Upcoming::new(&calls, &mut self.keyed, &mut self.out, &self.scene);
        guard_plainly(|| self.handler.foresee(&mut upcoming))
            .map_err(|error| error.at(self.out.step.place()))?;
        calls.into_iter().try_for_each(|(slot, due)| self.make(slot, due))?;
        Ok(true)
    }

    #[inline(always)]
    fn make(&mut self, slot: usize, due: Due<T>) -> Result<()> {
        match due {
            Due::Event(event) => self.event(slot, event),
            Due::Timer(stamp, timer) => {
                self.call(slot, stamp, stamp.time, (Some("timer"), None), |handler, state, ctx| {
                    handler.on_timer(timer.shown(), state, ctx)
                })
            }
            Due::Visit(stamp) => {
                self.call(slot, stamp, stamp.time, (Some("visit"), None), |handler, state, ctx| {
                    handler.on_visit(state, ctx)
                })
            }
        }
    }

    /// Visits a key, unless it has lost its state since the visit began.
    pub fn visit(&mut self, slot: usize, time: Time, began: Time) -> Result<()> {
        if self.keyed.columns.is_empty(slot) {
            return Ok(());
        }
        let key = self.keyed.link.table.borrow().key(slot);
        let stamp = self.stamp(&key, &[], began, time);
        self.submit(slot, Due::Visit(stamp))
    }

    fn stamp(&mut self, key: &Key, names: &[&[u8]], moment: Time, time: Time) -> Stamp {
        self.identity.clear();
        self.identity.extend_from_slice(&key.group.to_be_bytes());
        self.identity.extend_from_slice(&key.bytes);
        self.identity.extend_from_slice(&moment.micros().to_be_bytes());
        names.iter().for_each(|name| self.identity.extend_from_slice(name));
        Stamp {
            time,
            id: Id::of_call(self.out.step.number, &self.identity),
            group: key.group,
            distribute: true,
        }
    }
}
