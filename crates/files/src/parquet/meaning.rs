//! What a column's plain values stand for.

use forebay_value::{Decimal, Scalar, Time, Uuid, read_mantissa};
use parquet::basic::{ConvertedType, LogicalType, TimeUnit};
use parquet::data_type::Int96;
use parquet::schema::types::ColumnDescriptor;

use super::batch::Batch;
use crate::parsing::json::Node;
use crate::parsing::problem::Problem;
use crate::parsing::tree::{Civil, Tree};
use crate::rules::Rules;

const NANOS_PER_DAY: i128 = 86_400_000_000_000;
const JULIAN_DAY_OF_1970: i128 = 2_440_588;

/// A unit of time is given in nanoseconds.
#[derive(Clone, Copy)]
pub(super) enum Meaning {
    Plain,
    Unsigned,
    Decimal { scale: u32 },
    Date,
    TimeOfDay { unit: i128 },
    Timestamp { unit: i128, is_utc: bool },
    Text,
    Json,
    Uuid,
    HalfFloat,
}

impl Meaning {
    pub fn of(column: &ColumnDescriptor) -> Self {
        let nanos = |unit: &TimeUnit| match unit {
            TimeUnit::MILLIS => 1_000_000,
            TimeUnit::MICROS => 1_000,
            TimeUnit::NANOS => 1,
        };
        // The library fills in the older annotation wherever the newer has one.
        match (column.logical_type_ref(), column.converted_type()) {
            (Some(LogicalType::Timestamp(it)), _) => {
                Self::Timestamp { unit: nanos(&it.unit), is_utc: it.is_adjusted_to_u_t_c }
            }
            (Some(LogicalType::Time(it)), _) => Self::TimeOfDay { unit: nanos(&it.unit) },
            (Some(LogicalType::Uuid), _) => Self::Uuid,
            (Some(LogicalType::Float16), _) => Self::HalfFloat,
            (_, ConvertedType::TIMESTAMP_MILLIS) => {
                Self::Timestamp { unit: 1_000_000, is_utc: true }
            }
            (_, ConvertedType::TIMESTAMP_MICROS) => Self::Timestamp { unit: 1_000, is_utc: true },
            (_, ConvertedType::TIME_MILLIS) => Self::TimeOfDay { unit: 1_000_000 },
            (_, ConvertedType::TIME_MICROS) => Self::TimeOfDay { unit: 1_000 },
            (_, ConvertedType::DATE) => Self::Date,
            (_, ConvertedType::DECIMAL) => {
                Self::Decimal { scale: column.type_scale().max(0) as u32 }
            }
            (_, ConvertedType::UTF8 | ConvertedType::ENUM) => Self::Text,
            (_, ConvertedType::JSON) => Self::Json,
            (_, ConvertedType::UINT_8 | ConvertedType::UINT_16)
            | (_, ConvertedType::UINT_32 | ConvertedType::UINT_64) => Self::Unsigned,
            _ => Self::Plain,
        }
    }

    /// The batch's value at `index`. The length of a string is added to `size`.
    #[inline]
    pub fn read<'a>(
        self,
        batch: &'a Batch,
        index: usize,
        rules: &'a Rules,
        size: &mut usize,
    ) -> Option<Tree<'a>> {
        let is_unsigned = matches!(self, Self::Unsigned);
        if let Some(&long) = batch.longs.get(index) {
            Some(
                self.of_integer(
                    if is_unsigned { (long as u64).into() } else { long.into() },
                    rules,
                ),
            )
        } else if let Some(&int) = batch.ints.get(index) {
            Some(self.of_integer(if is_unsigned { (int as u32).into() } else { int.into() }, rules))
        } else if let Some(bytes) =
            batch.bytes.get(index).or(batch.fixed.get(index).map(|it| &**it))
        {
            *size += bytes.len();
            Some(self.of_bytes(bytes.data(), rules))
        } else {
            (batch.doubles.get(index).map(|double| Tree::Float(*double)))
                .or_else(|| batch.floats.get(index).map(|float| Tree::Float((*float).into())))
                .or_else(|| batch.bools.get(index).map(|value| Tree::Bool(*value)))
                .or_else(|| batch.old_times.get(index).map(old_time))
        }
    }

    #[inline]
    fn of_integer(self, value: i128, rules: &Rules) -> Tree<'_> {
        let zone = rules.zoned.as_ref();
        match self {
            Self::Decimal { scale } => decimal(value, scale),
            Self::Timestamp { unit, is_utc: true } => time(value * unit, instant),
            Self::Timestamp { unit, is_utc: false } => {
                time(value * unit, |wall| Tree::Civil(Civil { wall, is_date: false, zone }))
            }
            Self::Date => {
                time(value * NANOS_PER_DAY, |wall| Tree::Civil(Civil { wall, is_date: true, zone }))
            }
            Self::TimeOfDay { unit } => Tree::Text(time_of_day(value * unit).into()),
            _ => Tree::Int(value),
        }
    }

    #[inline]
    fn of_bytes<'a>(self, bytes: &'a [u8], rules: &Rules) -> Tree<'a> {
        match (self, bytes) {
            (Self::Text, _) => Tree::text(bytes),
            (Self::Json, _) => {
                match str::from_utf8(bytes).map(|text| (text, Node::parse(text, rules))) {
                    Ok((text, Ok(node))) => Tree::Json(text, node),
                    Ok((text, Err(problem))) => Tree::Unfit(text.into(), problem),
                    Err(_) => Tree::Bytes(bytes.into()),
                }
            }
            (Self::Decimal { scale }, _) => match read_mantissa(bytes) {
                Some(mantissa) => decimal(mantissa, scale),
                None => too_many_digits(wide_digits(bytes), scale),
            },
            (Self::HalfFloat, &[low, high]) => Tree::Float(half(u16::from_le_bytes([low, high]))),
            _ => match (self, <[u8; 16]>::try_from(bytes)) {
                (Self::Uuid, Ok(bytes)) => Tree::Exact(Scalar::Uuid(Uuid::from_bytes(bytes))),
                _ => Tree::Bytes(bytes.into()),
            },
        }
    }
}

fn instant<'a>(time: Time) -> Tree<'a> {
    Tree::Exact(Scalar::Time(time))
}

#[inline]
fn time<'a>(nanos: i128, make: impl FnOnce(Time) -> Tree<'a>) -> Tree<'a> {
    let micros = nanos.div_euclid(1000);
    i64::try_from(micros).map(Time::from_micros).map(make).unwrap_or_else(|_| {
        let shown = format!("{micros} microseconds since 1970");
        let problem = Problem::new(format_args!("{shown} is out of range for a time"));
        Tree::Unfit(shown, problem)
    })
}

/// Nanoseconds of the day, and then the Julian day.
fn old_time<'a>(value: &Int96) -> Tree<'a> {
    let word = |index: usize| value.data().get(index).copied().unwrap_or(0);
    let nanos = (u64::from(word(1)) << 32 | u64::from(word(0))) as i64;
    let days = i128::from(word(2) as i32) - JULIAN_DAY_OF_1970;
    time(days * NANOS_PER_DAY + i128::from(nanos), instant)
}

fn time_of_day(nanos: i128) -> String {
    let (seconds, fraction) = (nanos.div_euclid(1_000_000_000), nanos.rem_euclid(1_000_000_000));
    let fraction = format!(".{fraction:09}");
    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
    format!("{:02}:{:02}:{:02}{fraction}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn half(bits: u16) -> f64 {
    let (exponent, fraction) = (i32::from(bits >> 10 & 31), f64::from(bits & 1023));
    let size = match exponent {
        0 => fraction * 2f64.powi(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        _ => (1024.0 + fraction) * 2f64.powi(exponent - 25),
    };
    if bits >> 15 == 1 { -size } else { size }
}

fn is_negative(bytes: &[u8]) -> bool {
    bytes.first().is_some_and(|first| *first >= 0x80)
}

fn decimal<'a>(mantissa: i128, scale: u32) -> Tree<'a> {
    match Decimal::new(mantissa, scale) {
        Some(decimal) => Tree::Exact(Scalar::Decimal(decimal)),
        None if scale == 0 => Tree::Int(mantissa),
        None => too_many_digits(mantissa.to_string(), scale),
    }
}

/// A number beyond 128 bits may still be a small one with many zeros after the point.
#[cold]
fn too_many_digits<'a>(digits: String, scale: u32) -> Tree<'a> {
    let shown = format!("{digits}e-{scale}");
    let kept = digits.trim_end_matches('0');
    let exponent = (digits.len() - kept.len()) as i64 - i64::from(scale);
    match format!("{kept}e{exponent}").parse() {
        Ok(decimal) => Tree::Exact(Scalar::Decimal(decimal)),
        Err(_) => {
            let problem =
                Problem::about(&shown, "has more than the 28 digits that a decimal holds");
            Tree::Unfit(shown, problem.with_remedy("Round it, or read it as text."))
        }
    }
}

/// The decimal digits of a number that `read_mantissa` cannot hold.
#[cold]
fn wide_digits(bytes: &[u8]) -> String {
    const WIDEST: usize = 64;
    if bytes.len() > WIDEST {
        return format!("(a number of {} bytes)", bytes.len());
    }
    let negative = is_negative(bytes);
    // Least significant first. A negative number's size is its bits inverted, plus one.
    let mut digits = vec![0; bytes.len() * 3];
    let mut multiply_add = |factor: u32, mut carry: u32| {
        for digit in &mut digits {
            carry += *digit * factor;
            (*digit, carry) = (carry % 10, carry / 10);
        }
    };
    bytes
        .iter()
        .for_each(|byte| multiply_add(256, u32::from(if negative { !byte } else { *byte })));
    multiply_add(1, negative.into());
    let digits = digits.iter().rev().skip_while(|digit| **digit == 0);
    let digits = digits.filter_map(|digit| char::from_digit(*digit, 10));
    negative.then_some('-').into_iter().chain(digits).collect()
}
