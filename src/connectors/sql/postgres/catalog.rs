//! Asks PostgreSQL what a table looks like.

use crate::Result;
use crate::connectors::sql::connection::{Connection, Dialect, joined, quote};
use crate::connectors::sql::layout::{Column, Kind, Layout};

const TABLE: &str = "SELECT c.oid::text, n.nspname::text, c.relname::text, (c.relkind IN ('v', 'm'))::text \
    FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace \
    WHERE c.oid = to_regclass($1) AND c.relkind IN ('r', 'p', 'v', 'm', 'f')";

/// Each column with the type under its domains, if it has any.
const COLUMNS: &str = "WITH RECURSIVE under (number, type, modifier) AS ( \
        SELECT attnum, atttypid, atttypmod FROM pg_catalog.pg_attribute \
        WHERE attrelid = $1::oid AND attnum > 0 AND NOT attisdropped \
      UNION ALL SELECT number, typbasetype, typtypmod FROM under \
        JOIN pg_catalog.pg_type t ON t.oid = type AND typtype = 'd') \
    SELECT attname::text, format_type(atttypid, atttypmod), format_type(type, -1), \
        CASE WHEN typcategory = 'A' THEN '[]' ELSE typname::text END, modifier::text, attnotnull::text, \
        (atthasdef OR attidentity <> '' OR EXISTS (SELECT FROM pg_catalog.pg_type d \
            WHERE d.oid = atttypid AND d.typdefault IS NOT NULL))::text, \
        (attgenerated <> '' OR attidentity = 'a')::text, \
        (typname = 'citext' OR collisdeterministic IS FALSE)::text, (typtype = 'e')::text, \
        coalesce((SELECT e.typname::text FROM pg_catalog.pg_type e WHERE e.oid = t.typelem), '') \
    FROM under JOIN pg_catalog.pg_type t ON t.oid = type AND typtype <> 'd' \
    JOIN pg_catalog.pg_attribute ON attrelid = $1::oid AND attnum = number \
    LEFT JOIN pg_catalog.pg_collation c ON c.oid = attcollation ORDER BY number";

/// The columns of each unique index, in order, and whether ON CONFLICT can go by it.
const INDEXES: &str = "SELECT indexrelid::text, attname::text, indisprimary::text, indimmediate::text \
    FROM pg_catalog.pg_index CROSS JOIN unnest(indkey::int2[]) WITH ORDINALITY AS k (number, place) \
    JOIN pg_catalog.pg_attribute ON attrelid = indrelid AND attnum = number \
    WHERE indrelid = $1::oid AND indisunique AND indisvalid AND indpred IS NULL \
        AND indexprs IS NULL AND place <= indnkeyatts ORDER BY indexrelid, place";

pub(super) fn describe(
    connection: &mut dyn Connection,
    schema: Option<&str>,
    table: &str,
) -> Result<Option<Layout>> {
    let quoted = joined(schema.into_iter().chain([table]).map(quote), ".");
    let Some(found) = connection.query(TABLE, &[&quoted])?.pop() else { return Ok(None) };
    let yes = |text: &String| text == "true";
    let column = |row: &Vec<String>| {
        let [kind, element] = [3, 10].map(|n| kind_of(&row[n], row[4].parse().unwrap_or(-1)));
        Column {
            element,
            cast: row[2].clone(),
            not_null: yes(&row[5]),
            has_default: yes(&row[6]),
            generated: yes(&row[7]),
            // Of the types that travel as text, only an enum is known to have one spelling.
            folds: yes(&row[8]) || (kind == Kind::Other && !yes(&row[9])),
            ..Column::new(&row[0], kind, Dialect::Postgres, &row[1])
        }
    };
    let columns = connection.query(COLUMNS, &[&found[0]])?.iter().map(column).collect();
    let (mut primary_key, mut unique) = (Vec::new(), Vec::new());
    for index in
        connection.query(INDEXES, &[&found[0]])?.chunk_by(|left, right| left[0] == right[0])
    {
        let names = Vec::from_iter(index.iter().map(|row| row[1].clone()));
        if yes(&index[0][2]) {
            primary_key = names.clone();
        }
        unique.extend(yes(&index[0][3]).then_some(names));
    }
    let (schema, name, is_view) = (Some(found[1].clone()), found[2].clone(), yes(&found[3]));
    Ok(Some(Layout { schema, name, is_view, columns, primary_key, unique }))
}

fn kind_of(name: &str, modifier: i32) -> Kind {
    // Lengths and precisions are stored plus four, and -1 means none.
    let size = Some(modifier - 4).filter(|size| *size >= 0);
    let limit = size.map(|size| size as usize);
    match name {
        "bool" => Kind::Bool,
        "int2" => Kind::Integer(16),
        "int4" => Kind::Integer(32),
        "int8" => Kind::Integer(64),
        "float4" => Kind::Float(32),
        "float8" => Kind::Float(64),
        // The scale is the low 11 bits, with a sign.
        "numeric" => Kind::Numeric(size.map(|size| (size >> 16, size << 21 >> 21))),
        "text" | "citext" | "varchar" => Kind::Text { limit, padded: false },
        "bpchar" => Kind::Text { limit, padded: true },
        "bytea" => Kind::Bytes,
        "timestamp" | "timestamptz" => {
            Kind::Time(u32::try_from(modifier).map_or(1, |digits| 10i64.pow(6 - digits.min(6))))
        }
        "date" => Kind::Date,
        "uuid" => Kind::Uuid,
        "json" | "jsonb" => Kind::Json,
        "[]" => Kind::Array,
        _ => Kind::Other,
    }
}
