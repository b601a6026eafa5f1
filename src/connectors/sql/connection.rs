//! What the two back ends have in common. All else in this folder is written against it.

use forebay_value::Value;

use super::layout::{Column, Layout};
use crate::{ErrorKind, Result};

/// Values in the form in which their columns hold them. See [`Column::cell`].
pub(crate) type Row = Vec<Value>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Dialect {
    Postgres,
    Sqlite,
}

/// Some columns of a table, of which the first `keys` identify a row.
pub(super) struct Target {
    /// Quoted.
    pub table: String,
    pub columns: Vec<Column>,
    pub keys: usize,
}

/// An error's kind is `Passing`, `Refused` if the rows or keys at hand caused it, or else `Output`.
pub(super) trait Connection {
    fn describe(&mut self, schema: Option<&str>, table: &str) -> Result<Option<Layout>>;

    fn run(&mut self, sql: &str) -> Result<()>;

    /// Runs a statement whose parameters, `$1` and on, and whose results are text.
    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>>;

    /// Begins a transaction that writes, and whose commit is durable.
    fn begin(&mut self) -> Result<()>;

    fn commit(&mut self) -> Result<()>;

    /// Gives the columns after the key of each row found, with the index of its key.
    fn read(&mut self, target: &Target, keys: &[Row]) -> Result<Vec<(usize, Row)>>;

    /// Inserts rows. If the target has a key, each takes the place of any row with that key.
    fn put(&mut self, target: &Target, rows: &[Row]) -> Result<()>;

    fn delete(&mut self, target: &Target, keys: &[Row]) -> Result<()>;
}

pub(super) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

pub(super) fn joined(items: impl IntoIterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(items).join(separator)
}

pub(super) fn names(columns: &[Column]) -> String {
    joined(columns.iter().map(|column| quote(&column.name)), ", ")
}

impl Target {
    /// A statement that puts the rows that `source` gives.
    pub fn put_from(&self, verb: &str, source: &str) -> String {
        let insert = format!("{verb} INTO {} ({}) {source}", self.table, names(&self.columns));
        let (key, rest) = self.columns.split_at(self.keys);
        let assign = |column: &Column| format!("{0} = excluded.{0}", quote(&column.name));
        match (key, rest) {
            ([], _) => insert,
            (_, []) => format!("{insert} ON CONFLICT ({}) DO NOTHING", names(key)),
            _ => {
                let assignments = joined(rest.iter().map(assign), ", ");
                format!("{insert} ON CONFLICT ({}) DO UPDATE SET {assignments}", names(key))
            }
        }
    }

    /// A condition on the table, which is named `t`, with `given` for each key column's value.
    pub fn key_is(&self, given: impl Fn(usize, &Column) -> String) -> String {
        let key = self.columns[..self.keys].iter().enumerate();
        let equal = |(n, column): (usize, &Column)| {
            format!("t.{} = {}", quote(&column.name), given(n, column))
        };
        joined(key.map(equal), " AND ")
    }
}

/// Tries `rows` together, and halves any lot that is refused, down to the rows that are to blame.
/// Both calls are given the index of their first row.
pub(super) fn sift(
    rows: &[Row],
    attempt: &mut dyn FnMut(usize, &[Row]) -> Result<()>,
    refused: &mut dyn FnMut(usize, String),
) -> Result<()> {
    let mut lots = Vec::from_iter((!rows.is_empty()).then_some(0..rows.len()));
    while let Some(lot) = lots.pop() {
        match attempt(lot.start, &rows[lot.clone()]) {
            Err(error) if error.kind() == ErrorKind::Refused && lot.len() == 1 => {
                refused(lot.start, error.to_string());
            }
            Err(error) if error.kind() == ErrorKind::Refused => {
                let middle = lot.start.midpoint(lot.end);
                lots.extend([middle..lot.end, lot.start..middle]);
            }
            result => result?,
        }
    }
    Ok(())
}
