//! Makes librdkafka's clients, and tells the failures that pass from those that do not.

use std::sync::Mutex;
use std::time::Duration;

use rdkafka::ClientConfig;
use rdkafka::client::ClientContext;
use rdkafka::config::FromClientConfigAndContext;
use rdkafka::consumer::ConsumerContext;
use rdkafka::error::{KafkaError, RDKafkaErrorCode as Code};

use super::address::Address;
use crate::Error;
use crate::runtime::shared::lock;

/// How long a request may take before the broker counts as away.
pub(super) const TIMEOUT: Duration = Duration::from_secs(5);

const EVERY_CLIENT: [(&str, &str); 4] = [
    ("client.id", "forebay"),
    ("allow.auto.create.topics", "false"),
    ("reconnect.backoff.max.ms", "2000"),
    // An idle connection that the broker closes is no failure.
    ("log.connection.close", "false"),
];

pub(super) const CONSUMER: [(&str, &str); 7] = [
    ("enable.auto.commit", "false"),
    ("enable.auto.offset.store", "false"),
    ("auto.offset.reset", "error"),
    ("isolation.level", "read_committed"),
    ("enable.partition.eof", "true"),
    // A fetch that waits on empty partitions holds up all others of its broker.
    ("fetch.wait.max.ms", "50"),
    // No group is joined, but an offset commit waits this long for a coordinator.
    ("session.timeout.ms", "6000"),
];

impl Address {
    /// A client with these defaults, which the user's settings override.
    pub fn client<C: ClientContext, T: FromClientConfigAndContext<C>>(
        &self,
        defaults: &[(&str, &str)],
        context: C,
    ) -> crate::Result<T> {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", &self.brokers);
        let own = self.settings.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        for (name, value) in EVERY_CLIENT.iter().chain(defaults).copied().chain(own) {
            config.set(name, value);
        }
        config.create_with_context(context).map_err(|error| {
            Error::usage(self.scrub(&match error {
                // Its own text would show the value.
                KafkaError::ClientConfig(_, cause, name, _) => {
                    format!("the setting {name}: {cause}")
                }
                KafkaError::Nul(_) => "a setting holds a NUL character".into(),
                other => other.to_string(),
            }))
        })
    }

    /// What to make of a failure to `act`. Any that is not known to last is tried again.
    pub fn failure(&self, act: &str, error: &KafkaError) -> Error {
        let cause = match (error, error.rdkafka_error_code()) {
            (KafkaError::Transaction(error), _) => error.string(),
            (_, Some(code)) => code.to_string(),
            (other, None) => other.to_string(),
        };
        let message = self.scrub(&format!("cannot {act} at {}: {cause}", self.brokers));
        match error.rdkafka_error_code() {
            Some(
                Code::TopicAuthorizationFailed
                | Code::ClusterAuthorizationFailed
                | Code::TransactionalIdAuthorizationFailed,
            ) => Error::new(format_args!("{message}. Grant the access that docs/kafka.md lists")),
            Some(
                Code::BadCompression
                | Code::BadMessage
                | Code::InvalidConfig
                | Code::InvalidReplicationFactor
                | Code::InvalidTopic
                | Code::InvalidTransactionTimeout
                | Code::NotImplemented
                | Code::PolicyViolation
                | Code::UnsupportedCompressionType
                | Code::UnsupportedFeature
                | Code::UnsupportedForMessageFormat
                | Code::UnsupportedVersion,
            ) => Error::new(message),
            _ => Error::passing(message),
        }
    }
}

/// Keeps why a client last failed to connect. A request itself only ever says that it timed out.
#[derive(Default)]
pub(super) struct Complaints(Mutex<Option<Complaint>>);

pub(super) struct Complaint {
    pub reason: String,
    /// Whether the broker answered, and it or the client refused the other's credentials.
    pub denied: bool,
}

impl Complaints {
    pub fn take(&self) -> Option<Complaint> {
        lock(&self.0).take()
    }
}

impl ClientContext for Complaints {
    fn error(&self, error: KafkaError, reason: &str) {
        // A connection that breaks during the handshake comes under the same codes.
        let denied = match error.rdkafka_error_code() {
            Some(Code::Authentication) => !reason.contains("Local: "),
            Some(Code::SSL) => reason.contains("certificate"),
            Some(Code::BrokerTransportFailure | Code::Resolve) => false,
            _ => return,
        };
        let mut last = lock(&self.0);
        if denied || last.as_ref().is_none_or(|last| !last.denied) {
            *last = Some(Complaint { reason: reason.into(), denied });
        }
    }
}

impl ConsumerContext for Complaints {}
