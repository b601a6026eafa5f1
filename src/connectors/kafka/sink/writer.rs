//! Turns one worker's events into records.

use std::sync::Arc;

use super::batch::{Batch, Record};
use super::direct::Outlet;
use super::key_field::write_field;
use crate::connectors::kafka::{Format, Message};
use crate::{Data, Error, Id, Result, SinkWriter};

type WriteKey<T> = dyn Fn(&T, &mut Vec<u8>) + Send + Sync;

#[derive(Clone)]
pub(super) enum Key<T> {
    None,
    Function(Arc<WriteKey<T>>),
    Field(Arc<str>),
}

/// What of a record an event states.
pub(super) enum Shape<T, E> {
    Value(fn(&E) -> &T),
    Message(fn(&E) -> &Message<T>),
}

impl<T, E> Clone for Shape<T, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, E> Copy for Shape<T, E> {}

#[doc(hidden)]
pub struct KafkaWriter<T, E> {
    format: Format<T>,
    key: Key<T>,
    shape: Shape<T, E>,
    key_bytes: Vec<u8>,
    value_bytes: Vec<u8>,
    batch: Batch,
    /// If set, records go there and not into the batch.
    direct: Option<Outlet>,
}

impl<T, E> KafkaWriter<T, E> {
    pub(super) fn new(
        format: Format<T>,
        key: Key<T>,
        shape: Shape<T, E>,
        direct: Option<Outlet>,
    ) -> Self {
        let (key_bytes, value_bytes, batch) = Default::default();
        Self { format, key, shape, key_bytes, value_bytes, batch, direct }
    }
}

impl<T: Data, E: Data> SinkWriter<E> for KafkaWriter<T, E> {
    type Part = Batch;

    fn write(&mut self, event: &E, _: Id) -> Result<()> {
        let (value, mut record) = match self.shape {
            Shape::Value(value) => (Some(value(event)), Record::default()),
            Shape::Message(message) => (message(event).value.as_ref(), envelope(message(event))?),
        };
        if let Some(value) = value {
            self.key_bytes.clear();
            let has_key = match &self.key {
                Key::Function(write) if record.key.is_none() => {
                    write(value, &mut self.key_bytes);
                    true
                }
                Key::Field(field) if record.key.is_none() => {
                    write_field(value, field, &mut self.key_bytes)
                        .map_err(|error| Error::refused(format_args!("key={field}: {error}")))?
                }
                _ => false,
            };
            record.key = if has_key { Some(&self.key_bytes) } else { record.key };
            self.value_bytes.clear();
            self.format.encode(value, &mut self.value_bytes).map_err(Error::refused)?;
            record.value = Some(&self.value_bytes);
        }
        match &self.direct {
            Some(outlet) => return outlet.send(&record),
            None => self.batch.push(&record),
        }
        Ok(())
    }

    fn seal(&mut self) -> Result<Option<Batch>> {
        let batch = match &self.direct {
            Some(outlet) => outlet.settle()?.0,
            None => self.batch.take(),
        };
        Ok((batch.bytes() > 0).then_some(batch))
    }

    fn held_bytes(&self) -> usize {
        self.batch.bytes()
    }
}

fn envelope<T>(message: &Message<T>) -> Result<Record<'_>> {
    // The client takes 0 for "now".
    if let Some(time) = message.timestamp.filter(|time| time.millis() <= 0) {
        return Err(Error::refused(format_args!(
            "its timestamp {time} is not after the start of 1970"
        )));
    }
    let headers = message.headers.iter().map(|(name, value)| (name.as_str(), value.as_deref()));
    let millis = message.timestamp.map(|time| time.millis());
    Ok(Record { key: message.key.as_deref(), value: None, millis, headers: headers.collect() })
}
