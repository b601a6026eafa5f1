//! How a job names a database and a table in it.

use std::fmt;
use std::sync::Arc;

use super::address::Address;
use crate::{ExistingOutput, Result};

/// A SQLite file or a PostgreSQL server. Nothing is opened until the job starts.
#[derive(Clone)]
pub struct Database(pub(super) Arc<Address>);

impl Database {
    /// The database at a `postgres://` or `sqlite://` URL. Anything else is a SQLite file's path.
    pub fn new(place: &str) -> Result<Self> {
        Ok(Self(Arc::new(Address::parse(place, &mut |_, _| Ok(false))?)))
    }

    /// The table of exactly this name. A dot is part of the name; see [`Table::schema`].
    pub fn table(&self, name: impl Into<String>) -> Table {
        let (schema, key, columns, existing_output) = Default::default();
        Table { database: self.clone(), name: name.into(), schema, key, columns, existing_output }
    }
}

/// Shows no password.
impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.shown)
    }
}

/// A table, to [`append`](Self::append) or [`upsert`](Self::upsert) to, or to give to
/// [`external_state`](crate::KeyedStream::external_state) or
/// [`joined_state`](crate::KeyedStream::joined_state).
#[derive(Clone, Debug)]
#[must_use]
pub struct Table {
    pub(super) database: Database,
    pub(super) name: String,
    pub(super) schema: Option<String>,
    pub(super) key: Vec<String>,
    pub(super) columns: Vec<String>,
    pub(super) existing_output: Option<ExistingOutput>,
}

impl Table {
    /// The PostgreSQL schema that holds it. By default the search path finds it.
    pub fn schema(self, schema: impl Into<String>) -> Self {
        Self { schema: Some(schema.into()), ..self }
    }

    /// The columns that identify a row. The default is the primary key.
    pub fn key(self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { key: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// The columns of a row type that names none itself, such as a tuple or a
    /// [`Value`](crate::Value). The default is all that are not generated.
    pub fn columns(self, columns: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { columns: columns.into_iter().map(Into::into).collect(), ..self }
    }

    /// Overrides `--existing-output` for this table.
    pub fn existing_output(self, existing_output: ExistingOutput) -> Self {
        Self { existing_output: Some(existing_output), ..self }
    }

    /// How messages name it.
    pub(super) fn place(&self) -> String {
        format!("table {:?} in {:?}", self.name, self.database)
    }
}
