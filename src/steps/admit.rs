//! The end of a source: gives events their time, moves the marks, and accounts for each record.
//!
//! Workers find their batches' marks at the same time, and then meet to learn the mark at each
//! batch's start. So lateness follows the partition's own order, however the work was shared.

use std::rc::Rc;
use std::time::Duration;

use forebay_value::{Time, format_duration};

use super::doubts;
use super::marks::{Note, Resting};
use super::read::SourceLink;
use crate::api::watermark::{Rule, Watermark};
use crate::event::Event;
use crate::runtime::edge::{Batch, Edge};
use crate::runtime::guard::guard;
use crate::runtime::round::{Node, Round, earlier};
use crate::runtime::step::{Culprit, Step};
use crate::{Data, Result};

pub(crate) type TimeOf<T> = Box<dyn FnMut(&T) -> Result<Time>>;

pub(crate) struct Timing<T> {
    pub time_of: TimeOf<T>,
    pub watermark: Watermark<T>,
}

pub(crate) struct AdmitNode<T> {
    pub step: Rc<Step>,
    pub link: Rc<SourceLink>,
    pub timing: Option<Timing<T>>,
    pub input: Edge<T>,
    pub output: Edge<T>,
    /// Set if the job takes the late events itself.
    pub late: Option<Edge<T>>,
}

/// A batch's own marks, as if its partition had none before it.
struct Stamped {
    /// The mark just before each event. Empty if no event is below it.
    before: Vec<Time>,
    earliest: Time,
    start: Time,
    /// Whether each event is distributed, and is the only one of its record.
    is_plain: bool,
}

impl<T: Data> AdmitNode<T> {
    fn stamp(&mut self, batch: &mut Batch<T>, now: Time) -> Result<(Stamped, Note)> {
        let mut stamped =
            Stamped { before: Vec::new(), earliest: Time::MAX, start: Time::MIN, is_plain: true };
        let mut last_id = None;
        let (mut mark, mut largest_time, mut failed) = (Time::MIN, None, Vec::new());
        let horizon = self
            .timing
            .as_ref()
            .filter(|_| self.link.live)
            .map_or(Time::MAX, |timing| now + timing.watermark.max_ahead);
        let (seam, partition) = (self.link.seam, batch.origin.partition);
        for (index, event) in batch.events.iter_mut().enumerate() {
            let (mut moves_to, id) = (Time::MIN, event.stamp.id);
            let is_sibling = last_id.replace(id).is_some_and(|last| last.shares_origin(&id));
            stamped.is_plain &= event.stamp.distribute && !is_sibling;
            if let Some(timing) = &mut self.timing {
                match guard(|| timing.read(&event.value)) {
                    // The backfill's other source gives this event, and moves the marks for it.
                    Ok((time, _)) if seam.is_some_and(|seam| !seam.admits(partition, time)) => {
                        (event.stamp.distribute, stamped.is_plain) = (false, false);
                        continue;
                    }
                    Ok((time, candidate)) if time <= horizon => {
                        (event.stamp.time, moves_to) = (time, candidate)
                    }
                    outcome => {
                        let culprit = Culprit::event(event.stamp, Some(&event.value));
                        match outcome {
                            Ok((time, _)) => self
                                .step
                                .set_aside(&culprit, &too_early(time, timing.watermark.max_ahead)),
                            Err(failure) => self.step.reject(culprit, failure)?,
                        }
                        batch.origin.rejected.extend(event.stamp.id.position());
                        failed.push(index);
                        continue;
                    }
                }
            }
            let time = event.stamp.time;
            if time < mark {
                stamped.before.resize(index - failed.len(), Time::MIN);
                stamped.before.push(mark);
            }
            (mark, largest_time) = (mark.max(moves_to), largest_time.max(Some(time)));
            stamped.earliest = stamped.earliest.min(time);
        }
        if !failed.is_empty() {
            let mut index = 0..;
            batch.events.retain(|_| {
                index.next().is_some_and(|index| failed.binary_search(&index).is_err())
            });
        }
        if batch.origin.is_fed {
            return Ok((stamped, Note::Fed(largest_time)));
        }
        let mark = mark.max(batch.origin.mark.unwrap_or(Time::MIN));
        Ok((stamped, Note::Read { partition, mark, largest_time, records: batch.origin.read }))
    }

    /// Takes the undistributed and the late events out, and counts the batch's records.
    fn sift(&self, batch: &mut Batch<T>, stamped: &Stamped, late: &mut Vec<Event<T>>) {
        let mut late_positions = Vec::new();
        let mut tally = self.step.tally.borrow_mut();
        let is_on_time = stamped.before.is_empty() && stamped.earliest >= stamped.start;
        tally.read += batch.origin.read;
        if is_on_time && stamped.is_plain && batch.origin.rejected.is_empty() {
            tally.published += batch.events.len() as u64;
            return;
        }
        if !is_on_time || batch.events.iter().any(|event| !event.stamp.distribute) {
            let keeps_late = self.keeps_late();
            for (index, mut event) in std::mem::take(&mut batch.events).into_iter().enumerate() {
                let mark =
                    stamped.before.get(index).map_or(stamped.start, |own| stamped.start.max(*own));
                if !event.stamp.distribute {
                    continue;
                } else if event.stamp.time >= mark || keeps_late {
                    event.stamp.time = event.stamp.time.max(mark);
                    batch.events.push(event);
                    continue;
                }
                if let Some(Rule::Delay(delay)) =
                    self.timing.as_ref().map(|timing| &timing.watermark.rule)
                {
                    tally.needed_delay =
                        tally.needed_delay.max(mark.since(event.stamp.time).saturating_add(*delay));
                }
                late_positions.push(event.stamp.id.position());
                match self.late {
                    Some(_) => late.push(event),
                    None => self.step.set_aside_late(&event, mark),
                }
            }
        }
        // A record may have become several events. It counts once, by the worst that befell any.
        let mut rejected: Vec<_> = batch.origin.rejected.drain(..).map(Some).collect();
        rejected.sort_unstable();
        rejected.dedup();
        late_positions.dedup();
        late_positions.retain(|position| rejected.binary_search(position).is_err());
        let records =
            batch.events.chunk_by(|left, right| left.stamp.id.shares_origin(&right.stamp.id));
        let published = records.map(|events| events[0].stamp.id.position()).filter(|position| {
            rejected.binary_search(position).is_err()
                && late_positions.binary_search(position).is_err()
        });
        tally.published += published.count() as u64;
        tally.late += late_positions.len() as u64;
        tally.rejected += rejected.len() as u64;
    }

    fn keeps_late(&self) -> bool {
        self.timing.as_ref().is_some_and(|timing| timing.watermark.keeps_late)
    }

    fn resting(&self, now: Time) -> Resting {
        match self.timing.as_ref().map(|timing| &timing.watermark) {
            Some(Watermark { idle_after: Some(_), rule, .. }) if self.link.live => match rule {
                Rule::Delay(delay) => Resting::At(now - *delay),
                Rule::Custom(_) => Resting::Behind(Duration::ZERO),
            },
            watermark => {
                Resting::Behind(watermark.map_or(Duration::ZERO, |watermark| watermark.late_files))
            }
        }
    }
}

impl<T> Timing<T> {
    /// An event's time, and the mark that it asks for.
    #[inline]
    fn read(&mut self, value: &T) -> Result<(Time, Time)> {
        let time = (self.time_of)(value)?;
        let mark = match &mut self.watermark.rule {
            Rule::Delay(delay) => time - *delay,
            Rule::Custom(rule) => rule(value, time).unwrap_or(Time::MIN),
        };
        Ok((time, mark))
    }
}

fn too_early(time: Time, most: Duration) -> String {
    format!("its time {time} is more than {} ahead of the clock", format_duration(most))
}

impl<T: Data> Node for AdmitNode<T> {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        let (mut batches, mut notes, mut stamps) =
            (self.input.take(), self.link.notes.take(), Vec::new());
        batches.sort_by_key(|batch| batch.origin.order);
        for batch in &mut batches {
            self.step.order.set(batch.origin.order);
            let (stamped, note) = self.stamp(batch, round.orders.now)?;
            stamps.push(stamped);
            notes.push((batch.origin.order, note));
        }
        let mut notes = round.mesh.gather(notes)?.concat();
        notes.sort_by_key(|(order, _)| *order);

        let mut marks = self.link.marks.borrow_mut();
        let is_new = marks.largest_time.is_none();
        let mut own = batches.iter().zip(&mut stamps).peekable();
        for (order, note) in &notes {
            // A fed record is behind its partition's mark through no fault of its own.
            if let Some((batch, stamped)) = own.next_if(|(batch, _)| batch.origin.order == *order)
                && (!batch.origin.is_fed || self.keeps_late())
            {
                stamped.start = marks.mark(batch.origin.partition);
            }
            marks.apply(*note, round.orders.now);
        }
        if let Some(largest) = marks.largest_time.filter(|_| is_new && self.step.worker == 0) {
            let control = &self.step.shared.settings.control;
            doubts::about_times(&self.link, largest).inspect(|doubt| control.notify(doubt));
        }
        let before = marks.watermark;
        // With no notes the source was not looked at, and may have a backlog that nobody has seen.
        if notes.iter().any(|(_, note)| !matches!(note, Note::Fed(_))) {
            let resting =
                match round.before.furthest.filter(|_| marks.ended && self.link.finishes.get()) {
                    // Nothing more will come, so a short input must not make a join buffer all of a long one.
                    Some(furthest) if furthest > marks.watermark => Resting::At(furthest),
                    _ => self.resting(round.orders.now),
                };
            marks.advance(resting);
        }
        let status = &mut round.status;
        status.changed |= marks.watermark != before;
        status.more_input |= !marks.ended;
        status.furthest = status.furthest.max(Some(marks.watermark));
        status.largest_time = status.largest_time.max(marks.largest_time);
        if marks.backlog && self.timing.is_some() {
            status.slowest = earlier(status.slowest, Some(marks.watermark));
        }

        let mut late = Vec::new();
        for (batch, stamped) in batches.iter_mut().zip(&stamps) {
            let mut events = Vec::new();
            self.sift(batch, stamped, &mut events);
            if !events.is_empty() {
                late.push(Batch { origin: batch.origin.clone(), events });
            }
        }
        if self.step.shared.is_first_here(self.step.worker) {
            let read = notes.iter().map(|(_, note)| match note {
                Note::Read { records, .. } => *records,
                _ => 0,
            });
            self.step.shared.settings.control.count_records(read.sum());
        }
        self.output.send(batches, marks.watermark);
        if let Some(edge) = &self.late {
            edge.send(late, marks.watermark);
        }
        Ok(())
    }
}
