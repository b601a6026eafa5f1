//! The combiner's far side: the key's owner adds events and merges partial results.

use std::rc::Rc;

use super::gather::{Partial, Piece};
use crate::aggregate::Aggregate;
use crate::event::Event;
use crate::operators::blame::reject_event;
use crate::runtime::guard::{Failure, guard};
use crate::{Context, Data, Handler, Result, ValueState};

/// Where a failure to merge is said to be.
pub const MERGING: &str = "merging this event and others of its key";

/// Aggregates plain events.
pub(super) struct Fold<A> {
    pub aggregate: Rc<A>,
    pub running: bool,
}

impl<A> Fold<A> {
    #[inline]
    fn report<K: Data, T>(
        &self,
        accumulator: &A::Accumulator,
        ctx: &mut Context<'_, K, (K, A::Output)>,
    ) -> Result<()>
    where
        A: Aggregate<T>,
    {
        let row = (ctx.key().clone(), self.aggregate.result(accumulator)?);
        ctx.emit(row);
        Ok(())
    }

    #[inline]
    fn change<K: Data, T>(
        &self,
        accumulator: &mut A::Accumulator,
        ctx: &mut Context<'_, K, (K, A::Output)>,
        change: impl FnOnce(&mut A::Accumulator) -> Result<()>,
    ) -> Result<()>
    where
        A: Aggregate<T>,
    {
        change(accumulator)?;
        if self.running { self.report(accumulator, ctx) } else { Ok(()) }
    }

    /// Changes a copy, and keeps it only if all went well.
    fn attempt<K: Data, T>(
        &self,
        state: &mut ValueState<A::Accumulator>,
        ctx: &mut Context<'_, K, (K, A::Output)>,
        change: impl FnOnce(&mut A::Accumulator) -> Result<()>,
    ) -> Result<(), Failure>
    where
        A: Aggregate<T>,
    {
        let mut copy = state.get().cloned().unwrap_or_else(|| self.aggregate.empty());
        guard(|| self.change(&mut copy, ctx, change)).map(|()| state.set(copy))
    }
}

impl<K: Data, T, A: Aggregate<T>> Handler<K, T> for Fold<A> {
    type State = ValueState<A::Accumulator>;
    type Output = (K, A::Output);

    #[inline]
    fn on_event(
        &mut self,
        event: T,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        let total = state.or_insert_with(|| self.aggregate.empty());
        self.change(total, ctx, |total| self.aggregate.add(total, &event))
    }

    fn on_visit(
        &mut self,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        state.get().map_or(Ok(()), |total| self.report(total, ctx))
    }
}

/// Aggregates what the near side sends.
pub(super) struct Merge<A>(pub Fold<A>);

impl<A> Merge<A> {
    /// Under `--on-error divert`, a partial result that fails gives way to its events.
    fn take_in_or_divert<K: Data, T: Data>(
        &self,
        piece: Piece<T, A::Accumulator>,
        state: &mut ValueState<A::Accumulator>,
        ctx: &mut Context<'_, K, (K, A::Output)>,
    ) -> Result<()>
    where
        A: Aggregate<T>,
    {
        let (fold, aggregate) = (&self.0, &self.0.aggregate);
        let events = match piece {
            Piece::Event(value) => vec![Event { stamp: ctx.cause, value }],
            Piece::Partial(partial) => {
                let Partial { accumulator, events, .. } = *partial;
                let merged = accumulator.is_some_and(|part| {
                    fold.attempt(state, ctx, |total| aggregate.merge(total, &part)).is_ok()
                });
                if merged { Vec::new() } else { events }
            }
        };
        for event in &events {
            let added = fold.attempt(state, ctx, |total| aggregate.add(total, &event.value));
            added.or_else(|failure| reject_event(ctx, event, failure))?;
        }
        Ok(())
    }
}

impl<K: Data, T: Data, A: Aggregate<T>> Handler<K, Piece<T, A::Accumulator>> for Merge<A> {
    type State = ValueState<A::Accumulator>;
    type Output = (K, A::Output);

    #[inline]
    fn on_event(
        &mut self,
        piece: Piece<T, A::Accumulator>,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        if ctx.step.diverts() {
            return self.take_in_or_divert(piece, state, ctx);
        }
        let aggregate = &self.0.aggregate;
        match piece {
            Piece::Event(event) => Handler::<K, T>::on_event(&mut self.0, event, state, ctx),
            Piece::Partial(partial) => {
                let mut part = partial.accumulator;
                // A key's first part is its total as it is, with no copy.
                let total =
                    state.or_insert_with(|| part.take().unwrap_or_else(|| aggregate.empty()));
                let merge =
                    |total: &mut _| part.iter().try_for_each(|it| aggregate.merge(total, it));
                self.0.change(total, ctx, merge).map_err(|error| error.at(MERGING))
            }
        }
    }

    fn on_visit(
        &mut self,
        state: &mut Self::State,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        Handler::<K, T>::on_visit(&mut self.0, state, ctx)
    }
}
