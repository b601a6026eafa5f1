//! One job on one simulated disk: runs it, and judges what the runs leave against the model.

use std::sync::atomic::AtomicI64;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use forebay_store::{Disk, Fault, MemoryDisk};

use super::job::{Fuse, describe};
use super::model::{Account, Expected, Rows};
use super::plan::Plan;
use super::spy::{Spy, Watcher};
use super::stored::{self, Files, OUTPUT, STATE};
use super::{Verdict, apart, ensure};
use crate::runtime::environment::{Clock, Environment};
use crate::runtime::launch::launch;
use crate::{AtEnd, Control, ExistingOutput, OnError, Outcome, Result, Settings, Summary, Time};

/// How far the clock moves in a round.
const TICK: Duration = Duration::from_millis(10);
const MOST_ROUNDS: u32 = 50_000;
pub const ROOMY: usize = 1 << 30;

/// How one run is set up, and what befalls it.
#[derive(Clone, Debug)]
pub struct Run {
    pub processes: usize,
    /// In each process.
    pub workers: usize,
    pub batch: Option<usize>,
    pub rounds_per_commit: u32,
    pub memory: usize,
    /// After how many reads and calls it is asked to pause.
    pub pause: Option<i64>,
    pub at_end: AtEnd,
    pub fault: Option<(u64, Fault)>,
    pub savepoint: Option<String>,
    pub restore: Option<String>,
    pub replace: bool,
    pub keep_commits: bool,
}

impl Default for Run {
    fn default() -> Self {
        Self {
            processes: 1,
            workers: 1,
            batch: None,
            rounds_per_commit: 1000,
            memory: ROOMY,
            pause: None,
            at_end: AtEnd::Finish,
            fault: None,
            savepoint: None,
            restore: None,
            replace: false,
            keep_commits: false,
        }
    }
}

#[derive(Clone)]
pub struct World {
    pub disk: MemoryDisk,
    pub watcher: Option<Watcher>,
    /// Each run takes the next number as its seed.
    pub seed: u64,
    /// Whether workers and commits run at once, as they really do. Such a run cannot be replayed.
    pub racing: bool,
    /// Whether the last run got as far as reading a record.
    pub has_read: bool,
    plan: Arc<Plan>,
    expected: Arc<Expected>,
    now: Time,
    /// Every output file that a reader could have seen.
    seen: Files,
    /// A power cut may undo the rename of a committed part, until a run publishes it again.
    may_be_hidden: bool,
}

impl World {
    pub fn new(plan: Plan, seed: u64) -> Self {
        Self {
            disk: MemoryDisk::default(),
            watcher: None,
            seed,
            racing: false,
            has_read: false,
            expected: Arc::new(Expected::of(&plan)),
            plan: Arc::new(plan),
            now: Time::from_secs(1_800_000_000),
            seen: Files::new(),
            may_be_hidden: false,
        }
    }

    /// The same world on a disk of its own.
    pub fn branch(&self) -> Self {
        Self { disk: self.disk.after_crash(0, false), ..self.clone() }
    }

    fn settings(&self, run: &Run, control: Control) -> Settings {
        Settings {
            batch_size: run.batch,
            savepoint: run.savepoint.clone(),
            restore: run.restore.clone(),
            keep_commits: run.keep_commits.then_some(crate::days(1)),
            ..Settings::new()
        }
        .state(STATE)
        .output(OUTPUT)
        .workers(run.workers)
        .commit_every(TICK * run.rounds_per_commit)
        .memory(run.memory)
        .at_end(run.at_end)
        .on_error(if self.plan.traits.failing { OnError::Divert } else { OnError::Stop })
        .existing_output(if run.replace { ExistingOutput::Replace } else { ExistingOutput::Refuse })
        .control(control)
    }

    /// Runs the job, which must end, and gives its own result.
    pub fn launch(&mut self, run: &Run) -> Verdict<Result<Summary>> {
        let left = Arc::new(AtomicI64::new(run.pause.unwrap_or(-1)));
        let (plan, fuse) = (self.plan.clone(), Fuse { control: Control::new(), left });
        if let Some((operation, fault)) = run.fault {
            self.disk.fail_at(self.disk.operations() + operation, fault);
        }
        let disk: Arc<dyn Disk> = match self.watcher.clone() {
            Some(watcher) => Arc::new(Spy(self.disk.clone(), watcher)),
            None => Arc::new(self.disk.clone()),
        };
        self.seed = self.seed.wrapping_add(1);
        let clock = Clock::manual(self.now, TICK);
        let mut environment = Environment::simulated(disk, clock.clone(), self.seed);
        environment.seed.take_if(|_| self.racing);
        let settings = self.settings(run, fuse.control.clone());
        let (control, processes) = (fuse.control.clone(), run.processes);
        let (sender, receiver) = mpsc::channel();
        std::thread::spawn(move || {
            let job = move |job: &crate::Job| {
                describe(&plan, &fuse, job);
                Ok(())
            };
            drop(sender.send(match processes {
                1 => launch(settings, environment, Arc::new(job)),
                _ => apart::launch(processes, settings, environment, Arc::new(job)),
            }));
        });
        let result = loop {
            match receiver.recv_timeout(Duration::from_millis(100)) {
                Ok(result) => break result,
                Err(mpsc::RecvTimeoutError::Disconnected) => return Err("the run panicked".into()),
                Err(_) => ensure(clock.now().since(self.now) < TICK * MOST_ROUNDS, || {
                    format!("the run has not ended after {MOST_ROUNDS} rounds")
                })?,
            }
        };
        (self.now, self.has_read) = (clock.now(), control.records_read() > 0);
        Ok(result)
    }

    /// Runs the job, which only its own fault may stop. Gives its outcome if it was not stopped.
    pub fn run(&mut self, run: &Run) -> Verdict<Option<Outcome>> {
        let before = self.disk.operations();
        if run.replace {
            self.seen.clear();
        }
        let result = self.launch(run)?;
        let struck = run.fault.is_some_and(|(at, _)| self.disk.operations() > before + at);
        let summary = match result {
            Ok(summary) => summary,
            Err(error) => {
                let cause = error.to_string();
                let injected = cause.contains("simulated") || cause.contains("no storage space");
                ensure(struck && injected, || format!("the run failed: {cause}"))?;
                return Ok(None);
            }
        };
        self.may_be_hidden = false;
        self.disk = self.disk.after_crash(0, false);
        if summary.outcome() != Outcome::Paused {
            self.check_finished(&summary)?;
        }
        Ok(Some(summary.outcome()))
    }

    /// Runs the job to its end without a fault.
    pub fn finish(&mut self) -> Verdict {
        let outcome = self.run(&Run::default())?;
        ensure(outcome != Some(Outcome::Paused), || "the job paused unasked".into())
    }

    /// Ends the process, and with `power_cut` loses some of what was not synced.
    pub fn kill(&mut self, power_cut: Option<u64>) -> Verdict {
        self.disk = self.disk.after_crash(0, false);
        self.check_visible()?;
        let Some(seed) = power_cut else { return Ok(()) };
        (self.disk, self.may_be_hidden) = (self.disk.after_crash(seed, true), true);
        self.check_visible().map(drop)
    }

    /// Lets output go, as a restore with `replace` may.
    pub fn forget_seen(&mut self) {
        self.seen.clear();
    }

    /// Readers see only right rows, each once, and nothing that they saw is taken back.
    fn check_visible(&mut self) -> Verdict<Rows> {
        let (files, mut rows) = (stored::files(&self.disk, OUTPUT), Rows::new());
        for (path, bytes) in &self.seen {
            let hidden = || self.may_be_hidden && files.values().any(|other| other == bytes);
            ensure(files.get(path).map_or_else(hidden, |now| now == bytes), || {
                format!("{} was visible, and has changed or gone", path.display())
            })?;
        }
        for (path, bytes) in files.into_iter().filter(|(path, _)| stored::is_visible(path)) {
            stored::add_rows(&path, &bytes, &mut rows)?;
            self.seen.insert(path, bytes);
        }
        for (row, count) in &rows {
            let right = self.expected.rows.get(row).unwrap_or(&0);
            ensure(count <= right, || format!("{row:?} is visible {count} times, not {right}"))?;
        }
        Ok(rows)
    }

    pub fn check_finished(&mut self, summary: &Summary) -> Verdict {
        let rows = self.check_visible()?;
        for (row, right) in &self.expected.rows {
            let count = rows.get(row).unwrap_or(&0);
            ensure(count == right, || format!("{row:?} was written {count} times, not {right}"))?;
        }
        for (step, right) in &self.expected.accounts {
            let crate::Counts {
                read,
                published,
                filtered,
                late,
                rejected,
                written,
                timers_cut_off,
                ..
            } = summary.counts(step).unwrap_or_default();
            let account =
                Account { read, published, filtered, late, rejected, written, timers_cut_off };
            ensure(account == *right, || format!("{step} counts {account:?}, not {right:?}"))?;
        }
        self.check_drained()
    }

    /// The last commit has a row for each key that the model keeps, and no others.
    fn check_drained(&self) -> Verdict {
        let manifest = stored::last_commit(&self.disk).map_err(|error| error.to_string())?;
        let rows = stored::count_rows(&self.disk, &manifest).map_err(|error| error.to_string())?;
        let count = |table: u32| rows.get(&table).copied().unwrap_or(0);
        for (step, entry) in &manifest.catalog.steps {
            let remains = self.expected.remains.get(step).copied().unwrap_or_default();
            let (keys, right) = (count(entry.number), remains.keys);
            ensure(keys == right, || format!("{step} stores {keys} keys, not {right}"))?;
            for (state, entry) in &entry.states {
                let used = (state == "list" && remains.lists) || (state == "map" && remains.maps);
                let rows = count(entry.number);
                ensure(used || rows == 0, || format!("{step} keeps {rows} rows of {state}"))?;
            }
        }
        Ok(())
    }
}
