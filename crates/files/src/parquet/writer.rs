//! The rows of one Parquet file, held in the native encoding until the file ends.

use std::sync::Arc;

use forebay_value::{Shape, Value};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::WriterProperties;
use parquet::file::writer::SerializedFileWriter;
use parquet::schema::types::Type;
use serde::Serialize;

use super::kind::{Kind, WIDEST};
use super::plan::Levels;
use super::shredding::{Field, rescaled};
use crate::parsing::problem::Problem;

pub(crate) struct Gathered {
    kind: Kind,
    decimal_scale: u32,
    encoded: Vec<u8>,
    /// Where each row ends.
    ends: Vec<usize>,
    /// A row that is null as a whole cannot be told from one whose fields all are.
    has_null_row: bool,
}

impl Gathered {
    pub fn new(shape: &Shape, decimal_scale: u32) -> Self {
        let kind = Kind::of_row(shape.root());
        Self { kind, decimal_scale, encoded: Vec::new(), ends: Vec::new(), has_null_row: false }
    }

    pub fn held_bytes(&self) -> usize {
        self.encoded.len() + size_of_val(&*self.ends)
    }

    pub fn add<T: Serialize + ?Sized>(&mut self, row: &T) -> Result<(), String> {
        let start = self.encoded.len();
        let encoded = forebay_value::encode(row, &mut self.encoded);
        let added = encoded.map_err(|error| error.to_string()).and_then(|()| self.admit(start));
        added.inspect_err(|_| self.encoded.truncate(start))
    }

    fn admit(&mut self, start: usize) -> Result<(), String> {
        let row = forebay_value::decode(&self.encoded[start..]).map_err(|it| it.to_string())?;
        check(&row, self.decimal_scale).map_err(|problem| match problem.into_details() {
            it if it.field.is_empty() => it.cause,
            it => format!("field {:?}: {}", it.field, it.cause),
        })?;
        self.has_null_row |= row == Value::Null;
        self.kind.widen(&row, 0);
        self.ends.push(self.encoded.len());
        Ok(())
    }

    /// Appends a whole file of the rows, if there are any, and forgets them.
    pub fn finish(&mut self, out: &mut Vec<u8>) -> Result<(), ParquetError> {
        if self.ends.is_empty() {
            return Ok(());
        }
        let mut root = Field::new("value", &self.kind, self.decimal_scale);
        let has_columns = !self.has_null_row && root.make_root();
        let (encoded, mut start) = (std::mem::take(&mut self.encoded), 0);
        for end in std::mem::take(&mut self.ends) {
            let row = forebay_value::decode(&encoded[start..end]);
            root.add(&row.map_err(|it| ParquetError::External(it.into()))?, Levels::default(), 0);
            start = end;
        }
        let field = root.schema()?;
        let columns = if has_columns { field.get_fields().to_vec() } else { vec![field] };
        let schema = Type::group_type_builder("schema").with_fields(columns).build()?;
        let properties = WriterProperties::builder().set_compression(Compression::SNAPPY).build();
        let mut file = SerializedFileWriter::new(out, Arc::new(schema), Arc::new(properties))?;
        let mut batches = Vec::new();
        root.each_batch(&mut |batch| batches.push(std::mem::take(batch)));
        let mut group = file.next_row_group()?;
        for batch in batches {
            let missing = || ParquetError::General("the schema lacks a column".into());
            let mut column = group.next_column()?.ok_or_else(missing)?;
            batch.write(column.untyped())?;
            column.close()?;
        }
        group.close()?;
        file.close().map(drop)
    }
}

/// Refuses the numbers that no column holds exactly.
fn check(value: &Value, scale: u32) -> Result<(), Problem> {
    match value {
        Value::Decimal(decimal) if rescaled(*decimal, scale).is_none() => {
            Err(Problem::new(format_args!(
                "{decimal} does not fit a Parquet decimal of 38 digits with {scale} after the \
                 point. Round it, or pass another --decimal-scale"
            )))
        }
        Value::Int(number) if (-WIDEST..=WIDEST).contains(number) => Ok(()),
        Value::Int(_) | Value::UInt(_) => Err(Problem::new(format_args!(
            "{value} has more than the 38 digits that Parquet holds. Write it as text"
        ))),
        Value::List(items) => items.iter().enumerate().try_for_each(|(index, item)| {
            check(item, scale).map_err(|problem| problem.within(format_args!("[{index}]")))
        }),
        Value::Map(entries) => entries.iter().try_for_each(|(key, value)| {
            let checked = check(key, scale).and_then(|()| check(value, scale));
            checked.map_err(|problem| problem.within(key.to_string().trim_matches('"')))
        }),
        _ => Ok(()),
    }
}
