//! Incremental aggregates, for windows and combiners.
//!
//! A tuple of aggregates is one too: `(count(), sum(|sale: &Sale| sale.cents))`.

pub(crate) mod decimal_total;
pub(crate) mod float_total;
mod ranks;
pub(crate) mod sums;
mod tuples;

pub use ranks::{max, min, top_k};
pub use sums::{Averageable, Summable, count, mean, sum};

use crate::{Data, Result};

/// Folds events of type `T` into a small accumulator.
///
/// The result must not depend on the order in which events are added or accumulators merged.
pub trait Aggregate<T>: 'static {
    /// What is kept between events.
    type Accumulator: Data;
    /// The result.
    type Output: Data;

    /// The accumulator of no events.
    fn empty(&self) -> Self::Accumulator;

    /// Adds one event.
    fn add(&self, accumulator: &mut Self::Accumulator, event: &T) -> Result<()>;

    /// Adds all the events of `other`.
    fn merge(&self, accumulator: &mut Self::Accumulator, other: &Self::Accumulator) -> Result<()>;

    /// The result for the events added so far.
    fn result(&self, accumulator: &Self::Accumulator) -> Result<Self::Output>;
}
