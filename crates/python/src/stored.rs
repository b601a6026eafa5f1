//! Committed state, read without the job's classes.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;

use crate::datum::Datum;
use crate::errors::to_python;
use crate::python::{Moment, plainly};

#[pyclass(frozen, module = "forebay._native")]
pub struct StoredState(forebay::StoredState);

#[pymethods]
impl StoredState {
    #[new]
    fn new(py: Python<'_>, place: PathBuf, at: Option<String>) -> PyResult<Self> {
        let opened = py.detach(|| match at {
            Some(point) => forebay::StoredState::open_at(place, &point),
            None => forebay::StoredState::open(place),
        });
        opened.map(Self).map_err(to_python)
    }

    fn epoch(&self) -> u64 {
        self.0.epoch()
    }

    fn time(&self) -> Moment {
        Moment(self.0.time())
    }

    fn get(&self, py: Python<'_>, step: &str, state: &str, key: Datum) -> PyResult<Option<Datum>> {
        let found = py.detach(|| self.0.get::<Datum, Datum>(step, state, &key));
        Ok(found.map_err(to_python)?.map(plainly))
    }

    fn scan(&self, py: Python<'_>, step: &str, state: &str) -> PyResult<StoredScan> {
        let pairs = py.detach(|| self.0.scan::<Datum, Datum>(step, state)).map_err(to_python)?;
        Ok(StoredScan(Mutex::new(Box::new(pairs))))
    }

    fn describe_key(&self, py: Python<'_>, step: &str, key: &str) -> PyResult<Option<String>> {
        py.detach(|| self.0.describe_key(step, key)).map_err(to_python)
    }
}

type Pairs = Box<dyn Iterator<Item = forebay::Result<(Datum, Datum)>> + Send>;

#[pyclass(frozen, module = "forebay._native")]
pub struct StoredScan(Mutex<Pairs>);

#[pymethods]
impl StoredScan {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&self, py: Python<'_>) -> PyResult<Option<(Datum, Datum)>> {
        let pair = py.detach(|| self.0.lock().ok()?.next()).transpose().map_err(to_python)?;
        Ok(pair.map(|(key, value)| (key.into_key(), plainly(value))))
    }
}
