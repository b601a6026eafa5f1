//! The engine's test rig, for `forebay.testing`.

use std::time::Duration;

use forebay::testing;
use pyo3::prelude::*;

use crate::calls::{States, snapshot};
use crate::datum::Datum;
use crate::errors::{to_python, usage};
use crate::gil;
use crate::python::{Moment, forget_classes};
use crate::running::{CountsTuple, Settings, counts_tuple};
use crate::steps::describe;

#[pyclass(unsendable, module = "forebay._native")]
pub struct Rig(Option<testing::Rig>);

impl Rig {
    fn with<R>(
        &mut self,
        py: Python<'_>,
        act: impl FnOnce(&mut testing::Rig) -> forebay::Result<R>,
    ) -> PyResult<R> {
        let rig = self.0.as_mut().ok_or_else(|| usage("the rig is closed"))?;
        gil::as_worker(py, || act(rig)).map_err(to_python)
    }
}

type Emitted = (Datum, Moment, String, String, bool);

#[pymethods]
impl Rig {
    #[new]
    fn new(py: Python<'_>, settings: &Settings, build: Py<PyAny>) -> PyResult<Self> {
        forget_classes();
        let start =
            || testing::Rig::with_settings(settings.0.clone(), move |job| describe(job, &build));
        Ok(Self(Some(gil::as_worker(py, start).map_err(to_python)?)))
    }

    fn close(&mut self, py: Python<'_>) {
        let rig = self.0.take();
        gil::as_worker(py, || drop(rig));
    }

    fn push_all(&mut self, py: Python<'_>, source: &str, events: Vec<Datum>) -> PyResult<()> {
        self.with(py, |rig| rig.push_all(source, events))
    }

    fn push_at(
        &mut self,
        py: Python<'_>,
        source: &str,
        time: Moment,
        event: Datum,
    ) -> PyResult<()> {
        self.with(py, |rig| rig.push_at(source, time.0, event))
    }

    fn set_watermark(&mut self, py: Python<'_>, source: &str, time: Moment) -> PyResult<()> {
        self.with(py, |rig| rig.set_watermark(source, time.0))
    }

    fn advance_clock(&mut self, py: Python<'_>, by: Duration) -> PyResult<()> {
        self.with(py, |rig| rig.advance_clock(by))
    }

    fn commit(&mut self, py: Python<'_>) -> PyResult<()> {
        self.with(py, testing::Rig::commit)
    }

    fn crash(&mut self, py: Python<'_>) -> PyResult<()> {
        self.with(py, testing::Rig::crash)
    }

    fn finish(&mut self, py: Python<'_>) -> PyResult<()> {
        self.with(py, testing::Rig::finish)
    }

    fn upgrade(&mut self, py: Python<'_>, build: Py<PyAny>) -> PyResult<()> {
        self.with(py, |rig| {
            // The old job's last commit still makes objects of the old classes.
            rig.upgrade(move |job| {
                gil::with(|_| forget_classes());
                describe(job, &build)
            })
        })
    }

    fn output(&mut self, py: Python<'_>, sink: &str) -> PyResult<Vec<Datum>> {
        self.with(py, |rig| rig.output(sink))
    }

    /// As JSON.
    fn aside(&mut self, py: Python<'_>, late: bool) -> PyResult<Vec<String>> {
        let rows = self.with(py, |rig| if late { rig.late() } else { rig.rejected() })?;
        Ok(rows.iter().map(ToString::to_string).collect())
    }

    fn emitted(&mut self, py: Python<'_>, step: &str) -> PyResult<Vec<Emitted>> {
        let emitted = self.with(py, |rig| rig.emitted(step))?.into_iter();
        Ok(emitted
            .map(|it| {
                (it.value, Moment(it.time), it.id.to_string(), it.parent.to_string(), it.distribute)
            })
            .collect())
    }

    fn state(&mut self, py: Python<'_>, step: &str, key: Datum) -> PyResult<Vec<(String, Datum)>> {
        self.with(py, |rig| Ok(rig.state::<States, _>(step, &key, snapshot)??))
    }

    fn key_count(&mut self, py: Python<'_>, step: &str) -> PyResult<usize> {
        self.with(py, |rig| rig.key_count(step))
    }

    fn counts(&mut self, py: Python<'_>, step: &str) -> PyResult<CountsTuple> {
        self.with(py, |rig| rig.counts(step)).map(counts_tuple)
    }

    fn put_row(&mut self, py: Python<'_>, table: &str, key: Datum, row: Datum) -> PyResult<()> {
        self.with(py, |rig| rig.put_row(table, &key, &row))
    }

    fn row(&mut self, py: Python<'_>, table: &str, key: Datum) -> PyResult<Option<Datum>> {
        self.with(py, |rig| rig.row(table, &key))
    }
}
