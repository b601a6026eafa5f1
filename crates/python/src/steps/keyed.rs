//! A keyed stream and its windows, from the options that Python has gathered for them.

use std::time::Duration;

use forebay::host::{convert, time_reading};
use forebay::window::{Window, Windows};
use forebay::{KeyedStream, Stream};
use pyo3::prelude::*;

use super::aggregates::Fold;
use super::getter::Getter;
use super::records::{revisions, window_parts, windows};
use crate::calls::{Frame, Owner, Parts, WindowEvents};
use crate::connectors::TableSpec;
use crate::datum::Datum;
use crate::errors::to_python;

pub type Keyed = KeyedStream<Datum, Datum>;

#[derive(FromPyObject)]
pub struct KeySpec {
    key: Getter,
    local: bool,
    /// Set for a source function, which is keyed by its partition.
    source_function: Option<String>,
    in_time_order: bool,
    visit_every: Option<Duration>,
    visit_at_end: bool,
    output_lag: Duration,
    settings: Vec<String>,
    /// Each under its name, and for a joined one how long its rows are fresh.
    tables: Vec<(String, TableSpec, Option<Duration>)>,
}

impl KeySpec {
    pub fn apply(self, stream: Stream<Datum>) -> PyResult<Keyed> {
        let key = self.key;
        let key_of = move |event: &Datum| key.owned(event);
        let mut keyed = match &self.source_function {
            Some(name) => stream.by_partition(name),
            None if self.local => stream.key_local(key_of),
            None => stream.key_by(key_of),
        };
        if self.in_time_order {
            keyed = keyed.in_time_order();
        }
        if self.visit_at_end {
            keyed = keyed.visit_at_end();
        }
        keyed = self.visit_every.into_iter().fold(keyed, Keyed::visit_every);
        keyed = self.settings.into_iter().fold(keyed, Keyed::state_depends_on);
        for (name, table, fresh_for) in self.tables {
            keyed = match fresh_for {
                Some(period) => keyed.joined_state::<Datum>(&name, table.table()?, period),
                None => keyed.external_state::<Datum>(&name, table.table()?),
            };
        }
        Ok(keyed.output_lag(self.output_lag))
    }
}

pub struct Layout(pub Windows);

impl FromPyObject<'_, '_> for Layout {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let (kind, first, second): (String, Bound<'_, PyAny>, Bound<'_, PyAny>) =
            object.extract()?;
        let windows = match kind.as_str() {
            "sliding" => Windows::sliding(first.extract()?, second.extract()?),
            "sessions" => Windows::sessions(first.extract()?),
            "count" => Windows::count(first.extract()?),
            "days" => Windows::days(first.extract()?),
            "weeks" => Windows::weeks(first.extract()?),
            _ => Windows::months(first.extract()?),
        };
        windows.map(Self).map_err(to_python)
    }
}

#[derive(FromPyObject)]
pub struct WindowSpec {
    layout: Layout,
    early_every: Option<Duration>,
    lateness: Option<(Duration, Getter)>,
}

type Events<'a> = &'a mut dyn Iterator<Item = Datum>;

fn calling(
    function: Py<PyAny>,
) -> impl FnMut(&Window<Datum, Datum>, Events<'_>) -> forebay::Result<Datum> {
    let (owner, make) = (Owner::unique(), window_parts());
    move |window, events| {
        let window = make(window.key.clone(), (window.start, window.end), window.value.clone());
        let mut frame = Frame::new(Parts::Window(events), owner, false);
        frame.run(|py| function.bind(py).call1((window, WindowEvents(owner)))?.extract())
    }
}

impl WindowSpec {
    pub fn apply(
        self,
        (keyed, job): (Keyed, &forebay::Job),
        name: &str,
        fold: Fold,
        function: Option<Py<PyAny>>,
    ) -> PyResult<Stream<Datum>> {
        let (windowed, function) = (keyed.window(self.layout.0), function.map(calling));
        let times = time_reading(job).map_err(to_python)?;
        let revised = match (self.lateness, self.early_every) {
            (Some((lateness, time)), early) => {
                let revised =
                    windowed.allow_lateness(lateness, move |event| time.time(event, &times));
                early.into_iter().fold(revised, |revised, period| revised.early_every(period))
            }
            (None, Some(period)) => windowed.early_every(period),
            (None, None) => {
                let results = match function {
                    Some(function) => windowed.aggregate_and_process(name, fold, function),
                    None => windowed.aggregate(name, fold),
                };
                return Ok(convert(results, windows()));
            }
        };
        let results = match function {
            Some(function) => revised.aggregate_and_process(name, fold, function),
            None => revised.aggregate(name, fold),
        };
        Ok(convert(results, revisions()))
    }
}
