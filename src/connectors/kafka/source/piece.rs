//! Records copied out of librdkafka under the source's lock, and decoded outside it.

use forebay_files::JsonReader;
use forebay_value::{Time, hash_key};
use rdkafka::Message as _;
use rdkafka::message::{BorrowedMessage, Headers};
use serde::{Deserialize, Serialize};

use super::Shape;
use crate::connectors::feed::Unreadable;
use crate::connectors::kafka::{Format, Message};
use crate::runtime::guard::guard_plainly;
use crate::{Data, Records, Result};

const LARGEST_PIECE: usize = 512 << 10;
/// In records, under load.
const USUAL_PIECE: usize = 512;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Fetched {
    #[serde(with = "serde_bytes")]
    values: Vec<u8>,
    entries: Vec<Entry>,
    /// One for each entry, if the job wants whole records.
    envelopes: Vec<Result<Message<()>, String>>,
    envelope_bytes: usize,
}

/// An offset, a timestamp, and where the value starts and ends.
type Entry = (u64, Option<i64>, Option<(usize, usize)>);

impl Fetched {
    pub fn of_value(offset: u64, value: Vec<u8>) -> Self {
        let entries = vec![(offset, None, Some((0, value.len())))];
        Self { values: value, entries, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_full(&self) -> bool {
        self.values.len() + self.envelope_bytes >= LARGEST_PIECE
    }

    #[inline]
    pub fn add(&mut self, record: &BorrowedMessage<'_>, whole: bool) {
        if self.entries.is_empty() {
            self.entries.reserve(USUAL_PIECE);
            self.values.reserve((USUAL_PIECE * record.payload_len() * 9 / 8).min(LARGEST_PIECE));
        }
        let start = self.values.len();
        let value = record.payload().map(|value| {
            self.values.extend_from_slice(value);
            (start, self.values.len())
        });
        let (offset, timestamp) = (record.offset() as u64, record.timestamp().to_millis());
        self.entries.push((offset, timestamp, value));
        if whole {
            let envelope = envelope(record);
            let headers = envelope.iter().flat_map(|envelope| &envelope.headers);
            let sizes =
                headers.map(|(name, value)| name.len() + value.as_ref().map_or(0, Vec::len));
            self.envelope_bytes += record.key_len() + sizes.sum::<usize>();
            self.envelopes.push(envelope);
        }
    }

    /// The last record's offset and fingerprint.
    pub fn last(&self) -> Option<(u64, u64)> {
        let (offset, timestamp, value) = *self.entries.last()?;
        let value = value.map(|(start, end)| &self.values[start..end]);
        Some((offset, fingerprint(value, timestamp)))
    }
}

pub(super) fn fingerprint(value: Option<&[u8]>, timestamp: Option<i64>) -> u64 {
    value.map_or(0, hash_key) ^ timestamp.unwrap_or(0).cast_unsigned()
}

fn envelope(record: &BorrowedMessage<'_>) -> Result<Message<()>, String> {
    // The client panics on such a name.
    let headers = guard_plainly(|| {
        let headers = record.headers().into_iter().flat_map(Headers::iter);
        Ok(headers.map(|header| (header.key.into(), header.value.map(Vec::from))).collect())
    });
    let headers = headers.map_err(|_| "a header's name is not UTF-8")?;
    Ok(Message { key: record.key().map(Vec::from), headers, ..Message::blank() })
}

pub(super) struct Decoder<T, E> {
    pub topic: String,
    pub format: Format<T>,
    pub json: JsonReader,
    pub shape: Shape<T, E>,
}

impl<T: Data, E> Decoder<T, E> {
    pub fn decode(&self, partition: u32, fetched: Fetched, out: &mut Records<E>) {
        out.reserve(fetched.len());
        let mut envelopes = fetched.envelopes.into_iter();
        self.json.scope(|| {
            for (offset, timestamp, value) in fetched.entries {
                let (bytes, timestamp) = (
                    value.map(|(start, end)| &fetched.values[start..end]),
                    timestamp.map(Time::from_millis),
                );
                let value = bytes.map(|bytes| self.format.decode(bytes, &self.json)).transpose();
                let event = match (&self.shape, envelopes.next()) {
                    (Shape::Value(make), _) => value.map(|value| value.map(make)),
                    (Shape::Message(_), Some(Err(error))) => Err((error, None)),
                    (Shape::Message(make), envelope) => value.map(|value| {
                        let Message { key, headers, .. } =
                            envelope.and_then(Result::ok).unwrap_or_else(Message::blank);
                        let origin = Some((partition, offset));
                        Some(make(Message { key, value, headers, timestamp, origin }))
                    }),
                };
                out.set_time(timestamp.unwrap_or(Time::EPOCH));
                match event {
                    Ok(Some(event)) => out.add(offset, event),
                    Ok(None) => out.pass_over(),
                    Err((cause, remedy)) => out.add_unreadable(Unreadable {
                        position: offset,
                        place: Some(format!(
                            "topic {:?}, partition {partition}, offset {offset}",
                            self.topic
                        )),
                        cause,
                        remedy: Some(
                            remedy.unwrap_or("Make the job's type or format fit it").into(),
                        ),
                        original: bytes.unwrap_or_default().into(),
                        cut_short: false,
                        fatal: false,
                    }),
                }
            }
        });
    }
}
