//! Why a source's watermark stands still, in words. A running job and `forebay status` share them.

use std::collections::BTreeSet;
use std::time::Duration;

use forebay_value::{Time, format_duration};
use serde::{Deserialize, Serialize};

use crate::runtime::step::Step;

/// The shortest silence that gets a notice. Each notice needs a longer one than the last.
const FIRST_NOTICE: Duration = Duration::from_secs(30);
/// A fetch that takes less is just part of reading.
const LONG_FETCH: Duration = Duration::from_secs(5);
/// A healthy source has gaps between its records.
const LONG_GAP: Duration = Duration::from_secs(3);

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Backlog,
    /// The partition that holds the watermark may have records, but they are not at hand.
    Fetching,
    /// The partition that holds the watermark has none.
    Silence,
    /// All is read, and no partition is to blame.
    EndOfInput,
}

/// How a source stands.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Wait {
    pub cause: Cause,
    /// An idle job makes no commits, so this is a time and not a length.
    pub since: Time,
    pub partition: Option<String>,
    pub watermark: Time,
    pub idle_after: Option<Duration>,
    /// The steps after the source that wait for its watermark. A commit has them apart.
    #[serde(skip)]
    pub waiters: BTreeSet<String>,
}

/// Of several sources' waits, the least is the one to tell.
pub(crate) type Rank = (bool, bool, Time);

impl Wait {
    pub fn rank(&self) -> Rank {
        (self.waiters.is_empty(), self.cause == Cause::EndOfInput, self.watermark)
    }

    /// `None` while the source is being read.
    pub fn sentence(&self, source: &str, now: Time) -> Option<String> {
        let (length, partition) = (now.since(self.since), self.partition.as_deref().unwrap_or(""));
        let (waits, of_source) = match self.waiters.len() {
            0 => (format!("step {source:?} waits"), String::new()),
            1 => (format!("{} waits", steps(&self.waiters)), format!(" of {source:?}")),
            _ => (format!("{} wait", steps(&self.waiters)), format!(" of {source:?}")),
        };
        let stands = match self.watermark {
            Time::MIN => "at its start".into(),
            time => format!("at {time}"),
        };
        Some(match self.cause {
            Cause::Backlog => return None,
            Cause::Fetching if length < LONG_FETCH => return None,
            Cause::Fetching => format!(
                "{waits} for partition {partition:?}{of_source}, which has given no answer for {}. \
                 Check that the source can be reached.",
                rough_duration(length)
            ),
            Cause::Silence if length < LONG_GAP => format!(
                "{waits} for partition {partition:?}{of_source}, which is up to date \
                 and holds the watermark {stands}."
            ),
            Cause::Silence => format!(
                "{waits} for partition {partition:?}{of_source}, which has been silent for {} \
                 and holds the watermark {stands}.{}",
                rough_duration(length),
                self.way_out(length)
            ),
            Cause::EndOfInput if self.waiters.is_empty() => format!("{waits} for more input."),
            Cause::EndOfInput => format!(
                "{waits} for more input to {source:?}, which is read to its end with the watermark {stands}."
            ),
        })
    }

    fn way_out(&self, silence: Duration) -> String {
        match self.idle_after {
            Some(idle) => format!(" It is passed over once idle for {}.", format_duration(idle)),
            None if silence < FIRST_NOTICE => String::new(),
            None => " To go on without it, set an idle time (idle_after).".into(),
        }
    }
}

/// Such as `steps "a" and "b"`.
pub(crate) fn steps(names: &BTreeSet<String>) -> String {
    match Vec::from_iter(names)[..] {
        [] => "no step".into(),
        [only] => format!("step {only:?}"),
        [first, second] => format!("steps {first:?} and {second:?}"),
        [first, second, third] => format!("steps {first:?}, {second:?} and {third:?}"),
        [first, second, ..] => format!("steps {first:?}, {second:?} and {} more", names.len() - 2),
    }
}

/// Rounded down to the largest unit that fits in it twice, such as `14m`.
pub fn rough_duration(duration: Duration) -> String {
    let seconds = duration.as_secs();
    let mut units = [(86_400, "d"), (3600, "h"), (60, "m")].into_iter();
    let (unit, name) = units.find(|(unit, _)| seconds >= 2 * unit).unwrap_or((1, "s"));
    format!("{}{name}", seconds / unit)
}

#[derive(Default)]
pub(super) struct Waiting {
    wait: Option<Wait>,
    source: String,
    now: Time,
    noticed: Duration,
}

impl Waiting {
    /// Returns the notice to give, if one is due.
    pub fn set(&mut self, source: &Step, wait: Option<Wait>) -> Option<String> {
        (self.wait, self.now) = (wait, source.shared.environment.clock.now());
        self.source.clone_from(&source.name);
        let wait = self.wait.as_ref().filter(|wait| wait.cause == Cause::Silence)?;
        let silence = self.now.since(wait.since);
        if wait.idle_after.is_some() || silence < FIRST_NOTICE.max(self.noticed.saturating_mul(4)) {
            return None;
        }
        self.noticed = silence;
        wait.sentence(&self.source, self.now)
    }

    pub fn reason(&self) -> Option<(Rank, String)> {
        let wait = self.wait.as_ref()?;
        Some((wait.rank(), wait.sentence(&self.source, self.now)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_gap_is_not_called_a_silence() {
        let (since, partition) = (Time::EPOCH, Some("east".into()));
        let (idle_after, waiters) = Default::default();
        let wait =
            Wait { cause: Cause::Silence, since, partition, watermark: since, idle_after, waiters };
        let after = |seconds| wait.sentence("events", since + crate::seconds(seconds)).unwrap();
        assert!(after(2).contains("\"east\", which is up to date"));
        assert!(after(3).contains("\"east\", which has been silent for 3s"));
    }
}
