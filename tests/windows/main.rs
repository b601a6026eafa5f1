//! Aggregates, windows and joins, against batch oracles and the known traps.
#![allow(clippy::unwrap_used)]

mod aggregates;
mod calendar;
mod cost;
mod examples;
mod failures;
mod joins;
mod kinds;
mod revisions;
mod time;
mod trial;
