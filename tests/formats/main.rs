//! Parquet, YSON, the HTTP sink and backfills, in whole jobs.
#![allow(clippy::unwrap_used)]

#[path = "../engine/harness/mod.rs"]
mod harness;

mod backfill;
mod files;
mod http;
mod purchases;
mod receiver;
#[cfg(feature = "s3")]
mod s3;
