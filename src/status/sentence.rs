//! What a job waits for, as its last commit tells it.

use std::collections::BTreeSet;
use std::time::Duration;

use forebay_value::Time;

use super::positions::{Position, partitions};
use super::{Activity, Sighting};
use crate::api::waiting::{Wait, rough_duration, steps};
use crate::commit::manifest::Progress;

/// How long a healthy sink may take over a commit's output.
const USUAL_PUBLISHING: Duration = Duration::from_secs(2);

pub(super) fn of(sighting: &Sighting, activity: Activity, now: Time) -> String {
    let condition = if activity == Activity::Unknown { "unless it has stopped, " } else { "" };
    format!("{condition}{}", told(sighting, activity, now))
}

fn told(sighting: &Sighting, activity: Activity, now: Time) -> String {
    let manifest = &sighting.manifest;
    let (epoch, age) = (manifest.epoch, now.since(manifest.time));
    let sinks = owing_sinks(sighting);
    let is_running = matches!(activity, Activity::Running | Activity::Unknown);
    if !sinks.is_empty() && !is_running {
        return format!(
            "the job is not running, and {} may not have taken the output of commit {epoch}. \
             Run the job again to publish it.",
            steps(&sinks)
        );
    }
    if !sinks.is_empty() && age >= patience(sighting) {
        return format!(
            "the job waits for {} to take the output of commit {epoch}, made {} ago. \
             The job's notices say why.",
            steps(&sinks),
            rough_duration(age)
        );
    }
    match activity {
        _ if manifest.finished => "the job has finished, and waits for nothing.".into(),
        Activity::Paused | Activity::Stopped if manifest.branch.is_some() => {
            "the state has been restored or copied, and no run has gone on from there. \
             Run the job to read all input that came after it."
                .into()
        }
        Activity::Paused => paused(sighting),
        Activity::Stopped => "the job is not running, and its last commit is not that of a pause. \
                              If it failed or was killed, run it again to go on from that commit."
            .into(),
        _ if sighting.is_opening() => "the job has started, and has committed no work yet.".into(),
        _ if sighting.has_read_all("finish") => {
            "the input is read, and the job is finishing.".into()
        }
        _ => reading(sighting, now),
    }
}

/// Whether only a later commit can show that the last one's output was taken.
fn needs_later_commit(sighting: &Sighting) -> bool {
    sighting.manifest.keep_commits.is_some_and(|age| !age.is_zero()) || sighting.is_opening()
}

fn commit_every(sighting: &Sighting) -> Duration {
    sighting.sources().map(|(.., standing)| standing.commit_every).max().unwrap_or_default()
}

fn patience(sighting: &Sighting) -> Duration {
    match needs_later_commit(sighting) {
        true => commit_every(sighting).saturating_add(USUAL_PUBLISHING),
        false => USUAL_PUBLISHING,
    }
}

/// The sinks with output that is not known to be out.
fn owing_sinks(sighting: &Sighting) -> BTreeSet<String> {
    let manifest = &sighting.manifest;
    if !sighting.has_older && !needs_later_commit(sighting) {
        return BTreeSet::new();
    }
    let has_parts = |number| manifest.output.iter().any(|part| part.step == number);
    let sinks = manifest.catalog.steps.iter().filter(|(_, entry)| has_parts(entry.number));
    let mut names = BTreeSet::from_iter(sinks.map(|(name, _)| name.clone()));
    if names.iter().any(|name| !name.starts_with('$')) {
        names.retain(|name| !name.starts_with('$'));
    }
    names
}

fn paused(sighting: &Sighting) -> String {
    let waiters = sighting.sources().flat_map(|(_, progress, _)| progress.waiters.iter().cloned());
    match BTreeSet::from_iter(waiters) {
        _ if !sighting.has_read_all("pause") => "the job is paused. Run it again to go on.".into(),
        waiters if waiters.is_empty() => {
            "the job is paused at the end of its input. Run it again when there is more.".into()
        }
        waiters => format!(
            "the job is paused at the end of its input, with {} waiting for the watermark. \
             Run it again with more input, or with --at-end finish.",
            steps(&waiters)
        ),
    }
}

fn reading(sighting: &Sighting, now: Time) -> String {
    // Whatever came before this would have been committed by now.
    let known_until = sighting.manifest.time.max(now - commit_every(sighting));
    let waits = sighting.sources().map(|(source, progress, standing)| {
        (source, progress, Wait { waiters: progress.waiters.clone(), ..standing.wait.clone() })
    });
    match waits.min_by_key(|(.., wait)| wait.rank()) {
        Some((source, progress, wait)) => {
            wait.sentence(source, known_until).unwrap_or_else(|| backlog(source, progress))
        }
        None => "the job has committed no work yet.".into(),
    }
}

fn backlog(source: &str, progress: &Progress) -> String {
    let (mut done, mut total) = (0, 0);
    for partition in partitions(progress) {
        if let Position::File { bytes, size, .. } = partition.position {
            (done, total) = (done + u128::from(bytes), total + u128::from(size));
        }
    }
    if done >= total {
        return format!("step {source:?} is reading its input.");
    }
    format!(
        "step {source:?} is reading a backlog, and has done {}% of its files.",
        done * 100 / total
    )
}
