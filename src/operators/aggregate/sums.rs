//! Counts, sums and means.
//!
//! A running total is exact and wider than its result. So only the final result can overflow, and
//! neither it nor its failure depends on the order of events.

use std::any::type_name;
use std::marker::PhantomData;

use super::Aggregate;
use super::decimal_total::DecimalTotal;
use super::float_total::FloatTotal;
use crate::{Data, Decimal, Error, Result};

/// The number of events.
pub fn count<T: 'static>() -> impl Aggregate<T, Output = u64> {
    Count
}

/// The exact sum of a number from each event. It fails if the sum does not fit the number's type.
///
/// Floats are added without rounding, and the sum is rounded once.
pub fn sum<T: 'static, N: Summable>(
    number_of: impl Fn(&T) -> N + 'static,
) -> impl Aggregate<T, Output = N> {
    Sum(number_of, PhantomData)
}

/// The mean of a number from each event, from their exact sum.
pub fn mean<T: 'static, N: Averageable>(
    number_of: impl Fn(&T) -> N + 'static,
) -> impl Aggregate<T, Output = f64> {
    Mean(Sum(number_of, PhantomData))
}

/// What [`sum`] adds: integers of up to 64 bits, floats and [`Decimal`].
pub trait Summable: Exact {}

/// What [`mean`] takes: integers and floats. A [`Decimal`] never passes through a float, so take
/// its sum and count.
pub trait Averageable: Summable {
    #[doc(hidden)]
    fn approximate(total: &Self::Total) -> Option<f64>;
}

/// Seals [`Summable`], as it is no part of the public API.
#[doc(hidden)]
pub trait Exact: Data {
    /// A running total.
    type Total: Data + Default;

    /// Adds a number.
    fn add_to(self, total: &mut Self::Total);
    /// Adds another total.
    fn merge(total: &mut Self::Total, other: &Self::Total);
    /// `None` if the total does not fit.
    fn narrow(total: &Self::Total) -> Option<Self>;
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Summable for $integer {}

        // It would take 2^63 events to wrap 128 bits.
        impl Exact for $integer {
            type Total = i128;

            #[inline]
            fn add_to(self, total: &mut i128) {
                *total = total.wrapping_add(self as i128);
            }

            #[inline]
            fn merge(total: &mut i128, other: &i128) {
                *total = total.wrapping_add(*other);
            }

            #[inline]
            fn narrow(total: &i128) -> Option<Self> {
                Self::try_from(*total).ok()
            }
        }

        impl Averageable for $integer {
            fn approximate(total: &i128) -> Option<f64> {
                Some(*total as f64)
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 isize u8 u16 u32 u64 usize);

macro_rules! floats {
    ($($float:ty)*) => {$(
        impl Summable for $float {}

        impl Exact for $float {
            type Total = FloatTotal;

            fn add_to(self, total: &mut FloatTotal) {
                total.add(self.into());
            }

            fn merge(total: &mut FloatTotal, other: &FloatTotal) {
                total.merge(other);
            }

            fn narrow(total: &FloatTotal) -> Option<Self> {
                let wide = total.rounded()?;
                Some(wide as Self).filter(|narrow| narrow.is_finite() == wide.is_finite())
            }
        }

        impl Averageable for $float {
            fn approximate(total: &FloatTotal) -> Option<f64> {
                total.rounded()
            }
        }
    )*};
}

floats!(f32 f64);

impl Summable for Decimal {}

impl Exact for Decimal {
    type Total = DecimalTotal;

    fn add_to(self, total: &mut DecimalTotal) {
        total.merge(&self.into());
    }

    fn merge(total: &mut DecimalTotal, other: &DecimalTotal) {
        total.merge(other);
    }

    fn narrow(total: &DecimalTotal) -> Option<Self> {
        total.exact()
    }
}

#[cold]
fn overflow<N>() -> Error {
    let name = type_name::<N>().rsplit("::").next().unwrap_or_default();
    Error::new(format_args!("the sum overflows {name}. Sum a wider type, or a larger unit"))
}

struct Count;

impl<T> Aggregate<T> for Count {
    type Accumulator = u64;
    type Output = u64;

    fn empty(&self) -> u64 {
        0
    }

    #[inline]
    fn add(&self, count: &mut u64, _: &T) -> Result<()> {
        *count += 1;
        Ok(())
    }

    #[inline]
    fn merge(&self, count: &mut u64, other: &u64) -> Result<()> {
        *count += other;
        Ok(())
    }

    fn result(&self, count: &u64) -> Result<u64> {
        Ok(*count)
    }
}

struct Sum<F, N>(F, PhantomData<N>);

impl<T, N: Summable, F: Fn(&T) -> N + 'static> Aggregate<T> for Sum<F, N> {
    type Accumulator = N::Total;
    type Output = N;

    fn empty(&self) -> N::Total {
        N::Total::default()
    }

    #[inline]
    fn add(&self, total: &mut N::Total, event: &T) -> Result<()> {
        self.0(event).add_to(total);
        Ok(())
    }

    #[inline]
    fn merge(&self, total: &mut N::Total, other: &N::Total) -> Result<()> {
        N::merge(total, other);
        Ok(())
    }

    fn result(&self, total: &N::Total) -> Result<N> {
        N::narrow(total).ok_or_else(overflow::<N>)
    }
}

struct Mean<F, N>(Sum<F, N>);

impl<T, N: Averageable, F: Fn(&T) -> N + 'static> Aggregate<T> for Mean<F, N> {
    type Accumulator = (u64, N::Total);
    type Output = f64;

    fn empty(&self) -> Self::Accumulator {
        Default::default()
    }

    fn add(&self, (count, total): &mut Self::Accumulator, event: &T) -> Result<()> {
        *count += 1;
        self.0.add(total, event)
    }

    fn merge(
        &self,
        (count, total): &mut Self::Accumulator,
        other: &Self::Accumulator,
    ) -> Result<()> {
        *count += other.0;
        self.0.merge(total, &other.1)
    }

    fn result(&self, (count, total): &Self::Accumulator) -> Result<f64> {
        if *count == 0 {
            return Err(Error::new("there is no mean of no events"));
        }
        Ok(N::approximate(total).ok_or_else(overflow::<f64>)? / *count as f64)
    }
}
