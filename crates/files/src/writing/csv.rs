//! A CSV row is the row's JSON, with each top-level value as a cell.

use std::borrow::Cow;
use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde::ser::Error as _;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Error, Result};

use super::{survey, write_json};
use crate::error::listed;

#[derive(Default)]
pub(super) struct Table {
    /// The header of the current file, once it is written.
    columns: Option<Vec<String>>,
    json: Vec<u8>,
}

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

type Fields<'a> = Vec<(Cow<'a, str>, &'a RawValue)>;

impl Table {
    pub fn start_file(&mut self) {
        self.columns = None;
    }

    pub fn write<T: Serialize + ?Sized>(&mut self, row: &T, out: &mut Vec<u8>) -> Result<()> {
        self.json.clear();
        write_json(row, &mut self.json)?;
        let fields = fields(&self.json)?;
        if let Some(columns) = &self.columns {
            return write_row(columns, &fields, out);
        }
        // A struct's declaration also has the fields that this row happens to skip.
        let mut columns: Vec<String> =
            survey::declared_fields(row)?.into_iter().map(String::from).collect();
        if !fields.iter().all(|(name, _)| columns.iter().any(|column| column == name)) {
            columns = fields.iter().map(|(name, _)| name.to_string()).collect();
        }
        for (index, column) in columns.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            write_text(column, out);
        }
        out.push(b'\n');
        write_row(&columns, &fields, out)?;
        self.columns = Some(columns);
        Ok(())
    }
}

fn fields(json: &[u8]) -> Result<Fields<'_>> {
    let mut parser = serde_json::Deserializer::from_slice(json);
    match json.first() {
        Some(b'{') => parser.deserialize_map(InOrder),
        Some(b'[') => {
            let items = Vec::<&RawValue>::deserialize(&mut parser)?;
            Ok((1..).map(|number| format!("column_{number}").into()).zip(items).collect())
        }
        _ => Ok(vec![("value".into(), Deserialize::deserialize(&mut parser)?)]),
    }
}

struct InOrder;

impl<'de> Visitor<'de> for InOrder {
    type Value = Fields<'de>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(
        self,
        mut map: A,
    ) -> std::result::Result<Fields<'de>, A::Error> {
        let mut fields = Vec::with_capacity(16);
        while let Some((Text(name), value)) = map.next_entry()? {
            fields.push((name, value));
        }
        Ok(fields)
    }
}

fn write_row(columns: &[String], fields: &Fields, out: &mut Vec<u8>) -> Result<()> {
    let (start, mut written) = (out.len(), 0);
    for (index, column) in columns.iter().enumerate() {
        out.extend((index > 0).then_some(b','));
        let in_place = fields.get(index).filter(|(name, _)| name == column);
        let Some((_, value)) = in_place.or_else(|| fields.iter().find(|(name, _)| name == column))
        else {
            continue;
        };
        written += 1;
        match value.get().as_bytes() {
            b"null" => {}
            [b'"', ..] => write_text(&serde_json::from_str::<Text>(value.get())?.0, out),
            [b'{' | b'[', ..] => write_text(value.get(), out),
            literal => out.extend_from_slice(literal),
        }
    }
    if written < fields.len() {
        let names: Vec<_> = fields.iter().map(|(name, _)| name).collect();
        return Err(Error::custom(format_args!(
            "it has the fields {}, but the CSV header has {}. Give every row the same fields, or \
             write JSON Lines.",
            listed(&names),
            listed(columns)
        )));
    }
    if out.len() == start {
        // An empty line would not count as a row.
        out.extend_from_slice(b"\"\"");
    }
    out.push(b'\n');
    Ok(())
}

fn write_text(text: &str, out: &mut Vec<u8>) {
    // Semicolons and tabs are delimiters to some spreadsheets, and readers drop padding.
    let needs_quotes = text.contains([',', ';', '\t', '"', '\n', '\r']) || text.trim() != text;
    out.extend(needs_quotes.then_some(b'"'));
    out.extend(could_be_formula(text).then_some(b'\''));
    for piece in text.split_inclusive('"') {
        out.extend_from_slice(piece.as_bytes());
        out.extend(piece.ends_with('"').then_some(b'"'));
    }
    out.extend(needs_quotes.then_some(b'"'));
}

fn could_be_formula(text: &str) -> bool {
    // Exact decimals arrive as text, and a negative one must stay a number.
    let is_negative_number = || {
        text.strip_prefix('-').is_some_and(|digits| {
            digits
                .splitn(2, '.')
                .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()))
        })
    };
    let starts_formula =
        text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    text.starts_with(['\t', '\r']) || (starts_formula && !is_negative_number())
}
