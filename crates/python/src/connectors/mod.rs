//! Sources and sinks, from the outlines that the classes of `forebay._connectors` give of themselves.

mod collected;
mod kafka;
mod own;
mod sinks;
mod sources;

pub use collected::Collected;
pub use own::Taken;
pub use sinks::{TableSpec, write};
pub use sources::{RecordType, source};
