//! The PostgreSQL back end.
//!
//! A statement takes one array for each column, so its parameters are few however many its rows.
//! None is named and no setting outlasts a transaction, which suits a connection pooler.

mod catalog;
mod errors;
mod server;
mod wire;

use postgres::Client;
use postgres::types::{ToSql, Type};

use self::errors::classify;
pub(super) use self::server::Server;
use super::connection::{Connection, Row, Target, joined};
use super::layout::{Column, Layout};
use crate::{Error, Result};

/// A transaction whose client has gone silent must not hold the marker for ever, and a commit
/// that the job has seen must survive a crash of the server.
const BEGIN: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SET CONSTRAINTS ALL IMMEDIATE; \
    SET LOCAL idle_in_transaction_session_timeout = '60s'; \
    SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') = 'off'";

struct Postgres(Client);

/// The rows that [`Postgres::with_arrays`] binds, as the table `u`, numbered from 1 in `n`.
fn given(count: usize) -> String {
    let arrays = joined((1..=count).map(|n| format!("unnest(${n})")), ", ");
    let names = joined((0..count).map(|n| format!("c{n}")), ", ");
    format!("ROWS FROM ({arrays}) WITH ORDINALITY AS u ({names}, n)")
}

impl Postgres {
    fn with_arrays(
        &mut self,
        sql: &str,
        columns: &[Column],
        rows: &[Row],
    ) -> Result<Vec<postgres::Row>> {
        let array = |n: usize| Vec::from_iter(rows.iter().map(|row| wire::text_of(&row[n])));
        let arrays = Vec::from_iter((0..columns.len()).map(array));
        let bound = arrays.iter().map(|array| (array as &(dyn ToSql + Sync), Type::TEXT_ARRAY));
        self.0.query_typed(sql, &Vec::from_iter(bound)).map_err(classify)
    }
}

impl Connection for Postgres {
    fn describe(&mut self, schema: Option<&str>, table: &str) -> Result<Option<Layout>> {
        catalog::describe(self, schema, table)
    }

    fn run(&mut self, sql: &str) -> Result<()> {
        self.0.batch_execute(sql).map_err(classify)
    }

    fn query(&mut self, sql: &str, parameters: &[&str]) -> Result<Vec<Vec<String>>> {
        let bound = parameters.iter().map(|text| (text as &(dyn ToSql + Sync), Type::TEXT));
        let rows = self.0.query_typed(sql, &Vec::from_iter(bound)).map_err(classify)?;
        let texts = |row: &postgres::Row| (0..row.len()).map(|n| row.try_get(n)).collect();
        rows.iter().map(texts).collect::<Result<_, _>>().map_err(classify)
    }

    fn begin(&mut self) -> Result<()> {
        self.run(BEGIN)
    }

    fn commit(&mut self) -> Result<()> {
        self.run("COMMIT")
    }

    fn read(&mut self, target: &Target, keys: &[Row]) -> Result<Vec<(usize, Row)>> {
        let (key, columns) = target.columns.split_at(target.keys);
        let wanted =
            joined(["u.n".into()].into_iter().chain(columns.iter().map(wire::selected)), ", ");
        let (given, table, matches) = (given(key.len()), &target.table, target.key_is(wire::cast));
        let sql = format!("SELECT {wanted} FROM {given} JOIN {table} AS t ON {matches}");
        let read = |row: &postgres::Row| {
            let number: i64 = row.try_get(0).map_err(classify)?;
            let cells = columns.iter().zip(1..).map(|(column, n)| wire::cell(column, row, n));
            let cells = cells.collect::<Result<_, _>>().map_err(|error| {
                Error::output(format_args!(
                    "a column's type has changed ({error}). Run the job again"
                ))
            })?;
            Ok((number as usize - 1, cells))
        };
        self.with_arrays(&sql, key, keys)?.iter().map(read).collect()
    }

    fn put(&mut self, target: &Target, rows: &[Row]) -> Result<()> {
        let values = target.columns.iter().enumerate().map(|(n, column)| wire::cast(n, column));
        let source =
            format!("SELECT {} FROM {}", joined(values, ", "), given(target.columns.len()));
        self.with_arrays(&target.put_from("INSERT", &source), &target.columns, rows).map(drop)
    }

    fn delete(&mut self, target: &Target, keys: &[Row]) -> Result<()> {
        let (given, matches) = (given(target.keys), target.key_is(wire::cast));
        let sql = format!("DELETE FROM {} AS t USING {given} WHERE {matches}", target.table);
        self.with_arrays(&sql, &target.columns, keys).map(drop)
    }
}
