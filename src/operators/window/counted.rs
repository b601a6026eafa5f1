//! Windows of so many events. The step runs in time order, or the batching would decide which.

use serde::{Deserialize, Serialize};

use super::Window;
use super::grid::{INSTANT, Span, checked_time};
use super::late::on_time;
use super::report::{Accumulator, Ctx, Events, Report};
use crate::aggregate::Aggregate;
use crate::{Data, Handler, Result, State, ValueState};

pub struct Counted<R> {
    pub size: u64,
    pub report: R,
}

crate::state! {
    pub struct OpenRun<A: Data, E: State> {
        run: ValueState<Run<A>>,
        events: E,
    }
}

#[derive(Clone, Serialize, Deserialize)]
struct Run<A> {
    span: Span,
    count: u64,
    accumulator: A,
}

impl<K: Data, T: Data, R: Report<K, T>> Handler<K, T> for Counted<R> {
    type State = OpenRun<Accumulator<K, T, R>, R::Events>;
    type Output = Window<K, R::Value>;

    fn on_event(&mut self, event: T, open: &mut Self::State, ctx: &mut Ctx<K, T, R>) -> Result<()> {
        let Some(event) = on_time(event, ctx) else { return Ok(()) };
        let (time, aggregate) = (checked_time(ctx.time())?, self.report.aggregate());
        let span = Span { start: time, end: time + INSTANT };
        let run =
            open.run.or_insert_with(|| Run { span, count: 0, accumulator: aggregate.empty() });
        aggregate.add(&mut run.accumulator, &event)?;
        (run.span.end, run.count) = (span.end, run.count + 1);
        open.events.keep(time, ctx.id(), event);
        if run.count >= self.size { self.on_visit(open, ctx) } else { Ok(()) }
    }

    fn on_visit(&mut self, open: &mut Self::State, ctx: &mut Ctx<K, T, R>) -> Result<()> {
        if let Some(Run { span, accumulator, .. }) = open.run.take() {
            // A run that the finish cuts short is dated at the finish.
            let time = ctx.time().max(span.end - INSTANT);
            self.report.close_at(time, span, &accumulator, &open.events, ctx)?;
            open.events.drop_before(span.end);
        }
        Ok(())
    }
}
