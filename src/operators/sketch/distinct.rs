//! Counts distinct items: exactly while they are few, and then with HyperLogLog.

use serde::{Deserialize, Serialize};

use super::hash::StableHash;
use crate::Result;
use crate::aggregate::Aggregate;

/// The bits of a hash that choose its register.
const INDEX_BITS: u32 = 14;
const REGISTERS: usize = 1 << INDEX_BITS;
const HIGHEST_RANK: usize = (u64::BITS - INDEX_BITS + 1) as usize;
const MOST_EXACT: usize = 1024;

/// Counts the distinct items that `item_of` gives, which are of the kinds that a key may be.
///
/// The count is exact up to 1,024. Beyond, its standard error is 0.8%, in 16 KiB.
pub fn distinct_count<T, I: Serialize>(
    item_of: impl Fn(&T) -> I + 'static,
) -> impl Aggregate<T, Accumulator = Seen, Output = u64> {
    Distinct { item_of, hash: StableHash::new("distinct") }
}

struct Distinct<F> {
    item_of: F,
    hash: StableHash,
}

/// What a distinct count has seen.
#[derive(Clone, Serialize, Deserialize)]
pub enum Seen {
    /// In ascending order.
    Hashes(Vec<u64>),
    /// For each register, the highest rank: one more than a hash's leading zeros after its index.
    Registers(Vec<u8>),
}

impl Seen {
    fn insert(&mut self, hash: u64) {
        match self {
            Self::Registers(registers) => {
                let rank = ((hash << INDEX_BITS).leading_zeros() + 1).min(HIGHEST_RANK as u32);
                let register = &mut registers[(hash >> (u64::BITS - INDEX_BITS)) as usize];
                *register = (*register).max(rank as u8);
            }
            Self::Hashes(hashes) => {
                if let Err(place) = hashes.binary_search(&hash) {
                    hashes.insert(place, hash);
                }
                if hashes.len() > MOST_EXACT {
                    let hashes = std::mem::take(hashes);
                    *self = Self::Registers(vec![0; REGISTERS]);
                    hashes.into_iter().for_each(|hash| self.insert(hash));
                }
            }
        }
    }
}

impl<T, I: Serialize, F: Fn(&T) -> I + 'static> Aggregate<T> for Distinct<F> {
    type Accumulator = Seen;
    type Output = u64;

    fn empty(&self) -> Seen {
        Seen::Hashes(Vec::new())
    }

    fn add(&self, seen: &mut Seen, event: &T) -> Result<()> {
        self.hash.of(&(self.item_of)(event)).map(|hash| seen.insert(hash))
    }

    fn merge(&self, seen: &mut Seen, other: &Seen) -> Result<()> {
        match (&mut *seen, other) {
            (_, Seen::Hashes(hashes)) => hashes.iter().for_each(|hash| seen.insert(*hash)),
            (Seen::Registers(own), Seen::Registers(theirs)) => {
                own.iter_mut().zip(theirs).for_each(|(own, theirs)| *own = (*own).max(*theirs));
            }
            (Seen::Hashes(_), Seen::Registers(_)) => {
                let few = std::mem::replace(seen, other.clone());
                return self.merge(seen, &few);
            }
        }
        Ok(())
    }

    fn result(&self, seen: &Seen) -> Result<u64> {
        Ok(match seen {
            Seen::Hashes(hashes) => hashes.len() as u64,
            Seen::Registers(registers) => (estimate(registers) as u64).max(MOST_EXACT as u64 + 1),
        })
    }
}

/// Ertl's estimator, which needs no table of biases. It uses only arithmetic that is the same on
/// every machine. Its correction for full registers is left out: that matters near 2^64 items.
fn estimate(registers: &[u8]) -> f64 {
    let mut with_rank = [0.0; HIGHEST_RANK + 1];
    registers.iter().for_each(|rank| with_rank[usize::from(*rank)] += 1.0);
    let size = REGISTERS as f64;
    let used = with_rank[1..].iter().rev().fold(0.0, |sum, count| (sum + count) / 2.0);
    let unused = size * weight_of_unused(with_rank[0] / size);
    (size * size / (2.0 * std::f64::consts::LN_2) / (used + unused)).round()
}

/// The series x + x² + 2x⁴ + 4x⁸ + …, whose terms soon vanish since x is below 1.
fn weight_of_unused(share: f64) -> f64 {
    let (mut sum, mut power, mut factor) = (share, share, 1.0);
    for _ in 0..32 {
        power *= power;
        sum += power * factor;
        factor *= 2.0;
    }
    sum
}
