//! Committed results in memory, for Python or for Arrow.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use forebay::MemorySink;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::datum::Datum;

#[pyclass(frozen, module = "forebay._native")]
#[derive(Default)]
pub struct Collected {
    sink: MemorySink<Datum>,
    taken: Mutex<Arc<Vec<Datum>>>,
}

impl Collected {
    pub fn sink(&self) -> MemorySink<Datum> {
        self.sink.clone()
    }

    /// No lock is held while Python objects are made, since that may run any code.
    fn all(&self) -> MutexGuard<'_, Arc<Vec<Datum>>> {
        let (mut all, new) =
            (self.taken.lock().unwrap_or_else(PoisonError::into_inner), self.sink.take());
        if !new.is_empty() {
            Arc::make_mut(&mut all).extend(new);
        }
        all
    }
}

#[pymethods]
impl Collected {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn __len__(&self) -> usize {
        self.all().len()
    }

    fn events<'py>(&self, py: Python<'py>, take: bool) -> PyResult<Bound<'py, PyAny>> {
        let events = if take { std::mem::take(&mut *self.all()) } else { self.all().clone() };
        events.as_slice().into_pyobject(py)
    }

    fn export<'py>(
        &self,
        py: Python<'py>,
        columns: Vec<String>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        let events = self.all().clone();
        crate::arrow::export(py, &events, &columns)
    }
}
