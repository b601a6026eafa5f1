//! At least once: workers send their records at once, and a commit waits until they are acknowledged.
//! Those that failed go into the commit, and are sent again or refused when it is published.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use rdkafka::client::ClientContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};
use rdkafka::message::DeliveryResult;
use rdkafka::producer::{ProducerContext, ThreadedProducer};

use super::admin::{Admin, output_extents};
use super::batch::{Batch, Record, refuse};
use super::producer::{Refusal, producer};
use crate::connectors::kafka::address::Address;
use crate::connectors::kafka::client::TIMEOUT;
use crate::connectors::kafka::probe::Probe;
use crate::runtime::environment::has_elapsed;
use crate::runtime::shared::lock;
use crate::{Error, ErrorKind, PartId, Result, SinkContext};

/// One producer for all workers. It tries again for ever, and keeps each partition's order.
pub(super) struct Direct {
    producer: ThreadedProducer<Receipts>,
    address: Address,
    needs_keys: bool,
}

/// The records that failed, of those that one worker has sent. Each record under way holds a reference to it.
#[derive(Default)]
struct Ticket(Mutex<(Batch, Vec<KafkaError>)>);

struct Receipts;

impl ClientContext for Receipts {}

impl ProducerContext for Receipts {
    /// With the record's timestamp, which the client does not give back.
    type DeliveryOpaque = Box<(Arc<Ticket>, Option<i64>)>;

    fn delivery(&self, result: &DeliveryResult<'_>, tag: Self::DeliveryOpaque) {
        if let Err((error, record)) = result {
            let (ticket, millis) = *tag;
            let (records, errors) = &mut *lock(&ticket.0);
            records.push(&Record::returned(record, millis));
            errors.push(error.clone());
        }
    }
}

impl Direct {
    pub fn shared(address: &Address, context: &SinkContext) -> Result<Arc<Self>> {
        context.shared.for_step(context.step, || {
            output_extents(&mut Probe::new(address, "forebay")?)?;
            let topic = Admin::new(address)?.settings(&address.topic)?;
            let producer = producer(address, &topic, &[("message.timeout.ms", "0")], Receipts)?;
            Ok(Self { producer, address: address.clone(), needs_keys: topic.needs_keys() })
        })
    }

    pub fn outlet(self: &Arc<Self>, context: &SinkContext) -> Outlet {
        Outlet { direct: self.clone(), context: context.clone(), ticket: Arc::default() }
    }

    fn failed(&self, error: &KafkaError) -> Error {
        self.address.failure(&format!("write to topic {:?}", self.address.topic), error)
    }
}

/// One worker's way to the producer.
pub(super) struct Outlet {
    direct: Arc<Direct>,
    context: SinkContext,
    ticket: Arc<Ticket>,
}

impl Outlet {
    pub fn send(&self, record: &Record<'_>) -> Result<()> {
        let direct = &*self.direct;
        if let Some(refusal) = Refusal::foreseen(record, direct.needs_keys) {
            return Err(Error::refused(refusal.cause()));
        }
        let attempt = || {
            let tag = Box::new((self.ticket.clone(), record.millis));
            let sent = direct.producer.send(record.to(&direct.address.topic, tag));
            match sent.map_err(|(error, _)| error) {
                Err(error) if error.rdkafka_error_code() == Some(Code::QueueFull) => None,
                sent => Some(sent),
            }
        };
        let sent = attempt().map_or_else(|| self.wait_for(attempt), Ok)?;
        sent.map_err(|error| match Refusal::of(&error) {
            Some(refusal) => Error::refused(refusal.cause()),
            None => Error::output(direct.failed(&error)),
        })
    }

    fn wait_for<T>(&self, attempt: impl Fn() -> Option<T>) -> Result<T> {
        let (shared, clock) = (&self.context.shared, &self.context.shared.environment.clock);
        shared.patiently(&self.context.place(), || {
            let began = clock.now();
            while !has_elapsed(began, TIMEOUT, clock.now()) {
                match attempt() {
                    Some(done) => return Ok(done),
                    None => clock.sleep(Duration::from_millis(1)),
                }
            }
            Err(self.direct.failed(&KafkaError::Flush(Code::OperationTimedOut)))
        })
    }

    /// Waits for every record. Gives those that the broker refused, alone or with their batch.
    pub fn settle(&self) -> Result<(Batch, Option<Refusal>)> {
        self.wait_for(|| (Arc::strong_count(&self.ticket) == 1).then_some(()))?;
        let (records, errors) = std::mem::take(&mut *lock(&self.ticket.0));
        let is_refusal = |error: &KafkaError| {
            Refusal::of(error).is_some()
                || error.rdkafka_error_code() == Some(Code::InvalidDifferentRecord)
        };
        match errors.iter().find(|error| !is_refusal(error)) {
            Some(error) => Err(Error::output(self.direct.failed(error))),
            None => Ok((records, errors.iter().find_map(Refusal::of))),
        }
    }

    pub fn publish(&self, id: PartId, part: &Batch) -> Result<()> {
        let (mut refused, mut causes) = (Batch::default(), Vec::new());
        self.sift(&part.records().collect::<Result<Vec<_>>>()?, &mut |record, cause| {
            refused.push(record);
            causes.push(cause);
        })?;
        let records = refused.records().collect::<Result<Vec<_>>>()?;
        refuse(&self.context, id, records.into_iter().zip(causes.iter().map(String::as_str)))
    }

    /// Sends the records, and halves any lot that fails, down to those that are to blame.
    fn sift(
        &self,
        records: &[Record<'_>],
        refused: &mut dyn FnMut(&Record<'_>, String),
    ) -> Result<()> {
        for record in records {
            match self.send(record) {
                Err(error) if error.kind() == ErrorKind::Refused => {
                    refused(record, error.to_string())
                }
                sent => sent?,
            }
        }
        let (failed, refusal) = self.settle()?;
        let failed = failed.records().collect::<Result<Vec<_>>>()?;
        match (records, &failed[..]) {
            (_, []) => {}
            ([record], _) => refused(record, refusal.unwrap_or(Refusal::Invalid).cause().into()),
            _ => {
                for half in failed.chunks(failed.len().div_ceil(2)) {
                    self.sift(half, refused)?;
                }
            }
        }
        Ok(())
    }
}
