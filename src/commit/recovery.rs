//! Finds the commit that a run starts from. Nothing is written here.

use std::path::Path;

use forebay_store::{Objects, is_s3};
use forebay_value::Time;
use serde::{Deserialize, Serialize};

use super::manifest::{Branch, COMMITS, JOURNAL, Manifest, SAVEPOINTS, commit_name};
use crate::runtime::environment::Environment;
use crate::runtime::location;
use crate::state::key::GROUPS;
use crate::{Error, Result, Settings};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Start {
    pub manifest: Manifest,
    /// Whether the manifest is new, and must be committed before any output bears its ids.
    pub unwritten: bool,
}

impl Start {
    /// A run opens with a commit that adds nothing, which fences any other writer before this one
    /// touches a sink. A finished job has no writer to fence.
    pub fn opening_epoch(&self) -> Option<u64> {
        match (self.unwritten, self.manifest.finished) {
            (true, _) => Some(self.manifest.epoch),
            (false, false) => Some(self.manifest.epoch + 1),
            (false, true) => None,
        }
    }

    /// The epoch of the run's first work.
    pub fn first_epoch(&self) -> u64 {
        self.opening_epoch().unwrap_or(self.manifest.epoch) + 1
    }
}

pub(crate) fn recover(
    objects: &Objects,
    home: &Path,
    settings: &Settings,
    environment: &Environment,
) -> Result<Start> {
    let epochs = list_epochs(objects)?;
    let mut start = match (epochs.last(), &settings.restore) {
        (latest, Some(point)) => restore(objects, &epochs, latest.copied(), point, environment)?,
        (Some(latest), None) => {
            Start { manifest: Manifest::read(objects, &commit_name(*latest))?, unwritten: false }
        }
        (None, None) => fresh(objects, environment)?,
    };
    let manifest = &mut start.manifest;
    if manifest.key_groups != GROUPS {
        let groups = manifest.key_groups;
        return Err(Error::state(format_args!(
            "{} has {groups} key groups, and this Forebay uses {GROUPS}",
            home.display()
        )));
    }
    let here = environment.canonical(home);
    let lives_on = |there: &str| match is_s3(Path::new(there)) && !is_s3(home) {
        // This run was given no server to ask, and two jobs with one identity would be the worse.
        true => true,
        false => holds_job(there, manifest.job, settings, environment),
    };
    if manifest.home.as_deref().is_some_and(|there| there != here && lives_on(there)) {
        // The original lives on, and its output and unpublished parts are its own.
        let from = manifest.output_until();
        manifest.branch = Some(Branch { from, copied: true });
        manifest.generation = environment.random();
        manifest.output.clear();
        manifest.epoch += u64::from(!start.unwritten);
        start.unwritten = true;
    }
    manifest.home = Some(here);
    manifest.keep_commits = settings.keep_commits.or(manifest.keep_commits);
    Ok(start)
}

/// For a place without commits, which should hold no other state either.
pub(crate) fn refuse_leftovers(objects: &Objects) -> Result<()> {
    for folder in [JOURNAL, SAVEPOINTS, "store"] {
        if !objects.list(folder).map_err(Error::state)?.is_empty() {
            return Err(Error::state(format_args!(
                "{} has no commit, but there is state beside it. If an import into this place was \
                 cut short, empty the place and import again. Otherwise it is damaged: put it back \
                 from a backup, or go back to a savepoint with --restore",
                objects.describe(COMMITS)
            )));
        }
    }
    Ok(())
}

fn fresh(objects: &Objects, environment: &Environment) -> Result<Start> {
    refuse_leftovers(objects)?;
    let manifest = Manifest {
        job: environment.random(),
        generation: environment.random(),
        time: environment.clock.now(),
        key_groups: GROUPS,
        ..Manifest::default()
    };
    Ok(Start { manifest, unwritten: true })
}

/// A restore is a new commit with an old one's content, so epochs never repeat.
fn restore(
    objects: &Objects,
    epochs: &[u64],
    latest: Option<u64>,
    point: &str,
    environment: &Environment,
) -> Result<Start> {
    let mut manifest = find(objects, epochs, point)?;
    if is_published(objects, epochs, &manifest) {
        manifest.output.clear();
    }
    let from = manifest.output_until();
    manifest.branch =
        Some(Branch { from, copied: manifest.branch.is_some_and(|branch| branch.copied) });
    manifest.epoch = latest.unwrap_or(0).max(manifest.epoch) + 1;
    manifest.generation = environment.random();
    manifest.time = environment.clock.now();
    Ok(Start { manifest, unwritten: true })
}

/// Whether the commits after `manifest` show that its output is out. Each carries unpublished
/// parts on, unless it is a restore to before them.
fn is_published(objects: &Objects, epochs: &[u64], manifest: &Manifest) -> bool {
    let Some(part) = manifest.output.first() else { return true };
    let mut generation = manifest.generation;
    for epoch in epochs.iter().filter(|epoch| **epoch > manifest.epoch) {
        let Ok(later) = Manifest::read(objects, &commit_name(*epoch)) else { break };
        if later.output.iter().all(|other| other.epoch != part.epoch) {
            return later.generation == generation;
        }
        generation = later.generation;
    }
    false
}

pub(crate) fn find(objects: &Objects, epochs: &[u64], point: &str) -> Result<Manifest> {
    let savepoints = objects.list(SAVEPOINTS).map_err(Error::state)?;
    let name = format!("{SAVEPOINTS}/{point}");
    if savepoints.contains(&name) {
        return Manifest::read(objects, &name);
    }
    if let Ok(epoch) = point.parse::<u64>() {
        if epochs.contains(&epoch) {
            return Manifest::read(objects, &commit_name(epoch));
        }
    } else if let Ok(time) = point.parse::<Time>() {
        for epoch in epochs.iter().rev() {
            let manifest = Manifest::read(objects, &commit_name(*epoch))?;
            if manifest.time <= time {
                return Ok(manifest);
            }
        }
    }
    let names: Vec<&str> = savepoints.iter().filter_map(|name| name.rsplit('/').next()).collect();
    let names = if names.is_empty() { "none".into() } else { names.join(", ") };
    let commits = match (epochs.first(), epochs.last()) {
        (Some(first), Some(last)) => {
            let since = Manifest::read(objects, &commit_name(*first))?.time;
            format!("{first} (of {since}) to {last}")
        }
        _ => "none".into(),
    };
    Err(Error::usage(format_args!(
        "no savepoint or kept commit matches {point:?}. Savepoints: {names}. Commits: {commits}"
    )))
}

pub(crate) fn list_epochs(objects: &Objects) -> Result<Vec<u64>> {
    let names = objects.list(COMMITS).map_err(Error::state)?;
    Ok(names.iter().filter_map(|name| name.rsplit('/').next()?.parse().ok()).collect())
}

fn holds_job(folder: &str, job: u64, settings: &Settings, environment: &Environment) -> bool {
    let read = || -> Option<Manifest> {
        let objects = location::objects(settings, environment, Path::new(folder)).ok()?;
        // A running original deletes old commits, so the first try may lose a race.
        (0..3).find_map(|_| {
            Manifest::read(&objects, &commit_name(*list_epochs(&objects).ok()?.last()?)).ok()
        })
    };
    read().is_some_and(|original| original.job == job)
}
