//! What earlier releases stored must open whole. `docs/format.md` says how fixtures are written.
//!
//! A fixture stands for a user's job, so never change a job or an input here. Add another.

#![allow(clippy::unwrap_used)]

#[path = "../engine/harness/mod.rs"]
mod harness;

mod aggregates;
mod fixture;
mod history;
mod joins;
#[cfg(feature = "kafka")]
mod kafka;
#[cfg(all(feature = "protobuf", feature = "yson"))]
mod keys;
mod operator_state;
#[cfg(all(feature = "http", feature = "sqlite"))]
mod output;
mod sample;
mod sources;
mod state;
mod windows;
