//! An exact sum of whatever numbers come. As in Python, integers mix with floats or with decimals.

use forebay::Decimal;
use forebay::host::{DecimalTotal, Exact, FloatTotal};
use serde::{Deserialize, Serialize};

use crate::datum::Datum;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(from = "Parts", into = "Parts")]
pub struct Total {
    /// 128 bits in two halves, which keeps an accumulator small.
    whole: (i64, u64),
    others: Option<Box<Others>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Others {
    floats: Option<FloatTotal>,
    decimals: Option<DecimalTotal>,
}

type Parts = (i128, Option<Box<Others>>);

#[inline]
fn halves(whole: i128) -> (i64, u64) {
    ((whole >> 64) as i64, whole as u64)
}

impl From<Parts> for Total {
    fn from((whole, others): Parts) -> Self {
        Self { whole: halves(whole), others }
    }
}

impl From<Total> for Parts {
    fn from(total: Total) -> Self {
        (total.whole(), total.others)
    }
}

const MIXED: &str = "the sum has both floats and decimals. Convert the floats";
pub const NO_MEAN: &str = "a Decimal never passes through a float, so take its sum and count";
const OVERFLOWS: &str = "the sum overflows. Sum a larger unit";

impl Total {
    #[inline]
    fn whole(&self) -> i128 {
        i128::from(self.whole.0) << 64 | i128::from(self.whole.1)
    }

    #[inline]
    fn add_whole(&mut self, number: i128) -> Result<(), String> {
        self.whole = halves(self.whole().checked_add(number).ok_or(OVERFLOWS)?);
        Ok(())
    }

    #[inline]
    pub fn add(&mut self, number: &Datum) -> Result<(), String> {
        let has = |test: fn(&Others) -> bool| self.others.as_deref().is_some_and(test);
        match number {
            Datum::Int(number) => return self.add_whole((*number).into()),
            Datum::Bool(truth) => return self.add_whole((*truth).into()),
            Datum::Wide(number) => return self.add_whole(**number),
            Datum::Float(_) if has(|others| others.decimals.is_some()) => return Err(MIXED.into()),
            Datum::Decimal(_) if has(|others| others.floats.is_some()) => return Err(MIXED.into()),
            Datum::Float(number) => {
                number.add_to(self.others.get_or_insert_default().floats.get_or_insert_default());
            }
            Datum::Decimal(number) => {
                number.add_to(self.others.get_or_insert_default().decimals.get_or_insert_default());
            }
            other => return Err(format!("{} is not a number", other.shown())),
        }
        Ok(())
    }

    pub fn merge(&mut self, other: &Self) -> Result<(), String> {
        self.add_whole(other.whole())?;
        let Some(theirs) = &other.others else { return Ok(()) };
        let own = self.others.get_or_insert_default();
        if (own.floats.is_some() && theirs.decimals.is_some())
            || (own.decimals.is_some() && theirs.floats.is_some())
        {
            return Err(MIXED.into());
        }
        if let Some(floats) = &theirs.floats {
            f64::merge(own.floats.get_or_insert_default(), floats);
        }
        if let Some(decimals) = &theirs.decimals {
            Decimal::merge(own.decimals.get_or_insert_default(), decimals);
        }
        Ok(())
    }

    pub fn sum(&self) -> Result<Datum, String> {
        let whole = self.whole();
        let sum = match self.others.as_deref().cloned().unwrap_or_default() {
            Others { floats: None, decimals: None } => Some(Datum::integer(whole)),
            Others { floats: Some(mut total), decimals: None } => {
                // Each of these parts is a float exactly.
                for shift in [0, 43, 86] {
                    let part =
                        if shift == 86 { whole >> shift } else { whole >> shift & ((1 << 43) - 1) };
                    (part as f64 * 2f64.powi(shift)).add_to(&mut total);
                }
                f64::narrow(&total).map(Datum::Float)
            }
            Others { floats: None, decimals: Some(mut total) } => {
                Decimal::new(whole, 0).ok_or(OVERFLOWS)?.add_to(&mut total);
                Decimal::narrow(&total).map(Datum::Decimal)
            }
            _ => return Err(MIXED.into()),
        };
        Ok(sum.ok_or(OVERFLOWS)?)
    }

    pub fn mean(&self, count: u64) -> Result<Datum, String> {
        let sum = match self.sum()? {
            Datum::Int(sum) => sum as f64,
            Datum::Wide(sum) => *sum as f64,
            Datum::Float(sum) => sum,
            _ => return Err(NO_MEAN.into()),
        };
        Ok(Datum::Float(sum / count as f64))
    }
}
