//! A stream with a key, and the steps that keep state by it.

use std::marker::PhantomData;
use std::rc::Rc;
use std::time::Duration;

use forebay_value::{Shape, Time, encode_key};

use super::handler::Closure;
use crate::commit::catalog::{StateDeclaration, StepDeclaration, StepKind};
use crate::runtime::edge::Edge;
use crate::runtime::graph::NextTimer;
use crate::state::external::External;
use crate::state::keyed::Keyed;
use crate::steps::held;
use crate::steps::holds::Holds;
use crate::steps::process::{Options, ProcessNode};
use crate::steps::route::{KeyOf, Keying};
use crate::{Context, Data, Error, ExpiringMap, Handler, Result, State, Stream, ValueState};

/// A stream whose events have a key `K`. The next step keeps state by that key.
#[must_use = "a keyed stream does nothing until a step follows it"]
pub struct KeyedStream<K, T> {
    pub(crate) stream: Stream<T>,
    pub(crate) key_of: KeyOf<T>,
    pub(crate) local: bool,
    pub(crate) options: Options,
    pub(crate) setting: String,
    pub(crate) external: Option<Rc<dyn External>>,
    /// States that the handler's type does not show.
    pub(crate) named_states: Vec<StateDeclaration>,
    keys: PhantomData<K>,
}

impl<T: Data> Stream<T> {
    /// Gives each event a key, and sends it to the worker that owns that key.
    ///
    /// A key is built of integers, text, bytes, booleans, times, decimals, UUIDs, options, tuples,
    /// structs and enums. Floats and maps are refused.
    pub fn key_by<K: Data>(self, key_of: impl FnMut(&T) -> K + 'static) -> KeyedStream<K, T> {
        KeyedStream::new(self.admitted(), encoding(key_of), false)
    }

    /// Gives each event a key within the key group that it is in, so nothing is shuffled.
    ///
    /// That is the group of its last key, or else of its source partition. Equal local keys in
    /// different groups have separate state, with any number of workers. So use this to refine the
    /// last key, or on a source with one partition.
    pub fn key_local<K: Data>(self, key_of: impl FnMut(&T) -> K + 'static) -> KeyedStream<K, T> {
        KeyedStream::new(self.admitted(), encoding(key_of), true)
    }
}

fn encoding<T, K: Data>(mut key_of: impl FnMut(&T) -> K + 'static) -> KeyOf<T> {
    Box::new(move |_, event: &T, out| {
        encode_key(&key_of(event), out).map_err(|error| Error::new(error).at("its key"))
    })
}

impl<K: Data, T: Data> KeyedStream<K, T> {
    pub(crate) fn new(stream: Stream<T>, key_of: KeyOf<T>, local: bool) -> Self {
        let (options, external, setting, named_states) = Default::default();
        Self { stream, key_of, local, options, external, setting, named_states, keys: PhantomData }
    }

    /// Has the step see events and timers sorted by time, each event once the watermark has passed it.
    ///
    /// At equal times, timers come first, then events by source, partition and position.
    pub fn in_time_order(mut self) -> Self {
        self.options.in_time_order = true;
        self
    }

    /// Has the step visit every stored key, again and again, with this long between two passes.
    pub fn visit_every(mut self, period: Duration) -> Self {
        self.options.visit_every = Some(period);
        self
    }

    /// Has the step visit every stored key when the job finishes.
    pub fn visit_at_end(mut self) -> Self {
        self.options.visit_at_end = true;
        self
    }

    /// Lets the step date an output up to `lag` before its input. Its watermark lags as much.
    pub fn output_lag(mut self, lag: Duration) -> Self {
        self.options.lag = lag;
        self
    }

    /// Names a setting that gives the step's state its meaning, such as `windows of 10s`. Stored
    /// state is refused if it was made under another. Several calls add up.
    pub fn state_depends_on(mut self, setting: impl Into<String>) -> Self {
        let setting = setting.into();
        if !self.setting.is_empty() && !setting.is_empty() {
            self.setting += ", ";
        }
        self.setting += &setting;
        self
    }

    /// Runs a [`Handler`], with state, timers and visits.
    pub fn process<H: Handler<K, T>>(self, name: &str, handler: H) -> Stream<H::Output> {
        let Self { stream, key_of, local, mut options, external, setting, named_states, .. } = self;
        let (job, source) = (stream.job.clone(), stream.take_over_source());
        let mut states = Keyed::<H::State>::declare();
        states.extend(named_states);
        states.extend(options.in_time_order.then(held::declare::<T>));
        states.extend(options.has_holds.then(Holds::declare));
        let key = Shape::of::<K>();
        external.iter().for_each(|external| external.attach(&job, name, &key));
        job.declare(StepDeclaration {
            key,
            local,
            setting,
            timer_driven: H::IS_TIMER_DRIVEN,
            states,
            ..StepDeclaration::new(name, StepKind::Keyed)
        });

        job.inlets.open(name, &stream.edge);
        let keying = Keying { key_of, local, at_home: stream.at_home, input: stream.edge };
        let (edge, next_timer, link) = (Edge::new(), NextTimer::default(), source.clone());
        let outputs = (edge.clone(), next_timer.clone());
        let node = job.add_node(name, vec![stream.node], move |opening| {
            options.in_source = link.is_some();
            options.drops_undistributed = link.is_some_and(|link| !link.timed.get());
            ProcessNode::open(opening, handler, (keying, options, external), outputs)
        });
        let mut graph = job.graph.borrow_mut();
        graph.nodes[node].next_timer = Some(next_timer);
        graph.nodes[node].waits_for_watermark = options.in_time_order || !options.lag.is_zero();
        drop(graph);
        Stream { at_home: true, ..Stream::new(job, node, edge) }.in_source(source)
    }

    /// Calls `call` with each event, its key's state and a [`Context`]: a handler with no timers.
    pub fn apply<S: State, U: Data>(
        self,
        name: &str,
        call: impl FnMut(T, &mut S, &mut Context<'_, K, U>) -> Result<()> + 'static,
    ) -> Stream<U> {
        self.process(name, Closure::new(call))
    }

    /// Turns each event into one other, with a value per key. Clearing the value drops the key's state.
    pub fn stateful_map<S: Data, U: Data>(
        self,
        name: &str,
        mut map: impl FnMut(&K, T, &mut ValueState<S>) -> U + 'static,
    ) -> Stream<U> {
        self.apply(name, move |event, state, ctx| {
            let mapped = map(ctx.key(), event, state);
            ctx.emit(mapped);
            Ok(())
        })
    }

    /// Turns each event into one other, given its key, its time and its key's [`ExpiringMap`].
    pub fn ttl_map<E: Data, V: Data, U: Data>(
        self,
        name: &str,
        mut map: impl FnMut(&K, T, Time, &mut ExpiringMap<E, V>) -> U + 'static,
    ) -> Stream<U> {
        self.apply(name, move |event, state, ctx| {
            let mapped = map(ctx.key(), event, ctx.time(), state);
            ctx.emit(mapped);
            Ok(())
        })
    }
}
