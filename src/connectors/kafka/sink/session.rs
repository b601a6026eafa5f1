//! A transactional producer, from the moment it fences the one before until its first failure.

use std::sync::Mutex;
use std::time::Duration;

use rdkafka::client::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::DeliveryResult;
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext, PurgeConfig};

use super::admin::TopicSettings;
use super::batch::Record;
use super::markers;
use super::producer::{Refusal, producer};
use super::transactions::Sifting;
use crate::connectors::kafka::address::Address;
use crate::connectors::kafka::client::TIMEOUT;
use crate::connectors::marker::Marker;
use crate::runtime::environment::{Clock, has_elapsed};
use crate::runtime::shared::lock;
use crate::{Error, Result};

/// How long the brokers may acknowledge nothing before they count as away.
const PATIENCE: Duration = TIMEOUT.saturating_mul(2);

pub(super) struct Session {
    producer: BaseProducer<Failures>,
    address: Address,
    marker_topic: String,
    needs_keys: bool,
    clock: Clock,
}

#[derive(PartialEq)]
pub(super) enum Sent {
    /// All that are not known to be refused.
    All,
    /// The broker refused a batch, which dooms the transaction.
    Some,
}

/// The records that were not delivered, by number.
#[derive(Default)]
struct Failures(Mutex<Vec<(usize, KafkaError)>>);

impl ClientContext for Failures {}

impl ProducerContext for Failures {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        if let Err((error, _)) = result {
            lock(&self.0).push((number, error.clone()));
        }
    }
}

impl Session {
    pub fn begin(
        address: &Address,
        output: &TopicSettings,
        (marker_topic, transactional_id): (&str, &str),
        clock: Clock,
    ) -> Result<Self> {
        let own = [
            ("transactional.id", transactional_id),
            ("delivery.report.only.error", "true"),
            // For `marker_topic_end`.
            ("isolation.level", "read_uncommitted"),
        ];
        let producer: BaseProducer<_> = producer(address, output, &own, Failures::default())?;
        // Unless it is connected first, the client looks for its coordinator only after a pause.
        let connected = producer.client().fetch_metadata(Some(marker_topic), TIMEOUT);
        let begun = connected.and_then(|_| producer.init_transactions(PATIENCE));
        begun.map_err(|error| {
            address.failure(&format!("begin transactions as {transactional_id:?}"), &error)
        })?;
        let (address, marker_topic) = (address.clone(), marker_topic.into());
        Ok(Self { producer, address, marker_topic, needs_keys: output.needs_keys(), clock })
    }

    /// The end of all that was written there, with any open transaction.
    pub fn marker_topic_end(&self) -> Result<u64> {
        let offsets = self.producer.client().fetch_watermarks(&self.marker_topic, 0, TIMEOUT);
        let act = format!("list the offsets of {:?}", self.marker_topic);
        Ok(offsets.map_err(|error| self.address.failure(&act, &error))?.1.cast_unsigned())
    }

    /// Opens a transaction, and sends the records. Those found to be refused are noted and left out.
    pub fn send<'a>(
        &self,
        records: impl Iterator<Item = Result<Record<'a>>>,
        sifting: &mut Sifting,
    ) -> Result<Sent> {
        self.producer.begin_transaction().map_err(|error| self.failed(&error))?;
        for (number, record) in records.enumerate() {
            let record = record?;
            if sifting.cuts.contains(&number) && !self.drain_to(0)? {
                break;
            }
            if sifting.refused.contains_key(&number) {
                continue;
            }
            let refusal = match Refusal::foreseen(&record, self.needs_keys) {
                None => match self.enqueue(record.to(&self.address.topic, number))? {
                    None => continue,
                    Some(error) => Refusal::of(&error),
                },
                foreseen => foreseen,
            };
            let Some(refusal) = refusal else {
                // The client takes no more once a batch has failed, and that failure says why.
                self.drain_to(0)?;
                return self.sift(sifting);
            };
            sifting.refused.insert(number, refusal);
        }
        if self.drain_to(0)? { Ok(Sent::All) } else { self.sift(sifting) }
    }

    /// Gives the client's error if it does not take the record.
    #[inline]
    fn enqueue(&self, mut record: BaseRecord<'_, [u8], [u8], usize>) -> Result<Option<KafkaError>> {
        loop {
            let Err((error, returned)) = self.producer.send(record) else { return Ok(None) };
            let queued = self.producer.in_flight_count();
            let is_full = error.rdkafka_error_code() == Some(Code::QueueFull) && queued > 0;
            if !is_full || !self.drain_to(queued / 2)? {
                return Ok(Some(error));
            }
            record = returned;
        }
    }

    /// Waits until so few records are under way, and says whether none has failed. The client's
    /// own `flush` looks only ten times a second.
    fn drain_to(&self, most: i32) -> Result<bool> {
        let (mut before, mut moved_at) = (i32::MAX, self.clock.now());
        loop {
            self.producer.poll(Duration::ZERO);
            let (left, now) = (self.producer.in_flight_count(), self.clock.now());
            let has_failed = !lock(&self.producer.context().0).is_empty();
            if left <= most || has_failed {
                return Ok(!has_failed);
            } else if left < before {
                (before, moved_at) = (left, now);
            } else if has_elapsed(moved_at, PATIENCE, now) {
                return Err(self.failed(&KafkaError::Flush(Code::OperationTimedOut)));
            }
            self.clock.sleep(Duration::from_millis(1));
        }
    }

    /// Learns from the failed records which to leave out, or else how to narrow that down.
    fn sift(&self, sifting: &mut Sifting) -> Result<Sent> {
        self.purge();
        let failures = std::mem::take(&mut *lock(&self.producer.context().0));
        let refusals =
            failures.iter().filter_map(|(number, error)| Some((*number, Refusal::of(error)?)));
        let mut suspects = Vec::from_iter(refusals);
        if suspects.is_empty() {
            let first = failures.into_iter().next().map(|(_, error)| error);
            let fatal = self.producer.client().fatal_error().map(|(code, _)| code);
            return Err(
                self.failed(&first.unwrap_or(KafkaError::Global(fatal.unwrap_or(Code::State))))
            );
        }
        // The client may give all records of a batch the error of the one at fault, so only a record
        // that fails alone is known to be refused.
        suspects.sort_unstable_by_key(|(number, _)| *number);
        if suspects.len() == 1 {
            sifting.refused.extend(suspects);
        } else {
            let cuts = suspects.iter().step_by(suspects.len().div_ceil(16));
            sifting.cuts.extend(cuts.map(|(number, _)| *number));
        }
        Ok(Sent::Some)
    }

    /// Adds the marker to the open transaction, and commits it.
    pub fn commit(&self, marker: Marker) -> Result<()> {
        let value = serde_json::to_vec(&marker)?;
        let record = Record { key: Some(markers::KEY), value: Some(&value), ..Record::default() };
        let mut error = self.enqueue(record.to(&self.marker_topic, 0).partition(0))?;
        if error.is_none() && !self.drain_to(0)? {
            error = lock(&self.producer.context().0).pop().map(|(_, error)| error);
        }
        let act = format!("write the marker to topic {:?}", self.marker_topic);
        error.map_or(Ok(()), |error| Err(self.address.failure(&act, &error)))?;
        self.producer.commit_transaction(PATIENCE).map_err(|error| self.failed(&error))
    }

    /// Frees the topic's readers now. If it fails, the next session or the timeout does so.
    pub fn abort(self) {
        self.purge();
        let _ = self.producer.abort_transaction(TIMEOUT);
    }

    fn purge(&self) {
        self.producer.purge(PurgeConfig::default().queue());
        let _ = self.producer.flush(TIMEOUT);
    }

    fn failed(&self, error: &KafkaError) -> Error {
        self.address.failure(&format!("write to topic {:?}", self.address.topic), error)
    }
}
