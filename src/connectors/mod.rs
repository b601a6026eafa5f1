//! Sources and sinks: the traits for users' own, and those that Forebay brings.

pub(crate) mod backfill;
pub(crate) mod feed;
pub(crate) mod file_sink;
pub(crate) mod files;
#[cfg(feature = "http")]
pub(crate) mod http;
pub(crate) mod iter;
#[cfg(feature = "kafka")]
pub mod kafka;
#[cfg(any(feature = "kafka", feature = "postgres", feature = "sqlite"))]
pub(crate) mod marker;
pub(crate) mod memory;
pub(crate) mod outlet;
mod output_files;
mod output_folder;
mod refusal;
mod render;
mod s3_input;
pub(crate) mod sink;
pub(crate) mod source;
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub mod sql;
pub(crate) mod standard;
pub(crate) mod stdout;
pub(crate) mod url;
