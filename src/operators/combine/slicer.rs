//! Which of a key's events may be folded together: any, or those of one slice of time.

use forebay_value::Time;

use crate::operators::window::grid::{Grid, Span};
use crate::runtime::round::Round;

pub enum Slicer {
    Whole,
    Panes {
        grid: Grid,
        /// The pane of the last event.
        last: Span,
        /// No worker's step has passed this, so an event from here on is not late.
        floor: Time,
    },
}

impl Slicer {
    pub fn panes(grid: Grid) -> Self {
        Self::Panes { grid, last: Span { start: Time::MIN, end: Time::MIN }, floor: Time::MIN }
    }

    /// The start of the event's slice. An event with none goes to its key's owner as it is.
    #[inline]
    pub(super) fn slice(&mut self, time: Time) -> Option<Time> {
        let Self::Panes { grid, last, floor } = self else { return Some(Time::MIN) };
        if !last.contains(time) {
            *last = grid.cover(time).ok()??.whole_pane();
        }
        (time >= *floor).then_some(last.start)
    }

    /// At the finish, a step's time runs ahead of its input's watermark.
    pub(super) fn may_combine(&self, round: &Round<'_>) -> bool {
        matches!(self, Self::Whole) || !round.finishing
    }

    pub(super) fn pass(&mut self, watermark: Time) {
        if let Self::Panes { floor, .. } = self {
            *floor = watermark.max(*floor);
        }
    }
}
