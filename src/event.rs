//! What travels between steps: a user's value with its time and id.

use std::fmt;

use forebay_value::{Time, hash_key};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// A value that can be an event. Derive `Clone`, `Serialize` and `Deserialize` to get it.
pub trait Data: Clone + Serialize + DeserializeOwned + Send + 'static {}

impl<T: Clone + Serialize + DeserializeOwned + Send + 'static> Data for T {}

/// An event's identity: the record or timer it descends from, and its path from there.
///
/// It is the same on replay and with any number of workers. Ids sort by source, partition,
/// position, and then in the order in which the events were emitted.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "Words", into = "Words")]
pub struct Id {
    step: u32,
    partition: u32,
    position: u64,
    /// A prefix code of output numbers in the high bits, and its length in the low six.
    path: u64,
}

/// An id as it is stored.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
struct Words([u64; 3]);

impl From<Id> for Words {
    fn from(id: Id) -> Self {
        Self(id.to_words())
    }
}

impl From<Words> for Id {
    fn from(words: Words) -> Self {
        Self::from_words(words.0)
    }
}

const NO_PARTITION: u32 = u32::MAX;
const PATH_BITS: u32 = 58;
const LENGTH_MASK: u64 = 63;

impl Id {
    pub(crate) fn of_record(source: u32, partition: u32, position: u64) -> Self {
        Self { step: source, partition, position, path: 0 }
    }

    /// The id of a timer or visit, from bytes that tell it from all others of its step.
    pub(crate) fn of_call(step: u32, identity: &[u8]) -> Self {
        Self::of_record(step, NO_PARTITION, hash_key(identity))
    }

    /// The id of this event's `index`th output.
    #[inline]
    pub(crate) fn child(self, index: u64) -> Self {
        let used = (self.path & LENGTH_MASK) as u32;
        let width = u64::BITS - index.leading_zeros();
        let length = (2 * width).max(1);
        let path = if used + length > PATH_BITS {
            hashed_path(self.path, index)
        } else if index == 0 {
            self.path + 1
        } else {
            // `width` ones, a zero, then the index without its top bit: sorts as the index does.
            let code = ((1 << width) - 1) << width | (index ^ (1 << (width - 1)));
            (self.path | code << (u64::BITS - used - length)) + u64::from(length)
        };
        Self { path, ..self }
    }

    /// The position of the source record that this event descends from: a file's line, or the
    /// record's number in its partition. `None` if it descends from a timer or a visit.
    pub fn position(&self) -> Option<u64> {
        self.record().map(|(_, _, position)| position)
    }

    /// Whether both events descend from the same record, timer or visit.
    pub fn shares_origin(&self, other: &Id) -> bool {
        self.to_words()[..2] == other.to_words()[..2]
    }

    pub(crate) fn record(&self) -> Option<(u32, u32, u64)> {
        (self.partition != NO_PARTITION).then_some((self.step, self.partition, self.position))
    }

    pub(crate) fn to_words(self) -> [u64; 3] {
        let origin = u64::from(self.step) << 32 | u64::from(self.partition);
        [origin, self.position, self.path]
    }

    pub(crate) fn digest(self) -> u64 {
        hash_key(self.to_words().map(u64::to_le_bytes).as_flattened())
    }

    pub(crate) fn from_words([origin, position, path]: [u64; 3]) -> Self {
        Self { step: (origin >> 32) as u32, partition: origin as u32, position, path }
    }
}

/// A path that outgrew its bits stays deterministic, but no longer sorts in emission order.
#[cold]
fn hashed_path(path: u64, index: u64) -> u64 {
    hash_key([path.to_le_bytes(), index.to_le_bytes()].as_flattened()) | LENGTH_MASK
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.record() {
            Some((source, partition, position)) => {
                write!(f, "{source}-{partition}-{position}-{:x}", self.path)
            }
            None => write!(f, "{}-t-{:x}-{:x}", self.step, self.position, self.path),
        }
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Everything about an event but its value.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Stamp {
    pub time: Time,
    pub id: Id,
    /// The key group of the last key, or of the source partition.
    pub group: u16,
    pub distribute: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Event<T> {
    pub stamp: Stamp,
    pub value: T,
}

impl<T> Event<T> {
    /// Where there is room, the event is put together in its place. A plain push would copy it
    /// twice, in case the vector must grow.
    #[inline(always)]
    pub fn push(events: &mut Vec<Self>, stamp: Stamp, value: T) {
        if events.len() < events.capacity() {
            events.push(Self { stamp, value });
        } else {
            Self::grow_and_push(events, stamp, value);
        }
    }

    #[cold]
    #[inline(never)]
    fn grow_and_push(events: &mut Vec<Self>, stamp: Stamp, value: T) {
        events.push(Self { stamp, value });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ids_sort_in_emission_order_through_two_steps() {
        let record = Id::of_record(1, 0, 7);
        let ids: Vec<Id> = (0..300)
            .flat_map(|first| (0..300).map(move |second| record.child(first).child(second)))
            .collect();
        assert!(ids.windows(2).all(|pair| pair[0] < pair[1]));
    }

    #[test]
    fn ids_stay_distinct_round_a_long_loop() {
        let mut seen = std::collections::HashSet::new();
        let mut id = Id::of_record(1, 0, 7);
        for _ in 0..10_000 {
            assert!(seen.insert(id.child(1)));
            id = id.child(0);
            assert!(seen.insert(id));
        }
    }
}
