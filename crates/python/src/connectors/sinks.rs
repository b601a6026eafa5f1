//! Each kind of sink.

use std::path::PathBuf;
use std::time::Duration;

use forebay::host::write_shaped;
use forebay::sql::{Database, Table};
use forebay::{ExistingOutput, FileSink, HttpSink, Stdout, Stream};
use pyo3::prelude::*;

use super::Collected;
use super::own::OwnSink;
use crate::datum::Datum;
use crate::errors::{to_python, usage};
use crate::steps::Getter;

#[derive(FromPyObject)]
pub struct TableSpec {
    database: String,
    name: String,
    schema: Option<String>,
    key: Vec<String>,
    columns: Vec<String>,
    existing_output: Option<String>,
}

impl TableSpec {
    pub fn table(self) -> PyResult<Table> {
        let table = Database::new(&self.database).map_err(to_python)?.table(self.name);
        let table =
            self.schema.into_iter().fold(table, Table::schema).key(self.key).columns(self.columns);
        Ok(match self.existing_output.as_deref() {
            None => table,
            Some("refuse") => table.existing_output(ExistingOutput::Refuse),
            Some("replace") => table.existing_output(ExistingOutput::Replace),
            Some("append") => table.existing_output(ExistingOutput::Append),
            Some(other) => {
                return Err(usage(format_args!(
                    "existing_output is refuse, replace or append, not {other:?}"
                )));
            }
        })
    }
}

#[derive(FromPyObject)]
struct FilesSpec {
    folder: PathBuf,
    format: String,
    decimal_scale: Option<u32>,
}

fn files(FilesSpec { folder, format, decimal_scale }: FilesSpec) -> PyResult<FileSink<Datum>> {
    let sink = match format.as_str() {
        "jsonl" => FileSink::json_lines(folder),
        "csv" => FileSink::csv(folder),
        "parquet" => FileSink::parquet(folder),
        "yson" => FileSink::yson(folder),
        "yson-binary" => FileSink::yson_binary(folder),
        "text" => FileSink::text(folder),
        other => {
            return Err(usage(format_args!(
                "{other:?} is no format. Use jsonl, csv, parquet, yson, yson-binary or text"
            )));
        }
    };
    Ok(decimal_scale.into_iter().fold(sink, FileSink::decimal_scale))
}

/// A line of a text file: text as it is, and anything else as JSON.
impl std::fmt::Display for Datum {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            other => f.write_str(&serde_json::to_string(other).unwrap_or_else(|_| other.shown())),
        }
    }
}

#[derive(FromPyObject)]
struct HttpSpec {
    url: String,
    headers: std::collections::BTreeMap<String, String>,
    key_header: String,
    timeout: Duration,
    concurrency: usize,
    batch: Option<usize>,
    accept: Vec<u16>,
}

fn http(spec: HttpSpec) -> HttpSink {
    let sink = HttpSink::new(spec.url).key_header(&spec.key_header).timeout(spec.timeout);
    let sink = spec.headers.into_iter().fold(sink, |sink, (name, value)| sink.header(&name, value));
    let sink = spec.batch.into_iter().fold(sink.concurrency(spec.concurrency), HttpSink::batch);
    spec.accept.into_iter().fold(sink, HttpSink::accept)
}

/// `shape` is the JSON of the rows' structure, as far as Python knows it.
pub fn write(
    stream: Stream<Datum>,
    name: &str,
    sink: &Bound<'_, PyAny>,
    shape: &str,
) -> PyResult<()> {
    let shape = serde_json::from_str(shape).map_err(usage)?;
    match sink.getattr("_kind")?.extract::<&str>()? {
        "output" => {
            let output = stream.job().output();
            write_shaped(stream, name, output, shape);
        }
        "files" => write_shaped(stream, name, files(sink.extract()?)?, shape),
        "stdout" => match sink.getattr("format")?.extract::<&str>()? {
            "jsonl" => stream.write(name, Stdout::json_lines()),
            "text" => stream.write(name, Stdout::text()),
            other => return Err(usage(format_args!("Stdout prints jsonl or text, not {other:?}"))),
        },
        "http" => stream.write(name, http(sink.extract()?)),
        "kafka" => super::kafka::write(stream, name, sink.extract()?)?,
        "memory" => {
            stream.write(name, sink.getattr("_collected")?.cast::<Collected>()?.get().sink())
        }
        "table" => {
            let table = sink.getattr("table")?.extract::<TableSpec>()?.table()?;
            let rows =
                if sink.getattr("upserts")?.is_truthy()? { table.upsert() } else { table.append() };
            let deleting: Option<Getter> = sink.getattr("delete_if")?.extract()?;
            let rows = deleting
                .into_iter()
                .fold(rows, |rows, test| rows.delete_if(move |row| test.test(row)));
            write_shaped(stream, name, rows, shape);
        }
        _ if sink.getattr("keeps_order")?.is_truthy()? => {
            stream.write(name, OwnSink::<true>::new(sink)?)
        }
        _ => stream.write(name, OwnSink::<false>::new(sink)?),
    }
    Ok(())
}
