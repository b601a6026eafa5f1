//! Windows that report more than once: early by the clock, and again for each late event.
//!
//! A late event arrives dated at the mark that it missed, and the step then runs in time order. So
//! the data alone decides whether it meets an open window, corrects a closed one or is too late.

use std::ops::Bound;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::grid::{Grid, INSTANT, Span, checked_length, checked_time};
use super::late::{on_time, set_aside};
use super::layout::Layout;
use super::report::{Accumulator, Events, Report};
use super::{Revision, Timing};
use crate::aggregate::Aggregate;
use crate::{Context, Data, Error, Handler, MapState, Result, State, Time, Timer, WorkerInfo};

const EARLY: &str = "early";

pub type TimeOf<T> = Box<dyn FnMut(&T) -> Time>;

pub struct Revising<T> {
    pub early_every: Option<Duration>,
    pub lateness: Duration,
    /// Set if late events are allowed.
    pub time_of: Option<TimeOf<T>>,
}

pub struct Revised<T, R> {
    pub layout: Layout,
    pub rules: Revising<T>,
    pub report: R,
}

crate::state! {
    pub struct Ledger<A: Data, E: State> {
        /// By their ends.
        windows: MapState<Time, Entry>,
        /// By their starts. A session is one pane.
        parts: MapState<Time, A>,
        /// The panes that have changed since the last early results.
        changed: MapState<Time, ()>,
        events: E,
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Entry {
    start: Time,
    /// Of the last revision, or 0.
    version: u64,
    closed: bool,
}

type Books<K, T, R> = Ledger<Accumulator<K, T, R>, <R as Report<K, T>>::Events>;
type Ctx<'a, K, T, R> = Context<'a, K, Revision<K, <R as Report<K, T>>::Value>>;

impl<A: Data, E: State> Ledger<A, E> {
    fn ending_after(&self, time: Time) -> impl Iterator<Item = (Time, Entry)> {
        self.windows.range((Bound::Excluded(time), Bound::Unbounded))
    }

    /// Enters a window if it is new, with its timers to close and to go.
    fn open<K, O>(&mut self, span: Span, lateness: Duration, ctx: &mut Context<'_, K, O>) {
        if self.windows.contains(&span.end) {
            return;
        }
        let closed = span.end <= ctx.time();
        self.windows.insert(&span.end, Entry { start: span.start, version: 0, closed });
        if !closed {
            ctx.set_timer(span.end);
        }
        ctx.set_timer(span.end + lateness);
    }

    /// Opens the session that has `alone` and all that it overlaps, and deletes those.
    fn join_sessions<K: Data, T, V>(
        &mut self,
        alone: Span,
        (aggregate, lateness): (&impl Aggregate<T, Accumulator = A>, Duration),
        ctx: &mut Context<'_, K, Revision<K, V>>,
    ) -> Result<Span> {
        let near = self.ending_after(alone.start);
        let old: Vec<_> = near.take_while(|(_, entry)| entry.start < alone.end).collect();
        let spans = old.iter().map(|(end, entry)| Span { start: entry.start, end: *end });
        let session = spans.clone().fold(alone, Span::joined);
        if spans.eq([session]) {
            return Ok(session);
        }
        let mut merged = None;
        for (end, Entry { start, version, closed }) in old {
            self.windows.remove(&end);
            self.changed.remove(&start);
            match (&mut merged, self.parts.remove(&start)) {
                (Some(merged), Some(part)) => aggregate.merge(merged, &part)?,
                (_, part) => merged = merged.or(part),
            }
            // One session may close just as another goes, and they then share a timer.
            for due in [end, end + lateness] {
                if !self.windows.contains(&due) && !self.windows.contains(&(due - lateness)) {
                    ctx.cancel_timer(due);
                }
            }
            if version > 0 {
                let timing = if closed { Timing::Late } else { Timing::Early };
                let (key, version) = (ctx.key().clone(), version + 1);
                ctx.emit(Revision { key, start, end, version, timing, value: None });
            }
        }
        if let Some(merged) = merged {
            self.parts.insert(&session.start, merged);
        }
        self.open(session, lateness, ctx);
        Ok(session)
    }
}

impl<T: Data, R> Revised<T, R> {
    fn revise<K: Data>(
        &mut self,
        end: Time,
        timing: Timing,
        books: &mut Books<K, T, R>,
        ctx: &mut Ctx<'_, K, T, R>,
    ) -> Result<()>
    where
        R: Report<K, T>,
    {
        let Some(entry) = books.windows.get_mut(&end) else { return Ok(()) };
        entry.closed = timing != Timing::Early;
        let start = entry.start;
        let window = ctx.attempt(|| {
            let mut whole = self.report.aggregate().empty();
            for (_, part) in books.parts.range(start..end) {
                self.report.aggregate().merge(&mut whole, &part)?;
            }
            self.report.window(ctx.key().clone(), Span { start, end }, &whole, &books.events)
        })?;
        if let Some(window) = window {
            entry.version += 1;
            let time = if timing == Timing::OnTime { end - INSTANT } else { ctx.time() };
            let (key, version, value) = (window.key, entry.version, Some(window.value));
            ctx.emit_at(time, Revision { key, start, end, version, timing, value });
        }
        Ok(())
    }

    fn report_early<K: Data>(
        &mut self,
        books: &mut Books<K, T, R>,
        ctx: &mut Ctx<'_, K, T, R>,
    ) -> Result<()>
    where
        R: Report<K, T>,
    {
        let mut done = Time::MIN;
        while let Some((pane, ())) = { books.changed.iter().next() } {
            books.changed.remove(&pane);
            while let Some((end, entry)) = { books.ending_after(done.max(pane)).next() }
                && entry.start <= pane
            {
                done = end;
                if !entry.closed {
                    self.revise(end, Timing::Early, books, ctx)?;
                }
            }
        }
        Ok(())
    }
}

fn open_on_grid<K, A: Data, E: State, O>(
    (grid, lateness): (&Grid, Duration),
    time: Time,
    books: &mut Ledger<A, E>,
    ctx: &mut Context<'_, K, O>,
) -> Result<Option<Time>> {
    let Some(cover) = grid.cover(time)? else { return Ok(None) };
    if !books.parts.contains(&cover.pane) {
        cover.windows().for_each(|span| books.open(span, lateness, ctx));
    }
    Ok(Some(cover.pane))
}

impl<K: Data, T: Data, R: Report<K, T>> Handler<K, T> for Revised<T, R> {
    type State = Books<K, T, R>;
    type Output = Revision<K, R::Value>;

    const IS_TIMER_DRIVEN: bool = true;

    fn open(&mut self, _: &WorkerInfo) -> Result<()> {
        if matches!(self.layout, Layout::Count(_)) {
            return Err(Error::usage(
                "count windows have no early results and no allowed lateness. Use windows of time",
            ));
        }
        if !self.rules.lateness.is_zero() {
            checked_length("an allowed lateness", self.rules.lateness)?;
        }
        Ok(())
    }

    fn on_event(
        &mut self,
        event: T,
        books: &mut Self::State,
        ctx: &mut Ctx<K, T, R>,
    ) -> Result<()> {
        let (Some(event), now) = (on_time(event, ctx), ctx.time()) else { return Ok(()) };
        let time = self.rules.time_of.as_mut().map_or(now, |time_of| time_of(&event));
        let (aggregate, lateness) = (self.report.aggregate(), self.rules.lateness);
        // Within this bound, every window that the event belongs to or bridges is still kept.
        if time < now - lateness {
            set_aside(event, time, now - lateness, ctx);
            return Ok(());
        }
        let was_unchanged = books.changed.is_empty();
        let pane = match &self.layout {
            Layout::Grid(grid) => open_on_grid((grid, lateness), time, books, ctx)?,
            Layout::Sessions(gap) => {
                let alone = Span { start: checked_time(time)?, end: time + *gap };
                Some(books.join_sessions(alone, (aggregate, lateness), ctx)?.start)
            }
            Layout::Count(_) => None,
        };
        let Some(pane) = pane else { return Ok(()) };
        aggregate.add(books.parts.or_insert_with(&pane, || aggregate.empty()), &event)?;
        books.events.keep(time, ctx.id(), event);

        if let Some(period) = self.rules.early_every {
            books.changed.insert(&pane, ());
            if was_unchanged {
                ctx.set_clock_timer(EARLY, ctx.clock() + period);
            }
        }
        let mut done = time;
        while time < now
            && let Some((end, entry)) = { books.ending_after(done).next() }
            && entry.closed
            && entry.start <= time
        {
            done = end;
            self.revise(end, Timing::Late, books, ctx)?;
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer,
        books: &mut Self::State,
        ctx: &mut Ctx<K, T, R>,
    ) -> Result<()> {
        if timer.by_clock {
            return self.report_early(books, ctx);
        }
        if books.windows.get(&timer.time).is_some_and(|entry| !entry.closed) {
            self.revise(timer.time, Timing::OnTime, books, ctx)?;
        }
        if books.windows.remove(&(timer.time - self.rules.lateness)).is_some() {
            let needed = books.windows.iter().next().map_or(Time::MAX, |(_, entry)| entry.start);
            books.parts.clear_before(&needed);
            books.changed.clear_before(&needed);
            books.events.drop_before(needed);
            if books.changed.is_empty() {
                ctx.cancel_clock_timer(EARLY);
            }
        }
        Ok(())
    }
}
