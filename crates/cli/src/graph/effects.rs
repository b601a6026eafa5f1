//! A companion's reply, checked and dealt out to the calls that caused each part of it.

use std::collections::{HashMap, VecDeque};

use forebay::{Context, Error, Result, Time, Value};

use super::request::{Request, Sent};
use super::states::{self, States};
use super::{clock, tables, timers};
use crate::companion::wire;
use crate::rows::Message;
use crate::spec::Table;

enum Effect {
    Emit { message: Message, is_distributed: bool },
    Timer(timers::Change),
    State { name: &'static str, bytes: Option<Vec<u8>>, expiry: Option<Time> },
    Row(&'static Table, Option<Value>),
}

#[derive(Default)]
pub struct Effects {
    /// In the order of their calls.
    all: VecDeque<(usize, Effect)>,
    /// Whether some output has several parents, so that no call can be undone alone.
    pub are_entangled: bool,
}

/// What is wrong with a reply, and the call that it is about, if that is known.
pub struct Flaw {
    pub call: Option<usize>,
    pub error: Error,
}

/// The program's mistake, which no input is to blame for.
fn misuse(cause: impl std::fmt::Display) -> Flaw {
    Flaw { call: None, error: Error::usage(cause) }
}

impl Effects {
    pub fn new(request: &Request, results: wire::Results) -> Result<Self, Flaw> {
        let mut all = Vec::new();
        let are_entangled = results.output.iter().any(|group| group.parent_ids.len() > 1);
        if !results.output.is_empty() {
            let by_id = HashMap::from_iter(request.inputs.iter().map(|it| (&it.id[..], it)));
            for group in &results.output {
                add_group(request, group, &by_id, &mut all)?;
            }
        }
        let function = request.plan.function;
        let call_of = |item: &wire::StateItem, name: &str| {
            let stray = || misuse(format_args!("it wrote {name:?} for a key outside its batch"));
            request.keys.get(&item.key).copied().ok_or_else(stray)
        };
        for wire::State { name, items, .. } in results.internal_states {
            let state = function.states.iter().find(|state| state.name == name);
            let state =
                state.ok_or_else(|| misuse(format_args!("{name:?} is no internal state")))?;
            for item in items {
                let (call, expiry) =
                    (call_of(&item, &name)?, item.expires_at.map(Time::from_micros));
                if expiry.is_some() && !state.expires {
                    return Err(misuse(format_args!("{name:?} is not among expiring_states")));
                }
                let bytes = (!item.reset).then_some(item.state);
                all.push((call, Effect::State { name: &state.name, bytes, expiry }));
            }
        }
        for wire::State { name, items, format, .. } in results.external_states {
            let mut owned = function.tables.iter().filter(|table| !table.is_joined());
            let table = owned.find(|table| table.state == name && format == 0);
            let table =
                table.ok_or_else(|| misuse(format_args!("{name:?} is no table of its own")))?;
            for item in items {
                let call = call_of(&item, &name)?;
                let record = if item.reset { Ok(None) } else { tables::record(table, &item.state) };
                let record = record.map_err(|cause| Flaw {
                    call: Some(call),
                    error: Error::new(format_args!("its row of {name:?}: {cause}")),
                })?;
                all.push((call, Effect::Row(table, record)));
            }
        }
        all.sort_by_key(|(call, _)| *call);
        Ok(Self { all: all.into(), are_entangled })
    }

    pub fn append(&mut self, mut later: Self) {
        self.all.append(&mut later.all);
    }

    /// Does what belongs to one call. Calls come in order.
    pub fn apply(
        &mut self,
        call: usize,
        is_extended: bool,
        states: &mut States,
        ctx: &mut Context<'_, Value, Message>,
    ) -> Result<()> {
        // A call that fails takes all its effects with it.
        let count = self.all.iter().take_while(|(own, _)| *own == call).count();
        for (_, effect) in self.all.drain(..count) {
            match effect {
                Effect::Emit { message, is_distributed: false } => ctx.emit_undistributed(message),
                Effect::Emit { message, .. } => {
                    let time =
                        if is_extended { message.time } else { message.time.max(ctx.time()) };
                    ctx.emit_at(time, message);
                }
                Effect::Timer(change) => change.apply(states, ctx),
                Effect::State { name, bytes, expiry } => states::set(states, name, bytes, expiry),
                Effect::Row(table, record) => tables::set(table, record.as_ref(), ctx)?,
            }
        }
        Ok(())
    }
}

/// A group belongs to the earliest of its parents, whose time its outputs take by default.
fn add_group(
    request: &Request,
    group: &wire::Group,
    by_id: &HashMap<&[u8], &Sent>,
    all: &mut Vec<(usize, Effect)>,
) -> Result<(), Flaw> {
    let parents = group.parent_ids.iter().map(|id| by_id.get(&id[..]).copied());
    let parents = parents.collect::<Option<Vec<_>>>().unwrap_or_default();
    let parent = parents.iter().min_by_key(|parent| (parent.time, parent.call));
    let parent = parent.ok_or_else(|| misuse("an output's parent is not in its batch"))?;
    let blamed = |error| Flaw { call: Some(parent.call), error };
    if ![0, group.messages.len()].contains(&group.distribute.len()) {
        return Err(misuse("its distribute flags and its messages differ in number"));
    }
    for (index, row) in group.messages.iter().enumerate() {
        let is_distributed = group.distribute.get(index).copied().unwrap_or(true);
        if !is_distributed && request.plan.computation.source.is_none() {
            return Err(misuse("only a source may leave a message undistributed"));
        }
        let message = output(request, row, parent.time).map_err(blamed)?;
        all.push((parent.call, Effect::Emit { message, is_distributed }));
    }
    if !group.timers.is_empty() && parents.iter().any(|other| other.key != parent.key) {
        return Err(misuse("it set a timer whose parents have different keys"));
    }
    for timer in &group.timers {
        let change = timers::Change::new(timer, parent.time, request.plan).map_err(blamed)?;
        all.push((parent.call, Effect::Timer(change)));
    }
    Ok(())
}

fn output(request: &Request, row: &wire::Row, parents_time: Time) -> Result<Message> {
    let (computation, is_extended) = (request.plan.computation, request.plan.is_extended);
    let outputs = &computation.outputs;
    let stream = outputs.iter().find(|stream| stream.number as i64 == row.stream_spec_id);
    let stream = *stream.ok_or_else(|| {
        let known = Vec::from_iter(outputs.iter().map(|stream| &stream.name));
        Error::usage(format_args!("it wrote to a stream that is not among its outputs {known:?}"))
    })?;
    let read = || {
        let cells = stream.schema.cells(&row.payload)?;
        let time = clock::stated(row.event_timestamp, is_extended)?.unwrap_or(parents_time);
        let mut message =
            Message { stream, time, row: stream.schema.row(cells.into_iter().map(Ok))? };
        if let Some(source) = &computation.source {
            message.time = clock::assigned(source, &message)?.unwrap_or(time);
        }
        Ok(message)
    };
    read().map_err(|cause: Error| {
        Error::new(format_args!("its output to {:?}: {cause}", stream.name))
    })
}
