//! The least and the greatest values.
//!
//! Values that compare equal may still differ, as `0.0` and `-0.0` do. Their stored bytes then
//! decide, so the order of events never does.

use std::cmp::Ordering;
use std::marker::PhantomData;

use super::Aggregate;
use crate::{Data, Error, Result};

/// The least of a value from each event. A NaN fails its event.
pub fn min<T: 'static, V: Data + PartialOrd>(
    value_of: impl Fn(&T) -> V + 'static,
) -> impl Aggregate<T, Accumulator = Option<V>, Output = V> {
    Extreme { value_of, wins: Ordering::Less, values: PhantomData }
}

/// The greatest of a value from each event. A NaN fails its event.
pub fn max<T: 'static, V: Data + PartialOrd>(
    value_of: impl Fn(&T) -> V + 'static,
) -> impl Aggregate<T, Accumulator = Option<V>, Output = V> {
    Extreme { value_of, wins: Ordering::Greater, values: PhantomData }
}

/// The `k` greatest of a value from each event, greatest first. A NaN fails its event.
///
/// Give a tuple such as `(score, name)` to rank by its first part and break ties by the rest.
pub fn top_k<T: 'static, V: Data + PartialOrd>(
    k: usize,
    value_of: impl Fn(&T) -> V + 'static,
) -> impl Aggregate<T, Accumulator = Vec<V>, Output = Vec<V>> {
    Top { value_of, k, values: PhantomData }
}

fn ranked<V: PartialOrd>(value: V) -> Result<V> {
    value.partial_cmp(&value).ok_or_else(unordered)?;
    Ok(value)
}

fn compare<V: Data + PartialOrd>(left: &V, right: &V) -> Result<Ordering> {
    let order = left.partial_cmp(right).ok_or_else(unordered)?;
    if order.is_ne() {
        return Ok(order);
    }
    let mut bytes = Vec::new();
    forebay_value::encode(left, &mut bytes)?;
    let middle = bytes.len();
    forebay_value::encode(right, &mut bytes)?;
    Ok(bytes[..middle].cmp(&bytes[middle..]))
}

#[cold]
fn unordered() -> Error {
    Error::new("a value such as NaN is neither less nor greater than others. Filter it out first")
}

struct Extreme<F, V> {
    value_of: F,
    wins: Ordering,
    values: PhantomData<V>,
}

impl<F, V: Data + PartialOrd> Extreme<F, V> {
    fn beats(&self, value: &V, best: &Option<V>) -> Result<bool> {
        best.as_ref().map_or(Ok(true), |best| Ok(compare(value, best)? == self.wins))
    }
}

impl<T, V: Data + PartialOrd, F: Fn(&T) -> V + 'static> Aggregate<T> for Extreme<F, V> {
    type Accumulator = Option<V>;
    type Output = V;

    fn empty(&self) -> Option<V> {
        None
    }

    fn add(&self, best: &mut Option<V>, event: &T) -> Result<()> {
        let value = ranked((self.value_of)(event))?;
        if self.beats(&value, best)? {
            *best = Some(value);
        }
        Ok(())
    }

    fn merge(&self, best: &mut Option<V>, other: &Option<V>) -> Result<()> {
        if let Some(value) = other
            && self.beats(value, best)?
        {
            best.clone_from(other);
        }
        Ok(())
    }

    fn result(&self, best: &Option<V>) -> Result<V> {
        best.clone().ok_or_else(|| Error::new("there is no least or greatest of no events"))
    }
}

struct Top<F, V> {
    value_of: F,
    k: usize,
    values: PhantomData<V>,
}

impl<F, V: Data + PartialOrd> Top<F, V> {
    /// Where `value` belongs, if it is among the greatest.
    fn place(&self, top: &[V], value: &V) -> Result<Option<usize>> {
        let (mut low, mut high) = (0, top.len());
        while low < high {
            let middle = low.midpoint(high);
            match compare(value, &top[middle])? {
                Ordering::Greater => high = middle,
                _ => low = middle + 1,
            }
        }
        Ok((low < self.k).then_some(low))
    }

    fn insert(&self, top: &mut Vec<V>, place: usize, value: V) {
        top.truncate(self.k - 1);
        if top.len() == top.capacity() {
            // Doubling would leave room that a full list never uses.
            top.reserve_exact(top.len().max(4).min(self.k - top.len()));
        }
        top.insert(place, value);
    }
}

impl<T, V: Data + PartialOrd, F: Fn(&T) -> V + 'static> Aggregate<T> for Top<F, V> {
    type Accumulator = Vec<V>;
    type Output = Vec<V>;

    fn empty(&self) -> Vec<V> {
        Vec::new()
    }

    fn add(&self, top: &mut Vec<V>, event: &T) -> Result<()> {
        let value = ranked((self.value_of)(event))?;
        if let Some(place) = self.place(top, &value)? {
            self.insert(top, place, value);
        }
        Ok(())
    }

    fn merge(&self, top: &mut Vec<V>, other: &Vec<V>) -> Result<()> {
        for value in other {
            let Some(place) = self.place(top, value)? else { break };
            self.insert(top, place, value.clone());
        }
        Ok(())
    }

    fn result(&self, top: &Vec<V>) -> Result<Vec<V>> {
        Ok(top.clone())
    }
}
