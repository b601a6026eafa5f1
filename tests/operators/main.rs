//! Combiners, batch updates, deduplication, operator state, sketches and outside calls.

#![allow(clippy::unwrap_used, reason = "tests")]

mod batch_update;
mod broadcast;
mod combiner;
mod deduplication;
mod examples;
mod ordeal;
mod outside_calls;
mod outside_service;
mod sketches;
mod worker_lists;
