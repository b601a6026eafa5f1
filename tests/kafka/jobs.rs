//! The jobs that the tests share.

use forebay::{AtEnd, Job, Result, Settings, Summary, Watermark, millis};

use crate::broker::{Topic, eventually};
use crate::harness::{Event, Running, Site, at, keyed, sessions};

/// Copies text from `--input` to `--output`.
pub fn copy(job: &Job) -> Result<()> {
    job.read::<String>("lines", job.input()).write("results", job.output());
    Ok(())
}

/// Copies what the topic has now to the site's output, and pauses.
pub fn catch_up(site: &Site, url: &str) -> Result<Summary> {
    forebay::run(site.settings().input(url).at_end(AtEnd::Pause), copy)
}

/// Reports each key's sessions, of events whose times are ticks.
pub fn session_job(idles: bool) -> impl Fn(&Job) -> Result<()> + Send + Sync + 'static {
    move |job| {
        let watermark = Watermark::delay(forebay::ticks(0));
        let watermark = if idles { watermark.idle_after(millis(100)) } else { watermark };
        let events = job.read::<Event>("events", job.input());
        let events = events.event_time(|event| at(event.time), watermark);
        keyed(events).process("sessions", sessions()).write("results", job.output());
        Ok(())
    }
}

pub fn add_events(topic: &Topic, partition: i32, events: &[Event]) {
    topic.add(
        partition,
        &Vec::from_iter(events.iter().map(|event| serde_json::to_string(event).unwrap())),
    );
}

/// Waits until a job that follows has published so many results.
#[track_caller]
pub fn wait_for_results(site: &Site, job: &Running, count: usize) {
    eventually(|| site.results().len() >= count || job.has_stopped());
}

/// The site's files as input, and the topic as output.
pub fn to_topic(site: &Site, url: &str) -> Settings {
    site.pausing().output(url)
}
