//! A computation's external state: rows of the user's tables, as a companion reads and writes them.

use bytes::Bytes;
use forebay::sql::{Database, JoinedState};
use forebay::{Context, Error, KeyedStream, Result, Value};
use serde::de::DeserializeOwned;

use crate::rows::{Cell, Column, Kind, Message};
use crate::spec::{Function, Pipeline, Table};

pub fn attach(
    mut keyed: KeyedStream<Value, Message>,
    function: &Function,
) -> Result<KeyedStream<Value, Message>> {
    for Table { state, database, name, schema, fresh_for } in &function.tables {
        let table = Database::new(database)?.table(name).columns(schema.names());
        let table = table.key(function.key.plain.names());
        keyed = match fresh_for {
            Some(period) => keyed.joined_state::<Value>(state, table, *period),
            None => keyed.external_state::<Value>(state, table),
        };
    }
    Ok(keyed)
}

/// The key's row, all null if the table has none.
pub fn get(table: &Table, ctx: &Context<'_, Value, Message>) -> Result<Bytes> {
    let read = |row: &JoinedState<'_>| {
        let values = table.schema.0.iter().map(|column| value(row, column));
        table.schema.row_of_values(&values.collect::<Result<Vec<_>>>()?)
    };
    let row = match table.is_joined() {
        true => read(&ctx.joined_state(&table.state)?),
        false => read(&*ctx.external_state(&table.state)?),
    };
    row.map_err(|cause| Error::new(format_args!("table {:?}: {cause}", table.name)))
}

fn value(row: &JoinedState<'_>, column: &Column) -> Result<Value> {
    fn typed<T: DeserializeOwned>(
        row: &JoinedState<'_>,
        name: &str,
        make: impl FnOnce(T) -> Value,
    ) -> Result<Value> {
        Ok(row.column(name)?.map(make).unwrap_or_default())
    }
    let name = column.name;
    let bytes = || typed(row, name, |it: serde_bytes::ByteBuf| Value::Bytes(it.into_vec()));
    match column.kind {
        Kind::Int(_) => typed(row, name, |value: i64| Value::Int(value.into())),
        Kind::Uint(_) => typed(row, name, |value: u64| Value::Int(value.into())),
        Kind::Double => typed(row, name, Value::Float),
        Kind::Bool => typed(row, name, Value::Bool),
        Kind::Time => typed(row, name, Value::Time),
        Kind::Utf8 => typed(row, name, Value::Text),
        Kind::String | Kind::Any => typed(row, name, Value::Text).or_else(|_| bytes()),
        Kind::Bytes => bytes(),
    }
}

/// What to store for a row that a companion returned. As in Flow, one of nulls is deleted.
pub fn record(table: &Table, row: &[u8]) -> Result<Option<Value>> {
    let cells = table.schema.cells(row)?;
    if cells.iter().all(|cell| *cell == Cell::Null) {
        return Ok(None);
    }
    table.schema.record(&table.schema.row(cells.into_iter().map(Ok))?).map(Some)
}

pub fn set(table: &Table, record: Option<&Value>, ctx: &Context<'_, Value, Message>) -> Result<()> {
    let mut row = ctx.external_state(&table.state)?;
    match record {
        Some(record) => row.set(record),
        None => row.clear(),
    }
}

/// Makes the tables that a Flow pipeline writes in SQLite files, if they are missing.
pub fn create_tables(pipeline: &Pipeline) -> Result<()> {
    let functions = pipeline.computations.iter().flat_map(|computation| &computation.function);
    for function in functions.filter(|_| !pipeline.is_extended) {
        let owned = function.tables.iter().filter(|table| !table.is_joined());
        for table in owned.filter(|table| !table.database.contains("://")) {
            create(table, &function.key.plain.0).map_err(|cause| {
                let Table { name, database, .. } = table;
                Error::new(format_args!("cannot create the table {name:?} in {database}: {cause}"))
            })?;
        }
    }
    Ok(())
}

fn create(table: &Table, key: &[Column]) -> Result<()> {
    let quoted = |name: &str| format!("\"{}\"", name.replace('"', "\"\""));
    let columns = Vec::from_iter(key.iter().chain(&table.schema.0).map(|column| {
        let kind = match column.kind {
            Kind::Int(_) | Kind::Uint(_) => "INTEGER",
            Kind::Double => "DOUBLE PRECISION",
            Kind::Bool => "BOOLEAN",
            Kind::Bytes => "BLOB",
            Kind::String | Kind::Utf8 | Kind::Any | Kind::Time => "TEXT",
        };
        format!("{} {kind}", quoted(column.name))
    }));
    let key = Vec::from_iter(key.iter().map(|column| quoted(column.name))).join(", ");
    let (name, columns) = (quoted(&table.name), columns.join(", "));
    // To SQLite, some relative paths are URIs or databases in memory.
    let database = rusqlite::Connection::open(std::path::absolute(&table.database)?)?;
    let statement = format!("CREATE TABLE IF NOT EXISTS {name} ({columns}, PRIMARY KEY ({key}))");
    Ok(database.execute_batch(&statement)?)
}
