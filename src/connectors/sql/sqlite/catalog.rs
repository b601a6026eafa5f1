//! Asks SQLite what a table looks like.

use rusqlite::{Connection, OptionalExtension, Result, Row};

use crate::connectors::sql::connection::Dialect;
use crate::connectors::sql::layout::{Column, Kind, Layout};

const TABLE: &str = "SELECT name, type = 'view', strict, wr FROM pragma_table_list \
                     WHERE schema = 'main' AND name = ?1 COLLATE NOCASE";
const COLUMNS: &str = "SELECT name, type, \"notnull\", dflt_value IS NOT NULL, hidden > 1, pk \
                       FROM pragma_table_xinfo(?1, 'main') WHERE hidden != 1 ORDER BY cid";
const INDEXES: &str =
    "SELECT name FROM pragma_index_list(?1, 'main') WHERE \"unique\" AND NOT partial";
const INDEXED: &str = "SELECT coalesce(name, ''), upper(coll) != 'BINARY' \
                       FROM pragma_index_xinfo(?1, 'main') WHERE key";

pub(super) fn describe(connection: &Connection, table: &str) -> Result<Option<Layout>> {
    let found = connection.query_row(TABLE, [table], |row| row.try_into()).optional()?;
    let Some::<(String, bool, bool, bool)>((name, is_view, strict, without_rowid)) = found else {
        return Ok(None);
    };
    let mut key: Vec<(i64, String)> = Vec::new();
    let mut columns = all(connection, COLUMNS, &name, |row| {
        let (name, declared, not_null, has_default, generated, place): (
            String,
            String,
            _,
            _,
            _,
            i64,
        ) = row.try_into()?;
        key.extend((place > 0).then(|| (place, name.clone())));
        let column = Column::new(&name, kind_of(&declared, strict), Dialect::Sqlite, &declared);
        Ok(Column { not_null, has_default, generated, ..column })
    })?;
    key.sort();
    let primary_key = Vec::from_iter(key.into_iter().map(|(_, name)| name));
    let mut unique = vec![primary_key.clone()];
    for index in all(connection, INDEXES, &name, |row| row.get::<_, String>(0))? {
        let indexed: Vec<(String, bool)> = all(connection, INDEXED, &index, |row| row.try_into())?;
        for column in &mut columns {
            column.folds |= indexed.iter().any(|(name, folds)| *folds && *name == column.name);
        }
        unique.push(indexed.into_iter().map(|(name, _)| name).collect());
    }
    for column in &mut columns {
        let is_rowid = !without_rowid && column.declared.eq_ignore_ascii_case("INTEGER");
        column.has_default |= is_rowid && primary_key == [column.name.clone()];
    }
    Ok(Some(Layout { schema: None, name, is_view, columns, primary_key, unique }))
}

fn all<T>(
    connection: &Connection,
    sql: &str,
    name: &str,
    read: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    connection.prepare(sql)?.query_map([name], read)?.collect()
}

/// SQLite's rules for a column's affinity, in their order, and then two customary names.
fn kind_of(declared: &str, strict: bool) -> Kind {
    let declared = declared.to_ascii_uppercase();
    let has = |words: &[&str]| words.iter().any(|word| declared.contains(word));
    if has(&["INT"]) {
        Kind::Integer(64)
    } else if has(&["CHAR", "CLOB", "TEXT"]) {
        Kind::Text { limit: None, padded: false }
    } else if has(&["BLOB"]) {
        Kind::Bytes
    } else if declared.is_empty() || (strict && declared == "ANY") {
        Kind::Untyped
    } else if has(&["REAL", "FLOA", "DOUB"]) {
        Kind::Float(64)
    } else if has(&["BOOL"]) {
        Kind::Bool
    } else if has(&["DATETIME", "TIMESTAMP"]) {
        Kind::Time(1)
    } else {
        Kind::Affine
    }
}
