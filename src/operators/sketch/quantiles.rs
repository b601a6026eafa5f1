//! Quantiles from a histogram whose buckets widen with their values.
//!
//! A bucket is the leading bits of a float, so no logarithm is taken and all machines agree.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::aggregate::Aggregate;
use crate::{Error, Result};

/// Of a float's 52 bits of fraction, 7 stay: 128 buckets for each doubling.
const DROPPED_BITS: u32 = 45;

/// Estimates quantiles of the numbers that `value_of` gives, one for each of `shares`.
///
/// The quantile at `q` of `n` numbers is the `⌈q·n⌉`th smallest. The estimate is within 0.4% of
/// it, and exact for whole numbers up to 256. An event whose number is not finite fails.
///
/// It is an error if a share is not from 0 to 1.
pub fn quantiles<T, F: Fn(&T) -> f64 + 'static>(
    shares: &[f64],
    value_of: F,
) -> Result<impl Aggregate<T, Accumulator = Buckets, Output = Vec<f64>> + use<T, F>> {
    match shares.iter().find(|share| !(0.0..=1.0).contains(*share)) {
        Some(share) => Err(Error::usage(format_args!(
            "the quantile {share} is not from 0 to 1. For the 99th percentile, pass 0.99"
        ))),
        None => Ok(Quantiles { shares: shares.into(), value_of }),
    }
}

struct Quantiles<F> {
    shares: Vec<f64>,
    value_of: F,
}

/// How many numbers each bucket has.
#[derive(Clone, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Buckets(BTreeMap<i32, u64>);

/// Rounds to the nearest float that has few bits. Buckets sort as their values do.
fn bucket_of(value: f64) -> i32 {
    let rounded = (value.abs().to_bits() + (1 << (DROPPED_BITS - 1))) >> DROPPED_BITS;
    let bucket = rounded.min(f64::MAX.to_bits() >> DROPPED_BITS) as i32;
    if value < 0.0 { -bucket } else { bucket }
}

fn value_in(bucket: i32) -> f64 {
    f64::from_bits(u64::from(bucket.unsigned_abs()) << DROPPED_BITS).copysign(f64::from(bucket))
}

impl<T, F: Fn(&T) -> f64 + 'static> Aggregate<T> for Quantiles<F> {
    type Accumulator = Buckets;
    type Output = Vec<f64>;

    fn empty(&self) -> Self::Accumulator {
        Buckets(BTreeMap::new())
    }

    fn add(&self, Buckets(counts): &mut Buckets, event: &T) -> Result<()> {
        let value = (self.value_of)(event);
        if !value.is_finite() {
            return Err(Error::new(format_args!("{value} has no place among quantiles")));
        }
        *counts.entry(bucket_of(value)).or_default() += 1;
        Ok(())
    }

    fn merge(&self, Buckets(counts): &mut Buckets, Buckets(other): &Buckets) -> Result<()> {
        other.iter().for_each(|(bucket, count)| *counts.entry(*bucket).or_default() += count);
        Ok(())
    }

    fn result(&self, Buckets(counts): &Buckets) -> Result<Vec<f64>> {
        let total: u64 = counts.values().sum();
        let at = |share: &f64| {
            // 0.07 × 100 comes out a hair above 7, and must not round up to 8.
            let rank = (share * total as f64 * (1.0 - 2.0 * f64::EPSILON)).ceil() as u64;
            let mut below = 0;
            let found = counts.iter().find(|(_, count)| {
                below += **count;
                below >= rank
            });
            found.map(|(bucket, _)| value_in(*bucket))
        };
        Ok(self.shares.iter().filter_map(at).collect())
    }
}
