//! Joins each event to the latest that was known at its time.
//!
//! Both sides wait in time order. Once the watermark has passed a left event, no better partner can
//! come. Once it has passed a right event, those before it are of no more use.

use std::time::Duration;

use forebay_value::format_duration;

use super::Side;
use crate::window::grid::{INSTANT, checked_time};
use crate::window::late::on_time;
use crate::{Context, Data, Handler, Id, KeyedStream, MapState, Result, Stream, Time, Timer};

/// The timer at which the key's latest right event gets too old.
const DRAIN: &str = "drain";

impl<K: Data, L: Data> KeyedStream<K, L> {
    /// Gives each event the latest right event of its key that is at or before its time, and less
    /// than `tolerance` before, if there is one. Of several at one time, that is the last by id.
    ///
    /// With `Duration::MAX`, a key's latest right event is kept until the job finishes.
    pub fn as_of_join<R: Data>(
        self,
        name: &str,
        right: KeyedStream<K, R>,
        tolerance: Duration,
    ) -> Stream<(L, Option<R>)> {
        let setting = format!("an as-of join within {}", format_duration(tolerance));
        self.beside(name, right)
            .state_depends_on(setting)
            .output_lag(INSTANT)
            .process(name, AsOf { tolerance })
    }
}

struct AsOf {
    tolerance: Duration,
}

crate::state! {
    struct Sides<L: Data, R: Data> {
        left: MapState<(Time, Id), L>,
        right: MapState<(Time, Id), R>,
    }
}

fn first_at(time: Time) -> (Time, Id) {
    (time, Id::default())
}

impl<K: Data, L: Data, R: Data> Handler<K, Side<L, R>> for AsOf {
    type State = Sides<L, R>;
    type Output = (L, Option<R>);

    const IS_TIMER_DRIVEN: bool = true;

    fn on_event(
        &mut self,
        event: Side<L, R>,
        sides: &mut Sides<L, R>,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        let Some(event) = on_time(event, ctx) else { return Ok(()) };
        let (time, id) = (checked_time(ctx.time())?, ctx.id());
        ctx.set_timer(time + INSTANT);
        match event {
            Side::Left(left) => drop(sides.left.insert(&(time, id), left)),
            Side::Right(right) => {
                if sides.right.range(first_at(time)..).next().is_none() {
                    ctx.set_named_timer(DRAIN, time + self.tolerance.max(INSTANT));
                }
                sides.right.insert(&(time, id), right);
            }
        }
        Ok(())
    }

    fn on_timer(
        &mut self,
        timer: Timer<'_>,
        sides: &mut Sides<L, R>,
        ctx: &mut Context<'_, K, Self::Output>,
    ) -> Result<()> {
        // Earlier times had timers of their own, so all these left events are one instant old.
        let (passed, time) = (first_at(timer.time), timer.time - INSTANT);
        let latest = sides.right.range(..passed).next_back();
        let partner = latest.as_ref().filter(|((right, _), _)| time.since(*right) < self.tolerance);
        while let Some((key @ (_, id), left)) = { sides.left.range(..passed).next() } {
            sides.left.remove(&key);
            ctx.emit_joined(time, (id, id), 0, (left, partner.map(|(_, right)| right.clone())));
        }
        let useful = latest.filter(|((right, _), _)| *right + self.tolerance > timer.time);
        let kept_from = useful.map_or(passed, |(key, _)| key);
        sides.right.clear_before(&kept_from);
        Ok(())
    }
}
