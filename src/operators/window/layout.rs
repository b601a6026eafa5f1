//! The kinds of window.

use std::fmt;
use std::time::Duration;

use forebay_value::format_duration;

use super::calendar::{Calendar, Unit};
use super::grid::{Fixed, Grid, checked_length};
use crate::{Error, Result, ticks};

/// How a key's events are divided into windows.
#[derive(Clone, Debug)]
pub struct Windows(pub(super) Layout);

#[derive(Clone, Debug)]
pub(super) enum Layout {
    Grid(Grid),
    Sessions(Duration),
    Count(u64),
}

impl Layout {
    /// A grid whose panes each hold events of the same windows, if there is one.
    pub fn panes(&self) -> Option<Grid> {
        match self {
            Self::Grid(grid) => Some(grid.clone()),
            Self::Sessions(gap) => {
                let length = i64::try_from(gap.as_micros()).ok()?;
                Some(Grid::Fixed(Fixed { length, slide: length }))
            }
            Self::Count(_) => None,
        }
    }
}

impl Windows {
    /// Windows of one length, back to back, aligned to 1970.
    pub fn tumbling(length: Duration) -> Result<Self> {
        Self::sliding(length, length)
    }

    /// Windows of one length, one starting every `slide`, aligned to 1970.
    ///
    /// If the slide is the longer, an event between two windows is in none.
    pub fn sliding(length: Duration, slide: Duration) -> Result<Self> {
        let length = checked_length("a window's length", length)?;
        let slide = checked_length("a window's slide", slide)?;
        Ok(Self(Layout::Grid(Grid::Fixed(Fixed { length, slide }))))
    }

    /// Runs of events less than `gap` apart. A session ends one gap after its last event.
    pub fn sessions(gap: Duration) -> Result<Self> {
        checked_length("a session's gap", gap)?;
        Ok(Self(Layout::Sessions(gap)))
    }

    /// Runs of this many events, in time order. A key's last run is reported when the job
    /// finishes, however short. A run ends one microsecond after its last event.
    pub fn count(events: u64) -> Result<Self> {
        match events {
            0 => Err(Error::usage("a count window of 0 events would never close. Give 1 or more")),
            _ => Ok(Self(Layout::Count(events))),
        }
    }

    /// Local days in a time zone, such as `Europe/Berlin`.
    pub fn days(zone: &str) -> Result<Self> {
        Self::calendar(Unit::Day, zone)
    }

    /// Local weeks in a time zone, from Monday.
    pub fn weeks(zone: &str) -> Result<Self> {
        Self::calendar(Unit::Week, zone)
    }

    /// Local months in a time zone.
    pub fn months(zone: &str) -> Result<Self> {
        Self::calendar(Unit::Month, zone)
    }

    fn calendar(unit: Unit, zone: &str) -> Result<Self> {
        Ok(Self(Layout::Grid(Grid::Calendar(Calendar::new(unit, zone)?))))
    }

    /// `None` if the windows' bounds depend on the events.
    pub(in crate::operators) fn into_grid(self) -> Option<Grid> {
        match self.0 {
            Layout::Grid(grid) => Some(grid),
            Layout::Sessions(_) | Layout::Count(_) => None,
        }
    }
}

// This text is stored with a step's state, so it must not change.
impl fmt::Display for Windows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Layout::Grid(Grid::Fixed(Fixed { length, slide })) => {
                let [length, slide] =
                    [length, slide].map(|micros| format_duration(ticks(micros.unsigned_abs())));
                write!(f, "windows of {length} every {slide}")
            }
            Layout::Grid(Grid::Calendar(calendar)) => calendar.fmt(f),
            Layout::Sessions(gap) => write!(f, "sessions with a gap of {}", format_duration(*gap)),
            Layout::Count(events) => write!(f, "windows of {events} events"),
        }
    }
}
