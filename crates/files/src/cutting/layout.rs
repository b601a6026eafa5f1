//! A file's layout is settled once, from its first lines, and stored with its position.

use serde::{Deserialize, Serialize};

use super::header;
use super::lines::{first_line, is_blank};
use super::nesting::Nesting;
use crate::Format;
use crate::rules::Rules;
use crate::tracking::extension;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Layout {
    Text,
    JsonLines,
    /// The records are the elements of a top-level array.
    JsonArray,
    /// Values that span lines.
    JsonValues,
    Table(Table),
    Yson,
    Parquet,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Table {
    pub delimiter: u8,
    /// The header, up to its last named column.
    pub columns: Vec<String>,
    /// How many cells a row may have, counting empty ones at the end.
    pub width: usize,
}

impl Layout {
    pub fn delimiter(&self) -> Option<u8> {
        match self {
            Self::Table(table) => Some(table.delimiter),
            _ => None,
        }
    }

    /// The feature that reading needs, if the program was built without it.
    pub fn missing_feature(&self) -> Option<&'static str> {
        match self {
            Self::Parquet if !cfg!(feature = "parquet") => Some("parquet"),
            Self::Yson if !cfg!(feature = "yson") => Some("yson"),
            _ => None,
        }
    }
}

/// The start of a file.
pub(super) struct Sample<'a> {
    pub name: &'a str,
    pub bytes: &'a [u8],
    /// No more will be offered: the file ends here, or the sample is as long as allowed.
    pub is_final: bool,
    /// No more is to be had for now.
    pub is_stalled: bool,
}

pub(super) enum Finding {
    /// The layout, and the offset of the first record.
    Settled(Layout, usize),
    NeedsMore,
    /// Nothing in it looks like records.
    Foreign(String),
    /// It is meant as data, but cannot be read.
    Refused(String),
}

impl Finding {
    fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(_))
    }
}

/// The formats that need no line end to be known. Nothing, if the file is in another.
pub(super) fn detect_binary(sample: &Sample, rules: &Rules) -> Option<Finding> {
    const PARQUET: &[u8] = b"PAR1\x15";
    let format = stated_format(sample, rules);
    let layout = match format {
        _ if sample.bytes.starts_with(PARQUET) => Layout::Parquet,
        Some(Format::Parquet) if PARQUET.starts_with(sample.bytes) => Layout::Parquet,
        Some(Format::Parquet) => {
            let other = "it is not a Parquet file. Name its format with --format, or leave it out \
                         with --exclude";
            return Some(
                not_text(sample.bytes)
                    .filter(Finding::is_refusal)
                    .unwrap_or(Finding::Refused(other.into())),
            );
        }
        Some(Format::Yson) => Layout::Yson,
        None if starts_as_yson(sample.bytes) => Layout::Yson,
        _ => return None,
    };
    Some(Finding::Settled(layout, 0))
}

fn stated_format(sample: &Sample, rules: &Rules) -> Option<Format> {
    let options = &rules.options;
    options.format.or(options.wants_text.then_some(Format::Text)).or(format_by_name(sample.name))
}

/// Whether a map opens with a binary key, or with a text key that `=` follows.
fn starts_as_yson(bytes: &[u8]) -> bool {
    let Some(map) = bytes.trim_ascii_start().strip_prefix(b"{") else { return false };
    let map = map.trim_ascii_start();
    let after_key = match map {
        [1, ..] => return true,
        [b'"', rest @ ..] => rest.splitn(2, |byte| *byte == b'"').nth(1).unwrap_or_default(),
        _ => {
            let is_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
            &map[map.iter().take_while(is_word).count()..]
        }
    };
    after_key.trim_ascii_start().starts_with(b"=")
}

pub(super) fn detect(sample: &Sample, rules: &Rules) -> Finding {
    if let Some(finding) = not_text(sample.bytes) {
        return finding;
    }
    let first = sample.bytes.trim_ascii_start().first();
    let options = &rules.options;
    let format = stated_format(sample, rules);
    let looks_like_json = matches!(first, Some(b'{' | b'[')) && options.delimiter.is_none();
    match format {
        Some(Format::Text) => Finding::Settled(Layout::Text, 0),
        Some(Format::JsonLines) => json_layout(sample),
        None if looks_like_json => json_layout(sample),
        _ => header::find(sample, format == Some(Format::Tsv), rules),
    }
}

pub(crate) fn format_by_name(name: &str) -> Option<Format> {
    match extension(name).as_str() {
        "text" => None,
        "tab" => Some(Format::Tsv),
        other => other.parse().ok(),
    }
}

fn not_text(bytes: &[u8]) -> Option<Finding> {
    let (kind, way_out) = match bytes {
        [b'P', b'K', 3, 4, ..] => ("a zip archive or a workbook", "Unpack it or save it as CSV"),
        [0xd0, 0xcf, 0x11, 0xe0, ..] => ("an Excel workbook", "Save it as CSV"),
        [b'P', b'A', b'R', b'E', _, _, _, 0, ..] => ("an encrypted Parquet file", "Decrypt it"),
        [b'B', b'Z', b'h', _, b'1', b'A', b'Y', ..]
        | [0xfd, b'7', b'z', b'X', b'Z', ..]
        | [4, 0x22, 0x4d, 0x18, ..] => {
            ("compressed with bzip2, xz or lz4", "Unpack it or use gzip or zstd")
        }
        _ if bytes.get(257..263).is_some_and(|magic| magic == b"ustar\0" || magic == b"ustar ")
            && bytes[99] == 0 =>
        {
            ("a tar archive", "Unpack it")
        }
        _ => {
            let start = &bytes[..bytes.len().min(256)];
            let controls = start.iter().filter(|byte| matches!(byte, 1..=6 | 14..=25)).count();
            let binary = controls > 4 && start.contains(&0);
            return binary.then(|| Finding::Foreign("it is not text".into()));
        }
    };
    Some(Finding::Refused(format!("it is {kind}. {way_out}, or leave it out with --exclude")))
}

fn json_layout(sample: &Sample) -> Finding {
    let text = sample.bytes.trim_ascii_start();
    let is_array = text.first() == Some(&b'[');
    let holds_objects = is_array && text[1..].trim_ascii_start().first() == Some(&b'{');
    let named_lines = matches!(extension(sample.name).as_str(), "jsonl" | "ndjson");
    let line = first_line(text);
    let (first, rest) =
        line.map_or((text, &[][..]), |line| (&text[..line.end], &text[line.next..]));
    let closes = Nesting::default().find_end(first, false).is_some();
    let has_rest = !rest.trim_ascii().is_empty();
    let layout = if holds_objects {
        Layout::JsonArray
    } else if !sample.is_final && line.is_none() {
        return Finding::NeedsMore;
    } else if is_array && closes {
        let is_empty = first[1..].trim_ascii() == b"]";
        if has_rest || (named_lines && !is_empty) { Layout::JsonLines } else { Layout::JsonArray }
    } else if is_array {
        Layout::JsonArray
    } else if closes || line.is_none() || first.first() != Some(&b'{') {
        Layout::JsonLines
    } else if !has_rest && !sample.is_final {
        return Finding::NeedsMore;
    } else if !has_rest
        || is_blank(&first[1..], None)
        || rest.trim_ascii_start().first() != Some(&b'{')
        || first.ends_with(b"[")
    {
        Layout::JsonValues
    } else {
        // The first of many lines is broken.
        Layout::JsonLines
    };
    Finding::Settled(layout, 0)
}
