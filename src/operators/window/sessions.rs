//! Sessions. Each event is a session of one gap, which swallows those that it overlaps.
//!
//! A session's timer is not moved as it grows. It fires too soon, and is then set again.

use std::ops::Bound;
use std::time::Duration;

use super::Window;
use super::combined::Opens;
use super::grid::{Span, checked_time};
use super::late::on_time;
use super::report::{Accumulator, Ctx, Events, Report};
use crate::aggregate::Aggregate;
use crate::{Data, Handler, MapState, Result, State, Time, Timer};

/// Marks the end of the key's last session, as the finish fires no timer beyond those that are pending.
const LAST: &str = "last";

pub struct Sessions<R> {
    pub gap: Duration,
    pub report: R,
}

crate::state! {
    pub struct OpenSessions<A: Data, E: State> {
        /// Each session's end, by its start.
        spans: MapState<Time, Time>,
        accumulators: MapState<Time, A>,
        events: E,
    }
}

impl<A: Data, E: State> OpenSessions<A, E> {
    /// The session that `time` is in, and the first that starts after it.
    #[inline]
    fn around(&self, time: Time) -> (Option<Span>, Option<Span>) {
        let span = |(start, end)| Span { start, end };
        let (before, after) = if self.spans.len() <= 1 {
            let only = self.spans.iter().next().map(span);
            if only.is_some_and(|only| only.start > time) { (None, only) } else { (only, None) }
        } else {
            let after = self.spans.range((Bound::Excluded(time), Bound::Unbounded)).next();
            (self.spans.range(..=time).next_back().map(span), after.map(span))
        };
        (before.filter(|before| before.end > time), after)
    }
}

impl<K: Data, T: Data, R: Report<K, T>> Opens<K, T, R> for Sessions<R> {
    #[inline]
    fn change_at(
        &self,
        time: Time,
        open: &mut Self::State,
        ctx: &mut Ctx<K, T, R>,
        change: impl FnOnce(&R::Aggregate, &mut Accumulator<K, T, R>) -> Result<()>,
    ) -> Result<bool> {
        let (time, aggregate) = (checked_time(time)?, self.report.aggregate());
        let (before, after) = open.around(time);
        let alone = Span { start: time, end: time + self.gap };
        let mut session = before.map_or(alone, |before| before.joined(alone));

        change(aggregate, open.accumulators.or_insert_with(&session.start, || aggregate.empty()))?;
        match after {
            Some(after) if after.start < session.end => {
                session.end = after.end;
                open.spans.remove(&after.start);
                if let Some(swallowed) = open.accumulators.remove(&after.start)
                    && let Some(accumulator) = open.accumulators.get_mut(&session.start)
                {
                    aggregate.merge(accumulator, &swallowed)?;
                }
            }
            _ if before.is_none() => ctx.set_timer(session.end),
            None if session.end == alone.end => ctx.set_named_timer(LAST, session.end),
            _ => {}
        }
        if before != Some(session) {
            open.spans.insert(&session.start, session.end);
        }
        Ok(true)
    }

    /// A pane is one gap long, so this time is in the same session.
    fn stretch_to(&self, time: Time, open: &mut Self::State, ctx: &mut Ctx<K, T, R>) -> Result<()> {
        self.change_at(time, open, ctx, |_, _| Ok(())).map(drop)
    }
}

impl<K: Data, T: Data, R: Report<K, T>> Handler<K, T> for Sessions<R> {
    type State = OpenSessions<Accumulator<K, T, R>, R::Events>;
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
        let first = open.spans.iter().next().filter(|_| timer.name.is_none());
        let Some((start, end)) = first else { return Ok(()) };
        if end > timer.time {
            ctx.set_timer(end);
        } else if let Some(accumulator) = open.accumulators.remove(&start) {
            open.spans.remove(&start);
            self.report.close(Span { start, end }, &accumulator, &open.events, ctx)?;
            open.events.drop_before(end);
        }
        Ok(())
    }
}
