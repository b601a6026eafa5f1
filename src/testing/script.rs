//! The rig's stand-ins for a job's sources and sinks. They outlive a crash, as real ones do.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};

use forebay_value::Time;

use crate::connectors::feed::{Feed, Readable};
use crate::runtime::shared::lock;
use crate::{
    Data, Guarantee, Id, MemorySink, PartId, Read, Records, Result, Sink, SinkContext, SinkWriter,
    Source,
};

pub(super) enum Line {
    Event(Time, Vec<u8>),
    Mark(Time),
}

#[derive(Clone, Default)]
pub(crate) struct Scripts {
    pub(super) sources: Arc<Mutex<BTreeMap<String, Vec<Line>>>>,
    pub(super) sinks: Arc<Mutex<BTreeMap<String, MemorySink<Vec<u8>>>>>,
    #[cfg(any(feature = "postgres", feature = "sqlite"))]
    pub tables: super::tables::StandIns,
}

impl Scripts {
    pub fn feed<T: Data>(&self, name: &str, live: bool) -> Box<dyn Feed<T>> {
        lock(&self.sources).entry(name.into()).or_default();
        Scripted { scripts: self.clone(), name: name.into(), live, events: PhantomData }
            .into_feed()
            .0
    }

    pub fn sink<T>(&self, name: &str) -> Captured<T> {
        Captured(lock(&self.sinks).entry(name.into()).or_default().clone(), PhantomData)
    }
}

pub(super) fn encoded(value: &(impl serde::Serialize + ?Sized)) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    forebay_value::encode(value, &mut bytes)?;
    Ok(bytes)
}

struct Scripted<T> {
    scripts: Scripts,
    name: String,
    live: bool,
    events: PhantomData<fn() -> T>,
}

impl<T: Data> Source for Scripted<T> {
    type Event = T;
    type Position = usize;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec![self.name.clone()])
    }

    fn read(
        &mut self,
        _: &str,
        position: &mut Option<usize>,
        out: &mut Records<T>,
    ) -> Result<Read> {
        let (sources, position) = (lock(&self.scripts.sources), position.get_or_insert(0));
        while let Some(line) = sources[&self.name].get(*position).filter(|_| !out.is_full()) {
            match line {
                Line::Mark(time) => out.mark(*time),
                Line::Event(time, bytes) => match forebay_value::decode(bytes) {
                    Ok(event) => out.push_at(*time, event),
                    Err(error) => out.reject(error, bytes),
                },
            }
            *position += 1;
        }
        Ok(Read::More)
    }

    fn is_live(&self) -> bool {
        self.live
    }
}

pub(crate) struct Captured<T>(MemorySink<Vec<u8>>, PhantomData<fn(T)>);

pub(crate) struct Encoding(Vec<Vec<u8>>);

impl<T: Data> SinkWriter<T> for Encoding {
    type Part = Vec<Vec<u8>>;

    fn write(&mut self, event: &T, _: Id) -> Result<()> {
        encoded(event).map(|bytes| self.0.push(bytes))
    }

    fn seal(&mut self) -> Result<Option<Self::Part>> {
        Ok(Some(std::mem::take(&mut self.0)).filter(|events| !events.is_empty()))
    }
}

impl<T: Data> Sink<T> for Captured<T> {
    type Writer = Encoding;

    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn writer(&mut self, _: &SinkContext) -> Result<Encoding> {
        Ok(Encoding(Vec::new()))
    }

    fn publish(&mut self, id: PartId, part: Vec<Vec<u8>>) -> Result<()> {
        self.0.publish(id, part)
    }
}
