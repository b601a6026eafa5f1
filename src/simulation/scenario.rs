//! A seed's life story: runs with changing settings, each ended by a fault, a pause or the input.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use fastrand::Rng;
use forebay_store::Fault;

use super::plan::{Plan, one_in, pick};
use super::spy::Watcher;
use super::world::{ROOMY, Run, World};
use super::{Verdict, ensure, stored, try_all};
use crate::{AtEnd, Outcome};

struct Scenario {
    random: Rng,
    world: World,
    records: usize,
    /// Whether runs may have so little memory that state goes to the LSM store.
    cramped: bool,
    /// Whether runs may have several processes.
    apart: bool,
    keep_commits: bool,
    /// A savepoint or commit in the present history.
    point: Option<String>,
    /// Whether a restore was cut short, so that the output may still be ahead of the state.
    replacing: bool,
    story: Vec<String>,
}

impl Scenario {
    fn play(seed: u64, prepare: impl FnOnce(&mut World)) -> Verdict<World> {
        let mut random = Rng::with_seed(seed);
        let records = pick(&mut random, &[4, 4, 15, 15, 15, 15, 40, 80]);
        let plan = Plan::generate(&mut random, records);
        let mut scenario = Self {
            records: plan.records(),
            story: vec![format!("{:?} {:?}", plan.traits, plan.steps)],
            world: World::new(plan, random.u64(..)),
            cramped: one_in(&mut random, 6),
            apart: seed % 3 == 2,
            keep_commits: one_in(&mut random, 5),
            point: None,
            replacing: false,
            random,
        };
        prepare(&mut scenario.world);
        match scenario.unfold() {
            Ok(()) => Ok(scenario.world),
            Err(complaint) => Err(format!("{complaint}\n  {}", scenario.story.join("\n  "))),
        }
    }

    fn unfold(&mut self) -> Verdict {
        for number in 0..self.random.usize(2..8) {
            let run = self.troubled_run(number);
            if self.attempt(run)? == Some(Outcome::AlreadyFinished) {
                return Ok(());
            }
        }
        let last = self.calm_run();
        let outcome = self.attempt(last)?;
        ensure(outcome != Some(Outcome::Paused), || "the job paused unasked".into())
    }

    fn calm_run(&mut self) -> Run {
        let random = &mut self.random;
        let (processes, workers) = match self.apart {
            true => pick(random, &[(1, 2), (2, 1), (2, 1), (2, 2), (3, 1)]),
            false => (1, pick(random, &[1, 1, 2, 2, 3, 4])),
        };
        // A run has from a few rounds to a few dozen, whatever the size of its input.
        let batch = 1 + self.records / workers / processes / pick(random, &[3, 3, 8, 8, 8, 20, 50]);
        Run {
            processes,
            workers,
            batch: (!one_in(random, 10)).then_some(batch),
            rounds_per_commit: pick(random, &[1, 2, 3, 6, 1000]),
            memory: if self.cramped {
                pick(random, &[4 << 10, 24 << 10, 96 << 10, ROOMY])
            } else {
                ROOMY
            },
            replace: self.replacing,
            keep_commits: self.keep_commits,
            ..Run::default()
        }
    }

    fn troubled_run(&mut self, number: usize) -> Run {
        let (mut run, random) = (self.calm_run(), &mut self.random);
        if one_in(random, 3) {
            run.pause = Some(random.i64(0..=2 * self.records as i64));
            run.savepoint = random.bool().then(|| format!("run-{number}"));
        }
        if one_in(random, 8) {
            run.at_end = AtEnd::Pause;
        }
        if run.pause.is_none() || one_in(random, 3) {
            let faults = [
                Fault::Crash,
                Fault::Crash,
                Fault::Crash,
                Fault::Error,
                Fault::ShortWrite,
                Fault::Full,
            ];
            // The shortest span falls within recovery.
            let span = pick(random, &[30, 120, 120, 400]);
            run.fault = Some((random.u64(..span), pick(random, &faults)));
        }
        if self.point.is_some() && one_in(random, 3) {
            (run.restore, run.replace) = (self.point.clone(), true);
        }
        run
    }

    fn attempt(&mut self, run: Run) -> Verdict<Option<Outcome>> {
        self.story.push(format!("{run:?}"));
        let outcome = self.world.run(&run)?;
        let power_cut = self.random.bool().then(|| self.random.u64(..));
        self.story.push(format!("  ended as {outcome:?}, power cut: {}", power_cut.is_some()));
        self.world.kill(power_cut)?;
        self.replacing = run.replace && outcome.is_none();
        if self.replacing {
            self.world.forget_seen();
        }
        let point = match outcome {
            Some(Outcome::Finished) if self.random.bool() => Some("before-finish".into()),
            Some(Outcome::Finished | Outcome::Paused) => run.savepoint,
            None if self.keep_commits && power_cut.is_some() => {
                stored::last_commit(&self.world.disk).ok().map(|commit| commit.epoch.to_string())
            }
            _ => None,
        };
        self.point = point.or(self.point.take());
        Ok(outcome)
    }
}

/// `FOREBAY_SEEDS` is one seed, or a range such as `0..10000`.
fn chosen_seeds(quick: Range<u64>) -> Range<u64> {
    let Ok(text) = std::env::var("FOREBAY_SEEDS") else { return quick };
    let number = |text: &str| text.parse::<u64>().expect("FOREBAY_SEEDS is N or FROM..UNTIL");
    match text.split_once("..") {
        Some((from, until)) => number(from)..number(until),
        None => number(&text)..number(&text) + 1,
    }
}

#[test]
fn generated_jobs_match_the_model_under_faults() {
    try_all("seed", chosen_seeds(0..50), |seed| Scenario::play(seed, |_| ()).map(drop));
}

#[test]
fn racing_threads_match_the_model_too() {
    let race = |seed| Scenario::play(seed, |world| world.racing = true).map(drop);
    try_all("seed", chosen_seeds(50..62), race);
}

#[test]
fn a_seed_replays_exactly() {
    let trace = |seed: u64| -> Verdict<_> {
        let log = Arc::new(Mutex::new(Vec::new()));
        let writer = log.clone();
        let watcher: Watcher = Arc::new(move |operation, path| {
            writer.lock().unwrap().push(format!("{operation} {}", path.display()));
        });
        let world = Scenario::play(seed, |world| world.watcher = Some(watcher))?;
        let files = stored::files(&world.disk, "");
        Ok((log.lock().unwrap().clone(), files))
    };
    let used_the_store = Mutex::new(false);
    try_all("seed", 0..8, |seed| {
        let (first, second) = (trace(seed)?, trace(seed)?);
        *used_the_store.lock().unwrap() |= first.0.iter().any(|line| line.ends_with(".sst"));
        let difference = first.0.iter().zip(&second.0).find(|(first, second)| first != second);
        ensure(first.0 == second.0, || format!("the operations differ: {difference:?}"))?;
        ensure(first.1 == second.1, || "the files differ".into())
    });
    assert!(used_the_store.into_inner().unwrap(), "choose seeds that cover the LSM store");
}
