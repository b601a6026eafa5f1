//! The start of a source: turns the pieces that a worker decoded into batches and rejected records.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forebay_value::Time;

use super::dealing::Dealing;
use super::intake::{Intake, decode};
use super::marks::{Marks, Note};
use super::schedule::{Habits, Schedule};
use super::standing::Lookout;
use super::waiters::Waiters;
use crate::commit::draft::Draft;
use crate::connectors::backfill::Seam;
use crate::connectors::feed::{Change, Feed, Take, Unreadable};
use crate::runtime::aside::AsideRow;
use crate::runtime::edge::Edge;
use crate::runtime::opening::Opening;
use crate::runtime::round::{Node, Round};
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::{AtEnd, Data, Error, Result};

/// A source that is ahead of another still reads once in this many rounds.
const AHEAD_READS_EVERY: u64 = 64;

/// What joins the two ends of a source: reading, and admitting its events to the job.
#[derive(Default)]
pub(crate) struct SourceLink {
    pub name: String,
    pub live: bool,
    pub seam: Option<Seam>,
    pub timed: Cell<bool>,
    /// Whether the job finishes at the end of its input.
    pub finishes: Cell<bool>,
    pub idle_after: Cell<Option<Duration>>,
    pub notes: RefCell<Vec<(u64, Note)>>,
    pub marks: RefCell<Marks>,
    pub waiters: RefCell<Waiters>,
}

pub(crate) struct ReadNode<T> {
    step: Rc<Step>,
    link: Rc<SourceLink>,
    schedule: Arc<Mutex<Schedule<T>>>,
    intake: Rc<Intake<T>>,
    dealing: Rc<Dealing<T>>,
    lookout: Lookout,
    output: Edge<T>,
}

impl<T: Data> ReadNode<T> {
    pub fn open(
        opening: &Opening<'_>,
        mut feed: Box<dyn Feed<T>>,
        link: Rc<SourceLink>,
        output: Edge<T>,
    ) -> Result<Self> {
        let (step, at_end) = (opening.step.clone(), opening.at_end);
        let mut marks = opening.progress.marks.clone().unwrap_or_default();
        if !(at_end == AtEnd::Follow && feed.holds_at_end()) {
            marks.release_all();
        }
        let habits = Habits {
            timed: link.timed.get(),
            follows: at_end == AtEnd::Follow,
            idle_after: link.idle_after.get(),
        };
        let unpack = step.shared.processes.as_ref().map(|_| feed.unpacker(&step));
        let unpack = unpack.transpose()?.flatten();
        let schedule = step.shared.for_step(step.number, || {
            if step.shared.leads() {
                feed.open(opening.progress.positions.clone(), at_end, &step)?;
            }
            Ok(Mutex::new(Schedule::new(feed, habits, &marks)))
        })?;
        link.marks.replace(marks);
        link.finishes.set(at_end == AtEnd::Finish);
        let intake = Rc::new(Intake::new(step.clone(), link.clone(), schedule.clone()));
        let dealing = Rc::new(Dealing::new(step.clone(), schedule.clone(), unpack));
        let lookout = Lookout::new(step.clone(), link.clone(), at_end);
        Ok(Self { step, link, schedule, intake, dealing, lookout, output })
    }

    fn must_wait(&self, round: &Round<'_>) -> bool {
        let ahead = round
            .before
            .slowest
            .is_some_and(|slowest| self.link.marks.borrow().watermark > slowest);
        round.finishing
            || round.before.busy
            || round.before.visiting
            || (ahead && !round.number.is_multiple_of(AHEAD_READS_EVERY))
    }

    fn reject(&self, partition: u32, record: Unreadable) -> Result<()> {
        let Unreadable { position, place, cause, remedy, original, fatal } = record;
        let name = lock(&self.step.shared.partitions)
            .get(&(self.step.number, partition))
            .cloned()
            .unwrap_or_default();
        if fatal || !self.step.diverts() {
            let place = place.unwrap_or_else(|| format!("{name}:{position}"));
            let remedy = remedy
                .map_or("Fix the row".into(), |remedy| remedy.trim_end_matches('.').to_owned());
            let or_else =
                if fatal { "" } else { ", or pass --on-error divert to set such rows aside" };
            return Err(Error::input(format_args!(
                "{place}: {}. {remedy}{or_else}.",
                cause.trim_end_matches('.')
            )));
        }
        self.step.tally.borrow_mut().failed += 1;
        AsideRow::new()
            .with("step", &self.step.name)
            .with("partition", &*name)
            .with("position", &position)
            .with("cause", &cause)
            .with_original(&original)
            .send(&self.step.aside.rejected);
        Ok(())
    }
}

impl<T: Data> Node for ReadNode<T> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let reads = !self.must_wait(round);
        // A commit stores the source's positions, so it must first have a round with nothing read ahead.
        let cut_is_near = round.orders.commit || round.orders.pause;
        let reads_ahead =
            reads && !cut_is_near && round.mesh.peers > 1 && self.link.marks.borrow().backlog;
        round.status.reading_ahead |= reads_ahead;
        let (decoded, notes) = if self.step.shared.processes.is_some() {
            self.dealing.collect(&self.link.marks.borrow(), round, (reads, reads_ahead))?
        } else {
            let haul = self.intake.collect(reads.then_some((round.number, round.orders)));
            if reads_ahead {
                self.intake.read_ahead_for(round.number + 1, round.orders);
                round.mesh.add_chore(self.intake.clone());
            }
            haul
        };
        self.link.notes.replace(notes);
        let mut batches = Vec::new();
        for (order, records) in decoded {
            self.step.order.set(order);
            let (mut batch, unreadable) = records?;
            batch.origin.order = order;
            for record in unreadable {
                batch.origin.rejected.push(record.position);
                self.reject(batch.origin.partition, record)?;
            }
            batches.push(batch);
        }
        round.status.active |= !batches.is_empty();
        self.output.send(batches, Time::MIN);
        self.lookout.look(&self.schedule, round)
    }

    fn snapshot(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        let schedule = (self.step.worker == 0).then(|| lock(&self.schedule));
        let mut progress = self.lookout.record(schedule.as_deref());
        if let Some(schedule) = schedule {
            progress.positions = Some(schedule.feed.positions()?);
            progress.marks = Some(self.link.marks.borrow().clone());
            let on_commit = schedule.feed.on_commit();
            lock(draft).on_commit.extend(on_commit);
        }
        lock(draft).step(self.step.number).merge(progress);
        Ok(())
    }

    fn has_unread(&mut self) -> Result<bool> {
        let (feed, shared) = (&mut lock(&self.schedule).feed, &self.step.shared);
        for change in feed.scan(&self.step)? {
            let Change::Ready { partition, .. } = change else { continue };
            loop {
                match feed.take(partition, 1, &self.step)? {
                    piece @ (Take::Piece(_) | Take::Packed(_)) => {
                        let (batch, _) =
                            decode(&self.step, self.dealing.unpack.as_ref(), partition, piece)?;
                        if batch.origin.read > 0 {
                            return Ok(true);
                        }
                    }
                    Take::Fetching if !shared.settings.control.is_pausing() => {
                        shared.environment.clock.sleep(Duration::from_millis(2));
                    }
                    _ => break,
                }
            }
        }
        Ok(false)
    }
}
