//! Reads topics' settings, and creates the marker's topic.

use std::collections::HashMap;

use rdkafka::admin::{AdminClient, AdminOptions, NewTopic, ResourceSpecifier, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use crate::connectors::kafka::address::Address;
use crate::connectors::kafka::client::TIMEOUT;
use crate::connectors::kafka::probe::Probe;
use crate::{Error, Result};

pub(super) struct Admin {
    address: Address,
    client: AdminClient<DefaultClientContext>,
}

/// A topic's settings. It is empty if the user may not read them.
#[derive(Default)]
pub(super) struct TopicSettings(HashMap<String, String>);

impl TopicSettings {
    pub fn largest_batch(&self) -> Option<usize> {
        self.0.get("max.message.bytes")?.parse().ok()
    }

    pub fn needs_keys(&self) -> bool {
        self.0.get("cleanup.policy").is_some_and(|policy| policy.contains("compact"))
    }

    /// Whether a key's last record may be deleted.
    pub fn forgets(&self) -> bool {
        let is_limited = |name: &str| self.0.get(name).is_some_and(|limit| !limit.starts_with('-'));
        self.0.get("cleanup.policy").is_some_and(|policy| policy.contains("delete"))
            && (is_limited("retention.ms") || is_limited("retention.bytes"))
    }
}

impl Admin {
    pub fn new(address: &Address) -> Result<Self> {
        Ok(Self { address: address.clone(), client: address.client(&[], DefaultClientContext)? })
    }

    pub fn settings(&self, topic: &str) -> Result<TopicSettings> {
        let described =
            wait(self.client.describe_configs(&[ResourceSpecifier::Topic(topic)], &options()))?;
        let act = format!("read the settings of topic {topic:?}");
        let resources = described.map_err(|error| self.address.failure(&act, &error))?;
        let entries = resources.into_iter().flatten().flat_map(|resource| resource.entries);
        Ok(TopicSettings(entries.filter_map(|entry| Some((entry.name, entry.value?))).collect()))
    }

    /// Creates a topic that keeps its last record for good, with as many replicas as the output has.
    pub fn create_compacted(&self, topic: &str, probe: &Probe) -> Result<()> {
        let failed = |error| self.address.failure(&format!("create topic {topic:?}"), &error);
        let output =
            probe.consumer.fetch_metadata(Some(&self.address.topic), TIMEOUT).map_err(failed)?;
        let partitions = output.topics().iter().flat_map(|topic| topic.partitions());
        let replicas = partitions.map(|partition| partition.replicas().len() as i32).min();
        let new = NewTopic::new(topic, 1, TopicReplication::Fixed(replicas.unwrap_or(-1)))
            .set("cleanup.policy", "compact")
            // Only a closed segment is compacted.
            .set("segment.ms", "86400000");
        match wait(self.client.create_topics([&new], &options()))?.map_err(failed)?.pop() {
            Some(Ok(_) | Err((_, Code::TopicAlreadyExists))) => Ok(()),
            Some(Err((_, code))) => Err(failed(KafkaError::Global(code))),
            None => {
                Err(Error::passing(format_args!("the creation of topic {topic:?} got no answer")))
            }
        }
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(2 * TIMEOUT)).operation_timeout(Some(TIMEOUT))
}

fn wait<F: Future>(request: F) -> Result<F::Output> {
    Ok(tokio::runtime::Builder::new_current_thread().build()?.block_on(request))
}

/// The offsets that the output's topic holds, by partition. It must exist.
pub(super) fn output_extents(probe: &mut Probe) -> Result<Vec<std::ops::Range<u64>>> {
    let topic = probe.address.topic.clone();
    probe.extents(&topic)?.ok_or_else(|| {
        Error::output(format_args!("{}. Create it, or mend the URL", probe.missing(&topic)))
    })
}
