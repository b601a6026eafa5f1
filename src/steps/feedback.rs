//! The two ends of a loop. Between rounds, and so in a commit, its events wait in a queue.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use forebay_value::Time;

use super::held::Held;
use super::route::Route;
use crate::runtime::edge::{Batch, Edge};
use crate::runtime::graph::NextTimer;
use crate::runtime::mesh::Mesh;
use crate::runtime::round::{Node, Round, earlier};
use crate::state::journal::Durable;
use crate::state::queue::Queue;
use crate::{Data, Result};

pub(crate) struct Loop<T> {
    pub queue: RefCell<Option<Queue<Held<T>>>>,
    /// The timers of the steps inside, which may yet send something round.
    pub timers: OnceCell<Vec<NextTimer>>,
    /// Nothing comes round during the final visits, or their order would decide what they see.
    pub is_shut: Cell<bool>,
}

/// Lets in the events from outside, and those that have come round.
pub(crate) struct LoopHead<T> {
    pub shared: Rc<Loop<T>>,
    pub input: Edge<T>,
    pub output: Edge<T>,
    /// For a loop around this one.
    pub hold: NextTimer,
}

impl<T: Data> Node for LoopHead<T> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let mut queue = self.shared.queue.borrow_mut();
        let Some(queue) = queue.as_mut() else { return Ok(()) };
        let (mut returning, is_open) = (Vec::new(), !self.shared.is_shut.get());
        while is_open
            && returning.len() < 2 * round.orders.portion
            && queue.peek(Time::MAX)?.is_some()
        {
            returning.extend(queue.pop()?.map(|held| held.into_event().1));
        }
        round.status.active |= !returning.is_empty();
        let mut batches = self.input.take();
        // An event's second way through must not repeat the id of its first.
        batches
            .iter_mut()
            .flat_map(|batch| &mut batch.events)
            .for_each(|event| event.stamp.id = event.stamp.id.child(0));
        returning.iter_mut().for_each(|event| event.stamp.id = event.stamp.id.child(1));
        batches.push(Batch::of(returning));

        let passing =
            batches.iter().flat_map(|batch| &batch.events).map(|event| event.stamp.time).min();
        let timers =
            self.shared.timers.get().into_iter().flatten().filter_map(|timer| timer.get()).min();
        let hold = earlier(earlier(passing, timers), queue.earliest());
        self.hold.set(hold);
        let outside = self.input.watermark();
        let limits = round.mesh.gather((outside, hold.unwrap_or(Time::MAX)))?;
        let (outside, hold) = limits
            .into_iter()
            .fold((Time::MAX, Time::MAX), |all, one| (all.0.min(one.0), all.1.min(one.1)));
        let watermark = self.output.watermark().max(outside.min(hold));
        round.status.circling |= is_open && (watermark < outside || queue.earliest().is_some());
        self.output.send(batches, watermark);
        Ok(())
    }

    fn finish_stage(&mut self, _: &mut Mesh, _: Time) -> Result<bool> {
        self.shared.is_shut.set(true);
        Ok(false)
    }

    fn caches(&mut self, visit: &mut dyn FnMut(&mut dyn Durable)) {
        if let Some(queue) = self.shared.queue.borrow_mut().as_mut() {
            visit(queue);
        }
    }
}

pub(crate) struct LoopTail<T> {
    pub shared: Rc<Loop<T>>,
    pub route: Route<T>,
}

impl<T: Data> Node for LoopTail<T> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let (batches, _) = self.route.run(round.mesh)?;
        let mut queue = self.shared.queue.borrow_mut();
        let Some(queue) = queue.as_mut() else { return Ok(()) };
        for batch in batches {
            round.status.circling |= !batch.events.is_empty();
            for (event, key) in batch.events.into_iter().zip(batch.keys) {
                queue.hold_event(key.bytes, event);
            }
        }
        Ok(())
    }

    fn finish_stage(&mut self, _: &mut Mesh, _: Time) -> Result<bool> {
        Ok(self.shared.is_shut.replace(false))
    }
}
