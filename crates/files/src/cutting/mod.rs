//! Cutting content into chunks of whole records.
//!
//! Each decision about a record looks at the same bytes whatever the chunk size: those from its
//! start up to the record limit. A record that cannot be delimited gets a chunk to itself, so
//! the parser only ever meets well-formed boundaries.

mod header;
mod layout;
pub(crate) mod lines;
pub(crate) mod nesting;
mod records;
mod yson;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::content::{Content, Fingerprint, Supply};
use crate::parsing::Body;
use crate::rules::Rules;
use crate::{Chunk, Error};
use layout::{Finding, Sample};
pub(crate) use layout::{Layout, Table, format_by_name};
use nesting::Nesting;
use yson::YsonScan;

const LEAST_READ: usize = 4096;
const LONGEST_SAMPLE: usize = 1 << 20;
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// How far a file has been cut.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Cursor {
    pub read: Fingerprint,
    /// Line ends passed, or the rows of a Parquet file.
    pub lines: u64,
    /// Whether any record was cut. Until then, what was read does not identify the file.
    pub started: bool,
    /// Many files share one, so `Positions` stores it apart.
    #[serde(skip)]
    pub layout: Option<Arc<Layout>>,
    /// The content is known to be UTF-8, whatever `--encoding` says.
    #[serde(default, skip_serializing_if = "is_default")]
    has_byte_order_mark: bool,
    /// The number of the last JSON or YSON value cut.
    #[serde(default, skip_serializing_if = "is_default")]
    last_value: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    in_array: bool,
    /// The last record was taken without a line end.
    #[serde(default, skip_serializing_if = "is_default")]
    line_is_open: bool,
    /// The rest of an oversized record is still to be passed over.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    skipping: Option<Nesting>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    skipping_yson: Option<YsonScan>,
}

impl Cursor {
    /// What `lines` counts, for messages.
    pub fn unit(&self) -> &'static str {
        if self.layout.as_deref() == Some(&Layout::Parquet) { "row" } else { "line" }
    }
}

/// A cursor is stored for every file in every commit, so it leaves out what it can.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) enum Step {
    Chunk(Chunk),
    Waiting,
    /// There is no more for now.
    End,
    /// The bytes before the cursor are not the ones that were read.
    Changed,
    /// The file holds no records, for this reason.
    Foreign(String),
    /// It is a Parquet file, which is not read from start to end.
    Columnar,
}

/// Open content, positioned at a cursor.
pub(crate) struct Cutter {
    pub content: Content,
    name: Arc<str>,
    rules: Arc<Rules>,
    buffer: Vec<u8>,
    /// Where the cursor is in the buffer.
    at: usize,
    /// The last bytes before the cursor. They are read again on opening, to check them.
    behind: Vec<u8>,
    supply: Supply,
}

/// The outcome of one look at the buffer.
enum Attempt {
    Cut(Step),
    /// The cursor moved over something that is not a record.
    Advanced,
    NeedsMore,
}

impl Cutter {
    pub fn new(
        mut content: Content,
        name: &str,
        cursor: &Cursor,
        rules: Arc<Rules>,
    ) -> Result<Self, Error> {
        let supply = content
            .skip(cursor.read.tail_offset())
            .map_err(|error| Error::unreadable(name, &error))?;
        Ok(Self {
            content,
            name: name.into(),
            rules,
            buffer: Vec::new(),
            at: 0,
            behind: Vec::new(),
            supply,
        })
    }

    pub fn cut(&mut self, cursor: &mut Cursor, max_bytes: usize) -> Result<Step, Error> {
        let window = max_bytes.clamp(1, self.rules.max_record + 1);
        let unchecked = cursor.read.edge() - self.behind.len();
        if self.supply == Supply::Waiting {
            self.supply = Supply::More;
        }
        self.read_up_to(unchecked + window)?;
        if unchecked > 0 {
            match self.ahead().get(..unchecked) {
                Some(tail) if cursor.read.ends_with(tail) => self.behind = tail.to_vec(),
                None if self.supply == Supply::Waiting => return Ok(Step::Waiting),
                _ => return Ok(Step::Changed),
            }
            self.at += unchecked;
        }
        loop {
            match self.attempt(cursor, window)? {
                Attempt::Cut(step) => return Ok(step),
                Attempt::Advanced => {}
                Attempt::NeedsMore if self.supply == Supply::More => {
                    let have = self.ahead().len();
                    let doubled = (have * 2).min(self.rules.max_record.max(LONGEST_SAMPLE) + 1);
                    self.read_up_to(doubled.max(window).max(have + 1))?;
                }
                Attempt::NeedsMore => return self.run_out(cursor),
            }
        }
    }

    /// Whether every byte that the file holds now has been cut.
    pub fn is_drained(&self, cursor: &Cursor) -> bool {
        self.ahead().is_empty()
            && matches!(self.supply, Supply::Ended | Supply::Sealed)
            && !cursor.in_array
    }

    fn attempt(&mut self, cursor: &mut Cursor, window: usize) -> Result<Attempt, Error> {
        let Some(&first) = self.ahead().first() else {
            return Ok(Attempt::NeedsMore);
        };
        let Some(layout) = cursor.layout.clone() else {
            return self.settle_layout(cursor);
        };
        if let Some(feature) = layout.missing_feature() {
            return Err(Error::new(format_args!(
                "{}: this program was built without {feature}. Build it with Forebay's feature \
                 \"{feature}\", or leave the file out with --exclude.",
                self.name
            )));
        }
        match *layout {
            Layout::Parquet => return Ok(Attempt::Cut(Step::Columnar)),
            Layout::Yson => return Ok(self.cut_yson(cursor, &layout, window)),
            _ => {}
        }
        if cursor.line_is_open && first != b'\n' && first != b'\r' {
            return Err(Error::new(format_args!(
                "{}:{}: this line had no line end when it was read, and has grown since. Put a \
                 line end where it stopped, or start again with a new state folder. For files \
                 that grow, use --at-end pause or follow.",
                self.name,
                cursor.lines + 1
            )));
        }
        cursor.line_is_open = false;
        if first == b'\n' && self.behind.last() == Some(&b'\r') {
            // The second half of a line end that was counted already.
            cursor.lines -= 1;
            return Ok(self.pass(cursor, 1));
        }
        Ok(match *layout {
            Layout::JsonArray | Layout::JsonValues => self.cut_values(cursor, &layout, window),
            _ => self.cut_lines(cursor, &layout, window),
        })
    }

    fn settle_layout(&mut self, cursor: &mut Cursor) -> Result<Attempt, Error> {
        let bytes = self.ahead();
        if bytes.starts_with(BYTE_ORDER_MARK) {
            cursor.has_byte_order_mark = true;
            return Ok(self.pass(cursor, BYTE_ORDER_MARK.len()));
        }
        // A log truncated beneath its writer starts with a hole.
        let hole = bytes.iter().take_while(|byte| **byte == 0).count();
        if hole > 0 {
            return Ok(self.pass(cursor, hole));
        }
        let sample = Sample {
            name: &self.name,
            bytes: &bytes[..bytes.len().min(LONGEST_SAMPLE)],
            is_final: self.is_last() || bytes.len() >= LONGEST_SAMPLE,
            is_stalled: self.supply != Supply::More,
        };
        let binary = layout::detect_binary(&sample, &self.rules);
        if binary.is_none()
            && bytes.len() < LEAST_READ
            && lines::first_line(bytes).is_none()
            && !self.is_last()
            && !bytes.starts_with(b"[")
        {
            return Ok(Attempt::NeedsMore);
        }
        if self.is_last() && bytes.trim_ascii().is_empty() {
            return Ok(self.pass(cursor, bytes.len()));
        }
        match binary.unwrap_or_else(|| layout::detect(&sample, &self.rules)) {
            Finding::Settled(layout, start) => {
                cursor.layout = Some(Arc::new(layout));
                Ok(self.pass(cursor, start))
            }
            Finding::NeedsMore => Ok(Attempt::NeedsMore),
            Finding::Foreign(cause) => Ok(Attempt::Cut(Step::Foreign(cause))),
            Finding::Refused(cause) => Err(Error::new(format_args!("{}: {cause}.", self.name))),
        }
    }

    fn run_out(&mut self, cursor: &Cursor) -> Result<Step, Error> {
        let (name, growing) = (&self.name, self.rules.options.growing);
        let held = match self.supply {
            Supply::Waiting => return Ok(Step::Waiting),
            Supply::CutShort if growing => "the compressed data is unfinished, so the rest waits",
            Supply::CutShort => return Err(self.cut_short("its compressed data")),
            _ if cursor.in_array && self.is_last() => return Err(self.cut_short("its JSON array")),
            _ if self.ahead().is_empty() => return Ok(Step::End),
            _ if cursor.layout.as_deref() == Some(&Layout::Yson) => {
                "the last record is unfinished, so it waits"
            }
            _ if lines::first_line(self.ahead()).is_none() => {
                "the last line has no line end, so it waits"
            }
            _ if cursor.layout.is_none() => {
                "no header with a row below it was found yet, so it waits"
            }
            _ => "a quote or bracket is still open at the end, so the lines after it wait",
        };
        self.rules
            .notice(format!("{name}: {held}. If the file is complete, pass --at-end finish."));
        Ok(Step::End)
    }

    fn cut_short(&self, what: &str) -> Error {
        Error::new(format_args!(
            "{}: the file is cut short: {what} has no end. Replace it with a whole copy, or pass \
             --at-end pause or follow if it is still being written.",
            self.name
        ))
    }

    fn ahead(&self) -> &[u8] {
        &self.buffer[self.at..]
    }

    /// Whether the buffer reaches an end that nothing will be added to.
    fn is_last(&self) -> bool {
        self.supply == Supply::Sealed
            || (self.supply == Supply::Ended && !self.rules.options.growing)
    }

    fn read_up_to(&mut self, length: usize) -> Result<(), Error> {
        let have = self.ahead().len();
        if have < length && self.supply == Supply::More {
            self.buffer.drain(..std::mem::take(&mut self.at));
            let supply = self.content.fill(&mut self.buffer, (length - have).max(LEAST_READ));
            self.supply = supply.map_err(|error| Error::unreadable(&self.name, &error))?;
        }
        Ok(())
    }

    /// Moves the cursor over `length` bytes.
    fn pass(&mut self, cursor: &mut Cursor, length: usize) -> Attempt {
        let bytes = &self.buffer[self.at..self.at + length];
        cursor.read.extend(bytes, &mut self.behind);
        cursor.lines += match cursor.layout.as_deref() {
            Some(Layout::Yson) => yson::count_line_feeds(bytes),
            _ => lines::count_line_ends(bytes),
        };
        self.at += length;
        Attempt::Advanced
    }

    /// Moves the cursor over `length` bytes, and makes a chunk of them.
    fn take(
        &mut self,
        cursor: &mut Cursor,
        length: usize,
        layout: &Arc<Layout>,
        body: Body,
    ) -> Attempt {
        let (mut range, first_line) = (self.at..self.at + length, cursor.lines + 1);
        self.pass(cursor, length);
        cursor.started = true;
        // The chunk takes the buffer itself, unless most of it is for later chunks.
        let buffer = if length >= self.buffer.len() / 2 {
            let rest = self.buffer.split_off(std::mem::take(&mut self.at));
            std::mem::replace(&mut self.buffer, rest)
        } else {
            self.buffer[std::mem::replace(&mut range, 0..length)].to_vec()
        };
        Attempt::Cut(Step::Chunk(Chunk {
            name: self.name.clone(),
            rules: self.rules.clone(),
            layout: layout.clone(),
            known_utf8: cursor.has_byte_order_mark,
            lines: first_line..cursor.lines + 1,
            buffer,
            range,
            body,
        }))
    }
}
