//! A key's row, as a handler sees it.

use std::cell::RefCell;
use std::ops::Deref;

use forebay_value::Value;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Tables;
use super::cache::Cache;
use crate::connectors::sql::connection::Row;
use crate::connectors::sql::decode::{Cell, Record, unreadable};
use crate::connectors::sql::plan::Role;
use crate::connectors::sql::write::to_value;
use crate::runtime::guard::OrAbandon;
use crate::state::column::Link;
use crate::state::key::KeyBytes;
use crate::{Context, Error, Result};

impl<'a, K, O> Context<'a, K, O> {
    /// Opens the key's row in a table that
    /// [`KeyedStream::external_state`](crate::KeyedStream::external_state) declared.
    ///
    /// It fails as [`MalformedName`](crate::ErrorKind::MalformedName) or
    /// [`UndeclaredName`](crate::ErrorKind::UndeclaredName).
    pub fn external_state(&self, name: &str) -> Result<ExternalState<'a>> {
        JoinedState::open(self.link(), name, Role::Owned).map(ExternalState)
    }

    /// Opens the key's row in a table that
    /// [`KeyedStream::joined_state`](crate::KeyedStream::joined_state) declared. It fails as
    /// [`external_state`](Self::external_state) does.
    pub fn joined_state(&self, name: &str) -> Result<JoinedState<'a>> {
        JoinedState::open(self.link(), name, Role::Joined)
    }
}

/// The current key's row in a table, to read. It has no way to write:
///
/// ```compile_fail
/// fn retire(plane: &mut forebay::sql::JoinedState<'_>) {
///     plane.clear();
/// }
/// ```
pub struct JoinedState<'a> {
    cache: &'a RefCell<Cache>,
    link: &'a Link,
    key: KeyBytes,
}

/// The current key's row in a table that the job owns. It reads as a [`JoinedState`] does.
///
/// A value that its column cannot hold exactly is refused, and the row stays as it was.
pub struct ExternalState<'a>(JoinedState<'a>);

impl<'a> JoinedState<'a> {
    fn open(link: &'a Link, name: &str, role: Role) -> Result<Self> {
        let cache = Tables::open(link.external.get().map(|external| &**external), name, role)?;
        let key = link.key().bytes;
        crate::watch::counters::count(|counted| counted.lookups += 1);
        if !cache.borrow().holds(&key) {
            cache.borrow_mut().fetch(&[&key]).or_abandon();
        }
        Ok(Self { cache, link, key })
    }

    /// The row as an `R`, if there is one.
    pub fn get<R: DeserializeOwned>(&self) -> Result<Option<R>> {
        let cache = self.cache.borrow();
        let Some(row) = cache.row(&self.key)? else { return Ok(None) };
        let cells =
            cache.plan.columns.iter().zip(row).map(|(column, cell)| Cell::new(column, cell));
        let fields = cache.plan.fields.iter().zip(cells);
        let fields = fields.filter_map(|(name, cell)| Some((name.as_deref()?, cell)));
        Ok(Some(R::deserialize(Record::reader(fields))?))
    }

    /// One column of the row. `None` if it is null, or there is no row.
    pub fn column<V: DeserializeOwned>(&self, name: &str) -> Result<Option<V>> {
        let cache = self.cache.borrow();
        let index = cache.plan.find(name)?;
        let Some(row) = cache.row(&self.key)? else { return Ok(None) };
        let cell = Cell::new(&cache.plan.columns[index], &row[index]);
        serde::Deserialize::deserialize(cell)
            .map_err(|error| Error::new(unreadable(name, cell, &error)))
    }

    /// Whether the key has a row.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.cache.borrow().row(&self.key)?.is_some())
    }

    /// The names of the columns that the job knows, without the key's.
    pub fn columns(&self) -> Vec<String> {
        let plan = &self.cache.borrow().plan;
        plan.columns[plan.keys..].iter().map(|column| column.name.clone()).collect()
    }
}

impl ExternalState<'_> {
    /// Replaces all columns that the job knows. One that `row` lacks becomes null.
    pub fn set(&mut self, row: &(impl Serialize + ?Sized)) -> Result<()> {
        let row = to_value(row, &mut self.link.scratch.borrow_mut())?;
        let mut values = self.cache.borrow().plan.spread(row)?;
        let keys = self.cache.borrow().plan.keys;
        for value in &mut values[keys..] {
            value.get_or_insert_default();
        }
        self.edit(
            &mut values.into_iter().enumerate().filter_map(|(index, value)| Some((index, value?))),
        )
    }

    /// Replaces one column. If there was no row, the job's other columns begin as null, and
    /// so must allow it.
    pub fn set_column(&mut self, name: &str, value: &(impl Serialize + ?Sized)) -> Result<()> {
        let value = to_value(value, &mut self.link.scratch.borrow_mut())?;
        let index = self.cache.borrow().plan.find(name)?;
        self.edit(&mut [(index, value)].into_iter())
    }

    /// Deletes the row, with all its columns.
    pub fn clear(&mut self) -> Result<()> {
        self.cache.borrow_mut().change(&self.key, None)
    }

    fn edit(&mut self, values: &mut dyn Iterator<Item = (usize, Value)>) -> Result<()> {
        let mut cache = self.cache.borrow_mut();
        let mut row: Row = match cache.row(&self.key)? {
            Some(row) => row.clone(),
            None => cache.key_cells(&self.key)?,
        };
        row.resize(cache.plan.columns.len(), Value::Null);
        for (index, value) in values {
            let column = &cache.plan.columns[index];
            if index >= cache.plan.keys {
                row[index] = column.cell(value)?;
            } else if column.key_cell(value)? != row[index] {
                let name = &column.name;
                return Err(Error::new(format_args!(
                    "column {name:?} is the key, which a call cannot change"
                )));
            }
        }
        let mut columns = cache.plan.columns.iter().zip(&row);
        if let Some((column, _)) = columns.find(|(it, cell)| it.not_null && **cell == Value::Null) {
            return Err(Error::refused(format_args!(
                "column {:?} would be null in the new row. Create the row with set",
                column.name
            )));
        }
        cache.change(&self.key, Some(row))
    }
}

impl<'a> Deref for ExternalState<'a> {
    type Target = JoinedState<'a>;

    fn deref(&self) -> &JoinedState<'a> {
        &self.0
    }
}
