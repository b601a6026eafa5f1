//! Event times that are valid, and yet most likely a mistake.

use forebay_value::Time;

use super::read::SourceLink;

/// Where a count of seconds from 2001 to 2096 lands, if it is read as milliseconds.
const MISREAD_SECONDS: std::ops::Range<i64> = 1_000_000_000..4_000_000_000;

/// A notice about a source whose latest event time so far is `largest`.
pub(super) fn about_times(source: &SourceLink, largest: Time) -> Option<String> {
    let name = &source.name;
    if source.timed.get() {
        return MISREAD_SECONDS.contains(&largest.millis()).then(|| {
            format!(
                "Source {name:?} has times such as {largest}, since a number is read as \
                 milliseconds. If it counts seconds, pass --time-format unix-s."
            )
        });
    }
    let waiters = source.waiters.borrow();
    let step = waiters.first_by_time().filter(|_| largest == Time::EPOCH)?;
    Some(format!(
        "Step {step:?} goes by event time, but source {name:?} has none, so all its events are \
         dated 1970. Call event_time on it, or in Go TimeColumn and Delay."
    ))
}
