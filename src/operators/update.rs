//! Updates a key's state once per batch, from all the key's new values.

use std::collections::HashMap;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::blame::reject_event;
use crate::event::Event;
use crate::runtime::edge::{Batch, Edge};
use crate::runtime::guard::guard;
use crate::runtime::round::{Node, Round};
use crate::state::key::KeyBytes;
use crate::steps::route::{KeyOf, Keying, Route};
use crate::{Context, Data, Handler, KeyedStream, Result, Stream, ValueState};

impl<K: Data, T: Data> KeyedStream<K, T> {
    /// Calls `update` once per key and batch, with the key's new values in arrival order and its
    /// state. It returns the new state, or `None` to drop it. Each call emits `(key, new state)`.
    ///
    /// With [`visit_every`](Self::visit_every) or [`visit_at_end`](Self::visit_at_end), each
    /// stored key also gets a call with no values. In time order, every batch has one value.
    pub fn update_by_key<S: Data>(
        self,
        name: &str,
        update: impl FnMut(Vec<T>, Option<S>) -> Result<Option<S>> + 'static,
    ) -> Stream<(K, Option<S>)> {
        let update = Update { update, state: PhantomData };
        if self.options.in_time_order {
            return self.process(name, update);
        }
        let Self { stream, key_of, local, options, setting, .. } = self;
        let Stream { job, node, edge: input, at_home, .. } = stream;
        job.inlets.open(name, &input);
        let (keying, edge) = (Keying { key_of, local, at_home, input }, Edge::new());
        let output = edge.clone();
        let node = job.add_node(name, vec![node], move |opening| {
            Ok(BundleNode { route: Route::new(opening.step.clone(), keying), output })
        });
        let key_of: KeyOf<Bundle<T>> = Box::new(|_, bundle, out| {
            out.extend_from_slice(&bundle.key);
            Ok(())
        });
        let bundles = Stream { at_home: true, ..Stream::new(job, node, edge) };
        let mut bundles = KeyedStream::new(bundles, key_of, local);
        (bundles.options, bundles.setting) = (options, setting);
        bundles.process(name, UpdateBundles(update, PhantomData))
    }
}

/// One key's events of one round. It has the stamp of the latest.
#[derive(Clone, Serialize, Deserialize)]
struct Bundle<T> {
    key: KeyBytes,
    events: Vec<Event<T>>,
}

struct BundleNode<T> {
    route: Route<T>,
    output: Edge<Bundle<T>>,
}

impl<T: Data> Node for BundleNode<T> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let (mut batches, watermark) = self.route.run(round.mesh)?;
        let (mut places, mut bundles) = (HashMap::new(), Vec::new());
        for batch in &mut batches {
            for (event, key) in batch.events.drain(..).zip(&batch.keys) {
                let place = *places.entry((key.group, &*key.bytes)).or_insert(bundles.len());
                if place == bundles.len() {
                    let value = Bundle { key: key.bytes.clone(), events: Vec::new() };
                    bundles.push(Event { stamp: event.stamp, value });
                }
                let bundle = &mut bundles[place];
                if event.stamp.time >= bundle.stamp.time {
                    bundle.stamp = event.stamp;
                }
                bundle.value.events.push(event);
            }
        }
        self.output.send(vec![Batch::of(bundles)], watermark);
        Ok(())
    }
}

struct Update<F, S> {
    update: F,
    state: PhantomData<S>,
}

impl<F, S: Data> Update<F, S> {
    /// Changes nothing unless the user's function succeeds.
    fn call<K: Data, T>(
        &mut self,
        values: Vec<T>,
        state: &mut ValueState<S>,
        ctx: &mut Context<'_, K, (K, Option<S>)>,
    ) -> Result<()>
    where
        F: FnMut(Vec<T>, Option<S>) -> Result<Option<S>>,
    {
        // Under `stop`, a failure abandons the epoch, so there is no need for a copy.
        let old = if ctx.step.diverts() { state.get().cloned() } else { state.take() };
        let new = (self.update)(values, old)?;
        let row = (ctx.key().clone(), new.clone());
        ctx.emit(row);
        match new {
            Some(new) => state.set(new),
            None => state.clear(),
        }
        Ok(())
    }
}

impl<K: Data, T, S: Data, F> Handler<K, T> for Update<F, S>
where
    F: FnMut(Vec<T>, Option<S>) -> Result<Option<S>> + 'static,
{
    type State = ValueState<S>;
    type Output = (K, Option<S>);

    fn on_event(
        &mut self,
        event: T,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        self.call(vec![event], state, ctx)
    }

    fn on_visit(
        &mut self,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        self.call(Vec::new(), state, ctx)
    }
}

struct UpdateBundles<F, S, T>(Update<F, S>, PhantomData<T>);

impl<K: Data, T: Data, S: Data, F> Handler<K, Bundle<T>> for UpdateBundles<F, S, T>
where
    F: FnMut(Vec<T>, Option<S>) -> Result<Option<S>> + 'static,
{
    type State = ValueState<S>;
    type Output = (K, Option<S>);

    fn on_event(
        &mut self,
        Bundle { events, .. }: Bundle<T>,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        if !ctx.step.diverts() {
            let several = events.len() > 1;
            let values = events.into_iter().map(|event| event.value).collect();
            return self.0.call(values, state, ctx).map_err(|error| match several {
                true => error.at("in a batch of this event and others of its key"),
                false => error,
            });
        }
        let values = events.iter().map(|event| event.value.clone());
        if events.len() > 1 && guard(|| self.0.call(values.collect(), state, ctx)).is_ok() {
            return Ok(());
        }
        for event in &events {
            let called = guard(|| self.0.call(vec![event.value.clone()], state, ctx));
            called.or_else(|failure| reject_event(ctx, event, failure))?;
        }
        Ok(())
    }

    fn on_visit(
        &mut self,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        self.0.call(Vec::new(), state, ctx)
    }
}
