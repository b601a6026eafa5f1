//! The SQLite back end. It runs in this process, so bulk work is one prepared statement in a loop.

mod catalog;

use std::path::Path;
use std::time::Duration;

use forebay_value::Value;
use rusqlite::types::{Assign, ToSql, ValueRef};
use rusqlite::{ErrorCode, OpenFlags, params_from_iter};

use super::connection::{Connection, Row, Target, joined, quote};
use super::layout::{Column, Kind, Layout};
use crate::{Error, ErrorKind, Result};

struct Sqlite {
    connection: rusqlite::Connection,
    /// How many rows break a foreign key, if the database has a deferred one.
    orphans: Option<i64>,
}

pub(super) fn connect(file: &Path, creates: bool) -> Result<Box<dyn Connection>> {
    let mut flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    if creates {
        flags |= OpenFlags::SQLITE_OPEN_CREATE;
    } else if !file.exists() {
        return Err(Error::output(
            "there is no such file. Create the database and its table first",
        ));
    }
    let connection = rusqlite::Connection::open_with_flags(file, flags).map_err(classify)?;
    connection.busy_timeout(Duration::from_secs(2)).map_err(classify)?;
    Ok(Box::new(Sqlite { connection, orphans: None }))
}

fn classify(error: rusqlite::Error) -> Error {
    use ErrorCode::*;
    match error.sqlite_error_code() {
        Some(
            DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed | SchemaChanged | DiskFull,
        ) => Error::passing(error),
        Some(ConstraintViolation | TypeMismatch | TooBig) => Error::refused(error),
        _ => Error::output(error),
    }
}

struct Bound<'a>(&'a Value);

impl ToSql for Bound<'_> {
    fn to_sql(&self, place: Assign) -> rusqlite::Result<()> {
        match self.0 {
            Value::Null => ValueRef::Null.to_sql(place),
            Value::Bool(yes) => yes.to_sql(place),
            Value::Int(number) => match i64::try_from(*number) {
                Ok(number) => number.to_sql(place),
                Err(_) => number.to_string().to_sql(place),
            },
            Value::Float(number) => number.to_sql(place),
            Value::Text(text) => text.to_sql(place),
            Value::Bytes(bytes) => ValueRef::Blob(bytes).to_sql(place),
            other => other.to_string().trim_matches('"').to_sql(place),
        }
    }
}

fn cell(column: &Column, stored: ValueRef<'_>) -> Value {
    match (stored, column.kind) {
        (ValueRef::Null, _) => Value::Null,
        (ValueRef::Integer(number @ (0 | 1)), Kind::Bool) => Value::Bool(number == 1),
        (ValueRef::Integer(number), _) => Value::Int(number.into()),
        (ValueRef::Real(number), _) => Value::Float(number),
        (ValueRef::Blob(bytes), _) => Value::Bytes(bytes.into()),
        (ValueRef::Text(bytes), kind) => match std::str::from_utf8(bytes) {
            Err(_) => Value::Bytes(bytes.into()),
            Ok(text) if matches!(kind, Kind::Time(_)) => {
                text.parse().map_or_else(|_| Value::Text(text.into()), Value::Time)
            }
            Ok(text) => Value::Text(text.into()),
        },
    }
}

impl Sqlite {
    fn select(&self, target: &Target, keys: &[Row]) -> rusqlite::Result<Vec<(usize, Row)>> {
        let columns = &target.columns[target.keys..];
        let wanted = columns.iter().map(|column| format!("t.{}", quote(&column.name)));
        let (wanted, key) =
            (joined(wanted.chain(["1".into()]), ", "), target.key_is(|_, _| "?".into()));
        let sql = format!("SELECT {wanted} FROM {} AS t WHERE {key} LIMIT 2", target.table);
        let (mut statement, mut found) = (self.connection.prepare_cached(&sql)?, Vec::new());
        for (index, key) in keys.iter().enumerate() {
            let mut rows = statement.query(params_from_iter(key.iter().map(Bound)))?;
            while let Some(row) = rows.next()? {
                let cells =
                    columns.iter().enumerate().map(|(n, column)| Ok(cell(column, row.get_ref(n)?)));
                found.push((index, cells.collect::<rusqlite::Result<_>>()?));
            }
        }
        Ok(found)
    }

    fn write(&mut self, sql: &str, rows: &[Row]) -> Result<()> {
        let each = || {
            let mut statement = self.connection.prepare_cached(sql)?;
            rows.iter().try_for_each(|row| {
                statement.execute(params_from_iter(row.iter().map(Bound))).map(drop)
            })
        };
        match each().map_err(classify) {
            // What came next would be written outside of any transaction.
            Err(error) if error.kind() == ErrorKind::Refused && self.connection.is_autocommit() => {
                Err(Error::output(format_args!(
                    "a trigger rolled the whole transaction back: {error}. Have it use RAISE(ABORT)"
                )))
            }
            Ok(()) if self.orphans.is_some() && self.count_orphans()? > self.orphans => {
                Err(Error::refused("FOREIGN KEY constraint failed"))
            }
            result => result,
        }
    }

    /// A deferred foreign key fails only at the commit, where no row could be blamed. So a
    /// database that has one is searched for broken keys after each write.
    fn count_orphans(&self) -> Result<Option<i64>> {
        let sql = "SELECT (SELECT count(*) FROM pragma_foreign_key_check(s.name)) AS orphans \
                   FROM sqlite_schema AS s WHERE type = 'table' AND sql LIKE '%INITIALLY%DEFERRED%'";
        let sql = format!("SELECT sum(orphans) FROM ({sql})");
        self.connection.query_row(&sql, [], |row| row.get(0)).map_err(classify)
    }
}

impl Connection for Sqlite {
    fn describe(&mut self, schema: Option<&str>, table: &str) -> Result<Option<Layout>> {
        if schema.is_some() {
            return Err(Error::usage("SQLite has no schemas. Name the table alone"));
        }
        catalog::describe(&self.connection, table).map_err(classify)
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.connection.execute_batch(sql).map_err(classify)
    }

    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>> {
        let mut statement = self.connection.prepare_cached(sql).map_err(classify)?;
        let count = statement.column_count();
        let texts = |row: &rusqlite::Row<'_>| (0..count).map(|n| row.get(n)).collect();
        let rows = statement.query_map(params_from_iter(parameters), texts);
        rows.and_then(Iterator::collect).map_err(classify)
    }

    fn begin(&mut self) -> Result<()> {
        // With a write-ahead log, readers neither wait for the job nor hold it up.
        self.run("PRAGMA journal_mode = WAL; PRAGMA synchronous = EXTRA; BEGIN IMMEDIATE")?;
        self.orphans = self.count_orphans()?;
        Ok(())
    }

    fn commit(&mut self) -> Result<()> {
        self.run("COMMIT")
    }

    fn read(&mut self, target: &Target, keys: &[Row]) -> Result<Vec<(usize, Row)>> {
        self.run("BEGIN")?;
        let found = self.select(target, keys).map_err(classify);
        let ended = self.run("ROLLBACK");
        found.and_then(|found| ended.map(|()| found))
    }

    fn put(&mut self, target: &Target, rows: &[Row]) -> Result<()> {
        let values = format!("VALUES ({})", vec!["?"; target.columns.len()].join(", "));
        // This overrides a column's own ON CONFLICT, which could drop a row in silence.
        self.write(&target.put_from("INSERT OR ABORT", &values), rows)
    }

    fn delete(&mut self, target: &Target, keys: &[Row]) -> Result<()> {
        let key = target.key_is(|_, _| "?".into());
        self.write(&format!("DELETE FROM {} AS t WHERE {key}", target.table), keys)
    }
}
