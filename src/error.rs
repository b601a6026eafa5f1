//! One error type for the whole library and for users' handlers.

use std::fmt;

use serde::{Deserialize, Serialize};

/// The result of anything in Forebay that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, where, and the way out.
///
/// Any standard error converts into it, so `?` works in handlers, sources and sinks.
pub struct Error(Box<Details>);

const ECHO: &str = "another worker failed";

struct Details {
    kind: ErrorKind,
    message: String,
    is_damage: bool,
}

/// The class of an [`Error`], for programs that embed a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The job or its settings are wrong. Nothing was written.
    Usage,
    /// A source cannot be read, or a record or its handler failed.
    Input,
    /// The state is damaged, in use, unwritable, or does not fit this job.
    State,
    /// A sink cannot take the output.
    Output,
    /// A failure that may pass. Forebay retries a source or sink that returns one.
    Passing,
    /// A sink will never take this one row. It follows `--on-error`.
    Refused,
    /// A name for external state does not begin with `/`. Passed on by a handler, it stops the job.
    MalformedName,
    /// A step has no external state of that name. Passed on by a handler, it stops the job.
    UndeclaredName,
    /// Raised by the user's code.
    Other,
}

impl Error {
    /// An error with the given message.
    pub fn new(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::Other, message)
    }

    /// A failure that may pass, such as a lost connection.
    pub fn passing(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::Passing, message)
    }

    /// A sink's final refusal of one row.
    pub fn refused(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::Refused, message)
    }

    /// The class of this error.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    pub(crate) fn of(kind: ErrorKind, message: impl fmt::Display) -> Self {
        let message = message.to_string();
        Self(Box::new(Details { kind, message, is_damage: false }))
    }

    /// A mistake in a job's flags or settings. A program exits with status 2.
    pub fn usage(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::Usage, message)
    }

    pub(crate) fn input(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::Input, message)
    }

    pub(crate) fn state(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::State, message)
    }

    /// A stored file is missing, or is not as it was written.
    pub(crate) fn damage(message: impl fmt::Display) -> Self {
        let mut error = Self::state(message);
        error.0.is_damage = true;
        error
    }

    pub(crate) fn of_store(error: forebay_store::Error) -> Self {
        if error.is_damage() { Self::damage(error) } else { Self::state(error) }
    }

    pub(crate) fn is_damage(&self) -> bool {
        self.0.is_damage
    }

    pub(crate) fn output(message: impl fmt::Display) -> Self {
        Self::of(ErrorKind::Output, message)
    }

    /// Stops a worker because another has failed. The other's error is the one to report.
    pub(crate) fn echo() -> Self {
        Self::new(ECHO)
    }

    pub(crate) fn unlike_jobs() -> Self {
        Self::usage("the job must build the same steps on every worker")
    }

    pub(crate) fn is_echo(&self) -> bool {
        self.0.message.ends_with(ECHO)
    }

    /// Puts the place in front of the cause.
    pub(crate) fn at(mut self, place: impl fmt::Display) -> Self {
        self.0.message = format!("{place}: {self}");
        self
    }
}

/// The status of a program that ends with this error.
pub fn exit_status(error: &Error) -> u8 {
    if error.kind() == ErrorKind::Usage { 2 } else { 1 }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        let mut message = error.to_string();
        let mut cause = error.source();
        while let Some(inner) = cause {
            let text = inner.to_string();
            if !message.contains(&text) {
                message = format!("{message}: {text}");
            }
            cause = inner.source();
        }
        Self::new(message)
    }
}

impl From<Error> for Box<dyn std::error::Error + Send + Sync> {
    fn from(error: Error) -> Self {
        error.0.message.into()
    }
}

impl From<Error> for Box<dyn std::error::Error> {
    fn from(error: Error) -> Self {
        error.0.message.into()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// `main` prints a returned error with `Debug`, so that reads as the message too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
