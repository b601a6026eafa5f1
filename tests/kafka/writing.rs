//! What the sink's readers see, and which topics it refuses.

use forebay::kafka::{KafkaSink, Message};
use forebay::{ErrorKind, ExistingOutput, Iter, Job, OnError, Result, Time, hours};
use rdkafka::Message as _;
use rdkafka::message::Headers;
use serde_json::Value;

use crate::broker::{Topic, eventually};
use crate::harness::{Running, Site, Tripwire, assert_fails, service, sorted};
use crate::jobs::{copy, to_topic};

fn site_with(lines: &str) -> Site {
    let site = Site::new();
    site.append("a.txt", lines);
    site
}

fn tripping(at: &'static str) -> impl Fn(&Job) -> Result<()> + Send + Sync {
    move |job| {
        let (before, rest) = job.read::<String>("lines", job.input()).fork("fork");
        let (results, after) = rest.fork("again");
        before.write("before", Tripwire(at == "before"));
        results.write("results", job.output());
        after.write("then", Tripwire(at == "after"));
        Ok(())
    }
}

#[test]
fn commit_is_published_once_whichever_side_of_it_the_job_stopped() {
    for (at, visible) in [("before", 0), ("after", 2)] {
        let Some(topic) = Topic::new(2) else { return };
        let site = site_with("a\nb\n");
        let settings = to_topic(&site, &topic.url("")).commit_every(hours(1));
        assert_fails(forebay::run(settings.clone(), tripping(at)), ErrorKind::Output, &["tripped"]);
        assert_eq!(topic.values().len(), visible);
        forebay::run(settings.workers(1), tripping("nowhere")).unwrap();
        assert_eq!(sorted(topic.values()), ["a", "b"]);
    }
}

#[test]
fn marker_that_is_lost_or_would_expire_is_refused() {
    let Some(topic) = Topic::new(1) else { return };
    let site = site_with("a\n");
    let settings = to_topic(&site, &topic.url(""));
    forebay::run(settings.clone(), tripping("after")).unwrap_err();
    topic.markers().delete();
    let run = || forebay::run(settings.clone(), tripping("nowhere"));
    assert_fails(run(), ErrorKind::Output, &["has no marker", "--existing-output append"]);
    topic.markers().create(1, &[]);
    assert_fails(run(), ErrorKind::Output, &["cleanup.policy"]);
    assert_eq!(topic.values(), ["a"]);
}

#[test]
fn topic_ahead_of_the_state_is_refused_until_the_user_decides() {
    let Some(topic) = Topic::new(1) else { return };
    let site = site_with("a\n");
    let settings = to_topic(&site, &topic.url(""));
    forebay::run(settings.clone().savepoint("first"), copy).unwrap();
    site.append("a.txt", "b\n");
    forebay::run(settings.clone(), copy).unwrap();

    let other = forebay::run(to_topic(&site_with("x\n"), &topic.url("")), copy);
    assert_fails(other, ErrorKind::Output, &["another job", "--existing-output append"]);
    let back =
        |choice| forebay::run(settings.clone().restore("first").existing_output(choice), copy);
    assert_fails(
        back(ExistingOutput::Refuse),
        ErrorKind::Output,
        &["after this state's last commit"],
    );
    assert_fails(back(ExistingOutput::Replace), ErrorKind::Output, &["cannot replace"]);
    assert_eq!(topic.values(), ["a", "b"]);
    back(ExistingOutput::Append).unwrap();
    assert_eq!(topic.values(), ["a", "b", "b"]);
}

#[test]
fn copy_of_the_state_leaves_the_original_alone_and_a_takeover_stops_it() {
    let Some(topic) = Topic::new(1) else { return };
    let site = site_with("");
    let settings = to_topic(&site, &topic.url(""));
    forebay::run(settings.clone(), copy).unwrap();
    site.copy("state", "copied");
    let original = Running::follow(settings.clone(), copy);
    let copied = forebay::run(settings.state(site.path("copied")), copy);
    assert_fails(copied, ErrorKind::Output, &["another copy of this state"]);
    site.append("a.txt", "a\n");
    eventually(|| topic.values() == ["a"]);

    let usurper = site_with("x\n");
    forebay::run(to_topic(&usurper, &topic.url("")).existing_output(ExistingOutput::Append), copy)
        .unwrap();
    site.append("a.txt", "b\n");
    eventually(|| original.has_stopped());
    assert_fails(original.pause(), ErrorKind::Output, &["taken topic"]);
    assert_eq!(topic.values(), ["a", "x"]);
}

#[test]
fn producer_that_loses_its_transaction_goes_on_from_the_marker() {
    let Some(topic) = Topic::new(1) else { return };
    let site = site_with("a\n");
    let job = Running::follow(to_topic(&site, &topic.url("")), copy);
    eventually(|| topic.values() == ["a"]);
    let markers = topic.markers();
    // More open markers than the first look goes back over.
    drop(markers.begin(&markers.name, 0, &[r#"{"job":0,"generation":0,"epoch":99,"part":0}"#; 20]));
    site.append("a.txt", "b\n");
    eventually(|| topic.values().len() > 1 || job.has_stopped());
    job.pause().unwrap();
    assert_eq!(topic.values(), ["a", "b"]);
}

#[test]
fn two_steps_need_a_topic_or_a_marker_each() {
    let Some(topic) = Topic::new(1) else { return };
    let run = |url: &str| {
        forebay::run(to_topic(&site_with("a\n"), url), |job| {
            let (left, right) = job.read::<String>("lines", job.input()).fork("fork");
            left.write("left", job.output());
            right.write("right", job.output());
            Ok(())
        })
    };
    assert_fails(run(&topic.url("")), ErrorKind::Usage, &["\"left\"", "\"right\"", "{step}"]);
    run(&topic.url(&format!("marker-topic={}.{{step}}", topic.name))).unwrap();
    assert_eq!(topic.values(), ["a", "a"]);

    let each = ["left", "right"].map(|step| topic.named(format!("{}-{step}", topic.name)));
    each.iter().for_each(|topic| topic.create(1, &[]));
    run(&topic.named(format!("{}-{{step}}", topic.name)).url("")).unwrap();
    assert_eq!(each.map(|topic| topic.values()), [["a"], ["a"]]);
}

fn send(site: &Site, url: &str, on_error: OnError, messages: &[Message<String>]) -> Result<()> {
    let messages = messages.to_vec();
    let job = move |job: &Job| {
        let sink = KafkaSink::from_output(job).key(|value: &String| value[..1].to_owned());
        job.read("messages", Iter::new(messages.clone())).write("results", sink.messages());
        Ok(())
    };
    forebay::run(to_topic(site, url).workers(1).on_error(on_error).aside(site.path("out")), job)
        .map(drop)
}

#[test]
fn keys_headers_timestamps_and_tombstones_are_written() {
    let Some(topic) = Topic::new(1) else { return };
    let time = Time::from_secs(1_700_000_000);
    let full =
        Message::new("value".to_owned()).with_key("k").with_header("h", "1").with_timestamp(time);
    let messages = [full, Message::tombstone("k"), Message::new("plain".into())];
    send(&Site::new(), &topic.url(""), OnError::Stop, &messages).unwrap();
    let [full, tombstone, plain] = &topic.read()[..] else { panic!() };
    assert_eq!((full.key(), full.payload()), (Some(&b"k"[..]), Some(&b"value"[..])));
    let header = full.headers().unwrap().get(0);
    assert_eq!((header.key, header.value), ("h", Some(&b"1"[..])));
    assert_eq!(full.timestamp().to_millis(), Some(time.millis()));
    assert_eq!((tombstone.key(), tombstone.payload()), (full.key(), None));
    assert_eq!(plain.key(), Some(&b"p"[..]));
}

#[test]
fn record_that_the_broker_refuses_follows_on_error() {
    let Some(broker) = service("kafka") else { return };
    let large = Message::new("L".repeat(3000));
    let future = Message::new("F".to_owned()).with_timestamp(Time::from_secs(9_000_000_000));
    // With a limit of its own above the topic's, the client learns of it only from the broker.
    let cases = [
        (&large, "", "max.message.bytes"),
        (&large, "message.max.bytes=1000000", "max.message.bytes"),
        (&large, "guarantee=at-least-once", "max.message.bytes"),
        (&future, "", "timestamp"),
        (&large, "guarantee=at-least-once&message.max.bytes=1000000", "max.message.bytes"),
        (&future, "guarantee=at-least-once", "timestamp"),
    ];
    for (bad, query, cause) in cases {
        let limits = [("max.message.bytes", "2000"), ("message.timestamp.after.max.ms", "3600000")];
        let (topic, site) = (Topic::on(&broker, 1, &limits), Site::new());
        let messages = [Message::new("a".into()), bad.clone(), Message::new("b".into())];
        let messages = messages.map(|message| message.with_header("h", "1"));
        let stopped =
            send(&site, &topic.url(query), OnError::Stop, &messages).unwrap_err().to_string();
        assert!(stopped.contains(cause) && stopped.contains("--on-error divert"), "{stopped}");
        assert!(stopped.len() < 1000, "{stopped}");
        send(&site, &topic.url(query), OnError::Divert, &messages).unwrap();
        let mut values = topic.values();
        if query.contains("at-least-once") {
            values.sort();
            values.dedup();
        }
        assert_eq!(values, ["a", "b"], "{query}");
        assert!(topic.read().iter().all(|record| record.headers().is_some()), "{query}");
        let [row] = &site.rows::<Value>("out/rejected")[..] else { panic!("{query}") };
        assert_eq!(row["event"]["value"].as_str(), bad.value.as_deref());
    }
}

#[test]
fn at_least_once_sends_before_the_commit() {
    let Some(topic) = Topic::new(1) else { return };
    let (site, control) = (site_with("a\n"), forebay::Control::new());
    let settings = to_topic(&site, &topic.url("guarantee=at-least-once")).commit_every(hours(1));
    let following = settings.clone().at_end(forebay::AtEnd::Follow).control(control.clone());
    let job = std::thread::spawn(|| forebay::run(following, copy));
    eventually(|| topic.values() == ["a"]);
    assert!(site.last_commit()["steps"].as_object().unwrap().is_empty());
    control.pause();
    job.join().unwrap().unwrap();
    site.append("a.txt", "b\n");
    forebay::run(settings, copy).unwrap();
    assert_eq!(topic.values(), ["a", "b"]);
}

#[test]
fn partition_keeps_its_order_with_no_keyed_step() {
    let Some(topic) = Topic::new(1) else { return };
    let lines = Vec::from_iter((0..20_000).map(|number| number.to_string()));
    let site = site_with(&(lines.join("\n") + "\n"));
    forebay::run(to_topic(&site, &topic.url("")).workers(3).batch_size(400), copy).unwrap();
    assert!(topic.values() == lines);
}

#[test]
fn several_refused_records_of_one_batch_spare_the_others() {
    let Some(broker) = service("kafka") else { return };
    let topic = Topic::on(&broker, 1, &[("message.timestamp.after.max.ms", "3600000")]);
    let messages = ["a", "X", "b", "Y", "Z", "c"].map(|value| {
        let seconds = if value < "a" { 9_000_000_000 } else { 1_700_000_000 };
        Message::new(value.to_owned()).with_timestamp(Time::from_secs(seconds))
    });
    let site = Site::new();
    send(&site, &topic.url(""), OnError::Divert, &messages).unwrap();
    assert_eq!(topic.values(), ["a", "b", "c"]);
    assert_eq!(site.rows::<Value>("out/rejected").len(), 3);
}
