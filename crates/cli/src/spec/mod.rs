//! A spec and its mapping, read and checked. Whatever is refused is refused here, before a job runs.

mod computation;
mod document;
mod extension;
mod flow;
mod mapping;
mod order;
mod programs;
mod schemas;
#[cfg(test)]
mod tests;

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use forebay::Result;

use self::computation::Surroundings;
pub use self::document::Document;
use self::mapping::Mapping;
use crate::rows::{KeySchema, Schema, Stream};
use crate::yson::Node;

pub struct Pipeline {
    pub streams: Vec<&'static Stream>,
    pub computations: Vec<Computation>,
    /// Each after those that it reads.
    pub stages: Vec<Stage>,
    pub programs: Vec<Program>,
    /// Whether it is a Go job's, and follows `docs/companion-protocol.md`.
    pub is_extended: bool,
}

/// One computation, or all those of a cycle.
pub struct Stage {
    pub members: Vec<usize>,
    pub is_cycle: bool,
}

pub struct Program {
    pub executable: OsString,
    pub arguments: Vec<OsString>,
    pub environment: Vec<(String, String)>,
    pub timeout: Duration,
    pub is_extended: bool,
}

#[derive(Default)]
pub struct Computation {
    pub id: String,
    pub inputs: Vec<&'static Stream>,
    pub outputs: Vec<&'static Stream>,
    pub source: Option<Source>,
    /// `None` for a passthrough.
    pub function: Option<Function>,
    pub sinks: Vec<Sink>,
}

pub struct Source {
    pub step: String,
    /// What its records are read as.
    pub stream: &'static Stream,
    /// `None` for `--input`.
    pub place: Option<PathBuf>,
    pub is_finite: Option<bool>,
    /// `None` for a source without event time.
    pub delay: Option<Duration>,
    pub idle_after: Option<Duration>,
    /// A column of every output stream.
    pub time_column: Option<(String, TimeFormat)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TimeFormat {
    /// A number, of units this many microseconds long.
    Count(i64),
    Iso8601,
}

pub struct Sink {
    pub step: String,
    pub stream: &'static Stream,
    /// `None` for `--output`.
    pub place: Option<PathBuf>,
}

/// The part of a computation that a companion runs.
#[derive(Default)]
pub struct Function {
    pub program: usize,
    /// The computation's spec and dynamic spec, for the companion.
    pub spec: Vec<u8>,
    pub dynamic_spec: Vec<u8>,
    pub key: KeySchema,
    pub states: Vec<InternalState>,
    pub tables: Vec<Table>,
    pub timers: Vec<TimerStream>,
    pub visits: Visits,
    pub in_time_order: bool,
    pub output_lag: Duration,
    pub most_rows: Option<usize>,
}

pub struct InternalState {
    pub name: String,
    pub expires: bool,
}

pub struct TimerStream {
    pub name: String,
    pub by_clock: bool,
}

#[derive(Default)]
pub struct Visits {
    pub stream: String,
    pub every: Option<Duration>,
    pub at_end: bool,
    /// If set, only the keys that have one of these states.
    pub states: Option<Vec<String>>,
}

pub struct Table {
    pub state: String,
    pub database: String,
    pub name: String,
    /// The columns that are not the key's.
    pub schema: Schema,
    /// Set for a joined table.
    pub fresh_for: Option<Duration>,
}

impl Table {
    /// Whether the pipeline only reads it.
    pub fn is_joined(&self) -> bool {
        self.fresh_for.is_some()
    }
}

/// What the command line says in place of the spec.
#[derive(Default)]
pub struct Overrides {
    pub command: Vec<OsString>,
    pub timeout: Option<Duration>,
    /// The flag, if any, with which the job is not tied to this machine's disk.
    pub off_this_disk: Option<&'static str>,
}

impl Pipeline {
    pub fn sources(&self) -> impl Iterator<Item = &Source> {
        self.computations.iter().flat_map(|computation| &computation.source)
    }

    /// Whether the spec says that every source ends.
    pub fn is_finite(&self) -> bool {
        self.sources().all(|source| source.is_finite == Some(true))
    }
}

/// A process runs one pipeline, which every message points into.
pub fn keep<T>(part: T) -> &'static T {
    Box::leak(Box::new(part))
}

pub fn read(document: &Document, mapping: &Document, overrides: &Overrides) -> Result<Pipeline> {
    let top = document.root().section(
        &["spec", "dynamic_spec", "vanilla"],
        &["cluster_url", "path", "proxy_role", "logging", "abort_on_specs_parseability_error"],
    )?;
    let spec = top.need("spec")?.section(
        &["computations", "streams", "resources"],
        &["binary_version", "binary_checksum"],
    )?;
    let all = spec.need("computations")?;
    let declared = all.by_id()?;
    let is_extended = match declared.first() {
        Some((_, first)) => first.node.get("forebay").is_some(),
        None => return Err(all.mistake("there are none")),
    };
    let dynamic =
        top.section("dynamic_spec", &["computations"], &["job_tracker", "job_manager"])?;
    let dynamic = dynamic.by_id("computations")?;
    if let Some((_, stray)) = dynamic.iter().find(|(id, _)| all.node.get(id).is_none()) {
        return Err(stray.mistake("the spec has no such computation"));
    }
    let streams = schemas::streams(&spec, is_extended)?;
    let (resources, programs) = programs::read(&spec, &top, overrides, is_extended)?;
    let mapping = Mapping::read(mapping, overrides.off_this_disk)?;
    let surroundings =
        Surroundings { streams: &streams, resources, mapping: &mapping, is_extended };

    let mut computations = Vec::new();
    for (id, at) in &declared {
        let dynamic = dynamic.iter().find(|(other, _)| other == id).map(|(_, at)| at);
        computations.push(computation::read(id, at, dynamic, &surroundings)?);
    }
    mapping.check_used()?;
    let places = Vec::from_iter(declared.into_iter().map(|(_, at)| at));
    let stages = order::stages(&computations, &places)?;
    Ok(Pipeline { streams, computations, stages, programs, is_extended })
}

fn empty_map() -> Node {
    Node::map([])
}
