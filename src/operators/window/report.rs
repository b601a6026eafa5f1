//! How a window's result is made: by an aggregate alone, or by a function of all its events too.

use std::marker::PhantomData;
use std::rc::Rc;

use super::Window;
use super::grid::{INSTANT, Span};
use crate::aggregate::Aggregate;
use crate::{Context, Data, Id, MapState, Result, State, Time};

pub type Accumulator<K, T, R> = <<R as Report<K, T>>::Aggregate as Aggregate<T>>::Accumulator;
pub type Ctx<'a, K, T, R> = Context<'a, K, Window<K, <R as Report<K, T>>::Value>>;

pub trait Report<K, T>: Sized + 'static {
    type Aggregate: Aggregate<T>;
    type Events: Events<T>;
    type Value: Data;

    fn aggregate(&self) -> &Self::Aggregate;

    fn window(
        &mut self,
        key: K,
        span: Span,
        accumulator: &Accumulator<K, T, Self>,
        events: &Self::Events,
    ) -> Result<Window<K, Self::Value>>;

    /// Emits a window at its last instant. A failed result must not undo the call, which is the
    /// only one that would clear this window and go on to the next.
    fn close(
        &mut self,
        span: Span,
        accumulator: &Accumulator<K, T, Self>,
        events: &Self::Events,
        ctx: &mut Ctx<'_, K, T, Self>,
    ) -> Result<()>
    where
        K: Data,
    {
        self.close_at(span.end.max(ctx.time()) - INSTANT, span, accumulator, events, ctx)
    }

    fn close_at(
        &mut self,
        time: Time,
        span: Span,
        accumulator: &Accumulator<K, T, Self>,
        events: &Self::Events,
        ctx: &mut Ctx<'_, K, T, Self>,
    ) -> Result<()>
    where
        K: Data,
    {
        let window = ctx.attempt(|| self.window(ctx.key().clone(), span, accumulator, events))?;
        if let Some(window) = window {
            ctx.emit_at(time, window);
        }
        Ok(())
    }
}

/// Where a key's events wait for their windows, if they are needed at all.
pub trait Events<T>: State {
    /// Stored with the step, since windows that are open under one kind cannot go on under the other.
    const SETTING: &str;

    fn keep(&mut self, time: Time, id: Id, event: T);
    fn drop_before(&mut self, time: Time);
}

impl<T> Events<T> for () {
    const SETTING: &str = "";

    #[inline]
    fn keep(&mut self, _: Time, _: Id, _: T) {}

    #[inline]
    fn drop_before(&mut self, _: Time) {}
}

impl<T: Data> Events<T> for MapState<(Time, Id), T> {
    const SETTING: &str = "with their events";

    fn keep(&mut self, time: Time, id: Id, event: T) {
        self.insert(&(time, id), event);
    }

    fn drop_before(&mut self, time: Time) {
        self.clear_before(&(time, Id::default()));
    }
}

pub struct Incremental<A>(pub Rc<A>);

impl<K, T, A: Aggregate<T>> Report<K, T> for Incremental<A> {
    type Aggregate = A;
    type Events = ();
    type Value = A::Output;

    #[inline]
    fn aggregate(&self) -> &A {
        &self.0
    }

    fn window(
        &mut self,
        key: K,
        span: Span,
        accumulator: &A::Accumulator,
        (): &(),
    ) -> Result<Window<K, A::Output>> {
        Ok(Window::new(key, span, self.0.result(accumulator)?))
    }
}

pub struct Full<A, F, V>(A, F, PhantomData<V>);

impl<A, F, V> Full<A, F, V> {
    pub fn new(aggregate: A, function: F) -> Self {
        Self(aggregate, function, PhantomData)
    }
}

impl<K, T: Data, A: Aggregate<T>, V: Data, F> Report<K, T> for Full<A, F, V>
where
    F: FnMut(&Window<K, A::Output>, &mut dyn Iterator<Item = T>) -> Result<V> + 'static,
{
    type Aggregate = A;
    type Events = MapState<(Time, Id), T>;
    type Value = V;

    fn aggregate(&self) -> &A {
        &self.0
    }

    fn window(
        &mut self,
        key: K,
        span: Span,
        accumulator: &A::Accumulator,
        events: &Self::Events,
    ) -> Result<Window<K, V>> {
        let window = Window::new(key, span, self.0.result(accumulator)?);
        let inside = events.range((span.start, Id::default())..(span.end, Id::default()));
        let value = self.1(&window, &mut inside.map(|(_, event)| event))?;
        Ok(Window::new(window.key, span, value))
    }
}
