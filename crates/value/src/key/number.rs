//! Numbers in a key give their size first and their digits after, so bytes compare as numbers do.

use super::{tag, text};
use crate::error::{cut_short, damaged};
use crate::{Decimal, Error};

const LARGEST_SMALL: u8 = tag::LAST_SMALL_INT - tag::ZERO;

#[inline(always)]
pub(super) fn put_unsigned(out: &mut Vec<u8>, number: u128) {
    if number <= LARGEST_SMALL.into() {
        return out.push(tag::ZERO + number as u8);
    }
    if number >> 56 != 0 {
        return put_wide(out, number);
    }
    // The tag and the digits fit in one word.
    let width = 8 - (number as u64).leading_zeros() / 8;
    let tagged = u64::from(tag::LAST_SMALL_INT + width as u8) << 56;
    let end = out.len() + 1 + width as usize;
    out.extend_from_slice(&(tagged | (number as u64) << (56 - 8 * width)).to_be_bytes());
    out.truncate(end);
}

fn put_wide(out: &mut Vec<u8>, number: u128) {
    let width = width(number);
    out.push(tag::LAST_SMALL_INT + width);
    put_low_bytes(out, number, width);
}

#[inline(always)]
pub(super) fn put_signed(out: &mut Vec<u8>, number: i128) {
    if number >= 0 { put_unsigned(out, number as u128) } else { put_negative(out, number as u128) }
}

fn put_negative(out: &mut Vec<u8>, bits: u128) {
    let width = width(!bits);
    out.push(tag::ZERO - width);
    put_low_bytes(out, bits, width);
}

/// How many bytes hold `number`: at least one.
#[inline]
fn width(number: u128) -> u8 {
    16 - ((number | 1).leading_zeros() / 8) as u8
}

#[inline]
fn put_low_bytes(out: &mut Vec<u8>, bits: u128, width: u8) {
    // Writing all 16 bytes and cutting back avoids a call to copy a varying count.
    let end = out.len() + usize::from(width);
    out.extend_from_slice(&(bits << (128 - 8 * u32::from(width))).to_be_bytes());
    out.truncate(end);
}

pub(super) enum Integer {
    Unsigned(u128),
    Negative(i128),
}

/// Reads an integer, tag and all. Only the shortest form is valid.
#[inline]
pub(super) fn take_integer(input: &mut &[u8]) -> Result<Integer, Error> {
    let tag = *input.split_off_first().ok_or_else(cut_short)?;
    let mut take = |count: u8, fill: u128| {
        let bytes = input.split_off(..usize::from(count))?;
        let bits = bytes.iter().fold(fill, |bits, &byte| bits << 8 | u128::from(byte));
        (width(bits ^ fill) == count).then_some(bits)
    };
    let integer = match tag {
        tag::ZERO..=tag::LAST_SMALL_INT => Some(Integer::Unsigned((tag - tag::ZERO).into())),
        tag::FIRST_INT..tag::ZERO => {
            let number = take(tag::ZERO - tag, u128::MAX).map(|bits| bits as i128);
            number.filter(|&number| number < 0).map(Integer::Negative)
        }
        tag::FIRST_WIDE_INT..=tag::LAST_INT => {
            let number = take(tag - tag::LAST_SMALL_INT, 0);
            number.filter(|&number| number > LARGEST_SMALL.into()).map(Integer::Unsigned)
        }
        _ => None,
    };
    integer.ok_or_else(|| damaged("an integer is malformed"))
}

const DECIMAL_ZERO: u8 = 0x80;
const EXPONENT_BIAS: i32 = 0xc0;

/// Writes 0.d₁d₂… × 10ᵉ as `e`, the digits in pairs, and a zero; all inverted if negative.
pub(super) fn put_decimal(out: &mut Vec<u8>, decimal: Decimal) {
    let mut rest = decimal.mantissa().unsigned_abs();
    if rest == 0 {
        return out.push(DECIMAL_ZERO);
    }
    let count = rest.ilog10() + 1;
    let invert = if decimal.mantissa() < 0 { 0xff } else { 0 };
    out.push((EXPONENT_BIAS + count as i32 - decimal.scale() as i32) as u8 ^ invert);
    rest *= 10u128.pow(count % 2);
    let mut place = 100u128.pow(count.div_ceil(2));
    while rest != 0 {
        place /= 100;
        out.push(((rest / place) as u8 + 1) ^ invert);
        rest %= place;
    }
    out.push(tag::END ^ invert);
}

pub(super) fn take_decimal(input: &mut &[u8]) -> Result<Decimal, Error> {
    let head = *input.split_off_first().ok_or_else(cut_short)?;
    if head == DECIMAL_ZERO {
        return Ok(Decimal::ZERO);
    }
    let (invert, sign) = if head < DECIMAL_ZERO { (0xff, -1) } else { (0, 1) };
    let pairs = text::take_terminated(input, tag::END ^ invert)?;
    let pair = |byte: &u8| (byte ^ invert) - 1;
    let shortest = pairs.first().map(pair) >= Some(10) && pairs.last().map(pair) > Some(0);
    let decimal = (shortest && pairs.len() <= 15 && pairs.iter().all(|byte| pair(byte) < 100))
        .then(|| {
            let mantissa = pairs.iter().fold(0, |sum, byte| sum * 100 + i128::from(pair(byte)));
            let exponent = i32::from(head ^ invert) - EXPONENT_BIAS - 2 * pairs.len() as i32;
            Decimal::from_scientific(sign * mantissa, exponent)
        });
    decimal.flatten().map(Decimal::normalize).ok_or_else(|| damaged("a decimal is malformed"))
}
