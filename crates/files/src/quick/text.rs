//! Finding the bytes that a JSON string cannot hold as they are, sixteen at a time.

use wide::u8x16;

#[inline(always)]
fn is_special(byte: u8) -> bool {
    (byte == b'"') | (byte == b'\\') | (byte < 0x20)
}

/// A bit for each special byte.
#[inline(always)]
pub(super) fn specials(block: &[u8; 16]) -> u32 {
    let block = u8x16::from_array(*block);
    let controls = block.min(u8x16::splat(0x1f)).simd_eq(block);
    (block.simd_eq(u8x16::splat(b'"')) | block.simd_eq(u8x16::splat(b'\\')) | controls).to_bitmask()
}

/// The first quote, backslash or control character from `at` on, or else the end.
#[inline(always)]
pub(super) fn next_special(bytes: &[u8], at: usize) -> usize {
    match bytes.get(at..).and_then(<[u8]>::first_chunk).map(specials) {
        Some(found @ 1..) => at + found.trailing_zeros() as usize,
        _ => next_special_far_off(bytes, at),
    }
}

/// Long strides, since the last turn of a loop is seldom predicted.
#[inline(never)]
fn next_special_far_off(bytes: &[u8], mut at: usize) -> usize {
    while let Some(stride) = bytes.get(at..).and_then(<[u8]>::first_chunk::<96>) {
        let blocks = stride.as_chunks().0.iter().rev();
        match blocks.fold(0u128, |found, block| found << 16 | u128::from(specials(block))) {
            0 => at += stride.len(),
            found => return at + found.trailing_zeros() as usize,
        }
    }
    while let Some(block) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        match specials(block) {
            0 => at += 16,
            found => return at + found.trailing_zeros() as usize,
        }
    }
    (at..bytes.len()).find(|at| is_special(bytes[*at])).unwrap_or(bytes.len())
}

/// Inlined, so that the answer for a field's name is a constant.
#[inline(always)]
pub(super) fn needs_escapes(bytes: &[u8]) -> bool {
    match bytes.last_chunk() {
        Some(last) => {
            let blocks = bytes.as_chunks().0.iter();
            blocks.fold(specials(last), |found, block| found | specials(block)) != 0
        }
        None => bytes.iter().fold(false, |found, byte| found | is_special(*byte)),
    }
}
