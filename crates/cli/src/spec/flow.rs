//! What only Flow's own specs have: queues, watermark strategies, visitors and state managers.

use forebay::{Result, days, minutes};

use super::computation::{Class, Surroundings, stream_among};
use super::document::{At, Section};
use super::mapping::Names;
use super::{Computation, Function, Sink, Source, TimeFormat, Visits, schemas};
use crate::rows::{Kind, Schema, Stream};

const DYNAMIC_TUNING: [&str; 12] = [
    "batch_duration",
    "max_bytes_per_batch",
    "empty_batch_backoff",
    "lease_check_period",
    "retryable_request",
    "tracer",
    "state_manager",
    "input_store",
    "timer_store",
    "output_store",
    "timer_store_count_limit",
    "timer_store_byte_size_limit",
];

pub fn read<'a>(
    computation: &mut Computation,
    class: Class,
    section: &Section<'a>,
    dynamic: Option<&At<'a>>,
    around: &Surroundings<'a>,
) -> Result<()> {
    let known =
        ["parameters", "max_rows_per_batch", "key_visitor_streams", "source_streams", "sinks"];
    let dynamic = match dynamic {
        Some(at) => at.section(&known, &DYNAMIC_TUNING)?,
        None => Section::empty(&section.at),
    };
    for (_, at) in [dynamic.by_id("source_streams")?, dynamic.by_id("sinks")?].concat() {
        at.section(&["parameters"], &[])?.section("parameters", &[], &[])?;
    }
    if class.is_source {
        computation.source = Some(source(computation, section, around)?);
    }
    for (name, at) in section.by_id("sinks")? {
        computation.sinks.push(sink(computation, name, &at, around)?);
    }
    if let Some(function) = &mut computation.function {
        function.visits = visits(function, section, &dynamic)?;
        function.most_rows = dynamic.read("max_rows_per_batch", |at| match at.count()? {
            0 => Err(at.mistake("it must be at least 1")),
            rows => Ok(usize::try_from(rows).unwrap_or(usize::MAX)),
        })?;
        tables(&computation.id, function, section, around)?;
    }
    check_dependencies(computation, section)
}

fn source<'a>(
    computation: &Computation,
    section: &Section<'a>,
    around: &Surroundings<'a>,
) -> Result<Source> {
    let [(name, at)] = &section.by_id("source_streams")?[..] else {
        return Err(section
            .at
            .near("source_streams")
            .mistake("source_streams must have one entry"));
    };
    let source = at.section(&["source_class_name", "parameters"], &[])?;
    let path_key = source.need("source_class_name")?.choice(&[
        ("NYT::NFlow::TQueueSource", "queue_path"),
        ("NYT::NFlow::NStaticTableConnector::TSource", "tables_path"),
    ])?;
    let parameters = source.section(
        "parameters",
        &[path_key, "finite"],
        &["consumer_path", "update_info_period"],
    )?;
    let own = format!("{}/{name}", computation.id);
    let names = Names { own, path: parameters.read(path_key, At::text)? };
    let queue = around.mapping.queue(&names, at)?;
    let schema = queue.read("schema", |at| schemas::schema(at, false))?;
    let step = format!("{}.{name}", computation.id);
    let stream = match (schema, &computation.function) {
        (Some(schema), Some(_)) => schemas::stream(name, &step, around.streams.len(), schema),
        (None, Some(_)) => return Err(around.mapping.lacks_schema("queues", &names, at)),
        (schema, None) => {
            check_agrees(schema.as_ref(), computation.outputs[0], &queue)?;
            computation.outputs[0]
        }
    };

    let strategy = section.section(
        "watermark_strategy",
        &["event_timestamp_assigner", "watermark_generator", "watermark_alignment"],
        &[],
    )?;
    // Sources are kept abreast in any case. But read_delays decides what a handler has seen.
    strategy.section("watermark_alignment", &[], &["group_name", "drift_bound"])?;
    let generator = strategy.section(
        "watermark_generator",
        &["out_of_orderness_bound", "idle_partitions", "use_source_watermark"],
        &["unavailable_partition_groups"],
    )?;
    generator.only("use_source_watermark", false)?;
    let idle_after = generator.read("idle_partitions", |at| {
        Ok(at.section(&["duration"], &[])?.read("duration", At::duration)?.unwrap_or(minutes(1)))
    })?;
    Ok(Source {
        step,
        stream,
        place: around.mapping.place(&queue)?,
        is_finite: parameters.read("finite", At::flag)?,
        delay: Some(generator.read("out_of_orderness_bound", At::duration)?.unwrap_or_default()),
        idle_after,
        time_column: time_column(computation, &strategy)?,
    })
}

/// A queue that is read or written as a stream needs no schema. If it has one, that must agree.
fn check_agrees(schema: Option<&Schema>, stream: &Stream, queue: &Section<'_>) -> Result<()> {
    let columns = schema.into_iter().flat_map(|schema| &schema.0);
    let mut shared = columns.filter(|column| stream.schema.position(column.name).is_some());
    shared
        .try_for_each(|column| schemas::check_has(stream, column))
        .map_err(|cause| queue.at.near("schema").mistake(cause))
}

fn time_column(
    computation: &Computation,
    strategy: &Section<'_>,
) -> Result<Option<(String, TimeFormat)>> {
    let known = ["column", "format", "limit_by_system_timestamp"];
    let assigner = strategy.section("event_timestamp_assigner", &known, &[])?;
    assigner.only("limit_by_system_timestamp", false)?;
    let formats = [
        ("seconds", TimeFormat::Count(1_000_000)),
        ("milli_seconds", TimeFormat::Count(1_000)),
        ("iso8601", TimeFormat::Iso8601),
    ];
    let format = assigner.read("format", |at| at.choice(&formats))?.unwrap_or(formats[0].1);
    let Some(at) = assigner.get("column") else { return Ok(None) };
    let name = at.text()?;
    for stream in &computation.outputs {
        let kind = stream.schema.position(name).map(|place| stream.schema.0[place].kind);
        let wanted = match (format, kind) {
            (TimeFormat::Count(_), Some(Kind::Int(_) | Kind::Uint(_)))
            | (TimeFormat::Iso8601, Some(Kind::String | Kind::Utf8)) => continue,
            (TimeFormat::Count(_), _) => "integer",
            (TimeFormat::Iso8601, _) => "string",
        };
        let stream = &stream.name;
        return Err(
            at.mistake(format_args!("the stream {stream:?} has no {wanted} column {name:?}"))
        );
    }
    Ok(Some((name.into(), format)))
}

fn sink<'a>(
    computation: &Computation,
    name: &str,
    at: &At<'a>,
    around: &Surroundings<'a>,
) -> Result<Sink> {
    let sink = at.section(&["sink_class_name", "input_stream_ids", "parameters"], &[])?;
    let classes = [("NYT::NFlow::TAsyncQueueSink", ()), ("NYT::NFlow::TSyncQueueSink", ())];
    sink.need("sink_class_name")?.choice(&classes)?;
    let [stream] = &sink.items("input_stream_ids")?[..] else {
        let at = at.near("input_stream_ids");
        return Err(at.unsupported("a sink that has not one stream", "Give each stream a sink"));
    };
    let stream = stream_among(&computation.outputs, stream)?;
    let parameters = sink.section("parameters", &["queue_path"], &["producer_path"])?;
    let own = format!("{}/{name}", computation.id);
    let names = Names { own, path: parameters.read("queue_path", At::text)? };
    let queue = around.mapping.queue(&names, at)?;
    check_agrees(queue.read("schema", |at| schemas::schema(at, false))?.as_ref(), stream, &queue)?;
    let place = around.mapping.place(&queue)?;
    Ok(Sink { step: format!("{}.{name}", computation.id), stream, place })
}

fn visits(function: &Function, section: &Section<'_>, dynamic: &Section<'_>) -> Result<Visits> {
    let (declared, tuned) =
        (section.by_id("key_visitor_streams")?, dynamic.by_id("key_visitor_streams")?);
    if let Some((_, at)) = tuned.iter().find(|(id, _)| declared.iter().all(|it| it.0 != *id)) {
        return Err(at.mistake("the spec has no such visitor stream"));
    }
    let (name, at) = match &declared[..] {
        [] => return Ok(Visits::default()),
        [only] => only,
        [_, (_, at), ..] => return Err(at.unsupported("a second visitor stream", "Use one")),
    };
    let visitor = at.section(&["names"], &["bucket_count"])?;
    let mut states = Vec::from_iter(function.states.iter().map(|state| state.name.clone()));
    if visitor.get("names").is_some() {
        let known = std::mem::take(&mut states);
        for (name, at) in visitor.names("names")? {
            let state = known.iter().find(|known| *known == name.trim_start_matches('/'));
            let unknown = || at.mistake(format_args!("it is not among the states {known:?}"));
            states.push(state.ok_or_else(unknown)?.clone());
        }
    }
    if states.is_empty() {
        return Err(at.unsupported("visits without an internal state", "They cover no table"));
    }
    let tuning = ["buffer_row_limit", "max_scan_rows_per_iteration", "background_fill_period"];
    let schedule = match tuned.first() {
        Some((_, at)) => at.section(&["period", "finite", "full_final_pass"], &tuning)?,
        None => Section::empty(at),
    };
    schedule.only("finite", true)?;
    schedule.only("full_final_pass", true)?;
    let every = schedule.read("period", At::duration)?.unwrap_or(days(1));
    Ok(Visits { stream: (*name).into(), every: Some(every), at_end: true, states: Some(states) })
}

fn tables(
    id: &str,
    function: &mut Function,
    section: &Section<'_>,
    around: &Surroundings<'_>,
) -> Result<()> {
    for (role, class, is_owned) in [
        ("external_state_manager", "NYT::NFlow::TSimpleExternalStateManager", true),
        ("external_state_joiner", "NYT::NFlow::TSimpleExternalStateJoiner", false),
    ] {
        let class_key = format!("{role}_class_name");
        for (state, at) in section.entries(&format!("{role}s"))? {
            if !state.starts_with('/') || state.len() == 1 {
                return Err(at.mistake("the name of external state begins with /"));
            } else if function.tables.iter().any(|table| table.state == state) {
                return Err(at.mistake("a manager has this name too"));
            } else if function.key.plain.0.is_empty() {
                return Err(at.mistake("external state needs a group_by_schema"));
            }
            let table =
                at.section(&[&class_key, "class_name", "parameters", "auto_preload"], &[])?;
            table.only("auto_preload", true)?;
            for named in [&class_key, "class_name"].into_iter().filter_map(|key| table.get(key)) {
                named.choice(&[(class, ())])?;
            }
            let path = table.section("parameters", &["path"], &[])?.read("path", At::text)?;
            let names = Names { own: format!("{id}{state}"), path };
            function.tables.push(around.mapping.table(
                state,
                &names,
                &function.key,
                is_owned,
                &at,
            )?);
        }
    }
    Ok(())
}

/// Everything waits for all of a computation's inputs, which covers any dependency that is stated.
fn check_dependencies(computation: &Computation, section: &Section<'_>) -> Result<()> {
    let streams = computation.inputs.iter().chain(&computation.outputs);
    let mut known = Vec::from_iter(streams.map(|stream| stream.name.as_str()));
    for key in ["timer_streams", "key_visitor_streams", "source_streams"] {
        known.extend(section.by_id(key)?.into_iter().map(|(id, _)| id));
    }
    let check = |name: &str, at: &At<'_>| match known.contains(&name) {
        true => Ok(()),
        false => Err(at.mistake(format_args!("{name:?} is not among the streams {known:?}"))),
    };
    for (name, at) in section.entries("streams_dependency")? {
        check(name, &at)?;
        at.items()?.iter().try_for_each(|parent| check(parent.text()?, parent))?;
    }
    Ok(())
}
