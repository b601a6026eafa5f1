//! What limits the job at present, by where its workers' time has gone.

use std::collections::BTreeMap;
use std::time::Duration;

use super::board::{Phase, Reading};
use super::figures::{Census, Figures, StepFigures};
use super::outline::Named;
use super::pulse::Stage;
use crate::api::waiting::rough_duration;
use crate::commit::catalog::StepKind;

/// A round that lasts this long is called stuck, and a commit slow.
pub(super) const STUCK_AFTER: Duration = Duration::from_secs(3);
const COMMIT_STUCK_AFTER: Duration = Duration::from_secs(15);
/// A job that is occupied for less of its time keeps up, and nothing is a bottleneck.
const OCCUPIED: f64 = 0.6;

pub(super) struct Verdict {
    pub is_stuck: bool,
    pub step: Option<u32>,
    pub sentence: String,
}

/// The last few seconds.
pub(super) struct Span<'a> {
    from: &'a Census,
    to: &'a Census,
    published: [&'a BTreeMap<u32, Duration>; 2],
    seconds: f64,
}

impl<'a> Span<'a> {
    /// `None` while the job stands still, since its last figures then say nothing of the present.
    pub fn of(reading: &'a Reading) -> Option<Self> {
        let ((from, before), (to, after)) =
            reading.posted.window.front().zip(reading.posted.window.back())?;
        let seconds = to.at.since(from.at).as_secs_f64();
        (seconds > 0.0 && reading.standstill < STUCK_AFTER).then_some(Self {
            from,
            to,
            published: [before, after],
            seconds,
        })
    }

    pub fn rate(&self, step: u32, count: impl Fn(StepFigures) -> u64) -> f64 {
        count(self.to.step(step)).saturating_sub(count(self.from.step(step))) as f64 / self.seconds
    }

    /// A round waits for its slowest worker, so that one's share of the time counts.
    fn share(&self, time: impl Fn(&Figures) -> Duration) -> f64 {
        let workers = self.from.workers.iter().zip(&self.to.workers);
        let longest = workers.map(|(from, to)| time(to).saturating_sub(time(from))).max();
        (longest.unwrap_or_default().as_secs_f64() / self.seconds).min(1.0)
    }

    fn step_share(&self, step: u32, time: impl Fn(&StepFigures) -> Duration) -> f64 {
        self.share(|worker| worker.steps.get(&step).map(&time).unwrap_or_default())
    }

    pub fn busy(&self, step: u32) -> f64 {
        self.step_share(step, |figures| figures.busy)
    }

    fn publishing(&self, sink: u32) -> f64 {
        let [before, after] = self.published.map(|all| all.get(&sink).copied().unwrap_or_default());
        after.saturating_sub(before).as_secs_f64() / self.seconds
    }
}

pub(super) fn judge(reading: &Reading) -> Option<Verdict> {
    long_commit(reading).or_else(|| long_round(reading)).or_else(|| slowest(reading))
}

fn named(reading: &Reading, step: u32) -> Option<String> {
    Some(format!("step {:?}", reading.posted.outline.as_ref()?.name(step)?))
}

fn long_commit(reading: &Reading) -> Option<Verdict> {
    let (commits, now) = (&reading.posted.commits, reading.now);
    let lasted = |since| Some(now.since(since)).filter(|time| *time >= STUCK_AFTER);
    let publishing = commits.publishing.and_then(|(sink, since)| {
        Some((
            Some(sink),
            format!("{} has been publishing one commit", named(reading, sink)?),
            lasted(since)?,
        ))
    });
    let (step, what, time) = publishing.or_else(|| {
        Some((None, "A commit has been under way".into(), lasted(commits.under_way_since?)?))
    })?;
    let is_stuck = time >= COMMIT_STUCK_AFTER || reading.standstill >= STUCK_AFTER;
    Some(Verdict { is_stuck, step, sentence: format!("{what} for {}.", rough_duration(time)) })
}

fn long_round(reading: &Reading) -> Option<Verdict> {
    let verdict = |step, sentence| Some(Verdict { is_stuck: true, step, sentence });
    let time = (reading.standstill >= STUCK_AFTER).then(|| rough_duration(reading.standstill))?;
    let Some(position) = reading.hindmost else {
        let cause = "the job opens its state, or waits for its other processes";
        return verdict(None, format!("Nothing was read for {time}: {cause}."));
    };
    let (worker, step) = (position.worker, position.step.and_then(|step| named(reading, step)));
    let cause = match (position.stage, step) {
        (Stage::Opening, Some(step)) => format!("{step} is still opening"),
        (Stage::Opening | Stage::Opened, _) => "the job is still opening".into(),
        (Stage::Spill, _) => format!("worker {worker} moves state to disk"),
        (Stage::Ended, _) => "the job is closing".into(),
        (Stage::Commit, _) => "the workers cut a commit".into(),
        (_, Some(step)) if reading.sees_all => format!("worker {worker} is still in {step}"),
        (_, Some(step)) => {
            format!("worker {worker} is in {step}, or waits there for another process")
        }
        (_, None) if reading.sees_all => "the workers are between two rounds".into(),
        (_, None) => "this process waits for another".into(),
    };
    let so_far =
        if reading.phase == Phase::Starting { "Nothing was read" } else { "Nothing has moved" };
    verdict(position.step.filter(|_| reading.sees_all), format!("{so_far} for {time}: {cause}."))
}

fn slowest(reading: &Reading) -> Option<Verdict> {
    let (span, steps) = (Span::of(reading)?, &reading.posted.outline.as_ref()?.steps);
    let percent = |share: f64| format!("{:.0}%", share * 100.0);
    let (committing, spilling) = (span.share(|it| it.committing), span.share(|it| it.spilling));
    let mut suspects = vec![
        (
            committing,
            None,
            format!(
                "Commits hold up the workers for {} of the time. A longer --commit-every would help.",
                percent(committing)
            ),
        ),
        (
            spilling,
            None,
            format!(
                "Moving state to disk takes {} of the time. More --memory would help.",
                percent(spilling)
            ),
        ),
    ];
    let mut occupied = committing + spilling + span.share(|it| it.working);
    // A source that gives nothing may spend its time in waiting for input.
    let works = |step: &&Named| {
        step.kind != StepKind::Source || span.rate(step.number, |it| it.taken) > 0.0
    };
    for step in steps.iter().filter(works) {
        let (name, number) = (format!("step {:?}", step.name), step.number);
        let (busy, holding) = (span.busy(number), span.step_share(number, |it| it.holding_back));
        occupied = occupied.max(holding);
        let mut suspect = |share, what: &str| {
            suspects.push((
                share,
                Some(number),
                format!("{name} {what} {} of the time.", percent(share)),
            ));
        };
        suspect(holding, "has more due than it can handle, and holds back the sources for");
        suspect(busy, "is the bottleneck: it keeps a worker busy for");
        if span.publishing(number) > committing.max(0.5) * 0.8 {
            suspect(committing, "publishes slowly, and holds up the workers for");
        }
    }
    // Of equals the last counts, so a sink is named before commits are.
    let (_, step, sentence) =
        suspects.into_iter().max_by(|left, right| left.0.total_cmp(&right.0))?;
    (occupied >= OCCUPIED).then_some(Verdict { is_stuck: false, step, sentence })
}
