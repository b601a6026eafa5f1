//! Merges rules and events by time, so that all workers have the same map between rounds.
//!
//! Events wait on the worker that has them, and rules on worker 0. It releases a rule once no
//! worker has an earlier event left.

use std::ops::Range;
use std::sync::Mutex;
use std::time::Duration;

use forebay_value::Time;

use super::BroadcastHandler;
use super::broadcast_state::StoredMap;
use crate::commit::draft::Draft;
use crate::event::Event;
use crate::operators::record::pop_until;
use crate::runtime::edge::{Edge, Origin};
use crate::runtime::guard::{Failure, guard};
use crate::runtime::mesh::Mesh;
use crate::runtime::opening::Opening;
use crate::runtime::round::{Node, Round, earlier};
use crate::runtime::shared::lock;
use crate::runtime::step::{Culprit, Step};
use crate::state::declare::SOLE_STATE;
use crate::state::journal::Durable;
use crate::state::key::KeyBytes;
use crate::state::queue::Queue;
use crate::steps::held::{HELD_EVENTS, Held};
use crate::{Data, Output, Result};

pub(super) const HELD_RULES: &str = "$rules";

pub(super) struct BroadcastNode<T, R, H: BroadcastHandler<T, R>> {
    handler: H,
    map: StoredMap<H::Key, H::Value>,
    loaded: bool,
    events: Queue<Held<T>>,
    rules: Queue<Held<R>>,
    groups: Range<u16>,
    /// The time before which this worker has handled every event.
    passed: Time,
    draining: bool,
    out: Output<H::Output>,
    event_input: Edge<T>,
    rule_input: Edge<R>,
    output: Edge<H::Output>,
}

impl<T: Data, R: Data, H: BroadcastHandler<T, R>> BroadcastNode<T, R, H> {
    pub fn open(
        opening: &Opening<'_>,
        handler: H,
        (event_input, rule_input, output): (Edge<T>, Edge<R>, Edge<H::Output>),
    ) -> Result<Self> {
        Ok(Self {
            handler,
            map: StoredMap::new(Queue::open(opening.journal(SOLE_STATE)?)?, opening.step.worker),
            loaded: false,
            events: Queue::open(opening.journal(HELD_EVENTS)?)?,
            rules: Queue::open(opening.journal(HELD_RULES)?)?,
            groups: opening.backing.groups.clone(),
            passed: opening.progress.watermark.unwrap_or(Time::MIN),
            draining: false,
            out: Output::new(opening.step.clone(), false, Duration::ZERO),
            event_input,
            rule_input,
            output,
        })
    }

    /// Queues what has arrived. Returns the watermark, and the first event's time on any worker.
    fn take_in(&mut self, mesh: &mut Mesh) -> Result<(Time, Option<Time>)> {
        for mut event in self.event_input.take().into_iter().flat_map(|batch| batch.events) {
            // A worker stores only its own groups, so the event's real one goes in place of a key.
            let group = event.stamp.group;
            if !self.groups.contains(&group) {
                event.stamp.group = self.groups.start + group % self.groups.len() as u16;
            }
            self.events.hold_event(KeyBytes::new(&group.to_be_bytes()), event);
        }
        let rules: Vec<_> =
            self.rule_input.take().into_iter().flat_map(|batch| batch.events).collect();
        let mut watermark = self.event_input.watermark().min(self.rule_input.watermark());
        let mut first_event = None;
        for (rules, theirs, first) in mesh.gather((rules, watermark, self.events.earliest()))? {
            (watermark, first_event) = (watermark.min(theirs), earlier(first_event, first));
            for mut rule in rules.into_iter().filter(|_| mesh.index == 0) {
                rule.stamp.group = 0;
                self.rules.hold_event(KeyBytes::new(&[]), rule);
            }
        }
        Ok((watermark, first_event))
    }

    /// Applies the rules up to `until`, if there are not too many. Returns the next rule's time.
    fn apply_rules(&mut self, until: Option<Time>, round: &mut Round<'_>) -> Result<Option<Time>> {
        let mut due = Vec::new();
        while let Some(until) = until.filter(|_| due.len() < round.orders.portion)
            && let Some(rule) = pop_until(&mut self.rules, until)?
        {
            due.push(rule.into_event().1);
        }
        let next = self.rules.peek(Time::MAX)?;
        let (due, next) = round.mesh.gather((due, next))?.swap_remove(0);
        let step = self.out.step.clone();
        for Event { stamp, value } in due {
            round.status.active = true;
            let spare = Step::spare(step.diverts(), &value);
            match guard(|| self.handler.on_rule(value, &mut self.map.state)) {
                Ok(()) => self.map.keep().map_err(|error| error.at(step.place()))?,
                // It fails alike on every worker, and is set aside once.
                Err(Failure::Input(_)) if step.diverts() && step.worker > 0 => self.map.undo(),
                Err(failure) => {
                    self.map.undo();
                    step.reject(Culprit::event(stamp, spare.as_ref()), failure)?;
                }
            }
        }
        Ok(next)
    }

    fn handle_events(&mut self, until: Time, round: &mut Round<'_>) -> Result<()> {
        let diverts = self.out.step.diverts();
        for _ in 0..4 * round.orders.portion {
            let Some(held) = pop_until(&mut self.events, until)? else { break };
            round.status.active = true;
            let (group, Event { mut stamp, value }) = held.into_event();
            stamp.group =
                group.first_chunk().map_or(stamp.group, |group| u16::from_be_bytes(*group));
            let (spare, start) = (Step::spare(diverts, &value), self.out.position());
            self.out.begin(stamp);
            if let Err(failure) =
                guard(|| self.handler.on_event(value, &self.map.state, &mut self.out))
            {
                self.out.rewind(start);
                self.out.step.reject(Culprit::event(stamp, spare.as_ref()), failure)?;
            }
        }
        Ok(())
    }
}

fn just_before(time: Time) -> Option<Time> {
    time.micros().checked_sub(1).map(Time::from_micros)
}

impl<T: Data, R: Data, H: BroadcastHandler<T, R>> Node for BroadcastNode<T, R, H> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        if !std::mem::replace(&mut self.loaded, true) {
            self.map.load(round.mesh).map_err(|error| error.at(self.out.step.place()))?;
        }
        let (watermark, first_event) = self.take_in(round.mesh)?;
        // `None` sorts first: nothing is due.
        let due = if self.draining { Some(Time::MAX) } else { just_before(watermark) };
        let next_rule = self.apply_rules(due.min(first_event.or(due)), round)?;
        if let Some(until) = due.min(next_rule.map_or(due, just_before)) {
            self.handle_events(until, round)?;
        }
        let left_over = due.map(|due| self.events.peek(due)).transpose()?.flatten();
        round.status.busy |= left_over.is_some() || next_rule.is_some_and(|next| Some(next) <= due);
        self.passed = self.passed.max(left_over.map_or(watermark, |next| next.min(watermark)));
        self.output.send(vec![self.out.take_batch(Origin::default())?], self.passed);
        Ok(())
    }

    fn finish_stage(&mut self, _: &mut Mesh, _: Time) -> Result<bool> {
        Ok(!std::mem::replace(&mut self.draining, true))
    }

    fn caches(&mut self, visit: &mut dyn FnMut(&mut dyn Durable)) {
        visit(&mut self.map.log);
        visit(&mut self.events);
        visit(&mut self.rules);
    }

    fn snapshot(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        let mut draft = lock(draft);
        let progress = draft.step(self.out.step.number);
        progress.watermark = earlier(progress.watermark, Some(self.passed));
        Ok(())
    }
}
