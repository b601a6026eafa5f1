//! Text and bytes in a key end with a zero byte, so zero is escaped within them.

use std::borrow::Cow;

use super::tag::END;
use crate::Error;
use crate::error::{cut_short, damaged};

/// Stands before a 0 or 1 of the content, which is then written one higher. That keeps the order.
const ESCAPE: u8 = 0x01;

#[inline]
pub(super) fn put(out: &mut Vec<u8>, tag: u8, bytes: &[u8]) {
    out.reserve(bytes.len() + 2);
    out.push(tag);
    // A fold has no early exit, so it vectorizes.
    if bytes.iter().fold(true, |plain, &byte| plain & (byte > ESCAPE)) {
        out.extend_from_slice(bytes);
    } else {
        put_escaped(out, bytes);
    }
    out.push(END);
}

fn put_escaped(out: &mut Vec<u8>, bytes: &[u8]) {
    for &byte in bytes {
        match byte {
            END | ESCAPE => out.extend_from_slice(&[ESCAPE, byte + 1]),
            _ => out.push(byte),
        }
    }
}

/// The bytes before the next `end`, which is taken too.
#[inline]
pub(super) fn take_terminated<'a>(input: &mut &'a [u8], end: u8) -> Result<&'a [u8], Error> {
    let length = input.iter().position(|&byte| byte == end).ok_or_else(cut_short)?;
    let bytes = &input[..length];
    *input = &input[length + 1..];
    Ok(bytes)
}

#[inline]
pub(super) fn take_bytes<'a>(input: &mut &'a [u8]) -> Result<Cow<'a, [u8]>, Error> {
    let escaped = take_terminated(input, END)?;
    if !escaped.contains(&ESCAPE) {
        return Ok(escaped.into());
    }
    let mut bytes = Vec::with_capacity(escaped.len());
    let mut rest = escaped.iter();
    while let Some(&byte) = rest.next() {
        bytes.push(match byte {
            ESCAPE => match rest.next() {
                Some(raised @ (1 | 2)) => raised - 1,
                _ => return Err(damaged("an escape is unknown")),
            },
            _ => byte,
        });
    }
    Ok(bytes.into())
}

#[inline]
pub(super) fn take_text<'a>(input: &mut &'a [u8]) -> Result<Cow<'a, str>, Error> {
    let text = match take_bytes(input)? {
        Cow::Borrowed(bytes) => std::str::from_utf8(bytes).ok().map(Cow::from),
        Cow::Owned(bytes) => String::from_utf8(bytes).ok().map(Cow::from),
    };
    text.ok_or_else(|| damaged("text is not UTF-8"))
}
