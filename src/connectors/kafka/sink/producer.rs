//! What both ways of sending share: the producer's settings, and which records a broker refuses.

use rdkafka::client::ClientContext;
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::admin::TopicSettings;
use super::batch::Record;
use crate::Result;
use crate::connectors::kafka::address::Address;

/// The broker's limit counts a batch's header, and the client's does not.
const BATCH_HEADER: usize = 61;
const QUEUED_BYTES: usize = 32 << 20;

pub(super) fn producer<C: ClientContext, T: FromClientConfigAndContext<C>>(
    address: &Address,
    topic: &TopicSettings,
    own: &[(&str, &str)],
    context: C,
) -> Result<T> {
    // With the topic's own limit, the client refuses a large record by itself, and so no batch
    // of others fails with it.
    let largest =
        topic.largest_batch().map_or(1_000_000, |bytes| bytes.saturating_sub(BATCH_HEADER));
    let largest = largest.clamp(1000, 1_000_000_000);
    let (largest, queued) =
        (largest.to_string(), (QUEUED_BYTES.max(2 * largest) >> 10).to_string());
    let defaults = [
        ("enable.idempotence", "true"),
        // A key then goes where Java's producers put it.
        ("partitioner", "murmur2_random"),
        ("message.max.bytes", &largest),
        ("queue.buffering.max.kbytes", &queued),
    ];
    address.client(&[&defaults[..], own].concat(), context)
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Refusal {
    /// The record, or the batch that it was in.
    TooLarge,
    NoKey,
    Invalid,
    Timestamp,
}

impl Refusal {
    pub fn foreseen(record: &Record<'_>, needs_key: bool) -> Option<Self> {
        (needs_key && record.key.is_none()).then_some(Self::NoKey)
    }

    pub fn of(error: &KafkaError) -> Option<Self> {
        match error.rdkafka_error_code()? {
            Code::MessageSizeTooLarge | Code::MessageBatchTooLarge => Some(Self::TooLarge),
            Code::InvalidRecord => Some(Self::Invalid),
            Code::InvalidTimestamp => Some(Self::Timestamp),
            _ => None,
        }
    }

    pub fn cause(self) -> &'static str {
        match self {
            Self::TooLarge => "it is larger than the topic's max.message.bytes allows",
            Self::NoKey => "it has no key, which a compacted topic needs",
            Self::Invalid => "the broker finds it invalid",
            Self::Timestamp => {
                "its timestamp is further from the broker's clock than the topic allows"
            }
        }
    }
}
