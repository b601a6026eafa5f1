//! The table that says, for each table beside it, who writes it and which epoch it has reached.

use super::connection::Connection;
use super::layout::Layout;
use crate::connectors::marker::Marker;
use crate::{Error, Result};

const TABLE: &str = "forebay_markers";
const COLUMNS: &str = "job, generation, run, CAST(step AS TEXT), CAST(epoch AS TEXT)";

/// A table's marker. An epoch goes in whole, so all parts of that epoch are out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Owner {
    pub marker: Marker,
    /// The one run and step that may write.
    pub run: u64,
    pub step: u64,
}

#[derive(Clone)]
pub(super) struct Markers {
    schema: Option<String>,
    quoted: String,
    table: String,
}

impl Markers {
    pub fn beside(layout: &Layout) -> Self {
        let (schema, table) = (layout.schema.clone(), layout.name.clone());
        Self { schema, quoted: layout.beside(TABLE), table }
    }

    fn exist(&self, connection: &mut dyn Connection) -> Result<bool> {
        Ok(connection.describe(self.schema.as_deref(), TABLE)?.is_some())
    }

    pub fn create(&self, connection: &mut dyn Connection) -> Result<()> {
        // A user who may not create tables is refused even "if not exists".
        if self.exist(connection)? {
            return Ok(());
        }
        let created = connection.run(&format!(
            "CREATE TABLE IF NOT EXISTS {} (table_name TEXT PRIMARY KEY, job TEXT NOT NULL, \
             generation TEXT NOT NULL, run TEXT NOT NULL, step BIGINT NOT NULL, epoch BIGINT NOT NULL)",
            self.quoted
        ));
        // Another job may have created it at the same moment.
        if created.is_err() && self.exist(connection)? { Ok(()) } else { created }
    }

    pub fn read(&self, connection: &mut dyn Connection) -> Result<Option<Owner>> {
        if !self.exist(connection)? {
            return Ok(None);
        }
        let sql = format!("SELECT {COLUMNS} FROM {} WHERE table_name = $1", self.quoted);
        parse(connection.query(&sql, &[&self.table])?)
    }

    /// Reads the marker and holds it until the transaction ends. This waits for a commit that a
    /// lost connection or a killed run has left under way, and so learns its result.
    pub fn lock(&self, connection: &mut dyn Connection) -> Result<Option<Owner>> {
        let sql = format!(
            "INSERT INTO {} AS m VALUES ($1, '', '', '', 0, 0) \
             ON CONFLICT (table_name) DO UPDATE SET epoch = m.epoch RETURNING {COLUMNS}",
            self.quoted
        );
        parse(connection.query(&sql, &[&self.table])?)
    }

    /// Changes a marker that this transaction has locked.
    pub fn set(&self, connection: &mut dyn Connection, owner: Owner) -> Result<()> {
        let sql = format!(
            "UPDATE {} SET job = $1, generation = $2, run = $3, step = CAST($4 AS BIGINT), \
             epoch = CAST($5 AS BIGINT) WHERE table_name = $6",
            self.quoted
        );
        let Owner { marker, run, step } = owner;
        let [job, generation, run] =
            [marker.job, marker.generation, run].map(|id| format!("{id:016x}"));
        let [step, epoch] = [step, marker.epoch].map(|number| number.to_string());
        connection.query(&sql, &[&job, &generation, &run, &step, &epoch, &self.table]).map(drop)
    }
}

fn parse(rows: Vec<Vec<String>>) -> Result<Option<Owner>> {
    let Some(row) = rows.first().filter(|row| !row[0].is_empty()) else { return Ok(None) };
    let number = |index: usize, radix| {
        u64::from_str_radix(&row[index], radix).map_err(|_| {
            Error::output(format_args!("its row in {TABLE} is damaged. Delete that row"))
        })
    };
    let (job, generation, epoch) = (number(0, 16)?, number(1, 16)?, number(4, 10)?);
    let marker = Marker { job, generation, epoch, part: u64::MAX };
    Ok(Some(Owner { marker, run: number(2, 16)?, step: number(3, 10)? }))
}
