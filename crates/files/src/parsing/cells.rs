//! Splitting a row into cells, in buffers that are reused from row to row.

use crate::cutting::lines::closing_quote;

#[derive(Default)]
pub(crate) struct Cells {
    spans: Vec<Span>,
    /// The cells that had doubled quotes. All others are read from the row itself.
    unescaped: String,
}

#[derive(Clone, Copy)]
struct Span {
    start: usize,
    end: usize,
    is_unescaped: bool,
}

impl Cells {
    /// Splits a row that the cutter accepted, and returns how many cells it has. Only the first
    /// `most` are kept. Padding is dropped, unless it is inside quotes.
    #[inline]
    pub fn split(&mut self, row: &str, delimiter: u8, quotes: bool, most: usize) -> usize {
        self.spans.clear();
        self.unescaped.clear();
        let bytes = row.as_bytes();
        let cell_end = |from: usize| {
            from + bytes[from..]
                .iter()
                .position(|byte| *byte == delimiter)
                .unwrap_or(bytes.len() - from)
        };
        let (mut start, mut count) = (0, 0);
        while start <= bytes.len() {
            while delimiter != b' ' && bytes.get(start) == Some(&b' ') {
                start += 1;
            }
            let opens = quotes && bytes.get(start) == Some(&b'"');
            let closing = opens.then(|| closing_quote(bytes, start + 1)).flatten();
            let end = cell_end(closing.unwrap_or(start));
            if count < most {
                let span = match closing {
                    Some(closing) => self.unquote(row, start + 1, closing),
                    None => trimmed(bytes, start, end),
                };
                self.spans.push(span);
            }
            (start, count) = (end + 1, count + 1);
        }
        count
    }

    fn unquote(&mut self, row: &str, start: usize, end: usize) -> Span {
        let text = &row[start..end];
        if !text.contains('"') {
            return Span { start, end, is_unescaped: false };
        }
        let start = self.unescaped.len();
        // Quotes come in pairs here, so every second piece is the second of a pair.
        self.unescaped.extend(text.split_inclusive('"').step_by(2));
        Span { start, end: self.unescaped.len(), is_unescaped: true }
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// A cell of the row that was split last. Those beyond its end are empty.
    #[inline]
    pub fn get<'a>(&'a self, row: &'a str, index: usize) -> &'a str {
        self.spans.get(index).map_or("", |span| {
            let source = if span.is_unescaped { &self.unescaped } else { row };
            &source[span.start..span.end]
        })
    }
}

#[inline]
fn trimmed(bytes: &[u8], mut start: usize, mut end: usize) -> Span {
    while start < end && matches!(bytes[end - 1], b' ' | b'\t') {
        end -= 1;
    }
    while start < end && matches!(bytes[start], b' ' | b'\t') {
        start += 1;
    }
    Span { start, end, is_unescaped: false }
}

/// The columns that a field could mean: those spelled exactly like it, or else those that differ
/// only in case, spaces, hyphens and underscores.
pub(crate) fn columns_for(field: &str, columns: &[String]) -> Vec<usize> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        let kept =
            name.chars().filter(|c| !c.is_whitespace() && !matches!(c, '_' | '-' | '\u{feff}'));
        kept.flat_map(char::to_lowercase)
    }
    let matching = |is_match: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..columns.len()).filter(|index| is_match(&columns[*index])).collect()
    };
    let exact = matching(&|column| column == field);
    if exact.is_empty() {
        matching(&|column| !column.is_empty() && letters(column).eq(letters(field)))
    } else {
        exact
    }
}
