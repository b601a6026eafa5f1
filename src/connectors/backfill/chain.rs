//! The feed of a backfill: the history's partitions until all have ended, and then the live ones.
//!
//! Until the switch, a partition with no records stands in for the live source. It holds the
//! watermark at the seam and is never idle, so neither the history's end nor the clock can pass it.

use std::collections::BTreeSet;

use forebay_value::Time;
use serde::{Deserialize, Serialize};

use super::{HISTORY, Seam};
use crate::connectors::feed::{Change, Feed, Mended, OnCommit, Piece, Take, Unpack};
use crate::connectors::source::stored_positions;
use crate::runtime::step::Step;
use crate::{AtEnd, Error, Result};

/// The last number is for events of no partition.
const STAND_IN: u32 = u32::MAX - 1;

pub(super) struct Chain<T> {
    /// Gone once the job has switched.
    history: Option<Box<dyn Feed<T>>>,
    live: Box<dyn Feed<T>>,
    seam: Seam,
    stage: Stage,
    /// The history's partitions that have marks, and those of them that have not ended.
    known: BTreeSet<u32>,
    unread: BTreeSet<u32>,
    /// Whether the stand-in has given its mark in this run.
    has_marked: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Closed,
    /// Open, and not yet scanned.
    Opened,
    Running,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Positions {
    seam: Option<Time>,
    switched: bool,
    history: serde_json::Value,
    history_partitions: BTreeSet<u32>,
    live: serde_json::Value,
}

impl<T> Chain<T> {
    pub fn new(history: Box<dyn Feed<T>>, live: Box<dyn Feed<T>>, seam: Seam) -> Self {
        let (known, unread) = Default::default();
        let (history, stage) = (Some(history), Stage::Closed);
        Self { history, live, seam, stage, known, unread, has_marked: false }
    }

    /// Before it is opened, the feed speaks for the job as a whole, and so as the live source does.
    fn is_backfilling(&self) -> bool {
        self.stage != Stage::Closed && self.history.is_some()
    }

    fn scan_history(&mut self, step: &Step) -> Result<Vec<Change>> {
        let Some(history) = &mut self.history else { return Ok(Vec::new()) };
        let mut changes = history.scan(step)?;
        for change in &mut changes {
            let is_ready = matches!(change, Change::Ready { .. });
            let (Change::Ready { partition, .. } | Change::Gone { partition }) = change;
            if *partition >= STAND_IN - HISTORY {
                return Err(Error::input("the history has more partitions than can be numbered"));
            }
            for set in [&mut self.known, &mut self.unread] {
                if is_ready {
                    set.insert(*partition)
                } else {
                    set.remove(partition)
                };
            }
            *partition |= HISTORY;
        }
        Ok(changes)
    }
}

fn shown(seam: Option<Time>) -> String {
    seam.map_or("at the history's end".into(), |time| format!("at {time}"))
}

impl<T: 'static> Feed<T> for Chain<T> {
    fn open(
        &mut self,
        stored: Option<serde_json::Value>,
        at_end: AtEnd,
        step: &Step,
    ) -> Result<()> {
        if self.history.iter().chain([&self.live]).any(|inner| inner.seam().is_some()) {
            return Err(Error::usage("a backfill cannot be part of another"));
        }
        let (mut history, mut live) = (None, None);
        if let Some(stored) = stored.map(stored_positions::<Positions>).transpose()? {
            if stored.seam != self.seam.at {
                return Err(Error::usage(format_args!(
                    "its backfill switches {}, and switching {} could lose or repeat events. \
                     State the switch as it was, or start again with a new state folder",
                    shown(stored.seam),
                    shown(self.seam.at)
                )));
            }
            self.history.take_if(|_| stored.switched);
            (history, live, self.known) =
                (Some(stored.history), Some(stored.live), stored.history_partitions);
        }
        if let Some(feed) = &mut self.history {
            feed.open(history, AtEnd::Finish, step)?;
        }
        // It is opened now, so that its mistakes show at once and a start at its end is fixed.
        self.live.open(live, at_end, step)?;
        self.stage = Stage::Opened;
        Ok(())
    }

    fn scan(&mut self, step: &Step) -> Result<Vec<Change>> {
        let is_first = std::mem::replace(&mut self.stage, Stage::Running) == Stage::Opened;
        let mut changes = Vec::new();
        if self.history.is_some() {
            if !self.unread.is_empty() {
                return Ok(changes);
            }
            if is_first {
                changes.push(Change::Ready { partition: STAND_IN, name: "the live source".into() });
            }
            changes.extend(self.scan_history(step)?);
            self.report(step);
            if !self.unread.is_empty() {
                return Ok(changes);
            }
            self.history = None;
            changes.push(Change::Gone { partition: STAND_IN });
            step.shared.notify(&format!(
                "{}: the backfill is read, and the live source goes on.",
                step.place()
            ));
        }
        if is_first {
            // Not in the run that read them, where their last events may still need their names.
            let gone = |partition| Change::Gone { partition: partition | HISTORY };
            changes.extend(std::mem::take(&mut self.known).into_iter().map(gone));
        }
        changes.extend(self.live.scan(step)?);
        Ok(changes)
    }

    fn take(&mut self, partition: u32, records: usize, step: &Step) -> Result<Take<T>> {
        if partition & HISTORY == 0 {
            return self.live.take(partition, records, step);
        }
        let Some(history) = &mut self.history else { return Ok(Take::End) };
        if partition == STAND_IN {
            let ceiling = self.seam.ceiling;
            return Ok(match std::mem::replace(&mut self.has_marked, true) {
                false => Take::Piece(Box::new(move |out| out.mark(ceiling))),
                true => Take::Fetching,
            });
        }
        Ok(match history.take(partition & !HISTORY, records, step)? {
            Take::Piece(piece) => Take::Piece(Box::new(move |out| {
                piece(out);
                out.move_to(partition);
            })),
            packed @ Take::Packed(_) => packed,
            // The history is finite, so a partition that has nothing now is slow, and never idle.
            Take::Waiting | Take::Fetching => Take::Fetching,
            Take::End | Take::Cutoff => {
                self.unread.remove(&(partition & !HISTORY));
                Take::End
            }
        })
    }

    fn unpacker(&mut self, step: &Step) -> Result<Option<Unpack<T>>> {
        let history = self.history.as_mut().map(|feed| feed.unpacker(step)).transpose()?.flatten();
        let live = self.live.unpacker(step)?;
        Ok(Some(Box::new(move |partition, bytes, out, step| {
            let unpack = if partition & HISTORY == 0 { &live } else { &history };
            unpack.as_ref().ok_or_else(Error::unlike_jobs)?(partition & !HISTORY, bytes, out, step)
        })))
    }

    fn reread(&mut self, record: &Mended, as_json: Piece<T>) -> Result<Piece<T>> {
        match &mut self.history {
            Some(history) if record.partition & HISTORY != 0 => {
                let inner = Mended { partition: record.partition & !HISTORY, ..record.clone() };
                history.reread(&inner, as_json)
            }
            // It knows no partition of the history, and so reads such a record as JSON.
            _ => self.live.reread(record, as_json),
        }
    }

    fn positions(&self) -> Result<serde_json::Value> {
        let positions = Positions {
            seam: self.seam.at,
            switched: self.history.is_none(),
            history: self
                .history
                .as_ref()
                .map(|feed| feed.positions())
                .transpose()?
                .unwrap_or_default(),
            history_partitions: self.known.clone(),
            live: self.live.positions()?,
        };
        serde_json::to_value(positions).map_err(Error::state)
    }

    fn is_live(&self) -> bool {
        !self.is_backfilling() && self.live.is_live()
    }

    fn holds_at_end(&self) -> bool {
        !self.is_backfilling() && self.live.holds_at_end()
    }

    fn wants_scan(&self) -> bool {
        self.is_backfilling() && self.unread.is_empty()
    }

    fn seam(&self) -> Option<Seam> {
        Some(self.seam)
    }

    fn on_commit(&self) -> Option<OnCommit> {
        self.live.on_commit()
    }

    fn report(&mut self, step: &Step) {
        self.history.as_mut().unwrap_or(&mut self.live).report(step);
    }
}
