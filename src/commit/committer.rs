//! Makes drafts durable, one after another, and publishes their output.
//!
//! The order is the guarantee: everything a manifest names is durable before the manifest is
//! created, and nothing is published before that. Recovery republishes; it never retracts.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::catalog::Catalog;
use super::history::History;
use super::manifest::Manifest;
use super::point;
use super::share::{Cut, Share};
use crate::connectors::outlet::Outlet;
use crate::connectors::sink::SinkContext;
use crate::runtime::shared::{Shared, lock};
use crate::{Error, Guarantee, Result};

pub(crate) struct Committer {
    shared: Arc<Shared>,
    catalog: Catalog,
    pub last: Manifest,
    has_committed: bool,
    history: History,
    outlets: BTreeMap<u32, (SinkContext, Box<dyn Outlet>)>,
}

impl Committer {
    /// Asks each sink whether it fits this state, and then clears away half-written files.
    /// That must come before this run's store begins to write.
    pub fn new(
        shared: Arc<Shared>,
        catalog: Catalog,
        mut outlets: Vec<(SinkContext, Box<dyn Outlet>)>,
    ) -> Result<Self> {
        for (context, outlet) in &mut outlets {
            shared.patiently(&context.place(), || outlet.check(context))?;
        }
        // This also syncs what a killed run left unsynced, which publishing must not outlast.
        shared.objects.sweep_temporaries().map_err(Error::state)?;
        Ok(Self {
            history: History::load(
                &shared.objects,
                &shared.store,
                shared.settings.restore.is_some(),
            )?,
            last: shared.start.manifest.clone(),
            has_committed: false,
            outlets: outlets.into_iter().map(|outlet| (outlet.0.step, outlet)).collect(),
            catalog,
            shared,
        })
    }

    /// Claims the state and the sinks, and finishes any publishing that was cut short.
    pub fn recover(&mut self) -> Result<()> {
        if let Some(epoch) = self.shared.start.opening_epoch() {
            let time = self.shared.environment.clock.now();
            self.create(Manifest { epoch, time, ..self.last.clone() })?;
        }
        for (context, outlet) in self.outlets.values_mut() {
            self.shared.patiently(&context.place(), || outlet.open(context))?;
        }
        for (step, (context, outlet)) in &self.outlets {
            if outlet.guarantee() == Guarantee::AtLeastOnce
                && self.last.output.iter().any(|part| part.step == *step)
            {
                let place = context.place();
                self.shared.notify(&format!(
                    "{place} publishes at least once, so rows of the last commit may appear again."
                ));
            }
        }
        self.publish()?;
        for (context, outlet) in self.outlets.values_mut() {
            self.shared.patiently(&context.place(), || outlet.discard_uncommitted())?;
        }
        Ok(())
    }

    pub fn commit(&mut self, mut cut: Cut) -> Result<()> {
        let (epoch, on_commit) = (cut.draft.epoch, std::mem::take(&mut cut.draft.on_commit));
        let mut share = Share::make_durable(&self.shared, cut.draft, cut.checkpoint)?;
        if let Some(processes) = &self.shared.processes {
            processes
                .collect_shares(&self.shared)?
                .into_iter()
                .for_each(|other| share.merge(other));
        }
        let Share { mut tables, steps, mut output, shards, inherited } = share;
        self.history.inherited = inherited;
        tables.retain(|_, table| !table.is_empty());
        output.sort_by_key(|part| (part.step, part.number));
        self.create(Manifest {
            epoch,
            time: cut.time,
            finished: cut.finished,
            branch: None,
            edited_from: None,
            catalog: self.catalog.clone(),
            steps,
            tables,
            shards,
            output,
            home: self.last.home.clone(),
            ..self.last
        })?;
        on_commit.into_iter().for_each(|task| task());
        self.publish()?;
        for name in &cut.savepoints {
            // A run that has taken over may have cleaned away what this commit names.
            if point::has_later(&self.shared.objects, epoch)? {
                return Err(self.taken_over());
            }
            self.history.save(name, &self.last)?;
        }
        let live = self.history.clean(&self.last)?;
        lock(&self.shared.published).epoch = epoch;
        self.shared.processes.iter().for_each(|processes| processes.announce(&self.shared, &live));
        Ok(())
    }

    /// Records that nothing is left to publish, so that the next run may change its sinks.
    pub fn settle(&mut self) -> Result<()> {
        if self.last.output.is_empty() {
            return Ok(());
        }
        self.create(Manifest {
            epoch: self.last.epoch + 1,
            output: Vec::new(),
            ..self.last.clone()
        })?;
        self.history.clean(&self.last).map(drop)
    }

    fn create(&mut self, manifest: Manifest) -> Result<()> {
        let manifest = Manifest { run: self.shared.run, ..manifest };
        let before = self.has_committed.then_some(&self.last);
        if !point::create(&self.shared.objects, &manifest, before)? {
            return Err(self.taken_over());
        }
        self.has_committed = true;
        self.history.add_commit(&manifest);
        self.last = manifest;
        Ok(())
    }

    fn taken_over(&self) -> Error {
        Error::state(format_args!(
            "another process has committed to {}, so this one stops. Run one job per state folder",
            self.shared.folder.display()
        ))
    }

    fn publish(&mut self) -> Result<()> {
        for parts in self.last.output.chunk_by(|left, right| left.step == right.step) {
            // A sink that is gone was dropped on purpose, or the upgrade would have been refused.
            let Some((context, outlet)) = self.outlets.get_mut(&parts[0].step) else { continue };
            outlet.publish(context, parts)?;
        }
        Ok(())
    }
}
