//! Choosing the records of the next chunk, from what the buffer holds.

use std::sync::Arc;

use super::lines::{self, Extent, Scan};
use super::nesting::Nesting;
use super::{Attempt, Cursor, Cutter, Layout};
use crate::parsing::{Body, Flaw, Located};

impl Cutter {
    pub(super) fn cut_lines(
        &mut self,
        cursor: &mut Cursor,
        layout: &Arc<Layout>,
        window: usize,
    ) -> Attempt {
        let ahead = self.ahead();
        if cursor.skipping.is_some() {
            let line = lines::first_line(ahead);
            cursor.skipping = cursor.skipping.filter(|_| line.is_none());
            return self.pass(cursor, line.map_or(ahead.len(), |line| line.next));
        }
        let delimiter = layout.delimiter();
        let overflows = ahead.len() > self.rules.max_record;
        let view = &ahead[..ahead.len().min(self.rules.max_record + 1)];
        let at_end = self.is_last() && !overflows;
        let (extent, body) = match lines::first_record(view, delimiter) {
            Scan::Ended(extent) => (Some(extent), Body::Records),
            Scan::Unterminated | Scan::Unclosed if !at_end && !overflows => {
                return Attempt::NeedsMore;
            }
            Scan::Unterminated if at_end => (None, Body::Records),
            // Tab-separated files are often written with no quoting at all.
            Scan::Stray | Scan::Unclosed if delimiter == Some(b'\t') => {
                (lines::first_line(view), Body::LiteralRow)
            }
            Scan::Stray => (lines::first_line(view), Body::Flawed(Flaw::StrayQuote)),
            Scan::Unclosed if at_end => {
                (lines::first_line(view), Body::Flawed(Flaw::UnclosedQuote))
            }
            Scan::Unclosed | Scan::Unterminated => {
                (lines::first_line(view), Body::Flawed(Flaw::EndlessQuote))
            }
        };
        let extent = match extent {
            Some(extent) => extent,
            None if overflows => {
                cursor.skipping = Some(Nesting::default());
                let flaw = Flaw::TooLong { number: cursor.lines + 1 };
                return self.take(cursor, view.len(), layout, Body::Flawed(flaw));
            }
            None if at_end => Extent::unterminated(view),
            None => return Attempt::NeedsMore,
        };
        if lines::is_blank(&view[..extent.end], delimiter) {
            return self.pass(cursor, extent.next);
        }
        cursor.line_is_open = extent.end == extent.next;
        let others = match (&body, view.get(extent.next..window.min(view.len()))) {
            (Body::Records, Some(others)) => lines::whole_records(others, delimiter),
            _ => 0,
        };
        self.take(cursor, extent.next + others, layout, body)
    }

    pub(super) fn cut_values(
        &mut self,
        cursor: &mut Cursor,
        layout: &Arc<Layout>,
        window: usize,
    ) -> Attempt {
        let ahead = self.ahead();
        if let Some(nesting) = &mut cursor.skipping {
            let end = nesting.find_end(ahead, cursor.in_array);
            cursor.skipping = cursor.skipping.filter(|_| end.is_none());
            return self.pass(cursor, end.unwrap_or(ahead.len()));
        }
        let is_array = **layout == Layout::JsonArray;
        let gap = pass_punctuation(ahead, is_array, &mut cursor.in_array);
        if gap > 0 {
            return self.pass(cursor, gap);
        }
        // An element has its own number. Other values have their line's, if that is still free.
        let number_after = |last: u64, line: u64| {
            if is_array { last + 1 } else { line.max(last + 1) }
        };
        let (mut values, mut start, mut line) = (Vec::new(), 0, cursor.lines + 1);
        while start < window.min(ahead.len()) {
            let rest = &ahead[start..];
            let view = &rest[..rest.len().min(self.rules.max_record + 1)];
            let mut nesting = Nesting::default();
            let found = nesting.find_end(view, cursor.in_array);
            let end = match found {
                Some(end) if end <= self.rules.max_record => end,
                _ if start > 0 => break,
                _ if view.len() > self.rules.max_record => {
                    cursor.skipping = found.is_none().then_some(nesting);
                    cursor.last_value = number_after(cursor.last_value, line);
                    let flaw = Flaw::TooLong { number: cursor.last_value };
                    return self.take(cursor, view.len(), layout, Body::Flawed(flaw));
                }
                // In an array, a last element without its end is part of a truncated file.
                _ if self.is_last() && !cursor.in_array => view.len(),
                _ => return Attempt::NeedsMore,
            };
            cursor.last_value = number_after(cursor.last_value, line);
            values.push(Located { range: start..start + end, number: cursor.last_value, line });
            let next = end + pass_punctuation(&rest[end..], is_array, &mut cursor.in_array);
            line += lines::count_line_ends(&rest[..next]);
            start += next;
        }
        self.take(cursor, start, layout, Body::Values(values))
    }
}

/// The length of what stands between values, the brackets of a top-level array included.
fn pass_punctuation(bytes: &[u8], is_array: bool, in_array: &mut bool) -> usize {
    let is_punctuation = |byte: &&u8| match byte {
        b'[' | b']' if is_array && *in_array == (**byte == b']') => {
            *in_array = !*in_array;
            true
        }
        other => matches!(other, b' ' | b'\t' | b'\r' | b'\n' | b',' | 0 | 0x1a),
    };
    bytes.iter().take_while(is_punctuation).count()
}
