//! Streams whose events' types are known only at run time.

use std::sync::Arc;

use forebay_value::{Shape, TimeReading};

use crate::connectors::backfill::Seam;
use crate::connectors::feed::{BoxedFeed, Change, Feed, Mended, OnCommit, Piece, Take, Unpack};
use crate::event::Event;
use crate::runtime::edge::{Batch, Edge};
use crate::runtime::round::{Node, Round};
use crate::runtime::step::Step;
use crate::{AtEnd, Data, Error, Job, Records, Result, Stream, Writable};

/// Whether the job runs under `--on-error divert`.
pub fn diverts(job: &Job) -> bool {
    job.shared.settings.on_error == crate::OnError::Divert
}

/// As `--time-format` and `--time-zone` say.
pub fn time_reading(job: &Job) -> Result<TimeReading> {
    let reading = &job.shared.settings.reading;
    TimeReading::new(reading.time_format.as_deref(), reading.zone.as_deref()).map_err(Error::usage)
}

/// How many records a source is asked for.
pub fn room<T>(records: &Records<T>) -> usize {
    records.room
}

/// As [`Stream::write`], for rows whose columns `T` does not show.
pub fn write_shaped<T: Data, Kind>(
    stream: Stream<T>,
    name: &str,
    sink: impl Writable<T, Kind>,
    shape: Shape,
) {
    stream.write_as(name, sink, shape);
}

/// Changes the events' type within the step that made them. They keep their ids.
pub fn convert<T: Data, U: Data>(
    stream: Stream<T>,
    convert: impl Fn(T) -> U + 'static,
) -> Stream<U> {
    let Stream { job, node, edge: input, at_home, .. } = stream.admitted();
    let (step, edge) = (job.graph.borrow().nodes[node].step.clone(), Edge::new());
    let converter = Converter { convert, input, output: edge.clone() };
    let node = job.add_node(&step, vec![node], |_| Ok(converter));
    Stream { at_home, ..Stream::new(job, node, edge) }
}

struct Converter<T, U, F> {
    convert: F,
    input: Edge<T>,
    output: Edge<U>,
}

impl<T, U, F: Fn(T) -> U> Node for Converter<T, U, F> {
    fn run(&mut self, _: &mut Round<'_>) -> Result<()> {
        let event = |Event { stamp, value }| Event { stamp, value: (self.convert)(value) };
        let batch = |Batch { origin, events }| Batch {
            origin,
            events: Vec::from_iter(events.into_iter().map(event)),
        };
        let batches = self.input.take().into_iter().map(batch).collect();
        self.output.send(batches, self.input.watermark());
        Ok(())
    }
}

/// Calls its argument once, in a setting of its own.
pub type Around = Arc<dyn Fn(&mut dyn FnMut()) + Send + Sync>;

/// Runs all of a source's decoding within `around`, which may tell the event type what to expect.
pub fn around<T: 'static>(source: BoxedFeed<T>, around: Around) -> BoxedFeed<T> {
    BoxedFeed(Box::new(Surrounded(source.0, around)))
}

struct Surrounded<T>(Box<dyn Feed<T>>, Around);

/// Runs `work` inside `around`, and gives its result.
pub fn within<R>(around: &Around, work: impl FnOnce() -> Result<R>) -> Result<R> {
    let (mut work, mut result) = (Some(work), None);
    around(&mut || result = work.take().map(|work| work()));
    result.unwrap_or_else(|| Err(Error::new("a source's decoding was not run")))
}

fn surround<T: 'static>(piece: Piece<T>, around: Around) -> Piece<T> {
    Box::new(move |out| {
        let mut piece = Some(piece);
        around(&mut || piece.take().into_iter().for_each(|piece| piece(out)));
    })
}

impl<T: 'static> Feed<T> for Surrounded<T> {
    fn open(&mut self, stored: Option<serde_json::Value>, end: AtEnd, step: &Step) -> Result<()> {
        within(&self.1, || self.0.open(stored, end, step))
    }

    fn take(&mut self, partition: u32, records: usize, step: &Step) -> Result<Take<T>> {
        Ok(match self.0.take(partition, records, step)? {
            Take::Piece(piece) => Take::Piece(surround(piece, self.1.clone())),
            other => other,
        })
    }

    fn reread(&mut self, record: &Mended, as_json: Piece<T>) -> Result<Piece<T>> {
        Ok(surround(self.0.reread(record, as_json)?, self.1.clone()))
    }

    fn unpacker(&mut self, step: &Step) -> Result<Option<Unpack<T>>> {
        let around = self.1.clone();
        let Some(unpack) = within(&around, || self.0.unpacker(step))? else { return Ok(None) };
        Ok(Some(Box::new(move |partition, bytes, out, step| {
            within(&around, || unpack(partition, bytes, out, step))
        })))
    }

    fn scan(&mut self, step: &Step) -> Result<Vec<Change>> {
        self.0.scan(step)
    }

    fn positions(&self) -> Result<serde_json::Value> {
        self.0.positions()
    }

    fn is_live(&self) -> bool {
        self.0.is_live()
    }

    fn holds_at_end(&self) -> bool {
        self.0.holds_at_end()
    }

    fn wants_scan(&self) -> bool {
        self.0.wants_scan()
    }

    fn seam(&self) -> Option<Seam> {
        self.0.seam()
    }

    fn on_commit(&self) -> Option<OnCommit> {
        self.0.on_commit()
    }

    fn report(&mut self, step: &Step) {
        self.0.report(step);
    }
}
