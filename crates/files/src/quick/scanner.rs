//! The tokens of one line of JSON.

use super::text::{next_special, specials};
use super::{Miss, miss};

/// More digits might not fit in 63 bits.
const MOST_DIGITS: usize = 18;
const EACH_BYTE: u64 = u64::MAX / 255;

pub(super) struct Scanner<'a> {
    /// It may go on beyond the line, which spares most strings a slow last few bytes.
    text: &'a str,
    pub at: usize,
    depth_left: usize,
}

impl<'a> Scanner<'a> {
    #[inline]
    pub fn new(text: &'a str, at: usize, max_depth: usize) -> Self {
        Self { text, at, depth_left: max_depth }
    }

    /// Zero at the end.
    #[inline(always)]
    fn byte(&self, at: usize) -> u8 {
        self.text.as_bytes().get(at).copied().unwrap_or(0)
    }

    /// The next byte that is no space or tab.
    #[inline(always)]
    pub fn peek(&mut self) -> u8 {
        loop {
            match self.byte(self.at) {
                b' ' | b'\t' => self.at += 1,
                byte => return byte,
            }
        }
    }

    #[inline(always)]
    pub fn accept(&mut self, byte: u8) -> bool {
        // A branch, which is predicted, so that the next token need not wait for this load.
        if self.byte(self.at) == byte {
            self.at += 1;
            return true;
        }
        matches!(self.byte(self.at), b' ' | b'\t') && self.accept_after_spaces(byte)
    }

    #[inline(never)]
    fn accept_after_spaces(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    #[inline(always)]
    pub fn expect(&mut self, byte: u8) -> Result<(), Miss> {
        if self.accept(byte) { Ok(()) } else { Err(miss()) }
    }

    #[inline]
    pub fn word(&mut self, word: &str) -> Result<(), Miss> {
        self.peek();
        if !self.text.as_bytes()[self.at..].starts_with(word.as_bytes()) {
            return Err(miss());
        }
        self.at += word.len();
        Ok(())
    }

    #[inline(always)]
    pub fn open(&mut self, bracket: u8) -> Result<(), Miss> {
        self.depth_left = self.depth_left.checked_sub(1).ok_or_else(miss)?;
        self.expect(bracket)
    }

    #[inline(always)]
    pub fn close(&mut self, bracket: u8) -> Result<(), Miss> {
        self.depth_left += 1;
        self.expect(bracket)
    }

    #[inline]
    pub fn end_line(&mut self) -> Option<usize> {
        match self.peek() {
            b'\r' if self.byte(self.at + 1) == b'\n' => Some(self.at + 2),
            b'\n' | b'\r' => Some(self.at + 1),
            _ => (self.at == self.text.len()).then_some(self.at),
        }
    }

    /// Takes a key and its colon, if they come next with no spaces and the key has this length.
    /// What follows can then be read before this is checked.
    #[inline(always)]
    pub fn key_of_length(&mut self, length: usize) -> Option<&'a str> {
        let (start, end) = (self.at + 1, self.at + 1 + length);
        let [b'"', block @ ..] = self.text.as_bytes().get(self.at..)?.first_chunk::<17>()? else {
            return None;
        };
        let is_so = length < 15
            && specials(block) << (31 - length) == 1 << 31
            && block[length..length + 2] == *b"\":";
        let key = is_so.then(|| self.text.get(start..end))??;
        self.at = end + 2;
        Some(key)
    }

    /// Takes a string, if one comes next and has no escapes.
    #[inline(always)]
    pub fn plain_string(&mut self) -> Option<&'a str> {
        if self.byte(self.at) != b'"' && self.peek() != b'"' {
            return None;
        }
        let start = self.at + 1;
        let end = next_special(self.text.as_bytes(), start);
        let string = (self.byte(end) == b'"').then(|| self.text.get(start..end))??;
        self.at = end + 1;
        Some(string)
    }

    /// Takes a number, if one comes next and is a short whole one.
    #[inline(always)]
    pub fn plain_integer(&mut self) -> Option<i64> {
        if self.peek() == b'-' {
            return self.negative_integer();
        }
        self.digits(self.at)
    }

    #[inline(never)]
    fn negative_integer(&mut self) -> Option<i64> {
        // Minus zero is a float.
        (self.byte(self.at + 1) != b'0').then(|| self.digits(self.at + 1))?.map(|number| -number)
    }

    #[inline(always)]
    fn digits(&mut self, start: usize) -> Option<i64> {
        let (mut number, mut end) = self.first_digits(start);
        while end - start < MOST_DIGITS && self.byte(end).is_ascii_digit() {
            number = number * 10 + i64::from(self.byte(end) - b'0');
            end += 1;
        }
        let is_odd = end == start || (self.byte(start) == b'0' && end > start + 1);
        if is_odd || matches!(self.byte(end), b'0'..=b'9' | b'.' | b'e' | b'E') {
            return None;
        }
        self.at = end;
        Some(number)
    }

    /// The value and the end of up to eight digits, with no branch on how many they are.
    #[inline(always)]
    fn first_digits(&self, start: usize) -> (i64, usize) {
        let Some(bytes) = self.text.as_bytes().get(start..).and_then(<[u8]>::first_chunk) else {
            return (0, start);
        };
        let values = u64::from_le_bytes(*bytes) ^ (EACH_BYTE * u64::from(b'0'));
        // A carry only spoils bytes after the first that is no digit.
        let above_nine = (values | values.wrapping_add(EACH_BYTE * 0x76)) & (EACH_BYTE * 0x80);
        let count = above_nine.trailing_zeros() / 8;
        let digits = values.checked_shl(64 - 8 * count).unwrap_or(0);
        let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
        ((fours.wrapping_mul(10_000 << 32 | 1) >> 32) as i64, start + count as usize)
    }

    /// Moves over a string or what looks like a number, and leaves the checking to the caller.
    pub fn pass_scalar(&mut self) -> Result<(), Miss> {
        if !self.accept(b'"') {
            while matches!(self.byte(self.at), b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E') {
                self.at += 1;
            }
            return Ok(());
        }
        loop {
            let special = next_special(self.text.as_bytes(), self.at);
            match self.byte(special) {
                b'\\' if self.byte(special + 1) >= b' ' => self.at = special + 2,
                b'"' => {
                    self.at = special + 1;
                    return Ok(());
                }
                _ => return Err(miss()),
            }
        }
    }

    pub fn since(&self, start: usize) -> Result<&'a str, Miss> {
        self.text.get(start..self.at).ok_or_else(miss)
    }
}
