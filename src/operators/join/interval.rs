//! Joins of events that are near each other in time.

use std::ops::RangeInclusive;
use std::time::Duration;

use forebay_value::format_duration;

use super::Side;
use super::pairing::{Pair, Pairing, Rule};
use crate::window::grid::INSTANT;
use crate::{Context, Data, Error, KeyedStream, Result, Stream, Time, ticks};

/// Where a right event's time may be, seen from a left event's. Both bounds are included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interval {
    /// The least and the most that the right is later, in microseconds.
    least: i64,
    most: i64,
}

fn micros(duration: Duration) -> i64 {
    duration.as_micros().try_into().unwrap_or(i64::MAX)
}

impl Interval {
    /// The right event is this long after the left one.
    pub fn after(range: RangeInclusive<Duration>) -> Self {
        Self { least: micros(*range.start()), most: micros(*range.end()) }
    }

    /// The right event is this long before the left one.
    pub fn before(range: RangeInclusive<Duration>) -> Self {
        Self::after(range).mirrored()
    }

    /// The right event is at most `before` earlier than the left one, and at most `after` later.
    pub fn around(before: Duration, after: Duration) -> Self {
        Self { least: -micros(before), most: micros(after) }
    }

    fn mirrored(self) -> Self {
        Self { least: -self.most, most: -self.least }
    }

    /// How long after its own time a left event is known to have no partner.
    fn wait(self) -> Duration {
        ticks(self.most.max(0).unsigned_abs()) + INSTANT
    }
}

impl<K: Data, L: Data> KeyedStream<K, L> {
    /// Pairs each event with every right event of its key within the interval. A pair is dated at
    /// its later side.
    pub fn interval_join<R: Data>(
        self,
        name: &str,
        right: KeyedStream<K, R>,
        interval: Interval,
    ) -> Stream<(L, R)> {
        let rule = Within { interval, both: |left, right| (left, right), left: None, right: None };
        rule.step(name, "an inner", self.beside(name, right))
    }

    /// As [`interval_join`](Self::interval_join). A left event with no partner is also emitted, at
    /// its own time, once the watermark has passed its interval.
    pub fn left_interval_join<R: Data>(
        self,
        name: &str,
        right: KeyedStream<K, R>,
        interval: Interval,
    ) -> Stream<(L, Option<R>)> {
        let rule = Within {
            interval,
            both: |left, right| (left, Some(right)),
            left: Some(|left| (left, None)),
            right: None,
        };
        rule.step(name, "a left", self.beside(name, right).output_lag(interval.wait()))
    }

    /// As [`left_interval_join`](Self::left_interval_join), for the events of both sides.
    pub fn full_interval_join<R: Data>(
        self,
        name: &str,
        right: KeyedStream<K, R>,
        interval: Interval,
    ) -> Stream<(Option<L>, Option<R>)> {
        let rule = Within {
            interval,
            both: |left, right| (Some(left), Some(right)),
            left: Some(|left| (Some(left), None)),
            right: Some(|right| (None, Some(right))),
        };
        let lag = interval.wait().max(interval.mirrored().wait());
        rule.step(name, "a full", self.beside(name, right).output_lag(lag))
    }
}

/// An interval, and how to make the row of a pair or of either side alone.
struct Within<L, R, O> {
    interval: Interval,
    both: fn(L, R) -> O,
    left: Option<fn(L) -> O>,
    right: Option<fn(R) -> O>,
}

impl<L: Data, R: Data, O: Data> Within<L, R, O> {
    fn step<K: Data>(self, name: &str, kind: &str, both: KeyedStream<K, Side<L, R>>) -> Stream<O> {
        let [least, most] = [self.interval.least, self.interval.most].map(|micros| {
            let sign = if micros < 0 { "-" } else { "" };
            format!("{sign}{}", format_duration(ticks(micros.unsigned_abs())))
        });
        both.state_depends_on(format!("{kind} join from {least} to {most}"))
            .process(name, Pairing(self))
    }
}

impl<K, L: Data, R: Data, O: Data> Rule<K, L, R> for Within<L, R, O> {
    type Output = O;

    fn check(&self) -> Result<()> {
        if self.interval.least > self.interval.most {
            return Err(Error::usage(
                "the join's interval is empty. Put the shorter duration first",
            ));
        }
        Ok(())
    }

    #[inline]
    fn partners(&self, left: bool, time: Time) -> Result<Option<RangeInclusive<Time>>> {
        let Interval { least, most } = if left { self.interval } else { self.interval.mirrored() };
        let moved = |by| Time::from_micros(time.micros().saturating_add(by));
        Ok(Some(moved(least)..=moved(most)))
    }

    #[inline]
    fn pair(&self, pair: Pair<'_, L, R>, ctx: &mut Context<'_, K, O>) -> Result<()> {
        pair.emit(0, (self.both)(pair.events.0.clone(), pair.events.1.clone()), ctx);
        Ok(())
    }

    fn reports_alone(&self, left: bool) -> bool {
        if left { self.left.is_some() } else { self.right.is_some() }
    }

    fn alone(&self, event: Side<L, R>) -> Option<O> {
        match event {
            Side::Left(left) => self.left.map(|row| row(left)),
            Side::Right(right) => self.right.map(|row| row(right)),
        }
    }
}
