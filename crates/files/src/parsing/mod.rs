//! A chunk holds all that is needed to parse it, so any thread can.

mod cell;
mod cells;
mod encoding;
pub(crate) mod json;
mod lone;
mod numbers;
mod packed;
pub(crate) mod problem;
mod row;
mod table;
#[cfg(any(feature = "parquet", feature = "yson"))]
#[cfg_attr(not(all(feature = "parquet", feature = "yson")), allow(dead_code))]
pub(crate) mod tree;
#[cfg(feature = "yson")]
mod yson;

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::cutting::Layout;
use crate::cutting::lines::{self, Extent, Scan};
use crate::error::quoted;
use crate::rules::Rules;
use crate::{BadRecord, Error, fields_of, quick};
use cell::Cell;
pub(crate) use cells::{Cells, columns_for};
pub(crate) use encoding::decode_record;
pub use lone::JsonReader;
use numbers::Mark;
pub use packed::Unpacker;
use problem::{Kind, Problem};
use table::TableReader;
#[cfg(feature = "parquet")]
pub(crate) use table::keys_for;

/// How much of an oversized record is kept, to recognise it by.
pub(crate) const KEPT_OF_OVERSIZED: usize = 1024;

/// Consecutive whole records of one file.
pub struct Chunk {
    pub(crate) name: Arc<str>,
    pub(crate) rules: Arc<Rules>,
    pub(crate) layout: Arc<Layout>,
    pub(crate) known_utf8: bool,
    pub(crate) lines: Range<u64>,
    pub(crate) buffer: Vec<u8>,
    pub(crate) range: Range<usize>,
    pub(crate) body: Body,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Body {
    /// Lines, or rows of a table.
    Records,
    /// One row, whose quotes are ordinary characters.
    LiteralRow,
    /// JSON or YSON values that the cutter has found.
    Values(Vec<Located>),
    /// One record that could not be delimited.
    Flawed(Flaw),
    /// Rows of a Parquet file, which are not in the buffer. `lines` holds their numbers.
    #[cfg(feature = "parquet")]
    #[serde(skip)]
    Rows(crate::parquet::Rows),
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Located {
    pub range: Range<usize>,
    pub number: u64,
    pub line: u64,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Flaw {
    TooLong {
        number: u64,
    },
    StrayQuote,
    UnclosedQuote,
    /// A quoted cell runs past the record limit.
    EndlessQuote,
}

/// Takes a chunk's records, each under its number.
pub trait Parsed<T> {
    /// Takes a record that could be read.
    fn good(&mut self, number: u64, record: T);
    /// Takes one that could not.
    fn bad(&mut self, number: u64, record: BadRecord);

    /// Takes one of either kind, at the price of a copy.
    #[inline]
    fn either(&mut self, number: u64, record: Result<T, BadRecord>) {
        match record {
            Ok(record) => self.good(number, record),
            Err(record) => self.bad(number, record),
        }
    }
}

impl<T> Parsed<T> for Vec<(u64, Result<T, BadRecord>)> {
    fn good(&mut self, number: u64, record: T) {
        self.push((number, Ok(record)));
    }

    fn bad(&mut self, number: u64, record: BadRecord) {
        self.push((number, Err(record)));
    }
}

/// Where a record starts in a chunk.
struct Place {
    start: usize,
    line: u64,
}

impl Place {
    fn start_of(chunk: &Chunk) -> Self {
        Self { start: 0, line: chunk.lines.start }
    }
}

impl Chunk {
    /// Hands `out` every record in order, with its number: the line where it starts, or in
    /// a JSON array its place there, as in YSON and Parquet. Numbers start at 1 and increase within a file.
    pub fn parse<T: DeserializeOwned>(&self, out: &mut impl Parsed<T>) {
        if let Body::Flawed(flaw) = self.body {
            let (record, problem) = self.describe(flaw);
            return out.bad(record.number, self.bad_record(&record, problem));
        }
        let (bytes, rules) = (self.bytes(), &*self.rules);
        #[cfg(feature = "parquet")]
        if let Body::Rows(rows) = &self.body {
            return rules
                .time
                .scope(|| rows.parse(self, |number, record| out.either(number, record)));
        }
        #[cfg(feature = "yson")]
        if *self.layout == Layout::Yson {
            let read = |record: Located, _| {
                let Some(result) = yson::read(&bytes[record.range.clone()], rules).transpose()
                else {
                    return;
                };
                out.either(
                    record.number,
                    result.map_err(|problem| self.bad_record(&record, problem)),
                );
            };
            return rules.time.scope(|| self.for_each_record(Place::start_of(self), read));
        }
        let is_utf8 = self.known_utf8
            || rules.encoding.is_none_or(|stated| !stated.is_single_byte())
            || bytes.is_ascii();
        let whole_text = is_utf8.then(|| simdutf8::basic::from_utf8(bytes).ok()).flatten();
        let mut place = Place::start_of(self);
        if let (Some(text), Layout::JsonLines, Body::Records) =
            (whole_text, &*self.layout, &self.body)
        {
            rules.time.scope(|| self.read_usual_lines(text, &mut place, out));
        }
        let quotes = matches!(self.body, Body::Records);
        let mut table = match &*self.layout {
            Layout::Table(table) => {
                Some(TableReader::new(&self.name, table, rules, fields_of::<T>()))
            }
            _ => None,
        };
        let mut guessed = false;
        let read = |record: Located, spans_lines: bool| {
            let text = match whole_text {
                Some(text) => Ok(Cow::Borrowed(&text[record.range.clone()])),
                None => self.decode(&bytes[record.range.clone()], &mut guessed),
            };
            let result = match (text, &mut table) {
                (Err(problem), _) => Err(problem),
                (Ok(text), Some(table)) => {
                    if spans_lines {
                        table.warn_of_swallowed_rows(text.as_bytes(), record.line);
                    }
                    let Some(result) = table.read(&text, quotes) else {
                        return;
                    };
                    result
                }
                (Ok(text), None) if matches!(*self.layout, Layout::Text) => {
                    let text = text.trim_start_matches('\u{feff}');
                    T::deserialize(Cell {
                        text,
                        rules,
                        mark: Mark::new(rules.options.decimal_mark, b','),
                        as_text: true,
                    })
                }
                (Ok(text), None) => json::read(&text, rules),
            };
            out.either(record.number, result.map_err(|problem| self.bad_record(&record, problem)));
        };
        rules.time.scope(|| self.for_each_record(place, read));
        if guessed {
            rules.notice(format!(
                "{}: some lines are not UTF-8, and were read as Windows-1252. If that is wrong, \
                 pass --encoding.",
                self.name
            ));
        }
    }

    /// Goes as far as the first line that the quick reader misses, since more are likely to follow.
    #[inline(never)]
    fn read_usual_lines<T: DeserializeOwned>(
        &self,
        text: &str,
        place: &mut Place,
        out: &mut impl Parsed<T>,
    ) {
        while place.start < text.len()
            && let Some(next) = quick::read_line(
                text,
                place.start,
                self.rules.max_depth,
                #[inline(always)]
                |record| out.good(place.line, record),
            )
        {
            *place = Place { start: next, line: place.line + 1 };
        }
    }

    /// About how many records there are, to size a buffer by.
    pub fn records_hint(&self) -> usize {
        match &self.body {
            Body::Values(values) => values.len(),
            Body::Records => (self.lines.end - self.lines.start).max(1) as usize,
            Body::LiteralRow | Body::Flawed(_) => 1,
            #[cfg(feature = "parquet")]
            Body::Rows(_) => (self.lines.end - self.lines.start) as usize,
        }
    }

    fn bytes(&self) -> &[u8] {
        &self.buffer[self.range.clone()]
    }

    #[inline]
    fn for_each_record(&self, from: Place, mut read: impl FnMut(Located, bool)) {
        if let Body::Values(values) = &self.body {
            return values.iter().for_each(|value| read(value.clone(), false));
        }
        let (bytes, delimiter) = (self.bytes(), self.layout.delimiter());
        let quoting = delimiter.filter(|_| matches!(self.body, Body::Records));
        let Place { mut start, mut line } = from;
        while start < bytes.len() {
            let rest = &bytes[start..];
            let extent = match lines::first_record(rest, quoting) {
                Scan::Ended(extent) => extent,
                _ => Extent::unterminated(rest),
            };
            let record = &rest[..extent.end];
            let inner_lines = if extent.quoted { lines::count_line_ends(record) } else { 0 };
            if !lines::is_blank(record, delimiter) {
                read(
                    Located { range: start..start + extent.end, number: line, line },
                    inner_lines > 0,
                );
            }
            start += extent.next;
            line += 1 + inner_lines;
        }
    }

    fn decode<'a>(&self, bytes: &'a [u8], guessed: &mut bool) -> Result<Cow<'a, str>, Problem> {
        if self.known_utf8 {
            return str::from_utf8(bytes)
                .map(Cow::Borrowed)
                .map_err(|_| encoding::invalid_text(bytes, &self.rules));
        }
        let (text, is_guess) = decode_record(bytes, &self.rules)?;
        *guessed |= is_guess;
        Ok(text)
    }

    fn describe(&self, flaw: Flaw) -> (Located, Problem) {
        let (bytes, line, limit) = (self.bytes(), self.lines.start, self.rules.max_record);
        let end = lines::first_line(bytes).map_or(bytes.len(), |line| line.end);
        let mut record = Located { range: 0..end, number: line, line };
        let problem = match flaw {
            Flaw::TooLong { number } => {
                (record.range, record.number) = (0..bytes.len().min(KEPT_OF_OVERSIZED), number);
                Problem::too_long(limit)
            }
            Flaw::StrayQuote => Problem::new(
                "a cell starts with a quote, but does not end at the next one (within quotes, a quote is written twice)",
            ),
            Flaw::UnclosedQuote => Problem::new("a cell starts with a quote that is never closed"),
            Flaw::EndlessQuote => Problem::new(format_args!(
                "a cell starts with a quote, and its row does not end within {limit} bytes"
            ))
            .with_remedy("If the row is that long, raise --max-record-size."),
        };
        (record, problem)
    }

    #[cold]
    fn bad_record(&self, record: &Located, problem: Problem) -> BadRecord {
        let original = self.bytes()[record.range.clone()].to_vec();
        let is_binary = || original.iter().any(|byte| (1..=6).contains(byte));
        let place = match *self.layout {
            Layout::Yson if is_binary() => format!("{}, record {}", self.name, record.number),
            _ => format!("{}:{}", self.name, record.line),
        };
        let mut bad = self.blame(place, original, problem);
        if *self.layout == Layout::JsonArray {
            bad.cause = format!("element {}: {}", record.number, bad.cause);
        }
        bad
    }

    #[cold]
    pub(crate) fn blame(&self, place: String, original: Vec<u8>, problem: Problem) -> BadRecord {
        let problem = problem.into_details();
        let cause = match *self.layout {
            _ if problem.field.is_empty() => problem.cause,
            Layout::Table(_) | Layout::Parquet => {
                format!("column {}: {}", quoted(&problem.field), problem.cause)
            }
            _ => format!("field {}: {}", quoted(&problem.field), problem.cause),
        };
        let mut remedy = problem.remedy;
        let whole_file = problem.kind == Kind::MissingColumn;
        if whole_file {
            const WAY_OUT: &str = "Add or rename the column, or leave the file out with --exclude.";
            remedy = Some(WAY_OUT);
            self.rules
                .fault
                .get_or_init(|| Error::new(format_args!("{}: {cause}. {WAY_OUT}", self.name)));
        }
        BadRecord {
            place: if whole_file { self.name.to_string() } else { place },
            cause,
            remedy: remedy.map(String::from),
            original,
            cut_short: problem.kind == Kind::TooLong,
            whole_file,
        }
    }
}
