//! Two keyed streams as one, each event still keyed as its own stream was.

use serde::{Deserialize, Serialize};

use crate::commit::catalog::{StepDeclaration, StepKind};
use crate::event::{Event, Stamp};
use crate::runtime::edge::{Batch, Edge};
use crate::runtime::round::{Node, Round};
use crate::steps::route::KeyOf;
use crate::{Data, KeyedStream, Result, Stream};

/// An event of one of two connected streams.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Side<L, R> {
    /// From the stream whose method was called.
    Left(L),
    /// From the stream that it was given.
    Right(R),
}

impl<L, R> Side<L, R> {
    pub(super) fn is_left(&self) -> bool {
        matches!(self, Self::Left(_))
    }
}

impl<K: Data, L: Data> KeyedStream<K, L> {
    /// Merges two keyed streams, so that the next step sees both with one state per key.
    ///
    /// The watermark is the lower of theirs. How the two interleave is not fixed, unless the step
    /// runs [`in_time_order`](Self::in_time_order).
    pub fn connect<R: Data>(
        self,
        name: &str,
        right: KeyedStream<K, R>,
    ) -> KeyedStream<K, Side<L, R>> {
        self.stream.job.declare(StepDeclaration::new(name, StepKind::Stateless));
        self.beside(name, right)
    }

    /// As `connect`, within the step `name`, which the caller declares.
    pub(super) fn beside<R: Data>(
        self,
        name: &str,
        right: KeyedStream<K, R>,
    ) -> KeyedStream<K, Side<L, R>> {
        let job = self.stream.job;
        if self.local || right.local {
            job.graph.borrow_mut().complain(format_args!(
                "step {name:?} joins a stream that has key_local, so equal keys might not meet. Use key_by on both"
            ));
        }
        let output = Edge::new();
        let node = ConnectNode {
            left: self.stream.edge,
            right: right.stream.edge,
            output: output.clone(),
        };
        let node = job.add_node(name, vec![self.stream.node, right.stream.node], |_| Ok(node));
        let at_home = self.stream.at_home && right.stream.at_home;

        let (mut left_key, mut right_key) = (self.key_of, right.key_of);
        let key_of: KeyOf<Side<L, R>> = Box::new(move |stamp, value, out| match value {
            Side::Left(value) => left_key(stamp, value, out),
            Side::Right(value) => right_key(stamp, value, out),
        });
        let stream = Stream { at_home, ..Stream::new(job, node, output) };
        let mut both = KeyedStream::new(stream, key_of, false)
            .state_depends_on(self.setting)
            .state_depends_on(right.setting);
        both.options = self.options;
        both.options.in_time_order |= right.options.in_time_order;
        both.options.visit_at_end |= right.options.visit_at_end;
        both.options.visit_every = both.options.visit_every.or(right.options.visit_every);
        both.options.lag = both.options.lag.max(right.options.lag);
        both
    }
}

struct ConnectNode<L, R> {
    left: Edge<L>,
    right: Edge<R>,
    output: Edge<Side<L, R>>,
}

impl<L, R> Node for ConnectNode<L, R> {
    fn run(&mut self, _: &mut Round<'_>) -> Result<()> {
        let left = self.left.take().into_iter().map(|batch| tagged(batch, 0, Side::Left));
        let right = self.right.take().into_iter().map(|batch| tagged(batch, 1, Side::Right));
        let watermark = self.left.watermark().min(self.right.watermark());
        self.output.send(left.chain(right).collect::<Vec<_>>(), watermark);
        Ok(())
    }
}

/// Both sides may descend from one event, and must not share its id.
fn tagged<T, S>(Batch { origin, events }: Batch<T>, side: u64, tag: impl Fn(T) -> S) -> Batch<S> {
    let events = events.into_iter().map(|Event { stamp, value }| Event {
        stamp: Stamp { id: stamp.id.child(side), ..stamp },
        value: tag(value),
    });
    Batch { origin, events: events.collect() }
}
