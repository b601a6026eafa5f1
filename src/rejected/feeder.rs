//! The first node of every job. It deals out fed records before the sources read, and keeps the ledger.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Mutex;

use super::feed_file::{self, Content, Entry};
use super::ledger::Ledger;
use super::ticket::Ticket;
use crate::api::job::aside_folder;
use crate::commit::draft::Draft;
use crate::connectors::feed::Mended;
use crate::runtime::round::{Node, Round};
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::state::key::owner_of;
use crate::summary::Grouped;
use crate::{Error, Result};

pub(crate) struct Feeder {
    step: Rc<Step>,
    /// These count on worker 0 alone.
    ledger: Ledger,
    waiting: VecDeque<(Ticket, Entry)>,
    is_over: bool,
}

impl Feeder {
    pub fn open(step: Rc<Step>) -> Result<Self> {
        let (shared, inlets) = (&step.shared, &step.aside.inlets);
        let waiting = if step.worker == 0 { feed_file::read(shared)? } else { Vec::new() };
        for (_, Entry { place, step, content, .. }) in &waiting {
            let is_event = matches!(content, Content::Event(_));
            if !(if is_event { inlets.has_step(step) } else { inlets.has_source(step) }) {
                return Err(Error::usage(format_args!(
                    "{place}: the job has no step {step:?} that could take this record. \
                     Give the step's new name there, or delete the line"
                )));
            }
        }
        if !waiting.is_empty() {
            let count = Grouped(waiting.len() as u64);
            shared.notify(&format!("rejected records to feed in again: {count}."));
        }
        let ledger = Ledger::of(&shared.start.manifest);
        Ok(Self { ledger, waiting: waiting.into(), is_over: false, step })
    }

    fn deliver(&self, Entry { place, step, partition, stamp, content }: Entry) -> Result<()> {
        let (inlets, record) = (&self.step.aside.inlets, stamp.id.record());
        if let Some(((source, number, _), name)) = record.zip(partition) {
            // A file that was read to its end in an earlier run has no name in this one.
            lock(&self.step.shared.partitions).entry((source, number)).or_insert(name.into());
        }
        let (bytes, is_text) = match content {
            Content::Event(encoded) => {
                return inlets.put_event(&step, stamp, &encoded).map_err(|error| {
                    Error::input(format_args!(
                        "{place}: step {step:?} cannot take the event: {error}. Mend it, or delete the line"
                    ))
                });
            }
            Content::Text(text) => (text.into_bytes(), true),
            Content::Bytes(bytes) => (bytes, false),
        };
        let (_, partition, position) = record.unwrap_or_default();
        inlets.put_mended(&step, Mended { place, partition, position, bytes, is_text });
        Ok(())
    }
}

impl Node for Feeder {
    fn run(&mut self, round: &mut Round<'_>) -> Result<()> {
        if self.is_over {
            return Ok(());
        }
        let (peers, is_held_up) = (round.mesh.peers, round.before.busy || round.before.visiting);
        let mut parcels = vec![(Vec::new(), !self.waiting.is_empty()); peers];
        let portion = if is_held_up { 0 } else { round.orders.portion.min(self.waiting.len()) };
        for (ticket, entry) in self.waiting.drain(..portion) {
            self.ledger.note_fed(&ticket);
            // An event may have been at home with its key. Only worker 0 has the sources open.
            let is_event = matches!(entry.content, Content::Event(_));
            parcels[if is_event { owner_of(entry.stamp.group, peers) } else { 0 }].0.push(entry);
        }
        let (entries, is_feeding) = round.mesh.exchange(parcels)?.swap_remove(0);
        self.is_over = !is_feeding;
        self.step.aside.inlets.is_feeding.set(is_feeding);
        round.status.more_input |= is_feeding;
        round.status.active |= !entries.is_empty();
        entries.into_iter().try_for_each(|entry| self.deliver(entry))
    }

    fn snapshot(&mut self, draft: &Mutex<Draft>) -> Result<()> {
        let shared = &self.step.shared;
        if !self.step.aside.inlets.is_drained() {
            return Err(Error::new("a step has not taken the records that were fed to it"));
        }
        if self.step.worker == 0 {
            let is_named = shared.settings.aside.is_some() || shared.settings.output.is_some();
            self.ledger.folder =
                is_named.then(|| shared.environment.canonical(&aside_folder(shared)));
            let mut draft = lock(draft);
            self.ledger.add_epoch(shared.start.manifest.generation, draft.epoch);
            draft.step(self.step.number).ledger = Some(self.ledger.clone());
        }
        Ok(())
    }
}
