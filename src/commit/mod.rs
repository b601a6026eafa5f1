//! The single commit point: one manifest per epoch, and what happens before and after it.

pub(crate) mod catalog;
pub(crate) mod committer;
pub(crate) mod draft;
mod history;
pub(crate) mod manifest;
pub(crate) mod point;
pub(crate) mod recovery;
pub(crate) mod share;
pub(crate) mod upgrade;
