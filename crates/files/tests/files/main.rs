//! The file layer, tested through its public interface.
#![allow(clippy::unwrap_used)]

mod bad_records;
mod fuzzing;
mod identity;
mod json;
mod limits;
#[cfg(feature = "parquet")]
mod parquet_reading;
#[cfg(feature = "parquet")]
mod parquet_writing;
mod pipes;
mod rig;
mod untidy_files;
mod writing;
#[cfg(feature = "yson")]
mod yson;
