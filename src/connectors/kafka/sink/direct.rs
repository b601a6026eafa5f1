//! At least once: workers send their records at once, and a commit waits until they are acknowledged.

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
use crate::{Error, PartId, Result, SinkContext, SyncTask};

/// One producer for all workers. It tries again for ever, and keeps each partition's order.
pub(super) struct Direct {
    producer: ThreadedProducer<Receipts>,
    address: Address,
    needs_keys: bool,
}

/// The records that failed, of one worker's epoch. Each record under way holds a reference to it.
#[derive(Default)]
struct Ticket(Mutex<(Batch, Vec<KafkaError>)>);

struct Receipts;

impl ClientContext for Receipts {}

impl ProducerContext for Receipts {
    type DeliveryOpaque = Arc<Ticket>;

    fn delivery(&self, result: &DeliveryResult<'_>, ticket: Arc<Ticket>) {
        if let Err((error, record)) = result {
            let (records, errors) = &mut *lock(&ticket.0);
            records.push(&Record::returned(record));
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
        Outlet {
            direct: self.clone(),
            context: context.clone(),
            ticket: Arc::default(),
            has_sent: false,
        }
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
    has_sent: bool,
}

impl Outlet {
    pub fn has_sent(&self) -> bool {
        self.has_sent
    }

    pub fn send(&mut self, record: &Record<'_>) -> Result<()> {
        let direct = &*self.direct;
        if let Some(refusal) = Refusal::foreseen(record, direct.needs_keys) {
            return Err(Error::refused(refusal.cause()));
        }
        let attempt = || {
            let sent = direct.producer.send(record.to(&direct.address.topic, self.ticket.clone()));
            match sent.map_err(|(error, _)| error) {
                Err(error) if error.rdkafka_error_code() == Some(Code::QueueFull) => None,
                sent => Some(sent),
            }
        };
        let sent = attempt().map_or_else(|| self.wait_for(attempt), Ok)?;
        self.has_sent = true;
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

    pub fn take_sync(&mut self) -> SyncTask {
        let next = self.direct.outlet(&self.context);
        let sealed = std::mem::replace(self, next);
        let epoch = lock(&self.context.shared.draft).epoch;
        let id = PartId { epoch, number: self.context.worker as u64 };
        Box::new(move || sealed.settle(id))
    }

    /// Sends a part that was sealed for a transaction.
    pub fn publish(mut self, id: PartId, part: &Batch) -> Result<()> {
        for record in part.records() {
            let record = record?;
            let refused = match Refusal::foreseen(&record, self.direct.needs_keys) {
                Some(_) => Code::InvalidRecord,
                None => match self.send(&record) {
                    Err(error) if error.kind() == crate::ErrorKind::Refused => {
                        Code::MessageSizeTooLarge
                    }
                    sent => {
                        sent?;
                        continue;
                    }
                },
            };
            let (records, errors) = &mut *lock(&self.ticket.0);
            records.push(&record);
            errors.push(KafkaError::MessageProduction(refused));
        }
        self.settle(id)
    }

    /// Waits for every record, and fails unless each was delivered or is set aside.
    fn settle(self, id: PartId) -> Result<()> {
        self.wait_for(|| (Arc::strong_count(&self.ticket) == 1).then_some(()))?;
        let (records, errors) = &*lock(&self.ticket.0);
        let mut refused = Vec::new();
        for (record, error) in records.records().zip(errors) {
            let cause = match Refusal::of(error) {
                Some(refusal) => refusal.cause(),
                None if error.rdkafka_error_code() == Some(Code::InvalidDifferentRecord) => {
                    "the broker refused another record of its batch"
                }
                None => {
                    return Err(Error::output(self.direct.failed(error)).at(self.context.place()));
                }
            };
            refused.push((record?, cause));
        }
        refuse(&self.context, id, refused)
    }
}
