//! Forebay's one door to storage. Every call blocks and nothing is generic, so that no async or
//! SlateDB code is compiled into the engine.
//!
//! A [`Disk`] is the file system, real or simulated. [`Objects`] are whole files that appear
//! atomically, in a folder or on [`S3`]. A [`Store`] holds sorted rows in objects, with checkpoints.
//!
//! This crate is a part of `forebay`, and may change in any version. Depend on that one.

mod checkpoint;
mod disk;
mod error;
mod ledger;
mod legacy;
mod lsm;
mod objects;
mod read;
mod rows;
mod s3;
mod scan;
mod store;

pub use bytes::Bytes;
pub use checkpoint::Checkpoint;
pub use disk::{DirEntry, Disk, DiskReader, DiskWriter, Fault, MemoryDisk, OsDisk};
pub use error::Error;
pub use legacy::Legacy;
pub use objects::{Objects, Staged};
pub use read::Snapshot;
pub use rows::Rows;
pub use s3::{Fetched, Listed, Pieces, Prefix, Requests, S3, is_s3};
pub use scan::Scan;
pub use store::{PendingCheckpoint, Store, StoreOptions};
