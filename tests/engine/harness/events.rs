//! The one event type, with its time in ticks.

use forebay::{Job, KeyedStream, Stream, Time, ticks};
use serde::{Deserialize, Serialize};

/// A [`Script`](super::Script) fails on an event with this value, after doing its work.
pub const FAIL: i64 = -999;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Event {
    pub key: String,
    pub time: i64,
    pub value: i64,
}

pub fn event(key: &str, time: i64, value: i64) -> Event {
    Event { key: key.into(), time, value }
}

pub fn at(tick: i64) -> Time {
    Time::from_ticks(tick)
}

/// The source `events`, which reads the job's input.
pub fn timed(job: &Job, delay: u64) -> Stream<Event> {
    job.read::<Event>("events", job.input()).event_time(|event| at(event.time), ticks(delay))
}

pub fn keyed(events: Stream<Event>) -> KeyedStream<String, Event> {
    events.key_by(|event| event.key.clone())
}

/// Events about a tick apart and up to `disorder` ticks early. Each one's value is its index.
pub fn random_events(seed: u64, count: i64, keys: u32, disorder: i64) -> Vec<Event> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut one = |n| event(&format!("k{}", random.u32(..keys)), n - random.i64(0..=disorder), n);
    (0..count).map(&mut one).collect()
}

/// What [`counting`](super::counting) must say for these events, sorted.
pub fn running_counts(events: &[Event]) -> Vec<String> {
    let keys = super::sorted(events.iter().map(|event| &event.key));
    let same = keys.chunk_by(|left, right| left == right);
    super::sorted(same.flat_map(|same| (1..=same.len()).map(|n| format!("{} {n}", same[0]))))
}
