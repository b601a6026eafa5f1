//! The keyed step: decides what its handler sees next, among events, timers and visits.

mod due;
mod finishing;
mod visits;

use std::any::Any;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use forebay_value::Time;

use super::calls::Calls;
use super::held::{HELD_EVENTS, Held};
use super::holds::Holds;
use super::route::{Keying, Route};
use crate::api::context::Scene;
use crate::api::output::Output;
use crate::commit::draft::Draft;
use crate::runtime::edge::{Edge, Origin};
use crate::runtime::finish::{NO_TIMES, Timed, Times};
use crate::runtime::graph::NextTimer;
use crate::runtime::guard::guard_plainly;
use crate::runtime::mesh::Mesh;
use crate::runtime::opening::Opening;
use crate::runtime::round::{Node, Round, earlier};
use crate::runtime::shared::lock;
use crate::state::external::External;
use crate::state::journal::Durable;
use crate::state::keyed::Keyed;
use crate::state::queue::Queue;
use crate::state::walk::Walk;
use crate::{AtEnd, Data, Handler, Result};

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
