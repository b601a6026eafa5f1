//! The code that users give to steps.

use std::marker::PhantomData;

use forebay_value::Time;

use crate::steps::upcoming::Upcoming;
use crate::{Batch, Context, Data, Error, Output, Result, State};

/// The code of a keyed step, for keys `K` and events `T`. Each worker has its own copy.
///
/// A call sees the state of its input's key, and no other. If it fails or panics, nothing of it
/// is kept: no state, timer or output. Fields of the handler itself are not stored.
#[allow(unused_variables)]
pub trait Handler<K, T>: 'static {
    /// What is kept for each key.
    type State: State;
    /// What the step emits.
    type Output: Data;

    /// Handles one event.
    fn on_event(
        &mut self,
        event: T,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()>;

    /// Handles many events, of mixed keys, in place of [`on_event`](Self::on_event).
    ///
    /// Under `--on-error divert`, a batch that fails is undone and tried again one event at a
    /// time. In time order, every batch has one event.
    fn on_batch(&mut self, batch: &mut Batch<'_, K, T, Self::State, Self::Output>) -> Result<()> {
        batch.decline();
        Ok(())
    }

    /// Handles a timer that has fallen due.
    fn on_timer(
        &mut self,
        timer: Timer<'_>,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        crate::runtime::guard::abandon(Error::usage(
            "a timer fired, but the handler has no on_timer",
        ))
    }

    /// Handles a visit to a key that has state or timers.
    fn on_visit(
        &mut self,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        crate::runtime::guard::abandon(Error::usage(
            "the step asks for visits, but its handler has no on_visit",
        ))
    }

    /// For windows and joins: state without the timers that match it would never be emitted.
    #[doc(hidden)]
    const IS_TIMER_DRIVEN: bool = false;

    /// For other processes, where each call is a round trip: whether to call `foresee`.
    #[doc(hidden)]
    const FORESEES: bool = false;

    /// Shows the timers, visits or time-ordered events that come next, each of another key. Exactly
    /// these calls follow, in this order. An error stops the job.
    #[doc(hidden)]
    fn foresee(&mut self, calls: &mut Upcoming<'_, K, T, Self::State, Self::Output>) -> Result<()> {
        Ok(())
    }

    /// Runs once on each worker, before any input.
    fn open(&mut self, worker: &WorkerInfo) -> Result<()> {
        Ok(())
    }

    /// Runs once on each worker, after the last commit of a run that did not fail.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// The code of a step that keeps no state. Each worker has its own copy.
#[allow(unused_variables)]
pub trait Transform<T>: 'static {
    /// What the step emits.
    type Output: Data;

    /// Handles one event. If it fails or panics, its output is not kept.
    fn on_event(&mut self, event: T, out: &mut Output<Self::Output>) -> Result<()>;

    /// Runs once on each worker, before any input.
    fn open(&mut self, worker: &WorkerInfo) -> Result<()> {
        Ok(())
    }

    /// Runs once on each worker, after the last commit of a run that did not fail.
    fn close(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A timer that has fallen due.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Timer<'a> {
    /// Its name, if it was given one.
    pub name: Option<&'a str>,
    /// The time that it was set for.
    pub time: Time,
    /// Whether that is a time of the wall clock, and not event time.
    pub by_clock: bool,
}

/// Which worker this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkerInfo {
    /// Its number, from 0.
    pub index: usize,
    /// How many workers the job has.
    pub count: usize,
}

/// A closure as a handler or transform. `X` pins the types that only its signature names.
pub(crate) struct Closure<F, X>(F, PhantomData<fn(X)>);

impl<F, X> Closure<F, X> {
    pub fn new(call: F) -> Self {
        Self(call, PhantomData)
    }
}

impl<T, U: Data, F: FnMut(T, &mut Output<U>) -> Result<()> + 'static> Transform<T>
    for Closure<F, U>
{
    type Output = U;

    #[inline]
    fn on_event(&mut self, event: T, out: &mut Output<U>) -> Result<()> {
        self.0(event, out)
    }
}

impl<K, T, S: State, U: Data, F> Handler<K, T> for Closure<F, (S, U)>
where
    F: FnMut(T, &mut S, &mut Context<'_, K, U>) -> Result<()> + 'static,
{
    type State = S;
    type Output = U;

    #[inline]
    fn on_event(&mut self, event: T, state: &mut S, ctx: &mut Context<'_, K, U>) -> Result<()> {
        self.0(event, state, ctx)
    }
}
