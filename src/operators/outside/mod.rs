//! Calls to outside services. See [`KeyedStream::call_outside`].

mod backlog;
mod policy;
mod runner;
mod step;

use serde::{Deserialize, Serialize};

pub use policy::Policy;
use step::{Edges, OutsideNode};

use super::record::{Record, step_with};
use crate::commit::catalog::StepDeclaration;
use crate::runtime::edge::Edge;
use crate::runtime::graph::NextTimer;
use crate::steps::held::HELD_EVENTS;
use crate::steps::route::Keying;
use crate::{Data, Id, KeyedStream, Result, Stream, Time};

/// One try at an event's call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// The event's id. It is the same in every attempt and after a crash, so a service can use it
    /// to know a repeat.
    pub id: Id,
    /// The event's time.
    pub time: Time,
    /// Which attempt this is in this run, from 1.
    pub number: u32,
}

/// An event whose call has failed for good.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failed<T> {
    /// The event.
    pub event: T,
    /// The last attempt's error.
    pub cause: String,
    /// How many attempts were made in this run.
    pub attempts: u32,
}

impl<K: Data, T: Data> KeyedStream<K, T> {
    /// Makes an async call for each event, and emits its result at the event's time.
    ///
    /// A key's calls run one at a time, in arrival order. The futures run on a tokio runtime.
    /// Unfinished calls are stored in commits and hold the watermark. After a restart they are
    /// made again, so a service may see a call twice, but each result is emitted exactly once.
    ///
    /// An error or a timeout is retried as `policy` says; [`Error::refused`](crate::Error::refused)
    /// and a panic are not. A call that fails for good follows `--on-error`.
    pub fn call_outside<U: Data, F: Future<Output = Result<U>> + Send + 'static>(
        self,
        name: &str,
        policy: Policy,
        call: impl FnMut(T, Attempt) -> F + 'static,
    ) -> Stream<U> {
        self.outside(name, policy, call, None)
    }

    /// As [`call_outside`](Self::call_outside), but returns the results and the events whose calls
    /// failed for good.
    pub fn call_outside_with_failures<U: Data, F: Future<Output = Result<U>> + Send + 'static>(
        self,
        name: &str,
        policy: Policy,
        call: impl FnMut(T, Attempt) -> F + 'static,
    ) -> (Stream<U>, Stream<Failed<T>>) {
        let failures = Edge::new();
        let results = self.outside(name, policy, call, Some(failures.clone()));
        let failures = Stream::new(results.job.clone(), results.node, failures);
        (results, Stream { at_home: true, ..failures })
    }

    fn outside<U: Data, F: Future<Output = Result<U>> + Send + 'static>(
        self,
        name: &str,
        policy: Policy,
        mut call: impl FnMut(T, Attempt) -> F + 'static,
        failures: Option<Edge<Failed<T>>>,
    ) -> Stream<U> {
        let Self { stream, key_of, local, options, setting, .. } = self;
        let Stream { job, node, edge: input, at_home, .. } = stream;
        job.inlets.open(name, &input);
        let for_handlers = options.in_time_order
            || options.visit_at_end
            || options.visit_every.is_some()
            || !options.lag.is_zero();
        let mistake = for_handlers.then_some(
            "an outside call takes no time order, visits or output lag. Put them on a step before it",
        );
        if let Some(mistake) = mistake.or(policy.mistake()) {
            job.graph.borrow_mut().complain(format_args!("step {name:?}: {mistake}"));
        }
        job.declare(StepDeclaration {
            key: forebay_value::Shape::of::<K>(),
            local,
            setting,
            ..step_with(name, vec![Record::<T>::declare(HELD_EVENTS)])
        });
        let (edge, hold) = (Edge::new(), NextTimer::default());
        let edges = Edges { results: edge.clone(), failures, hold: hold.clone() };
        let keying = Keying { key_of, local, at_home, input };
        let node = job.add_node(name, vec![node], move |opening| {
            let call = Box::new(move |event, attempt| Box::pin(call(event, attempt)) as _);
            OutsideNode::open(opening, policy, call, keying, edges)
        });
        job.graph.borrow_mut().nodes[node].next_timer = Some(hold);
        Stream { at_home: true, ..Stream::new(job, node, edge) }
    }
}
