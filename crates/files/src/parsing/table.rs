//! Reading the rows of one chunk, with the header matched to the record's fields once.

use std::collections::HashSet;

use serde::de::{DeserializeOwned, Unexpected};

use super::cells::{Cells, columns_for};
use super::numbers::Mark;
use super::problem::{Kind, Problem};
use super::row::{Key, Row};
use crate::cutting::Table;
use crate::error::listed;
use crate::rules::Rules;

pub(super) struct TableReader<'a> {
    name: &'a str,
    table: &'a Table,
    rules: &'a Rules,
    keys: Vec<Key>,
    /// The record type names its fields, and so says what type each has.
    is_typed: bool,
    cells: Cells,
}

impl<'a> TableReader<'a> {
    pub fn new(name: &'a str, table: &'a Table, rules: &'a Rules, fields: &[&str]) -> Self {
        let keys = keys_for(fields, &table.columns);
        Self { name, table, rules, keys, is_typed: !fields.is_empty(), cells: Cells::default() }
    }

    /// Returns nothing for a row that is not a record: an empty one, or the header again.
    #[inline]
    pub fn read<T: DeserializeOwned>(
        &mut self,
        text: &str,
        quotes: bool,
    ) -> Option<Result<T, Problem>> {
        let Table { delimiter, columns, width } = self.table;
        let count = self.cells.split(text, *delimiter, quotes, *width);
        let cell = |index| self.cells.get(text, index);
        if count <= *width && (0..count).all(|index| cell(index).is_empty()) {
            return None;
        }
        if count < columns.len() || count > *width {
            let cells = if count == 1 { "cell" } else { "cells" };
            return Some(Err(Problem::new(format_args!(
                "the row has {count} {cells}, but the header has {}",
                columns.len()
            ))));
        }
        if let Some(extra) = (columns.len()..count).map(cell).find(|extra| !extra.is_empty()) {
            return Some(Err(Problem::about(extra, "stands beyond the last column of the header")));
        }
        let is_name = |index: usize| {
            cell(index).trim_start_matches('\u{feff}').trim_matches('"') == columns[index]
        };
        if columns.len() > 1 && cell(1) == columns[1] && (0..columns.len()).all(is_name) {
            self.rules.notice(format!("{}: rows that repeat the header were skipped.", self.name));
            return None;
        }
        let row = Row {
            text,
            cells: &self.cells,
            keys: &self.keys,
            table: self.table,
            rules: self.rules,
            mark: Mark::new(self.rules.options.decimal_mark, *delimiter),
        };
        let record = T::deserialize(row)
            .or_else(|problem| if self.is_typed { Err(problem) } else { retry(row, problem) });
        Some(record.map_err(|problem| self.blame_header(problem)))
    }

    /// Two stray quotes make a valid cell of the rows between them. Only its looks give it away.
    pub fn warn_of_swallowed_rows(&self, row: &[u8], line: u64) {
        let Table { delimiter, columns, width } = self.table;
        let mut lines =
            row.split(|byte| matches!(byte, b'\n' | b'\r')).filter(|line| !line.is_empty());
        let cells = |line: &[u8]| line.iter().filter(|byte| *byte == delimiter).count() + 1;
        if lines.clone().nth(1).is_some()
            && *width > 1
            && lines.all(|line| (columns.len()..=*width).contains(&cells(line)))
        {
            self.rules.notice(format!(
                "{}:{line}: a quoted cell spans lines that look like whole rows, and was read as \
                 one cell. If they are rows, remove the quotes.",
                self.name
            ));
        }
    }

    #[cold]
    fn blame_header(&self, problem: Problem) -> Problem {
        match problem.kind() {
            // Without a list of fields the record may be an enum, whose other variants do fit.
            Kind::MissingField(field) if !problem.is_located() => {
                let columns = listed(&self.table.columns);
                let kind = if self.is_typed { Kind::MissingColumn } else { Kind::Other };
                Problem::new(format_args!("there is no column {field:?}. The header has {columns}"))
                    .of_kind(kind)
            }
            _ => problem,
        }
    }
}

/// The columns that a record with these fields reads, in their own order.
pub(crate) fn keys_for(fields: &[&str], columns: &[String]) -> Vec<Key> {
    if fields.is_empty() { every_column(columns) } else { match_fields(fields, columns) }
}

fn match_fields(fields: &[&str], columns: &[String]) -> Vec<Key> {
    let mut keys: Vec<_> = fields
        .iter()
        .filter_map(|field| {
            let column = *columns_for(field, columns).first()?;
            Some(Key { column, name: (*field).into(), as_text: false })
        })
        .collect();
    // A field and its alias may both resemble one column. The exact spelling wins.
    keys.sort_by_key(|key| (key.column, key.name != columns[key.column]));
    keys.dedup_by_key(|key| key.column);
    keys
}

/// A map gets every column, so those with no name or a repeated one are given their number.
fn every_column(columns: &[String]) -> Vec<Key> {
    let mut seen = HashSet::new();
    let keys = columns.iter().enumerate().map(|(column, name)| {
        let name = match name.as_str() {
            "" => format!("column_{}", column + 1),
            _ if !seen.insert(name) => format!("{name}_{}", column + 1),
            _ => name.clone(),
        };
        Key { column, name, as_text: false }
    });
    keys.collect()
}

/// Serde reads a flattened struct or a tagged enum without saying which names and types it wants,
/// so the first try is a guess. Each complaint says what to try instead.
#[cold]
fn retry<T: DeserializeOwned>(row: Row, mut problem: Problem) -> Result<T, Problem> {
    let mut keys = row.keys.to_vec();
    let mut tried = vec![false; keys.len()];
    let mut culprit = None;
    for _ in 0..keys.len() * 3 {
        match problem.kind() {
            Kind::MissingField(field) => {
                let [column] = columns_for(field, &row.table.columns)[..] else {
                    break;
                };
                if keys.iter().zip(row.keys).all(|(key, original)| key.name == original.name) {
                    // The header has its own style, and optional fields will not complain.
                    for key in &mut keys {
                        key.name = key.name.to_lowercase().replace([' ', '-'], "_");
                    }
                }
                keys[column].name = (*field).into();
            }
            Kind::Mistyped(found) => {
                let is_culprit = |key: &Key| row.cell(key).guess().to_string() == *found;
                let is_guess = |key: &Key| !matches!(row.cell(key).guess(), Unexpected::Str(_));
                if let Some(key) = keys.iter_mut().rfind(|key| key.as_text && is_culprit(key)) {
                    key.as_text = false;
                } else if let Some(key) = keys
                    .iter_mut()
                    .find(|key| !tried[key.column] && is_guess(key) && is_culprit(key))
                {
                    (key.as_text, tried[key.column]) = (true, true);
                } else {
                    culprit = keys.iter().find(|key| is_culprit(key)).map(|key| key.column);
                    break;
                }
            }
            // A decimal refuses a float, and says which.
            _ => {
                let message = problem.to_string();
                let is_refused = |key: &Key| matches!(row.cell(key).guess(), Unexpected::Float(float) if message.starts_with(&format!("{float} ")));
                let Some(key) = keys.iter_mut().find(|key| !tried[key.column] && is_refused(key))
                else {
                    break;
                };
                (key.as_text, tried[key.column]) = (true, true);
            }
        }
        match T::deserialize(Row { keys: &keys, ..row }) {
            Ok(record) => return Ok(record),
            Err(next) => problem = next,
        }
    }
    Err(match culprit {
        Some(column) if !problem.is_located() => problem.within(&row.table.columns[column]),
        _ => problem,
    })
}
