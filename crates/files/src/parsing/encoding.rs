//! A record that is not UTF-8 is read as Windows-1252 only if it looks Western.
//!
//! The choice is made for each record, so it cannot depend on where chunks are cut.

use std::borrow::Cow;

use encoding_rs::{UTF_8, WINDOWS_1252};

use super::problem::Problem;
use crate::rules::Rules;

/// The record as text, and whether its encoding was guessed.
pub(crate) fn decode_record<'a>(
    bytes: &'a [u8],
    rules: &Rules,
) -> Result<(Cow<'a, str>, bool), Problem> {
    let decode = |encoding: &'static encoding_rs::Encoding| {
        encoding.decode_without_bom_handling_and_without_replacement(bytes)
    };
    // Other encodings were converted before cutting.
    let stated = rules.encoding.filter(|encoding| encoding.is_single_byte());
    if let Some(text) = decode(stated.unwrap_or(UTF_8)) {
        return Ok((text, false));
    }
    if rules.encoding.is_none()
        && looks_western(bytes)
        && let Some(text) = decode(WINDOWS_1252)
    {
        return Ok((text, true));
    }
    Err(invalid_text(bytes, rules))
}

pub(super) fn invalid_text(bytes: &[u8], rules: &Rules) -> Problem {
    let encoding = rules.encoding.unwrap_or(UTF_8).name();
    let valid = bytes.utf8_chunks().next().map_or(0, |chunk| chunk.valid().len());
    let nearby = &bytes[valid.saturating_sub(20)..bytes.len().min(valid + 20)];
    Problem::about(&String::from_utf8_lossy(nearby), format_args!("is not valid {encoding}"))
        .with_remedy("If the file has another encoding, name it, as in --encoding windows-1251.")
}

/// Western text has accented letters among plain ones, and symbols that stand alone. Other
/// scripts come as runs of high bytes, and other code pages put symbols inside words.
fn looks_western(bytes: &[u8]) -> bool {
    let is_letter = |byte: &u8| {
        byte.is_ascii_alphabetic()
            || (*byte >= 0xc0 && ![0xd7, 0xf7].contains(byte))
            || [0x8a, 0x8c, 0x9a, 0x9c].contains(byte)
    };
    let is_punctuation = |byte: &u8| {
        [0x85, 0x91, 0x92, 0x93, 0x94, 0x96, 0x97, 0xa0, 0xad, 0xb4, 0xb7].contains(byte)
    };
    let holds_utf8 = bytes.utf8_chunks().any(|chunk| !chunk.valid().is_ascii());
    let unlikely =
        bytes.iter().any(|byte| [0x81, 0x8d, 0x8e, 0x8f, 0x90, 0x9d, 0x9f, 0xff].contains(byte));
    let long_run = bytes.windows(4).any(|run| run.iter().all(|byte| !byte.is_ascii()));
    let foreign_word = bytes
        .split(u8::is_ascii_punctuation)
        .flat_map(|part| part.split(u8::is_ascii_whitespace))
        .any(|word| word.len() > 1 && word.iter().all(|byte| !byte.is_ascii()));
    let symbol_in_word = bytes.windows(3).any(|three| {
        let symbol = !three[1].is_ascii() && !is_letter(&three[1]) && !is_punctuation(&three[1]);
        symbol && is_letter(&three[0]) && is_letter(&three[2])
    });
    !(holds_utf8 || unlikely || long_run || foreign_word || symbol_in_word)
}
