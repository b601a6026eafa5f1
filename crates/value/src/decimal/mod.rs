//! Exact decimal numbers. An operation gives the exact answer or none.
//!
//! `rust_decimal` holds, compares and prints the number. Its parser and its checked arithmetic
//! round when digits run out, so those are done here.

mod serialization;

use std::fmt;
use std::ops::Neg;
use std::str::FromStr;

use crate::Error;
use crate::error::quoted;

/// A decimal of up to 28 digits, any of which may follow the point.
///
/// It keeps its trailing zeros, but `1.50` equals `1.5`. JSON gets it as a string, and may give it
/// as a string or a number. It never passes through a float.
///
/// ```
/// use forebay_value::Decimal;
///
/// let sum = "0.10".parse::<Decimal>()?.checked_add("0.2".parse()?);
/// assert_eq!(sum.map(|sum| sum.to_string()).as_deref(), Some("0.30"));
/// # Ok::<(), forebay_value::Error>(())
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Decimal(rust_decimal::Decimal);

const MAX_SCALE: u32 = rust_decimal::Decimal::MAX_SCALE;

impl Decimal {
    /// Zero.
    pub const ZERO: Self = Self(rust_decimal::Decimal::ZERO);
    /// One.
    pub const ONE: Self = Self(rust_decimal::Decimal::ONE);

    /// `mantissa` divided by ten to the power `scale`, if that can be held exactly.
    pub fn new(mut mantissa: i128, mut scale: u32) -> Option<Self> {
        if mantissa == 0 {
            scale = scale.min(MAX_SCALE);
        }
        loop {
            match rust_decimal::Decimal::try_from_i128_with_scale(mantissa, scale) {
                Ok(decimal) => return Some(Self(decimal)),
                Err(_) if scale > 0 && mantissa % 10 == 0 => {
                    (mantissa, scale) = (mantissa / 10, scale - 1);
                }
                Err(_) => return None,
            }
        }
    }

    /// The digits without the point: 150 for `1.50`.
    pub const fn mantissa(self) -> i128 {
        self.0.mantissa()
    }

    /// How many digits follow the point.
    pub const fn scale(self) -> u32 {
        self.0.scale()
    }

    /// The same number without trailing zeros after the point.
    pub fn normalize(self) -> Self {
        Self(self.0.normalize())
    }

    /// Rounds to at most `places` digits after the point, with halves going to the even digit.
    pub fn round(self, places: u32) -> Self {
        Self(self.0.round_dp(places)).without_negative_zero()
    }

    /// The exact sum, or `None` if it has too many digits.
    pub fn checked_add(self, other: Self) -> Option<Self> {
        let add = |a: Self, b: Self| {
            let scale = a.scale().max(b.scale());
            let aligned = |n: Self| n.mantissa().checked_mul(10i128.pow(scale - n.scale()));
            Self::new(aligned(a)?.checked_add(aligned(b)?)?, scale)
        };
        add(self, other).or_else(|| add(self.normalize(), other.normalize()))
    }

    /// The exact difference, or `None` if it has too many digits.
    pub fn checked_sub(self, other: Self) -> Option<Self> {
        self.checked_add(-other)
    }

    /// The exact product, or `None` if it has too many digits or the mantissas' product
    /// exceeds 128 bits.
    pub fn checked_mul(self, other: Self) -> Option<Self> {
        let multiply = |a: Self, b: Self| {
            Self::new(a.mantissa().checked_mul(b.mantissa())?, a.scale() + b.scale())
        };
        multiply(self, other).or_else(|| multiply(self.normalize(), other.normalize()))
    }

    /// `mantissa` times ten to the power `exponent`, if that can be held exactly.
    pub(crate) fn from_scientific(mantissa: i128, exponent: i32) -> Option<Self> {
        match u32::try_from(exponent) {
            Ok(_) if mantissa == 0 => Some(Self::ZERO),
            Ok(zeros) => Self::new(mantissa.checked_mul(10i128.checked_pow(zeros)?)?, 0),
            Err(_) => Self::new(mantissa, exponent.unsigned_abs()),
        }
    }

    fn without_negative_zero(mut self) -> Self {
        if self.0.is_zero() {
            self.0.set_sign_positive(true);
        }
        self
    }
}

impl Neg for Decimal {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0).without_negative_zero()
    }
}

macro_rules! from_integers {
    ($($type:ty),*) => {$(
        impl From<$type> for Decimal {
            fn from(number: $type) -> Self {
                Self(number.into())
            }
        }
    )*};
}
from_integers!(i8, i16, i32, i64, u8, u16, u32, u64);

impl FromStr for Decimal {
    type Err = Error;

    /// Reads `-12.50` or `1.25e3`. A number with too many digits is refused, never rounded.
    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |cause| Error::new(format_args!("{} {cause}", quoted(text)));
        let trimmed = text.trim();
        let (number, exponent) = trimmed.split_once(['e', 'E']).unwrap_or((trimmed, "0"));
        let unsigned = number.strip_prefix(['+', '-']).unwrap_or(number);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let mut digits = whole.bytes().chain(fraction.bytes()).peekable();
        let plain = digits.peek().is_some() && digits.all(|digit| digit.is_ascii_digit());
        let (true, Ok(exponent)) = (plain, exponent.parse::<i32>()) else {
            return Err(refuse("is not a decimal number. Write it like -1234.50"));
        };
        let read = |fraction: &str| {
            let mantissa =
                whole.bytes().chain(fraction.bytes()).try_fold(0i128, |sum, digit| {
                    sum.checked_mul(10)?.checked_add((digit - b'0').into())
                })?;
            Self::from_scientific(mantissa, exponent.checked_sub(fraction.len().try_into().ok()?)?)
        };
        let size = read(fraction)
            .or_else(|| read(fraction.trim_end_matches('0')))
            .ok_or_else(|| refuse("has more than the 28 digits that a decimal holds. Round it"))?;
        Ok(if number.starts_with('-') { -size } else { size })
    }
}

impl fmt::Display for Decimal {
    /// A precision, as in `{:.2}`, rounds as [`Decimal::round`] does.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(places) = f.precision() else {
            return self.0.fmt(f);
        };
        let rounded = self.round(places.min(MAX_SCALE as usize) as u32);
        let point = if rounded.scale() == 0 && places > 0 { "." } else { "" };
        let zeros = "0".repeat(places.saturating_sub(rounded.scale() as usize));
        f.pad_integral(rounded >= Self::ZERO, "", &format!("{}{point}{zeros}", rounded.0.abs()))
    }
}

impl fmt::Debug for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// A mantissa as Avro and Parquet store it: big-endian two's complement of any length, if it fits.
pub fn read_mantissa(bytes: &[u8]) -> Option<i128> {
    let sign = -i128::from(bytes.first().is_some_and(|first| *first >= 0x80));
    bytes.iter().try_fold(sign, |high, low| high.checked_mul(256)?.checked_add((*low).into()))
}
