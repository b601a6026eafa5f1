//! Where a JSON value ends, found by following strings and brackets without parsing.
//!
//! A broken value must not take its neighbours with it. So a line end closes a string, and an
//! object that opens a line where no value may stand begins the next record.

use serde::{Deserialize, Serialize};

/// How far into a value the scan is. It is stored while an oversized value is passed over.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Nesting {
    depth: u32,
    /// One bit for each of the outer levels: set for an object, clear for an array.
    objects: u32,
    in_string: bool,
    escaped: bool,
    /// The last byte outside strings that is not white space, or 0 before the value.
    previous: u8,
    line_is_fresh: bool,
}

impl Nesting {
    /// Goes on through `bytes`, and returns where the value ends if it does.
    pub fn find_end(&mut self, bytes: &[u8], in_array: bool) -> Option<usize> {
        for (at, &byte) in bytes.iter().enumerate() {
            if byte == b'\n' || byte == b'\r' {
                if self.depth == 0 {
                    return Some(at);
                }
                (self.in_string, self.escaped, self.line_is_fresh) = (false, false, true);
            } else if self.in_string {
                self.in_string = self.escaped || byte != b'"';
                self.escaped = !self.escaped && byte == b'\\';
            } else if byte != b' ' && byte != b'\t' {
                match byte {
                    b'"' => self.in_string = true,
                    b'{' if self.line_is_fresh && self.in_object() && self.previous != b':' => {
                        return Some(at);
                    }
                    b']' if in_array && self.depth == 1 && self.in_object() => return Some(at),
                    b',' | b']' if in_array && self.depth == 0 && self.previous != 0 => {
                        return Some(at);
                    }
                    b'{' | b'[' => {
                        let bit = 1u32.checked_shl(self.depth).unwrap_or(0);
                        self.objects = (self.objects & !bit) | if byte == b'{' { bit } else { 0 };
                        self.depth = self.depth.saturating_add(1);
                    }
                    b'}' | b']' if self.depth <= 1 => return Some(at + 1),
                    b'}' | b']' => self.depth -= 1,
                    _ => {}
                }
                (self.previous, self.line_is_fresh) = (byte.max(1), false);
            }
        }
        None
    }

    fn in_object(&self) -> bool {
        let level = self.depth.checked_sub(1);
        level.and_then(|level| self.objects.checked_shr(level)).is_some_and(|bits| bits & 1 == 1)
    }
}

/// Whether brackets outside strings nest deeper than `limit`.
#[inline]
pub(crate) fn is_deeper_than(json: &[u8], limit: usize) -> bool {
    if json.len() <= limit || memchr::memchr2_iter(b'{', b'[', json).nth(limit).is_none() {
        return false;
    }
    let (mut depth, mut in_string, mut escaped) = (0usize, false, false);
    json.iter().any(|byte| {
        match byte {
            _ if escaped => escaped = false,
            b'\\' => escaped = in_string,
            b'"' => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth > limit
    })
}
