//! Why a source's watermark stands still, in words.

use std::sync::Arc;
use std::time::Duration;

use forebay_value::{Time, format_duration};

use crate::runtime::shared::lock;
use crate::runtime::step::Step;

/// The shortest silence that gets a notice. Each notice needs a longer one than the last.
const FIRST_NOTICE: Duration = Duration::from_secs(30);

/// A source that has nothing to read where it matters.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    pub watermark: Time,
    /// The partition that holds the watermark, and how long it has been silent.
    pub holder: Option<(u32, Duration)>,
    /// Whether an idle time will end this wait.
    pub times_out: bool,
}

#[derive(Default)]
pub(super) struct Waiting {
    wait: Option<Wait>,
    source: String,
    partition: Option<Arc<str>>,
    noticed: Duration,
}

impl Waiting {
    /// Returns the notice to give, if one is due.
    pub fn set(&mut self, source: &Step, wait: Option<Wait>) -> Option<String> {
        self.wait = wait;
        let wait = wait?;
        self.source.clone_from(&source.name);
        let (partition, silence) = wait.holder?;
        self.partition = lock(&source.shared.partitions).get(&(source.number, partition)).cloned();
        if wait.times_out || silence < FIRST_NOTICE.max(self.noticed.saturating_mul(4)) {
            return None;
        }
        self.noticed = silence;
        self.reason().map(|(_, reason)| reason)
    }

    /// The watermark, by which the source furthest behind is found, and the sentence.
    pub fn reason(&self) -> Option<(Time, String)> {
        let (Wait { watermark, holder, times_out }, source) = (self.wait?, &self.source);
        let stands = match watermark {
            Time::MIN => "at its start".into(),
            time => format!("at {time}"),
        };
        let Some((_, silence)) = holder else {
            let reason =
                format!("step {source:?} waits for more input, with its watermark {stands}.");
            return Some((watermark, reason));
        };
        let reason = format!(
            "step {source:?} waits for partition {:?}, which has been silent for {} and holds the watermark {stands}.{}",
            self.partition.as_deref().unwrap_or_default(),
            format_duration(Duration::from_secs(silence.as_secs())),
            if times_out { "" } else { " To go on without it, set Watermark::idle_after." }
        );
        Some((watermark, reason))
    }
}
