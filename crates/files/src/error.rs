//! The two ways reading fails: one record is bad, or a whole file cannot go on.

use std::fmt::{self, Display};
use std::io;

/// A failure that no single record explains. It names the file, the cause and the way out.
#[derive(Clone, Debug)]
pub struct Error(String);

impl Error {
    pub(crate) fn new(message: impl Display) -> Self {
        Self(message.to_string())
    }

    pub(crate) fn unreadable(name: impl Display, cause: &io::Error) -> Self {
        let way_out = match cause.kind() {
            io::ErrorKind::NotFound => "Check the path",
            io::ErrorKind::PermissionDenied => "Grant access to it, or leave it out with --exclude",
            io::ErrorKind::NotConnected => "Run the job again to resume",
            _ => "Replace it with a good copy, or leave it out with --exclude",
        };
        Self(format!("{name}: cannot be read: {cause}. {way_out}."))
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A record that cannot be read. The records after it can.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BadRecord {
    /// The file and line, such as `flights.csv:1204`.
    pub place: String,
    /// The field, its value, and what is wrong with it.
    pub cause: String,
    /// The flag that settles it, if one does, as a sentence.
    pub remedy: Option<String>,
    /// The record's bytes, without its line end.
    pub original: Vec<u8>,
    /// The record is over the limit on size, so `original` may be only its start.
    pub cut_short: bool,
    /// The header lacks a required column, so every row will fail and none should be diverted.
    pub whole_file: bool,
}

/// A user's text, short enough for a message and safe for a terminal.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// Names for a message, such as `"id", "time"`.
pub(crate) fn listed<S: AsRef<str>>(names: &[S]) -> String {
    const MOST: usize = 50;
    let mut shown: Vec<_> = names.iter().take(MOST).map(|name| quoted(name.as_ref())).collect();
    if names.len() > MOST {
        shown.push(format!("and {} more", names.len() - MOST));
    }
    shown.join(", ")
}
