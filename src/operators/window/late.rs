//! Events that come too late for a window or a join.

use crate::event::{Event, Stamp};
use crate::{Context, Data, Time};

/// Gives the event back, unless it is behind the step's watermark: its window may have closed, or
/// its partner gone. Only the late stream of a source has such events.
#[inline]
pub fn on_time<K, T: Data, O>(event: T, ctx: &Context<'_, K, O>) -> Option<T> {
    if ctx.time() >= ctx.watermark() {
        return Some(event);
    }
    set_aside(event, ctx.time(), ctx.watermark(), ctx);
    None
}

#[cold]
pub fn set_aside<K, T: Data, O>(value: T, time: Time, earliest: Time, ctx: &Context<'_, K, O>) {
    ctx.step.tally.borrow_mut().late += 1;
    ctx.step.set_aside_late(&Event { stamp: Stamp { time, ..ctx.cause }, value }, earliest);
}
