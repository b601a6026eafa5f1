//! State folders that earlier releases wrote must open whole. Never change the job or its input.

use std::path::{Path, PathBuf};

use forebay::{
    AtEnd, ErrorKind, ExpiringMap, Job, ListState, MapState, Result, Settings, ValueState, run,
};

use crate::harness::*;

forebay::state! {
    struct Everything {
        value: ValueState<Event>,
        list: ListState<i64>,
        map: MapState<i64, String>,
        recent: ExpiringMap<i64, i64>,
    }
}

/// Each event adds the numbers below its value to every collection, and sets timers of each sort.
fn job(job: &Job) -> Result<()> {
    let script = Script::new(|event, state: &mut Everything, ctx| {
        for n in 0..event.value {
            state.list.push(n);
            state.map.insert(&n, n.to_string());
            state.recent.insert(&n, n, at(event.time + 500 * (1 + n % 2)));
        }
        ctx.set_timer(at(1000 + event.time));
        ctx.set_named_timer("named", at(2000 + event.time));
        ctx.set_clock_timer("clock", at(1 << 60));
        state.value.set(event);
    });
    let script = script.visit(|Everything { value, list, map, recent }, ctx| {
        let (last, list) = (value.get().unwrap().time, list.iter().sum::<i64>());
        let map: i64 = map.iter().map(|(_, n)| n.parse::<i64>().unwrap()).sum();
        let recent: i64 = recent.iter().map(|(_, n)| n).sum();
        say(ctx, format_args!("last {last}, sums {list} {map} {recent}"));
    });
    script.job(100, |keyed| keyed.in_time_order().visit_at_end())(job)
}

/// The input of the run that spills, of the run that only journals, and of the one that finishes.
/// The last event of each waits in the time-order buffer.
fn input() -> [Vec<Event>; 3] {
    [
        vec![event("paged", 0, 600), event("small", 1, 4), event("spilled", 110, 2)],
        vec![event("small", 20, 2), event("journaled", 21, 6), event("buffered", 130, 4)],
        vec![event("last", 700, 0)],
    ]
}

fn expected() -> Vec<String> {
    // At the visit, only the entries of odd numbers have not expired.
    let keys: [(&str, &[i64], &str); 6] = [
        ("paged", &[0], "179700 179700 90000"),
        ("small", &[1, 20], "7 6 4"),
        ("spilled", &[110], "1 1 1"),
        ("journaled", &[21], "15 15 9"),
        ("buffered", &[130], "6 6 4"),
        ("last", &[700], "0 0 0"),
    ];
    sorted(keys.into_iter().flat_map(|(key, times, sums)| {
        let last = times[times.len() - 1];
        let timers = times.iter().map(move |time| format!("{key} timer {}", 1000 + time));
        timers.chain([
            format!("{key} last {last}, sums {sums}"),
            format!("{key} named {}", 2000 + last),
            format!("{key} clock {}", 1_i64 << 60),
        ])
    }))
}

fn fixture(version: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/format-{version}"))
}

fn copy_of(version: u32) -> Site {
    let site = Site::with(&input().concat());
    site.copy(fixture(version), "state");
    site
}

#[test]
fn format_1_opens_whole_from_its_last_commit_and_from_its_savepoint() -> Result<()> {
    let site = copy_of(1);
    assert!(site.has_spilled() && !site.files("state/journal").is_empty());
    let counts = run(site.settings().workers(3), job)?.counts("events").unwrap();
    assert_eq!((counts.read, counts.published), (7, 7));
    assert_eq!(site.results(), expected());

    let site = copy_of(1);
    run(site.settings().workers(1).restore("spilled"), job)?;
    assert_eq!(site.results(), expected());
    Ok(())
}

#[test]
fn a_later_format_is_refused_by_its_number() -> Result<()> {
    let site = copy_of(1);
    let path = site.path(format!("state/commits/{:012}", site.commits()[0]));
    let later = std::fs::read_to_string(&path)?.replace("forebay-commit 1", "forebay-commit 99");
    std::fs::write(path, later)?;
    assert_fails(run(site.settings(), job), ErrorKind::State, &["format version 99", "release"]);
    Ok(())
}

#[test]
#[ignore = "writes the fixture of the present format, if there is none"]
fn write_the_fixture() -> Result<()> {
    // A commit records its folder, so this is a path that says nothing about the machine.
    let (site, folder) = (Site::new(), Path::new("/tmp/forebay-fixture"));
    std::fs::create_dir(folder)?;
    let settings = Settings::new().input(folder.join("in")).state(folder.join("state"));
    let settings = settings.workers(2).at_end(AtEnd::Pause);
    let spilling = settings.clone().memory(1).savepoint("spilled");
    for (events, settings) in input().iter().zip([spilling, settings]) {
        site.add("a.jsonl", events);
        site.copy("in", folder.join("in"));
        run(settings, job)?;
    }
    std::fs::remove_dir_all(folder.join("state/aside"))?;
    std::fs::remove_file(folder.join("state/lock"))?;
    site.copy(folder.join("state"), "state");
    std::fs::remove_dir_all(folder)?;

    let commit = site.files("state/commits").into_values().next().unwrap();
    let version = String::from_utf8(commit)?.split(' ').nth(1).unwrap().parse()?;
    assert!(!fixture(version).exists(), "format {version} has its fixture, which must not change");
    site.copy("state", fixture(version));
    Ok(())
}
