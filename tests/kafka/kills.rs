//! `totals` from Kafka to Kafka as a process, with it and its broker killed under load.

use std::collections::HashMap;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use rdkafka::Message;
use rdkafka::producer::Producer;
use serde_json::Value;

use crate::broker::{PATIENCE, Sender, Topic, eventually};
use crate::harness::{OwnService, Site, Spawned, example, succeed};

fn totals(site: &Site, input: &str, output: &str, workers: usize) -> Command {
    let mut totals = example("totals");
    totals
        .args(["--every-event", "--input", input, "--output", output, "--state"])
        .arg(site.path("state"));
    totals.args(["--commit-every", "50ms", "--workers", &workers.to_string()]);
    totals
}

/// Sends events until told to stop. A user keeps to one partition, so its totals have one order.
fn load(input: &Topic, stop: &AtomicBool) {
    let (sender, mut random): (Sender, _) = (input.sender(), fastrand::Rng::with_seed(1));
    for id in (0..).take_while(|_| !stop.load(Relaxed)) {
        let (user, amount) = (random.i32(0..300), random.u32(1..1000));
        let time = if id % 2 == 0 { "1735689600000" } else { "\"2025-01-01T00:00:00Z\"" };
        let event = format!(r#"{{"id":{id},"time":{time},"user":"u{user}","amount":{amount}}}"#);
        // What a full queue drops is not in the topic, and so not expected either.
        let _ = sender.send(input.record(user % 3).payload(event.as_bytes()));
        if id % 25 == 0 {
            std::thread::sleep(Duration::from_millis(10));
        }
    }
    sender.flush(PATIENCE).unwrap();
}

fn under_load(input: &Topic, act: impl FnOnce()) {
    let stop = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| load(input, &stop));
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(act));
        stop.store(true, Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic));
    });
}

/// Each user's outputs must be the running totals of that user's events, in order.
fn assert_exact(input: &Topic, output: &Topic) -> usize {
    let parse = |record: &rdkafka::message::OwnedMessage| {
        serde_json::from_slice::<Value>(record.payload().unwrap()).unwrap()
    };
    let mut expected = HashMap::<String, Vec<(i64, i64)>>::new();
    for event in input.read().iter().map(parse) {
        let totals = expected.entry(event["user"].as_str().unwrap().into()).or_default();
        let (count, sum) = totals.last().copied().unwrap_or_default();
        totals.push((count + 1, sum + event["amount"].as_i64().unwrap()));
    }
    let mut found = HashMap::<String, Vec<(i64, i64)>>::new();
    for record in output.read() {
        let (report, key) =
            (parse(&record), String::from_utf8(record.key().unwrap().into()).unwrap());
        assert_eq!(report["user"], key);
        found
            .entry(key)
            .or_default()
            .push((report["count"].as_i64().unwrap(), report["sum"].as_i64().unwrap()));
    }
    assert!(!expected.is_empty() && found.len() == expected.len());
    expected.iter().for_each(|(user, totals)| assert_eq!(&found[user], totals, "{user}"));
    expected.values().map(Vec::len).sum()
}

/// `FOREBAY_KAFKA_KILLS` sets how many kills there are. Every sixth is the broker's.
#[test]
fn nothing_is_lost_or_doubled_when_job_and_broker_are_killed() {
    let Some(broker) = OwnService::start("kafka") else { return };
    let kills = std::env::var("FOREBAY_KAFKA_KILLS").map_or(6, |kills| kills.parse().unwrap());
    let (site, [input, output]) =
        (Site::new(), [3, 2].map(|count| Topic::on(&broker.address, count, &[])));
    let job = |workers| totals(&site, &input.url(""), &output.url("key=user"), workers);
    let seed = fastrand::u64(..);
    let (mut random, mut in_transaction) = (fastrand::Rng::with_seed(seed), 0);
    under_load(&input, || {
        let (mut process, is_open) = (None, output.watch_transactions());
        for kill in 0..kills {
            let before = site.commits().pop().unwrap_or(0);
            let running =
                process.get_or_insert_with(|| Spawned::new(&mut job(random.usize(1..=3))));
            // One in five comes while the job starts or recovers.
            let at_start = kill % 5 == 4;
            eventually(|| {
                at_start || site.commits().pop() > Some(before + 3) || running.has_ended()
            });
            std::thread::sleep(Duration::from_millis(
                random.u64(..if at_start { 900 } else { 300 }),
            ));
            assert!(!running.has_ended(), "seed {seed}: {}", process.take().unwrap().wait().1);
            if kill % 6 == 2 {
                broker.run("kill");
                broker.run("start");
            } else {
                drop(process.take());
                in_transaction += usize::from(is_open());
            }
        }
    });
    succeed(job(2).args(["--at-end", "pause"]));
    let events = assert_exact(&input, &output);
    println!(
        "{events} events, {kills} kills, {in_transaction} of them in a transaction, seed {seed}"
    );
}

#[test]
fn output_appears_once_after_a_stop_longer_than_the_transaction_timeout() {
    let Some(input) = Topic::new(3) else { return };
    let (site, output) = (Site::new(), Topic::on(&input.broker, 1, &[]));
    let is_open = output.watch_transactions();
    under_load(&input, || {
        let hasty = output.url("key=user&transaction.timeout.ms=3000");
        eventually(|| {
            let process = Spawned::new(&mut totals(&site, &input.url(""), &hasty, 2));
            eventually(&is_open);
            drop(process);
            is_open()
        });
    });
    eventually(|| !is_open());
    succeed(totals(&site, &input.url(""), &output.url("key=user"), 1).args(["--at-end", "pause"]));
    assert_exact(&input, &output);
}

#[test]
fn latest_is_durable_before_the_first_epoch_ends() {
    let Some(input) = Topic::new(1) else { return };
    let (site, output) = (Site::new(), Topic::on(&input.broker, 1, &[]));
    let event = |user| format!(r#"{{"id":1,"time":0,"user":"{user}","amount":5}}"#);
    let job = || totals(&site, &input.url("start=latest"), &output.url(""), 1);
    input.add(0, &[event("old")]);
    let process = Spawned::new(job().args(["--commit-every", "1h"]));
    eventually(|| site.commits().pop() > Some(0));
    drop(process);
    input.add(0, &[event("new")]);
    succeed(job().args(["--at-end", "finish"]));
    assert_eq!(output.values(), [r#"{"user":"new","count":1,"sum":5}"#]);
}
