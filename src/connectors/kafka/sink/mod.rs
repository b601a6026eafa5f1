//! A topic as a sink: what the user states about it, and which way its records take.

mod admin;
mod batch;
mod direct;
mod key_field;
mod markers;
mod producer;
mod session;
mod transactions;
mod writer;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use self::batch::Batch;
use self::direct::Direct;
use self::transactions::Transactions;
use self::writer::{KafkaWriter, Key, Shape};
use super::address::{Address, Stated, check_topic};
use super::{Format, Message};
use crate::runtime::shared::lock;
use crate::{Data, Error, Guarantee, Job, PartId, Result, Sink, SinkContext};

/// What all of a job's Kafka sinks share is kept under this number, which no step has.
const ALL_SINKS: u32 = u32::from_be_bytes(*b"kafk");

/// Writes to a topic, so that a read-committed consumer sees each result once. The records' values
/// are `T`s, and it takes `E`s.
#[must_use]
pub struct KafkaSink<T, E = T> {
    stated: Stated,
    format: Option<Format<T>>,
    key: Key<T>,
    guarantee: Guarantee,
    shape: Shape<T, E>,
    way: Option<Way>,
}

enum Way {
    Transactions(Box<Transactions>),
    Direct(Arc<Direct>, SinkContext),
}

/// A sink with the URL's options applied.
struct Settled<T> {
    address: Address,
    format: Format<T>,
    marker_topic: String,
    transactional_id: String,
}

impl<T: Data> KafkaSink<T> {
    /// The topic at `kafka://host:port/topic`. The URL's settings override those made here.
    pub fn new(url: impl Into<String>) -> Self {
        Self::at(Some(url.into()))
    }

    /// The topic that `--output` names.
    pub fn from_output(job: &Job) -> Self {
        Self::at(job.shared.settings.output_url.clone())
    }

    fn at(url: Option<String>) -> Self {
        let (stated, shape) = (Stated { url, ..Stated::default() }, Shape::Value(|value| value));
        let guarantee = Guarantee::ExactlyOnce;
        Self { stated, format: None, key: Key::None, guarantee, shape, way: None }
    }

    /// Takes whole records: keys, headers, timestamps and tombstones too.
    pub fn messages(self) -> KafkaSink<T, Message<T>> {
        let Self { stated, format, key, guarantee, way, .. } = self;
        KafkaSink { stated, format, key, guarantee, shape: Shape::Message(|message| message), way }
    }
}

impl<T: Data, E> KafkaSink<T, E> {
    /// The format of the values.
    pub fn format(self, format: Format<T>) -> Self {
        Self { format: Some(format), ..self }
    }

    /// The key of each record that has none. Records with the same key go to the same partition.
    pub fn key<K: AsRef<[u8]>>(self, key_of: impl Fn(&T) -> K + Send + Sync + 'static) -> Self {
        let write =
            move |value: &T, out: &mut Vec<u8>| out.extend_from_slice(key_of(value).as_ref());
        Self { key: Key::Function(Arc::new(write)), ..self }
    }

    /// Sends each record at once, with no transaction. After a crash, those since the last commit
    /// are sent again.
    pub fn at_least_once(self) -> Self {
        Self { guarantee: Guarantee::AtLeastOnce, ..self }
    }

    /// Any setting that a URL can have, such as `compression.type` or `sasl.password`.
    pub fn setting(mut self, name: &str, value: impl Into<String>) -> Self {
        self.stated.settings.push((name.into(), value.into()));
        self
    }

    fn settle(&mut self, context: &SinkContext) -> Result<Settled<T>> {
        let mut address = self.stated.parse()?;
        address.topic = address.topic.replace("{step}", &context.name);
        let for_step = |name: String| name.replace("{step}", &context.name);
        let marker_topic = address.take("marker-topic").map(for_step);
        let marker_topic =
            marker_topic.unwrap_or_else(|| format!("forebay-marker-{}", address.topic));
        check_topic(&address.topic)?;
        check_topic(&marker_topic).map_err(|error| error.at("marker-topic"))?;
        if marker_topic == address.topic {
            return Err(Error::usage("marker-topic must differ from the topic of the output"));
        }
        let transactional_id = address.take("transactional.id").map(for_step);
        let transactional_id = transactional_id.unwrap_or_else(|| marker_topic.clone());
        let guarantees =
            [("exactly-once", Guarantee::ExactlyOnce), ("at-least-once", Guarantee::AtLeastOnce)];
        self.guarantee = address.choose("guarantee", &guarantees)?.unwrap_or(self.guarantee);
        if let Some(field) = address.take("key") {
            self.key = Key::Field(field.into());
        }
        let format = Format::choose(&mut address, self.format.clone())?;
        Ok(Settled { address, format, marker_topic, transactional_id })
    }

    fn way(&mut self) -> Result<&mut Way> {
        self.way.as_mut().ok_or_else(|| Error::usage("the topic was not checked"))
    }
}

impl<T> Settled<T> {
    /// Two steps with one marker would take each other's parts for their own, and two with one
    /// transactional id would fence each other.
    fn reserve_names(&self, context: &SinkContext) -> Result<()> {
        type Users = Mutex<BTreeMap<(String, &'static str, String), String>>;
        let users = context.shared.for_step(ALL_SINKS, || Ok(Users::default()))?;
        let names =
            [("marker-topic", &self.marker_topic), ("transactional.id", &self.transactional_id)];
        for (setting, name) in names {
            let place = (self.address.brokers.clone(), setting, name.clone());
            let other = lock(&users).insert(place, context.name.clone());
            if let Some(other) = other.filter(|other| *other != context.name) {
                return Err(Error::usage(format_args!(
                    "it has the same {setting} as step {other:?}, {name:?}. Give each step a topic of \
                     its own, as in kafka://host:port/out-{{step}}, or put {{step}} in {setting}"
                )));
            }
        }
        Ok(())
    }
}

impl<T: Data, E: Data> Sink<E> for KafkaSink<T, E> {
    type Writer = KafkaWriter<T, E>;
    const KEEPS_ORDER: bool = true;

    fn guarantee(&self) -> Guarantee {
        self.guarantee
    }

    fn writer(&mut self, context: &SinkContext) -> Result<Self::Writer> {
        let Settled { address, format, .. } = self.settle(context)?;
        let direct = match self.guarantee {
            Guarantee::ExactlyOnce => None,
            Guarantee::AtLeastOnce => Some(Direct::shared(&address, context)?.outlet(context)),
        };
        Ok(KafkaWriter::new(format, self.key.clone(), self.shape, direct))
    }

    fn check(&mut self, context: &SinkContext) -> Result<()> {
        let settled = self.settle(context)?;
        self.way = Some(match self.guarantee {
            Guarantee::AtLeastOnce => {
                Way::Direct(Direct::shared(&settled.address, context)?, context.clone())
            }
            Guarantee::ExactlyOnce => {
                settled.reserve_names(context)?;
                let Settled { address, marker_topic, transactional_id, .. } = settled;
                let checked =
                    Transactions::check(address, marker_topic, transactional_id, context)?;
                Way::Transactions(Box::new(checked))
            }
        });
        Ok(())
    }

    fn open(&mut self, _: &SinkContext) -> Result<()> {
        match self.way()? {
            Way::Transactions(transactions) => transactions.claim(),
            Way::Direct(..) => Ok(()),
        }
    }

    fn publish(&mut self, id: PartId, part: Batch) -> Result<()> {
        match self.way()? {
            Way::Transactions(transactions) => transactions.hold(id, part),
            Way::Direct(direct, context) => direct.outlet(context).publish(id, &part),
        }
    }

    fn flush(&mut self) -> Result<()> {
        match self.way()? {
            Way::Transactions(transactions) => transactions.flush(),
            Way::Direct(..) => Ok(()),
        }
    }
}
