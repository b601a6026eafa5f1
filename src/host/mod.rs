//! What Forebay's own bindings to other languages need beyond the public API.
//!
//! It is no part of that API: each binding is built with exactly one version of this crate.

mod companions;
mod program;
mod states;
mod streams;

pub use companions::*;
pub use program::{
    Seat, announced, assemble, logs_json, must_agree, parse_flags, run_here, standard_help,
    stated_workers,
};
pub use states::{Named, NamedKind, NamedStates};
pub use streams::{Around, around, convert, diverts, room, time_reading, within, write_shaped};

pub use crate::api::waiting::rough_duration;
pub use crate::connectors::feed::BoxedFeed;
pub use crate::error::exit_status;
pub use crate::operators::aggregate::{
    decimal_total::DecimalTotal, float_total::FloatTotal, sums::Exact,
};
pub use crate::operators::sketch::{
    distinct::Seen, lossy::Counts as LossyCounts, quantiles::Buckets, sample::Sample,
};
pub use crate::rejected::{Fate, Rejection, for_each_rejection};
pub use crate::runtime::guard::{abandon, fail};
pub use crate::runtime::interpreter::release_soon;
pub use crate::shortening::shortened;
pub use crate::status::{Activity, JobStatus, PartitionStatus, Position, StepStatus, job_status};
pub use crate::steps::keyed_batch::Packing;
pub use crate::stored::tools as stored;
pub use crate::summary::Grouped;

use crate::{Error, ErrorKind};

/// An error of any kind.
pub fn error_of(kind: ErrorKind, message: impl std::fmt::Display) -> Error {
    Error::of(kind, message)
}
