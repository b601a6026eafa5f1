//! The primitive steps, as they run on one worker.

pub(crate) mod admit;
pub(crate) mod branch;
mod calls;
mod dealing;
mod doubts;
pub(crate) mod feedback;
pub(crate) mod held;
pub(crate) mod holds;
mod intake;
pub(crate) mod keyed_batch;
pub(crate) mod marks;
pub(crate) mod process;
pub(crate) mod read;
pub(crate) mod route;
mod schedule;
pub(crate) mod standing;
pub(crate) mod transform;
pub(crate) mod upcoming;
pub(crate) mod waiters;
pub(crate) mod write;
