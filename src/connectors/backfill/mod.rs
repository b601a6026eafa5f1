//! Two sources as one: the history first, and then the source that goes on from it.

mod chain;

use forebay_value::{Time, TimeReading};

use super::feed::{BoxedFeed, Readable};
use crate::{Data, Error, Result, Settings};
use chain::Chain;

/// Set in the numbers of the history's partitions.
pub(crate) const HISTORY: u32 = 1 << 31;

/// Reads one source to its end, and then another, with no gap, no overlap and no early firing.
///
/// Once the job has switched, the history is never opened again. See `docs/connectors.md`.
#[must_use]
pub struct Backfill<T> {
    history: BoxedFeed<T>,
    live: BoxedFeed<T>,
    until: Option<Time>,
    ceiling: Option<Time>,
}

/// Where the history ends and the live source begins.
#[derive(Clone, Copy)]
pub(crate) struct Seam {
    /// The event time from which the live source's events count, and the history's do not.
    pub at: Option<Time>,
    /// How far the watermark may go while the history is read.
    ceiling: Time,
}

impl Seam {
    /// Whether an event of this partition is on the side of the seam that its source gives.
    #[inline]
    pub fn admits(&self, partition: u32, time: Time) -> bool {
        self.at.is_none_or(|seam| (time < seam) == (partition & HISTORY != 0))
    }
}

impl<T: Data> Backfill<T> {
    /// Takes all of `history`, and then all of `live`, which must start where the history ends,
    /// such as at stated offsets.
    ///
    /// Nothing tells how old the live source's first events are, so the watermark waits for them,
    /// unless [`until`](Self::until) or [`watermark_up_to`](Self::watermark_up_to) lets it move.
    pub fn new(history: impl Readable<T>, live: impl Readable<T>) -> Self {
        Self { history: history.into_feed(), live: live.into_feed(), until: None, ceiling: None }
    }

    /// Takes the events before `time` from the history, and those from `time` on from the live source.
    ///
    /// The time is event time, so the sources may overlap. Their other events count as filtered.
    pub fn until(self, time: Time) -> Self {
        Self { until: Some(time), ..self }
    }

    /// Lets the watermark go up to `time` while the history is read, so that older windows close as
    /// it goes. The live source's events before `time` may then be late.
    pub fn watermark_up_to(self, time: Time) -> Self {
        Self { ceiling: Some(time), ..self }
    }
}

impl<T: Data> Readable<T> for Backfill<T> {
    fn into_feed(self) -> BoxedFeed<T> {
        Seam::new(self.until, self.ceiling).join(self.history, self.live)
    }
}

impl Seam {
    fn new(at: Option<Time>, ceiling: Option<Time>) -> Self {
        Self { at, ceiling: at.into_iter().chain(ceiling).min().unwrap_or(Time::MIN) }
    }

    /// As `--backfill-until` and `--backfill-watermark` state it.
    pub fn from_flags(settings: &Settings) -> Result<Self> {
        let reading =
            TimeReading::new(None, settings.reading.zone.as_deref()).map_err(Error::usage)?;
        let time = |flag: &str, text: &Option<String>| {
            let time = text.as_deref().map(|text| reading.parse(text)).transpose();
            time.map_err(|error| Error::usage(format_args!("{flag}: {error}")))
        };
        let at = time("--backfill-until", &settings.backfill.until)?;
        let ceiling = time("--backfill-watermark", &settings.backfill.watermark)?;
        Ok(Self::new(at, ceiling))
    }

    pub fn join<T: Data>(self, history: BoxedFeed<T>, live: BoxedFeed<T>) -> BoxedFeed<T> {
        BoxedFeed(Box::new(Chain::new(history.0, live.0, self)))
    }
}
