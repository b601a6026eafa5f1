//! The one event type of a pipeline: a row of some stream.

use std::sync::OnceLock;

use bytes::Bytes;
use forebay::{Error, Result, Time, Value};
use serde::de::Error as _;
use serde::ser::{Error as _, SerializeStruct};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::reading::{Record, expected};
use super::schema::Schema;

#[derive(Debug)]
pub struct Stream {
    pub name: String,
    /// What its messages are stored and sent under. Many sources' streams may share a name.
    pub unique_name: String,
    /// Its place among the pipeline's streams, and what a companion knows it by.
    pub number: usize,
    pub schema: Schema,
    pub column_names: Vec<&'static str>,
}

#[derive(Clone)]
pub struct Message {
    pub stream: &'static Stream,
    /// The time that a handler sees. In Flow it may be behind the watermark, which the engine's
    /// own time of an event never is.
    pub time: Time,
    pub row: Bytes,
}

static STREAMS: OnceLock<Vec<&'static Stream>> = OnceLock::new();

/// Names the streams of messages that were stored, or that come from another process.
pub fn register(streams: Vec<&'static Stream>) {
    STREAMS.get_or_init(|| streams);
}

/// By names, so that a message that waits in a commit outlives a change to the spec.
impl Serialize for Message {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Only the measure of heap is not human-readable.
        if !serializer.is_human_readable() {
            return serializer.serialize_bytes(&self.row);
        }
        let row = self.stream.schema.record(&self.row).map_err(S::Error::custom)?;
        let mut message = serializer.serialize_struct("Message", 3)?;
        message.serialize_field("stream", &self.stream.unique_name)?;
        message.serialize_field("time", &self.time)?;
        message.serialize_field("row", &row)?;
        message.end()
    }
}

impl<'de> Deserialize<'de> for Message {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        match expected() {
            Some(stream) => from.deserialize_struct("Record", &stream.column_names, Record(stream)),
            None => from_stored(&Value::deserialize(from)?).map_err(D::Error::custom),
        }
    }
}

fn field<'a>(record: &'a Value, name: &str) -> &'a Value {
    let entries = if let Value::Map(entries) = record { &entries[..] } else { &[] };
    let found = entries.iter().find(|(key, _)| matches!(key, Value::Text(key) if key == name));
    found.map_or(&Value::Null, |(_, value)| value)
}

fn from_stored(stored: &Value) -> Result<Message> {
    let (Value::Text(name), Value::Time(time)) = (field(stored, "stream"), field(stored, "time"))
    else {
        return Err(Error::new("it is not a message"));
    };
    let stream = STREAMS.get().into_iter().flatten().find(|stream| stream.unique_name == *name);
    let stream = stream.ok_or_else(|| {
        Error::new(format_args!("a message of the stream {name:?} waits, and the spec lacks that"))
    })?;
    let row = field(stored, "row");
    let cells = stream.schema.0.iter().map(|column| column.cell(field(row, column.name)));
    Ok(Message { stream, time: *time, row: stream.schema.row(cells)? })
}
