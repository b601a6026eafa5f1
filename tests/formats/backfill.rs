//! A history and a live source, read as one.

use std::collections::BTreeMap;
use std::fs;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use forebay::{
    Backfill, ErrorKind, Files, Job, Read, Records, Result, Source, Time, Watermark, millis, ticks,
};

use crate::harness::*;
use crate::purchases::{json_lines, purchases, reports_in, window_totals};

const DELAY: u64 = 10;

/// Sums the values of each 100 ticks, and reports a sum when the watermark has passed it.
fn sums(job: &Job, source: Backfill<Event>, watermark: Watermark<Event>) -> Result<()> {
    let script = Script::new(|event, sum: &mut Count, ctx| {
        *sum.or_default() += event.value;
        ctx.set_timer(at(event.time.div_euclid(100) * 100 + 100));
    });
    let script = script.timer(|_, sum, ctx| say(ctx, sum.take().unwrap()));
    let events = job.read("events", source).event_time(|event| at(event.time), watermark);
    let by_window = events.key_by(|event| format!("{:03}", event.time.div_euclid(100)));
    by_window.process("sums", script).write("results", job.output());
    Ok(())
}

fn expected<'a>(events: impl IntoIterator<Item = &'a Event>) -> Vec<String> {
    let mut sums = BTreeMap::new();
    for event in events {
        *sums.entry(event.time.div_euclid(100)).or_insert(0) += event.value;
    }
    sorted(sums.iter().map(|(window, sum)| format!("{window:03} {sum}")))
}

fn steady(times: impl IntoIterator<Item = i64>) -> Vec<Event> {
    times.into_iter().map(|time| event("k", time, time)).collect()
}

#[test]
fn overlapping_sources_give_each_event_once_and_the_old_files_can_go() {
    let (site, topic, events) =
        (Site::new(), Topic::default(), random_events(3, 900, 1, DELAY as i64));
    for (index, file) in events[..600].chunks(250).enumerate() {
        site.add(&format!("{index}.jsonl"), file);
    }
    // A wild time in the history is on the live source's side, and so moves nothing.
    site.add("0.jsonl", &[event("k", 1 << 60, 1)]);
    let add = |events: &[Event]| {
        events.iter().for_each(|it| topic.add(["a", "b"][it.value as usize % 2], [it.clone()]))
    };
    add(&events[300..700]);
    let job = |seam: i64| {
        let (folder, topic) = (site.path("in"), topic.clone());
        move |job: &Job| {
            sums(
                job,
                Backfill::new(Files::new(&folder), topic.clone()).until(at(seam)),
                ticks(DELAY).into(),
            )
        }
    };
    let running = Running::follow(site.settings(), job(450));
    running.wait_for_records(1001);
    running.pause().unwrap();

    fs::remove_dir_all(site.path("in")).unwrap();
    assert_fails(
        forebay::run(site.settings(), job(451)),
        ErrorKind::Usage,
        &["switches at", "as it was"],
    );
    add(&events[700..]);
    let running = Running::follow(site.settings().workers(3), job(450));
    running.wait_for_records(200);
    let counts = running.pause().unwrap().counts("events").unwrap();
    assert_eq!((counts.read, counts.published, counts.late, counts.rejected), (1201, 900, 0, 0));
    assert_eq!(site.results(), expected(events.iter().filter(|event| event.time < 800)));
}

/// A history that gives the ticks before 250, stalls until it is let go, and gives those before 350.
#[derive(Clone, Default)]
struct Stalling {
    goes_on: Arc<AtomicBool>,
    stalls: Arc<AtomicUsize>,
}

impl Source for Stalling {
    type Event = Event;
    type Position = i64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["old".into()])
    }

    fn read(&mut self, _: &str, next: &mut Option<i64>, out: &mut Records<Event>) -> Result<Read> {
        let (next, end) =
            (next.get_or_insert(0), if self.goes_on.load(SeqCst) { 350 } else { 250 });
        self.stalls.fetch_add((*next == end).into(), SeqCst);
        while *next < end && !out.is_full() {
            out.push(event("k", *next, *next));
            *next += 1;
        }
        Ok(if *next == 350 { Read::End } else { Read::More })
    }
}

#[test]
fn idleness_and_the_clock_fire_nothing_before_the_switch_and_work_after_it() {
    let (site, topic, history) = (Site::new(), Topic::default(), Stalling::default());
    topic.add("a", steady(0..420));
    let job = |history: Stalling, topic: Topic| {
        move |job: &Job| {
            let source = Backfill::new(history.clone(), topic.clone()).until(at(350));
            sums(job, source, Watermark::delay(ticks(DELAY)).idle_after(millis(0)))
        }
    };
    for workers in [2, 1] {
        history.stalls.store(0, SeqCst);
        let running =
            Running::follow(site.settings().workers(workers), job(history.clone(), topic.clone()));
        wait_until(|| history.stalls.load(SeqCst) > 20);
        running.pause().unwrap();
        assert_eq!(site.results(), expected(&steady(0..200)));
    }
    history.goes_on.store(true, SeqCst);
    let running = Running::follow(site.settings(), job(history, topic));
    wait_until(|| site.results().len() == 5);
    assert_eq!(running.pause().unwrap().counts("events").unwrap().late, 0);
    assert_eq!(site.results(), expected(&steady(0..420)));
}

#[test]
fn whole_history_does_not_make_the_live_sources_first_events_late() {
    // The live partition lags: it goes on from 230, while the history reaches 350.
    for (ceiling, closed_early) in [(Time::MIN, 0), (at(100), 100)] {
        let (site, topic, history) = (Site::new(), Topic::default(), Stalling::default());
        topic.add("lagging", steady(230..420));
        let (stalling, live) = (history.clone(), topic.clone());
        let job = move |job: &Job| {
            let source = Backfill::new(stalling.clone(), live.clone()).watermark_up_to(ceiling);
            sums(job, source, ticks(DELAY).into())
        };
        let running = Running::follow(site.settings(), job.clone());
        running.wait_for_records(250);
        running.pause().unwrap();
        assert_eq!(site.results(), expected(&steady(0..closed_early)));

        history.goes_on.store(true, SeqCst);
        let running = Running::follow(site.settings(), job);
        running.wait_for_records(290);
        assert_eq!(running.pause().unwrap().counts("events").unwrap().late, 0);
        assert_eq!(site.results(), expected(&steady((0..350).chain(230..400))));
    }
}

#[test]
fn events_of_the_two_sources_have_their_own_ids_and_partitions() {
    let (site, topic, history) = (Site::new(), Topic::default(), Stalling::default());
    history.goes_on.store(true, SeqCst);
    topic.add("new", steady(350..360));
    let running = Running::follow(site.settings(), move |job| {
        let script = Script::new(|_, _: &mut Count, ctx| {
            say(ctx, format!("{} {}", ctx.partition().unwrap(), ctx.id()))
        });
        let events = job.read("events", Backfill::new(history.clone(), topic.clone()));
        keyed(events).process("names", script).write("results", job.output());
        Ok(())
    });
    running.wait_for_records(360);
    running.pause().unwrap();
    let results = site.results();
    assert_eq!(results.iter().filter(|line| line.starts_with("k old ")).count(), 350);
    let ids = std::collections::BTreeSet::from_iter(results.iter().map(|line| &line[6..]));
    assert_eq!(ids.len(), 360);
}

#[test]
fn switch_at_a_time_needs_event_time() {
    let outcome = forebay::run(Site::new().settings(), |job| {
        let _ =
            job.read("events", Backfill::new(Stalling::default(), Topic::default()).until(at(1)));
        Ok(())
    });
    assert_fails(outcome, ErrorKind::Usage, &["\"events\"", "event_time"]);
}

#[test]
fn flags_chain_two_folders_through_kills_and_rescaling() {
    let (site, purchases) = (Site::new(), purchases(20_000));
    fs::create_dir(site.path("old")).unwrap();
    for (index, file) in purchases[..12_000].chunks(1000).enumerate() {
        fs::write(site.path(format!("old/{index}.jsonl")), json_lines(file)).unwrap();
    }
    site.append("new.jsonl", json_lines(&purchases[3000..]));
    run_under_kills(&site, 12, |life| {
        let mut job = site.example("windows");
        job.args(["--tumble", "10s", "--commit-every", "5ms", "--backfill", "old"]);
        job.args(["--backfill-until", &purchases[6543].time.to_string()]);
        job.args(["--workers", &(1 + life % 3).to_string()]);
        job
    });
    assert!(reports_in(site.path("out/results")) == window_totals(&purchases));
}
