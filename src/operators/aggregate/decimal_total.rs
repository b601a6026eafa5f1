//! A sum of decimals that loses no digit and cannot overflow on the way.

use serde::{Deserialize, Serialize};

use crate::Decimal;

/// The most digits that a decimal has after its point.
const PLACES: u32 = 28;
const UNIT: i128 = 10i128.pow(PLACES);

/// The value is `high * UNIT + whole + fraction / UNIT`, with the last two from 0 to below `UNIT`.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct DecimalTotal {
    high: i128,
    whole: i128,
    fraction: i128,
    /// The most places that any term had.
    scale: u32,
}

impl From<Decimal> for DecimalTotal {
    fn from(decimal: Decimal) -> Self {
        let (mantissa, scale) = (decimal.mantissa(), decimal.scale());
        let one = 10i128.pow(scale);
        let whole = mantissa.div_euclid(one);
        Self {
            high: whole.div_euclid(UNIT),
            whole: whole.rem_euclid(UNIT),
            fraction: mantissa.rem_euclid(one) * 10i128.pow(PLACES - scale),
            scale,
        }
    }
}

impl DecimalTotal {
    pub(super) fn merge(&mut self, other: &Self) {
        let carried = |sum: i128| if sum < UNIT { (sum, 0) } else { (sum - UNIT, 1) };
        let (fraction, carry) = carried(self.fraction + other.fraction);
        let (whole, carry) = carried(self.whole + other.whole + carry);
        let (high, scale) = (self.high + other.high + carry, self.scale.max(other.scale));
        *self = Self { high, whole, fraction, scale };
    }

    /// The sum, with fewer trailing zeros than its terms if only that makes it fit.
    pub(super) fn exact(&self) -> Option<Decimal> {
        let whole = self.high.checked_mul(UNIT)?.checked_add(self.whole)?;
        let scales = (0..=self.scale).rev().map(|scale| (scale, 10i128.pow(PLACES - scale)));
        scales.take_while(|(_, step)| self.fraction % step == 0).find_map(|(scale, step)| {
            let mantissa =
                whole.checked_mul(10i128.pow(scale))?.checked_add(self.fraction / step)?;
            Decimal::new(mantissa, scale)
        })
    }
}
