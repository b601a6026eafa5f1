//! Users' own sinks: writers gather an epoch's output, and the sink publishes it after the commit.

use std::sync::Arc;

use forebay_value::Shape;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::commit::manifest::Branch;
use crate::runtime::edge::Edge;
use crate::runtime::shared::Shared;
use crate::runtime::step::{Step, place_of};
use crate::steps::route::Homecoming;
use crate::{Data, ExistingOutput, Id, Job, Result};

/// Work that must be done before a part may be committed, such as syncing its file.
pub type SyncTask = Box<dyn FnOnce() -> Result<()> + Send>;

/// Where results go.
///
/// Each worker's [`SinkWriter`] seals its output into parts, which are stored in the commit. The
/// sink then publishes them. After a crash, the last commit's parts are published again, so a sink
/// is exactly once if it publishes each [`PartId`] of a generation only once. A method that returns
/// [`Error::passing`](crate::Error::passing) is called again, with backoff.
#[allow(unused_variables)]
pub trait Sink<T>: Send + 'static {
    /// What gathers one worker's output. [`Buffer`] suits most sinks.
    type Writer: SinkWriter<T>;

    /// Whether its readers rely on order. If so, one writer gets all of a partition's events, or
    /// after a keyed step all of a key's, in their order. That may cost an exchange.
    const KEEPS_ORDER: bool = false;

    /// What readers of this sink can count on.
    fn guarantee(&self) -> Guarantee;

    /// Makes a worker's writer.
    fn writer(&mut self, context: &SinkContext) -> Result<Self::Writer>;

    /// Makes a committed part visible. Parts come one at a time, in order of their ids.
    ///
    /// Give rows that the destination will never take to [`SinkContext::refuse`].
    fn publish(&mut self, id: PartId, part: <Self::Writer as SinkWriter<T>>::Part) -> Result<()>;

    /// Runs after a commit's last part, so that `publish` may hold parts back and send them together.
    fn flush(&mut self) -> Result<()> {
        Ok(())
    }

    /// Refuses to start if the sink holds output that does not fit this state. It must not write.
    fn check(&mut self, context: &SinkContext) -> Result<()> {
        Ok(())
    }

    /// Runs once, when all sinks have passed their check, before any part is published.
    fn open(&mut self, context: &SinkContext) -> Result<()> {
        Ok(())
    }

    /// Runs once, when earlier runs' committed parts are published, to delete what else they left.
    fn discard_uncommitted(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Gathers one worker's output.
pub trait SinkWriter<T>: 'static {
    /// Sealed output, or a reference to it.
    type Part: Serialize + DeserializeOwned;

    /// Takes an event. [`Error::refused`](crate::Error::refused) follows `--on-error`; any other
    /// error stops the job.
    fn write(&mut self, event: &T, id: Id) -> Result<()>;

    /// Ends the present part, if it has any events.
    fn seal(&mut self) -> Result<Option<Self::Part>>;

    /// How much memory the present part takes. A large part is sealed before its epoch ends.
    fn held_bytes(&self) -> usize {
        0
    }

    /// Work for the commit thread, if the part just sealed refers to data that is not yet durable.
    fn take_sync(&mut self) -> Option<SyncTask> {
        None
    }
}

/// How often a sink's readers see each result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Guarantee {
    /// Once, whatever crashes.
    ExactlyOnce,
    /// After a crash, the last commit's results may appear again.
    AtLeastOnce,
}

/// Identifies a committed part among all of its sink's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct PartId {
    /// The commit that it belongs to. Epochs only grow, across restores too.
    pub epoch: u64,
    /// Its number within that commit.
    pub number: u64,
}

/// The state that a sink is about to serve.
#[derive(Clone)]
pub struct SinkContext {
    pub(crate) shared: Arc<Shared>,
    pub(crate) step: u32,
    pub(crate) worker: usize,
    pub(super) name: String,
    /// For a writer: the structure of the events.
    pub(crate) shape: Shape,
}

impl SinkContext {
    pub(crate) fn new(step: &Step) -> Self {
        Self {
            shared: step.shared.clone(),
            step: step.number,
            worker: step.worker,
            name: step.name.clone(),
            shape: Shape::unknown(),
        }
    }

    /// The id that the job got with its first commit.
    pub fn job(&self) -> u64 {
        self.shared.start.manifest.job
    }

    /// An id that changes when the state is restored or copied.
    pub fn generation(&self) -> u64 {
        self.shared.start.manifest.generation
    }

    /// The last epoch whose output is part of this state's history. Any later output in the sink
    /// is ahead of the state.
    pub fn epoch(&self) -> u64 {
        self.shared.start.manifest.output_until()
    }

    /// What the user wants done with output that is ahead of the state, or another job's.
    pub fn existing_output(&self) -> ExistingOutput {
        self.shared.settings.existing_output
    }

    pub(crate) fn branch(&self) -> Option<Branch> {
        self.shared.start.manifest.branch
    }

    pub(crate) fn place(&self) -> String {
        place_of(&self.name)
    }
}

/// A writer whose part is simply its events.
pub struct Buffer<T> {
    events: Vec<T>,
    heap_bytes: usize,
}

impl<T> Default for Buffer<T> {
    fn default() -> Self {
        Self { events: Vec::new(), heap_bytes: 0 }
    }
}

impl<T: Data> SinkWriter<T> for Buffer<T> {
    type Part = Vec<T>;

    fn write(&mut self, event: &T, _: Id) -> Result<()> {
        self.heap_bytes += forebay_value::heap_size(event);
        self.events.push(event.clone());
        Ok(())
    }

    fn seal(&mut self) -> Result<Option<Vec<T>>> {
        Ok(Some(std::mem::take(self).events).filter(|events| !events.is_empty()))
    }

    fn held_bytes(&self) -> usize {
        self.events.len() * size_of::<T>().max(1) + self.heap_bytes
    }
}

/// Something that [`Stream::write`](crate::Stream::write) takes: [`Job::output`], or any [`Sink`].
pub trait Writable<T, Kind = ()> {
    #[doc(hidden)]
    fn attach(self, to: Attachment<'_, T>);
}

#[doc(hidden)]
pub struct Attachment<'a, T> {
    pub(crate) job: &'a Job,
    pub(crate) name: &'a str,
    pub(crate) node: usize,
    pub(crate) edge: Edge<T>,
    /// Whether each event is with the worker that owns its group.
    pub(crate) at_home: bool,
    pub(crate) shape: Shape,
}

impl<T: Data, S: Sink<T>> Writable<T> for S {
    fn attach(self, to: Attachment<'_, T>) {
        let Attachment { job, name, mut node, mut edge, at_home, shape } = to;
        if S::KEEPS_ORDER && !at_home {
            let (input, output) = (std::mem::replace(&mut edge, Edge::new()), edge.clone());
            node = job.add_node(name, vec![node], move |opening| {
                Ok(Homecoming::new(opening.step.clone(), input, output))
            });
        }
        job.add_sink(name, vec![node], (edge, shape), self);
    }
}
