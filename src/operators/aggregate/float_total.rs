//! A sum of floats without rounding, so that their order cannot change it.
//!
//! Every finite float is a whole multiple of 2^-1074. The total is that multiple, as a long integer.

use serde::{Deserialize, Serialize};

const DIGIT_BITS: usize = 32;
/// Room for the largest float, and for the carries of 2^64 of them.
const DIGITS: usize = 70;
const FRACTION_BITS: usize = 52;

/// An exact sum of floats.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct FloatTotal {
    /// The digits in use, by place. Each has room for the carries of 2^42 terms.
    digits: Vec<(u8, i128)>,
    /// The sum of the terms that are infinite or NaN.
    unbounded: f64,
}

impl FloatTotal {
    pub(super) fn add(&mut self, term: f64) {
        if !term.is_finite() {
            self.unbounded += term;
            return;
        }
        let bits = term.abs().to_bits();
        let shift = ((bits >> FRACTION_BITS) as usize).saturating_sub(1);
        let size = i128::from(bits - ((shift as u64) << FRACTION_BITS)) << (shift % DIGIT_BITS);
        self.add_digit((shift / DIGIT_BITS) as u8, if term < 0.0 { -size } else { size });
    }

    pub(super) fn merge(&mut self, other: &Self) {
        self.unbounded += other.unbounded;
        other.digits.iter().for_each(|(place, digit)| self.add_digit(*place, *digit));
    }

    fn add_digit(&mut self, place: u8, digit: i128) {
        match self.digits.iter_mut().find(|(used, _)| *used == place) {
            Some((_, sum)) => *sum += digit,
            None => self.digits.push((place, digit)),
        }
    }

    /// The nearest float, with ties to even. `None` if finite terms add up to more than any.
    pub(super) fn rounded(&self) -> Option<f64> {
        if self.unbounded != 0.0 {
            return Some(if self.unbounded.is_nan() { f64::NAN } else { self.unbounded });
        }
        match self.magnitude(1) {
            Some(digits) => nearest(&digits),
            None => nearest(&self.magnitude(-1)?).map(|size| -size),
        }
    }

    /// The digits of `sign` times the total, lowest first, unless that is negative.
    fn magnitude(&self, sign: i128) -> Option<[u32; DIGITS]> {
        let mut wide = [0; DIGITS];
        for (place, digit) in &self.digits {
            *wide.get_mut(usize::from(*place))? = sign * digit;
        }
        let mut carry = 0;
        let digits = wide.map(|digit| {
            let sum = digit + carry;
            carry = sum >> DIGIT_BITS;
            sum as u32
        });
        (carry == 0).then_some(digits)
    }
}

fn nearest(digits: &[u32; DIGITS]) -> Option<f64> {
    let Some(top) = digits.iter().rposition(|digit| *digit != 0) else { return Some(0.0) };
    let bit = |index: usize| u64::from(digits[index / DIGIT_BITS] >> (index % DIGIT_BITS) & 1);
    let highest = top * DIGIT_BITS + digits[top].ilog2() as usize;
    let shift = highest.saturating_sub(FRACTION_BITS);
    let kept = (shift..=highest).rev().fold(0, |kept, index| kept << 1 | bit(index));
    let rounds_up = shift.checked_sub(1).is_some_and(|half| {
        bit(half) == 1 && (kept & 1 == 1 || (0..half).rev().any(|index| bit(index) == 1))
    });
    // The leading bit, and a carry from rounding, run into the exponent just as the format wants.
    let bits = ((shift as u64) << FRACTION_BITS) + kept + u64::from(rounds_up);
    (bits < f64::INFINITY.to_bits()).then(|| f64::from_bits(bits))
}
