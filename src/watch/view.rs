//! What the page shows, as JSON. It is the page's own, and may change with it.

use forebay_value::Time;
use serde_json::{Value, json};

use super::board::{Reading, Sample};
use super::bottleneck::{STUCK_AFTER, Span, judge};
use super::figures::Census;
use super::outline::Named;

pub(super) fn render(reading: &Reading, waiting: Option<String>) -> Value {
    let Reading { now, posted, phase, .. } = reading;
    let (blank, span, commits) = (Census::default(), Span::of(reading), &posted.commits);
    let census = reading.census().unwrap_or(&blank);
    let step = |step: &Named| {
        let (number, figures) = (step.number, census.step(step.number));
        json!({
            "number": number,
            "name": step.name,
            "kind": step.kind,
            "inputs": step.inputs,
            "taken": figures.taken,
            "given": figures.given,
            "late": figures.late,
            "rejected": figures.rejected,
            "takenRate": span.as_ref().map_or(0.0, |span| span.rate(number, |it| it.taken)),
            "givenRate": span.as_ref().map_or(0.0, |span| span.rate(number, |it| it.given)),
            "busy": span.as_ref().map(|span| span.busy(number)),
            "memory": figures.memory,
            "lookups": figures.lookups,
            "misses": figures.misses,
            "watermark": census.watermark(number).map(|time| time.to_string()),
        })
    };
    let steps = posted.outline.iter().flat_map(|outline| &outline.steps);
    let verdict = judge(reading);
    json!({
        "now": now.millis(),
        "began": posted.began.millis(),
        "phase": phase.name(),
        "host": posted.host,
        "workers": posted.workers,
        "processes": posted.processes,
        "verdict": verdict.map(|it| json!({ "stuck": it.is_stuck, "step": it.step, "sentence": it.sentence })),
        "waiting": waiting,
        "steps": Vec::from_iter(steps.map(step)),
        "history": history(reading),
        "commit": commits.last.map(|(epoch, time)| json!({
            "epoch": epoch,
            "at": time.millis(),
            "seconds": commits.last_took.map(|took| took.as_secs_f64()),
        })),
        "rejected": posted.rejected,
        "notices": Vec::from_iter(posted.notices.iter().map(|(at, text)| json!({ "at": at.millis(), "text": text }))),
    })
}

/// The samples. A job that stands still takes none, so its last holds until now.
fn history(reading: &Reading) -> Vec<Value> {
    let (samples, now) = (&reading.posted.history, reading.now);
    let present = samples.last().filter(|last| now.since(last.at) >= STUCK_AFTER);
    let points = samples.iter().map(|sample| point(sample, sample.at));
    points.chain(present.map(|last| point(last, now))).collect()
}

fn point(sample: &Sample, at: Time) -> Value {
    json!({
        "at": at.millis(),
        "read": sample.read,
        "written": sample.written,
        "bytesBehind": sample.bytes_behind,
        "recordsBehind": sample.records_behind,
        "watermarkLag": sample.watermark.map(|watermark| at.since(watermark).as_secs_f64()),
    })
}
