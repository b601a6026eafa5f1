//! Finding a table's delimiter and header, beneath whatever a spreadsheet put above it.
//!
//! The header is the row that names most of the record's fields. When the record type names
//! none, it is the first row that is more than half as full as the usual one.

use super::layout::{Finding, Layout, Sample, Table};
use super::lines::{Extent, Scan, count_line_ends, first_line, first_record, is_blank};
use crate::error::listed;
use crate::parsing::{Cells, columns_for, decode_record};
use crate::rules::Rules;

const SAMPLED_ROWS: usize = 50;
/// Enough to tell a header, without splitting an enormous row.
const MOST_COLUMNS: usize = 100_000;

struct Row {
    start: usize,
    next: usize,
    cells: Vec<String>,
}

impl Row {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn named(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }
}

/// The sample as one delimiter reads it.
struct Reading {
    delimiter: u8,
    rows: Vec<Row>,
    header: usize,
    score: usize,
}

pub(super) fn find(sample: &Sample, tabs_first: bool, rules: &Rules) -> Finding {
    let fields = rules.options.fields;
    let (announced, start) = separator_line(sample.bytes);
    let delimiters = match rules.options.delimiter.or(announced) {
        Some(delimiter) => vec![delimiter],
        None if tabs_first => b"\t,;|".to_vec(),
        None => b",;\t|".to_vec(),
    };
    // Reversed, because the last of equal maxima wins.
    let readings = delimiters.into_iter().rev().map(|delimiter| {
        let rows = split_rows(sample, start, delimiter, rules);
        let (header, score) =
            if fields.is_empty() { by_fullness(&rows) } else { by_names(&rows, fields) };
        Reading { delimiter, rows, header, score }
    });
    let best = readings
        .max_by_key(|reading| (reading.score, reading.rows.get(reading.header).map(Row::filled)));
    let Some(Reading { delimiter, rows, header, score }) = best else {
        return Finding::NeedsMore;
    };
    let seen_enough = sample.is_final || rows.len() >= SAMPLED_ROWS;
    let convincing =
        score > 0 && (sample.is_stalled || (!fields.is_empty() && score * 2 > fields.len()));
    if !(seen_enough || (convincing && rows.len() > header + 1)) {
        return Finding::NeedsMore;
    }
    let Some(row) = rows.get(header) else {
        return Finding::Foreign("it has no header row".into());
    };
    let columns = row.cells[..row.named()].to_vec();
    if score == 0 {
        return Finding::Foreign(format!(
            "no row near the top names any of the columns {}. The first row has {}. Add a header \
             row, or pass --format, --delimiter or --encoding",
            listed(fields),
            listed(&columns)
        ));
    }
    let line = count_line_ends(&sample.bytes[..row.start]) + 1;
    if let Some(field) = fields.iter().find(|field| columns_for(field, &columns).len() > 1) {
        return Finding::Refused(format!(
            "the header on line {line} has more than one column {field:?}. Rename all but one"
        ));
    }
    if header > 0 {
        rules.notice(format!(
            "{}: the header is on line {line}; the lines above it were skipped.",
            sample.name
        ));
    }
    // Some programs end each row with a delimiter, but not the header.
    let first = rows.get(header + 1).filter(|first| first.named() <= row.cells.len());
    let width = row.cells.len().max(first.map_or(0, |first| first.cells.len()));
    Finding::Settled(Layout::Table(Table { delimiter, columns, width }), row.next)
}

/// Reads Excel's `sep=;` line, if there is one: the delimiter, and where the next line starts.
fn separator_line(bytes: &[u8]) -> (Option<u8>, usize) {
    let announced = first_line(bytes).and_then(|line| {
        let text = &bytes[..line.end];
        let (word, rest) = text.strip_prefix(b"\"").unwrap_or(text).split_at_checked(4)?;
        let delimiter = *rest.first().filter(|byte| byte.is_ascii() && **byte != b'"')?;
        (word.eq_ignore_ascii_case(b"sep=") && rest.len() <= 2)
            .then_some((Some(delimiter), line.next))
    });
    announced.unwrap_or((None, 0))
}

fn split_rows(sample: &Sample, mut start: usize, delimiter: u8, rules: &Rules) -> Vec<Row> {
    let (mut rows, mut cells) = (Vec::new(), Cells::default());
    while rows.len() < SAMPLED_ROWS && start < sample.bytes.len() {
        let rest = &sample.bytes[start..];
        let (extent, quotes) = match (first_record(rest, Some(delimiter)), first_line(rest)) {
            (Scan::Ended(extent), _) => (extent, true),
            (Scan::Stray, Some(line)) => (line, false),
            (Scan::Unclosed, Some(line)) if sample.is_final => (line, false),
            (scan, _) if sample.is_final => {
                (Extent::unterminated(rest), matches!(scan, Scan::Unterminated))
            }
            _ => break,
        };
        let bytes = &rest[..extent.end];
        if !is_blank(bytes, Some(delimiter)) {
            let text = decode_record(bytes, rules)
                .map_or_else(|_| String::from_utf8_lossy(bytes), |(text, _)| text);
            cells.split(&text, delimiter, quotes, MOST_COLUMNS);
            let names = (0..cells.len()).map(|index| cells.get(&text, index).trim().to_owned());
            rows.push(Row { start, next: start + extent.next, cells: names.collect() });
            rows.pop_if(|row| row.filled() == 0);
        }
        start += extent.next;
    }
    rows
}

/// The first row that names most of the fields, or else the one that names the most.
fn by_names(rows: &[Row], fields: &[&str]) -> (usize, usize) {
    let mut best = (0, 0);
    for (index, row) in rows.iter().enumerate() {
        let score =
            fields.iter().filter(|field| !columns_for(field, &row.cells).is_empty()).count();
        if score > best.1 {
            best = (index, score);
        }
        if score * 2 > fields.len() {
            break;
        }
    }
    best
}

/// The score is how many cells stand in rows as wide as the header, which the wrong delimiter
/// makes few.
fn by_fullness(rows: &[Row]) -> (usize, usize) {
    let rows_of_width = |width| rows.iter().filter(|row| row.cells.len() == width).count();
    let mut filled: Vec<_> = rows.iter().map(Row::filled).collect();
    filled.sort_unstable();
    let usual = filled.get(filled.len() / 2).copied().unwrap_or(0);
    let Some(header) = rows.iter().position(|row| row.filled() * 2 > usual) else {
        return (0, 0);
    };
    let width = rows[header].cells.len();
    (header, 1 + (width - 1) * rows_of_width(width))
}
