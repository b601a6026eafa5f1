//! Tables in and out through the Arrow C stream interface, which pandas, Polars and Arrow all speak.

mod columns;
mod rows;

use std::sync::Arc;

use arrow_array::ffi_stream::{FFI_ArrowArrayStream, RecordBatchStreamReader};
use arrow_array::{Array, RecordBatch, RecordBatchIterator, RecordBatchOptions, RecordBatchReader};
use arrow_schema::Schema;
use forebay::{Error, Read, Records, Result, Source};
use forebay_value::TimeReading;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::datum::{Class, Datum, Type};
use crate::errors;

const CAPSULE: &std::ffi::CStr = c"arrow_array_stream";

#[allow(unsafe_code, reason = "the interface is a C struct in a capsule")]
fn import(table: &Bound<'_, PyAny>) -> PyResult<RecordBatchStreamReader> {
    let capsule = table.call_method0("__arrow_c_stream__")?.cast_into::<PyCapsule>()?;
    let stream = capsule.pointer_checked(Some(CAPSULE))?.cast::<FFI_ArrowArrayStream>();
    // SAFETY: a capsule of this name holds such a stream. It is moved out, and marked as released.
    let reader = unsafe { RecordBatchStreamReader::from_raw(stream.as_ptr()) };
    reader.map_err(|error| PyTypeError::new_err(error.to_string()))
}

/// Each column's name, the name of its Python type, and whether it may be null.
#[pyfunction]
pub fn arrow_columns(table: &Bound<'_, PyAny>) -> PyResult<Vec<(String, &'static str, bool)>> {
    let schema = import(table)?.schema();
    let column = |field: &Arc<arrow_schema::Field>| {
        (field.name().clone(), rows::python_type(field.data_type()), field.is_nullable())
    };
    Ok(schema.fields().iter().map(column).collect())
}

/// Records give a column for each field. Tuples give one for each place, and other events one, named `value`.
pub fn export<'py>(
    py: Python<'py>,
    events: &[Datum],
    names: &[String],
) -> PyResult<Bound<'py, PyCapsule>> {
    let batch = || {
        let (fields, columns) = columns::table(events, names)?;
        let options = RecordBatchOptions::new().with_row_count(Some(events.len()));
        RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)
            .map_err(|it| it.to_string())
    };
    let batch = batch().map_err(PyTypeError::new_err)?;
    let reader = RecordBatchIterator::new([Ok(batch.clone())], batch.schema());
    PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(reader)), CAPSULE)
}

/// A table's rows as one partition. On resuming, it skips as many as were committed.
pub struct ArrowSource {
    table: Py<PyAny>,
    kind: Arc<Type>,
    times: TimeReading,
    /// Opened only by the process that reads.
    reader: Option<RecordBatchStreamReader>,
    /// The batch at hand, and how many rows came before it.
    batch: Option<(RecordBatch, &'static Class)>,
    before: u64,
}

impl ArrowSource {
    pub fn new(source: &Bound<'_, PyAny>, kind: Arc<Type>, times: TimeReading) -> PyResult<Self> {
        let table = source.getattr("table")?.unbind();
        Ok(Self { table, kind, times, reader: None, batch: None, before: 0 })
    }

    /// Moves on to the batch that has row `position`, if there is one.
    fn seek(&mut self, position: u64) -> Result<bool> {
        let reader = match &mut self.reader {
            Some(reader) => reader,
            none => none.insert(errors::call(|py| import(self.table.bind(py)))?),
        };
        loop {
            let rows = self.batch.as_ref().map_or(0, |(batch, _)| batch.num_rows() as u64);
            if position < self.before + rows {
                return Ok(true);
            }
            (self.before, self.batch) = (self.before + rows, None);
            let Some(batch) = reader.next().transpose()? else { break };
            let names = Vec::from_iter(
                batch.schema_ref().fields().iter().map(|field| field.name().clone()),
            );
            self.batch = Some((batch, Class::of("", &names)));
        }
        if position > self.before {
            return Err(Error::new(format_args!(
                "{position} rows were read before, but the table now has fewer. Give it the same rows, or use another state"
            )));
        }
        Ok(false)
    }
}

impl Source for ArrowSource {
    type Event = Datum;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["rows".into()])
    }

    fn read(
        &mut self,
        _: &str,
        position: &mut Option<u64>,
        out: &mut Records<Datum>,
    ) -> Result<Read> {
        let position = position.get_or_insert(0);
        while !out.is_full() {
            let Some((batch, class)) =
                self.seek(*position)?.then_some(&self.batch).and_then(Option::as_ref)
            else {
                return Ok(Read::End);
            };
            let row = (*position - self.before) as usize;
            let cell = |(column, name): (&Arc<dyn Array>, &&str)| {
                rows::cell(column, row, &self.times)
                    .map_err(|cause| format!("column {name:?}: {cause}"))
            };
            let cells =
                batch.columns().iter().zip(class.fields).map(cell).collect::<Result<_, _>>();
            match cells
                .and_then(|cells| self.kind.conform(Datum::Record(class, cells), &self.times))
            {
                Ok(event) => out.push(event),
                Err(cause) => out.reject(cause, rows::shown(batch, row, &self.times).as_bytes()),
            }
            *position += 1;
        }
        Ok(Read::More)
    }
}
