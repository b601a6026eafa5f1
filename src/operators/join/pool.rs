//! One key's events that wait for partners.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use super::Side;
use crate::window::grid::INSTANT;
use crate::{Data, Id, MapState, Result, Time, ValueState};

/// How many events stay in the key's own row, where they cost no search.
const NEAR: usize = 12;

// A commit writes the field names of every waiting event, so they are stored short.
#[derive(Clone, Serialize, Deserialize)]
pub struct Waiting<L, R> {
    #[serde(rename = "t")]
    pub time: Time,
    #[serde(rename = "i")]
    pub id: Id,
    /// When no partner can come any more. Within a side, it grows with the time.
    #[serde(rename = "x")]
    pub expiry: Time,
    /// Whether it is to be reported if it expires as it is.
    #[serde(rename = "a")]
    pub alone: bool,
    #[serde(rename = "e")]
    pub event: Side<L, R>,
}

crate::state! {
    pub struct Pool<L: Data, R: Data> {
        /// The latest expiry of all, and the first few events.
        near: ValueState<(Time, Vec<Waiting<L, R>>)>,
        /// The rest, by whether they are left, and then in time order.
        far: MapState<(bool, Time, Id), Waiting<L, R>>,
    }
}

impl<L: Data, R: Data> Pool<L, R> {
    /// Returns whether the event outlasts all others.
    pub fn add(&mut self, waiting: Waiting<L, R>) -> bool {
        let (latest, near) = self.near.or_insert_with(|| (Time::MIN, Vec::new()));
        let outlasts = waiting.expiry > *latest;
        *latest = waiting.expiry.max(*latest);
        if near.len() < NEAR {
            near.push(waiting);
        } else {
            self.far.insert(&(waiting.event.is_left(), waiting.time, waiting.id), waiting);
        }
        outlasts
    }

    /// Shows `meet` one side's events at those times, which are then no longer alone.
    pub fn meet(
        &mut self,
        left: bool,
        times: &RangeInclusive<Time>,
        mut meet: impl FnMut(&Waiting<L, R>) -> Result<()>,
    ) -> Result<()> {
        let Some((_, near)) = self.near.get_mut() else { return Ok(()) };
        for waiting in near {
            if waiting.event.is_left() == left && times.contains(&waiting.time) {
                waiting.alone = false;
                meet(waiting)?;
            }
        }
        if self.far.is_empty() {
            return Ok(());
        }
        let mut found = Vec::new();
        let (from, until) = (*times.start(), *times.end() + INSTANT);
        let first_at = |time| (left, time, Id::default());
        for (key, waiting) in self.far.range(first_at(from)..first_at(until)) {
            found.extend(waiting.alone.then_some(key));
            meet(&waiting)?;
        }
        for key in found {
            self.far.get_mut(&key).into_iter().for_each(|waiting| waiting.alone = false);
        }
        Ok(())
    }

    /// Takes out the events that have expired by `time`.
    pub fn expire(&mut self, time: Time, mut gone: impl FnMut(Waiting<L, R>)) {
        let Some((_, near)) = self.near.get_mut() else { return };
        near.extract_if(.., |waiting| waiting.expiry <= time).for_each(&mut gone);
        for left in [false, true] {
            while !self.far.is_empty()
                && let Some((key, first)) =
                    { self.far.range((left, Time::MIN, Id::default())..).next() }
                && first.expiry <= time
            {
                self.far.remove(&key);
                gone(first);
            }
        }
        if near.is_empty() && self.far.is_empty() {
            self.near.clear();
        }
    }
}
