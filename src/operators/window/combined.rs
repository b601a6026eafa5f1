//! Windows that take in a key's events already folded, a pane's worth at a time.

use std::marker::PhantomData;

use super::Window;
use super::report::{Accumulator, Ctx, Incremental, Report};
use crate::aggregate::Aggregate;
use crate::operators::combine::{MERGING, Piece};
use crate::{Data, Error, Handler, Result, Time, Timer};

/// A kind of window, apart from what it adds to an accumulator.
pub trait Opens<K, T, R: Report<K, T>>: Handler<K, T> {
    /// Has `change` edit the accumulator that `time` belongs to. False if it is in no window.
    fn change_at(
        &self,
        time: Time,
        state: &mut Self::State,
        ctx: &mut Ctx<K, T, R>,
        change: impl FnOnce(&R::Aggregate, &mut Accumulator<K, T, R>) -> Result<()>,
    ) -> Result<bool>;

    /// Takes note of a later time of the same pane.
    fn stretch_to(&self, _: Time, _: &mut Self::State, _: &mut Ctx<K, T, R>) -> Result<()> {
        Ok(())
    }
}

pub struct Combined<H, A>(pub H, pub PhantomData<A>);

impl<K: Data, T: Data, A: Aggregate<T>, H> Handler<K, Piece<T, A::Accumulator>> for Combined<H, A>
where
    H: Opens<K, T, Incremental<A>, Output = Window<K, A::Output>>,
{
    type State = H::State;
    type Output = H::Output;

    const IS_TIMER_DRIVEN: bool = true;

    #[inline]
    fn on_event(
        &mut self,
        piece: Piece<T, A::Accumulator>,
        state: &mut H::State,
        ctx: &mut Ctx<K, T, Incremental<A>>,
    ) -> Result<()> {
        let partial = match piece {
            Piece::Event(event) => return self.0.on_event(event, state, ctx),
            Piece::Partial(partial) => partial,
        };
        let (earliest, latest) = (partial.earliest, ctx.time());
        let Some(part) = partial.accumulator.filter(|_| earliest >= ctx.watermark()) else {
            return Err(Error::state("events were combined that had to be handled one by one"));
        };
        let merge = |aggregate: &A, total: &mut _| aggregate.merge(total, &part);
        self.0.change_at(earliest, state, ctx, merge).map_err(|error| error.at(MERGING))?;
        if latest > earliest { self.0.stretch_to(latest, state, ctx) } else { Ok(()) }
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        state: &mut H::State,
        ctx: &mut Ctx<K, T, Incremental<A>>,
    ) -> Result<()> {
        self.0.on_timer(timer, state, ctx)
    }
}
