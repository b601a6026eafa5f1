//! An `async def` as one of the engine's futures. It runs on the loop of `forebay._outside`.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use forebay::outside::{Attempt, Policy};
use forebay::{Error, Result};
use pyo3::prelude::*;
use tokio::sync::oneshot::{Sender, channel};

use super::records::record;
use crate::datum::Datum;
use crate::{errors, gil};

#[derive(FromPyObject)]
pub struct PolicySpec {
    concurrency: usize,
    timeout: Duration,
    retries: u32,
    first_wait: Duration,
    longest_wait: Duration,
    backlog: usize,
}

impl From<PolicySpec> for Policy {
    fn from(spec: PolicySpec) -> Self {
        let policy = Self::new().concurrency(spec.concurrency).timeout(spec.timeout);
        policy
            .retries(spec.retries)
            .first_wait(spec.first_wait)
            .longest_wait(spec.longest_wait)
            .backlog(spec.backlog)
    }
}

/// Takes one attempt's outcome.
#[pyclass(frozen, module = "forebay._native")]
pub struct Reply(Mutex<Option<Sender<Result<Datum>>>>);

impl Reply {
    fn send(&self, outcome: Result<Datum>) {
        if let Some(sender) = self.0.lock().unwrap_or_else(PoisonError::into_inner).take() {
            // The attempt may have timed out.
            let _ = sender.send(outcome);
        }
    }
}

#[pymethods]
impl Reply {
    fn succeed(&self, value: &Bound<'_, PyAny>) {
        // Another try would give the same value.
        self.send(value.extract().map_err(|error: PyErr| Error::refused(error.value(value.py()))));
    }

    fn fail(&self, exception: Bound<'_, PyAny>) {
        self.send(Err(errors::account(exception.py(), PyErr::from_value(exception)).0));
    }
}

/// Cancels the coroutine when the engine gives up on it.
struct Running(Option<Py<PyAny>>);

impl Drop for Running {
    fn drop(&mut self) {
        if let Some(cancel) = self.0.take() {
            // This may be a thread of the engine that outlives the interpreter.
            Python::try_attach(|py| drop(cancel.call0(py)));
        }
    }
}

/// `start` takes an event, its attempt and a [`Reply`], and returns a function that cancels the call.
pub fn call(
    start: &Py<PyAny>,
    event: Datum,
    attempt: Attempt,
) -> impl Future<Output = Result<Datum>> + use<> {
    let (sender, outcome) = channel();
    let (id, number) = (Datum::text(&attempt.id.to_string()), Datum::Int(attempt.number.into()));
    let attempt =
        record("Attempt", ["id", "time", "number"])([id, Datum::Time(attempt.time), number]);
    let started = gil::with(|py| {
        let cancel = start.call1(py, (event, attempt, Reply(Mutex::new(Some(sender)))));
        cancel.map(|cancel| Running(Some(cancel))).map_err(|error| errors::from_python(py, error))
    });
    async move {
        let mut running = started?;
        let outcome = outcome.await.unwrap_or_else(|_| Err(Error::new("the call was cancelled")));
        running.0 = None;
        outcome
    }
}
