//! Open windows of every kind.

use forebay::aggregate::sum;
use forebay::window::{Revision, Timing, Window, Windows};
use forebay::{Job, Result, Stream, Watermark, days, hours, run, ticks};

use crate::fixture::{assert_full, copies};
use crate::harness::{Event, at, event, keyed, sorted};
use crate::sample::{Branch, assert_lines, by_key, finished, hour_of, lines};

fn value(event: &Event) -> i64 {
    event.value
}

fn sums(name: &str, events: Stream<Event>, windows: Windows) -> Result<Stream<String>> {
    Ok(lines(name, keyed(events).window(windows).aggregate(name, sum(value)), |window| {
        format!("{} {} {}", window.key, hour_of(window.start), window.value)
    }))
}

fn listed(name: &str, events: Stream<Event>, windows: Windows) -> Result<Stream<String>> {
    let list = |_: &Window<String, ()>, events: &mut dyn Iterator<Item = Event>| {
        Ok(Vec::from_iter(events.map(|event| event.value)))
    };
    Ok(lines(name, keyed(events).window(windows).process(name, list), |window| {
        format!("{} {} {:?}", window.key, hour_of(window.start), window.value)
    }))
}

const BRANCHES: &[Branch] = &[
    ("tumbling", |name, events| sums(name, events, Windows::tumbling(hours(8))?)),
    ("sliding", |name, events| sums(name, events, Windows::sliding(hours(48), hours(8))?)),
    ("sessions", |name, events| sums(name, events, Windows::sessions(hours(10))?)),
    ("counted", |name, events| sums(name, events, Windows::count(8)?)),
    ("days", |name, events| sums(name, events, Windows::days("Asia/Tokyo")?)),
    ("listed", |name, events| listed(name, events, Windows::tumbling(hours(16))?)),
];

/// The key, first hour and values of each window.
type Windowed = Vec<(String, i64, Vec<i64>)>;

fn on_grid(first: i64, length: i64, slide: usize) -> Windowed {
    let mut windows = Windowed::new();
    for (key, events) in by_key() {
        for start in (first..500).step_by(slide) {
            let inside =
                events.iter().filter(|event| (start..start + length).contains(&event.time));
            windows.push((key.clone(), start, inside.map(value).collect()));
        }
    }
    windows.into_iter().filter(|(.., values)| !values.is_empty()).collect()
}

fn in_runs(cut: fn(&[Event]) -> Vec<&[Event]>) -> Windowed {
    let window = |run: &[Event]| (run[0].key.clone(), run[0].time, run.iter().map(value).collect());
    by_key().iter().flat_map(|(_, events)| cut(events)).map(window).collect()
}

#[test]
fn open_windows_close_with_their_earlier_events() -> Result<()> {
    for site in finished("windows", BRANCHES)? {
        for (step, windows) in [
            ("tumbling", on_grid(0, 8, 8)),
            ("sliding", on_grid(0, 48, 8)),
            ("sessions", in_runs(|all| all.chunk_by(|a, b| b.time - a.time < 10).collect())),
            ("counted", in_runs(|all| all.chunks(8).collect())),
            ("days", on_grid(-9, 24, 24)),
        ] {
            let sums = windows.iter().map(|(key, start, values)| {
                format!("{key} {start} {}", values.iter().sum::<i64>())
            });
            assert_lines(&site, step, sums);
        }
        let lists = on_grid(0, 16, 16).into_iter();
        assert_lines(
            &site,
            "listed",
            lists.map(|(key, start, all)| format!("{key} {start} {all:?}")),
        );
    }
    Ok(())
}

fn revised(job: &Job) -> Result<()> {
    let time_of = |event: &Event| at(event.time);
    let events = job.read::<Event>("events", job.input());
    let (one, other) =
        events.event_time(time_of, Watermark::delay(ticks(0)).keep_late()).fork("fork");
    keyed(one)
        .window(Windows::tumbling(ticks(10))?)
        .allow_lateness(ticks(100), time_of)
        .aggregate("corrected", sum(value))
        .write("corrections", job.output());
    keyed(other)
        .window(Windows::tumbling(ticks(1000))?)
        .early_every(days(36_500))
        .aggregate("early", sum(value))
        .write("finals", job.output());
    Ok(())
}

#[test]
fn revisions_go_on_from_their_versions() -> Result<()> {
    let sites = copies("revisions", |site| {
        // The last event waits in time order, dated at the mark that it missed.
        let events = [(1, 1), (15, 2), (2, 4), (26, 8), (27, 16), (12, 32)];
        site.add("a.jsonl", &events.map(|(time, value)| event("a", time, value)));
        run(site.pausing(), revised)?;
        assert_full(site)
    })?;
    for site in sites {
        site.add("a.jsonl", &[event("a", 28, 64), event("a", 3, 128)]);
        run(site.settings().workers(3), revised)?;
        let rows = site.rows::<Revision<String, i64>>("out/corrections");
        assert_eq!(
            sorted(rows.iter().map(|row| (row.start.ticks(), row.version, row.value.unwrap()))),
            [(0, 1, 1), (0, 2, 5), (0, 3, 133), (10, 1, 2), (10, 2, 34), (20, 1, 88)]
        );
        let mut rows = site.rows::<Revision<String, i64>>("out/finals");
        rows.retain(|row| row.timing == Timing::OnTime);
        assert_eq!(Vec::from_iter(rows.iter().map(|row| row.value)), [Some(255)]);
    }
    Ok(())
}
