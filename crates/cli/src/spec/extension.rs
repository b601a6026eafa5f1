//! The `forebay` map of a Go job's computation. See `docs/companion-protocol.md`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use forebay::Result;
use forebay::host::is_s3;

use super::computation::{Class, Surroundings, stream_among};
use super::document::{At, Section};
use super::{Computation, Function, Sink, Source, Table, TimeFormat, schemas};
use crate::rows::Kind;

pub fn read(
    computation: &mut Computation,
    class: Class,
    at: &At<'_>,
    around: &Surroundings<'_>,
) -> Result<()> {
    let known: &[&str] = match (class.is_source, &computation.function) {
        (true, None) => &["sinks", "source"],
        (true, Some(_)) => &["sinks", "source", "expiring_states"],
        (false, None) => &["sinks"],
        (false, Some(_)) => &[
            "sinks",
            "expiring_states",
            "tables",
            "in_time_order",
            "output_lag",
            "visit_at_end",
            "visit_every",
        ],
    };
    let section = at.section(known, &[])?;
    if class.is_source {
        computation.source = Some(source(computation, section.need("source")?, around)?);
    }
    for (name, at) in section.by_id("sinks")? {
        let sink = at.section(&["stream", "place"], &[])?;
        let within = |place: &str| match !place.contains("://") || is_s3(place.as_ref()) {
            true => Path::new(place).join(name),
            false => place.into(),
        };
        computation.sinks.push(Sink {
            step: name.into(),
            stream: stream_among(&computation.outputs, sink.need("stream")?)?,
            place: sink.read("place", At::text)?.map(within),
        });
    }
    computation.function.iter_mut().try_for_each(|function| options(function, &section))
}

fn span(at: &At<'_>) -> Result<Duration> {
    at.count().map(Duration::from_micros)
}

fn source(computation: &Computation, at: &At<'_>, around: &Surroundings<'_>) -> Result<Source> {
    let source = at.section(&["stream", "place", "delay", "time_column", "idle_after"], &[])?;
    let streams =
        if computation.function.is_some() { around.streams } else { &computation.outputs };
    let stream = stream_among(streams, source.need("stream")?)?;
    let time_column = source.read("time_column", |at| {
        let (name, schema) = (at.text()?, &stream.schema);
        match schema.position(name).map(|place| &schema.0[place]) {
            _ if computation.function.is_some() => Err(at.mistake("the function gives the time")),
            Some(column) if column.kind == Kind::Time => Ok((name.into(), TimeFormat::Count(1))),
            _ => Err(at.mistake(format_args!("the stream has no timestamp64 column {name:?}"))),
        }
    })?;
    Ok(Source {
        step: stream.name.clone(),
        stream,
        place: source.read("place", At::text)?.map(PathBuf::from),
        is_finite: None,
        delay: source.read("delay", span)?,
        idle_after: source.read("idle_after", span)?,
        time_column,
    })
}

fn options(function: &mut Function, section: &Section<'_>) -> Result<()> {
    function.in_time_order = section.read("in_time_order", At::flag)?.unwrap_or(false);
    function.output_lag = section.read("output_lag", span)?.unwrap_or_default();
    function.visits.at_end = section.read("visit_at_end", At::flag)?.unwrap_or(false);
    function.visits.every = section.read("visit_every", span)?;
    for (name, at) in section.names("expiring_states")? {
        let state = function.states.iter_mut().find(|state| state.name == name);
        state.ok_or_else(|| at.mistake("it is not among internal_states"))?.expires = true;
    }
    for (state, at) in section.entries("tables")? {
        let table = at.section(&["database", "table", "schema", "fresh_for"], &[])?;
        function.tables.push(Table {
            state: state.into(),
            database: table.need("database")?.text()?.into(),
            name: table.need("table")?.text()?.into(),
            schema: schemas::value_columns(table.need("schema")?, &Default::default(), true)?,
            fresh_for: table.read("fresh_for", span)?,
        });
    }
    Ok(())
}
