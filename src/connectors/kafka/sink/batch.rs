//! Records as they wait in a commit. `docs/format.md` describes their bytes.

use std::fmt;

use forebay_value::{put_varint, take_varint};
use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Header, Headers, OwnedHeaders};
use rdkafka::producer::BaseRecord;
use rdkafka::util::IntoOpaque;
use serde::de::{self, Deserializer, Visitor};
use serde::{Deserialize, Serialize, Serializer};

use crate::{Error, OnError, PartId, Result, SinkContext};

/// How much of a refused record a message shows.
const SHOWN_BYTES: usize = 200;

#[doc(hidden)]
#[derive(Default)]
pub struct Batch(Vec<u8>);

#[derive(Default)]
pub(super) struct Record<'a> {
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub millis: Option<i64>,
    pub headers: Vec<(&'a str, Option<&'a [u8]>)>,
}

impl Batch {
    pub(super) fn bytes(&self) -> usize {
        self.0.len()
    }

    /// Takes the records, and leaves room for as many.
    pub(super) fn take(&mut self) -> Self {
        let room = Vec::with_capacity(self.0.len());
        Self(std::mem::replace(&mut self.0, room))
    }

    #[inline]
    pub(super) fn push(&mut self, record: &Record<'_>) {
        self.put(record.key);
        self.put(record.value);
        put_varint(&mut self.0, record.millis.unwrap_or(0).cast_unsigned());
        put_varint(&mut self.0, record.headers.len() as u64);
        for (name, value) in &record.headers {
            self.put(Some(name.as_bytes()));
            self.put(*value);
        }
    }

    #[inline]
    fn put(&mut self, bytes: Option<&[u8]>) {
        put_varint(&mut self.0, bytes.map_or(0, |bytes| bytes.len() as u64 + 1));
        self.0.extend_from_slice(bytes.unwrap_or_default());
    }

    pub(super) fn records(&self) -> impl Iterator<Item = Result<Record<'_>>> {
        let mut rest = self.0.as_slice();
        let damaged = || Error::state("the output in the last commit is not Kafka records");
        std::iter::from_fn(move || {
            (!rest.is_empty()).then(|| take_record(&mut rest).ok_or_else(damaged))
        })
    }
}

fn take_record<'a>(rest: &mut &'a [u8]) -> Option<Record<'a>> {
    fn take<'a>(rest: &mut &'a [u8]) -> Option<Option<&'a [u8]>> {
        match usize::try_from(take_varint(rest).ok()?).ok()? {
            0 => Some(None),
            length => rest.split_off(..length - 1).map(Some),
        }
    }
    let (key, value) = (take(rest)?, take(rest)?);
    let millis = Some(take_varint(rest).ok()?.cast_signed()).filter(|millis| *millis != 0);
    let mut headers = Vec::new();
    for _ in 0..take_varint(rest).ok()? {
        headers.push((str::from_utf8(take(rest)??).ok()?, take(rest)?));
    }
    Some(Record { key, value, millis, headers })
}

impl<'a> Record<'a> {
    #[inline]
    pub fn to<D: IntoOpaque>(&self, topic: &'a str, tag: D) -> BaseRecord<'a, [u8], [u8], D> {
        let add = |all: OwnedHeaders, &(key, value): &(&str, Option<&[u8]>)| {
            all.insert(Header { key, value })
        };
        let headers =
            (!self.headers.is_empty()).then(|| self.headers.iter().fold(OwnedHeaders::new(), add));
        let (key, payload, timestamp) = (self.key, self.value, self.millis);
        BaseRecord {
            topic,
            partition: None,
            key,
            payload,
            timestamp,
            headers,
            delivery_opaque: tag,
        }
    }

    /// What the client gives back of a record that failed.
    pub fn returned(record: &'a BorrowedMessage<'_>, millis: Option<i64>) -> Self {
        let headers = record.headers().into_iter().flat_map(Headers::iter);
        let headers = headers.map(|header| (header.key, header.value)).collect();
        Self { key: record.key(), value: record.payload(), millis, headers }
    }

    /// The record as it is set aside, with at most so many bytes of each field.
    fn shown(&self, most: usize) -> serde_json::Value {
        let show = |bytes: Option<&[u8]>| {
            let bytes = bytes?;
            Some(match str::from_utf8(bytes) {
                Ok(text) => serde_json::json!(text[..text.floor_char_boundary(most)]),
                Err(_) => serde_json::json!(bytes[..bytes.len().min(most)]),
            })
        };
        let headers = Vec::from_iter(self.headers.iter().map(|(name, value)| (name, show(*value))));
        serde_json::json!({
            "key": show(self.key), "value": show(self.value), "timestamp": self.millis, "headers": headers
        })
    }
}

/// Treats records that the broker will never take as `--on-error` says.
pub(super) fn refuse<'a>(
    context: &SinkContext,
    id: PartId,
    records: impl IntoIterator<Item = (Record<'a>, &'a str)>,
) -> Result<()> {
    let diverts = context.shared.settings.on_error == OnError::Divert;
    let most = if diverts { usize::MAX } else { SHOWN_BYTES };
    context.refuse(id, records.into_iter().map(|(record, cause)| (record.shown(most), cause)))
}

impl Serialize for Batch {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&self.0)
    }
}

impl<'de> Deserialize<'de> for Batch {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_bytes(Self::default())
    }
}

impl Visitor<'_> for Batch {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Kafka records")
    }

    fn visit_bytes<E: de::Error>(self, bytes: &[u8]) -> Result<Self, E> {
        Ok(Self(bytes.into()))
    }
}
