//! The board in Prometheus's text format. `docs/watching.md` lists the metrics, whose names must last.

use std::path::Path;
use std::time::Duration;

use forebay_value::Time;

use super::board::{Phase, Reading};
use super::commits::{BOUNDS, Commits};
use super::figures::{Census, S3_REQUESTS};
use super::outline::Named;
use crate::commit::catalog::StepKind;

#[derive(Default)]
struct Text {
    lines: String,
    family: &'static str,
}

impl Text {
    /// Begins a metric. Its name tells its type.
    fn family(&mut self, name: &'static str, help: &str) -> &mut Self {
        self.typed(name, if name.ends_with("_total") { "counter" } else { "gauge" }, help)
    }

    fn typed(&mut self, name: &'static str, kind: &str, help: &str) -> &mut Self {
        self.lines += &format!("# HELP forebay_{name} {help}\n# TYPE forebay_{name} {kind}\n");
        self.family = name;
        self
    }

    fn sample(&mut self, suffix: &str, labels: &[(&str, &str)], value: f64) -> &mut Self {
        let label = |(name, value): &(&str, &str)| {
            let value = value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n");
            format!("{name}=\"{value}\"")
        };
        let labels = Vec::from_iter(labels.iter().map(label)).join(",");
        let labels = if labels.is_empty() { labels } else { format!("{{{labels}}}") };
        self.lines += &format!("forebay_{}{suffix}{labels} {value}\n", self.family);
        self
    }

    fn value(&mut self, value: impl Into<Option<f64>>) {
        if let Some(value) = value.into() {
            self.sample("", &[], value);
        }
    }

    fn by_step(&mut self, steps: &[Named], value: impl Fn(&Named) -> Option<f64>) {
        for (step, value) in steps.iter().filter_map(|step| Some((step, value(step)?))) {
            self.sample("", &[("step", &step.name)], value);
        }
    }
}

pub(super) fn render(reading: &Reading) -> String {
    let (mut text, posted) = (Text::default(), &reading.posted);
    text.family("ready", "1 while the job runs, and 0 while it starts or stops.")
        .value(f64::from(reading.phase == Phase::Running));
    text.family("start_time_seconds", "When this run began.").value(unix(posted.began));
    text.family("stalled_seconds", "Time since this process last ended a round.")
        .value(reading.standstill.as_secs_f64());
    // Only the first process has a census, so a sum over all processes counts nothing twice.
    if let Some((census, outline)) = reading.census().zip(posted.outline.as_ref()) {
        text.family("workers", "Workers in all processes.").value(posted.workers as f64);
        records(&mut text, census, &outline.steps);
        lag(&mut text, census, &outline.steps, reading.now);
        time(&mut text, census, &outline.steps, &posted.commits);
        commits(&mut text, &posted.commits, reading.now);
        state(&mut text, census, &outline.steps, &posted.commits);
        processes(&mut text, census);
        text.family("state_store_bytes", "Size of the LSM store's files in the state folder.")
            .value(posted.state.as_deref().and_then(store_bytes).map(|bytes| bytes as f64));
    }
    text.lines
}

fn records(text: &mut Text, census: &Census, steps: &[Named]) {
    text.family("records_in_total", "Records that a source read, or events that a step took.")
        .by_step(steps, |step| Some(census.step(step.number).taken as f64));
    text.family(
        "records_out_total",
        "Records or events that a step passed on, or rows that a sink took.",
    )
    .by_step(steps, |step| Some(census.step(step.number).given as f64));
    text.family("records_late_total", "Records or events that a step found late.")
        .by_step(steps, |step| Some(census.step(step.number).late as f64));
    text.family("records_rejected_total", "Inputs that a step set aside as bad.")
        .by_step(steps, |step| Some(census.step(step.number).rejected as f64));
}

fn lag(text: &mut Text, census: &Census, steps: &[Named], now: Time) {
    text.family("source_lag_bytes", "Bytes of files that a source has yet to read.")
        .by_step(steps, |step| census.bytes_behind.get(&step.number).map(|lag| *lag as f64));
    text.family("source_lag_records", "Offsets of a topic that a source has yet to read.")
        .by_step(steps, |step| census.records_behind.get(&step.number).map(|lag| *lag as f64));
    text.family("watermark_time_seconds", "The watermark of a step's output.")
        .by_step(steps, |step| census.watermark(step.number).map(unix));
    text.family("watermark_lag_seconds", "How far that watermark is behind the clock.")
        .by_step(steps, |step| {
            census.watermark(step.number).map(|time| now.since(time).as_secs_f64())
        });
}

fn time(text: &mut Text, census: &Census, steps: &[Named], commits: &Commits) {
    text.family(
        "step_busy_seconds_total",
        "Workers' time in a step, without waits for each other.",
    )
    .by_step(steps, |step| Some(census.step(step.number).busy.as_secs_f64()));
    text.family("sink_publish_seconds_total", "Time that a sink took to publish commits.").by_step(
        steps,
        |step| {
            let time = commits.published.get(&step.number).map_or(0.0, Duration::as_secs_f64);
            (step.kind == StepKind::Sink).then_some(time)
        },
    );
    text.family("backpressure_seconds_total", "Time for which the sources were held back.")
        .sample("", &[("cause", "commit")], census.longest(|it| it.committing).as_secs_f64())
        .sample("", &[("cause", "memory")], census.longest(|it| it.spilling).as_secs_f64());
    for step in steps.iter().filter(|step| ![StepKind::Source, StepKind::Sink].contains(&step.kind))
    {
        let time = census.step(step.number).holding_back.as_secs_f64();
        text.sample("", &[("cause", "step"), ("step", &step.name)], time);
    }
}

fn commits(text: &mut Text, commits: &Commits, now: Time) {
    text.typed("commit_duration_seconds", "histogram", "Time to store and publish a commit.");
    for (count, bound) in commits.within.iter().zip(BOUNDS) {
        text.sample("_bucket", &[("le", &bound.to_string())], *count as f64);
    }
    text.sample("_bucket", &[("le", "+Inf")], commits.count as f64)
        .sample("_sum", &[], commits.total.as_secs_f64())
        .sample("_count", &[], commits.count as f64);
    text.family("commit_epoch", "The epoch of the last commit.")
        .value(commits.last.map(|(epoch, _)| epoch as f64));
    text.family("commit_age_seconds", "Time since the last commit was cut.")
        .value(commits.last.map(|(_, time)| now.since(time).as_secs_f64()));
    text.family("commit_under_way_seconds", "How long the present commit has taken, or 0.")
        .value(now.since(commits.under_way_since.unwrap_or(now)).as_secs_f64());
}

fn state(text: &mut Text, census: &Census, steps: &[Named], commits: &Commits) {
    let may_have_state = |step: &Named| step.kind != StepKind::Source;
    let of = |step: &Named| may_have_state(step).then(|| census.step(step.number));
    text.family("state_cache_hits_total", "Look-ups of state that memory could answer.")
        .by_step(steps, |step| of(step).map(|it| it.lookups.saturating_sub(it.misses) as f64));
    text.family("state_cache_misses_total", "Look-ups that read the LSM store or a database.")
        .by_step(steps, |step| of(step).map(|it| it.misses as f64));
    text.family("state_cache_bytes", "An estimate of the memory that a step's state takes.")
        .by_step(steps, |step| of(step).map(|it| it.memory as f64));
    text.family("state_journal_bytes", "Size of a step's journal in the last commit.")
        .by_step(steps, |step| of(step).map(|_| commits.journal_bytes_of(&step.tables) as f64));
}

fn processes(text: &mut Text, census: &Census) {
    let processes = census.workers.iter().filter_map(|worker| worker.process.as_ref());
    let sent = processes.clone().filter_map(|it| it.bytes_exchanged).reduce(u64::saturating_add);
    text.family("exchanged_bytes_total", "Bytes that workers sent to those of other processes.")
        .value(sent.map(|bytes| bytes as f64));
    text.family("s3_requests_total", "Requests to S3 for state, input and output.");
    for (index, kind) in S3_REQUESTS.into_iter().enumerate() {
        let count: u64 = processes.clone().map(|it| it.s3_requests[index]).sum();
        text.sample("", &[("kind", kind)], count as f64);
    }
    text.family("s3_retries_total", "Requests to S3 that repeated one that had failed.")
        .value(processes.clone().map(|it| it.s3_retries).sum::<u64>() as f64);
    text.family("s3_bytes_total", "Bytes in the bodies of requests to S3, and of its answers.");
    for (index, direction) in ["sent", "received"].into_iter().enumerate() {
        let bytes: u64 = processes.clone().map(|it| it.s3_bytes[index]).sum();
        text.sample("", &[("direction", direction)], bytes as f64);
    }
}

/// `None` if the state is in no folder.
fn store_bytes(state: &Path) -> Option<u64> {
    let tables = std::fs::read_dir(state.join("store/tables")).into_iter().flatten();
    // A file may be deleted while it is listed.
    let sizes = tables.filter_map(|table| Some(table.ok()?.metadata().ok()?.len()));
    state.is_dir().then(|| sizes.sum())
}

fn unix(time: Time) -> f64 {
    time.micros() as f64 / 1e6
}
