//! The steps after a source that can wait for its watermark.

use std::collections::BTreeSet;

use crate::runtime::graph::{Graph, NextTimer};
use crate::state::keyed::WAKES;

struct Waiter {
    step: String,
    /// `None` if every event waits, as in time order.
    next_timer: Option<NextTimer>,
    /// Any handler may set a timer, but this step is sure to go by event time.
    by_time: bool,
}

#[derive(Default)]
pub(crate) struct Waiters(Vec<Waiter>);

impl Waiters {
    /// The nodes must still be in the order of their description.
    pub fn after(source: usize, graph: &Graph) -> Self {
        let (mut reached, mut waiters) = (BTreeSet::from([source]), Vec::new());
        for (index, node) in graph.nodes.iter().enumerate() {
            if !node.inputs.iter().any(|input| reached.contains(input)) {
                continue;
            }
            reached.insert(index);
            // An outside call has a next timer too, but that waits for a reply.
            let declared = graph.steps.iter().filter(|step| step.name == node.step);
            let by_time = node.waits_for_watermark || declared.clone().any(|it| it.timer_driven);
            let has_timers = declared.flat_map(|step| &step.states).any(|it| it.name == WAKES);
            let next_timer = node.next_timer.clone().filter(|_| !node.waits_for_watermark);
            if node.waits_for_watermark || (has_timers && next_timer.is_some()) {
                waiters.push(Waiter { step: node.step.clone(), next_timer, by_time });
            }
        }
        Self(waiters)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn first_by_time(&self) -> Option<&str> {
        self.0.iter().find(|waiter| waiter.by_time).map(|waiter| waiter.step.as_str())
    }

    /// Those that wait now, on this worker.
    pub fn waiting(&self) -> Vec<String> {
        let waits = |it: &&Waiter| it.next_timer.as_ref().is_none_or(|next| next.get().is_some());
        self.0.iter().filter(waits).map(|waiter| waiter.step.clone()).collect()
    }
}
