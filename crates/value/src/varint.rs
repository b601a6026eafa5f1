//! Unsigned LEB128: seven bits a byte, lowest first.

use crate::Error;
use crate::error::{cut_short, damaged};

/// Appends `value` in one to ten bytes.
#[inline]
pub fn put_varint(out: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        out.push(value as u8 | 0x80);
        value >>= 7;
    }
    out.push(value as u8);
}

/// Reads what [`put_varint`] wrote, and moves `input` past it.
#[inline]
pub fn take_varint(input: &mut &[u8]) -> Result<u64, Error> {
    let mut value = 0;
    for (index, &byte) in input.iter().enumerate() {
        if index == 9 && byte > 1 {
            return Err(damaged("a number exceeds 64 bits"));
        }
        value |= u64::from(byte & 0x7f) << (7 * index);
        if byte < 0x80 {
            *input = &input[index + 1..];
            return Ok(value);
        }
    }
    Err(cut_short())
}
