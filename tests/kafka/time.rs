//! Watermarks by partition, and idleness.

use forebay::AtEnd;

use crate::broker::{Topic, eventually};
use crate::harness::{Running, Site, event};
use crate::jobs::{add_events, session_job, wait_for_results};

#[test]
fn silent_partition_holds_the_watermark_and_is_named() {
    let Some(topic) = Topic::new(2) else { return };
    let site = Site::new();
    add_events(&topic, 0, &[event("a", 0, 0), event("b", 100, 0)]);
    let job = Running::follow(site.settings().input(topic.url("")), session_job(false));
    let silent = format!("\"{}/1\"", topic.name);
    eventually(|| {
        job.control.records_read() == 2
            && job.control.waiting_for().is_some_and(|why| why.contains(&silent))
    });
    add_events(&topic, 1, &[event("a", 10, 0), event("c", 90, 0)]);
    wait_for_results(&site, &job, 1);
    job.pause().unwrap();
    assert_eq!(site.results(), ["a session of 2"]);
}

#[test]
fn with_an_idle_time_the_last_session_closes_by_itself() {
    let Some(topic) = Topic::new(3) else { return };
    let site = Site::new();
    add_events(&topic, 0, &[event("a", 0, 0), event("b", 100, 0)]);
    let job = Running::follow(site.settings().input(topic.url("")), session_job(true));
    wait_for_results(&site, &job, 2);
    job.pause().unwrap();
    assert_eq!(site.results(), ["a session of 1", "b session of 1"]);
}

#[test]
fn backlog_that_is_fetched_slowly_is_never_idle() {
    let Some(topic) = Topic::new(1) else { return };
    let site = Site::new();
    (0..4).for_each(|time| add_events(&topic, 0, &[event("a", time, 0)]));
    // One record a fetch, and five idle times between two fetches.
    let slowly = "max.partition.fetch.bytes=1&fetch.min.bytes=1000000&fetch.wait.max.ms=500";
    let job = Running::follow(site.settings().input(topic.url(slowly)), session_job(true));
    wait_for_results(&site, &job, 1);
    assert_eq!(job.pause().unwrap().counts("events").unwrap().late, 0);
    assert_eq!(site.results(), ["a session of 4"]);
}

#[test]
fn partition_that_is_behind_at_a_pause_is_not_late_afterwards() {
    let Some(topic) = Topic::new(2) else { return };
    let (site, url) = (Site::new(), topic.url(""));
    add_events(&topic, 0, &[event("ahead", 1000, 0)]);
    add_events(&topic, 1, &[event("behind", 0, 0)]);
    forebay::run(site.pausing().input(&url), session_job(true)).unwrap();
    add_events(&topic, 1, &[event("behind", 10, 0), event("late", 5, 0)]);
    let summary =
        forebay::run(site.settings().input(&url).at_end(AtEnd::Finish), session_job(true));
    assert_eq!(summary.unwrap().counts("events").unwrap().late, 1);
    assert_eq!(site.results(), ["ahead session of 1", "behind session of 2"]);
}
