//! What a computation has in Flow's specs and in a Go job's alike.

use forebay::Result;

use super::document::{At, Section};
use super::mapping::Mapping;
use super::{Computation, Function, InternalState, TimerStream};
use super::{empty_map, extension, flow, schemas};
use crate::rows::Stream;

pub struct Surroundings<'a> {
    pub streams: &'a [&'static Stream],
    pub resources: Vec<&'a str>,
    pub mapping: &'a Mapping<'a>,
    pub is_extended: bool,
}

#[derive(Clone, Copy)]
pub struct Class {
    pub is_source: bool,
    has_function: bool,
    has_state: bool,
}

const fn class(is_source: bool, has_function: bool, has_state: bool) -> Class {
    Class { is_source, has_function, has_state }
}

const CLASSES: [(&str, Class); 7] = [
    ("NYT::NFlow::NCompanion::TTransformCompanionComputation", class(false, true, true)),
    ("NYT::NFlow::NCompanion::TSwiftMapCompanionComputation", class(false, true, false)),
    ("NYT::NFlow::NCompanion::TSwiftOrderedSourceCompanionComputation", class(true, true, false)),
    (
        "NYT::NFlow::NCompanion::TTransformOrderedSourceCompanionComputation",
        class(true, true, true),
    ),
    ("NYT::NFlow::TSwiftPassthroughOrderedSourceComputation", class(true, false, false)),
    ("NYT::NFlow::TSwiftPassthroughComputation", class(false, false, false)),
    ("NYT::NFlow::TPassthroughComputation", class(false, false, false)),
];

const TUNING: [&str; 8] = [
    "allow_timer_self_dependency",
    "experimental_enable_non_uint_key",
    "heavy_hitters",
    "pivot_finder",
    "timer_page_size",
    "timer_store_backend",
    "use_compact_input_messages",
    "worker_group",
];

impl Class {
    fn keys(self, is_extended: bool) -> Vec<&'static str> {
        let Self { is_source, has_function, has_state } = self;
        let (is_flow, is_transform) = (!is_extended, !is_source && has_state);
        let keys = [
            ("computation_class_name", true),
            ("input_stream_ids", !is_source),
            ("output_stream_ids", true),
            ("group_by_schema", !is_source),
            ("parameters", true),
            ("required_resource_ids", true),
            ("timer_streams", is_transform),
            ("forebay", is_extended),
            ("source_streams", is_flow && is_source),
            ("watermark_strategy", is_flow && is_source),
            ("sinks", is_flow),
            ("streams_dependency", is_flow),
            ("key_visitor_streams", is_flow && is_transform),
            ("external_state_managers", is_flow && is_transform),
            ("external_state_joiners", is_flow && !is_source && has_function),
        ];
        keys.into_iter().filter(|(_, applies)| *applies).map(|(key, _)| key).collect()
    }
}

pub fn read<'a>(
    id: &str,
    at: &At<'a>,
    dynamic: Option<&At<'a>>,
    around: &Surroundings<'a>,
) -> Result<Computation> {
    at.entries()?;
    if at.node.get("computation_class_name").is_none() {
        return Err(at.mistake("computation_class_name is missing"));
    }
    let class = at.near("computation_class_name").choice(&CLASSES)?;
    let section = at.section(&class.keys(around.is_extended), &TUNING)?;
    let streams = |key| -> Result<Vec<_>> {
        section.names(key)?.iter().map(|(_, at)| stream_among(around.streams, at)).collect()
    };
    let (inputs, outputs) = (streams("input_stream_ids")?, streams("output_stream_ids")?);
    if inputs.is_empty() && !class.is_source {
        return Err(at.mistake("input_stream_ids is missing or empty"));
    }
    let key =
        section.read("group_by_schema", |at| schemas::key(at, &inputs, around.is_extended))?;
    let mut computation = Computation { id: id.into(), inputs, outputs, ..Default::default() };
    if class.has_function {
        let key = key.unwrap_or_default();
        // The SDKs read a column's `type` alone.
        let mut spec = at.node.clone();
        spec.set("group_by_schema", key.to_yson());
        computation.function = Some(Function {
            program: program(&section, around)?,
            spec: spec.to_text(),
            dynamic_spec: dynamic.map_or(empty_map().to_text(), |at| at.node.to_text()),
            key,
            states: internal_states(&section)?,
            timers: timer_streams(&section)?,
            ..Default::default()
        });
    } else {
        check_passthrough(&computation, &section)?;
    }
    match around.is_extended {
        true => extension::read(&mut computation, class, section.need("forebay")?, around)?,
        false => flow::read(&mut computation, class, &section, dynamic, around)?,
    }
    Ok(computation)
}

pub fn stream_among(streams: &[&'static Stream], at: &At<'_>) -> Result<&'static Stream> {
    let name = at.text()?;
    streams.iter().find(|stream| stream.name == name).copied().ok_or_else(|| {
        let known = Vec::from_iter(streams.iter().map(|stream| &stream.name));
        at.mistake(format_args!("{name:?} is not among the streams {known:?}"))
    })
}

fn check_passthrough(computation: &Computation, section: &Section<'_>) -> Result<()> {
    section.section("parameters", &[], &[])?;
    let at = section.at.near("output_stream_ids");
    let [output] = computation.outputs[..] else {
        return Err(at.mistake("a passthrough has one output stream"));
    };
    for input in &computation.inputs {
        let shared = output.schema.0.iter();
        let mut shared =
            shared.filter(|it| it.required || input.schema.position(it.name).is_some());
        shared.try_for_each(|it| schemas::check_has(input, it)).map_err(|it| at.mistake(it))?;
    }
    Ok(())
}

fn program(section: &Section<'_>, around: &Surroundings<'_>) -> Result<usize> {
    let known = &around.resources;
    match &section.entries("required_resource_ids")?[..] {
        [] if known.len() == 1 => Ok(0),
        [(id, at)] => {
            at.section(&[], &["alias", "worker", "controller"])?;
            let unknown = || at.mistake(format_args!("it is not among the resources {known:?}"));
            known.iter().position(|other| other == id).ok_or_else(unknown)
        }
        _ => Err(section.at.near("required_resource_ids").mistake(
            "required_resource_ids must name one TCompanionManager of the spec's resources",
        )),
    }
}

/// The other parameters are the program's own.
fn internal_states(section: &Section<'_>) -> Result<Vec<InternalState>> {
    let keys = Vec::from_iter(section.entries("parameters")?.into_iter().map(|(key, _)| key));
    let names = section.section("parameters", &keys, &[])?.names("internal_states")?;
    let read = |(name, at): (&str, At<'_>)| match name.is_empty() || name.starts_with('$') {
        true => Err(at.mistake("a state's name is not empty, and does not start with $")),
        false => Ok(InternalState { name: name.into(), expires: false }),
    };
    names.into_iter().map(read).collect()
}

fn timer_streams(section: &Section<'_>) -> Result<Vec<TimerStream>> {
    const KINDS: [(&str, bool); 4] =
        [("event_time", false), ("system_time", true), ("current_time", true), ("real_time", true)];
    let read = |(name, at): (&str, At<'_>)| {
        let stream = at.section(&["time_type", "deduplicate_equal_timestamps"], &[])?;
        stream.only("deduplicate_equal_timestamps", true)?;
        let by_clock = stream.read("time_type", |at| at.choice(&KINDS))?.unwrap_or(false);
        Ok(TimerStream { name: name.into(), by_clock })
    };
    section.by_id("timer_streams")?.into_iter().map(read).collect()
}
