//! A stream of events, and the steps that need no key.

use std::rc::Rc;
use std::time::Duration;

use forebay_value::Shape;

use super::handler::Closure;
use crate::commit::catalog::{StepDeclaration, StepKind};
use crate::connectors::sink::Writable;
use crate::runtime::edge::Edge;
use crate::runtime::step::Step;
use crate::steps::branch::{ForkNode, SplitNode, UnionNode};
use crate::steps::read::SourceLink;
use crate::steps::transform::{Batches, Rows, Stage, TransformNode};
use crate::{Data, Job, Output, Result, Transform};

/// Events of type `T` on their way from one step to the next.
///
/// Every step has a name, unique in its job. It identifies the step's state, and appears in messages.
#[must_use = "a stream does nothing useful until it is written"]
pub struct Stream<T> {
    pub(crate) job: Job,
    pub(crate) node: usize,
    pub(crate) edge: Edge<T>,
    /// Set until the source's events are admitted: while steps are source functions.
    pub(crate) source: Option<Rc<SourceLink>>,
    /// Whether each event is on the worker that owns its key group.
    pub(crate) at_home: bool,
}

impl<T: Data> Stream<T> {
    /// Turns each event into one other.
    pub fn map<U: Data>(self, name: &str, mut map: impl FnMut(T) -> U + 'static) -> Stream<U> {
        self.try_map(name, move |event| Ok(map(event)))
    }

    /// Turns each event into one other. A failure follows `--on-error`.
    pub fn try_map<U: Data>(
        self,
        name: &str,
        mut map: impl FnMut(T) -> Result<U> + 'static,
    ) -> Stream<U> {
        self.apply(name, move |event, out| map(event).map(|mapped| out.emit(mapped)))
    }

    /// Turns each batch of events into as many others, in the same order.
    ///
    /// Under `--on-error divert`, a batch that fails is tried again one event at a time.
    pub fn map_batch<U: Data>(
        self,
        name: &str,
        map: impl FnMut(Vec<T>) -> Result<Vec<U>> + 'static,
    ) -> Stream<U> {
        self.stage(name, |_| Ok(Batches(map)))
    }

    /// Turns each event into any number of others.
    pub fn flat_map<I: IntoIterator<Item: Data>>(
        self,
        name: &str,
        mut map: impl FnMut(T) -> I + 'static,
    ) -> Stream<I::Item> {
        self.apply(name, move |event, out| {
            map(event).into_iter().for_each(|mapped| out.emit(mapped));
            Ok(())
        })
    }

    /// Keeps the events that pass the test.
    ///
    /// Before [`event_time`](Self::event_time), the others do not move the mark. To have them move
    /// it, use [`distribute_if`](Self::distribute_if).
    pub fn filter(self, name: &str, mut test: impl FnMut(&T) -> bool + 'static) -> Self {
        self.apply(name, move |event, out| {
            if !out.cause.distribute || test(&event) {
                out.emit(event);
            }
            Ok(())
        })
    }

    /// Shows each event to `look`. After a crash, it sees the uncommitted ones again.
    pub fn inspect(self, name: &str, mut look: impl FnMut(&T) + 'static) -> Self {
        self.filter(name, move |event| {
            look(event);
            true
        })
    }

    /// Calls `call` with each event and an [`Output`], which also gives the event's time and id.
    pub fn apply<U: Data>(
        self,
        name: &str,
        call: impl FnMut(T, &mut Output<U>) -> Result<()> + 'static,
    ) -> Stream<U> {
        self.transform(name, Closure::new(call))
    }

    /// Runs a [`Transform`], which may have open and close hooks.
    pub fn transform<F: Transform<T>>(self, name: &str, transform: F) -> Stream<F::Output> {
        self.stage(name, |step| Rows::open(transform, step))
    }

    /// Merges two streams. The watermark is the lower of theirs.
    pub fn union(self, name: &str, other: Self) -> Self {
        let (left, right) = (self.admitted(), other.admitted());
        left.job.declare(StepDeclaration::new(name, StepKind::Stateless));
        let union = UnionNode { inputs: [left.edge, right.edge], output: Edge::new() };
        let edge = union.output.clone();
        let node = left.job.add_node(name, vec![left.node, right.node], |_| Ok(union));
        Self { at_home: left.at_home && right.at_home, ..Self::new(left.job, node, edge) }
    }

    /// Parts the stream into the events that pass the test, and the rest.
    pub fn split(self, name: &str, test: impl FnMut(&T) -> bool + 'static) -> (Self, Self) {
        self.branch(name, |step, input, outputs| SplitNode { step, test, input, outputs })
    }

    /// Gives every event to two streams.
    pub fn fork(self, name: &str) -> (Self, Self) {
        self.branch(name, |_, input, outputs| ForkNode { input, outputs })
    }

    /// Ends the stream in a sink.
    pub fn write<Kind>(self, name: &str, sink: impl Writable<T, Kind>) {
        self.write_as(name, sink, Shape::of::<T>());
    }

    pub(crate) fn write_as<Kind>(self, name: &str, sink: impl Writable<T, Kind>, shape: Shape) {
        let Self { job, node, edge, at_home, .. } = self.admitted();
        job.declare(StepDeclaration::new(name, StepKind::Sink));
        let attachment =
            crate::connectors::sink::Attachment { job: &job, name, node, edge, at_home, shape };
        match &job.scripts {
            Some(scripts) => scripts.sink(name).attach(attachment),
            None => sink.attach(attachment),
        }
    }

    /// The job that this stream belongs to.
    pub fn job(&self) -> &Job {
        &self.job
    }

    pub(crate) fn new(job: Job, node: usize, edge: Edge<T>) -> Self {
        Self { job, node, edge, source: None, at_home: false }
    }

    fn stage<U: Data, S: Stage<T, U>>(
        self,
        name: &str,
        open: impl FnOnce(&Rc<Step>) -> Result<S> + 'static,
    ) -> Stream<U> {
        let source = self.take_over_source();
        self.job.declare(StepDeclaration::new(name, StepKind::Stateless));
        self.job.inlets.open(name, &self.edge);
        let (input, edge, link) = (self.edge, Edge::new(), source.clone());
        let output = edge.clone();
        let node = self.job.add_node(name, vec![self.node], move |opening| {
            let out = Output::new(opening.step.clone(), link.is_some(), Duration::ZERO);
            let drops_undistributed = link.is_some_and(|link| !link.timed.get());
            Ok(TransformNode {
                stage: open(&opening.step)?,
                out,
                drops_undistributed,
                input,
                output,
            })
        });
        Stream { at_home: self.at_home, ..Stream::new(self.job, node, edge) }.in_source(source)
    }

    fn branch<N: crate::runtime::round::Node + 'static>(
        self,
        name: &str,
        make: impl FnOnce(Rc<Step>, Edge<T>, [Edge<T>; 2]) -> N + 'static,
    ) -> (Self, Self) {
        let Self { job, node, edge, at_home, .. } = self.admitted();
        job.declare(StepDeclaration::new(name, StepKind::Stateless));
        job.inlets.open(name, &edge);
        let edges = [Edge::new(), Edge::new()];
        let outputs = edges.clone();
        let node = job.add_node(name, vec![node], move |opening| {
            Ok(make(opening.step.clone(), edge, outputs))
        });
        edges.map(|edge| Self { at_home, ..Self::new(job.clone(), node, edge) }).into()
    }
}
