//! Python's exceptions as the engine's errors, and back.

use forebay::host::{abandon, error_of};
use forebay::{Error, ErrorKind};
use pyo3::prelude::*;

use crate::gil;

const MODULE: &str = "forebay._errors";

/// The error that an exception of the user's code stands for. One that no input can be blamed for
/// stops the job from here.
#[cold]
pub fn from_python(py: Python<'_>, exception: PyErr) -> Error {
    match account(py, exception) {
        (error, true) => abandon(error),
        (error, false) => error,
    }
}

/// The error, and whether it must stop the job.
pub fn account(py: Python<'_>, exception: PyErr) -> (Error, bool) {
    let shown = exception.to_string();
    let account = || -> PyResult<(String, String, bool)> {
        py.import(MODULE)?.call_method1("account", (exception.into_value(py),))?.extract()
    };
    let (kind, text, is_fatal) = account().unwrap_or((String::new(), shown, true));
    let kind = KINDS.iter().find(|(name, _)| *name == kind).map_or(ErrorKind::Other, |kind| kind.1);
    (error_of(kind, text), is_fatal)
}

const KINDS: [(&str, ErrorKind); 8] = [
    ("UsageError", ErrorKind::Usage),
    ("UsageError", ErrorKind::MalformedName),
    ("UsageError", ErrorKind::UndeclaredName),
    ("InputError", ErrorKind::Input),
    ("StateError", ErrorKind::State),
    ("OutputError", ErrorKind::Output),
    ("PassingError", ErrorKind::Passing),
    ("RefusedError", ErrorKind::Refused),
];

#[cold]
pub fn to_python(error: Error) -> PyErr {
    let class = KINDS.iter().find(|(_, kind)| *kind == error.kind()).map_or("Error", |kind| kind.0);
    gil::with(|py| {
        let made =
            py.import(MODULE).and_then(|module| module.call_method1(class, (error.to_string(),)));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

pub fn usage(message: impl std::fmt::Display) -> PyErr {
    to_python(Error::usage(message))
}

/// Calls into Python for the engine.
#[inline]
pub fn call<R>(work: impl FnOnce(Python<'_>) -> PyResult<R>) -> forebay::Result<R> {
    gil::with(|py| work(py).map_err(|exception| from_python(py, exception)))
}
