//! `--log json`: what a program says on standard error, as one JSON object a line.

use std::io::Write;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};

use crate::commit::manifest::Manifest;
use crate::error::exit_status;
use crate::runtime::environment::Clock;
use crate::{Error, Settings, Summary};

#[derive(Serialize)]
struct Line<'a> {
    time: String,
    level: &'a str,
    event: &'a str,
    message: &'a str,
    #[serde(flatten)]
    fields: Value,
}

fn write(level: &str, event: &str, message: &str, fields: Value) {
    let line = Line { time: Clock::System.now().to_string(), level, event, message, fields };
    // In one write, so that processes' lines do not mix. A closed standard error fails no job.
    if let Ok(line) = serde_json::to_string(&line) {
        let _ = std::io::stderr().write_all((line + "\n").as_bytes());
    }
}

pub(crate) fn start(settings: &Settings) {
    let fields = json!({
        "version": env!("CARGO_PKG_VERSION"),
        "pid": std::process::id(),
        "process": settings.hosts.as_ref().map_or(0, |(_, process)| *process),
        "resumable": settings.state.is_some(),
    });
    write("info", "start", "The job starts.", fields);
}

pub(super) fn listening(url: &str) {
    write("info", "listening", &format!("Watch the job at {url}"), json!({ "url": url }));
}

pub(crate) fn notice(notice: &str) {
    write("warning", "notice", notice, json!({}));
}

pub(crate) fn commit(manifest: &Manifest, took: Duration) {
    let read: u64 = manifest.steps.values().map(|step| step.tally.read).sum();
    let fields = json!({ "epoch": manifest.epoch, "seconds": took.as_secs_f64(), "read": read });
    write("info", "commit", &format!("Commit {} is published.", manifest.epoch), fields);
}

pub(crate) fn summary(summary: &Summary) {
    write("info", "summary", &summary.to_string(), summary.to_json());
}

/// Logs the error that ends a program, with a trace of the user's code if there is one.
pub fn error(error: &Error, trace: Option<&str>) {
    let status = exit_status(error);
    write("error", "error", &error.to_string(), json!({ "status": status, "trace": trace }));
}

/// Has the whole process log its panics, which would otherwise be lines of text.
pub(crate) fn panics() {
    std::panic::set_hook(Box::new(|panic| {
        let place = panic.location().map(ToString::to_string);
        let message = panic.payload_as_str().unwrap_or("no message");
        write("warning", "panic", message, json!({ "place": place }));
    }));
}
