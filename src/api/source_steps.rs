//! The steps that belong to a source: source functions, and event time.

use std::rc::Rc;

use forebay_value::{Time, Value, encode_key};

use super::keyed::KeyedStream;
use super::watermark::Rule;
use crate::runtime::edge::Edge;
use crate::steps::admit::{AdmitNode, TimeOf, Timing};
use crate::steps::read::SourceLink;
use crate::{Data, Error, Handler, Result, Stream, Watermark};

impl<T: Data> Stream<T> {
    /// Gives each event its time, and says how the source's marks move. Late events are set aside.
    ///
    /// The steps between [`read`](crate::Job::read) and this one are the source's functions. Without
    /// this step, events have the time 0 or the one that their source gave them.
    pub fn event_time(
        self,
        mut time_of: impl FnMut(&T) -> Time + 'static,
        watermark: impl Into<Watermark<T>>,
    ) -> Self {
        self.timed(Box::new(move |event| Ok(time_of(event))), watermark.into(), None)
    }

    /// As [`event_time`](Self::event_time), from the field with this name, for records whose type
    /// is not known in advance. A closure is much faster.
    pub fn event_time_field(self, field: &str, watermark: impl Into<Watermark<T>>) -> Self {
        let field = field.to_owned();
        self.timed(Box::new(move |event| time_in_field(event, &field)), watermark.into(), None)
    }

    /// As [`event_time`](Self::event_time), but returns the on-time stream and the late stream.
    pub fn event_time_with_late(
        self,
        mut time_of: impl FnMut(&T) -> Time + 'static,
        watermark: impl Into<Watermark<T>>,
    ) -> (Self, Self) {
        let late = Edge::new();
        let on_time = self.timed(
            Box::new(move |event| Ok(time_of(event))),
            watermark.into(),
            Some(late.clone()),
        );
        let late = Self::new(on_time.job.clone(), on_time.node, late);
        (on_time, late)
    }

    /// A source function: events that fail the test move the mark, but go no further. They count
    /// as filtered, and never as late.
    ///
    /// A `map` between this step and `event_time` still gets them, since their time is needed.
    pub fn distribute_if(self, name: &str, mut test: impl FnMut(&T) -> bool + 'static) -> Self {
        self.expect_source(name);
        self.apply(name, move |event, out| {
            if out.cause.distribute && test(&event) {
                out.emit(event);
            } else {
                out.emit_undistributed(event);
            }
            Ok(())
        })
    }

    /// A source function with state. Its key is the partition's number, and it sees each
    /// partition's records in order. It cannot set timers.
    pub fn process_source<H: Handler<u32, T>>(self, name: &str, handler: H) -> Stream<H::Output> {
        self.by_partition(name).process(name, handler)
    }

    /// For the source function `name`: keyed by the partition's number, as a `K` can read it.
    #[doc(hidden)]
    pub fn by_partition<K: Data>(self, name: &str) -> KeyedStream<K, T> {
        self.expect_source(name);
        let key_of = |stamp: &crate::event::Stamp, _: &T, out: &mut Vec<u8>| {
            Ok(encode_key(&stamp.id.record().map_or(0, |(_, partition, _)| partition), out)?)
        };
        KeyedStream::new(self, Box::new(key_of), true)
    }

    fn expect_source(&self, what: &str) {
        if self.source.is_none() {
            self.job.graph.borrow_mut().complain(format_args!(
                "{what} belongs to a source. Put it after read, and before event_time, key_by, union, split, fork or feedback"
            ));
        }
    }

    fn timed(self, time_of: TimeOf<T>, mut watermark: Watermark<T>, late: Option<Edge<T>>) -> Self {
        self.expect_source("event_time");
        if let (Rule::Delay(delay), Some(chosen)) =
            (&mut watermark.rule, self.job.shared.settings.delay)
        {
            *delay = chosen;
        }
        if let Some(source) = &self.source {
            source.timed.set(true);
            source.idle_after.set(watermark.idle_after);
        }
        self.admit(Some(Timing { time_of, watermark }), late)
    }

    /// The stream with its source's records accounted for, as every other step needs it.
    pub(crate) fn admitted(self) -> Self {
        self.admit(None, None)
    }

    fn admit(self, timing: Option<Timing<T>>, late: Option<Edge<T>>) -> Self {
        let Some(link) = self.take_over_source() else { return self };
        if timing.is_none() && link.seam.is_some_and(|seam| seam.at.is_some()) {
            self.job.graph.borrow_mut().complain(format_args!(
                "the backfill of {:?} switches at an event time, so the source needs event_time",
                link.name
            ));
        }
        self.job.inlets.open(&link.name, &self.edge);
        let (input, edge) = (self.edge, Edge::new());
        let (output, name) = (edge.clone(), link.name.clone());
        let node = self.job.add_node(&name, vec![self.node], move |opening| {
            Ok(AdmitNode { step: opening.step.clone(), link, timing, input, output, late })
        });
        Self::new(self.job, node, edge)
    }

    /// Marks the stream as still within its source. If no step follows, it is admitted at the end.
    pub(crate) fn in_source(self, source: Option<Rc<SourceLink>>) -> Self {
        if source.is_some() {
            let loose = Self {
                source: source.clone(),
                ..Self::new(self.job.clone(), self.node, self.edge.clone())
            };
            self.job
                .graph
                .borrow_mut()
                .loose_ends
                .insert(self.node, Box::new(|| drop(loose.admitted())));
        }
        Self { source, ..self }
    }

    pub(crate) fn take_over_source(&self) -> Option<Rc<SourceLink>> {
        let source = self.source.clone()?;
        self.job.graph.borrow_mut().loose_ends.remove(&self.node);
        Some(source)
    }
}

fn time_in_field<T: Data>(event: &T, field: &str) -> Result<Time> {
    let mut bytes = Vec::new();
    forebay_value::encode(event, &mut bytes)?;
    let fields = match forebay_value::decode(&bytes)? {
        Value::Map(fields) => fields,
        _ => Vec::new(),
    };
    let found =
        fields.into_iter().find(|(name, _)| matches!(name, Value::Text(name) if name == field));
    let time = match found.map(|(_, value)| value) {
        Some(Value::Time(time)) => Ok(time),
        Some(Value::Text(text)) => text.parse().map_err(Error::from),
        Some(Value::Int(millis)) => millis.to_string().parse().map_err(Error::from),
        None | Some(Value::Null) => Err(Error::new("it is missing")),
        Some(_) => Err(Error::new("it is not a time")),
    };
    time.map_err(|error| error.at(format_args!("field {field:?}")))
}
