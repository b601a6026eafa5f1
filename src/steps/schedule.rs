//! Decides which partition of a source is read next. The workers of a process share it, and take
//! turns to cut a piece, so a worker that is held up simply takes fewer.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use forebay_value::Time;

use super::marks::{Marks, Note};
use crate::Result;
use crate::api::waiting::Cause;
use crate::connectors::feed::{Change, Feed, Take};
use crate::runtime::environment::has_elapsed;
use crate::runtime::round::Orders;
use crate::runtime::shared::lock;
use crate::runtime::step::Step;

const SCAN_EVERY: Duration = Duration::from_millis(200);

/// Pieces per worker and round. More even out the load; fewer cost less.
const PIECES: usize = 8;

/// How a source is read.
#[derive(Clone, Copy)]
pub(super) struct Habits {
    pub timed: bool,
    pub follows: bool,
    pub idle_after: Option<Duration>,
}

#[derive(Default)]
struct Lane {
    /// False at its end, until a scan finds that it has grown.
    readable: bool,
    holds: bool,
    /// Whether it goes on in the next run.
    cut_off: bool,
    /// Whether its first event has been read, which gives it a mark.
    sampled: bool,
    empty_since: Option<Time>,
    served_in: u64,
}

pub(super) struct Schedule<T> {
    pub feed: Box<dyn Feed<T>>,
    habits: Habits,
    lanes: BTreeMap<u32, Lane>,
    scanned_at: Option<Time>,
    round: u64,
    plan: VecDeque<u32>,
    sampling: bool,
    pieces_left: usize,
    backlog: bool,
    had_backlog: bool,
    order: u64,
}

/// What one worker took in one round.
pub(super) struct Turn<'a> {
    pub step: &'a Step,
    pub round: u64,
    pub orders: Orders,
    /// Whether the round has yet to start.
    pub early: bool,
    /// How many pieces the worker has for this round.
    pub taken: usize,
    pub notes: &'a mut Vec<(u64, Note)>,
}

impl<T> Schedule<T> {
    pub fn new(feed: Box<dyn Feed<T>>, habits: Habits, marks: &Marks) -> Self {
        let waiting = |number| (number, Lane { holds: true, sampled: true, ..Lane::default() });
        Self {
            feed,
            habits,
            lanes: marks.holding().map(waiting).collect(),
            scanned_at: None,
            round: 0,
            plan: VecDeque::new(),
            sampling: false,
            pieces_left: 0,
            backlog: false,
            had_backlog: false,
            order: 0,
        }
    }

    fn note(&mut self, turn: &mut Turn<'_>, note: Note) {
        self.order += 1;
        turn.notes.push((self.order, note));
    }

    /// The next piece of this round, with its order and partition.
    pub fn next(
        &mut self,
        turn: &mut Turn<'_>,
        marks: &Marks,
    ) -> Result<Option<(u64, u32, Take<T>)>> {
        // Workers that take turns would otherwise leave it all to the first.
        let unfinished =
            turn.step.shared.turns.is_some() && self.pieces_left > 0 && !self.plan.is_empty();
        if turn.round < self.round || (turn.round > self.round && turn.early && unfinished) {
            return Ok(None);
        }
        if turn.round > self.round {
            self.had_backlog = self.backlog;
            self.begin_round(turn, marks)?;
        }
        // The steps after decoding may cost far more, so no worker takes more than its share.
        if !self.sampling && turn.taken >= turn.orders.portion.min(PIECES) {
            return Ok(None);
        }
        while let Some(&partition) = self.plan.front().filter(|_| self.pieces_left > 0) {
            let records = if self.sampling { 1 } else { turn.orders.portion.div_ceil(PIECES) };
            let taken = self.feed.take(partition, records, turn.step)?;
            if self.sampling || !matches!(taken, Take::Piece(_) | Take::Packed(_)) {
                self.plan.pop_front();
            }
            if let Some(piece) = self.record(turn, partition, taken) {
                self.order += 1;
                return Ok(Some((self.order, partition, piece)));
            }
        }
        Ok(None)
    }

    /// Tells how things stand after a worker's turn. The round's last such note counts.
    pub fn end_turn(&mut self, turn: &mut Turn<'_>) {
        let ended = self.lanes.values().all(|lane| !lane.readable);
        let backlog = if turn.round < self.round { self.had_backlog } else { self.backlog };
        self.note(turn, Note::Input { backlog, ended });
        self.feed.report(turn.step);
    }

    fn begin_round(&mut self, turn: &mut Turn<'_>, marks: &Marks) -> Result<()> {
        (self.round, self.backlog) = (turn.round, false);
        let now = turn.orders.now;
        if self.scanned_at.is_none_or(|at| self.habits.follows && has_elapsed(at, SCAN_EVERY, now))
            || self.feed.wants_scan()
        {
            self.scanned_at = Some(now);
            self.scan(turn)?;
        }
        let ended: Vec<u32> = self
            .lanes
            .iter()
            .filter(|(_, lane)| !lane.readable && !lane.cut_off)
            .map(|(number, _)| *number)
            .collect();
        ended.into_iter().for_each(|partition| drop(self.record(turn, partition, Take::End)));

        let readable = self.lanes.iter().filter(|(_, lane)| lane.readable);
        // An unread partition holds the watermark back entirely, so its first event comes first.
        let mut plan: Vec<_> = readable.clone().filter(|(_, lane)| !lane.sampled).collect();
        self.sampling = !plan.is_empty();
        if !self.sampling {
            plan = readable.collect();
            // The partition furthest behind is read, and those ahead wait. A live one whose mark
            // never moves must not starve the rest, so now and then they go by turn.
            if self.feed.is_live() && (!self.habits.timed || turn.round.is_multiple_of(16)) {
                plan.sort_by_key(|(_, lane)| lane.served_in);
            } else {
                plan.sort_by_key(|(number, _)| marks.mark(**number));
            }
        }
        self.plan = plan.into_iter().map(|(number, _)| *number).collect();
        let pieces = if self.sampling { 256 } else { turn.orders.portion.min(PIECES) };
        self.pieces_left = pieces * turn.step.shared.workers;
        Ok(())
    }

    /// What keeps the watermark where it is, and the partition that does.
    pub fn cause(&self, marks: &Marks) -> (Cause, Option<u32>) {
        let holding = self.lanes.iter().filter(|(_, lane)| lane.holds);
        let holder = holding.min_by_key(|(id, lane)| (marks.mark(**id), lane.empty_since));
        let is_reading = || self.backlog && self.lanes.values().any(|lane| lane.readable);
        match holder {
            Some((id, lane)) if lane.empty_since.is_some() && self.habits.timed => {
                (Cause::Silence, Some(*id))
            }
            _ if self.scanned_at.is_none() || is_reading() => (Cause::Backlog, None),
            Some((id, lane)) if lane.empty_since.is_none() && !lane.cut_off => {
                (Cause::Fetching, Some(*id))
            }
            _ => (Cause::EndOfInput, None),
        }
    }

    pub fn empty_since(&self, partition: u32) -> Option<Time> {
        self.lanes.get(&partition)?.empty_since
    }

    fn scan(&mut self, turn: &mut Turn<'_>) -> Result<()> {
        let (step, sampled) = (turn.step, !self.habits.timed);
        for change in self.feed.scan(step)? {
            match change {
                Change::Ready { partition, name } => {
                    lock(&step.shared.partitions).insert((step.number, partition), name.into());
                    let fresh = Lane { sampled, ..Lane::default() };
                    let lane = self.lanes.entry(partition).or_insert(fresh);
                    (lane.readable, lane.holds) = (true, true);
                    self.note(turn, Note::Holds(partition));
                }
                Change::Gone { partition } => {
                    lock(&step.shared.partitions).remove(&(step.number, partition));
                    self.lanes.remove(&partition);
                    self.note(turn, Note::Gone(partition));
                }
            }
        }
        Ok(())
    }

    fn record(&mut self, turn: &mut Turn<'_>, partition: u32, taken: Take<T>) -> Option<Take<T>> {
        let lane = self.lanes.get_mut(&partition)?;
        lane.sampled = true;
        let piece = match taken {
            piece @ (Take::Piece(_) | Take::Packed(_)) => {
                lane.served_in = turn.round;
                (self.pieces_left, self.backlog) = (self.pieces_left - 1, true);
                Some(piece)
            }
            Take::Fetching => None,
            Take::Cutoff => {
                (lane.readable, lane.cut_off) = (false, true);
                None
            }
            Take::Waiting | Take::End => {
                self.found_empty(turn, partition, matches!(taken, Take::End));
                return None;
            }
        };
        lane.empty_since = None;
        if !std::mem::replace(&mut lane.holds, true) {
            self.note(turn, Note::Holds(partition));
        }
        piece
    }

    /// Only a partition found empty can be idle: one that is merely read slowly never is.
    fn found_empty(&mut self, turn: &mut Turn<'_>, partition: u32, ended: bool) {
        let (Some(lane), now) = (self.lanes.get_mut(&partition), turn.orders.now) else { return };
        lane.readable = !ended;
        let empty_for = now.since(*lane.empty_since.get_or_insert(now));
        let idle = self.habits.idle_after.is_some_and(|idle| empty_for >= idle);
        let over = ended && !(self.habits.follows && self.feed.holds_at_end());
        if (idle || over) && std::mem::replace(&mut lane.holds, false) {
            self.note(turn, Note::Rests(partition));
        }
        if ended && (idle || over) {
            self.lanes.remove(&partition);
        }
    }
}
