//! Standard output: text for people, and JSON for scripts.
//!
//! Keys, names and causes are users' text, so nothing that could steer a terminal is printed raw.

use std::fmt::Display;
use std::io::{self, BufWriter, StdoutLock, Write};

use forebay::host::Grouped;
use forebay::{Error, Result};
use forebay_value::steers_terminal;
use serde::Serialize;

const CLOSED_PIPE: &str = "standard output is closed";

/// Users' text on one line, with escapes such as `\n` and `\u{1b}` for what would steer a terminal.
pub fn plain(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if steers_terminal(character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// A count such as `1,234,567`.
pub fn grouped(count: u64) -> String {
    Grouped(count).to_string()
}

/// Standard output, for a listing of any length.
///
/// Once the reader has gone, a write gives an error. Passed on, it ends the command with status 0.
pub struct Lines(BufWriter<StdoutLock<'static>>);

impl Lines {
    pub fn new() -> Self {
        Self(BufWriter::new(io::stdout().lock()))
    }

    /// Writes text as it is, so users' text must have been through `plain` or a `Table`.
    pub fn line(&mut self, text: impl Display) -> Result<()> {
        writeln!(self.0, "{text}").map_err(unwritable)
    }

    /// The same for a part of a line.
    pub fn text(&mut self, text: &str) -> Result<()> {
        self.0.write_all(text.as_bytes()).map_err(unwritable)
    }

    /// Writes a value as one line of JSON.
    pub fn json(&mut self, value: &impl Serialize) -> Result<()> {
        self.line(plain_json(&serde_json::to_string(value)?))
    }

    pub fn finish(mut self) -> Result<()> {
        self.0.flush().map_err(unwritable)
    }
}

/// The same JSON, with escapes for the characters that JSON allows and a terminal obeys.
pub fn plain_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        if character > '~' && steers_terminal(character) {
            shown.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            shown.push(character);
        }
    }
    shown
}

fn unwritable(error: io::Error) -> Error {
    match error.kind() {
        io::ErrorKind::BrokenPipe => Error::new(CLOSED_PIPE),
        _ => Error::new(format_args!("cannot write to standard output: {error}")),
    }
}

pub fn is_closed_pipe(error: &Error) -> bool {
    error.to_string().ends_with(CLOSED_PIPE)
}

/// Prints a table or a line, as `Lines::line` does. If the reader has gone, the command goes on.
pub fn print(text: impl Display) -> Result<()> {
    let mut lines = Lines::new();
    match lines.line(text).and_then(|()| lines.finish()) {
        Err(error) if is_closed_pipe(&error) => Ok(()),
        outcome => outcome,
    }
}

/// Prints one JSON document.
pub fn print_json(value: &impl Serialize) -> Result<()> {
    print(plain_json(&serde_json::to_string_pretty(value)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn json_keeps_its_meaning_and_steers_no_terminal() {
        let text = "\u{1b}\u{7f}\u{9b}\u{202e}é";
        let json = plain_json(&serde_json::to_string(text).unwrap());
        assert_eq!(json, r#""\u001b\u007f\u009b\u202eé""#);
        assert_eq!(serde_json::from_str::<String>(&json).unwrap(), text);
    }
}
