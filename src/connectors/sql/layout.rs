//! A table's columns and keys, as its database describes them.

use super::connection::{Dialect, joined, names, quote};
use super::database::Table;
use super::fields::Type;
use crate::{Error, Result};

pub(super) const DAY: i64 = 86_400_000_000;

/// What a column holds without changing it.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(all(feature = "postgres", feature = "sqlite")), allow(dead_code))]
pub(super) enum Kind {
    Bool,
    /// Of this many bits, with a sign.
    Integer(u32),
    /// With a precision and a scale, if it has them.
    Numeric(Option<(i32, i32)>),
    Float(u32),
    /// A padded column ignores spaces at the end.
    Text {
        limit: Option<usize>,
        padded: bool,
    },
    Bytes,
    /// In steps of this many microseconds.
    Time(i64),
    Date,
    Uuid,
    Json,
    /// A PostgreSQL array, which travels as JSON.
    Array,
    /// Any other PostgreSQL type, which travels as text.
    Other,
    /// SQLite's numeric affinity, which turns text into a number where it can, and may round it.
    Affine,
    /// A SQLite column with no affinity.
    Untyped,
    /// The test rig's, which takes any value as it is.
    Exact,
}

#[derive(Clone)]
pub(crate) struct Column {
    pub name: String,
    pub(super) kind: Kind,
    /// That of an array's elements.
    pub(super) element: Kind,
    pub(super) dialect: Dialect,
    /// Its type as the user wrote it.
    pub(super) declared: String,
    /// Its type in a cast: with no length, since a cast would cut text short in silence.
    #[cfg_attr(not(feature = "postgres"), allow(dead_code))]
    pub(super) cast: String,
    pub(super) not_null: bool,
    pub(super) has_default: bool,
    pub(super) generated: bool,
    /// Whether it takes different texts as equal, as one that ignores case does.
    pub(super) folds: bool,
}

#[derive(Clone)]
pub(super) struct Layout {
    pub schema: Option<String>,
    pub name: String,
    pub is_view: bool,
    pub columns: Vec<Column>,
    pub primary_key: Vec<String>,
    /// The columns of each index that an upsert can go by.
    pub unique: Vec<Vec<String>>,
}

impl Column {
    pub(super) fn new(name: &str, kind: Kind, dialect: Dialect, declared: &str) -> Self {
        Self {
            name: name.into(),
            kind,
            element: Kind::Other,
            dialect,
            declared: declared.into(),
            cast: declared.into(),
            not_null: false,
            has_default: false,
            generated: false,
            folds: false,
        }
    }

    /// The column that a new table gets for a field.
    fn for_field(name: &str, field: Type, dialect: Dialect) -> Self {
        let text = Kind::Text { limit: None, padded: false };
        let (declared, kind) = match (dialect, field) {
            (_, Type::Bool) => ("BOOLEAN", Kind::Bool),
            (_, Type::Float) => ("DOUBLE PRECISION", Kind::Float(64)),
            (Dialect::Sqlite, Type::Integer | Type::Unsigned64) => ("INTEGER", Kind::Integer(64)),
            (Dialect::Sqlite, Type::Bytes) => ("BLOB", Kind::Bytes),
            (Dialect::Sqlite, Type::Any) => ("", Kind::Untyped),
            (Dialect::Sqlite, _) | (_, Type::Text) => ("TEXT", text),
            (_, Type::Integer) => ("BIGINT", Kind::Integer(64)),
            (_, Type::Unsigned64 | Type::Wide | Type::Decimal) => ("NUMERIC", Kind::Numeric(None)),
            (_, Type::Bytes) => ("BYTEA", Kind::Bytes),
            (_, Type::Time) => ("TIMESTAMPTZ", Kind::Time(1)),
            (_, Type::Uuid) => ("UUID", Kind::Uuid),
            (_, Type::Nested | Type::Any) => ("JSONB", Kind::Json),
        };
        Self::new(name, kind, dialect, declared)
    }

    /// Refuses a field whose values this column could not hold, or not give.
    pub(super) fn check_fit(&self, field: Type, writes: bool) -> Result<()> {
        use Type::*;
        let whole = matches!(field, Integer | Unsigned64 | Wide);
        let fits = match self.kind {
            _ if field == Any => true,
            Kind::Json | Kind::Untyped | Kind::Exact => true,
            Kind::Bool => field == Bool,
            Kind::Integer(_) => {
                whole || field == Bool || (!writes && matches!(field, Float | Decimal))
            }
            Kind::Numeric(_) => whole || matches!(field, Decimal | Float),
            Kind::Float(_) => field == Float,
            Kind::Text { .. } => matches!(field, Text | Wide | Decimal | Time | Uuid | Nested),
            Kind::Bytes => matches!(field, Bytes | Nested),
            Kind::Time(_) | Kind::Date => matches!(field, Time | Text),
            Kind::Uuid => matches!(field, Uuid | Text),
            Kind::Array => field == Nested,
            Kind::Other => field == Text,
            Kind::Affine => field != Decimal,
        };
        if fits {
            return Ok(());
        }
        Err(Error::output(format_args!(
            "column {:?} is {}, which does not keep {field} exactly. Make it {}, or change the job's type",
            self.name,
            self.declared,
            Self::for_field("", field, self.dialect).declared
        )))
    }
}

impl Layout {
    /// A table that does not exist yet.
    pub fn for_fields(table: &Table, fields: &[(&str, Type)]) -> Self {
        let dialect = table.database.0.dialect;
        let column = |(name, field): &(&str, Type)| Column::for_field(name, *field, dialect);
        Self {
            schema: table.schema.clone().filter(|_| dialect == Dialect::Postgres),
            name: table.name.clone(),
            is_view: false,
            columns: fields.iter().map(column).collect(),
            primary_key: table.key.clone(),
            unique: vec![table.key.clone()],
        }
    }

    /// The statement that creates it.
    pub fn creation(&self) -> Result<String> {
        let define = |column: &Column| format!("{} {}", quote(&column.name), column.declared);
        let key = self.primary_key.iter().map(|name| self.column(name).cloned());
        let key = key.collect::<Result<Vec<_>>>()?;
        let key = (!key.is_empty()).then(|| format!("PRIMARY KEY ({})", names(&key)));
        let definitions = joined(self.columns.iter().map(define).chain(key), ", ");
        Ok(format!("CREATE TABLE IF NOT EXISTS {} ({definitions})", self.quoted()))
    }

    pub fn quoted(&self) -> String {
        self.beside(&self.name)
    }

    /// The quoted name of a table in the same schema.
    pub fn beside(&self, table: &str) -> String {
        joined(self.schema.as_deref().into_iter().chain([table]).map(quote), ".")
    }

    pub fn column(&self, name: &str) -> Result<&Column> {
        position(&self.columns, name).map(|index| &self.columns[index]).ok_or_else(|| {
            Error::output(format_args!(
                "there is no column {name:?}. Add it, or change the job. The table has {}",
                names(&self.columns)
            ))
        })
    }
}

/// The column of this name, or else the only one that differs from it in case alone.
pub(super) fn position(columns: &[Column], name: &str) -> Option<usize> {
    columns.iter().position(|column| column.name == name).or_else(|| {
        let mut alike = (0..columns.len()).filter(|n| columns[*n].name.eq_ignore_ascii_case(name));
        alike.next().filter(|_| alike.next().is_none())
    })
}
