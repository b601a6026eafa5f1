//! A run on the calling thread, alone or as one of several processes.

use std::ffi::OsString;
use std::os::fd::{FromRawFd, IntoRawFd, OwnedFd, RawFd};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use forebay::host::{Seat, announced, parse_flags, run_here, stated_workers};
use forebay::{Counts, Error, Outcome};
use pyo3::prelude::*;

use crate::errors::to_python;
use crate::gil;
use crate::python::forget_classes;
use crate::steps::describe;

#[pyclass(frozen, module = "forebay._native")]
pub struct Settings(pub forebay::Settings);

#[pymethods]
impl Settings {
    #[new]
    fn new(flags: Vec<OsString>, batch_size: Option<usize>) -> PyResult<Self> {
        let settings = parse_flags(flags).map_err(to_python)?;
        Ok(Self(batch_size.into_iter().fold(settings, forebay::Settings::batch_size)))
    }

    fn must_agree(&self, name: &str, value: String) -> Self {
        Self(forebay::host::must_agree(self.0.clone(), name, value))
    }

    #[getter]
    fn workers(&self) -> Option<usize> {
        stated_workers(&self.0)
    }

    #[getter]
    fn logs_json(&self) -> bool {
        forebay::host::logs_json(&self.0)
    }

    #[staticmethod]
    fn log_error(message: &str, is_usage: bool, trace: Option<&str>) {
        let error = if is_usage { Error::usage(message) } else { Error::new(message) };
        forebay::host::log_error(&error, trace);
    }

    #[staticmethod]
    fn help() -> String {
        forebay::host::standard_help()
    }
}

#[pyfunction]
pub fn parse_duration(text: &str) -> PyResult<Duration> {
    let duration = forebay::parse_duration(text);
    duration.map_err(|error| pyo3::exceptions::PyValueError::new_err(error.to_string()))
}

#[pyclass(frozen, module = "forebay._native")]
pub struct Control {
    control: forebay::Control,
    /// They wait here, since the thread that gives one may be what a holder of Python's lock waits for.
    notices: Arc<Mutex<Vec<String>>>,
}

#[pymethods]
impl Control {
    #[new]
    fn new() -> Self {
        let (control, notices) = (forebay::Control::new(), Arc::<Mutex<Vec<String>>>::default());
        let heard = notices.clone();
        control.on_notice(move |notice| {
            heard.lock().unwrap_or_else(PoisonError::into_inner).push(notice.into())
        });
        Self { control, notices }
    }

    fn pause(&self) {
        self.control.pause();
    }

    fn take_notices(&self) -> Vec<String> {
        std::mem::take(&mut self.notices.lock().unwrap_or_else(PoisonError::into_inner))
    }

    fn records_read(&self) -> u64 {
        self.control.records_read()
    }

    fn waiting_for(&self) -> Option<String> {
        self.control.waiting_for()
    }
}

pub type CountsTuple = (u64, u64, u64, u64, u64, u64, u64, Option<Duration>);

pub fn counts_tuple(it: Counts) -> CountsTuple {
    (
        it.read,
        it.published,
        it.filtered,
        it.late,
        it.rejected,
        it.written,
        it.timers_cut_off,
        it.needed_delay,
    )
}

#[pyclass(frozen, module = "forebay._native")]
pub struct Summary(forebay::Summary);

#[pymethods]
impl Summary {
    fn outcome(&self) -> &'static str {
        match self.0.outcome() {
            Outcome::Finished => "finished",
            Outcome::Paused => "paused",
            _ => "already_finished",
        }
    }

    fn counts(&self, step: &str) -> Option<CountsTuple> {
        self.0.counts(step).map(counts_tuple)
    }

    fn aside(&self) -> Option<OsString> {
        self.0.aside().map(OsString::from)
    }

    fn text(&self) -> String {
        self.0.to_string()
    }
}

/// A process's number, and the descriptors of its sockets and lines, which the run takes over.
type Descriptors = (usize, Vec<Option<RawFd>>, Vec<(usize, RawFd)>);

#[allow(unsafe_code, reason = "Python hands sockets over as numbers")]
fn seat((index, sockets, lines): Descriptors) -> Seat {
    // SAFETY: `forebay._processes` has each from `assemble` or a detached socket, and passes it once.
    let stream = |descriptor| unsafe { OwnedFd::from_raw_fd(descriptor) };
    let lines = lines.into_iter().map(|(peer, descriptor)| (peer, stream(descriptor))).collect();
    Seat { index, sockets: sockets.into_iter().map(|socket| socket.map(stream)).collect(), lines }
}

/// Waits for the other machines of `hosts`, and gives a seat for each worker here, if there are any.
#[pyfunction]
pub fn assemble(
    py: Python<'_>,
    settings: &Settings,
    control: &Control,
    workers: usize,
) -> PyResult<Vec<Descriptors>> {
    let settings = settings.0.clone().control(control.control.clone());
    let seats = py.detach(|| forebay::host::assemble(&settings, workers)).map_err(to_python)?;
    let numbers = |Seat { index, sockets, lines }| {
        let sockets = sockets.into_iter().map(|socket| socket.map(OwnedFd::into_raw_fd));
        let lines = lines.into_iter().map(|(peer, line)| (peer, line.into_raw_fd()));
        (index, sockets.collect(), lines.collect())
    };
    Ok(seats.into_iter().map(numbers).collect())
}

/// With `announce`, it reports on standard error as a Rust job's `main` does.
#[pyfunction]
pub fn run(
    py: Python<'_>,
    settings: &Settings,
    control: &Control,
    build: Py<PyAny>,
    descriptors: Option<Descriptors>,
    announce: bool,
) -> PyResult<Option<Summary>> {
    let (settings, seat) =
        (settings.0.clone().control(control.control.clone()), descriptors.map(seat));
    forget_classes();
    let run = |settings| run_here(settings, seat, &|job| describe(job, &build));
    let summary = gil::as_worker(py, || match announce {
        true => announced(settings, |settings| {
            run(settings)?.ok_or_else(|| Error::new("it gave no summary"))
        })
        .map(Some),
        false => run(settings),
    });
    Ok(summary.map_err(to_python)?.map(Summary))
}
