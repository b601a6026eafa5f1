//! Joins of events that share a window.

use std::ops::RangeInclusive;

use super::pairing::{Pair, Pairing, Rule};
use crate::window::grid::{Cover, Grid, INSTANT};
use crate::window::{Window, Windows};
use crate::{Context, Data, Error, KeyedStream, Result, Stream, Time};

impl<K: Data, L: Data> KeyedStream<K, L> {
    /// Pairs each event with every right event of its key, once for each window that has both. A
    /// pair is emitted at once, dated at its later side.
    ///
    /// The windows are tumbling, sliding or of the calendar. For sessions and counts, use
    /// [`connect`](Self::connect) and [`window`](Self::window).
    pub fn window_join<R: Data>(
        self,
        name: &str,
        right: KeyedStream<K, R>,
        windows: Windows,
    ) -> Stream<Window<K, (L, R)>> {
        let both = self.beside(name, right).state_depends_on(format!("a join in {windows}"));
        both.process(name, Pairing(Shared(windows.into_grid())))
    }
}

struct Shared(Option<Grid>);

impl Shared {
    fn grid(&self) -> Result<&Grid> {
        self.0.as_ref().ok_or_else(|| {
            Error::usage(
                "window_join needs windows whose bounds are known in advance. \
                 For sessions and counts, use connect, window and process",
            )
        })
    }
}

impl<K: Data, L: Data, R: Data> Rule<K, L, R> for Shared {
    type Output = Window<K, (L, R)>;

    fn check(&self) -> Result<()> {
        self.grid().map(drop)
    }

    fn partners(&self, _: bool, time: Time) -> Result<Option<RangeInclusive<Time>>> {
        Ok(self.grid()?.cover(time)?.map(|cover| cover.first.start..=cover.last.end - INSTANT))
    }

    fn pair(&self, pair: Pair<'_, L, R>, ctx: &mut Context<'_, K, Self::Output>) -> Result<()> {
        let (left, right) = pair.times;
        let of_later = self.grid()?.cover(left.max(right))?.into_iter().flat_map(Cover::windows);
        for (number, span) in (0..).zip(of_later.take_while(|span| span.start <= left.min(right))) {
            let value = (pair.events.0.clone(), pair.events.1.clone());
            pair.emit(number, Window::new(ctx.key().clone(), span, value), ctx);
        }
        Ok(())
    }
}
