//! Windows: a result per key and span of time. Start at [`KeyedStream::window`](crate::KeyedStream::window).

mod calendar;
mod combined;
mod counted;
mod disjoint;
pub(super) mod grid;
pub(super) mod late;
mod layout;
mod report;
mod revised;
mod sessions;
mod sliding;
mod stream;

use serde::{Deserialize, Serialize};

pub use layout::Windows;
pub use stream::{RevisedStream, WindowedStream};

use crate::Time;

/// One key's result for the times from `start` to before `end`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Window<K, V> {
    /// The key.
    pub key: K,
    /// The window's first instant.
    pub start: Time,
    /// The first instant after it.
    pub end: Time,
    /// The result.
    pub value: V,
}

/// A window's result so far. It replaces any with the same key, start and end and a lower version.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Revision<K, V> {
    /// The key.
    pub key: K,
    /// The window's first instant.
    pub start: Time,
    /// The first instant after it.
    pub end: Time,
    /// Counts this window's revisions, from 1.
    pub version: u64,
    /// When it was made.
    pub timing: Timing,
    /// The result, or `None` to delete a session that has become part of a longer one.
    pub value: Option<V>,
}

/// When a [`Revision`] was made.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Timing {
    /// Before the watermark reached the window's end.
    Early,
    /// As it did.
    OnTime,
    /// Afterwards, for a late event.
    Late,
}

impl<K, V> Window<K, V> {
    pub(super) fn new(key: K, span: grid::Span, value: V) -> Self {
        Self { key, start: span.start, end: span.end, value }
    }
}
