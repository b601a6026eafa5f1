//! Table sinks, external state and lookups, against SQLite and a real PostgreSQL server.

#![allow(clippy::unwrap_used)]

#[path = "../engine/harness/mod.rs"]
mod harness;

mod database;
mod joined;
mod kills;
mod owned;
mod ownership;
mod sinks;
mod types;
