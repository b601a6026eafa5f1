//! Overlapping windows. An event is added to one pane, and a result takes a few merges on average.
//!
//! Each pane before a split has a suffix: the merge of all panes from it to the split. Panes after
//! the split are merged into a tail as windows reach them. A window is one suffix and the tail.
//! When windows have moved past the split, it jumps to the end of the current one.

use serde::{Deserialize, Serialize};

use super::Window;
use super::combined::Opens;
use super::grid::{Fixed, Span, checked_time};
use super::late::on_time;
use super::report::{Accumulator, Ctx, Events, Report};
use crate::aggregate::Aggregate;
use crate::{Data, Handler, MapState, Result, State, Time, Timer, ValueState};

/// The timer at the end of the key's next window.
const NEXT: &str = "next";
/// Marks the end of its last window, as the finish fires no timer beyond those that are pending.
const LAST: &str = "last";

pub struct Sliding<R> {
    pub fixed: Fixed,
    pub report: R,
}

crate::state! {
    pub struct Panes<A: Data, E: State> {
        /// By their starts.
        panes: MapState<Time, A>,
        /// The times of the two timers.
        ends: ValueState<(Time, Time)>,
        suffixes: MapState<Time, A>,
        tail: ValueState<Tail<A>>,
        events: E,
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Tail<A> {
    split: Time,
    end: Time,
    merged: A,
}

impl<A: Data, E: State> Panes<A, E> {
    /// The merge of a window's panes. After a failure there is no tail, so the next starts afresh.
    fn merge<T>(
        &mut self,
        span: Span,
        aggregate: &impl Aggregate<T, Accumulator = A>,
    ) -> Result<A> {
        let mut tail = match self.tail.take().filter(|tail| span.start < tail.split) {
            Some(tail) => tail,
            None => {
                self.suffixes.clear();
                let mut suffix = aggregate.empty();
                for (start, pane) in self.panes.range(span.start..span.end).rev() {
                    aggregate.merge(&mut suffix, &pane)?;
                    self.suffixes.insert(&start, suffix.clone());
                }
                Tail { split: span.end, end: span.end, merged: aggregate.empty() }
            }
        };
        for (_, pane) in self.panes.range(tail.end..span.end) {
            aggregate.merge(&mut tail.merged, &pane)?;
        }
        let suffix = self.suffixes.range(span.start..).next();
        let mut whole = suffix.map_or_else(|| aggregate.empty(), |(_, suffix)| suffix);
        aggregate.merge(&mut whole, &tail.merged)?;
        self.tail.set(Tail { end: span.end, ..tail });
        Ok(whole)
    }

    /// The same for a window of few panes, where suffixes would cost more than they save.
    fn merge_few<T>(
        &self,
        span: Span,
        aggregate: &impl Aggregate<T, Accumulator = A>,
    ) -> Result<A> {
        let mut whole = aggregate.empty();
        // Those before the window are gone.
        self.panes.try_each_before(&span.end, |pane| aggregate.merge(&mut whole, pane))?;
        Ok(whole)
    }
}

impl<K: Data, T: Data, R: Report<K, T>> Opens<K, T, R> for Sliding<R> {
    #[inline]
    fn change_at(
        &self,
        time: Time,
        state: &mut Self::State,
        ctx: &mut Ctx<K, T, R>,
        change: impl FnOnce(&R::Aggregate, &mut Accumulator<K, T, R>) -> Result<()>,
    ) -> Result<bool> {
        let aggregate = self.report.aggregate();
        let Some(cover) = self.fixed.cover(checked_time(time)?) else { return Ok(false) };
        if let Some(pane) = state.panes.get_mut(&cover.pane) {
            return change(aggregate, pane).map(|()| true);
        }
        let mut pane = aggregate.empty();
        change(aggregate, &mut pane)?;
        state.panes.insert(&cover.pane, pane);
        let (next, last) = state.ends.or_insert_with(|| (Time::MAX, Time::MIN));
        if cover.first.end < *next {
            *next = cover.first.end;
            ctx.set_named_timer(NEXT, *next);
        }
        if cover.last.end > *last {
            *last = cover.last.end;
            ctx.set_named_timer(LAST, *last);
        }
        Ok(true)
    }
}

impl<K: Data, T: Data, R: Report<K, T>> Handler<K, T> for Sliding<R> {
    type State = Panes<Accumulator<K, T, R>, R::Events>;
    type Output = Window<K, R::Value>;

    const IS_TIMER_DRIVEN: bool = true;

    #[inline]
    fn on_event(
        &mut self,
        event: T,
        state: &mut Self::State,
        ctx: &mut Ctx<K, T, R>,
    ) -> Result<()> {
        let (Some(event), time) = (on_time(event, ctx), ctx.time()) else { return Ok(()) };
        if self.change_at(time, state, ctx, |aggregate, total| aggregate.add(total, &event))? {
            state.events.keep(time, ctx.id(), event);
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        state: &mut Self::State,
        ctx: &mut Ctx<K, T, R>,
    ) -> Result<()> {
        if timer.name != Some(NEXT) {
            return Ok(());
        }
        let span = self.fixed.starting(timer.time.micros() - self.fixed.length);
        let whole = ctx.attempt(|| match self.fixed.has_few_panes() {
            true => state.merge_few(span, self.report.aggregate()),
            false => state.merge(span, self.report.aggregate()),
        })?;
        if let Some(whole) = whole {
            self.report.close(span, &whole, &state.events, ctx)?;
        }
        let following = self.fixed.starting(span.start.micros() + self.fixed.slide);
        state.events.drop_before(following.start);
        state.panes.clear_before(&following.start);
        let first_pane = state.panes.first_key();
        match first_pane.and_then(|pane| self.fixed.cover(pane)).zip(state.ends.get_mut()) {
            Some((cover, (next, _))) => {
                *next = following.end.max(cover.first.end);
                ctx.set_named_timer(NEXT, *next);
            }
            None => {
                state.ends.clear();
                state.suffixes.clear();
                state.tail.clear();
            }
        }
        Ok(())
    }
}
