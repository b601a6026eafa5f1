//! Forebay's file layer: from a path to typed records, and from typed rows back to bytes.
//!
//! A [`FileSet`] finds files, knows each by its content, and cuts it into [`Chunk`]s of whole
//! records. Any thread can parse a chunk. [`Positions`] say where to go on after a restart.
//! Nothing here reads the clock, and the size of a chunk never changes a result.
//!
//! This crate is a part of `forebay`, and may change in any version. Depend on that one.

mod content;
mod cutting;
mod error;
mod options;
#[cfg(feature = "parquet")]
mod parquet;
mod parsing;
mod quick;
mod record_type;
mod remote;
mod rules;
mod tracking;
mod writing;

pub use error::{BadRecord, Error};
pub use options::{Format, Input, ReadOptions};
pub use parsing::{Chunk, JsonReader, Parsed, Unpacker};
pub use record_type::{fields_of, wants_text};
pub use remote::{Remote, RemoteFile};
pub use tracking::{Change, Cut, FileSet, Positions};
pub use writing::RowWriter;
