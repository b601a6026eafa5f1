//! A topic as a source: what the user states about it.

mod feed;
mod fetcher;
mod piece;
mod places;
mod watcher;

use std::collections::BTreeMap;

use forebay_value::Time;

use super::address::{Address, Stated, check_topic};
use super::{Format, Message};
use crate::connectors::feed::{BoxedFeed, Readable};
use crate::{Data, Error, Job, Result};

/// Reads a topic's committed records. Their values are `T`s, and its events are `E`s.
///
/// A tombstone gives no `T`, and counts as filtered. [`messages`](Self::messages) shows it.
#[must_use]
pub struct KafkaSource<T, E = T> {
    stated: Stated,
    format: Option<Format<T>>,
    start: Start,
    on_gap: OnGap,
    shape: Shape<T, E>,
}

/// Where a job begins to read. It is settled in the job's first run, and ignored afterwards.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Start {
    /// At the first record that each partition still has.
    Earliest,
    /// After the last one.
    Latest,
    /// At each partition's first record with this timestamp or a later one.
    Time(Time),
    /// At these offsets, by partition. Other partitions are read from their first record.
    Offsets(BTreeMap<u32, u64>),
}

/// What to do when a partition no longer has the record that comes next.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnGap {
    /// Stop, and name the gap.
    Stop,
    /// Go on after records that were deleted unread, with a notice.
    Skip,
    /// As `Skip`, and read a partition that was recreated or cut short again from its start.
    Restart,
}

/// What of a record an event shows.
enum Shape<T, E> {
    Value(fn(T) -> E),
    Message(fn(Message<T>) -> E),
}

impl<T, E> Clone for Shape<T, E> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, E> Copy for Shape<T, E> {}

impl<T: Data> KafkaSource<T> {
    /// The topic at `kafka://host:port/topic`. The URL's settings override those made here.
    pub fn new(url: impl Into<String>) -> Self {
        Self::at(Some(url.into()))
    }

    /// The topic that `--input` names.
    pub fn from_input(job: &Job) -> Self {
        Self::at(job.shared.settings.input_url.clone())
    }

    fn at(url: Option<String>) -> Self {
        let (stated, shape) = (Stated { url, ..Stated::default() }, Shape::Value(|value| value));
        Self { stated, format: None, start: Start::Earliest, on_gap: OnGap::Stop, shape }
    }

    /// Gives whole records: keys, headers, timestamps and tombstones too.
    pub fn messages(self) -> KafkaSource<T, Message<T>> {
        let Self { stated, format, start, on_gap, .. } = self;
        KafkaSource { stated, format, start, on_gap, shape: Shape::Message(|message| message) }
    }

    /// For other languages: whole records, as events of the values' own type.
    #[doc(hidden)]
    pub fn messages_as(self, make: fn(Message<T>) -> T) -> Self {
        Self { shape: Shape::Message(make), ..self }
    }
}

impl<T: Data, E> KafkaSource<T, E> {
    /// The format of the values.
    pub fn format(self, format: Format<T>) -> Self {
        Self { format: Some(format), ..self }
    }

    /// Where to begin. The default is the earliest record.
    pub fn start(self, start: Start) -> Self {
        Self { start, ..self }
    }

    /// What to do about records that are gone. The default is to stop.
    pub fn on_gap(self, on_gap: OnGap) -> Self {
        Self { on_gap, ..self }
    }

    /// Any setting that a URL can have, such as `group.id` or `sasl.password`.
    pub fn setting(mut self, name: &str, value: impl Into<String>) -> Self {
        self.stated.settings.push((name.into(), value.into()));
        self
    }

    /// Applies the URL's options, and gives the address with librdkafka's settings alone.
    fn settle(&mut self) -> Result<(Address, Format<T>)> {
        let mut address = self.stated.parse()?;
        check_topic(&address.topic)?;
        if let Some(start) = address.take("start") {
            self.start = parse_start(&start)?;
        }
        let gaps = [("stop", OnGap::Stop), ("skip", OnGap::Skip), ("restart", OnGap::Restart)];
        self.on_gap = address.choose("on-gap", &gaps)?.unwrap_or(self.on_gap);
        // A settings file may serve the sink too.
        address.take("transactional.id");
        let format = Format::choose(&mut address, self.format.clone())?;
        Ok((address, format))
    }
}

fn parse_start(text: &str) -> Result<Start> {
    let offset = |pair: &str| {
        let (partition, offset) = pair.split_once(':')?;
        Some((partition.parse().ok()?, offset.parse().ok()?))
    };
    // A bare number could be meant as an offset or as a time.
    let time = || text.parse().ok().filter(|_| text.parse::<i64>().is_err()).map(Start::Time);
    let start = match text {
        "earliest" => Some(Start::Earliest),
        "latest" => Some(Start::Latest),
        _ => text.split(',').map(offset).collect::<Option<_>>().map(Start::Offsets).or_else(time),
    };
    start.ok_or_else(|| {
        Error::usage(format_args!(
            "start={text}: give earliest, latest, a time such as 2026-03-04T15:00:00Z, \
             or offsets by partition such as 0:1500,1:1420"
        ))
    })
}

impl<T: Data, E: Data> Readable<E> for KafkaSource<T, E> {
    fn into_feed(self) -> BoxedFeed<E> {
        BoxedFeed(Box::new(feed::KafkaFeed::new(self)))
    }
}
