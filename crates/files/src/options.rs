//! What to read and how, as the caller states it.

use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;

use forebay_value::Error;

use crate::Remote;

/// Where records come from.
#[derive(Clone, Debug)]
pub enum Input {
    /// A file, a named pipe, or a folder with its subfolders. Hidden files are skipped.
    Path(PathBuf),
    /// A file or a folder on a server.
    Remote(Arc<dyn Remote>),
    /// Standard input.
    Stdin,
    /// Data bundled with the program.
    Bytes {
        /// Stands for the file name: in messages, and to choose the format.
        name: String,
        /// The file's content.
        bytes: &'static [u8],
    },
}

/// How a file is divided into records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// A header and rows, separated by commas, semicolons, tabs or bars.
    Csv,
    /// Like `Csv`, but tabs are tried first.
    Tsv,
    /// One JSON value a line, pretty-printed values, or a top-level array.
    JsonLines,
    /// Each line is a string.
    Text,
    /// Apache Parquet. It needs the feature `parquet`.
    Parquet,
    /// A YSON list fragment, in text or binary. It needs the feature `yson`.
    Yson,
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match name.to_ascii_lowercase().as_str() {
            "csv" => Ok(Self::Csv),
            "tsv" => Ok(Self::Tsv),
            "jsonl" | "ndjson" | "json" => Ok(Self::JsonLines),
            "text" => Ok(Self::Text),
            "parquet" => Ok(Self::Parquet),
            "yson" => Ok(Self::Yson),
            _ => Err(Error::new(format_args!(
                "--format: {name:?} is not a format. Use csv, tsv, jsonl, json, text, parquet or yson."
            ))),
        }
    }
}

/// How to read. What is left out is worked out from each file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// By default the extension decides, under `.gz`, `.zst` or `.1`, and failing that the content.
    pub format: Option<Format>,
    /// The ASCII character between cells.
    pub delimiter: Option<u8>,
    /// A WHATWG label, such as `windows-1251` or `shift_jis`.
    pub encoding: Option<String>,
    /// A strftime pattern, `unix-s`, `unix-ms` or `unix-us`.
    pub time_format: Option<String>,
    /// The zone of times that state no offset.
    pub zone: Option<String>,
    /// `.` or `,`.
    pub decimal_mark: Option<char>,
    /// The cells that mean "no value", besides the empty one.
    pub missing: Option<Vec<String>>,
    /// Glob patterns. If there are any, only the files of a folder that match one are read.
    pub include: Vec<String>,
    /// Glob patterns for files and subfolders that are never read.
    pub exclude: Vec<String>,
    /// The longest record. The default is 16 MiB.
    pub max_record_bytes: Option<usize>,
    /// The deepest nesting of a record. The default is 128, and the most is 500.
    pub max_depth: Option<usize>,
    /// The result of [`fields_of`](crate::fields_of), to find the header and the delimiter.
    pub fields: &'static [&'static str],
    /// The result of [`wants_text`](crate::wants_text): read lines, unless a format is given.
    pub wants_text: bool,
    /// Files may still be being written, so an unfinished line or archive waits for its rest.
    pub growing: bool,
}
