//! A step that keeps a list on each worker, and takes events wherever they are.

use std::time::Duration;

use forebay_value::Time;

use super::worker_list::{StoredList, WorkerList};
use crate::event::{Event, Id, Stamp};
use crate::operators::record::{Record, step_with};
use crate::runtime::edge::{Edge, Origin};
use crate::runtime::guard::{guard, guard_plainly};
use crate::runtime::mesh::Mesh;
use crate::runtime::round::{Node, Round};
use crate::runtime::step::{Culprit, Step};
use crate::state::declare::SOLE_STATE;
use crate::state::journal::Durable;
use crate::state::key::groups_of;
use crate::state::queue::Queue;
use crate::{Data, Output, Result, Stream, WorkerInfo};

/// What becomes of the workers' lists when the number of workers changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rescale {
    /// The entries are shared out evenly. Each goes to one worker.
    Split,
    /// Every worker gets all entries, and drops those it does not need in
    /// [`on_rescale`](WorkerHandler::on_rescale).
    Union,
}

/// The code of a step with a list per worker. Each worker has its own copy.
///
/// If a call fails or panics, nothing of it is kept. Fields of the handler itself are not stored.
#[allow(unused_variables)]
pub trait WorkerHandler<T>: 'static {
    /// What the list holds.
    type Entry: Data;
    /// What the step emits.
    type Output: Data;

    /// Handles one event.
    fn on_event(
        &mut self,
        event: T,
        list: &mut WorkerList<Self::Entry>,
        out: &mut Output<Self::Output>,
    ) -> Result<()>;

    /// Runs before any event if the list was stored by another number of workers.
    fn on_rescale(
        &mut self,
        list: &mut WorkerList<Self::Entry>,
        worker: &WorkerInfo,
    ) -> Result<()> {
        Ok(())
    }

    /// Runs once on each worker when the job finishes, as of the largest event time read.
    fn on_finish(
        &mut self,
        list: &mut WorkerList<Self::Entry>,
        out: &mut Output<Self::Output>,
    ) -> Result<()> {
        Ok(())
    }

    /// Runs once on each worker, before any other call.
    fn open(&mut self, worker: &WorkerInfo) -> Result<()> {
        Ok(())
    }
}

impl<T: Data> Stream<T> {
    /// Runs a handler that keeps a durable list on each worker. No event is shuffled.
    ///
    /// Each event takes effect exactly once, but which worker gets it is not fixed.
    pub fn process_per_worker<H: WorkerHandler<T>>(
        self,
        name: &str,
        rescale: Rescale,
        mut handler: H,
    ) -> Stream<H::Output> {
        let Self { job, node, edge: input, .. } = self.admitted();
        job.declare(step_with(name, vec![Record::<H::Entry>::declare(SOLE_STATE)]));
        let edge = Edge::new();
        let output = edge.clone();
        let node = job.add_node(name, vec![node], move |opening| {
            let (step, queue) = (&opening.step, Queue::open(opening.journal(SOLE_STATE)?)?);
            handler.open(&step.worker_info())?;
            Ok(WorkerNode {
                handler,
                stored: StoredList::new(queue, step.worker_info(), step.diverts()),
                stage: Stage::Loading(rescale),
                out: Output::new(step.clone(), false, Duration::ZERO),
                input,
                output,
            })
        });
        Stream::new(job, node, edge)
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Loading(Rescale),
    Running,
    Finishing(Time),
    Finished,
}

struct WorkerNode<T, H: WorkerHandler<T>> {
    handler: H,
    stored: StoredList<H::Entry>,
    stage: Stage,
    out: Output<H::Output>,
    input: Edge<T>,
    output: Edge<H::Output>,
}

impl<T: Data, H: WorkerHandler<T>> WorkerNode<T, H> {
    fn call(
        &mut self,
        culprit: Culprit<'_, T>,
        call: impl FnOnce(&mut H, &mut WorkerList<H::Entry>, &mut Output<H::Output>) -> Result<()>,
    ) -> Result<()> {
        let (list, start) = (&mut self.stored.list, self.out.position());
        self.out.begin(culprit.stamp);
        let Err(failure) = guard(|| call(&mut self.handler, list, &mut self.out)) else {
            list.keep();
            return Ok(());
        };
        list.undo();
        self.out.rewind(start);
        self.out.step.reject(culprit, failure)
    }

    fn load(&mut self, rescale: Rescale, round: &mut Round<'_>) -> Result<()> {
        let step = &self.out.step;
        if self.stored.load(round.mesh, rescale).map_err(|error| error.at(step.place()))? {
            let list = &mut self.stored.list;
            guard_plainly(|| self.handler.on_rescale(list, &step.worker_info()))
                .map_err(|error| error.at(step.place()))?;
            list.keep();
        }
        Ok(())
    }

    fn finish(&mut self, time: Time) -> Result<()> {
        let WorkerInfo { index, count } = self.out.step.worker_info();
        let group = groups_of(index, count).start;
        let id = Id::of_call(self.out.step.number, &group.to_be_bytes());
        let stamp = Stamp { time: time.max(self.output.watermark()), id, group, distribute: true };
        let culprit = Culprit { stamp, key: None, call: Some("finish"), value: None };
        self.call(culprit, |handler, list, out| handler.on_finish(list, out))
    }
}

impl<T: Data, H: WorkerHandler<T>> Node for WorkerNode<T, H> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        match self.stage {
            Stage::Loading(rescale) => {
                self.stage = Stage::Running;
                self.load(rescale, round)?;
            }
            Stage::Finishing(time) => {
                self.stage = Stage::Finished;
                self.finish(time)?;
            }
            Stage::Running | Stage::Finished => {}
        }
        let mut batches = vec![self.out.take_batch(Origin::default())?];
        let diverts = self.out.step.diverts();
        for batch in self.input.take() {
            self.out.step.order.set(batch.origin.order);
            for Event { stamp, value } in batch.events {
                let spare = Step::spare(diverts, &value);
                self.call(Culprit::event(stamp, spare.as_ref()), |handler, list, out| {
                    handler.on_event(value, list, out)
                })?;
            }
            batches.push(self.out.take_batch(batch.origin)?);
        }
        self.output.send(batches, self.input.watermark());
        Ok(())
    }

    fn finish_stage(&mut self, _: &mut Mesh, largest_time: Time) -> Result<bool> {
        let begins = self.stage == Stage::Running;
        if begins {
            self.stage = Stage::Finishing(largest_time);
        }
        Ok(begins)
    }

    fn caches(&mut self, visit: &mut dyn FnMut(&mut dyn Durable)) {
        visit(&mut self.stored);
    }
}
