//! A broker as any other client sees it. Nothing here goes through Forebay.

use std::time::Duration;

use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::config::FromClientConfig;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::OwnedMessage;
use rdkafka::producer::{BaseRecord, DefaultProducerContext, Producer, ThreadedProducer};
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};

pub use crate::harness::eventually;
use crate::harness::service;

pub const PATIENCE: Duration = Duration::from_secs(90);

pub type Sender = ThreadedProducer<DefaultProducerContext>;

fn wait<F: Future>(request: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(request)
}

pub struct Topic {
    pub broker: String,
    pub name: String,
}

impl Topic {
    /// A new topic on the shared broker.
    pub fn new(partitions: i32) -> Option<Self> {
        Some(Self::on(&service("kafka")?, partitions, &[]))
    }

    pub fn on(broker: &str, partitions: i32, settings: &[(&str, &str)]) -> Self {
        let topic = Self { broker: broker.into(), name: format!("test-{:x}", fastrand::u64(..)) };
        topic.create(partitions, settings);
        topic
    }

    pub fn named(&self, name: String) -> Self {
        Self { broker: self.broker.clone(), name }
    }

    pub fn markers(&self) -> Self {
        self.named(format!("forebay-marker-{}", self.name))
    }

    pub fn url(&self, query: &str) -> String {
        format!("kafka://{}/{}?{query}", self.broker, self.name)
    }

    pub fn client<C: FromClientConfig>(&self, settings: &[(&str, &str)]) -> C {
        let mut config = ClientConfig::new();
        for (name, value) in [("bootstrap.servers", &*self.broker)].iter().chain(settings) {
            config.set(*name, *value);
        }
        config.create().unwrap()
    }

    fn admin(&self) -> AdminClient<DefaultClientContext> {
        self.client(&[])
    }

    pub fn create(&self, partitions: i32, settings: &[(&str, &str)]) {
        let mut new = NewTopic::new(&self.name, partitions, TopicReplication::Fixed(1));
        new.config.extend(settings);
        wait(self.admin().create_topics([&new], &AdminOptions::new())).unwrap().remove(0).unwrap();
        self.wait_for_partitions(partitions);
    }

    fn wait_for_partitions(&self, count: i32) {
        let client: BaseConsumer = self.client(&[]);
        eventually(|| {
            self.partitions(&client) == count
                && (0..count)
                    .all(|each| client.fetch_watermarks(&self.name, each, PATIENCE).is_ok())
        });
    }

    fn partitions(&self, client: &BaseConsumer) -> i32 {
        let metadata = client.fetch_metadata(Some(&self.name), PATIENCE).unwrap();
        metadata.topics()[0].partitions().len() as i32
    }

    pub fn delete(&self) {
        wait(self.admin().delete_topics(&[&self.name], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
        self.wait_for_partitions(0);
    }

    pub fn grow_to(&self, count: i32) {
        let more = NewPartitions::new(&self.name, count as usize);
        wait(self.admin().create_partitions([&more], &AdminOptions::new()))
            .unwrap()
            .remove(0)
            .unwrap();
        self.wait_for_partitions(count);
    }

    /// Moves the partition's start, as retention does.
    pub fn delete_before(&self, partition: i32, offset: i64) {
        let list = self.list([(partition, Offset::Offset(offset))]);
        wait(self.admin().delete_records(&list, &AdminOptions::new())).unwrap();
    }

    fn list(&self, offsets: impl IntoIterator<Item = (i32, Offset)>) -> TopicPartitionList {
        let mut list = TopicPartitionList::new();
        for (partition, offset) in offsets {
            list.add_partition_offset(&self.name, partition, offset).unwrap();
        }
        list
    }

    pub fn record(&self, partition: i32) -> BaseRecord<'_, [u8], [u8]> {
        BaseRecord::to(&self.name).partition(partition)
    }

    pub fn sender(&self) -> Sender {
        self.client(&[("enable.idempotence", "true")])
    }

    pub fn send_all<'a>(&self, records: impl IntoIterator<Item = BaseRecord<'a, [u8], [u8]>>) {
        let sender: Sender = self.client(&[]);
        records.into_iter().for_each(|record| sender.send(record).unwrap());
        sender.flush(PATIENCE).unwrap();
    }

    pub fn add(&self, partition: i32, values: &[impl AsRef<str>]) {
        self.send_all(
            values.iter().map(|value| self.record(partition).payload(value.as_ref().as_bytes())),
        );
    }

    /// A transaction that has sent these values, and is still open.
    pub fn begin(&self, id: &str, partition: i32, values: &[&str]) -> Sender {
        let sender: Sender = self.client(&[("transactional.id", id)]);
        sender.init_transactions(PATIENCE).unwrap();
        sender.begin_transaction().unwrap();
        for value in values {
            sender.send(self.record(partition).payload(value.as_bytes())).unwrap();
        }
        sender.flush(PATIENCE).unwrap();
        sender
    }

    /// A function that tells whether partition 0 has a transaction open.
    pub fn watch_transactions(&self) -> impl Fn() -> bool {
        let [committed, all] = ["read_committed", "read_uncommitted"]
            .map(|level| self.client::<BaseConsumer>(&[("isolation.level", level)]));
        let end =
            |client: &BaseConsumer| client.fetch_watermarks(&self.name, 0, PATIENCE).unwrap().1;
        move || end(&all) > end(&committed)
    }

    /// All that a read-committed consumer sees once no transaction is ending, partition by partition.
    pub fn read(&self) -> Vec<OwnedMessage> {
        let consumer: BaseConsumer = self.client(&[
            ("group.id", "reader"),
            ("enable.auto.commit", "false"),
            ("enable.partition.eof", "true"),
            ("fetch.wait.max.ms", "10"),
            ("fetch.queue.backoff.ms", "10"),
            ("isolation.level", "read_committed"),
        ]);
        let all: BaseConsumer = self.client(&[("isolation.level", "read_uncommitted")]);
        let count = self.partitions(&consumer);
        for partition in 0..count {
            let end = |client: &BaseConsumer| {
                client.fetch_watermarks(&self.name, partition, PATIENCE).ok()
            };
            eventually(|| {
                end(&all).zip(end(&consumer)).is_some_and(|(all, stable)| stable.1 >= all.1)
            });
        }
        consumer.assign(&self.list((0..count).map(|each| (each, Offset::Beginning)))).unwrap();
        let (mut records, mut ended) = (Vec::new(), std::collections::BTreeSet::new());
        while ended.len() < count as usize {
            match consumer.poll(PATIENCE).unwrap() {
                Err(KafkaError::PartitionEOF(partition)) => drop(ended.insert(partition)),
                record => records.push(record.unwrap().detach()),
            }
        }
        records.sort_by_key(|record| (record.partition(), record.offset()));
        records
    }

    pub fn values(&self) -> Vec<String> {
        self.read()
            .iter()
            .map(|record| String::from_utf8(record.payload().unwrap().into()).unwrap())
            .collect()
    }

    pub fn group_offset(&self, group: &str, partition: i32) -> Option<i64> {
        let consumer: BaseConsumer = self.client(&[("group.id", group)]);
        let offsets =
            consumer.committed_offsets(self.list([(partition, Offset::Invalid)]), PATIENCE);
        offsets.unwrap().elements()[0].offset().to_raw().filter(|offset| *offset >= 0)
    }
}
