//! A worker's measurements. They are taken per node and round, and never per event.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use forebay_value::Time;

use super::counters;
use super::figures::{Figures, ProcessFigures};
use super::outline::{Outline, inner_nodes};
use super::pulse::{Pulse, Stage};
use super::rejected::{KEPT, Rejected, keep_last};
use crate::Result;
use crate::api::job::REJECTED;
use crate::commit::catalog::{Catalog, StepKind};
use crate::runtime::edge::Edge;
use crate::runtime::environment::has_elapsed;
use crate::runtime::graph::PlannedNode;
use crate::runtime::interpreter::let_go;
use crate::runtime::mesh::Mesh;
use crate::runtime::round::{Node, Round};
use crate::runtime::shared::Shared;
use crate::runtime::step::Step;
use crate::summary::Tally;

const REPORT_EVERY: Duration = Duration::from_millis(500);

pub(crate) struct Meter {
    pub pulse: Pulse,
    shared: Arc<Shared>,
    figures: Figures,
    /// Each step with its kind, and with the counts that earlier runs left it.
    steps: Vec<(Rc<Step>, StepKind, Tally)>,
    is_inner: Vec<bool>,
    rejected: Edge<String>,
    /// The step that holds back the sources after this round, and the one that did during it.
    holder: Option<u32>,
    last_holder: Option<u32>,
    round_ended_at: Time,
    reported_at: Option<Time>,
}

impl Meter {
    pub fn new(shared: Arc<Shared>, worker: usize) -> Self {
        let pulse = Pulse::new(worker);
        shared.settings.control.board().inspect(|board| board.add_pulse(pulse.clone()));
        Self {
            pulse,
            shared,
            figures: Figures::default(),
            steps: Vec::new(),
            is_inner: Vec::new(),
            rejected: Edge::new(),
            holder: None,
            last_holder: None,
            round_ended_at: Time::MIN,
            reported_at: None,
        }
    }

    pub fn open(
        &mut self,
        (nodes, catalog): (&[PlannedNode], &Catalog),
        steps: &BTreeMap<String, Rc<Step>>,
        rejected: Edge<String>,
    ) {
        let stand =
            |step: &Rc<Step>| (step.clone(), catalog.steps[&step.name].kind, *step.tally.borrow());
        self.steps = steps.values().map(stand).collect();
        (self.is_inner, self.rejected) = (inner_nodes(nodes), rejected);
        if let Some(board) = self.shared.settings.control.board() {
            board.open(Outline::new(nodes, catalog), &self.shared);
        }
    }

    /// Runs a node, and tells how long it took without the waits that a smaller round would not shorten.
    pub fn run(
        &mut self,
        (index, step): (usize, &Step),
        node: &mut dyn Node,
        round: &mut Round<'_>,
    ) -> Result<Duration> {
        self.pulse.enter(Stage::Node(index), Some(step.number));
        if step.name == REJECTED && self.reported_at.is_some() {
            let (kept, now) = (&mut self.figures.rejected, round.orders.now);
            self.rejected.peek_last(KEPT, |row| kept.push(Rejected::of(row, now)));
            keep_last(kept, KEPT);
        }
        let was_busy = round.status.busy;
        counters::take();
        let clock = &self.shared.environment.clock;
        let (ran, took) = clock.time(|| node.run(round).map(|()| let_go()));
        let (counted, figures) =
            (counters::take(), self.figures.steps.entry(step.number).or_default());
        figures.busy += took;
        figures.given += counted.sent;
        if self.is_inner[index] {
            figures.given = figures.given.saturating_sub(counted.taken);
        } else {
            figures.taken += counted.taken;
        }
        figures.lookups += counted.lookups;
        figures.misses += counted.misses;
        figures.watermark = counted.watermark.or(figures.watermark);
        if round.status.busy && !was_busy {
            self.holder = Some(step.number);
        }
        ran.map(|()| took)
    }

    /// Takes the size of each cache, with its step.
    pub fn weigh(&mut self, sizes: &[(u32, usize)]) {
        self.figures.steps.values_mut().for_each(|figures| figures.memory = 0);
        for &(step, size) in sizes {
            self.figures.steps.entry(step).or_default().memory += size as u64;
        }
    }

    pub fn add_working(&mut self, began: Time) {
        self.figures.working += self.shared.environment.clock.now().since(began);
    }

    /// Begins a spill or a commit, for which the sources wait.
    pub fn begin(&self, stage: Stage) -> (Stage, Time) {
        self.pulse.enter(stage, None);
        (stage, self.shared.environment.clock.now())
    }

    pub fn end(&mut self, (stage, began): (Stage, Time)) {
        let Figures { spilling, committing, .. } = &mut self.figures;
        let time = if stage == Stage::Spill { spilling } else { committing };
        *time += self.shared.environment.clock.now().since(began);
    }

    /// Whether worker 0 should ask all workers for their figures after this round.
    pub fn wants_reports(&self) -> bool {
        self.shared.settings.control.board().is_some()
            && self.reported_at.is_none_or(|at| has_elapsed(at, REPORT_EVERY, self.round_ended_at))
    }

    pub fn end_round(&mut self) {
        let now = self.shared.environment.clock.now();
        self.pulse.moved(now);
        let began = std::mem::replace(&mut self.round_ended_at, now);
        if let Some(step) = std::mem::replace(&mut self.last_holder, self.holder.take()) {
            self.figures.steps.entry(step).or_default().holding_back += now.since(began);
        }
    }

    /// A meeting in which each worker hands its figures to worker 0.
    pub fn report(&mut self, mesh: &mut Mesh) -> Result<()> {
        self.reported_at = Some(self.round_ended_at);
        for (step, kind, start) in &self.steps {
            let (tally, figures) =
                (step.tally.borrow(), self.figures.steps.entry(step.number).or_default());
            figures.busy += step.charged.take();
            (figures.late, figures.rejected) =
                (tally.late - start.late, tally.failed - start.failed);
            match kind {
                StepKind::Source => {
                    figures.taken = tally.read - start.read;
                    figures.given = tally.published - start.published;
                }
                StepKind::Sink => figures.given = tally.written - start.written,
                _ => {}
            }
        }
        self.figures.process =
            self.shared.is_first_here(mesh.index).then(|| ProcessFigures::of(&self.shared));
        let mut parcels = vec![None; mesh.peers];
        parcels[0] = Some(self.figures.clone());
        self.figures.rejected.clear();
        let workers = mesh.exchange(parcels)?.into_iter().flatten().collect();
        let control = &self.shared.settings.control;
        if let Some(board) = control.board().filter(|_| mesh.index == 0) {
            board.post(workers, control);
        }
        Ok(())
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        self.pulse.enter(Stage::Ended, None);
    }
}
