//! Tables in SQLite and PostgreSQL: as sinks, as a step's external state, and for lookups.
//!
//! Start at [`Database`]. See `docs/databases.md`.

mod address;
mod binding;
mod cell;
mod connection;
mod database;
mod decode;
pub(crate) mod external;
pub(crate) mod fields;
mod filling;
mod layout;
mod markers;
mod ownership;
pub(crate) mod part;
pub(crate) mod plan;
#[cfg(feature = "postgres")]
mod postgres;
mod publisher;
mod session;
mod sink;
#[cfg(feature = "sqlite")]
mod sqlite;
mod write;

pub use database::{Database, Table};
pub use external::access::{ExternalState, JoinedState};
pub use sink::TableSink;
pub(crate) use sink::attach_url;
