//! How a source's marks move.

use std::time::Duration;

use forebay_value::{Time, minutes};

type CustomRule<T> = Box<dyn FnMut(&T, Time) -> Option<Time>>;

pub(crate) enum Rule<T> {
    Delay(Duration),
    Custom(CustomRule<T>),
}

/// The rule by which events move their partition's mark. A plain `Duration` is a delay.
///
/// An event is late when its time is below its own partition's mark.
pub struct Watermark<T> {
    pub(crate) rule: Rule<T>,
    pub(crate) idle_after: Option<Duration>,
    pub(crate) max_ahead: Duration,
    pub(crate) late_files: Duration,
    pub(crate) keeps_late: bool,
}

impl<T> Watermark<T> {
    /// The mark is the largest event time read, less `delay`. `--delay` overrides it.
    pub fn delay(delay: Duration) -> Self {
        Self::with(Rule::Delay(delay))
    }

    /// `rule` sees each event and its time, and may name a time for the mark to move up to.
    ///
    /// Workers call it on different parts of a partition at once, so it must look at that event alone.
    pub fn rule(rule: impl Fn(&T, Time) -> Option<Time> + 'static) -> Self {
        Self::with(Rule::Custom(Box::new(rule)))
    }

    fn with(rule: Rule<T>) -> Self {
        let (max_ahead, late_files) = (minutes(10), Duration::ZERO);
        Self { rule, idle_after: None, max_ahead, late_files, keeps_late: false }
    }

    /// A partition with no backlog for this long stops holding the watermark. When all partitions
    /// of a live source are idle, the watermark follows the clock, less the delay.
    pub fn idle_after(self, idle: Duration) -> Self {
        Self { idle_after: Some(idle), ..self }
    }

    /// How far ahead of the clock a live source's event may be before it is set aside as rejected.
    /// The default is ten minutes.
    pub fn max_ahead(self, max_ahead: Duration) -> Self {
        Self { max_ahead, ..self }
    }

    /// Keeps the watermark at least this far behind the largest mark, for files that arrive late.
    pub fn late_files(self, late_files: Duration) -> Self {
        Self { late_files, ..self }
    }

    /// A late event is not set aside: it goes on as if its time were the mark that it missed.
    ///
    /// This is for windows with an allowed lateness, which read its true time again.
    pub fn keep_late(self) -> Self {
        Self { keeps_late: true, ..self }
    }
}

impl<T> From<Duration> for Watermark<T> {
    fn from(delay: Duration) -> Self {
        Self::delay(delay)
    }
}
