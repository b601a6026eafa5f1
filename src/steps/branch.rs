//! Steps that join streams and part them.

use std::rc::Rc;

use crate::runtime::edge::{Batch, Edge};
use crate::runtime::guard::guard;
use crate::runtime::round::{Node, Round};
use crate::runtime::step::{Culprit, Step};
use crate::{Data, Result};

pub(crate) struct UnionNode<T> {
    pub inputs: [Edge<T>; 2],
    pub output: Edge<T>,
}

impl<T> Node for UnionNode<T> {
    fn run(&mut self, _: &mut Round<'_>) -> Result<()> {
        let mut batches = Vec::new();
        for (side, input) in (0..).zip(&self.inputs) {
            for mut batch in input.take() {
                // Both sides may descend from one event, and must not share its id.
                batch
                    .events
                    .iter_mut()
                    .for_each(|event| event.stamp.id = event.stamp.id.child(side));
                batches.push(batch);
            }
        }
        self.output.send(batches, self.inputs[0].watermark().min(self.inputs[1].watermark()));
        Ok(())
    }
}

/// Gives every event to both outputs.
pub(crate) struct ForkNode<T> {
    pub input: Edge<T>,
    pub outputs: [Edge<T>; 2],
}

impl<T: Clone> Node for ForkNode<T> {
    fn run(&mut self, _: &mut Round<'_>) -> Result<()> {
        let batches = self.input.take();
        for (side, mut batches) in [batches.clone(), batches].into_iter().enumerate() {
            // The copies may meet again, and their ids then settle their order.
            let events = batches.iter_mut().flat_map(|batch| &mut batch.events);
            events.for_each(|event| event.stamp.id = event.stamp.id.child(side as u64));
            self.outputs[side].send(batches, self.input.watermark());
        }
        Ok(())
    }
}

/// Gives each event to the first output if it passes the test, and else to the second.
pub(crate) struct SplitNode<T, F> {
    pub step: Rc<Step>,
    pub test: F,
    pub input: Edge<T>,
    pub outputs: [Edge<T>; 2],
}

impl<T: Data, F: FnMut(&T) -> bool> Node for SplitNode<T, F> {
    fn run(&mut self, _: &mut Round<'_>) -> Result<()> {
        let mut sides = [Vec::new(), Vec::new()];
        for Batch { origin, events } in self.input.take() {
            let mut parted = [Vec::new(), Vec::new()];
            for event in events {
                match guard(|| Ok((self.test)(&event.value))) {
                    Ok(passes) => parted[usize::from(!passes)].push(event),
                    Err(failure) => self
                        .step
                        .reject(Culprit::event(event.stamp, Some(&event.value)), failure)?,
                }
            }
            for (side, events) in sides.iter_mut().zip(parted) {
                side.push(Batch { origin: origin.clone(), events });
            }
        }
        for (output, batches) in self.outputs.iter().zip(sides) {
            output.send(batches, self.input.watermark());
        }
        Ok(())
    }
}
