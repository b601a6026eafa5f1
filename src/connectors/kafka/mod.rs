//! Kafka topics as sources and sinks. See `docs/kafka.md`.

mod address;
#[cfg(feature = "avro")]
mod avro;
mod client;
mod format;
mod message;
mod probe;
mod sink;
mod source;

pub use format::Format;
pub use message::Message;
pub use sink::KafkaSink;
pub use source::{KafkaSource, OnGap, Start};
