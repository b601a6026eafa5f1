//! What steps keep beside keyed state: worker lists, broadcast maps, loops and outside calls.

use forebay::operator_state::{
    BroadcastHandler, BroadcastState, Rescale, WorkerHandler, WorkerList,
};
use forebay::outside::Policy;
use forebay::{Control, Job, Output, Result, run};

use crate::fixture::{assert_full, copies};
use crate::harness::{Event, Site, event, keyed, sorted, timed};
use crate::sample::{Branch, assert_lines, events, finished, lines, sides};

struct Hoard;

impl WorkerHandler<Event> for Hoard {
    type Entry = i64;
    type Output = i64;

    fn on_event(
        &mut self,
        event: Event,
        list: &mut WorkerList<i64>,
        _: &mut Output<i64>,
    ) -> Result<()> {
        list.push(event.value);
        Ok(())
    }

    fn on_finish(&mut self, list: &mut WorkerList<i64>, out: &mut Output<i64>) -> Result<()> {
        list.take().into_iter().for_each(|value| out.emit(value));
        Ok(())
    }
}

/// A rule sets one of a few entries, or removes it. An event reports them all.
struct Latest;

fn change(rule: &Event) -> (i64, Option<i64>) {
    (rule.value % 26, (rule.value % 8 != 6).then_some(rule.value))
}

impl BroadcastHandler<Event, Event> for Latest {
    type Key = i64;
    type Value = i64;
    type Output = (i64, i64);

    fn on_rule(&self, rule: Event, map: &mut BroadcastState<i64, i64>) -> Result<()> {
        match change(&rule) {
            (entry, Some(value)) => map.insert(entry, value),
            (entry, None) => map.remove(&entry),
        }
        Ok(())
    }

    fn on_event(
        &mut self,
        event: Event,
        map: &BroadcastState<i64, i64>,
        out: &mut Output<(i64, i64)>,
    ) -> Result<()> {
        out.emit((event.value, (0..26).filter_map(|entry| map.get(&entry)).sum()));
        Ok(())
    }
}

const BRANCHES: &[Branch] = &[
    ("hoard", |name, events| {
        Ok(lines(name, events.process_per_worker(name, Rescale::Split, Hoard), |n| n.to_string()))
    }),
    ("latest", |name, events| {
        let (rules, events) = sides(name, events);
        Ok(lines(name, events.process_broadcast(name, rules, Latest), |(n, sum)| {
            format!("{n} {sum}")
        }))
    }),
];

#[test]
fn worker_lists_and_broadcast_maps_reach_more_workers() -> Result<()> {
    let (mut in_time, mut map, mut sums) = (events(), [None; 26], Vec::new());
    in_time.sort_by_key(|event| event.time);
    for event in in_time {
        match change(&event) {
            (entry, value) if event.value % 2 == 0 => map[entry as usize] = value,
            _ => sums.push(format!("{} {}", event.value, map.iter().flatten().sum::<i64>())),
        }
    }
    for site in finished("operator-state", BRANCHES)? {
        assert_lines(&site, "hoard", events().iter().map(|event| event.value.to_string()));
        assert_lines(&site, "latest", sums.clone());
    }
    Ok(())
}

/// Each event goes round once for each number up to its value, and adds those up.
fn adding_up(control: Control) -> impl Fn(&Job) -> Result<()> + Send + Sync {
    move |job| {
        let control = control.clone();
        let (laps, again) = timed(job, 0).map("start", |event| (event.value, 0)).feedback("laps");
        let (running, done) = laps.split("is-running", |(left, _)| *left > 0);
        let add = move |(left, sum): (i64, i64)| {
            control.pause();
            (left - 1, sum + left)
        };
        running.map("add", add).feed_back(again);
        done.map("sum", |(_, sum)| sum).write("results", job.output());
        Ok(())
    }
}

#[test]
fn events_in_a_loop_go_on_round() -> Result<()> {
    let sites = copies("loop", |site| {
        site.add("a.jsonl", &[event("a", 0, 200), event("b", 1, 300)]);
        let control = Control::new();
        run(site.pausing().control(control.clone()), adding_up(control))?;
        assert_full(site)
    })?;
    for site in sites {
        run(site.settings().workers(3), adding_up(Control::new()))?;
        assert_eq!(sorted(site.rows::<i64>("out/results")), [200 * 201 / 2, 300 * 301 / 2]);
    }
    Ok(())
}

/// The service says its calls' ids, which a restart must not change. Without `answers` it hangs.
fn calling(site: &Site, answers: bool) -> impl Fn(&Job) -> Result<()> + Send + Sync + use<> {
    let folder = site.path("");
    move |job| {
        let folder = folder.clone();
        keyed(timed(job, 0))
            .call_outside("calls", Policy::new(), move |event, attempt| {
                let (file, id) = (folder.join(format!("id-{}", event.key)), attempt.id.to_string());
                async move {
                    if !answers {
                        std::fs::write(&file, &id)?;
                        std::future::pending::<()>().await;
                    }
                    Ok((event.value, std::fs::read_to_string(file)? == id))
                }
            })
            .write("results", job.output());
        Ok(())
    }
}

#[test]
fn unfinished_calls_are_made_again_with_their_ids() -> Result<()> {
    let sites = copies("outside-calls", |site| {
        site.add("a.jsonl", &[event("a", 0, 1), event("b", 1, 2), event("a", 2, 3)]);
        run(site.pausing(), calling(site, false))?;
        assert_full(site)
    })?;
    for site in sites {
        run(site.settings().workers(3), calling(&site, true))?;
        // The third waited behind the first, so the service had not seen it.
        assert_eq!(
            sorted(site.rows::<(i64, bool)>("out/results")),
            [(1, true), (2, true), (3, false)]
        );
    }
    Ok(())
}
