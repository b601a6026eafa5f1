//! Asks the brokers about topics: their partitions, and where each begins and ends.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Offset, TopicPartitionList};

use super::address::Address;
use super::client::{CONSUMER, Complaints, TIMEOUT};
use crate::{Error, ErrorKind, Result};

pub(super) struct Probe {
    pub address: Address,
    pub consumer: Arc<BaseConsumer<Complaints>>,
    has_connected: bool,
}

impl Probe {
    pub fn new(address: &Address, group: &str) -> Result<Self> {
        let defaults = [&CONSUMER[..], &[("group.id", group)]].concat();
        let consumer = Arc::new(address.client(&defaults, Complaints::default())?);
        Ok(Self { address: address.clone(), consumer, has_connected: false })
    }

    /// How many partitions a topic has, if it exists.
    pub fn partitions(&mut self, topic: &str) -> Result<Option<usize>> {
        let act = format!("look up topic {topic:?}");
        let metadata = self.consumer.fetch_metadata(Some(topic), TIMEOUT);
        while self.consumer.poll(Duration::ZERO).is_some() {}
        // Each of these polls may end early, on a line of the log.
        let _ = self.consumer.poll(Duration::from_millis(u64::from(metadata.is_err()) * 20));
        let complaint = self.consumer.context().take();
        let metadata = metadata.map_err(|error| match complaint {
            Some(complaint) => {
                let (brokers, reason) = (&self.address.brokers, complaint.reason);
                let message = self.address.scrub(&format!("cannot reach {brokers}: {reason}"));
                // Credentials that have worked may be changing, and the job can wait for that.
                let lasts = complaint.denied && !self.has_connected;
                Error::of(if lasts { ErrorKind::Usage } else { ErrorKind::Passing }, message)
            }
            None => self.address.failure(&act, &error),
        })?;
        self.has_connected = true;
        let Some(found) = metadata.topics().first() else { return Ok(None) };
        match found.error().map(Code::from) {
            None => Ok(Some(found.partitions().len())),
            Some(Code::UnknownTopicOrPartition | Code::UnknownTopic) => Ok(None),
            Some(code) => Err(self.address.failure(&act, &KafkaError::MetadataFetch(code))),
        }
    }

    /// The offsets that each partition holds. They end before its first open transaction.
    pub fn extents(&mut self, topic: &str) -> Result<Option<Vec<Range<u64>>>> {
        let Some(count) = self.partitions(topic)? else { return Ok(None) };
        let starts = self.offsets(topic, count, Offset::Beginning)?;
        let ends = self.offsets(topic, count, Offset::End)?;
        let extents = starts.into_iter().zip(ends).map(|(start, end)| Some(start?..end?));
        let extents = extents.collect::<Option<_>>().ok_or_else(|| {
            Error::passing(format_args!("a partition of topic {topic:?} gave no offsets"))
        });
        extents.map(Some)
    }

    /// Each partition's start, its end, or its first offset from a time in milliseconds on.
    pub fn offsets(&self, topic: &str, count: usize, at: Offset) -> Result<Vec<Option<u64>>> {
        let failed =
            |error| self.address.failure(&format!("list the offsets of {topic:?}"), &error);
        let asked = list(topic, (0..count).map(|partition| (partition, at)));
        let found = self.consumer.offsets_for_times(asked, TIMEOUT).map_err(failed)?;
        let mut offsets = vec![None; count];
        for element in found.elements() {
            element.error().map_err(failed)?;
            if let (Offset::Offset(offset), Some(slot)) =
                (element.offset(), offsets.get_mut(element.partition() as usize))
            {
                *slot = Some(offset as u64);
            }
        }
        Ok(offsets)
    }

    pub fn missing(&self, topic: &str) -> String {
        format!("there is no topic {topic:?} at {}", self.address.brokers)
    }
}

pub(super) fn list(
    topic: &str,
    offsets: impl IntoIterator<Item = (usize, Offset)>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for (partition, offset) in offsets {
        // Only a negative offset fails, and leaves the partition with none.
        let _ = list.add_partition(topic, partition as i32).set_offset(offset);
    }
    list
}

pub(super) fn at(offset: u64) -> Offset {
    Offset::Offset(offset as i64)
}
