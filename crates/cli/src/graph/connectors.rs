//! A pipeline's ends: sources with their event time, and sinks.

use forebay::host::{OutputPlace, around, read_place, write_shaped};
use forebay::{Job, Readable, Result, Watermark};

use super::Messages;
use crate::rows::{Message, expecting};
use crate::spec::{Sink, Source};

pub fn read(job: &Job, source: &Source) -> Result<Messages> {
    let is_live = source.is_finite == Some(false);
    let feed = match &source.place {
        Some(place) => read_place(job, place.clone(), is_live)?,
        None if is_live => job.input().live().into_feed(),
        None => job.input().into_feed(),
    };
    Ok(job.read(&source.step, around(feed, expecting(source.stream))))
}

pub fn timed(messages: Messages, source: &Source, is_extended: bool) -> Messages {
    let Some(delay) = source.delay else { return messages };
    let watermark =
        source.idle_after.into_iter().fold(Watermark::delay(delay), Watermark::idle_after);
    // Flow leaves late messages to the handlers.
    let watermark = if is_extended { watermark } else { watermark.keep_late() };
    messages.event_time(|message| message.time, watermark)
}

pub fn write(messages: Messages, sink: &Sink) -> Result<()> {
    let record = |message: Message| message.stream.schema.unpacked_record(&message.row);
    let records = messages.try_map(&format!("{}:record", sink.step), record);
    let (shape, standard) = (sink.stream.schema.shape()?, records.job().output());
    match &sink.place {
        Some(place) => write_shaped(records, &sink.step, OutputPlace(place.clone()), shape),
        None => write_shaped(records, &sink.step, standard, shape),
    }
    Ok(())
}
