//! A handler's own state and timers, in the journal and in the sorted store.

use std::net::TcpListener;
use std::{fs, thread};

use forebay::{ErrorKind, ExpiringMap, Job, ListState, MapState, Result, ValueState, run};

use crate::fixture::{assert_full, copies};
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

fn paused() -> Result<Vec<Site>> {
    let [spilled, journaled, last] = input();
    let sites = copies("state", |site| {
        site.add("a.jsonl", &spilled);
        run(site.pausing().memory(1).savepoint("spilled"), job)?;
        site.add("a.jsonl", &journaled);
        run(site.pausing(), job)?;
        assert!(site.has_spilled() && !site.files("state/journal").is_empty());
        assert_full(site)
    })?;
    sites.iter().for_each(|site| site.add("a.jsonl", &last));
    Ok(sites)
}

#[test]
fn state_opens_whole_from_its_last_commit_and_from_its_savepoint() -> Result<()> {
    for site in paused()? {
        let counts = run(site.settings().workers(3), job)?.counts("events").unwrap();
        assert_eq!((counts.read, counts.published), (7, 7));
        assert_eq!(site.results(), expected());
    }
    for site in paused()? {
        run(site.settings().workers(1).restore("spilled"), job)?;
        assert_eq!(site.results(), expected());
    }
    Ok(())
}

#[test]
fn a_later_format_is_refused_by_its_number() -> Result<()> {
    let site = Site::with(&[event("a", 0, 1)]);
    run(site.pausing(), job)?;
    let path = site.path(format!("state/commits/{:012}", site.commits()[0]));
    fs::write(&path, fs::read_to_string(&path)?.replacen("commit ", "commit 99", 1))?;
    assert_fails(run(site.settings(), job), ErrorKind::State, &["format version 99", "release"]);
    Ok(())
}

/// Runs two processes of one worker each, as threads of this one.
fn run_as_two(site: &Site, memory: usize) -> Result<()> {
    let ports = [TcpListener::bind("127.0.0.1:0")?, TcpListener::bind("127.0.0.1:0")?];
    let hosts = ports.map(|port| format!("{}\n", port.local_addr().unwrap()));
    fs::write(site.path("hosts"), hosts.concat())?;
    let processes = [0, 1].map(|process| {
        let settings = site.pausing().workers(1).memory(memory).hosts(site.path("hosts"), process);
        thread::spawn(|| run(settings, counting().job(0, |keyed| keyed)).map(drop))
    });
    processes.into_iter().try_for_each(|process| process.join().unwrap())?;
    Ok(fs::remove_file(site.path("hosts"))?)
}

#[test]
fn one_process_goes_on_from_the_stores_and_journals_of_two() -> Result<()> {
    let events = Vec::from_iter((0..90).map(|n| event(&format!("k{}", n % 23), n, 0)));
    let sites = copies("processes", |site| {
        site.add("a.jsonl", &events[..40]);
        run_as_two(site, 1)?;
        site.add("a.jsonl", &events[40..50]);
        run_as_two(site, 1 << 30)?;
        assert_eq!(site.last_commit()["shards"].as_array().unwrap().len(), 2);
        assert_full(site)
    })?;
    for site in sites {
        site.add("a.jsonl", &events[50..]);
        run(site.settings().workers(3), counting().job(0, |keyed| keyed))?;
        assert_eq!(site.results(), running_counts(&events));
    }
    Ok(())
}
