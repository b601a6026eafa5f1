//! Which records the source gives, and how.

use forebay::kafka::{KafkaSource, Message};
use forebay::{AtEnd, ErrorKind, MemorySink, OnError, Outcome, Time, hours};
use rdkafka::message::{Header, OwnedHeaders};
use rdkafka::producer::Producer;
use serde_json::Value;

use crate::broker::{PATIENCE, Topic, eventually};
use crate::harness::{Event, Running, Site, assert_fails, event, service, sorted};
use crate::jobs::{add_events, catch_up, copy, session_job, wait_for_results};

#[test]
fn resumes_from_stored_offsets_and_mirrors_them() {
    let Some(topic) = Topic::new(2) else { return };
    let (site, url) = (Site::new(), topic.url(&format!("group.id={}", topic.name)));
    topic.add(0, &["a", "b"]);
    topic.add(1, &["c"]);
    catch_up(&site, &url).unwrap();
    assert_eq!([0, 1].map(|each| topic.group_offset(&topic.name, each)), [Some(2), Some(1)]);

    topic.add(1, &["d", "e"]);
    forebay::run(site.pausing().input(&url).workers(3), copy).unwrap();
    assert_eq!(site.results(), ["a", "b", "c", "d", "e"]);
    assert_eq!(topic.group_offset(&topic.name, 1), Some(3));
}

#[test]
fn offsets_that_are_read_but_not_committed_are_not_mirrored() {
    let Some(topic) = Topic::new(1) else { return };
    let (site, control) = (Site::new(), forebay::Control::new());
    let settings = site.settings().input(topic.url(&format!("group.id={}", topic.name)));
    let settings = settings.commit_every(hours(1)).control(control.clone());
    let job = std::thread::spawn(|| forebay::run(settings, copy));
    eventually(|| topic.group_offset(&topic.name, 0).is_some());
    topic.add(0, &["a", "b"]);
    eventually(|| control.records_read() == 2);
    assert_eq!(topic.group_offset(&topic.name, 0), Some(0));
    control.pause();
    job.join().unwrap().unwrap();
    assert_eq!(topic.group_offset(&topic.name, 0), Some(2));
}

#[test]
fn latest_is_settled_once_and_a_new_partition_is_read_from_its_start() {
    let Some(topic) = Topic::new(1) else { return };
    let (site, url) = (Site::new(), topic.url("start=latest"));
    topic.add(0, &["before"]);
    catch_up(&site, &url).unwrap();
    topic.add(0, &["after"]);
    topic.grow_to(2);
    topic.add(1, &["added while down"]);

    let job = Running::follow(site.settings().input(&url), copy);
    wait_for_results(&site, &job, 2);
    topic.grow_to(3);
    topic.add(2, &["added while up"]);
    wait_for_results(&site, &job, 3);
    job.pause().unwrap();
    assert_eq!(site.results(), ["added while down", "added while up", "after"]);
}

#[test]
fn starts_at_a_time_or_at_offsets() {
    let Some(topic) = Topic::new(2) else { return };
    let now = Time::from(std::fs::metadata(Site::new().path("in")).unwrap().modified().unwrap());
    let records = [(0, "old", -2), (0, "exact", 0), (0, "new", 5), (1, "older", -9)];
    topic.send_all(records.map(|(partition, value, millis)| {
        topic.record(partition).payload(value.as_bytes()).timestamp(now.millis() + millis)
    }));
    let read = |start: &str| {
        let site = Site::new();
        catch_up(&site, &topic.url(&format!("start={start}"))).map(|_| site.results())
    };
    assert_eq!(read(&Time::from_millis(now.millis()).to_string()).unwrap(), ["exact", "new"]);
    assert_eq!(read("0:2").unwrap(), ["new", "older"]);
    assert_fails(read("1:5"), ErrorKind::Usage, &["offset 5 of partition 1", "ends at 1"]);
}

#[test]
fn bounded_read_sees_committed_records_alone_and_ends_before_an_open_transaction() {
    let Some(topic) = Topic::new(2) else { return };
    let (site, url) = (Site::new(), topic.url(&format!("group.id={}", topic.name)));
    topic.begin(&topic.name, 0, &["kept"]).commit_transaction(PATIENCE).unwrap();
    topic.begin(&topic.name, 0, &["aborted"]).abort_transaction(PATIENCE).unwrap();
    let open = topic.begin(&topic.name, 1, &["open"]);
    topic.add(1, &["behind it"]);
    catch_up(&site, &url).unwrap();
    assert_eq!(site.results(), ["kept"]);
    // Two records and two markers, so that a monitor shows no lag.
    assert_eq!(topic.group_offset(&topic.name, 0), Some(4));

    open.commit_transaction(PATIENCE).unwrap();
    assert_eq!(topic.values().len(), 3);
    let finish = || forebay::run(site.settings().input(&url).at_end(AtEnd::Finish), copy);
    assert_eq!(finish().unwrap().outcome(), Outcome::Finished);
    assert_eq!(site.results(), ["behind it", "kept", "open"]);
    assert_eq!(finish().unwrap().outcome(), Outcome::AlreadyFinished);
    topic.add(0, &["more"]);
    assert_fails(finish(), ErrorKind::Input, &["has grown"]);
}

#[test]
fn bounded_read_of_a_compacted_topic_ends() {
    let Some(broker) = service("kafka") else { return };
    let eager =
        [("cleanup.policy", "compact"), ("segment.ms", "1"), ("min.cleanable.dirty.ratio", "0")];
    let (topic, site) = (Topic::on(&broker, 1, &eager), Site::new());
    let put = |key: &str, value: &str| {
        topic.send_all([topic.record(0).key(key.as_bytes()).payload(value.as_bytes())])
    };
    put("a", "a1");
    catch_up(&site, &topic.url("")).unwrap();
    [("b", "b1"), ("a", "a2"), ("b", "b2"), ("c", "c1")]
        .iter()
        .for_each(|(key, value)| put(key, value));
    eventually(|| topic.values() == ["a2", "b2", "c1"]);
    catch_up(&site, &topic.url("")).unwrap();
    assert_eq!(site.results(), ["a1", "a2", "b2", "c1"]);
}

#[test]
fn messages_show_keys_headers_timestamps_and_tombstones() {
    let Some(topic) = Topic::new(1) else { return };
    let headers = [("trace", Some("7")), ("empty", None), ("trace", Some("8"))];
    let headers = headers
        .iter()
        .fold(OwnedHeaders::new(), |all, &(key, value)| all.insert(Header { key, value }));
    let full = topic.record(0).key(b"k").payload(b"text").headers(headers);
    topic.send_all([full, topic.record(0).key(b"k"), topic.record(0).payload(b"")]);
    let (site, seen) = (Site::new(), MemorySink::<Message<String>>::new());
    let sink = seen.clone();
    forebay::run(site.pausing().input(topic.url("")), move |job| {
        job.read("records", KafkaSource::from_input(job).messages()).write("seen", sink.clone());
        Ok(())
    })
    .unwrap();
    let mut seen = seen.take();
    seen.sort_by_key(|message| message.origin);
    let [full, tombstone, empty] = &seen[..] else { panic!("{seen:?}") };
    assert_eq!((full.key.as_deref(), full.value.as_deref()), (Some(&b"k"[..]), Some("text")));
    assert_eq!((full.headers.len(), full.header("trace")), (3, Some(&b"8"[..])));
    let sent_at = rdkafka::Message::timestamp(&topic.read()[0]).to_millis();
    assert_eq!(full.timestamp, sent_at.map(Time::from_millis));
    assert_eq!(
        (&tombstone.key, &tombstone.value, tombstone.origin),
        (&full.key, &None, Some((0, 1)))
    );
    assert_eq!((&empty.key, empty.value.as_deref()), (&None, Some("")));

    let counts = catch_up(&Site::new(), &topic.url("")).unwrap().counts("lines").unwrap();
    assert_eq!((counts.read, counts.published, counts.filtered), (3, 2, 1));
}

#[test]
fn undecodable_record_follows_on_error() {
    let Some(topic) = Topic::new(2) else { return };
    let (site, bad) = (Site::new(), r#"{"key":"a","time":"soon","value":1}"#);
    topic.add(1, &[r#"{"key":"a","time":1.0,"value":1}"#, bad]);
    add_events(&topic, 1, &[event("a", 2, 1)]);
    let settings = site.settings().input(topic.url("")).at_end(AtEnd::Finish);
    let place = format!("topic {:?}, partition 1, offset 1: field \"time\"", topic.name);
    let stopped = forebay::run(settings.clone(), session_job(false));
    assert_fails(
        stopped,
        ErrorKind::Input,
        &[&place, "is text, not a whole number", "--on-error divert"],
    );

    forebay::run(settings.on_error(OnError::Divert), session_job(false)).unwrap();
    assert_eq!(site.results(), ["a session of 2"]);
    let [row] = &site.rows::<Value>("out/rejected")[..] else { panic!() };
    assert_eq!((&row["position"], &row["original"]), (&1.into(), &bad.into()));
    assert_eq!(row["partition"], format!("{}/1", topic.name));
}

#[test]
fn partition_that_is_held_back_starves_no_other() {
    let Some(topic) = Topic::new(2) else { return };
    let run =
        |key, times: std::ops::Range<i64>| Vec::from_iter(times.map(|time| event(key, time, 0)));
    let (ahead, behind): (Vec<Event>, _) = (run("ahead", 100_000..105_000), run("behind", 0..5000));
    add_events(&topic, 0, &ahead);
    add_events(&topic, 1, &behind);
    let (site, small) = (Site::new(), "queued.min.messages=10&max.partition.fetch.bytes=1000");
    let settings = site.settings().input(topic.url(small)).at_end(AtEnd::Finish);
    forebay::run(settings, session_job(false)).unwrap();
    assert_eq!(sorted(site.results()), ["ahead session of 5000", "behind session of 5000"]);
}

#[test]
fn partitions_can_be_added_to_a_busy_topic() {
    let Some(topic) = Topic::new(1) else { return };
    let (site, sender) = (Site::new(), topic.sender());
    let job = Running::follow(site.settings().input(topic.url("")), copy);
    let mut sent = Vec::new();
    for count in [2, 3] {
        topic.grow_to(count);
        topic.add(count - 1, &[format!("first of {count}")]);
        sent.push(format!("first of {count}"));
        let first = sent.len() - 1;
        eventually(|| {
            sent.push(sent.len().to_string());
            sender.send(topic.record(0).payload(sent[sent.len() - 1].as_bytes())).unwrap();
            site.results().contains(&sent[first]) || job.has_stopped()
        });
    }
    wait_for_results(&site, &job, sent.len());
    job.pause().unwrap();
    assert_eq!(site.results(), sorted(sent));
}
