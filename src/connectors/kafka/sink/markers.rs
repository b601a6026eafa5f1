//! The topic that holds a sink's epoch marker.
//!
//! A consumer group's offsets would expire while the job is down, and a record in the output's
//! topic would show and be deleted in time. A compacted topic keeps its last record for good.

use std::time::Duration;

use rdkafka::Message as _;
use rdkafka::consumer::Consumer;
use rdkafka::error::KafkaError;

use crate::connectors::kafka::client::TIMEOUT;
use crate::connectors::kafka::probe::{Probe, at, list};
use crate::connectors::marker::Marker;
use crate::{Error, ErrorKind, Result};

pub(super) const KEY: &[u8] = b"marker";

const POLL: Duration = Duration::from_millis(50);

/// What a read-committed consumer sees of the topic.
pub(super) struct Seen {
    pub marker: Option<Marker>,
    /// Before this offset, every transaction has ended.
    pub end: u64,
}

/// `None` if there is no such topic.
pub(super) fn read(probe: &mut Probe, topic: &str) -> Result<Option<Seen>> {
    let Some(extents) = probe.extents(topic)? else { return Ok(None) };
    let Some(extent) = extents.first() else { return Ok(None) };
    // Aborted transactions may be many, so the search widens until it finds one that was not.
    let (mut marker, mut from, mut span) = (None, extent.end, 8);
    while marker.is_none() && from > extent.start {
        from = extent.end.saturating_sub(span).max(extent.start);
        span = span.saturating_mul(32);
        probe.consumer.assign(&list(topic, [(0, at(from))]))?;
        let last = last_record(probe, topic);
        probe.consumer.unassign()?;
        marker = last?.map(|bytes| serde_json::from_slice(&bytes)).transpose().map_err(|_| {
            Error::output(format_args!(
                "topic {topic:?} holds records that are not Forebay's markers. Name another as marker-topic"
            ))
        })?;
    }
    Ok(Some(Seen { marker, end: extent.end }))
}

fn last_record(probe: &Probe, topic: &str) -> Result<Option<Vec<u8>>> {
    let (mut last, mut silence) = (None, Duration::ZERO);
    while silence < TIMEOUT {
        match probe.consumer.poll(POLL) {
            Some(Ok(record)) => {
                (last, silence) =
                    (Some(record.payload().unwrap_or_default().into()), Duration::ZERO);
            }
            Some(Err(KafkaError::PartitionEOF(_))) => return Ok(last),
            Some(Err(error)) => {
                match probe.address.failure(&format!("read topic {topic:?}"), &error) {
                    error if error.kind() == ErrorKind::Passing => silence += POLL,
                    error => return Err(error),
                }
            }
            None => silence += POLL,
        }
    }
    Err(Error::passing(format_args!("cannot read topic {topic:?} at {}", probe.address.brokers)))
}
