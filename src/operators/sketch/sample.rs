//! Samples in which a hash stands in for chance, so that every run draws the same one.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::hash::StableHash;
use crate::aggregate::Aggregate;
use crate::{Data, Result, Stream};

impl<T: Data> Stream<T> {
    /// Keeps all events of a `fraction` of the keys that `key_of` gives, such as a tenth of users.
    ///
    /// It has no state. The same keys are chosen in every run, job and release, and a larger
    /// fraction includes all keys of a smaller one.
    pub fn sample_by<K: Serialize>(
        self,
        name: &str,
        fraction: f64,
        mut key_of: impl FnMut(&T) -> K + 'static,
    ) -> Self {
        if !(0.0..=1.0).contains(&fraction) {
            self.job.graph.borrow_mut().complain(format_args!(
                "step {name:?}: the fraction {fraction} is not from 0 to 1. For a tenth, pass 0.1"
            ));
        }
        let (hash, limit) = (StableHash::new("sample"), (fraction * (1u128 << 64) as f64) as u128);
        self.apply(name, move |event, out| {
            if !out.cause.distribute || u128::from(hash.of(&key_of(&event))?) < limit {
                out.emit(event);
            }
            Ok(())
        })
    }
}

/// Draws `size` events uniformly, or all if there are fewer.
///
/// `identity_of` tells events apart, as by an id field, and its hash is the event's draw. So the
/// sample is the same on replay, in any order and with any workers. Events with the same identity
/// count as one.
pub fn reservoir<T: Data, I: Serialize>(
    size: usize,
    identity_of: impl Fn(&T) -> I + 'static,
) -> impl Aggregate<T, Accumulator = Sample<T>, Output = Vec<T>> {
    Reservoir { size, identity_of, hash: StableHash::new("reservoir") }
}

/// The events that a reservoir holds, by their draws.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Sample<T>(BTreeMap<u64, T>);

struct Reservoir<F> {
    size: usize,
    identity_of: F,
    hash: StableHash,
}

impl<F> Reservoir<F> {
    /// The sample is the events with the lowest draws.
    fn offer<T: Clone>(&self, sample: &mut BTreeMap<u64, T>, draw: u64, event: &T) {
        if sample.len() < self.size || sample.keys().next_back().is_some_and(|last| draw < *last) {
            sample.entry(draw).or_insert_with(|| event.clone());
        }
        while sample.len() > self.size {
            sample.pop_last();
        }
    }
}

impl<T: Data, I: Serialize, F: Fn(&T) -> I + 'static> Aggregate<T> for Reservoir<F> {
    type Accumulator = Sample<T>;
    type Output = Vec<T>;

    fn empty(&self) -> Self::Accumulator {
        Sample(BTreeMap::new())
    }

    fn add(&self, Sample(sample): &mut Sample<T>, event: &T) -> Result<()> {
        self.hash.of(&(self.identity_of)(event)).map(|draw| self.offer(sample, draw, event))
    }

    fn merge(&self, Sample(sample): &mut Sample<T>, Sample(other): &Sample<T>) -> Result<()> {
        other.iter().for_each(|(draw, event)| self.offer(sample, *draw, event));
        Ok(())
    }

    fn result(&self, Sample(sample): &Sample<T>) -> Result<Vec<T>> {
        Ok(sample.values().take(self.size).cloned().collect())
    }
}
