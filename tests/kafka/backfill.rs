//! Files, and then a topic.

use forebay::kafka::{KafkaSource, Start};
use forebay::window::{Window, Windows};
use forebay::{AtEnd, Backfill, Files, Job, aggregate, ticks};

use crate::broker::Topic;
use crate::harness::{Event, Site, at, keyed, random_events, sorted};
use crate::jobs::add_events;

/// The files have the first 600 events. The topic's two partitions have all from the 400th on.
fn assert_exact(chain: fn(Files<Event>, KafkaSource<Event>) -> Backfill<Event>) {
    let Some(topic) = Topic::new(2) else { return };
    let (site, events) = (Site::new(), random_events(1, 1000, 1, 10));
    site.add("a.jsonl", &events[..600]);
    let publish = |some: &[Event]| {
        for partition in 0..2 {
            let own = some.iter().filter(|event| event.value % 2 == i64::from(partition));
            add_events(&topic, partition, &Vec::from_iter(own.cloned()));
        }
    };
    let (folder, url) = (site.path("in"), topic.url(""));
    let job = move |job: &Job| {
        let source = chain(Files::new(&folder), KafkaSource::new(&url));
        keyed(job.read("events", source).event_time(|event| at(event.time), ticks(10)))
            .window(Windows::tumbling(ticks(100))?)
            .aggregate("sums", aggregate::sum(|event: &Event| event.value))
            .write("results", job.output());
        Ok(())
    };
    publish(&events[400..750]);
    forebay::run(site.pausing(), job.clone()).unwrap();
    publish(&events[750..]);
    forebay::run(site.settings().workers(3).at_end(AtEnd::Finish), job).unwrap();

    let mut expected = std::collections::BTreeMap::new();
    for event in &events {
        *expected.entry(event.time.div_euclid(100) * 100).or_insert(0) += event.value;
    }
    let found = site.rows::<Window<String, i64>>("out/results");
    let found = sorted(found.iter().map(|window| (window.start.ticks(), window.value)));
    assert_eq!(found, Vec::from_iter(expected));
}

#[test]
fn switch_at_a_time_has_no_gap_and_no_overlap() {
    assert_exact(|files, topic| Backfill::new(files, topic).until(at(550)));
}

#[test]
fn switch_at_offsets_has_no_gap_and_no_overlap() {
    assert_exact(|files, topic| {
        Backfill::new(files, topic.start(Start::Offsets([(0, 100), (1, 100)].into())))
    });
}
