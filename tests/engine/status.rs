//! What a job's last commit tells of it, read beside the job.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use forebay::host::{Activity, JobStatus, job_status};
use forebay::{Backfill, Files, Job, Result, Watermark, millis, run, ticks};
use serde_json::json;

use crate::harness::*;

fn status_that_says(site: &Site, words: &str) -> JobStatus {
    let mut found = None;
    wait_until(|| {
        found = job_status(&site.path("state")).ok().filter(|it| it.waiting_for.contains(words));
        found.is_some()
    });
    found.unwrap()
}

fn partitions(status: &JobStatus) -> serde_json::Value {
    let all = status.steps[0].partitions.iter();
    json!(Vec::from_iter(all.map(|it| (&it.name, &it.position, it.mark.map(|at| at.ticks())))))
}

#[test]
fn a_silence_grows_with_no_commits_and_the_job_words_it_alike() -> Result<()> {
    let (site, topic) = (Site::new(), Topic::default());
    topic.add("east", [event("a", 10, 0), event("b", 90, 0)]);
    topic.add("north", [event("c", 20, 0)]);
    let job = Running::follow(site.settings(), move |job| {
        let events = job.read("events", topic.clone());
        let events = events.event_time(|e: &Event| at(e.time), Watermark::delay(ticks(5)));
        let (events, copy) = events.fork("fork");
        keyed(events).process("sessions", sessions()).write("results", job.output());
        keyed(copy).process("counts", counting()).write("counted", job.output());
        Ok(())
    });
    let start = "step \"sessions\" waits for partition \"north\" of \"events\", which has been";
    let first = status_that_says(&site, &format!("{start} silent for 3s"));
    let second = status_that_says(&site, &format!("{start} silent for 4s"));
    assert!(first.activity == Activity::Running && first.epoch == second.epoch);
    let end = format!("and holds the watermark at {}.", at(15));
    for sentence in [second.waiting_for.clone(), job.control.waiting_for().unwrap()] {
        assert!(sentence.starts_with(start) && sentence.ends_with(&end), "{sentence}");
    }
    let own = |records: u64| json!({"kind": "own", "records": records, "position": records});
    assert_eq!(partitions(&second), json!([["east", own(2), 85], ["north", own(1), 15]]));

    job.pause()?;
    assert!(status_that_says(&site, "Run it again to go on").activity == Activity::Paused);
    Ok(())
}

#[test]
fn a_backfill_shows_its_history_as_a_backlog_and_then_its_live_partitions() -> Result<()> {
    let (site, topic) = (Site::with(&random_events(1, 20_000, 5, 0)), Topic::default());
    topic.add("live", [event("a", 30_000, 0)]);
    let (history, is_slow) = (site.path("in"), Arc::new(AtomicBool::new(true)));
    let slow = is_slow.clone();
    let job = Running::follow(site.settings(), move |job| {
        let (slow, history) = (slow.clone(), Files::<Event>::new(&history));
        job.read("events", Backfill::new(history, topic.clone()).until(at(20_000)))
            .event_time(|e| at(e.time), ticks(0))
            .filter("dawdle", move |_| {
                std::thread::sleep(millis(if slow.load(Relaxed) { 3 } else { 0 }));
                false
            })
            .write("results", job.output());
        Ok(())
    });
    let status = status_that_says(&site, "step \"events\" is reading a backlog, and has done");
    let (file, read) = (&partitions(&status)[0], status.steps[0].read);
    // Each event's time is its line's index.
    let found = json!([file[0], file[1]["lines"], file[2]]);
    assert_eq!(found, json!(["a.jsonl", read, read - 1]));

    is_slow.store(false, Relaxed);
    let status = status_that_says(&site, "waits for partition \"live\"");
    let live = json!(["live", {"kind": "own", "records": 1, "position": 1}, 30_000]);
    assert_eq!(partitions(&status), json!([live]));
    job.pause().map(drop)
}

#[test]
fn reading_the_status_without_rest_neither_fails_nor_turns_a_starting_job_away() -> Result<()> {
    fn counts(job: &Job) -> Result<()> {
        keyed(timed(job, 0)).process("step", counting()).write("results", job.output());
        Ok(())
    }
    let (site, is_over) = (Site::with(&[event("a", 0, 0)]), AtomicBool::new(false));
    run(site.pausing(), counts)?;
    std::thread::scope(|scope| {
        let reader = scope.spawn(|| {
            let mut commits = Vec::new();
            while !is_over.load(Relaxed) {
                commits.push(job_status(&site.path("state")).unwrap().epoch);
            }
            commits
        });
        let outcome = (1..30).try_for_each(|time| {
            site.add("a.jsonl", &[event("a", time, 0)]);
            run(site.pausing(), counts).map(drop)
        });
        is_over.store(true, Relaxed);
        let commits = reader.join().unwrap();
        assert!(commits.is_sorted() && commits.first() < commits.last());
        outcome
    })
}

#[test]
fn a_restored_job_is_not_said_to_be_at_the_end_of_its_input() -> Result<()> {
    let (site, job) = (Site::with(&[event("a", 0, 0)]), counting().job(0, |keyed| keyed));
    let sentence = || job_status(&site.path("state")).unwrap().waiting_for;
    run(site.pausing().savepoint("early"), job)?;
    site.add("a.jsonl", &[event("a", 1, 0)]);
    run(site.pausing(), job)?;
    forebay::host::stored::restore_savepoint(&site.path("state"), "early")?;
    assert_mentions(sentence(), &["restored", "input that came after"]);
    run(site.pausing().existing_output(forebay::ExistingOutput::Replace), job)?;
    assert_mentions(sentence(), &["paused at the end of its input"]);
    Ok(())
}
