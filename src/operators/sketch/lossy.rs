//! Lossy counting: the frequent items, with counts that are short by at most ε times the total.

use std::collections::BTreeMap;
use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use crate::aggregate::Aggregate;
use crate::{Data, Error, Result};

/// An item that occurred from `count` to `count + error` times.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Frequent<I> {
    /// The item.
    pub item: I,
    /// How often it was counted.
    pub count: u64,
    /// How often it may have occurred uncounted.
    pub error: u64,
}

/// Finds the frequent items among those that `item_of` gives, the most counted first.
///
/// Of `n` events, every item that occurs more than `epsilon · n` times is listed, and no count is
/// short by more than that. Within those bounds, the result depends on the order of the events.
///
/// It is an error if `epsilon` is not between 0 and 1.
pub fn lossy_counts<T, I: Data + Ord>(
    epsilon: f64,
    item_of: impl Fn(&T) -> I + 'static,
) -> Result<impl Aggregate<T, Accumulator = Counts<I>, Output = Vec<Frequent<I>>>> {
    if !(epsilon > 0.0 && epsilon < 1.0) {
        return Err(Error::usage(format_args!(
            "lossy counting needs an epsilon between 0 and 1, such as 0.001, and not {epsilon}"
        )));
    }
    Ok(Lossy { width: epsilon.recip().ceil() as u64, item_of, items: PhantomData })
}

struct Lossy<F, I> {
    /// Events to a window. At each window's end, rare items are forgotten.
    width: u64,
    item_of: F,
    items: PhantomData<I>,
}

/// What lossy counting keeps.
#[derive(Clone, Serialize, Deserialize)]
pub struct Counts<I: Ord> {
    events: u64,
    /// The most times that an item without an entry has occurred.
    floor: u64,
    /// Each item's count and error.
    entries: BTreeMap<I, (u64, u64)>,
}

impl<I: Ord> Counts<I> {
    fn forget_rare(&mut self, width: u64) {
        self.floor = self.floor.max(self.events / width);
        self.entries.retain(|_, (count, error)| *count + *error > self.floor);
    }
}

impl<T, I: Data + Ord, F: Fn(&T) -> I + 'static> Aggregate<T> for Lossy<F, I> {
    type Accumulator = Counts<I>;
    type Output = Vec<Frequent<I>>;

    fn empty(&self) -> Counts<I> {
        Counts { events: 0, floor: 0, entries: BTreeMap::new() }
    }

    fn add(&self, counts: &mut Counts<I>, event: &T) -> Result<()> {
        counts.entries.entry((self.item_of)(event)).or_insert((0, counts.floor)).0 += 1;
        counts.events += 1;
        if counts.events.is_multiple_of(self.width) {
            counts.forget_rare(self.width);
        }
        Ok(())
    }

    /// An item that one side lacks may have occurred there as often as that side's floor.
    fn merge(&self, counts: &mut Counts<I>, other: &Counts<I>) -> Result<()> {
        for (item, (_, error)) in &mut counts.entries {
            if !other.entries.contains_key(item) {
                *error += other.floor;
            }
        }
        for (item, (count, error)) in &other.entries {
            let own = counts.entries.entry(item.clone()).or_insert((0, counts.floor));
            *own = (own.0 + count, own.1 + error);
        }
        counts.events += other.events;
        counts.floor += other.floor;
        counts.forget_rare(self.width);
        Ok(())
    }

    fn result(&self, counts: &Counts<I>) -> Result<Vec<Frequent<I>>> {
        let entries = counts.entries.iter();
        let mut all: Vec<_> = entries
            .map(|(item, &(count, error))| Frequent { item: item.clone(), count, error })
            .collect();
        all.sort_by_key(|frequent| std::cmp::Reverse(frequent.count));
        Ok(all)
    }
}
