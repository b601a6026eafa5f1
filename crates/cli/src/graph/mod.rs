//! A pipeline as a job's steps.
//!
//! Steps with state are named for the spec's ids. Those that only route messages have a `:` in
//! their names, which no id has.

mod clock;
mod connectors;
mod effects;
mod handler;
mod request;
mod session;
mod states;
mod tables;
mod timers;

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use forebay::host::{awaiting_clock_timers, notifier, with_holds};
use forebay::{Job, KeyedStream, Result, Value};

use self::handler::Remote;
pub use self::tables::create_tables;
use crate::companion::Companion;
use crate::rows::{Cell, Message, Stream};
use crate::spec::{Computation, Function, Pipeline, Stage};

type Messages = forebay::Stream<Message>;

pub fn describe(job: &Job, pipeline: &'static Pipeline) -> Result<()> {
    let start = |program| Ok(Rc::new(RefCell::new(Companion::new(program, notifier(job))?)));
    let companions = pipeline.programs.iter().map(start).collect::<Result<_>>()?;
    let mut builder = Builder { job, pipeline, companions, waiting: HashMap::new() };
    pipeline.stages.iter().try_for_each(|stage| builder.stage(stage))
}

struct Builder<'a> {
    job: &'a Job,
    pipeline: &'static Pipeline,
    /// This worker's own, by program.
    companions: Vec<Rc<RefCell<Companion>>>,
    /// By stream, a copy for each later stage that reads it.
    waiting: HashMap<usize, Vec<Messages>>,
}

fn has(streams: &[&Stream], stream: &Stream) -> bool {
    streams.iter().any(|other| other.number == stream.number)
}

fn copies(messages: Messages, count: usize, name: &str) -> Vec<Messages> {
    let mut copies = vec![messages];
    for number in 1..count {
        let forked = copies.pop().map(|last| last.fork(&format!("{name}:copy-{number}")));
        copies.extend(forked.into_iter().flat_map(<[_; 2]>::from));
    }
    copies
}

fn merged(all: Vec<Messages>, name: &str) -> Option<Messages> {
    let mut numbers = 1..;
    let mut next_name = || format!("{name}:merge-{}", numbers.next().unwrap_or(0));
    all.into_iter().reduce(|all, one| all.union(&next_name(), one))
}

impl Builder<'_> {
    fn members(&self, stage: &Stage) -> Vec<&'static Computation> {
        stage.members.iter().map(|member| &self.pipeline.computations[*member]).collect()
    }

    fn reads(&self, stage: &Stage, stream: &Stream) -> bool {
        self.members(stage).iter().any(|member| has(&member.inputs, stream))
    }

    fn stage(&mut self, stage: &Stage) -> Result<()> {
        let members = self.members(stage);
        // A loop stores messages under its name, which must not depend on the spec's order.
        let name = members.iter().map(|member| member.id.as_str()).min().unwrap_or_default();
        let streams = self.pipeline.streams.iter().filter(|stream| self.reads(stage, stream));
        let numbers = Vec::from_iter(streams.map(|stream| stream.number));
        let inputs = numbers.iter().filter_map(|number| self.waiting.get_mut(number)?.pop());
        let Some(input) = merged(inputs.collect(), name) else {
            let output = self.source(members[0])?;
            return self.hand_on(members[0], stage, output).map(drop);
        };
        if !stage.is_cycle {
            let output = self.transform(members[0], input)?;
            return self.hand_on(members[0], stage, output).map(drop);
        }
        // Every stream within a cycle goes through the loop's head, whatever the cycle's shape.
        let name = format!("{name}:cycle");
        let ((all, feedback), mut returning) = (input.feedback(&name), Vec::new());
        for (member, copy) in members.iter().copied().zip(copies(all, members.len(), &name)) {
            let own = move |message: &Message| has(&member.inputs, message.stream);
            let output = self.transform(member, copy.filter(&format!("{}:own", member.id), own))?;
            returning.extend(self.hand_on(member, stage, output)?);
        }
        if let Some(returning) = merged(returning, &name) {
            returning.feed_back(feedback);
        }
        Ok(())
    }

    fn source(&self, computation: &'static Computation) -> Result<Messages> {
        let source = computation.source.as_ref();
        let source = source.ok_or_else(|| forebay::Error::usage("a computation has no input"))?;
        let records = connectors::read(self.job, source)?;
        let messages = match &computation.function {
            Some(function) => {
                self.process(computation, function, records.by_partition(&computation.id))
            }
            None => records.apply(&format!("{}:time", computation.id), move |mut message, out| {
                message.time = clock::assigned(source, &message)?.unwrap_or(out.time());
                out.emit(message);
                Ok(())
            }),
        };
        Ok(connectors::timed(messages, source, self.pipeline.is_extended))
    }

    fn transform(&self, computation: &'static Computation, input: Messages) -> Result<Messages> {
        let Some(function) = &computation.function else {
            let output = computation.outputs[0];
            return Ok(input.try_map(&computation.id, move |message| pass(&message, output)));
        };
        let key_of = move |message: &Message| match request::key_cells(&function.key, message) {
            Ok(cells) => function.key.value(&cells),
            Err(error) => forebay::host::fail(error),
        };
        let keyed = input.key_by(key_of).state_depends_on(function.key.meaning());
        let mut keyed = tables::attach(keyed, function)?;
        keyed = function.visits.every.into_iter().fold(keyed, KeyedStream::visit_every);
        if function.visits.at_end {
            keyed = keyed.visit_at_end();
        }
        if function.in_time_order {
            keyed = keyed.in_time_order();
        }
        if !self.pipeline.is_extended && !function.timers.is_empty() {
            keyed = with_holds(awaiting_clock_timers(keyed));
        }
        Ok(self.process(computation, function, keyed.output_lag(function.output_lag)))
    }

    fn process(
        &self,
        computation: &'static Computation,
        function: &'static Function,
        mut keyed: KeyedStream<Value, Message>,
    ) -> Messages {
        let is_extended = self.pipeline.is_extended;
        states::declare(&mut keyed, function, is_extended);
        let plan = request::Plan { computation, function, is_extended };
        let companion = self.companions[function.program].clone();
        keyed.process(&computation.id, Remote::new(self.job, plan, companion))
    }

    /// Gives each output stream to its sinks and readers. Returns those that its own stage reads.
    fn hand_on(
        &mut self,
        computation: &'static Computation,
        stage: &Stage,
        all: Messages,
    ) -> Result<Vec<Messages>> {
        let (mut rest, mut returning) = (Some(all), Vec::new());
        for (index, stream) in computation.outputs.iter().copied().enumerate() {
            let (name, Some(mut own)) =
                (format!("{}:{}", computation.id, stream.name), rest.take())
            else {
                break;
            };
            if index + 1 < computation.outputs.len() {
                let parts =
                    own.split(&format!("{name}:split"), |it| it.stream.number == stream.number);
                (own, rest) = (parts.0, Some(parts.1));
            }
            let sinks = computation.sinks.iter().filter(|sink| sink.stream.number == stream.number);
            let readers = self.pipeline.stages.iter().filter(|stage| self.reads(stage, stream));
            let mut copies =
                copies(own, sinks.clone().count() + readers.count(), &name).into_iter();
            sinks.zip(&mut copies).try_for_each(|(sink, copy)| connectors::write(copy, sink))?;
            if self.reads(stage, stream) {
                returning.extend(copies.next());
            }
            self.waiting.insert(stream.number, copies.collect());
        }
        Ok(returning)
    }
}

/// The message as one of another stream, whose columns it fills by name.
fn pass(message: &Message, stream: &'static Stream) -> Result<Message> {
    let from = &message.stream.schema;
    if *from == stream.schema {
        return Ok(Message { stream, ..message.clone() });
    }
    let cells = from.cells(&message.row)?;
    let cell = |name: &&str| Ok(from.position(name).map_or(Cell::Null, |place| cells[place]));
    let row = stream.schema.row(stream.column_names.iter().map(cell))?;
    Ok(Message { stream, time: message.time, row })
}
