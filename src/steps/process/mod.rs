//! The keyed step: decides what its handler sees next, among events, timers and visits.

use std::any::Any;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use forebay_value::Time;

use super::calls::Calls;
use super::held::{HELD_EVENTS, Held};
use super::holds::Holds;
use super::route::{Keying, Route};
use super::upcoming::Due;
use crate::api::context::Scene;
use crate::api::output::Output;
use crate::commit::draft::Draft;
use crate::runtime::edge::{Edge, Origin};
use crate::runtime::environment::has_elapsed;
use crate::runtime::finish::{NO_TIMES, Timed, Times};
use crate::runtime::graph::NextTimer;
use crate::runtime::guard::guard_plainly;
use crate::runtime::mesh::Mesh;
use crate::runtime::opening::Opening;
use crate::runtime::round::{Node, Round, earlier};
use crate::runtime::shared::lock;
use crate::state::external::External;
use crate::state::journal::Durable;
use crate::state::key::Key;
use crate::state::keyed::Keyed;
use crate::state::queue::Queue;
use crate::state::walk::Walk;
use crate::{AtEnd, Data, Handler, Result};

/// How many queue entries have their keys fetched together.
const LOOK_AHEAD: usize = 512;

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub in_time_order: bool,
    pub visit_every: Option<Duration>,
    pub visit_at_end: bool,
    pub lag: Duration,
    /// Whether this is a source function, whose batches stay apart until they are accounted for.
    pub in_source: bool,
    pub drops_undistributed: bool,
    /// Whether pending timers may hold back the watermark of the step's output.
    pub has_holds: bool,
    /// Whether the job waits for the step's clock timers before it finishes.
    pub awaits_clock: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Running,
    Finishing,
    /// A walk finds the last pending deadlines, so clock timers stand still.
    Measuring,
}

enum Purpose {
    Visit { began: Time },
    FindDeadlines,
}

pub(crate) struct ProcessNode<K, T, H: Handler<K, T>> {
    options: Options,
    route: Route<T>,
    calls: Calls<K, T, H>,
    held: Option<Queue<Held<T>>>,
    latest_held: Option<Time>,
    holds: Option<Holds>,
    walk: Option<(Walk, Purpose)>,
    /// `None` while a scheduled visit is under way on any worker.
    visited_at: Option<Time>,
    /// The time up to which the step has handled everything.
    passed: Time,
    stage: Stage,
    /// At the finish, timers run up to these times though the watermark and the clock lag behind.
    until: Times,
    /// The latest pending timers.
    deadlines: Times,
    next_timer: NextTimer,
    output: Edge<H::Output>,
}

impl<K: Data, T: Data, H: Handler<K, T>> ProcessNode<K, T, H> {
    pub fn open(
        opening: &Opening<'_>,
        mut handler: H,
        (keying, mut options, external): (Keying<T>, Options, Option<Rc<dyn External>>),
        (output, next_timer): (Edge<H::Output>, NextTimer),
    ) -> Result<Self> {
        let (step, progress) = (&opening.step, opening.progress);
        let keyed = Keyed::open(opening)?;
        if let Some(external) = external {
            keyed.link.external.get_or_init(|| external);
        }
        let held = options
            .in_time_order
            .then(|| Queue::open(opening.journal(HELD_EVENTS)?))
            .transpose()?;
        let holds = options.has_holds.then(|| Holds::open(opening)).transpose()?;
        options.awaits_clock &= opening.at_end == AtEnd::Finish;
        handler.open(&step.worker_info())?;
        next_timer.set(keyed.wakes.earliest());
        let scene = Scene::new(progress.watermark.unwrap_or(Time::MIN), &options);
        Ok(Self {
            route: Route::new(step.clone(), keying),
            calls: Calls::new(
                handler,
                keyed,
                Output::new(step.clone(), options.in_source, options.lag),
                scene,
            ),
            latest_held: progress.latest,
            walk: None,
            visited_at: progress.visited_at,
            passed: progress.watermark.unwrap_or(Time::MIN),
            stage: Stage::Running,
            until: NO_TIMES,
            deadlines: NO_TIMES,
            options,
            held,
            holds,
            next_timer,
            output,
        })
    }

    /// Runs timers up to `timers_until` and held events up to `events_until`, merged by time.
    /// Returns the time of the first that is left over.
    fn run_due(
        &mut self,
        timers_until: Time,
        events_until: Option<Time>,
        round: &mut Round<'_>,
    ) -> Result<Option<Time>> {
        let has_tables = self.calls.keyed.link.external.get().is_some();
        for done in 0.. {
            let timer = self.calls.keyed.wakes.peek(timers_until)?;
            let event = match (&mut self.held, events_until) {
                (Some(held), Some(until)) => held.peek(until)?,
                _ => None,
            };
            let next = earlier(timer, event);
            let Some(next) = next.filter(|_| done < 4 * round.orders.portion) else {
                // The calls that wait may set timers.
                if self.calls.flush()? {
                    continue;
                }
                return Ok(next);
            };
            if done % LOOK_AHEAD == 8 {
                self.look_ahead(timers_until)?;
            }
            round.status.active = true;
            self.calls.scene.watermark = self.calls.scene.watermark.max(next);
            if timer == Some(next) {
                let Some(entry) = self.calls.keyed.wakes.pop()? else { continue };
                if self.calls.awaits(entry.group, &entry.item.key)? {
                    self.calls.keyed.wakes.put_back(entry);
                    self.calls.flush()?;
                    continue;
                }
                if has_tables {
                    self.fetch_rows(&entry.item.key, timers_until, false)?;
                }
                self.calls.wake(entry)?;
            } else if let Some(queue) = &mut self.held {
                let Some(held) = queue.pop()? else { continue };
                if self.calls.awaits(held.group, &held.item.key)? {
                    queue.put_back(held);
                    self.calls.flush()?;
                    continue;
                }
                if has_tables {
                    self.fetch_rows(&held.item.key, timers_until, false)?;
                }
                let (key, event) = held.into_event();
                let slot = self.calls.keyed.resolve_one(&Key::in_group(event.stamp.group, &key))?;
                self.calls.submit(slot, Due::Event(event))?;
            }
        }
        Ok(None)
    }

    fn look_ahead(&mut self, until: Time) -> Result<()> {
        let keyed = &mut self.calls.keyed;
        if !keyed.link.table.borrow().is_large() {
            return Ok(());
        }
        let wakes = keyed
            .wakes
            .upcoming()
            .take(LOOK_AHEAD)
            .map(|wake| (wake.rank, wake.group, &wake.item.key));
        let events = self.held.iter().flat_map(|held| held.upcoming().take(LOOK_AHEAD));
        let entries = wakes.chain(events.map(|event| (event.rank, event.group, &event.item.key)));
        let due = entries.filter(|(rank, ..)| rank.time <= until);
        let keys: Vec<Key> = due.map(|(_, group, key)| Key::in_group(group, key)).collect();
        let mut slots = Vec::new();
        keyed.resolve(&keys, &mut slots)?;
        keyed.warm(&[], &slots, true);
        keyed.warm(&slots, &[], true);
        Ok(())
    }

    /// If external state lacks the key's rows, reads them with those of the keys that are due next.
    fn fetch_rows(&self, key: &[u8], until: Time, by_clock: bool) -> Result<()> {
        let keyed = &self.calls.keyed;
        let Some(external) = keyed.link.external.get().filter(|external| !external.holds(key))
        else {
            return Ok(());
        };
        let wakes = if by_clock { &keyed.clock_wakes } else { &keyed.wakes };
        let wakes = wakes.upcoming().take(LOOK_AHEAD).map(|wake| (wake.rank, &*wake.item.key));
        let held = self.held.iter().filter(|_| !by_clock);
        let events = held.flat_map(|held| held.upcoming().take(LOOK_AHEAD));
        let entries = wakes.chain(events.map(|event| (event.rank, &*event.item.key)));
        let due = entries.filter(|(rank, _)| rank.time <= until).map(|(_, key)| key);
        self.calls.fetch_rows(&mut due.chain([key]), &**external)
    }

    fn run_clock_timers(&mut self, round: &mut Round<'_>) -> Result<()> {
        let until = self.until[1].max(round.orders.now);
        for _ in 0..round.orders.portion {
            if self.calls.keyed.clock_wakes.peek(until)?.is_none() {
                return self.calls.flush().map(drop);
            }
            round.status.active = true;
            let Some(entry) = self.calls.keyed.clock_wakes.pop()? else { continue };
            if self.calls.awaits(entry.group, &entry.item.key)? {
                self.calls.keyed.clock_wakes.put_back(entry);
                self.calls.flush()?;
                continue;
            }
            self.fetch_rows(&entry.item.key, until, true)?;
            self.calls.wake(entry)?;
        }
        round.status.busy = true;
        self.calls.flush().map(drop)
    }

    fn start_scheduled_visit(&mut self, round: &mut Round<'_>) -> Result<()> {
        let (Some(period), now) = (self.options.visit_every, round.orders.now) else {
            return Ok(());
        };
        if round.before.visiting || round.finishing {
            return Ok(());
        }
        // The period runs from the end of a visit, so that a long one leaves time for all else.
        if has_elapsed(*self.visited_at.get_or_insert(now), period, now) && !round.orders.pause {
            self.walk = Some((Walk::begin(&mut self.calls.keyed)?, Purpose::Visit { began: now }));
            self.visited_at = None;
        }
        Ok(())
    }

    fn continue_walk(&mut self, round: &mut Round<'_>) -> Result<()> {
        let Some((walk, purpose)) = &mut self.walk else { return Ok(()) };
        let slots = walk.next(&mut self.calls.keyed, round.orders.portion)?;
        let time = match (self.stage, self.calls.scene.watermark) {
            (Stage::Running, Time::MIN) => Time::EPOCH,
            (Stage::Running, watermark) => watermark,
            _ => round.before.largest_time.unwrap_or(Time::EPOCH).max(self.output.watermark()),
        };
        let link = &self.calls.keyed.link;
        if let (Some(external), Purpose::Visit { .. }) = (link.external.get(), &purpose) {
            let keys =
                Vec::from_iter(slots.iter().map(|slot| link.table.borrow().key(*slot as usize)));
            self.calls.fetch_rows(&mut keys.iter().map(|key| &*key.bytes), &**external)?;
        }
        for slot in slots.iter().map(|slot| *slot as usize) {
            match purpose {
                Purpose::Visit { began } => self.calls.visit(slot, time, *began)?,
                Purpose::FindDeadlines => {
                    self.calls.keyed.raise_to_deadlines(slot, &mut self.deadlines)?
                }
            }
        }
        self.calls.flush()?;
        round.status.active |= !slots.is_empty();
        if slots.len() < round.orders.portion {
            self.walk = None;
        }
        round.status.visiting |= self.walk.is_some();
        Ok(())
    }
}

impl<K: Data, T: Data, H: Handler<K, T>> Node for ProcessNode<K, T, H> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let (mut arrived, watermark) = self.route.run(round.mesh)?;
        if H::FORESEES && !self.options.in_source {
            // Each batch is a round trip, so the round's events go as one.
            arrived = Vec::from_iter(arrived.into_iter().reduce(|mut all, mut batch| {
                all.events.append(&mut batch.events);
                all.keys.append(&mut batch.keys);
                all
            }));
        }
        let scene = &mut self.calls.scene;
        scene.clock = if self.stage == Stage::Running {
            round.orders.now
        } else {
            scene.clock.max(round.orders.now)
        };
        let (mut batches, watermark) = (Vec::new(), watermark.max(self.passed));
        if self.held.is_none() {
            self.calls.prefetch(&arrived)?;
        }
        if let Some(external) = self.calls.keyed.link.external.get() {
            let keys = arrived.iter().flat_map(|batch| &batch.keys);
            self.calls.fetch_rows(&mut keys.map(|key| &*key.bytes), &**external)?;
        }
        for mut batch in arrived {
            self.calls.out.step.order.set(batch.origin.order);
            if let Some(held) = &mut self.held {
                for (event, key) in batch.events.into_iter().zip(batch.keys) {
                    self.latest_held = self.latest_held.max(Some(event.stamp.time));
                    held.hold_event(key.bytes, event);
                }
                continue;
            }
            if self.options.drops_undistributed {
                // All of a source function's batch has one key.
                batch.events.retain(|event| event.stamp.distribute);
                batch.keys.truncate(batch.events.len());
            }
            self.calls.events(batch.events, &batch.keys)?;
            if self.options.in_source {
                batch.origin.rejected.append(&mut self.calls.rejected);
                batches.push(self.calls.out.take_batch(batch.origin)?);
            }
        }

        let (timers_until, events_until) = match self.stage {
            Stage::Running => (watermark, watermark.micros().checked_sub(1).map(Time::from_micros)),
            _ => (self.until[0].max(watermark), Some(self.until[0].max(watermark))),
        };
        let left_over = self.run_due(timers_until, events_until, round)?;
        self.passed = self.passed.max(left_over.map_or(watermark, |next| next.min(watermark)));
        self.calls.scene.watermark = self.calls.scene.watermark.max(self.passed);
        if self.stage != Stage::Measuring {
            self.run_clock_timers(round)?;
        }
        self.start_scheduled_visit(round)?;
        self.continue_walk(round)?;
        // A clock timer or a visit may have set a timer that is due already.
        round.status.busy |=
            left_over.is_some() || self.calls.keyed.wakes.peek(timers_until)?.is_some();
        round.status.busy |=
            self.stage == Stage::Finishing && self.next_due(true, self.until[1])?.is_some();
        round.status.more_input |=
            self.options.awaits_clock && self.calls.keyed.clock_wakes.earliest().is_some();

        self.next_timer.set(self.calls.keyed.wakes.earliest());
        self.calls.rejected.clear();
        if !self.options.in_source {
            batches.push(self.calls.out.take_batch(Origin::default())?);
        }
        let mut reached = self.passed - self.options.lag;
        if let Some(holds) = &mut self.holds {
            reached = holds.limit(reached, &mut self.calls.keyed)?.max(self.output.watermark());
        }
        self.output.send(batches, reached);
        Ok(())
    }

    fn finish_stage(&mut self, _: &mut Mesh, _: Time) -> Result<bool> {
        let visits = std::mem::take(&mut self.options.visit_at_end);
        if visits {
            let purpose = Purpose::Visit { began: Time::MAX };
            self.walk = Some((Walk::begin(&mut self.calls.keyed)?, purpose));
        }
        Ok(visits)
    }

    fn timed(&mut self) -> Option<&mut dyn Timed> {
        Some(self)
    }

    fn caches(&mut self, visit: &mut dyn FnMut(&mut dyn Durable)) {
        self.calls.keyed.caches(visit);
        if let Some(held) = &mut self.held {
            visit(held);
        }
        if let Some(holds) = &mut self.holds {
            visit(&mut holds.0);
        }
    }

    fn snapshot(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        let mut draft = lock(draft);
        let progress = draft.step(self.calls.out.step.number);
        progress.watermark = earlier(progress.watermark, Some(self.passed));
        progress.latest = progress.latest.max(self.latest_held);
        progress.visited_at = self.visited_at;
        Ok(())
    }

    fn inspect(&mut self, key: &[u8], look: &mut dyn FnMut(&dyn Any)) -> Result<()> {
        let keyed = &mut self.calls.keyed;
        let slot = keyed.find_in_any_group(key)?;
        keyed.enter(slot, self.passed);
        guard_plainly(|| {
            look(&keyed.columns.state);
            Ok(())
        })
    }

    fn count_keys(&mut self) -> Result<usize> {
        Ok(Walk::begin(&mut self.calls.keyed)?.next(&mut self.calls.keyed, usize::MAX)?.len())
    }

    fn close(&mut self) -> Result<()> {
        self.calls.handler.close()
    }
}

impl<K: Data, T: Data, H: Handler<K, T>> Timed for ProcessNode<K, T, H> {
    fn latest_held(&self) -> Option<Time> {
        self.latest_held
    }

    fn run_until(&mut self, until: Times) {
        (self.stage, self.until) = (Stage::Finishing, until);
    }

    fn jump_to(&mut self, times: Times) {
        self.run_until(times);
        let scene = &mut self.calls.scene;
        (scene.watermark, scene.clock) = (scene.watermark.max(times[0]), scene.clock.max(times[1]));
    }

    fn next_due(&mut self, by_clock: bool, until: Time) -> Result<Option<Time>> {
        let Keyed { wakes, clock_wakes, .. } = &mut self.calls.keyed;
        if by_clock { clock_wakes.peek(until) } else { wakes.peek(until) }
    }

    fn begin_measuring(&mut self) -> Result<()> {
        let keyed = &mut self.calls.keyed;
        if keyed.wakes.earliest().or(keyed.clock_wakes.earliest()).is_some() {
            self.walk = Some((Walk::begin(keyed)?, Purpose::FindDeadlines));
        }
        self.stage = Stage::Measuring;
        Ok(())
    }

    fn end_measuring(&mut self) -> Times {
        self.stage = Stage::Finishing;
        std::mem::replace(&mut self.deadlines, NO_TIMES)
    }

    fn cut_off(&mut self, cutoffs: Times) {
        self.calls.scene.cutoffs = cutoffs;
    }
}
