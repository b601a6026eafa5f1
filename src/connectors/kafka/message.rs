//! A record with all that Kafka keeps beside its value.

use forebay_value::Time;
use serde::{Deserialize, Serialize};

/// A record with its key, headers and timestamp.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Message<T> {
    /// The key, which decides the partition.
    pub key: Option<Vec<u8>>,
    /// `None` is a tombstone.
    pub value: Option<T>,
    /// In order. A name may repeat.
    pub headers: Vec<(String, Option<Vec<u8>>)>,
    /// A record written without one gets the time at which it is sent.
    pub timestamp: Option<Time>,
    /// The partition and offset that it was read from. A sink ignores them.
    pub origin: Option<(u32, u64)>,
}

impl<T> Message<T> {
    /// A record with this value and nothing else.
    pub fn new(value: T) -> Self {
        Self { value: Some(value), ..Self::blank() }
    }

    /// A record that deletes a key from a compacted topic.
    pub fn tombstone(key: impl Into<Vec<u8>>) -> Self {
        Self::blank().with_key(key)
    }

    /// Sets the key.
    #[must_use]
    pub fn with_key(self, key: impl Into<Vec<u8>>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Adds a header.
    #[must_use]
    pub fn with_header(mut self, name: impl Into<String>, value: impl Into<Vec<u8>>) -> Self {
        self.headers.push((name.into(), Some(value.into())));
        self
    }

    /// Sets the timestamp, of which Kafka keeps whole milliseconds.
    #[must_use]
    pub fn with_timestamp(self, time: Time) -> Self {
        Self { timestamp: Some(time), ..self }
    }

    /// The value of the last header with this name.
    pub fn header(&self, name: &str) -> Option<&[u8]> {
        self.headers.iter().rfind(|(own, _)| own == name)?.1.as_deref()
    }

    /// The same record with another value. A tombstone stays one.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Message<U> {
        let Self { key, value, headers, timestamp, origin } = self;
        Message { key, value: value.map(convert), headers, timestamp, origin }
    }

    pub(super) fn blank() -> Self {
        Self { key: None, value: None, headers: Vec::new(), timestamp: None, origin: None }
    }
}
