//! Loops in a job's graph.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;

use crate::commit::catalog::{StepDeclaration, StepKind};
use crate::runtime::edge::Edge;
use crate::runtime::graph::{Graph, NextTimer};
use crate::state::queue::Queue;
use crate::steps::feedback::{Loop, LoopHead, LoopTail};
use crate::steps::held::{self, HELD_EVENTS};
use crate::steps::route::{Keying, Route};
use crate::{Data, Stream};

/// The open end of a loop. Give it the events that should go round again.
#[must_use = "a loop must be closed with Stream::feed_back"]
pub struct Feedback<T> {
    name: String,
    head: usize,
    shared: Rc<Loop<T>>,
}

impl<T: Data> Stream<T> {
    /// Opens a loop. The returned stream has this one's events, and all that are fed back.
    ///
    /// Events going round are stored in commits, and hold the watermark. Inside the loop, no step
    /// may use time order or an output lag, and no other stream may join.
    pub fn feedback(self, name: &str) -> (Self, Feedback<T>) {
        let Self { job, node, edge: input, at_home, .. } = self.admitted();
        job.declare(StepDeclaration {
            states: vec![held::declare::<T>()],
            ..StepDeclaration::new(name, StepKind::Loop)
        });
        let shared = Rc::new(Loop {
            queue: RefCell::new(None),
            timers: OnceCell::new(),
            is_shut: Cell::new(false),
        });
        let head = LoopHead {
            shared: shared.clone(),
            input,
            output: Edge::new(),
            hold: NextTimer::default(),
        };
        let (edge, hold) = (head.output.clone(), head.hold.clone());
        let node = job.add_node(name, vec![node], move |opening| {
            head.shared.queue.replace(Some(Queue::open(opening.journal(HELD_EVENTS)?)?));
            Ok(head)
        });
        let (graph, message) = (
            job.graph.clone(),
            format!("the loop {name:?} is never closed. Pass its Feedback to feed_back"),
        );
        job.graph.borrow_mut().nodes[node].next_timer = Some(hold);
        job.graph
            .borrow_mut()
            .loose_ends
            .insert(node, Box::new(move || graph.borrow_mut().complain(message)));
        (
            Self { at_home, ..Self::new(job, node, edge) },
            Feedback { name: name.into(), head: node, shared },
        )
    }

    /// Closes a loop: this stream's events enter it again.
    pub fn feed_back(self, feedback: Feedback<T>) {
        let Self { job, node, edge: input, at_home, .. } = self.admitted();
        let Feedback { name, head, shared } = feedback;
        let mut graph = job.graph.borrow_mut();
        graph.loose_ends.remove(&head);
        match timers_inside(&graph, head, node) {
            Ok(timers) => drop(shared.timers.set(timers)),
            Err(cause) => graph.complain(format_args!("the loop {name:?} {cause}")),
        }
        let (inside, tail) = (graph.between(head, node), graph.nodes.len());
        graph.loops.push(inside.into_iter().flatten().chain([head, tail]).collect());
        drop(graph);
        let keying = Keying { key_of: Box::new(|_, _, _| Ok(())), local: true, at_home, input };
        job.add_node(&name, vec![node], move |opening| {
            Ok(LoopTail { shared, route: Route::new(opening.step.clone(), keying) })
        });
    }
}

fn timers_inside(graph: &Graph, head: usize, tail: usize) -> Result<Vec<NextTimer>, String> {
    let inside = graph
        .between(head, tail)
        .ok_or("is fed by a stream that does not come from it. Use union for that")?;
    for node in inside.iter().map(|node| &graph.nodes[*node]) {
        if node.waits_for_watermark {
            return Err(format!(
                "contains step {:?}, which uses time order or an output lag. It would wait for a watermark \
                 that its own events hold back, so move it out of the loop",
                node.step
            ));
        }
        if node.inputs.iter().any(|input| *input != head && !inside.contains(input)) {
            return Err(format!(
                "is joined by another stream at step {:?}. Put that union before the loop",
                node.step
            ));
        }
    }
    Ok(inside.iter().filter_map(|node| graph.nodes[*node].next_timer.clone()).collect())
}
