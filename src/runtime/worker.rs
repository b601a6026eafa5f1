//! One worker's copy of the job: opening it, running a round, and cutting an epoch.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use forebay_value::Time;

use super::aside::Aside;
use super::commit_thread::CommitThread;
use super::graph::Graph;
use super::guard::guard_plainly;
use super::mesh::Mesh;
use super::opening::Opening;
use super::pace::{self, Pace};
use super::round::{Node, Orders, Round, Status};
use super::shared::{Blame, Shared, lock};
use super::step::Step;
use crate::commit::catalog::StepKind;
use crate::commit::committer::Committer;
use crate::commit::manifest::Progress;
use crate::commit::share::Cut;
use crate::commit::upgrade::Upgrade;
use crate::connectors::sink::SinkContext;
use crate::state::journal::Backing;
use crate::state::key::groups_of;
use crate::watch::meter::Meter;
use crate::watch::pulse::Stage;
use crate::{AtEnd, Result};

pub(crate) struct Worker {
    pub(super) shared: Arc<Shared>,
    pub(super) mesh: Mesh,
    pub(crate) steps: BTreeMap<String, Rc<Step>>,
    pub(crate) nodes: Vec<(Rc<Step>, Box<dyn Node>)>,
    /// The nodes of each loop, outer loops first.
    pub(super) loops: Vec<BTreeSet<usize>>,
    pub(super) at_end: AtEnd,
    pub(super) orders: Orders,
    pub(crate) status: Status,
    pub(super) finishing: bool,
    /// Whether anything happened since the last commit.
    pub(super) uncommitted: bool,
    /// Worker 0 alone has this.
    pub(super) pace: Option<Pace>,
    /// The first worker of each process has this.
    pub(super) commits: Option<CommitThread>,
    pub(super) meter: Meter,
    rounds: u64,
    pub(super) budget: usize,
    at_node: usize,
    at_order: Rc<Cell<u64>>,
}

impl Worker {
    pub fn new(mesh: Mesh, shared: Arc<Shared>) -> Self {
        Self {
            // The LSM store has half of the memory, and commit buffers take the rest.
            budget: shared.settings.memory / 3 / shared.threads,
            meter: Meter::new(shared.clone(), mesh.index),
            mesh,
            shared,
            steps: BTreeMap::new(),
            nodes: Vec::new(),
            loops: Vec::new(),
            at_end: AtEnd::Finish,
            orders: Orders::default(),
            status: Status::default(),
            finishing: false,
            uncommitted: true,
            pace: None,
            commits: None,
            rounds: 0,
            at_node: 0,
            at_order: Rc::default(),
        }
    }

    pub fn blame(&self) -> Blame {
        (self.at_node, self.at_order.get())
    }

    /// Matches the job to its stored state and opens its steps. Whatever is refused is refused
    /// before the first write.
    pub fn open(&mut self, graph: Graph, aside: &Aside, traced: bool) -> Result<()> {
        let shared = self.shared.clone();
        let stored = &shared.start.manifest;
        let upgrade =
            Upgrade::plan(stored, &graph.steps.iter().collect::<Vec<_>>(), &graph.upgrades)?;
        let (catalog, blank) = (&upgrade.catalog, Progress::default());
        let progress = |number: u32| stored.steps.get(&number).unwrap_or(&blank);
        for (name, entry) in &catalog.steps {
            // Counts are summed over the workers, so only one starts from the stored ones.
            let tally = if self.mesh.index == 0 { progress(entry.number) } else { &blank }.tally;
            let step = Step {
                name: name.clone(),
                number: entry.number,
                worker: self.mesh.index,
                shared: shared.clone(),
                aside: aside.clone(),
                tally: RefCell::new(tally),
                order: self.at_order.clone(),
                trace: traced.then(RefCell::default),
                pulse: self.meter.pulse.clone(),
                charged: Cell::default(),
            };
            self.steps.insert(name.clone(), Rc::new(step));
        }
        self.meter.open((&graph.nodes, catalog), &self.steps, aside.rejected.clone());
        if self.mesh.index == 0 {
            let outlets = graph
                .outlets
                .into_iter()
                .map(|(name, outlet)| (SinkContext::new(&self.steps[&name]), outlet));
            let committer = Committer::new(shared.clone(), catalog.clone(), outlets.collect())?;
            self.commits = Some(CommitThread::new(shared.clone(), Some(committer)));
        } else if shared.is_first_here(self.mesh.index) {
            self.commits = Some(CommitThread::new(shared.clone(), None));
        }
        self.mesh.barrier()?;

        let backing = Backing {
            objects: shared.objects.clone(),
            store: shared.store.clone(),
            groups: groups_of(self.mesh.index, self.mesh.peers),
            budget: self.budget,
        };
        let default = if graph.has_live_source { AtEnd::Follow } else { AtEnd::Finish };
        self.at_end = shared.settings.at_end.unwrap_or(default);
        let mut tables = stored.tables.clone();
        if !stored.finished {
            upgrade.rewrites.iter().try_for_each(|rewrite| rewrite.apply(&mut tables, &backing))?;
        }
        self.loops = graph.loops;
        for node in graph.nodes {
            let (step, entry) = (self.steps[&node.step].clone(), &catalog.steps[&node.step]);
            if stored.finished && entry.kind != StepKind::Source {
                continue;
            }
            let opening = Opening {
                step: step.clone(),
                entry,
                progress: progress(entry.number),
                tables: &tables,
                backing: &backing,
                at_end: self.at_end,
            };
            self.meter.pulse.enter(Stage::Opening, Some(step.number));
            let node =
                guard_plainly(|| (node.open)(&opening)).map_err(|error| error.at(step.place()))?;
            self.nodes.push((step, node));
        }
        self.meter.pulse.enter(Stage::Opened, None);
        self.mesh.barrier()?;
        if let Some(committer) = self.commits.as_mut().map(|it| it.wait()).transpose()?.flatten() {
            committer.recover()?;
            self.pace.insert(Pace::new(&shared)).manual = traced;
        }
        self.confer(Status::default())
    }

    pub fn round(&mut self) -> Result<()> {
        self.rounds += 1;
        let mut round = Round {
            mesh: &mut self.mesh,
            number: self.rounds,
            orders: self.orders,
            finishing: self.finishing,
            before: self.status,
            status: Status::default(),
        };
        let (began, mut took) = (self.shared.environment.clock.now(), Duration::ZERO);
        for (index, (step, node)) in self.nodes.iter_mut().enumerate() {
            self.at_node = index;
            took += self.meter.run((index, step), &mut **node, &mut round)?;
        }
        self.meter.pulse.enter(Stage::Meeting, None);
        let mut status = Status { micros_worked: took.as_micros() as u64, ..round.status };
        let sizes = self.weigh_caches();
        status.cramped = sizes.iter().sum::<usize>() > self.budget;
        self.confer(status)?;
        if self.pace.is_some() && (self.status.active || self.status.busy) {
            self.meter.add_working(began);
        }
        if self.status.cramped {
            let spill = self.meter.begin(Stage::Spill);
            self.make_room(sizes)?;
            self.meter.end(spill);
        }
        Ok(())
    }

    /// Shares this worker's status, and takes worker 0's orders for the next round.
    pub fn confer(&mut self, status: Status) -> Result<()> {
        let leader = self.pace.as_mut().zip(self.commits.as_ref());
        let orders = leader
            .map(|(pace, commits)| pace.orders(&self.shared, &self.orders, commits.is_idle()));
        self.meter.end_round();
        let reports = self.mesh.gather((status, orders, self.meter.wants_reports()))?;
        if reports[0].2 {
            self.meter.report(&mut self.mesh)?;
        }
        self.orders = reports[0].1.unwrap_or_default();
        self.status =
            reports.into_iter().map(|(status, ..)| status).fold(Status::default(), Status::merge);
        self.orders.portion = pace::adapted(self.orders.portion, &self.shared, &self.status);
        self.uncommitted |= self.status.active || self.status.changed;
        Ok(())
    }

    /// Cuts the epoch here, and hands it to the committer.
    pub fn commit(&mut self, finished: bool, savepoints: Vec<String>) -> Result<()> {
        let hold_up = self.meter.begin(Stage::Commit);
        if let Some(commits) = &mut self.commits {
            commits.wait()?;
        }
        self.mesh.barrier()?;
        let shared = self.shared.clone();
        self.each_cache(|cache| cache.commit(&shared.draft))?;
        for (step, node) in &mut self.nodes {
            node.snapshot(&shared.draft).map_err(|error| error.at(step.place()))?;
        }
        for step in self.steps.values() {
            lock(&shared.draft).step(step.number).tally.add(&step.tally.borrow());
        }
        self.mesh.barrier()?;
        if let Some(commits) = &mut self.commits {
            // The others wait below, so the checkpoint has all of this epoch and none of the next.
            let checkpoint = shared.store.begin_checkpoint()?;
            let (draft, time) = (lock(&shared.draft).take(), shared.environment.clock.now());
            commits.submit(Cut { draft, checkpoint, time, finished, savepoints })?;
            self.pace.iter_mut().for_each(|pace| pace.note_commit(time));
        }
        (self.uncommitted, self.orders.commit) = (false, false);
        self.mesh.barrier()?;
        self.meter.end(hold_up);
        Ok(())
    }

    pub fn largest_time(&self) -> Time {
        self.status.largest_time.unwrap_or(Time::EPOCH)
    }
}
