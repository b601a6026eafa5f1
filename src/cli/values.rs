//! The values that flags take, as people write them.

use std::time::Duration;

use forebay_files::Format;

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    forebay_value::parse_duration(text).map_err(|error| error.to_string())
}

pub(super) fn format(text: &str) -> Result<Format, String> {
    text.parse().map_err(|error| format!("{error}"))
}

pub(super) fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        [byte] => Ok(*byte),
        _ => Err("give one ASCII character, or tab"),
    }
}

pub(super) fn share(text: &str) -> Result<f64, &'static str> {
    let percent = text
        .strip_suffix('%')
        .or((text == "0").then_some(text))
        .and_then(|number| number.trim().parse::<f64>().ok());
    percent
        .filter(|percent| (0.0..=100.0).contains(percent))
        .map(|percent| percent / 100.0)
        .ok_or("give a percentage, such as 5% or 0.1%")
}

pub(super) fn size(text: &str) -> Result<usize, &'static str> {
    let (number, unit) =
        text.split_at(text.find(|c: char| c.is_alphabetic()).unwrap_or(text.len()));
    let unit: u64 = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "k" | "kib" => 1 << 10,
        "m" | "mib" => 1 << 20,
        "g" | "gib" => 1 << 30,
        "t" | "tib" => 1 << 40,
        "kb" => 1000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        _ => 0,
    };
    let bytes = number.trim().parse::<f64>().unwrap_or(0.0) * unit as f64;
    (1.0..1e18)
        .contains(&bytes)
        .then_some(bytes as usize)
        .ok_or("give a size, such as 256MiB or 1GiB")
}

pub(super) fn memory(text: &str) -> Result<usize, &'static str> {
    Some(size(text)?).filter(|bytes| *bytes >= 1 << 20).ok_or("give at least 1MiB")
}
