//! Users' own sources and sinks, behind the adapters of `forebay._sources` and `_sinks`.

use std::sync::Arc;

use forebay::host::room;
use forebay::{
    Buffer, ExistingOutput, Guarantee, PartId, Read, Records, Result, Sink, SinkContext, Source,
};
use forebay_value::TimeReading;
use pyo3::prelude::*;

use crate::datum::{Datum, Type};
use crate::errors;
use crate::python::Moment;

/// A record as it was when its source gave it.
#[pyclass(frozen, module = "forebay._native")]
pub struct Taken(Datum);

#[pymethods]
impl Taken {
    #[new]
    fn new(event: Datum) -> Self {
        Self(event)
    }
}

pub struct OwnSource {
    adapter: Py<PyAny>,
    kind: Arc<Type>,
    times: TimeReading,
    live: bool,
}

impl OwnSource {
    pub fn new(adapter: &Bound<'_, PyAny>, kind: Arc<Type>, times: TimeReading) -> PyResult<Self> {
        let live = adapter.getattr("is_live")?.is_truthy()?;
        Ok(Self { adapter: adapter.clone().unbind(), kind, times, live })
    }
}

/// An event or the original of a bad record, its time, and why it is bad.
type Given<'py> = (Bound<'py, PyAny>, Option<Moment>, Option<String>);

impl Source for OwnSource {
    type Event = Datum;
    type Position = serde_json::Value;

    fn partitions(&mut self) -> Result<Vec<String>> {
        errors::call(|py| self.adapter.bind(py).call_method0("partitions")?.extract())
    }

    fn read(
        &mut self,
        partition: &str,
        position: &mut Option<serde_json::Value>,
        out: &mut Records<Datum>,
    ) -> Result<Read> {
        let from = position.as_ref().map(serde_json::Value::to_string);
        let (reached, ended) = errors::call(|py| {
            let read = self.adapter.bind(py).call_method1("read", (partition, from, room(out)))?;
            let (records, mark, reached, ended): (Vec<Given<'_>>, Option<Moment>, String, bool) =
                read.extract()?;
            for (object, time, cause) in records {
                if let Some(cause) = cause {
                    out.reject(cause, object.extract()?);
                    continue;
                }
                let datum = &object.cast::<Taken>()?.get().0;
                match self.kind.conform(datum.clone(), &self.times) {
                    Ok(event) => {
                        out.push_at(time.map_or(forebay::Time::EPOCH, |time| time.0), event)
                    }
                    Err(cause) => out.reject(cause, datum.to_string().as_bytes()),
                }
            }
            mark.iter().for_each(|mark| out.mark(mark.0));
            Ok((reached, ended))
        })?;
        *position = Some(serde_json::from_str(&reached)?);
        Ok(if ended { Read::End } else { Read::More })
    }

    fn is_live(&self) -> bool {
        self.live
    }
}

pub struct OwnSink<const KEEPS_ORDER: bool> {
    adapter: Py<PyAny>,
    guarantee: Guarantee,
    context: Option<SinkContext>,
}

impl<const KEEPS_ORDER: bool> OwnSink<KEEPS_ORDER> {
    pub fn new(adapter: &Bound<'_, PyAny>) -> PyResult<Self> {
        let once = adapter.getattr("exactly_once")?.is_truthy()?;
        let guarantee = if once { Guarantee::ExactlyOnce } else { Guarantee::AtLeastOnce };
        Ok(Self { adapter: adapter.clone().unbind(), guarantee, context: None })
    }

    fn tell(&self, method: &str, context: &SinkContext) -> Result<()> {
        let existing = match context.existing_output() {
            ExistingOutput::Replace => "replace",
            ExistingOutput::Append => "append",
            _ => "refuse",
        };
        let context = (context.job(), context.generation(), context.epoch(), existing);
        errors::call(|py| self.adapter.call_method1(py, method, context).map(drop))
    }
}

impl<const ORDERED: bool> Sink<Datum> for OwnSink<ORDERED> {
    type Writer = Buffer<Datum>;
    const KEEPS_ORDER: bool = ORDERED;

    fn guarantee(&self) -> Guarantee {
        self.guarantee
    }

    fn writer(&mut self, _: &SinkContext) -> Result<Buffer<Datum>> {
        Ok(Buffer::default())
    }

    fn check(&mut self, context: &SinkContext) -> Result<()> {
        self.tell("check", context)
    }

    fn open(&mut self, context: &SinkContext) -> Result<()> {
        self.context = Some(context.clone());
        self.tell("open", context)
    }

    fn publish(&mut self, id: PartId, part: Vec<Datum>) -> Result<()> {
        let refused: Vec<(Datum, String)> = errors::call(|py| {
            self.adapter.bind(py).call_method1("publish", (id.epoch, id.number, part))?.extract()
        })?;
        self.context.iter().try_for_each(|context| context.refuse(id, refused.clone()))
    }

    fn flush(&mut self) -> Result<()> {
        errors::call(|py| self.adapter.call_method0(py, "flush").map(drop))
    }
}
