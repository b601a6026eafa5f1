//! The entries of a step's queues: waiting events, a broadcast map's log, a worker list and the like.

use std::sync::Arc;

use forebay_value::Time;
use serde::{Deserialize, Serialize};

use super::rows::{TableRows, Wanted};
use super::view::View;
use crate::Result;
use crate::commit::catalog::{StateEntry, StepEntry, StepKind};
use crate::state::frame::{Element, put_bytes, take_frame, take_number};
use crate::state::keyed::{CLOCK_WAKES, WAKES};
use crate::state::queue::Rank;
use crate::state::queue_row::{decode_run, take_rank};
use crate::state::timers::Wake;
use crate::steps::held::HELD_EVENTS;

/// An entry in the one layout that all queues share: a frame, more header, and perhaps a value.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Waiting {
    /// In a step that has keys, this is a key.
    #[serde(with = "serde_bytes")]
    pub frame: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub rest: Vec<u8>,
    #[serde(with = "serde_bytes")]
    pub value: Option<Vec<u8>>,
}

/// What follows the frame in an entry's header.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// Nothing, and there is a value.
    Event,
    /// Whether there is a value.
    Record,
    /// A state and one of its entries, and there is no value.
    Wake,
}

impl Form {
    pub fn of(step: &StepEntry, state: &str) -> Self {
        // Outside calls have no other state, and keep their events as records.
        let holds_events = step.kind == StepKind::Loop || step.states.len() > 1;
        match state {
            _ if step.has_keys() && state != HELD_EVENTS => Self::Wake,
            _ if holds_events && state.starts_with('$') => Self::Event,
            _ => Self::Record,
        }
    }

    /// Whether the job could read the entry.
    pub fn admits(self, entry: &Waiting) -> bool {
        match self {
            Self::Event => entry.rest.is_empty() && entry.value.is_some(),
            Self::Record => entry.rest == [u8::from(entry.value.is_some())],
            Self::Wake => {
                let mut rest = &entry.rest[..];
                let is_whole = take_number(&mut rest).and_then(|_| take_frame(&mut rest)).is_ok();
                is_whole && rest.is_empty() && entry.value.is_none()
            }
        }
    }
}

/// Wakes follow from the timers and expiries, so they are made anew and never exported.
pub(super) fn is_derived(state: &str) -> bool {
    [WAKES, CLOCK_WAKES].contains(&state)
}

impl From<Wake> for Waiting {
    fn from(wake: Wake) -> Self {
        let mut rest = Vec::new();
        forebay_value::put_varint(&mut rest, wake.state.into());
        put_bytes(&mut rest, &wake.entry);
        Self { frame: wake.key.to_vec(), rest, value: None }
    }
}

/// An entry that is read as a record if `FLAGGED`, and else as an event. Any form is written.
#[derive(Clone)]
pub(super) struct Entry<const FLAGGED: bool>(pub Waiting);

impl<const FLAGGED: bool> Element for Entry<FLAGGED> {
    fn encode_header(&self, out: &mut Vec<u8>) {
        put_bytes(out, &self.0.frame);
        out.extend_from_slice(&self.0.rest);
    }

    fn encode_value(&self, out: &mut Vec<u8>) -> Result<()> {
        self.0.value.iter().for_each(|value| put_bytes(out, value));
        Ok(())
    }

    fn decode(header: &mut &[u8], values: &mut &[u8]) -> Result<Self> {
        let frame = take_frame(header)?.to_vec();
        let has_value = !FLAGGED || take_number(header)? != 0;
        let value = has_value.then(|| take_frame(values).map(Vec::from)).transpose()?;
        let rest = if FLAGGED { vec![has_value.into()] } else { Vec::new() };
        Ok(Self(Waiting { frame, rest, value }))
    }

    fn heap_size(&self) -> usize {
        self.0.frame.len() + self.0.rest.len() + self.0.value.as_ref().map_or(0, Vec::len)
    }
}

/// Presents a queue's entries with their groups, and returns the size of its rows.
pub(super) fn each_entry(
    view: &Arc<View>,
    (form, state): (Form, &StateEntry),
    each: &mut dyn FnMut(u16, Rank, Waiting) -> Result<()>,
) -> Result<u64> {
    let mut bytes = 0;
    for row in TableRows::load(view, state.number, Wanted::default())?.into_scan() {
        let ((group, key), row) = row?;
        let (first, mut run) = (take_rank(&key)?, Vec::new());
        match form {
            Form::Event => decode_run(first, &row, |rank, it: Entry<false>| run.push((rank, it.0))),
            Form::Record => decode_run(first, &row, |rank, it: Entry<true>| run.push((rank, it.0))),
            Form::Wake => decode_run(first, &row, |rank, it: Wake| run.push((rank, it.into()))),
        }?;
        run.into_iter().try_for_each(|(rank, entry)| each(group, rank, entry))?;
        bytes += (key.len() + row.len()) as u64;
    }
    Ok(bytes)
}

/// The part of a rank that breaks ties in time.
pub(super) fn tie_bytes(rank: Rank) -> Vec<u8> {
    rank.tie.into_iter().chain([rank.serial]).flat_map(u64::to_be_bytes).collect()
}

pub(super) fn rank_bytes(time: Time, ties: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    crate::state::frame::put_time(&mut bytes, time);
    bytes.extend_from_slice(ties);
    bytes
}
