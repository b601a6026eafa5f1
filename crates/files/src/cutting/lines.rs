//! Where a line or a row ends. The cutter and the parser both ask here, so they cannot disagree.

use memchr::{memchr, memchr_iter, memchr2, memchr3, memrchr2};

/// A record at the start of some bytes. Its line end runs from `end` to `next`.
#[derive(Clone, Copy)]
pub(crate) struct Extent {
    pub end: usize,
    pub next: usize,
    /// A quoted cell may hold line ends.
    pub quoted: bool,
}

pub(crate) enum Scan {
    Ended(Extent),
    /// The bytes run out before a line end.
    Unterminated,
    /// The bytes run out inside quotes.
    Unclosed,
    /// A quoted cell has more text after its closing quote.
    Stray,
}

impl Extent {
    pub fn unterminated(bytes: &[u8]) -> Self {
        Self { end: bytes.len(), next: bytes.len(), quoted: true }
    }

    #[inline]
    fn at(bytes: &[u8], end: usize, quoted: bool) -> Self {
        let pair = bytes[end] == b'\r' && bytes.get(end + 1) == Some(&b'\n');
        Self { end, next: end + 1 + usize::from(pair), quoted }
    }
}

#[inline]
pub(crate) fn first_line(bytes: &[u8]) -> Option<Extent> {
    memchr2(b'\n', b'\r', bytes).map(|end| Extent::at(bytes, end, false))
}

/// Scans one record: a row if there is a delimiter, else a line.
#[inline]
pub(crate) fn first_record(bytes: &[u8], delimiter: Option<u8>) -> Scan {
    let Some(delimiter) = delimiter else {
        return first_line(bytes).map_or(Scan::Unterminated, Scan::Ended);
    };
    let is_content = |byte: &&u8| **byte != b' ' || delimiter == b' ';
    let (mut at, mut quoted) = (0, false);
    while let Some(found) = memchr3(b'\n', b'\r', b'"', &bytes[at..]) {
        let found = at + found;
        if bytes[found] != b'"' {
            return Scan::Ended(Extent::at(bytes, found, quoted));
        }
        at = found + 1;
        // Within a cell, as in `5" disk`, a quote is just a character.
        if bytes[..found].iter().rfind(is_content).is_some_and(|byte| *byte != delimiter) {
            continue;
        }
        quoted = true;
        let Some(closing) = closing_quote(bytes, at) else {
            return Scan::Unclosed;
        };
        at = closing + 1;
        let follower = bytes[at..].iter().find(is_content);
        if follower.is_some_and(|byte| ![delimiter, b'\n', b'\r'].contains(byte)) {
            return Scan::Stray;
        }
    }
    Scan::Unterminated
}

/// The first quote from `at` on that is not doubled.
#[inline]
pub(crate) fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr(b'"', &bytes[at..])?;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// How many bytes at the start are whole, well-quoted records.
pub(super) fn whole_records(bytes: &[u8], delimiter: Option<u8>) -> usize {
    let quote = delimiter.and_then(|_| memchr(b'"', bytes));
    let unquoted = &bytes[..quote.unwrap_or(bytes.len())];
    let mut at = memrchr2(b'\n', b'\r', unquoted).map_or(0, |end| end + 1);
    while quote.is_some()
        && let Scan::Ended(record) = first_record(&bytes[at..], delimiter)
    {
        at += record.next;
    }
    at
}

/// Counts LF, CRLF and lone CR.
pub(crate) fn count_line_ends(bytes: &[u8]) -> u64 {
    let lone_returns = memchr_iter(b'\r', bytes).filter(|at| bytes.get(at + 1) != Some(&b'\n'));
    (memchr_iter(b'\n', bytes).count() + lone_returns.count()) as u64
}

/// Whether a line holds nothing but padding, delimiters, or the DOS end-of-file mark.
#[inline]
pub(crate) fn is_blank(line: &[u8], delimiter: Option<u8>) -> bool {
    line.iter().all(|byte| matches!(byte, b' ' | b'\t' | 0 | 0x1a) || Some(*byte) == delimiter)
}
