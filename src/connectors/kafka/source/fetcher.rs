//! A consumer with a bounded queue for each partition, so that one held back holds up no other.

use std::sync::Arc;
use std::time::Duration;

use rdkafka::consumer::base_consumer::PartitionQueue;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::{Message as _, Offset};

use super::piece::{Fetched, fingerprint};
use super::places::{Place, Places};
use crate::connectors::kafka::address::Address;
use crate::connectors::kafka::client::{CONSUMER, Complaints};
use crate::connectors::kafka::probe::{at, list};
use crate::{Error, Result};

/// What all queues together hold before fetching waits. Each may overshoot by one fetch.
const QUEUED_KIB: usize = 32 << 10;
const QUEUED_RECORDS: usize = 100_000;
const FETCHED_BYTES: usize = 8 << 20;

pub(super) struct Fetcher {
    lanes: Vec<Lane>,
    consumer: Arc<BaseConsumer<Complaints>>,
}

struct Lane {
    queue: PartitionQueue<Complaints>,
    /// Whether the last thing in the queue said that the partition had no more.
    at_end: bool,
}

/// Why a fetch gave no more records.
pub(super) enum Halt {
    /// More may come.
    ForNow,
    /// The partition was at its end, just now.
    AtEnd,
    /// The end of a bounded read.
    AtBound,
    /// The offset is outside the partition.
    Lost,
    /// The record at this offset is not what was read there before.
    Differs(u64),
    Failed(KafkaError),
}

impl Fetcher {
    pub fn new(address: &Address, group: &str, places: &Places) -> Result<Self> {
        let share = |total: usize, least: usize, most: usize| {
            (total / places.partitions.len().max(1)).clamp(least, most).to_string()
        };
        let (kib, records) =
            (share(QUEUED_KIB, 64, QUEUED_KIB), share(QUEUED_RECORDS, 500, 50_000));
        let bytes = share(FETCHED_BYTES, 64 << 10, 1 << 20);
        let own = [
            ("group.id", group),
            ("queued.max.messages.kbytes", &kib),
            ("queued.min.messages", &records),
            ("max.partition.fetch.bytes", &bytes),
            // By default, a queue that was once full is left alone for a second.
            ("fetch.queue.backoff.ms", "10"),
        ];
        let consumer: Arc<BaseConsumer<_>> =
            Arc::new(address.client(&[&CONSUMER[..], &own].concat(), Complaints::default())?);
        // Split before the assignment, so that no record ever goes to the common queue.
        let lanes = (0..places.partitions.len()).map(|partition| {
            let queue = consumer.split_partition_queue(&places.topic, partition as i32);
            Some(Lane { queue: queue?, at_end: false })
        });
        let lanes =
            lanes.collect::<Option<_>>().ok_or_else(|| Error::new("a partition has no queue"))?;
        let first = |place: &Place| at(place.last.map_or(place.next, |(offset, _)| offset));
        let assignment = list(&places.topic, places.partitions.iter().map(first).enumerate());
        consumer.assign(&assignment)?;
        Ok(Self { lanes, consumer })
    }

    /// Adds the partition's next records before `bound` to `out`, until it has `room` of them.
    pub fn fetch(
        &mut self,
        partition: usize,
        place: &mut Place,
        (room, bound, whole): (usize, u64, bool),
        out: &mut Fetched,
    ) -> Halt {
        let lane = &mut self.lanes[partition];
        while out.len() < room && !out.is_full() {
            let record = match lane.queue.poll(Duration::ZERO) {
                None => break,
                Some(Ok(record)) => record,
                Some(Err(KafkaError::PartitionEOF(_))) => {
                    lane.at_end = true;
                    return Halt::AtEnd;
                }
                Some(Err(error)) => {
                    lane.at_end = false;
                    return match error.rdkafka_error_code() {
                        Some(Code::AutoOffsetReset | Code::LogTruncation) => Halt::Lost,
                        _ => Halt::Failed(error),
                    };
                }
            };
            lane.at_end = false;
            let offset = record.offset() as u64;
            if offset < place.next {
                let found = fingerprint(record.payload(), record.timestamp().to_millis());
                if out.len() > 0 || place.last != Some((offset, found)) {
                    return Halt::Differs(offset);
                }
            } else if offset >= bound {
                return Halt::AtBound;
            } else {
                out.add(&record, whole);
                place.next = offset + 1;
            }
        }
        Halt::ForNow
    }

    pub fn is_at_end(&self, partition: usize) -> bool {
        self.lanes[partition].at_end
    }

    /// Moves the places past the transaction markers that the client has passed over by itself.
    pub fn pass_markers(&self, places: &mut Places, bounds: Option<&[u64]>) {
        let Ok(positions) = self.consumer.position() else { return };
        for position in positions.elements() {
            let partition = position.partition() as usize;
            if let (Offset::Offset(offset), Some(place)) =
                (position.offset(), places.partitions.get_mut(partition))
            {
                let bound =
                    bounds.map_or(u64::MAX, |bounds| bounds.get(partition).copied().unwrap_or(0));
                place.next = place.next.max((offset as u64).min(bound));
            }
        }
    }

    /// Stops fetching a partition, whose long polls would only hold up the others.
    pub fn stop(&self, topic: &str, partition: usize) {
        let _ = self.consumer.pause(&list(topic, [(partition, Offset::Invalid)]));
    }

    /// Serves the client's own events, and says whether it has failed to connect since last asked.
    pub fn has_complaint(&self) -> Result<bool> {
        while let Some(event) = self.consumer.poll(Duration::ZERO) {
            if event.is_ok() {
                return Err(Error::new("a record came outside its partition's queue"));
            }
        }
        Ok(self.consumer.context().take().is_some())
    }
}
