//! The file layer, tested through its public interface.
#![allow(clippy::unwrap_used)]

mod bad_records;
mod fuzzing;
mod identity;
mod limits;
mod pipes;
mod rig;
mod untidy_files;
mod writing;
