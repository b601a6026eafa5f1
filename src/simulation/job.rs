//! A plan as a real job, described through the public API.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::Duration;

use super::logic::{self, Called, Input, Scope};
use super::plan::{Item, Kind, Plan, StepPlan, Traits};
use crate::{
    Context, Control, Error, ExpiringMap, Handler, Job, ListState, MapState, Read, Records, Result,
    Source, Stream, Time, Timer, ValueState,
};

/// Pauses the job after a number of reads and calls.
#[derive(Clone)]
pub struct Fuse {
    pub control: Control,
    pub left: Arc<AtomicI64>,
}

impl Fuse {
    fn burn(&self) {
        if self.left.fetch_sub(1, Relaxed) == 0 {
            self.control.pause();
        }
    }
}

pub fn describe(plan: &Plan, fuse: &Fuse, job: &Job) {
    let traits = plan.traits;
    let sources = plan.sources.iter().map(|source| {
        let mut stream = job.read(source.name, Partitions(source.partitions.clone(), fuse.clone()));
        if let Some(name) = source.function {
            stream = stream.process_source(name, Sift(traits));
        }
        let delay = Duration::from_micros(source.delay as u64);
        stream.event_time(|item| Time::from_micros(item.time), delay)
    });
    let mut stream = sources.reduce(|left, right| left.union("sources", right)).unwrap();
    if plan.forks {
        let branch = |stream: Stream<Item>, side: u64| {
            stream.apply(&format!("branch-{side}"), move |item, out| {
                let items = logic::branch(traits, side, item).map_err(Error::new)?;
                items.into_iter().for_each(|item| out.emit(item));
                Ok(())
            })
        };
        let (left, right) = stream.fork("fork");
        stream = branch(left, 0).union("branches", branch(right, 1));
    }
    for step in &plan.steps {
        stream = add_step(stream, Keyed { step: *step, traits, fuse: fuse.clone() });
        if step.tapped {
            let (tap, rest) = stream.fork(&format!("{}-fork", step.name));
            tap.write(&format!("{}-tap", step.name), job.output());
            stream = rest;
        }
    }
    stream.write("results", job.output());
}

fn add_step(stream: Stream<Item>, handler: Keyed) -> Stream<Item> {
    let StepPlan { name, kind, visits, .. } = handler.step;
    let process = |stream: Stream<Item>| {
        let mut keyed = stream.key_by(|item| item.key);
        if matches!(kind, Kind::Ledger | Kind::OrderedWindows) {
            keyed = keyed.in_time_order();
        }
        if visits { keyed.visit_at_end() } else { keyed }.process(name, handler)
    };
    if kind != Kind::Loop {
        return process(stream);
    }
    let (inside, feedback) = stream.feedback(&format!("{name}-loop"));
    let (again, done) = process(inside).split(&format!("{name}-split"), |item| item.laps > 0);
    again.feed_back(feedback);
    done
}

struct Partitions(Vec<Vec<Option<Item>>>, Fuse);

impl Source for Partitions {
    type Event = Item;
    type Position = usize;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok((0..self.0.len()).map(|number| number.to_string()).collect())
    }

    fn read(
        &mut self,
        name: &str,
        position: &mut Option<usize>,
        out: &mut Records<Item>,
    ) -> Result<Read> {
        let (records, position) = (&self.0[name.parse::<usize>()?], position.get_or_insert(0));
        self.1.burn();
        while !out.is_full() {
            match records.get(*position) {
                Some(Some(item)) => out.push(*item),
                Some(None) => out.reject(format_args!("unreadable {position}"), b"?"),
                None => return Ok(Read::End),
            }
            *position += 1;
        }
        Ok(Read::More)
    }
}

/// Some failures are panics, raised so that they print nothing.
fn raise(outcome: Called) -> Result<()> {
    match outcome {
        Err(cause) if cause.ends_with('7') => std::panic::resume_unwind(Box::new(cause)),
        outcome => outcome.map_err(Error::new),
    }
}

struct Sift(Traits);

impl Handler<u32, Item> for Sift {
    type State = ValueState<u64>;
    type Output = Item;

    fn on_event(
        &mut self,
        item: Item,
        digest: &mut ValueState<u64>,
        ctx: &mut Context<'_, u32, Item>,
    ) -> Result<()> {
        raise(logic::sift(self.0, digest.or_default(), item, |item, distribute| {
            if distribute { ctx.emit(item) } else { ctx.emit_undistributed(item) }
        }))
    }
}

/// A value with its padding.
type Padded = (u64, String);

crate::state! {
    struct States {
        value: ValueState<[u64; 3]>,
        list: ListState<Padded>,
        map: MapState<i64, Padded>,
        recent: ExpiringMap<i64, Padded>,
    }
}

struct Keyed {
    step: StepPlan,
    traits: Traits,
    fuse: Fuse,
}

impl Keyed {
    fn call(
        &self,
        input: Input<'_>,
        states: &mut States,
        ctx: &mut Context<'_, u64, Item>,
    ) -> Result<()> {
        self.fuse.burn();
        let mut call = Call { states, ctx, padding: self.traits.padding };
        raise(logic::handle(self.step.kind, self.traits, input, &mut call))
    }
}

impl Handler<u64, Item> for Keyed {
    type State = States;
    type Output = Item;

    fn on_event(
        &mut self,
        item: Item,
        states: &mut States,
        ctx: &mut Context<'_, u64, Item>,
    ) -> Result<()> {
        self.call(Input::Event(item), states, ctx)
    }

    fn on_timer(
        &mut self,
        timer: Timer<'_>,
        states: &mut States,
        ctx: &mut Context<'_, u64, Item>,
    ) -> Result<()> {
        self.call(Input::Timer(timer.name, timer.time.micros()), states, ctx)
    }

    fn on_visit(&mut self, states: &mut States, ctx: &mut Context<'_, u64, Item>) -> Result<()> {
        self.call(Input::Visit, states, ctx)
    }
}

struct Call<'a, 'b> {
    states: &'a mut States,
    ctx: &'a mut Context<'b, u64, Item>,
    padding: usize,
}

impl Call<'_, '_> {
    fn pad(&self, value: u64) -> Padded {
        (value, ".".repeat(self.padding))
    }
}

impl Scope for Call<'_, '_> {
    fn key(&self) -> u64 {
        *self.ctx.key()
    }

    fn now(&self) -> i64 {
        self.ctx.time().micros()
    }

    fn emit(&mut self, item: Item) {
        self.ctx.emit(item);
    }

    fn value(&self) -> Option<[u64; 3]> {
        self.states.value.get().copied()
    }

    fn set_value(&mut self, value: Option<[u64; 3]>) {
        match value {
            Some(value) => self.states.value.set(value),
            None => self.states.value.clear(),
        }
    }

    fn list(&self) -> Vec<u64> {
        self.states.list.iter().map(|(value, _)| value).collect()
    }

    fn push(&mut self, value: u64) {
        self.states.list.push(self.pad(value));
    }

    fn overwrite(&mut self, index: usize, value: u64) {
        self.states.list.get_mut(index).into_iter().for_each(|entry| entry.0 = value);
    }

    fn clear_list(&mut self) {
        self.states.list.clear();
    }

    fn entries(&self, first: i64) -> Vec<(i64, u64)> {
        self.states.map.range(first..).map(|(entry, (value, _))| (entry, value)).collect()
    }

    fn put(&mut self, entry: i64, value: Option<u64>) -> Option<u64> {
        let old = match value {
            Some(value) => self.states.map.insert(&entry, self.pad(value)),
            None => self.states.map.remove(&entry),
        };
        old.map(|(value, _)| value)
    }

    fn clear_map(&mut self) {
        self.states.map.clear();
    }

    fn recent(&self) -> Vec<u64> {
        self.states.recent.iter().map(|(_, (value, _))| value).collect()
    }

    fn remember(&mut self, entry: i64, value: u64, expiry: i64) {
        self.states.recent.insert(&entry, self.pad(value), Time::from_micros(expiry));
    }

    fn set_timer(&mut self, name: Option<&'static str>, time: i64) {
        match name {
            Some(name) => self.ctx.set_named_timer(name, Time::from_micros(time)),
            None => self.ctx.set_timer(Time::from_micros(time)),
        }
    }

    fn cancel_timer(&mut self, name: Option<&'static str>, time: i64) {
        match name {
            Some(name) => self.ctx.cancel_named_timer(name),
            None => self.ctx.cancel_timer(Time::from_micros(time)),
        }
    }
}
