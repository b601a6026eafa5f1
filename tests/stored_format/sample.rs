//! The events that the operators' fixtures share, and a job that gives them to several steps.

use forebay::{Job, Result, Stream, Time, hours, run};

use crate::fixture::{assert_full, copies};
use crate::harness::{Event, Site, event, sorted};

/// How many of the events a fixture has read.
pub const STORED: usize = 42;

/// Each has its index as its value, and an hour of its own. None is late.
pub fn events() -> Vec<Event> {
    let key = |n| match n {
        38 | 39 => format!("lone{n}"),
        _ if n % 3 == 0 => "b".into(),
        _ => "a".into(),
    };
    (0..72).map(|n| event(&key(n), 100 + 3 * (n ^ 3) + n / 12 * 14, n)).collect()
}

pub fn by_key() -> Vec<(String, Vec<Event>)> {
    let all = sorted(events());
    all.chunk_by(|a, b| a.key == b.key).map(|same| (same[0].key.clone(), same.into())).collect()
}

pub fn hour(count: i64) -> Time {
    Time::from_secs(count * 3600)
}

pub fn hour_of(time: Time) -> i64 {
    time.micros() / 3_600_000_000
}

/// The even values on the left, and the odd ones on the right.
pub fn sides(name: &str, events: Stream<Event>) -> (Stream<Event>, Stream<Event>) {
    events.split(&format!("{name}-sides"), |event| event.value % 2 == 0)
}

/// A step's name, and what makes lines of text with it.
pub type Branch = (&'static str, fn(&str, Stream<Event>) -> Result<Stream<String>>);

pub fn lines<T: forebay::Data>(
    name: &str,
    rows: Stream<T>,
    show: fn(T) -> String,
) -> Stream<String> {
    let step = name.to_owned();
    rows.map(&format!("{name}-lines"), move |row| format!("{step}: {}", show(row)))
}

fn job(branches: &'static [Branch]) -> impl Fn(&Job) -> Result<()> + Send + Sync {
    move |job| {
        let events = job.read::<Event>("events", job.input());
        let mut rest = events.event_time(|event| hour(event.time), hours(30));
        let mut streams = Vec::new();
        for (name, branch) in &branches[1..] {
            let own;
            (own, rest) = rest.fork(&format!("{name}-fork"));
            streams.push((name, branch(name, own)?));
        }
        let mut all = branches[0].1(branches[0].0, rest)?;
        for (name, stream) in streams {
            all = all.union(&format!("{name}-union"), stream);
        }
        all.write("results", job.output());
        Ok(())
    }
}

/// Copies of the fixture, once they have read the other events with more workers and finished.
pub fn finished(name: &str, branches: &'static [Branch]) -> Result<Vec<Site>> {
    let sites = copies(name, |site| {
        site.add("a.jsonl", &events()[..STORED]);
        run(site.pausing(), job(branches))?;
        assert_full(site)
    })?;
    for site in &sites {
        site.add("a.jsonl", &events()[STORED..]);
        run(site.settings().workers(3), job(branches))?;
    }
    Ok(sites)
}

/// A step's lines from before and after the pause, sorted.
pub fn lines_of(site: &Site, step: &str) -> Vec<String> {
    let prefix = format!("{step}: ");
    site.results().iter().filter_map(|line| Some(line.strip_prefix(&prefix)?.into())).collect()
}

#[track_caller]
pub fn assert_lines(site: &Site, step: &str, expected: impl IntoIterator<Item = String>) {
    let expected = sorted(expected);
    assert!(!expected.is_empty(), "{step}");
    assert_eq!(lines_of(site, step), expected, "{step}");
}
