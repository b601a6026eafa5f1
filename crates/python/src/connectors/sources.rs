//! Each kind of source, reading records of a stated type.

use std::path::PathBuf;
use std::sync::Arc;

use forebay::host::{BoxedFeed, around, time_reading};
use forebay::{Backfill, Files, Job, Readable};
use pyo3::prelude::*;

use super::own::OwnSource;
use crate::arrow::ArrowSource;
use crate::datum::{Datum, Type, expecting};
use crate::errors::{to_python, usage};
use crate::python::{Moment, type_from_python};

#[pyclass(frozen, module = "forebay._native")]
pub struct RecordType(pub Arc<Type>);

#[pymethods]
impl RecordType {
    #[new]
    fn new(outline: &Bound<'_, PyAny>) -> PyResult<Self> {
        Ok(Self(Arc::new(type_from_python(outline)?)))
    }

    /// The value as this type, if it can be.
    fn conform(&self, value: Datum) -> PyResult<Datum> {
        self.0.conform(value, &Default::default()).map_err(pyo3::exceptions::PyTypeError::new_err)
    }
}

#[derive(FromPyObject)]
struct FilesSpec {
    path: PathBuf,
    live: bool,
    format: Option<String>,
    delimiter: Option<char>,
    encoding: Option<String>,
    time_format: Option<String>,
    time_zone: Option<String>,
    decimal_mark: Option<char>,
    missing: Option<Vec<String>>,
    include: Vec<String>,
    exclude: Vec<String>,
    max_record_size: Option<usize>,
    max_depth: Option<usize>,
}

fn files(spec: FilesSpec) -> PyResult<Files<Datum>> {
    let mut files = if spec.live { Files::new(spec.path).live() } else { Files::new(spec.path) };
    if let Some(format) = spec.format {
        files = files.format(format.parse().map_err(usage)?);
    }
    if let Some(delimiter) = spec.delimiter {
        files = files.delimiter(u8::try_from(delimiter).unwrap_or(u8::MAX));
    }
    if let Some(missing) = spec.missing {
        files = files.missing(&Vec::from_iter(missing.iter().map(String::as_str)));
    }
    files = spec.encoding.as_deref().into_iter().fold(files, Files::encoding);
    files = spec.time_format.as_deref().into_iter().fold(files, Files::time_format);
    files = spec.time_zone.as_deref().into_iter().fold(files, Files::time_zone);
    files = spec.decimal_mark.into_iter().fold(files, Files::decimal_mark);
    files = spec.max_record_size.into_iter().fold(files, Files::max_record_size);
    files = spec.max_depth.into_iter().fold(files, Files::max_depth);
    files = spec.include.iter().map(String::as_str).fold(files, Files::include);
    Ok(spec.exclude.iter().map(String::as_str).fold(files, Files::exclude))
}

pub fn source(
    job: &Job,
    source: &Bound<'_, PyAny>,
    kind: &RecordType,
) -> PyResult<BoxedFeed<Datum>> {
    let times = || time_reading(job).map_err(to_python);
    let feed = match source.getattr("_kind")?.extract::<&str>()? {
        "files" => files(source.extract()?)?.into_feed(),
        "input" if source.getattr("live")?.is_truthy()? => job.input().live().into_feed(),
        "input" => job.input().into_feed(),
        "kafka" => super::kafka::source(job, source.extract()?, &kind.0)?.into_feed(),
        "arrow" => return Ok(ArrowSource::new(source, kind.0.clone(), times()?)?.into_feed()),
        "backfill" => {
            let part = |name| self::source(job, &source.getattr(name)?, kind);
            let time = |name| {
                Ok::<_, PyErr>(source.getattr(name)?.extract::<Option<Moment>>()?.map(|it| it.0))
            };
            let backfill = Backfill::new(part("history")?, part("live")?);
            let backfill = time("until")?.into_iter().fold(backfill, Backfill::until);
            return Ok(time("watermark_up_to")?
                .into_iter()
                .fold(backfill, Backfill::watermark_up_to)
                .into_feed());
        }
        _ => return Ok(OwnSource::new(source, kind.0.clone(), times()?)?.into_feed()),
    };
    Ok(around(feed, expecting(kind.0.clone())))
}
