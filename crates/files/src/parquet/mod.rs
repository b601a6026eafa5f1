//! Parquet, through the `parquet` crate's column readers and writers.
//!
//! Cutting only picks a range of rows. Pages are read and decoded when a chunk is parsed, outside
//! the source's lock. Writing gathers a file's rows, and lays them out in columns at its end.

mod assembly;
mod batch;
mod cutter;
mod group;
mod kind;
mod meaning;
mod plan;
mod shredding;
mod stored;
mod writer;

use std::panic::{AssertUnwindSafe, catch_unwind};

pub(crate) use assembly::Rows;
pub(crate) use cutter::RowCutter;
pub(crate) use stored::Stored;
pub(crate) use writer::Gathered;

/// Runs the library on a file's bytes. It asserts on some damage, where an error is wanted.
fn decoding<T>(decode: impl FnOnce() -> parquet::errors::Result<T>) -> Result<T, String> {
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(result) => result.map_err(|error| error.to_string().replace("Parquet error: ", "")),
        Err(_) => Err("its pages contradict each other".into()),
    }
}

const REPLACE_IT: &str = "Replace it with a good copy, or leave it out with --exclude.";
