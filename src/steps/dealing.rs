//! Reading in a job of several processes: worker 0 cuts a round's pieces, and deals them out.
//!
//! So one process holds the positions, and lateness is judged as it is with threads. A piece
//! travels undecoded where its source allows, since decoding is most of the work.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::intake::{Haul, Read, decode};
use super::marks::{Marks, Note};
use super::schedule::{Schedule, Turn};
use crate::connectors::feed::{Take, Unpack};
use crate::runtime::round::Round;
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::{Data, Result};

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

pub(super) fn deal<T: Data>(
    step: &Step,
    (schedule, unpack): (&Mutex<Schedule<T>>, Option<&Unpack<T>>),
    marks: &Marks,
    round: &mut Round<'_>,
) -> Result<Haul<T>> {
    let mut hands = vec![Hand { cards: Vec::new(), names: Vec::new() }; round.mesh.peers];
    let (mut notes, mut failure) = (Vec::new(), None);
    if step.worker == 0 {
        let (orders, number) = (round.orders, round.number);
        let mut turn =
            Turn { step, round: number, orders, early: false, taken: 0, notes: &mut notes };
        failure = cut(&mut lock(schedule), &mut turn, marks, &mut hands).err();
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
    let open = |(order, card)| match card {
        Card::Packed(partition, bytes) => {
            (order, decode(step, unpack, partition, Take::Packed(ByteBuf::into_vec(bytes))))
        }
        Card::Decoded(read) => (order, Ok(read)),
    };
    // A failure to cut comes after any failure to decode an earlier piece.
    let failure = failure.map(|error| (u64::MAX, Err(error)));
    Ok((cards.into_iter().map(open).chain(failure).collect(), notes))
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
        hands[next % hands.len()].cards.push((order, card));
        next += 1;
    }
    schedule.end_turn(turn);
    Ok(())
}
