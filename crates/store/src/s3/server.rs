//! The few requests that are ever made of a bucket.

use bytes::Bytes;
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::sync::atomic::AtomicBool;
use std::{io, ops::Range, time::SystemTime};

/// Counts of HTTP requests, tries that failed included.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named for its kind of request")]
pub struct Requests {
    pub gets: u64,
    pub heads: u64,
    pub lists: u64,
    pub puts: u64,
    pub copies: u64,
    pub deletes: u64,
    /// How many of the requests repeated one that had failed.
    pub retries: u64,
    /// Of the requests' bodies.
    pub bytes_sent: u64,
    /// Of the answers' bodies, where they state their length.
    pub bytes_received: u64,
}

/// What all of a run's buckets share.
#[derive(Debug, Default)]
pub(super) struct Session {
    pub requests: Mutex<Requests>,
    /// Until then, a failure more likely means a wrong address than a restart.
    pub has_had_answer: AtomicBool,
    pub is_impatient: AtomicBool,
    pub has_given_up: AtomicBool,
    /// The buckets that have shown that they enforce conditions.
    pub probed: Mutex<BTreeSet<String>>,
}

/// An object, or a range of it.
#[derive(Default)]
pub struct Fetched {
    /// The bytes asked for, as far as there are any.
    pub bytes: Bytes,
    /// Of the whole object.
    pub size: u64,
    /// Its ETag, which changes with its content.
    pub tag: String,
}

/// An object in a listing.
#[derive(Clone, Debug)]
pub struct Listed {
    /// Relative to what was listed.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// By the server's clock.
    pub modified: SystemTime,
    /// Its ETag, which changes with its content.
    pub tag: String,
}

#[derive(Clone, Copy)]
pub(super) enum Condition<'a> {
    None,
    Absent,
    HasTag(&'a str),
}

/// A bucket. Each call repeats its request while the failure may pass. An error's text has the
/// cause and the way out, and no secret.
pub(super) trait Server: Send + Sync {
    /// Nothing if the object is missing, or does not have `tag`.
    fn get(
        &self,
        key: &str,
        range: Option<Range<u64>>,
        tag: Option<&str>,
    ) -> io::Result<Option<Fetched>>;
    fn exists(&self, key: &str) -> io::Result<bool>;
    /// Says whether the condition held.
    fn put(&self, key: &str, parts: &[Bytes], condition: Condition<'_>) -> io::Result<bool>;
    fn copy(&self, from: &str, to: &str) -> io::Result<()>;
    fn delete(&self, key: &str) -> io::Result<()>;
    /// The objects whose keys begin with `start`: all, or the first `most`.
    fn list(&self, start: &str, most: Option<usize>) -> io::Result<Vec<Listed>>;
}
