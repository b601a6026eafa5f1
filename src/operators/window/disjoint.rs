//! Windows that do not overlap: an accumulator and a timer for each.

use super::Window;
use super::combined::Opens;
use super::grid::{Grid, Span};
use super::late::on_time;
use super::report::{Accumulator, Ctx, Events, Report};
use crate::aggregate::Aggregate;
use crate::{Data, Handler, MapState, Result, State, Time, Timer, ValueState};

pub struct Disjoint<R> {
    pub grid: Grid,
    pub report: R,
}

/// A window's start, end and accumulator.
type Open<A> = (Time, Time, A);

crate::state! {
    pub struct OpenWindows<A: Data, E: State> {
        /// A key seldom has more than two windows open, and these cost no search.
        near: ValueState<[Option<Open<A>>; 2]>,
        /// The rest, by their ends.
        far: MapState<Time, Open<A>>,
        events: E,
    }
}

impl<A: Data, E: State> OpenWindows<A, E> {
    #[inline]
    fn near(&mut self, time: Time) -> Option<&mut A> {
        let mut near = self.near.get_mut()?.iter_mut().flatten();
        near.find(|(start, end, _)| Span { start: *start, end: *end }.contains(time))
            .map(|(.., accumulator)| accumulator)
    }

    fn insert(&mut self, open @ (_, end, _): Open<A>) {
        match self.near.or_default().iter_mut().find(|place| place.is_none()) {
            Some(place) => *place = Some(open),
            None => drop(self.far.insert(&end, open)),
        }
    }

    fn remove(&mut self, end: Time) -> Option<Open<A>> {
        let Some(near) = self.near.get_mut() else { return self.far.remove(&end) };
        let open = near.iter_mut().find_map(|place| place.take_if(|open| open.1 == end));
        if near.iter().all(Option::is_none) {
            self.near.clear();
        }
        open.or_else(|| self.far.remove(&end))
    }
}

impl<K: Data, T: Data, R: Report<K, T>> Opens<K, T, R> for Disjoint<R> {
    #[inline]
    fn change_at(
        &self,
        time: Time,
        open: &mut Self::State,
        ctx: &mut Ctx<K, T, R>,
        change: impl FnOnce(&R::Aggregate, &mut Accumulator<K, T, R>) -> Result<()>,
    ) -> Result<bool> {
        let aggregate = self.report.aggregate();
        if let Some(accumulator) = open.near(time) {
            return change(aggregate, accumulator).map(|()| true);
        }
        let Some(cover) = self.grid.cover(time)? else { return Ok(false) };
        let Span { start, end } = cover.first;
        if let Some((.., accumulator)) = open.far.get_mut(&end) {
            return change(aggregate, accumulator).map(|()| true);
        }
        let mut accumulator = aggregate.empty();
        change(aggregate, &mut accumulator)?;
        open.insert((start, end, accumulator));
        ctx.set_timer(end);
        Ok(true)
    }
}

impl<K: Data, T: Data, R: Report<K, T>> Handler<K, T> for Disjoint<R> {
    type State = OpenWindows<Accumulator<K, T, R>, R::Events>;
    type Output = Window<K, R::Value>;

    const IS_TIMER_DRIVEN: bool = true;

    #[inline]
    fn on_event(&mut self, event: T, open: &mut Self::State, ctx: &mut Ctx<K, T, R>) -> Result<()> {
        let (Some(event), time) = (on_time(event, ctx), ctx.time()) else { return Ok(()) };
        if self.change_at(time, open, ctx, |aggregate, total| aggregate.add(total, &event))? {
            open.events.keep(time, ctx.id(), event);
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        open: &mut Self::State,
        ctx: &mut Ctx<K, T, R>,
    ) -> Result<()> {
        if let Some((start, end, accumulator)) = open.remove(timer.time) {
            self.report.close(Span { start, end }, &accumulator, &open.events, ctx)?;
            open.events.drop_before(end);
        }
        Ok(())
    }
}
