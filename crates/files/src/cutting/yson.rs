//! Where the records of a YSON list fragment end, found without parsing them.
//!
//! One scan serves text and binary, which may be mixed. As in JSON, a broken text record must not
//! take its neighbours with it: a line end closes a string, and a map that opens a line where no
//! value may stand begins the next record.

use std::sync::Arc;

use memchr::{memchr, memchr_iter, memmem};
use serde::{Deserialize, Serialize};

use super::{Attempt, Cursor, Cutter, Layout};
use crate::parsing::{Body, Flaw, Located};

const BINARY_STRING: u8 = 1;
const BINARY_SIGNED: u8 = 2;
const BINARY_DOUBLE: u8 = 3;
const BINARY_UNSIGNED: u8 = 6;

/// How far into a record the scan is. It is stored while an oversized record is passed over.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct YsonScan {
    within: Within,
    depth: u32,
    /// One bit for each of the outer levels: clear for a list.
    maps: u32,
    /// Whether the last token was `=` or `>`.
    expects_value: bool,
    line_is_fresh: bool,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Within {
    #[default]
    Nothing,
    Quotes,
    Escape,
    Slash,
    LineComment,
    BlockComment,
    Star,
    Varint,
    /// The zigzag varint before a binary string, with the bits and the shift so far.
    Length(u32, u8),
    /// This many bytes of a binary string or double are left.
    Payload(u32),
}

impl Within {
    fn payload(left: u32) -> Self {
        if left == 0 { Self::Nothing } else { Self::Payload(left) }
    }
}

impl YsonScan {
    /// Goes on through `bytes`, and returns where the record ends if it does.
    fn find_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        while let Some(&byte) = bytes.get(at) {
            self.within = match (self.within, byte) {
                (Within::Payload(left), _) => {
                    let passed = (bytes.len() - at).min(left as usize);
                    at += passed - 1;
                    Within::payload(left - passed as u32)
                }
                (Within::Length(bits, shift), _) => {
                    let bits = bits | u32::from(byte & 0x7f) << shift.min(28);
                    match byte {
                        0x80.. if shift < 28 => Within::Length(bits, shift + 7),
                        // A negative length is damage, which the parser reports.
                        _ => Within::payload(if bits & 1 == 0 { bits >> 1 } else { 0 }),
                    }
                }
                (Within::Varint, 0x80..) => Within::Varint,
                (Within::Quotes | Within::Escape | Within::LineComment, b'\n') => {
                    self.line_is_fresh = true;
                    Within::Nothing
                }
                (Within::Varint, _) | (Within::Quotes, b'"') | (Within::Star, b'/') => {
                    Within::Nothing
                }
                (Within::Quotes, b'\\') => Within::Escape,
                (Within::Quotes | Within::Escape, _) => Within::Quotes,
                (Within::Slash, b'/') | (Within::LineComment, _) => Within::LineComment,
                (Within::BlockComment | Within::Star, b'*') => Within::Star,
                (Within::Slash, b'*') | (Within::BlockComment | Within::Star, _) => {
                    Within::BlockComment
                }
                (Within::Nothing | Within::Slash, _) => match byte {
                    b';' if self.depth == 0 => return Some(at),
                    b'{' if self.line_is_fresh && self.in_map() && !self.expects_value => {
                        return Some(at);
                    }
                    b'}' | b']' if self.depth <= 1 => return Some(at + 1),
                    _ => self.begin_token(byte),
                },
            };
            at += 1;
        }
        None
    }

    fn begin_token(&mut self, byte: u8) -> Within {
        match byte {
            b'/' => return Within::Slash,
            b'{' | b'[' | b'<' => {
                let bit = 1u32.checked_shl(self.depth).unwrap_or(0);
                self.maps = (self.maps & !bit) | if byte == b'[' { 0 } else { bit };
                self.depth = self.depth.saturating_add(1);
            }
            b'}' | b']' | b'>' => self.depth = self.depth.saturating_sub(1),
            _ if byte.is_ascii_whitespace() => {
                self.line_is_fresh |= byte == b'\n';
                return Within::Nothing;
            }
            _ => {}
        }
        (self.expects_value, self.line_is_fresh) = (matches!(byte, b'=' | b'>'), false);
        match byte {
            b'"' => Within::Quotes,
            BINARY_STRING => Within::Length(0, 0),
            BINARY_SIGNED | BINARY_UNSIGNED => Within::Varint,
            BINARY_DOUBLE => Within::Payload(8),
            _ => Within::Nothing,
        }
    }

    fn in_map(&self) -> bool {
        let level = self.depth.checked_sub(1);
        level.and_then(|level| self.maps.checked_shr(level)).is_some_and(|bits| bits & 1 == 1)
    }
}

impl Cutter {
    pub(super) fn cut_yson(
        &mut self,
        cursor: &mut Cursor,
        layout: &Arc<Layout>,
        window: usize,
    ) -> Attempt {
        let (ahead, limit) = (self.ahead(), self.rules.max_record);
        if let Some(scan) = &mut cursor.skipping_yson {
            let end = scan.find_end(ahead);
            cursor.skipping_yson = cursor.skipping_yson.filter(|_| end.is_none());
            return self.pass(cursor, end.unwrap_or(ahead.len()));
        }
        let gap = self.yson_gap(ahead);
        if gap > 0 {
            return self.pass(cursor, gap);
        }
        let (mut values, mut start, mut line) = (Vec::new(), 0, cursor.lines + 1);
        while start < window.min(ahead.len()) {
            let rest = &ahead[start..];
            let view = &rest[..rest.len().min(limit + 1)];
            let mut scan = YsonScan::default();
            let found = scan.find_end(view);
            let end = match found {
                Some(end) if end <= limit => end,
                _ if start > 0 => break,
                _ if view.len() > limit => {
                    cursor.skipping_yson = found.is_none().then_some(scan);
                    cursor.last_value += 1;
                    let flaw = Flaw::TooLong { number: cursor.last_value };
                    return self.take(
                        cursor,
                        found.unwrap_or(view.len()),
                        layout,
                        Body::Flawed(flaw),
                    );
                }
                _ if self.is_last() => view.len(),
                _ => return Attempt::NeedsMore,
            };
            cursor.last_value += 1;
            values.push(Located { range: start..start + end, number: cursor.last_value, line });
            let next = end + self.yson_gap(&rest[end..]);
            line += count_line_feeds(&rest[..next]);
            start += next;
        }
        self.take(cursor, start, layout, Body::Values(values))
    }

    /// The length of the separators, white space and whole comments at the start of `bytes`.
    fn yson_gap(&self, bytes: &[u8]) -> usize {
        let mut at = 0;
        loop {
            let view = &bytes[at..bytes.len().min(at + self.rules.max_record + 1)];
            let at_end = self.is_last() && view.len() <= self.rules.max_record;
            let length = match view {
                [b' ' | b'\t' | b'\r' | b'\n' | b';' | 0 | 0x1a, ..] => Some(1),
                [b'/', b'/', ..] => memchr(b'\n', view).or(at_end.then_some(view.len())),
                [b'/', b'*', rest @ ..] => memmem::find(rest, b"*/").map(|end| end + 4),
                _ => None,
            };
            match length {
                Some(length) => at += length,
                None => return at,
            }
        }
    }
}

/// A carriage return is no line end here, since binary values are full of them.
pub(super) fn count_line_feeds(bytes: &[u8]) -> u64 {
    memchr_iter(b'\n', bytes).count() as u64
}
