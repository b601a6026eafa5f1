//! A whole job on the test's own thread, over a disk in memory.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use forebay_store::MemoryDisk;
use forebay_value::{Time, Value, encode_key};
use serde::Serialize;
use timely::communication::Allocator;
use timely::communication::allocator::Thread;

use super::script::{Line, Scripts, encoded};
use crate::api::job::{LATE, REJECTED};
use crate::commit::catalog::StepKind;
use crate::runtime::environment::{Clock, Environment};
use crate::runtime::mesh::Mesh;
use crate::runtime::round::Node;
use crate::runtime::shared::{Shared, lock};
use crate::runtime::worker::Worker;
use crate::{Counts, Data, Error, Id, Job, Result, Settings, State};

type Describe = Rc<dyn Fn(&Job) -> Result<()>>;

/// Runs a job in memory, with the real engine and one worker.
///
/// Each of the job's sources gives what the test pushes under its name, and each sink collects
/// into memory. The clock starts at 1970 and moves only by hand; a live source stays live, so move
/// the clock up to its events. Every call that adds input or moves time returns once the job has
/// handled all that follows from it.
pub struct Rig {
    describe: Describe,
    settings: Settings,
    pub(super) scripts: Scripts,
    kinds: BTreeMap<String, StepKind>,
    disk: MemoryDisk,
    clock: Clock,
    runs: u64,
    worker: Option<Worker>,
}

/// One output of a step, as [`Rig::emitted`] shows it.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Emitted<T> {
    /// The event.
    pub value: T,
    /// Its event time.
    pub time: Time,
    /// Its id.
    pub id: Id,
    /// The id of the event, timer or visit that caused it.
    pub parent: Id,
    /// False if a source function emitted it as undistributed.
    pub distribute: bool,
}

impl Rig {
    /// Starts the job that `describe` describes.
    pub fn new(describe: impl Fn(&Job) -> Result<()> + 'static) -> Result<Self> {
        Self::with_settings(Settings::new(), describe)
    }

    /// As [`new`](Self::new), with settings such as `on_error`, `delay`, `memory` and the job's flags.
    pub fn with_settings(
        settings: Settings,
        describe: impl Fn(&Job) -> Result<()> + 'static,
    ) -> Result<Self> {
        let mut rig = Self {
            describe: Rc::new(describe),
            settings: settings.workers(1),
            scripts: Scripts::default(),
            kinds: BTreeMap::new(),
            disk: MemoryDisk::default(),
            clock: Clock::manual(Time::EPOCH, Duration::ZERO),
            runs: 0,
            worker: None,
        };
        rig.crash()?;
        Ok(rig)
    }

    /// Gives a source one more record.
    pub fn push(&mut self, source: &str, event: impl Serialize) -> Result<()> {
        self.push_at(source, Time::EPOCH, event)
    }

    /// Gives a source several records, as one batch.
    pub fn push_all(
        &mut self,
        source: &str,
        events: impl IntoIterator<Item: Serialize>,
    ) -> Result<()> {
        let lines = events.into_iter().map(|event| Ok(Line::Event(Time::EPOCH, encoded(&event)?)));
        self.append(source, lines.collect::<Result<_>>()?)
    }

    /// Gives a source a record with an event time, for a job that has no `event_time` step.
    pub fn push_at(&mut self, source: &str, time: Time, event: impl Serialize) -> Result<()> {
        self.append(source, vec![Line::Event(time, encoded(&event)?)])
    }

    /// Moves a source's watermark up to `time`.
    pub fn set_watermark(&mut self, source: &str, time: Time) -> Result<()> {
        self.append(source, vec![Line::Mark(time)])
    }

    /// Moves the wall clock on.
    pub fn advance_clock(&mut self, by: Duration) -> Result<()> {
        self.clock.sleep(by);
        self.settle()
    }

    /// Commits. The rig does so only here, in [`output`](Self::output) and its kin, and to finish.
    pub fn commit(&mut self) -> Result<()> {
        self.attempt(|worker| worker.commit(false, Vec::new()))
    }

    /// Loses all that is not committed, and starts again. The input since the last commit is replayed.
    pub fn crash(&mut self) -> Result<()> {
        self.worker = None;
        self.runs += 1;
        self.disk = self.disk.after_crash(self.runs, true);
        let environment =
            Environment::simulated(Arc::new(self.disk.clone()), self.clock.clone(), self.runs);
        let settings = Settings {
            batch_size: self.settings.batch_size.or(Some(8192)),
            ..self.settings.clone()
        };
        let shared = Shared::open(settings, environment, "/state".into(), None)?;
        let mut worker = Worker::new(
            Mesh::new(Allocator::Thread(Thread::default()), shared.clone()),
            shared.clone(),
        );
        let (graph, aside) = Job::describe(&shared, Some(self.scripts.clone()), &*self.describe)?;
        self.kinds = graph.steps.iter().map(|step| (step.name.clone(), step.kind)).collect();
        worker.open(graph, &aside, true)?;
        self.worker = Some(worker);
        if shared.start.manifest.finished { Ok(()) } else { self.settle() }
    }

    /// Commits, and starts a new version of the job on the same state.
    pub fn upgrade(&mut self, describe: impl Fn(&Job) -> Result<()> + 'static) -> Result<()> {
        if self.worker.is_some() {
            self.attempt(Worker::pause)?;
        }
        self.describe = Rc::new(describe);
        self.crash()
    }

    /// Ends the input, and finishes as `--at-end finish` does.
    pub fn finish(&mut self) -> Result<()> {
        self.attempt(|worker| worker.finish().and_then(|outcome| worker.close(outcome)).map(drop))
    }

    /// Commits, and takes what a sink has received since the last call.
    pub fn output<T: Data>(&mut self, sink: &str) -> Result<Vec<T>> {
        self.commit_if_running()?;
        let sinks = lock(&self.scripts.sinks);
        let rows = sinks.get(sink).ok_or_else(|| unknown("sink", sink, sinks.keys()))?.take();
        rows.iter().map(|row| Ok(forebay_value::decode(row)?)).collect()
    }

    /// Commits, and takes the rows set aside as late since the last call.
    pub fn late(&mut self) -> Result<Vec<Value>> {
        self.aside(LATE)
    }

    /// Commits, and takes the rows set aside as rejected since the last call.
    pub fn rejected(&mut self) -> Result<Vec<Value>> {
        self.aside(REJECTED)
    }

    /// Takes what a step has emitted since the last call or start, in order, undistributed events too.
    pub fn emitted<T: Data>(&mut self, step: &str) -> Result<Vec<Emitted<T>>> {
        self.expect_kind(
            step,
            &[StepKind::Stateless, StepKind::Keyed],
            "calls no code that emits. Ask a later step, or a sink for its output",
        )?;
        let step = &self.running()?.steps[step];
        let traced = step.trace.as_ref().map(|trace| trace.take()).unwrap_or_default();
        let emitted = traced.into_iter().map(|traced| {
            let (value, stamp) = (forebay_value::decode(&traced.value)?, traced.stamp);
            Ok(Emitted {
                value,
                time: stamp.time,
                id: stamp.id,
                parent: traced.parent,
                distribute: stamp.distribute,
            })
        });
        emitted.collect()
    }

    /// Shows `look` a key's state in a step, as of the step's watermark.
    pub fn state<S: State, R>(
        &mut self,
        step: &str,
        key: &(impl Serialize + ?Sized),
        look: impl FnOnce(&S) -> R,
    ) -> Result<R> {
        let (mut bytes, mut look, mut seen) = (Vec::new(), Some(look), None);
        encode_key(key, &mut bytes)?;
        for node in self.nodes(step)? {
            node.inspect(&bytes, &mut |state| {
                seen = state.downcast_ref().zip(look.take()).map(|(state, look)| look(state))
            })?;
        }
        seen.ok_or_else(|| {
            Error::usage(format_args!(
                "step {step:?} has no state of type {}",
                std::any::type_name::<S>()
            ))
        })
    }

    /// How many keys have state or timers in a step.
    pub fn key_count(&mut self, step: &str) -> Result<usize> {
        self.nodes(step)?.map(|node| node.count_keys()).sum()
    }

    /// What has become of a step's input so far.
    pub fn counts(&mut self, step: &str) -> Result<Counts> {
        let is_source = lock(&self.scripts.sources).contains_key(step);
        let steps = &self.running()?.steps;
        let step = steps.get(step).ok_or_else(|| unknown("step", step, steps.keys()))?;
        Ok(Counts::of(&step.tally.borrow(), is_source))
    }

    pub(super) fn commit_if_running(&mut self) -> Result<()> {
        let is_running = self.worker.as_ref().is_some_and(|worker| !worker.is_over());
        if is_running { self.commit() } else { Ok(()) }
    }

    fn aside(&mut self, sink: &str) -> Result<Vec<Value>> {
        self.output::<String>(sink)?.iter().map(|row| Ok(serde_json::from_str(row)?)).collect()
    }

    /// An empty answer about the wrong kind of step would let a test pass by mistake.
    fn expect_kind(&self, step: &str, kinds: &[StepKind], or_else: &str) -> Result<()> {
        match self.kinds.get(step) {
            Some(kind) if kinds.contains(kind) => Ok(()),
            Some(_) => Err(Error::usage(format_args!("step {step:?} {or_else}"))),
            None => Err(unknown("step", step, self.kinds.keys())),
        }
    }

    fn nodes(&mut self, name: &str) -> Result<impl Iterator<Item = &mut Box<dyn Node>>> {
        self.expect_kind(name, &[StepKind::Keyed], "is not a keyed step, so it has no state")?;
        let worker = self.running()?;
        let number = worker.steps[name].number;
        Ok(worker
            .nodes
            .iter_mut()
            .filter(move |(step, _)| step.number == number)
            .map(|(_, node)| node))
    }

    pub(super) fn append(&mut self, source: &str, mut lines: Vec<Line>) -> Result<()> {
        self.attempt(|_| Ok(()))?;
        let mut sources = lock(&self.scripts.sources);
        match sources.get_mut(source) {
            Some(script) => script.append(&mut lines),
            None => return Err(unknown("source", source, sources.keys())),
        }
        drop(sources);
        self.settle()
    }

    fn settle(&mut self) -> Result<()> {
        self.attempt(Worker::settle)
    }

    fn running(&mut self) -> Result<&mut Worker> {
        self.worker.as_mut().ok_or_else(|| {
            Error::usage("the job has stopped on an error. Call crash or upgrade to start it again")
        })
    }

    /// A job that fails has stopped, as a real one has.
    fn attempt(&mut self, act: impl FnOnce(&mut Worker) -> Result<()>) -> Result<()> {
        let worker = self.running()?;
        if worker.is_over() {
            return Err(Error::usage("the job has finished"));
        }
        act(worker).inspect_err(|_| self.worker = None)
    }
}

pub(super) fn unknown<'a>(
    kind: &str,
    name: &str,
    known: impl Iterator<Item = &'a String>,
) -> Error {
    let known: Vec<_> = known.filter(|name| !name.starts_with('$')).collect();
    Error::usage(format_args!("the job has no {kind} named {name:?}. It has {known:?}"))
}
