//! What a job is written with.

pub(crate) mod batch;
pub(crate) mod context;
pub(crate) mod control;
pub(crate) mod feedback;
pub(crate) mod handler;
pub(crate) mod job;
pub(crate) mod keyed;
pub(crate) mod output;
pub(crate) mod settings;
mod source_steps;
pub(crate) mod stream;
mod upgrades;
pub(crate) mod waiting;
pub(crate) mod watermark;
