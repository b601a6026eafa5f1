//! Rules that reach every worker, and apply to events by event time.

use super::BroadcastState;
use super::broadcast_step::{BroadcastNode, HELD_RULES};
use crate::operators::record::{Record, step_with};
use crate::runtime::edge::Edge;
use crate::state::declare::SOLE_STATE;
use crate::steps::held;
use crate::{Data, Output, Result, Stream};

/// The code of a step that judges events `T` by a map built from rules `R`.
///
/// Each worker has its own copy. If a call fails or panics, nothing of it is kept.
pub trait BroadcastHandler<T, R>: 'static {
    /// The map's keys, of the kinds that [`key_by`](Stream::key_by) takes.
    type Key: Data + Ord;
    /// The map's values.
    type Value: Data;
    /// What the step emits.
    type Output: Data;

    /// Applies one rule to the map. It runs on every worker, so what it does must follow from
    /// the rule and the map alone.
    fn on_rule(&self, rule: R, state: &mut BroadcastState<Self::Key, Self::Value>) -> Result<()>;

    /// Handles one event, with the map as of the event's time.
    fn on_event(
        &mut self,
        event: T,
        state: &BroadcastState<Self::Key, Self::Value>,
        out: &mut Output<Self::Output>,
    ) -> Result<()>;
}

impl<T: Data> Stream<T> {
    /// Runs a handler over this stream, with a map that `rules` builds on every worker.
    ///
    /// An event sees exactly the rules whose time is at or before its own, whatever the worker
    /// count, batching or crashes. So it waits until the watermarks of both streams have passed it.
    pub fn process_broadcast<R: Data, H: BroadcastHandler<T, R>>(
        self,
        name: &str,
        rules: Stream<R>,
        handler: H,
    ) -> Stream<H::Output> {
        let (events, rules) = (self.admitted(), rules.admitted());
        let (job, edge) = (events.job, Edge::new());
        let map = Record::<H::Value>::declare(SOLE_STATE).keyed_by::<H::Key>();
        job.declare(step_with(
            name,
            vec![map, held::declare::<T>(), Record::<R>::declare(HELD_RULES)],
        ));
        let edges = (events.edge, rules.edge, edge.clone());
        let node = job.add_node(name, vec![events.node, rules.node], move |opening| {
            BroadcastNode::open(opening, handler, edges)
        });
        job.graph.borrow_mut().nodes[node].waits_for_watermark = true;
        Stream::new(job, node, edge)
    }
}
