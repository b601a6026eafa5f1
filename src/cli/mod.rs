//! A job as a program: the standard flags, signals, a progress bar and a closing summary.

pub(crate) mod flags;
pub(crate) mod program;
mod progress;
mod values;
