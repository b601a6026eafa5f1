//! Takes pieces of a source and decodes them, on all workers at once.
//!
//! A worker that waits in a meeting starts on the next round's pieces. That ends this round's
//! reading for a worker that is held up, so the lock step leaves no core idle.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::{Arc, Mutex, MutexGuard};

use super::marks::Note;
use super::read::SourceLink;
use super::schedule::{Schedule, Turn};
use crate::connectors::feed::{Take, Unpack, Unreadable};
use crate::connectors::source::Records;
use crate::runtime::edge::Batch;
use crate::runtime::guard::guard_plainly;
use crate::runtime::mesh::Chore;
use crate::runtime::round::Orders;
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::{Error, Result};

/// Pieces under their order. A failure waits here for its turn to be reported.
type Decoded<T> = Vec<(u64, Result<Read<T>>)>;

/// What a worker has read in a round, and the notes for the marks.
pub(super) type Haul<T> = (Decoded<T>, Vec<(u64, Note)>);

/// A piece's events, and its records that gave none.
pub(super) type Read<T> = (Batch<T>, Vec<Unreadable>);

pub(super) struct Intake<T> {
    step: Rc<Step>,
    link: Rc<SourceLink>,
    schedule: Arc<Mutex<Schedule<T>>>,
    decoded: RefCell<Decoded<T>>,
    notes: RefCell<Vec<(u64, Note)>>,
    /// The round that may be read ahead of its start.
    ahead: Cell<Option<(u64, Orders)>>,
}

impl<T> Intake<T> {
    pub fn new(step: Rc<Step>, link: Rc<SourceLink>, schedule: Arc<Mutex<Schedule<T>>>) -> Self {
        let (decoded, notes, ahead) = Default::default();
        Self { step, link, schedule, decoded, notes, ahead }
    }

    pub fn read_ahead_for(&self, round: u64, orders: Orders) {
        self.ahead.set(Some((round, orders)));
    }

    /// What was read ahead and, given a round, this worker's share of the rest of it.
    pub fn collect(&self, round: Option<(u64, Orders)>) -> Haul<T> {
        self.ahead.set(None);
        if let Some((round, orders)) = round {
            while self.take_piece(round, orders, false) {}
            let notes = &mut self.notes.borrow_mut();
            let mut turn = Turn { step: &self.step, round, orders, early: false, taken: 0, notes };
            lock_soon(&self.schedule).end_turn(&mut turn);
        }
        (self.decoded.take(), self.notes.take())
    }

    fn take_piece(&self, round: u64, orders: Orders, early: bool) -> bool {
        let (mut decoded, notes) = (self.decoded.borrow_mut(), &mut self.notes.borrow_mut());
        if decoded.last().is_some_and(|(_, records)| records.is_err()) {
            return false;
        }
        let mut turn = Turn { step: &self.step, round, orders, early, taken: decoded.len(), notes };
        let next = lock_soon(&self.schedule).next(&mut turn, &self.link.marks.borrow());
        decoded.push(match next {
            Ok(None) => return false,
            // A failure to cut comes after any failure to decode an earlier piece.
            Err(error) => (u64::MAX, Err(error)),
            Ok(Some((order, partition, piece))) => {
                (order, decode(&self.step, None, partition, piece))
            }
        });
        true
    }
}

/// A peer holds the schedule while it cuts one piece, which takes less time than waking up does.
fn lock_soon<T>(schedule: &Mutex<T>) -> MutexGuard<'_, T> {
    for _ in 0..200 {
        if let Ok(guard) = schedule.try_lock() {
            return guard;
        }
        std::thread::yield_now();
    }
    lock(schedule)
}

pub(super) fn decode<T>(
    step: &Step,
    unpack: Option<&Unpack<T>>,
    partition: u32,
    piece: Take<T>,
) -> Result<Read<T>> {
    let mut records = Records::new(step.number, partition);
    let decoded = guard_plainly(|| match (piece, unpack) {
        (Take::Piece(piece), _) => {
            piece(&mut records);
            Ok(())
        }
        (Take::Packed(bytes), Some(unpack)) => unpack(partition, bytes, &mut records, step),
        _ => Err(Error::unlike_jobs()),
    });
    decoded.map(|()| records.into_batch()).map_err(|error| error.at(step.place()))
}

impl<T> Chore for Intake<T> {
    fn work(&self) -> bool {
        let take = |(round, orders)| self.step.charge(|| self.take_piece(round, orders, true));
        let worked = self.ahead.get().is_some_and(take);
        if !worked {
            self.ahead.set(None);
        }
        worked
    }
}
