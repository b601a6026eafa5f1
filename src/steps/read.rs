//! The start of a source: turns the pieces that a worker decoded into batches and rejected records.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use forebay_files::JsonReader;
use forebay_value::Time;

use super::dealing::Dealing;
use super::intake::{Intake, Read, decode};
use super::marks::{Marks, Note};
use super::schedule::{Habits, Schedule};
use super::standing::Lookout;
use super::waiters::Waiters;
use crate::commit::draft::Draft;
use crate::connectors::backfill::Seam;
use crate::connectors::feed::{Change, Feed, Mended, Piece, Take, Unreadable};
use crate::event::{Id, Stamp};
use crate::rejected::feed_file::refuse_if_any;
use crate::rejected::ticket::stamp_to_hex;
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
            || self.step.aside.inlets.is_feeding.get()
            || round.before.busy
            || round.before.visiting
            || (ahead && !round.number.is_multiple_of(AHEAD_READS_EVERY))
    }

    /// Decodes a record that is fed in again, under its old id.
    fn reread(&self, record: Mended) -> Result<Read<T>> {
        let json = JsonReader::new(self.step.shared.settings.reading.clone())?;
        let (position, original) = (record.position, record.bytes.clone());
        let as_json: Piece<T> = Box::new(move |out| match json.scope(|| json.read(&original)) {
            Ok(event) => out.add(position, event),
            Err((cause, _)) => {
                let (place, remedy, cut_short, fatal) = Default::default();
                out.add_unreadable(Unreadable {
                    position,
                    place,
                    cause,
                    remedy,
                    original,
                    cut_short,
                    fatal,
                });
            }
        });
        let piece = lock(&self.schedule).feed.reread(&record, as_json);
        let piece = Take::Piece(piece.map_err(|error| error.at(&record.place))?);
        let (mut batch, mut unreadable) = decode(&self.step, None, record.partition, piece)?;
        if batch.origin.read != 1 {
            return Err(Error::input(format_args!(
                "{}: its original holds {} records. Make that one, or delete the line",
                record.place, batch.origin.read
            )));
        }
        batch.origin.is_fed = true;
        unreadable.iter_mut().for_each(|again| again.place = Some(record.place.clone()));
        Ok((batch, unreadable))
    }

    fn reject(&self, partition: u32, record: Unreadable) -> Result<()> {
        let Unreadable { position, place, cause, remedy, original, cut_short, fatal } = record;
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
        let id = Id::of_record(self.step.number, partition, position);
        AsideRow::new()
            .with("step", &self.step.name)
            .with("partition", &*name)
            .with("position", &position)
            .with("cause", &cause)
            .with_original(&original, cut_short)
            .with("encoded", &stamp_to_hex(Stamp { id, ..Stamp::default() }))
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
        let (mut decoded, notes) = if self.step.shared.processes.is_some() {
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
        if self.step.aside.inlets.is_feeding.get() {
            let mended = self.step.aside.inlets.take_mended(&self.step.name);
            decoded.extend(mended.into_iter().map(|record| (0, self.reread(record))));
        }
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
        refuse_if_any(&self.step.shared)?;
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
