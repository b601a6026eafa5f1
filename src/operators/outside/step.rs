//! The outside step: each round starts the calls that may start, and collects those that ended.

use std::collections::hash_map::Entry;
use std::collections::{BTreeSet, HashMap, VecDeque};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forebay_value::{Time, format_duration};

use super::backlog::{Backlog, Call, Place};
use super::runner::{Reply, Runner, Task};
use super::{Attempt, Failed, Policy};
use crate::commit::draft::Draft;
use crate::event::{Event, Stamp};
use crate::runtime::edge::{Batch, Edge, Origin};
use crate::runtime::environment::has_elapsed;
use crate::runtime::graph::NextTimer;
use crate::runtime::guard::Failure;
use crate::runtime::mesh::Mesh;
use crate::runtime::opening::Opening;
use crate::runtime::round::{Node, Round, earlier};
use crate::runtime::shared::lock;
use crate::runtime::step::{Culprit, Step};
use crate::state::journal::Durable;
use crate::state::queue::Queue;
use crate::steps::held::HELD_EVENTS;
use crate::steps::route::{Keying, Route};
use crate::{AtEnd, Data, Error, ErrorKind, Output, Result};

/// A worker looks this far into its backlog, beyond the concurrency, for a key that is free.
const LOOK_AHEAD: usize = 4096;

/// The rest between two rounds that only wait for calls.
const NAP: Duration = Duration::from_millis(1);

/// How long calls may put off `--at-end pause`. With no time at all, short runs would never end one.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Edges<T, U> {
    pub results: Edge<U>,
    pub failures: Option<Edge<Failed<T>>>,
    /// For a loop around the step.
    pub hold: NextTimer,
}

type MakeCall<T, U> = Box<dyn FnMut(T, Attempt) -> Reply<U>>;

pub(super) struct OutsideNode<T, U> {
    step: Rc<Step>,
    policy: Policy,
    call: MakeCall<T, U>,
    route: Route<T>,
    backlog: Backlog<T>,
    /// For each key with a call under way, the open calls behind it.
    lanes: HashMap<(u16, Vec<u8>), VecDeque<Place>>,
    ready: BTreeSet<Place>,
    /// With the time at which each is ready again.
    resting: BTreeSet<(Time, Place)>,
    /// With each one's deadline.
    running: Vec<(Place, Time, Task<U>)>,
    runner: Arc<Runner>,
    /// The input's watermark, as of the last round.
    arrived: Time,
    /// When the last event came, or else when the run began.
    last_input: Time,
    passed: Time,
    finishing: bool,
    out: Output<U>,
    failed: Vec<Event<Failed<T>>>,
    edges: Edges<T, U>,
}

impl<T: Data, U: Data> OutsideNode<T, U> {
    pub fn open(
        opening: &Opening<'_>,
        policy: Policy,
        call: MakeCall<T, U>,
        keying: Keying<T>,
        edges: Edges<T, U>,
    ) -> Result<Self> {
        let (step, shared) = (opening.step.clone(), &opening.step.shared);
        let inline = shared.environment.seed.is_some();
        let queue = Queue::open(opening.journal(HELD_EVENTS)?)?;
        edges.hold.set(queue.earliest());
        // Processes share the limit out, and each needs at least one call to get anywhere.
        let (process, processes) = (step.worker / shared.threads, shared.workers / shared.threads);
        let concurrency = ((policy.concurrency + process) / processes).max(1);
        Ok(Self {
            policy,
            call,
            route: Route::new(step.clone(), keying),
            backlog: Backlog::new(queue, shared.start.manifest.epoch),
            lanes: HashMap::new(),
            ready: BTreeSet::new(),
            resting: BTreeSet::new(),
            running: Vec::new(),
            runner: shared.for_step(step.number, || Runner::new(concurrency, inline))?,
            arrived: opening.progress.latest.unwrap_or(Time::MIN),
            last_input: shared.environment.clock.now(),
            passed: opening.progress.watermark.unwrap_or(Time::MIN),
            finishing: false,
            out: Output::new(step.clone(), false, Duration::ZERO),
            failed: Vec::new(),
            edges,
            step,
        })
    }

    fn open_calls(&mut self) -> Result<()> {
        while self.backlog.open.len() < self.policy.concurrency + LOOK_AHEAD
            && let Some(place) = self.backlog.open_next()?
        {
            match self.lanes.entry(lane_of(&self.backlog.open[&place])) {
                Entry::Occupied(lane) => lane.into_mut().push_back(place),
                Entry::Vacant(lane) => {
                    lane.insert(VecDeque::new());
                    self.ready.insert(place);
                }
            }
        }
        Ok(())
    }

    /// Returns whether any attempt started.
    fn start_attempts(&mut self, now: Time) -> Result<bool> {
        // A wait longer than any that was set means that the clock was put back.
        let over = |(at, _): &(Time, Place)| *at <= now || at.since(now) > self.policy.longest_wait;
        while let Some((_, place)) = self.resting.first().copied().filter(over) {
            self.resting.pop_first();
            self.ready.insert(place);
        }
        let mut started = false;
        while !self.ready.is_empty()
            && let Some(permit) = self.runner.permit()
            && let Some(place) = self.ready.pop_first()
            && let Some(Call { event, attempts, .. }) = self.backlog.open.get_mut(&place)
        {
            (started, *attempts) = (true, attempts.saturating_add(1));
            let attempt = Attempt { id: event.stamp.id, time: event.stamp.time, number: *attempts };
            match self.runner.start(permit, || (self.call)(event.value.clone(), attempt)) {
                Ok(task) => self.running.push((place, now + self.policy.timeout, task)),
                Err(failure) => self.conclude(place, Err(failure))?,
            }
        }
        Ok(started)
    }

    /// Returns whether any attempt ended.
    fn collect_attempts(&mut self, now: Time) -> Result<bool> {
        let (running, timeout) = (std::mem::take(&mut self.running), self.policy.timeout);
        let before = running.len();
        for (place, deadline, mut task) in running {
            let outcome = task.outcome().or_else(|| {
                let cause = || format!("no answer within {}", format_duration(timeout));
                (deadline <= now).then(|| Ok(Err(Error::new(cause()))))
            });
            let Call { event, attempts, .. } = &self.backlog.open[&place];
            match outcome {
                None => self.running.push((place, deadline.min(now + timeout), task)),
                Some(Ok(Err(error)))
                    if *attempts <= self.policy.retries && error.kind() != ErrorKind::Refused =>
                {
                    self.resting.insert((now + self.policy.wait(*attempts, event.stamp.id), place));
                }
                Some(Ok(result)) => self.conclude(place, result.map_err(Failure::Input))?,
                Some(Err(failure)) => self.conclude(place, Err(failure))?,
            }
        }
        Ok(self.running.len() < before)
    }

    /// Ends a call, and lets the next one of its key start.
    fn conclude(&mut self, place: Place, outcome: Result<U, Failure>) -> Result<()> {
        let Some(call) = self.backlog.open.remove(&place) else { return Ok(()) };
        if let Entry::Occupied(mut lane) = self.lanes.entry(lane_of(&call)) {
            match lane.get_mut().pop_front() {
                Some(next) => self.ready.extend([next]),
                None => drop(lane.remove()),
            }
        }
        let Call { key, event: Event { stamp, value }, attempts } = call;
        match outcome {
            Ok(result) => {
                self.out.begin(stamp);
                self.out.emit(result);
            }
            Err(Failure::Input(cause)) if self.edges.failures.is_some() => {
                let value = Failed { event: value, cause: cause.to_string(), attempts };
                self.failed.push(Event { stamp: Stamp { id: stamp.id.child(1), ..stamp }, value });
            }
            Err(failure) => {
                let failure = match failure {
                    Failure::Input(cause) => {
                        Failure::Input(cause.at(format!("attempt {attempts}")))
                    }
                    fatal => fatal,
                };
                let culprit = Culprit { key: Some(&key), ..Culprit::event(stamp, Some(&value)) };
                self.step.reject(culprit, failure)?;
            }
        }
        Ok(())
    }

    /// Says what unfinished calls hold up.
    fn report_waiting(&self, now: Time, round: &mut Round<'_>) {
        let shared = &self.step.shared;
        // As unread input, they put off the finish while commits go on. A pause leaves them stored.
        round.status.more_input |= shared.settings.at_end != Some(AtEnd::Pause)
            || !has_elapsed(self.last_input, GRACE, now);
        // A test rig takes all that it is given, or it would wait for its own test.
        let full = self.backlog.exceeds(self.policy.backlog) && self.step.trace.is_none();
        if (full && round.before.more_input) || round.finishing {
            round.status.busy = true;
            if !round.before.active && !round.status.active {
                self.runner.drive(if self.running.is_empty() { Duration::ZERO } else { NAP });
                shared.environment.clock.sleep(NAP);
            }
        }
    }
}

fn lane_of<T>(call: &Call<T>) -> (u16, Vec<u8>) {
    (call.event.stamp.group, call.key.clone())
}

impl<T: Data, U: Data> Node for OutsideNode<T, U> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let (batches, watermark) = self.route.run(round.mesh)?;
        let now = self.step.shared.environment.clock.now();
        self.backlog.drop_copies()?;
        for batch in batches {
            for (event, key) in batch.events.into_iter().zip(batch.keys) {
                self.backlog.add(self.arrived, &key.bytes, event);
                self.last_input = now;
            }
        }
        // It ranks calls that may move between workers, so all must have the same.
        let watermark = round.mesh.gather(watermark)?.into_iter().fold(watermark, Time::min);
        self.arrived = self.arrived.max(watermark);

        if !self.running.is_empty() {
            self.runner.drive(Duration::ZERO);
        }
        round.status.active |= self.collect_attempts(now)?;
        self.open_calls()?;
        round.status.active |= self.start_attempts(now)?;

        let hold = self.backlog.hold();
        if hold.is_some() {
            self.report_waiting(now, round);
        }
        self.edges.hold.set(hold);
        self.passed = self.passed.max(hold.unwrap_or(self.arrived));
        self.edges.results.send(vec![self.out.take_batch(Origin::default())?], self.passed);
        if let Some(failures) = &self.edges.failures {
            failures.send(vec![Batch::of(std::mem::take(&mut self.failed))], self.passed);
        }
        Ok(())
    }

    fn finish_stage(&mut self, _: &mut Mesh, _: Time) -> Result<bool> {
        Ok(!std::mem::replace(&mut self.finishing, true))
    }

    fn caches(&mut self, visit: &mut dyn FnMut(&mut dyn Durable)) {
        visit(&mut self.backlog);
    }

    fn snapshot(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        let mut draft = lock(draft);
        let progress = draft.step(self.step.number);
        progress.watermark = earlier(progress.watermark, Some(self.passed));
        progress.latest = progress.latest.max(Some(self.arrived));
        Ok(())
    }
}
