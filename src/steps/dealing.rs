//! Reading in a job of several processes: worker 0 cuts a round's pieces, and deals them out.
//!
//! So one process holds the positions, and lateness is judged as it is with threads. A piece
//! travels undecoded where its source allows, since decoding is most of the work.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::intake::{Haul, Read, decode};
use super::marks::{Marks, Note};
use super::schedule::{Schedule, Turn};
use crate::connectors::feed::{Take, Unpack};
use crate::runtime::mesh::Chore;
use crate::runtime::round::Round;
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::{Data, Error, Result};

#[derive(Clone, Serialize, Deserialize)]
enum Card<T> {
    Packed(u32, ByteBuf),
    Decoded(Read<T>),
}

/// One worker's pieces under their order, and the partitions that have got or lost a name.
#[derive(Clone, Serialize, Deserialize)]
struct Hand<T> {
    cards: Vec<(u64, Card<T>)>,
    names: Vec<(u32, Option<String>)>,
}

/// What a worker holds for one round.
struct Held<T> {
    cards: std::vec::IntoIter<(u64, Card<T>)>,
    haul: Haul<T>,
    /// A failure to cut comes after any failure to decode an earlier piece.
    failure: Option<Error>,
}

/// The next round is dealt early, so that a worker has something to decode while it waits.
pub(super) struct Dealing<T> {
    step: Rc<Step>,
    schedule: Arc<Mutex<Schedule<T>>>,
    pub unpack: Option<Unpack<T>>,
    held: RefCell<VecDeque<Held<T>>>,
}

impl<T: Data> Dealing<T> {
    pub fn new(
        step: Rc<Step>,
        schedule: Arc<Mutex<Schedule<T>>>,
        unpack: Option<Unpack<T>>,
    ) -> Self {
        Self { step, schedule, unpack, held: RefCell::default() }
    }

    /// This round's pieces: those that were dealt early, or else new ones if it `reads`.
    pub fn collect(
        self: &Rc<Self>,
        marks: &Marks,
        round: &mut Round<'_>,
        (reads, reads_ahead): (bool, bool),
    ) -> Result<Haul<T>> {
        if reads && self.held.borrow().is_empty() {
            self.deal(marks, round, round.number)?;
        }
        if reads_ahead {
            round.mesh.add_chore(self.clone());
            self.deal(marks, round, round.number + 1)?;
            // That meeting drops the chore if it gets through this round's cards.
            round.mesh.add_chore(self.clone());
        }
        let Some(mut held) = self.held.borrow_mut().pop_front() else { return Ok(Haul::default()) };
        while self.open_card(&mut held) {}
        held.haul.0.extend(held.failure.map(|error| (u64::MAX, Err(error))));
        Ok(held.haul)
    }

    fn deal(&self, marks: &Marks, round: &mut Round<'_>, number: u64) -> Result<()> {
        let step = &*self.step;
        let mut hands = vec![Hand { cards: Vec::new(), names: Vec::new() }; round.mesh.peers];
        let (mut notes, mut failure) = (Vec::new(), None);
        if step.worker == 0 && self.held.borrow().iter().all(|held| held.failure.is_none()) {
            let orders = round.orders;
            let mut turn =
                Turn { step, round: number, orders, early: false, taken: 0, notes: &mut notes };
            failure = cut(&mut lock(&self.schedule), &mut turn, marks, &mut hands).err();
            let known = lock(&step.shared.partitions);
            let names = Vec::from_iter(notes.iter().filter_map(|(_, note)| match note {
                Note::Holds(number) | Note::Gone(number) => {
                    Some((*number, known.get(&(step.number, *number)).map(|name| name.to_string())))
                }
                _ => None,
            }));
            // One worker in each other process is enough to tell.
            let firsts = hands.iter_mut().step_by(step.shared.threads).skip(1);
            firsts.for_each(|hand| hand.names.clone_from(&names));
        }
        let Hand { cards, names } = round.mesh.exchange(hands)?.swap_remove(0);
        for (number, name) in names {
            let (mut known, place) = (lock(&step.shared.partitions), (step.number, number));
            match name {
                Some(name) => known.insert(place, name.into()),
                None => known.remove(&place),
            };
        }
        let held = Held { cards: cards.into_iter(), haul: (Vec::new(), notes), failure };
        self.held.borrow_mut().push_back(held);
        Ok(())
    }

    fn open_card(&self, held: &mut Held<T>) -> bool {
        let Some((order, card)) = held.cards.next() else { return false };
        let read = match card {
            Card::Packed(partition, bytes) => {
                decode(&self.step, self.unpack.as_ref(), partition, Take::Packed(bytes.into_vec()))
            }
            Card::Decoded(read) => Ok(read),
        };
        held.haul.0.push((order, read));
        true
    }
}

impl<T: Data> Chore for Dealing<T> {
    fn work(&self) -> bool {
        self.step.charge(|| self.held.borrow_mut().iter_mut().any(|held| self.open_card(held)))
    }
}

/// Cutting and sending a piece costs worker 0 about this part of what decoding one costs.
const CUTS_TO_A_DECODE: usize = 16;

/// Whether worker 0 gets no piece in this lap, since it has cut one for every worker.
fn sits_out(lap: usize, workers: usize) -> bool {
    lap * workers % CUTS_TO_A_DECODE < workers
}

fn cut<T>(
    schedule: &mut Schedule<T>,
    turn: &mut Turn<'_>,
    marks: &Marks,
    hands: &mut [Hand<T>],
) -> Result<()> {
    // A trickle of one piece a round goes to each worker in turn.
    let mut next = turn.round as usize;
    while let Some((order, partition, piece)) = schedule.next(turn, marks)? {
        let card = match piece {
            Take::Packed(bytes) => Card::Packed(partition, bytes.into()),
            piece => Card::Decoded(decode(turn.step, None, partition, piece)?),
        };
        if next.is_multiple_of(hands.len()) && sits_out(next / hands.len(), hands.len()) {
            next += 1;
        }
        hands[next % hands.len()].cards.push((order, card));
        next += 1;
    }
    schedule.end_turn(turn);
    Ok(())
}
