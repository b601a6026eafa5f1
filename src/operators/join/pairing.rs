//! Pairs events as they arrive. Whichever of two comes last finds the other, so order is no matter.
//!
//! A key's own calls clear its expired events. One timer, at the latest expiry, clears the rest.

use std::ops::RangeInclusive;

use super::Side;
use super::pool::{Pool, Waiting};
use crate::window::grid::{INSTANT, checked_time};
use crate::window::late::on_time;
use crate::{Context, Data, Handler, Id, Result, Time, Timer, WorkerInfo};

const DRAIN: &str = "drain";

pub struct Pair<'a, L, R> {
    pub events: (&'a L, &'a R),
    pub times: (Time, Time),
    pub ids: (Id, Id),
}

impl<L, R> Pair<'_, L, R> {
    pub fn emit<K, O>(&self, number: u64, value: O, ctx: &mut Context<'_, K, O>) {
        ctx.emit_joined(self.times.0.max(self.times.1), self.ids, number, value);
    }
}

/// Which events belong together, and what they give.
pub trait Rule<K, L, R>: 'static {
    type Output: Data;

    fn check(&self) -> Result<()>;

    /// The times of an event's partners, if it can have any.
    fn partners(&self, left: bool, time: Time) -> Result<Option<RangeInclusive<Time>>>;

    fn pair(&self, pair: Pair<'_, L, R>, ctx: &mut Context<'_, K, Self::Output>) -> Result<()>;

    /// Whether this side's events are reported when they have no partner.
    fn reports_alone(&self, _left: bool) -> bool {
        false
    }

    fn alone(&self, _event: Side<L, R>) -> Option<Self::Output> {
        None
    }
}

pub struct Pairing<J>(pub J);

impl<J> Pairing<J> {
    fn expire<K, L: Data, R: Data>(
        &self,
        time: Time,
        pool: &mut Pool<L, R>,
        ctx: &mut Context<'_, K, J::Output>,
    ) where
        J: Rule<K, L, R>,
    {
        pool.expire(time, |Waiting { time, id, alone, event, .. }| {
            if alone && let Some(row) = self.0.alone(event) {
                ctx.emit_joined(time, (id, id), 0, row);
            }
        });
    }
}

impl<K: Data, L: Data, R: Data, J: Rule<K, L, R>> Handler<K, Side<L, R>> for Pairing<J> {
    type State = Pool<L, R>;
    type Output = J::Output;

    const IS_TIMER_DRIVEN: bool = true;

    fn open(&mut self, _: &WorkerInfo) -> Result<()> {
        self.0.check()
    }

    fn on_event(
        &mut self,
        event: Side<L, R>,
        pool: &mut Pool<L, R>,
        ctx: &mut Context<'_, K, J::Output>,
    ) -> Result<()> {
        let Some(event) = on_time(event, ctx) else { return Ok(()) };
        let (time, id, left) = (checked_time(ctx.time())?, ctx.id(), event.is_left());
        let Some(partners) = self.0.partners(left, time)? else { return Ok(()) };
        // A timer at the watermark itself may be still to fire.
        self.expire(ctx.watermark() - INSTANT, pool, ctx);

        let mut alone = self.0.reports_alone(left);
        pool.meet(!left, &partners, |other| {
            alone = false;
            let pair = match (&event, &other.event) {
                (Side::Left(left), Side::Right(right)) => {
                    Pair { events: (left, right), times: (time, other.time), ids: (id, other.id) }
                }
                (Side::Right(right), Side::Left(left)) => {
                    Pair { events: (left, right), times: (other.time, time), ids: (other.id, id) }
                }
                _ => return Ok(()),
            };
            self.0.pair(pair, ctx)
        })?;

        let expiry = time.max(*partners.end()) + INSTANT;
        if alone {
            ctx.set_timer(expiry);
        }
        if pool.add(Waiting { time, id, expiry, alone, event }) {
            ctx.set_named_timer(DRAIN, expiry);
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer<'_>,
        pool: &mut Pool<L, R>,
        ctx: &mut Context<'_, K, J::Output>,
    ) -> Result<()> {
        self.expire(timer.time, pool, ctx);
        Ok(())
    }
}
