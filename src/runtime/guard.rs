//! Calls into users' code, with panics caught.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use crate::{Error, ErrorKind, Result};

pub(crate) enum Failure {
    /// The user's code failed on this input, which may be set aside.
    Input(Error),
    /// The engine cannot go on, whatever `--on-error` says.
    Fatal(Error),
}

impl Failure {
    pub fn into_error(self) -> Error {
        match self {
            Self::Input(error) | Self::Fatal(error) => error,
        }
    }
}

/// What a call unwinds with when it knows its own failure.
struct Unwinding(Failure);

#[inline]
pub(crate) fn guard<T>(call: impl FnOnce() -> Result<T>) -> Result<T, Failure> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(from_error),
        Err(payload) => Err(from_panic(payload)),
    }
}

/// For calls that no input can be blamed for.
pub(crate) fn guard_plainly<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    guard(call).map_err(Failure::into_error)
}

/// A wrong name is the job's mistake, and would have every input set aside.
#[cold]
fn from_error(error: Error) -> Failure {
    match error.kind() {
        ErrorKind::MalformedName | ErrorKind::UndeclaredName => Failure::Fatal(error),
        _ => Failure::Input(error),
    }
}

#[cold]
fn from_panic(payload: Box<dyn Any + Send>) -> Failure {
    let payload = match payload.downcast::<Unwinding>() {
        Ok(unwinding) => return unwinding.0,
        Err(payload) => payload,
    };
    let text = payload.downcast_ref::<String>().map(String::as_str);
    let text = text.or_else(|| payload.downcast_ref::<&str>().copied());
    Failure::Input(Error::new(format_args!("panicked: {}", text.unwrap_or("no message"))))
}

/// Leaves the user's call at once, and stops the job. A handler must never see a failed read of
/// the store as missing state, nor be able to swallow it.
#[cold]
pub fn abandon(error: Error) -> ! {
    resume_unwind(Box::new(Unwinding(Failure::Fatal(error))))
}

/// Fails the present call as if it had returned `error`, from a closure that cannot return one.
#[cold]
pub fn fail(error: Error) -> ! {
    resume_unwind(Box::new(Unwinding(from_error(error))))
}

pub(crate) trait OrAbandon<T> {
    fn or_abandon(self) -> T;
}

impl<T> OrAbandon<T> for Result<T> {
    #[inline]
    fn or_abandon(self) -> T {
        self.unwrap_or_else(|error| abandon(error))
    }
}
