//! A record that was set aside, read again as a part of the file that it came from.

use std::sync::Arc;

use super::FileSet;
use crate::Chunk;
use crate::cutting::Layout;
use crate::cutting::lines::{Scan, first_record};
use crate::parsing::{Body, Flaw, Located};

impl FileSet {
    /// A chunk of `bytes` in a file's format and under its header, unless the file is forgotten.
    pub fn again(&self, file: u32, number: u64, bytes: &[u8], known_utf8: bool) -> Option<Chunk> {
        let entry = &self.files.get(&file)?.entry;
        let (mut layout, mut buffer) = (entry.cursor.layout.clone()?, bytes.to_vec());
        let whole = Body::Values(vec![Located { range: 0..bytes.len(), number, line: number }]);
        let body = match &*layout.clone() {
            Layout::Text => Body::Records,
            Layout::Table(table) => {
                buffer.push(b'\n');
                match first_record(&buffer, Some(table.delimiter)) {
                    Scan::Ended(_) | Scan::Unterminated => Body::Records,
                    _ if table.delimiter == b'\t' => Body::LiteralRow,
                    Scan::Stray => Body::Flawed(Flaw::StrayQuote),
                    Scan::Unclosed => Body::Flawed(Flaw::UnclosedQuote),
                }
            }
            Layout::Yson => whole,
            // A Parquet row is set aside as JSON.
            Layout::JsonLines | Layout::JsonArray | Layout::JsonValues | Layout::Parquet => {
                layout = Arc::new(Layout::JsonValues);
                whole
            }
        };
        let (name, rules) = (entry.name.as_str().into(), self.rules.clone());
        let (lines, range) = (number..number + 1, 0..buffer.len());
        Some(Chunk { name, rules, layout, known_utf8, lines, buffer, range, body })
    }
}
