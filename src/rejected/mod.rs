//! Rejected records: listing them, and feeding them in again exactly once.
//!
//! A record is fed straight into the step that rejected it, so earlier steps do not see it twice.
//! The commit that holds its effects also holds that it was fed.

pub(crate) mod feed_file;
pub(crate) mod feeder;
pub(crate) mod inlets;
pub(crate) mod ledger;
mod listing;
pub(crate) mod ticket;

pub use listing::{Fate, Rejection, for_each_rejection};
