//! A batch for a companion: its inputs, and the state of their keys.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};

use bytes::Bytes;
use forebay::host::Input;
use forebay::{Context, Result, Time, Value};

use super::states::{self, States};
use super::{clock, tables, timers};
use crate::companion::wire;
use crate::rows::{Cell, KeySchema, Message, PARTITION_KEY};
use crate::spec::{Computation, Function};

#[derive(Clone, Copy)]
pub struct Plan {
    pub computation: &'static Computation,
    pub function: &'static Function,
    pub is_extended: bool,
}

/// An input that a request holds.
pub struct Sent {
    /// Its number among the engine's calls.
    pub call: usize,
    pub id: Bytes,
    pub time: Time,
    /// The first call of its key.
    pub key: usize,
}

pub struct Request {
    pub plan: Plan,
    pub batch: wire::Batch,
    pub inputs: Vec<Sent>,
    /// Each key's first call.
    pub keys: HashMap<Bytes, usize>,
    /// Keys and states that have expired for the key's inputs so far. An earlier input may see them.
    unseen: HashSet<(usize, usize)>,
    watermark: Time,
}

/// A message's cell for each of the key's plain columns.
pub fn key_cells<'a>(key: &KeySchema, message: &'a Message) -> Result<Vec<Cell<'a>>> {
    let schema = &message.stream.schema;
    let cells = schema.cells(&message.row)?;
    let places = key.plain.0.iter().map(|column| schema.position(column.name));
    Ok(places.map(|place| place.map_or(Cell::Null, |place| cells[place])).collect())
}

impl Request {
    pub fn new(plan: Plan, room: usize) -> Self {
        let Function { states, tables, .. } = plan.function;
        let state = |name: &String, schema| wire::State {
            name: name.clone(),
            schema,
            ..Default::default()
        };
        let tables = |is_joined| {
            let tables = tables.iter().filter(|table| table.is_joined() == is_joined);
            tables.map(|it| state(&it.state, Some(it.schema.to_yson().to_text()))).collect()
        };
        let batch = wire::Batch {
            computation_id: plan.computation.id.clone(),
            internal_states: states.iter().map(|it| state(&it.name, None)).collect(),
            external_states: tables(false),
            joined_external_states: tables(true),
            ..Default::default()
        };
        let (inputs, keys) = (Vec::with_capacity(room), HashMap::with_capacity(room));
        Self { plan, batch, inputs, keys, unseen: HashSet::new(), watermark: Time::MAX }
    }

    pub fn add(
        &mut self,
        call: usize,
        input: &Input<'_, Message>,
        states: &States,
        ctx: &Context<'_, Value, Message>,
    ) -> Result<()> {
        let Plan { computation, function, is_extended } = self.plan;
        if let (Input::Visit, Some(names)) = (input, &function.visits.states)
            && names.iter().all(|name| states::get(states, name).is_none())
        {
            return Ok(());
        }
        let is_source = computation.source.is_some();
        let key = match input {
            _ if is_source => PARTITION_KEY,
            Input::Event(message) => function.key.row(&key_cells(&function.key, message)?),
            _ => function.key.row_of_value(ctx.key())?,
        };
        let time = match input {
            Input::Event(message) if !is_extended && !is_source => message.time,
            Input::Timer(timer) => {
                states::timer_time(states, timer.name.unwrap_or_default()).unwrap_or(ctx.time())
            }
            _ => ctx.time(),
        };
        let (first, is_new) = match self.keys.entry(key.clone()) {
            Entry::Occupied(known) => (*known.get(), false),
            Entry::Vacant(new) => (*new.insert(call), true),
        };
        self.add_states(&key, (first, is_new), states, ctx)?;

        let id = Bytes::from(ctx.id().to_string());
        let on_wire = |time| clock::to_wire(time, is_extended);
        let (system_timestamp, event_timestamp) = (on_wire(ctx.clock()), on_wire(time));
        let signal = |stream: &str, key| wire::Signal {
            message_id: id.clone(),
            system_timestamp,
            event_timestamp,
            stream_id: stream.into(),
            key,
            ..Default::default()
        };
        match input {
            Input::Event(Message { stream, row, .. }) => {
                let message = wire::Row {
                    message_id: id.clone(),
                    system_timestamp,
                    payload: row.clone(),
                    stream_spec_id: stream.number as i64,
                    event_timestamp: Some(event_timestamp),
                };
                self.batch.messages.push(wire::KeyedRow { message, key });
            }
            Input::Timer(timer) => {
                let (stream, name) = timers::parts(timer.name.unwrap_or_default());
                let (trigger_timestamp, name) = (Some(on_wire(timer.time)), name.map(String::from));
                self.batch.timers.push(wire::Signal {
                    trigger_timestamp,
                    name,
                    ..signal(stream, key)
                });
            }
            Input::Visit => self.batch.visits.push(signal(&function.visits.stream, key)),
        }
        // In time order, the step has already moved on to the last of these inputs.
        let reached = if function.in_time_order { ctx.time() } else { Time::MAX };
        self.watermark = self.watermark.min(reached).min(ctx.watermark());
        self.inputs.push(Sent { call, id, time, key: first });
        Ok(())
    }

    fn add_states(
        &mut self,
        key: &Bytes,
        (first, is_new): (usize, bool),
        states: &States,
        ctx: &Context<'_, Value, Message>,
    ) -> Result<()> {
        let function = self.plan.function;
        let item = |state, expiry: Option<Time>| wire::StateItem {
            key: key.clone(),
            reset: false,
            state,
            expires_at: expiry.map(Time::micros),
        };
        for (number, state) in function.states.iter().enumerate() {
            if !(is_new || state.expires && self.unseen.remove(&(first, number))) {
                continue;
            }
            match states::get(states, &state.name) {
                Some((bytes, expiry)) => {
                    self.batch.internal_states[number].items.push(item(bytes, expiry));
                }
                None if state.expires => drop(self.unseen.insert((first, number))),
                None => {}
            }
        }
        let mut owned = self.batch.external_states.iter_mut();
        let mut joined = self.batch.joined_external_states.iter_mut();
        for table in function.tables.iter().filter(|_| is_new) {
            let state = if table.is_joined() { joined.next() } else { owned.next() };
            let row = tables::get(table, ctx)?;
            state.into_iter().for_each(|state| state.items.push(item(row.to_vec(), None)));
        }
        Ok(())
    }

    /// Adds what is known only once all inputs are in.
    pub fn seal(&mut self) {
        let Plan { computation, function, is_extended } = self.plan;
        let read =
            computation.source.iter().map(|source| &source.stream).chain(&computation.inputs);
        let names = read.map(|it| &it.name).chain(function.timers.iter().map(|it| &it.name));
        let watermark = clock::to_wire(self.watermark, is_extended);
        self.batch.watermarks =
            names.map(|name| wire::Watermark { stream_id: name.clone(), watermark }).collect();
        self.batch.internal_states.retain(|state| !state.items.is_empty());
    }
}
