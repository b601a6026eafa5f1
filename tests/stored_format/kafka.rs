//! A topic's offsets, records that wait for their transaction, and the marker in the broker.

#[path = "../kafka/broker.rs"]
#[allow(dead_code, reason = "this test uses a part of it")]
mod broker;

use std::fs;

use broker::{PATIENCE, Topic};
use forebay::kafka::{KafkaSink, Message};
use forebay::{AtEnd, ErrorKind, Job, Result, Settings, Time, hours, run};
use rdkafka::Message as _;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::message::Headers;

use crate::fixture::copies;
use crate::harness::*;

/// In seconds. The source checks that its last record still has this timestamp.
const STAMP: i64 = 1_700_000_000;

fn job(trips: bool) -> impl Fn(&Job) -> Result<()> + Send + Sync {
    move |job| {
        let (wire, words) = job.read::<String>("words", job.input()).fork("fork");
        wire.write("before", Tripwire(trips));
        let record = |word: String| {
            let record = Message::new(word.to_uppercase()).with_key(word.clone());
            record.with_header("word", word).with_timestamp(Time::from_secs(STAMP))
        };
        words.map("records", record).write("results", KafkaSink::from_output(job).messages());
        Ok(())
    }
}

/// The input, whose name the state holds, and an output. Neither forgets its old records.
fn empty_topics(broker: &str) -> (Topic, Topic) {
    let output = Topic::on(broker, 1, &[("retention.ms", "-1")]);
    let input = output.named("fixture-words".into());
    let all = input.client::<BaseConsumer>(&[]).fetch_metadata(None, PATIENCE).unwrap();
    if all.topics().iter().any(|topic| topic.name() == input.name) {
        input.delete();
    }
    input.create(2, &[("retention.ms", "-1")]);
    (input, output)
}

fn add(topic: &Topic, words: &[(i32, &str)]) {
    topic.send_all(words.iter().map(|(partition, word)| {
        topic.record(*partition).payload(word.as_bytes()).timestamp(STAMP * 1000)
    }));
}

fn settings(site: &Site, input: &Topic, output: &Topic) -> Settings {
    site.pausing().input(input.url("")).output(output.url("")).commit_every(hours(1))
}

#[test]
fn a_topic_is_read_on_and_waiting_records_are_sent_whole() -> Result<()> {
    let Some(broker) = service("kafka") else { return Ok(()) };
    let (published, pending) = ([(0, "a")], [(0, "b"), (1, "c")]);
    let sites = copies("kafka", |site| {
        let (input, output) = empty_topics(&broker);
        add(&input, &published);
        run(settings(site, &input, &output), job(false))?;
        add(&input, &pending);
        assert_fails(
            run(settings(site, &input, &output), job(true)),
            ErrorKind::Output,
            &["tripped"],
        );
        assert_eq!(output.values(), ["A"]);
        Ok(fs::write(site.path("marker.json"), output.markers().values().pop().unwrap())?)
    })?;
    for site in sites {
        let (input, output) = empty_topics(&broker);
        add(&input, &[&published[..], &pending, &[(1, "d")]].concat());
        add(&output, &[(0, "A")]);
        let (markers, marker) = (output.markers(), fs::read(site.path("marker.json"))?);
        markers.create(1, &[("cleanup.policy", "compact")]);
        markers.send_all([markers.record(0).key(&b"marker"[..]).payload(&marker[..])]);

        run(settings(&site, &input, &output).at_end(AtEnd::Finish), job(false))?;
        assert_eq!(sorted(output.values()), ["A", "B", "C", "D"]);
        for record in &output.read()[1..] {
            let word = record.payload().unwrap().to_ascii_lowercase();
            let header = record.headers().unwrap().get(0);
            assert_eq!(record.key(), Some(&word[..]));
            assert_eq!((header.key, header.value), ("word", Some(&word[..])));
            assert_eq!(record.timestamp().to_millis(), Some(STAMP * 1000));
        }
    }
    Ok(())
}
