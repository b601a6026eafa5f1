//! The Kafka source and sink against a real broker.

#![allow(clippy::unwrap_used)]

#[path = "../engine/harness/mod.rs"]
mod harness;

mod backfill;
mod broker;
#[cfg(all(feature = "avro", feature = "protobuf"))]
mod formats;
mod gaps;
mod jobs;
mod kills;
mod outage;
mod reading;
mod settings;
mod time;
mod writing;
