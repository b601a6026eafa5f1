//! The options, checked once and shared by the cutter and every chunk.

use std::collections::HashSet;
use std::sync::{Mutex, OnceLock, PoisonError};

use encoding_rs::Encoding;
use forebay_value::TimeReading;

use crate::{Error, ReadOptions};

const DEFAULT_RECORD_BYTES: usize = 16 << 20;
const DEFAULT_DEPTH: usize = 128;
/// Deserializing recurses, and this much fits a thread's usual stack.
const DEEPEST: usize = 500;
const DEFAULT_MISSING: [&str; 6] = ["NA", "N/A", "n/a", "#N/A", "NULL", "\\N"];
const REMEMBERED_NOTICES: usize = 16_384;

pub(crate) struct Rules {
    pub options: ReadOptions,
    pub encoding: Option<&'static Encoding>,
    pub time: TimeReading,
    /// Reads a time that has no offset, if a zone is stated for those.
    #[cfg(feature = "parquet")]
    pub zoned: Option<TimeReading>,
    pub max_record: usize,
    pub max_depth: usize,
    /// Set by a parser that finds a whole file unusable, so that cutting stops.
    pub fault: OnceLock<Error>,
    missing: Vec<String>,
    notices: Mutex<Notices>,
}

#[derive(Default)]
struct Notices {
    untold: Vec<String>,
    seen: HashSet<String>,
}

impl Rules {
    pub fn new(options: ReadOptions) -> Result<Self, Error> {
        check(&options).map_err(Error::new)?;
        let missing = options.missing.clone();
        Ok(Self {
            encoding: options.encoding.as_deref().map(find_encoding).transpose()?,
            time: TimeReading::new(options.time_format.as_deref(), options.zone.as_deref())
                .map_err(Error::new)?,
            #[cfg(feature = "parquet")]
            zoned: (options.zone.as_deref().map(|zone| TimeReading::new(None, Some(zone))))
                .transpose()
                .map_err(Error::new)?,
            max_record: options
                .max_record_bytes
                .unwrap_or(DEFAULT_RECORD_BYTES)
                .min(usize::MAX / 4),
            max_depth: options.max_depth.unwrap_or(DEFAULT_DEPTH),
            fault: OnceLock::new(),
            missing: missing.unwrap_or_else(|| DEFAULT_MISSING.map(String::from).into()),
            notices: Mutex::default(),
            options,
        })
    }

    #[inline]
    pub fn is_missing(&self, cell: &str) -> bool {
        let first = cell.as_bytes().first();
        first.is_none()
            || self.missing.iter().any(|word| word.as_bytes().first() == first && word == cell)
    }

    /// Queues something the user must be told, unless it was told already.
    pub fn notice(&self, text: String) {
        let mut notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
        if notices.seen.len() >= REMEMBERED_NOTICES {
            notices.seen.clear();
        }
        if notices.seen.insert(text.clone()) {
            notices.untold.push(text);
        }
    }

    pub fn take_notices(&self) -> Vec<String> {
        let mut notices = self.notices.lock().unwrap_or_else(PoisonError::into_inner);
        std::mem::take(&mut notices.untold)
    }
}

fn check(options: &ReadOptions) -> Result<(), String> {
    if options.delimiter.is_some_and(|byte| !byte.is_ascii() || b"\"\r\n\0".contains(&byte)) {
        return Err("--delimiter: use one ASCII character other than a quote or a line end.".into());
    }
    if options.decimal_mark.is_some_and(|mark| mark != '.' && mark != ',') {
        return Err("--decimal-mark: use '.' or ','.".into());
    }
    if options.max_record_bytes == Some(0) {
        return Err("--max-record-size: use at least one byte.".into());
    }
    if options.max_depth.is_some_and(|depth| !(1..=DEEPEST).contains(&depth)) {
        return Err(format!("--max-depth: use a number from 1 to {DEEPEST}."));
    }
    Ok(())
}

fn find_encoding(label: &str) -> Result<&'static Encoding, Error> {
    let lower = label.to_ascii_lowercase();
    let known = match lower.as_str() {
        "utf-8-sig" => "utf-8",
        "utf16" => "utf-16",
        "latin-1" | "ansi" => "windows-1252",
        "cp932" => "shift_jis",
        "cp936" => "gbk",
        "cp949" => "euc-kr",
        "macroman" | "mac-roman" => "macintosh",
        other => other,
    };
    Encoding::for_label_no_replacement(known.as_bytes()).ok_or_else(|| {
        Error::new(format_args!(
            "--encoding: {label:?} is not a known encoding. Use a name such as utf-8, utf-16le, \
             windows-1252, windows-1251, shift_jis, gbk or euc-kr."
        ))
    })
}
