//! Some rows of one column, as Parquet has them: levels, and the values that are not null.

use parquet::column::reader::{ColumnReader, ColumnReaderImpl};
use parquet::column::writer::ColumnWriter;
use parquet::data_type::{ByteArray, DataType, FixedLenByteArray, Int96};
use parquet::errors::{ParquetError, Result};

/// Only the list of the column's physical type is used.
#[derive(Default)]
pub(super) struct Batch {
    /// Empty for a required column.
    pub definitions: Vec<i16>,
    /// Empty for a column outside any list.
    pub repetitions: Vec<i16>,
    pub bools: Vec<bool>,
    pub ints: Vec<i32>,
    pub longs: Vec<i64>,
    pub old_times: Vec<Int96>,
    pub floats: Vec<f32>,
    pub doubles: Vec<f64>,
    pub bytes: Vec<ByteArray>,
    pub fixed: Vec<FixedLenByteArray>,
}

struct Wanted<'a> {
    skip: usize,
    rows: usize,
    is_last: bool,
    definitions: &'a mut Vec<i16>,
    repetitions: &'a mut Vec<i16>,
}

impl Wanted<'_> {
    fn read<T: DataType>(self, reader: &mut ColumnReaderImpl<T>) -> Result<Vec<T::T>> {
        let mut values = Vec::with_capacity(self.rows);
        let skipped = pass_over(reader, self.skip)?;
        let levels = (Some(self.definitions), Some(&mut *self.repetitions));
        let (mut rows, ..) = reader.read_records(self.rows, levels.0, levels.1, &mut values)?;
        if self.is_last && !self.repetitions.is_empty() {
            // The library does not count the last row if an empty page follows it.
            rows = self.repetitions.iter().filter(|level| **level == 0).count();
        }
        let has_more = self.is_last && pass_over(reader, 1)? > 0;
        if (skipped, rows) != (self.skip, self.rows) || has_more {
            return Err(ParquetError::General(
                "it has another number of rows than the file".into(),
            ));
        }
        Ok(values)
    }
}

/// Reads rows and drops them, so that they are counted as any others are.
fn pass_over<T: DataType>(reader: &mut ColumnReaderImpl<T>, rows: usize) -> Result<usize> {
    let mut passed = 0;
    while passed < rows {
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let levels = (Some(&mut definitions), Some(&mut repetitions));
        match reader.read_records((rows - passed).min(4096), levels.0, levels.1, &mut values)? {
            (0, ..) => break,
            (read, ..) => passed += read,
        }
    }
    Ok(passed)
}

impl Batch {
    /// Passes over `skip` rows and reads `rows`, which may be all that the column should have left.
    pub fn read(
        reader: &mut ColumnReader,
        skip: usize,
        rows: usize,
        is_last: bool,
    ) -> Result<Self> {
        let mut batch = Self::default();
        let Self { definitions, repetitions, .. } = &mut batch;
        let wanted = Wanted { skip, rows, is_last, definitions, repetitions };
        match reader {
            ColumnReader::BoolColumnReader(reader) => batch.bools = wanted.read(reader)?,
            ColumnReader::Int32ColumnReader(reader) => batch.ints = wanted.read(reader)?,
            ColumnReader::Int64ColumnReader(reader) => batch.longs = wanted.read(reader)?,
            ColumnReader::Int96ColumnReader(reader) => batch.old_times = wanted.read(reader)?,
            ColumnReader::FloatColumnReader(reader) => batch.floats = wanted.read(reader)?,
            ColumnReader::DoubleColumnReader(reader) => batch.doubles = wanted.read(reader)?,
            ColumnReader::ByteArrayColumnReader(reader) => batch.bytes = wanted.read(reader)?,
            ColumnReader::FixedLenByteArrayColumnReader(reader) => {
                batch.fixed = wanted.read(reader)?
            }
        }
        Ok(batch)
    }

    pub fn write(&self, writer: &mut ColumnWriter<'_>) -> Result<()> {
        let (defined, repeated) = (Some(&*self.definitions), Some(&*self.repetitions));
        macro_rules! write_as {
            ($($variant:ident $values:ident),*) => {
                match writer {
                    $(ColumnWriter::$variant(to) => to.write_batch(&self.$values, defined, repeated),)*
                }
            };
        }
        let written = write_as! {
            BoolColumnWriter bools, Int32ColumnWriter ints, Int64ColumnWriter longs,
            Int96ColumnWriter old_times, FloatColumnWriter floats, DoubleColumnWriter doubles,
            ByteArrayColumnWriter bytes, FixedLenByteArrayColumnWriter fixed
        };
        written.map(drop)
    }
}
