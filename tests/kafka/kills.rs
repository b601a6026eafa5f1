//! Jobs as processes, killed under load, and their broker and database too.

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

/// Each user's outputs must be the running totals of that user's events, in order. Gives the last.
fn assert_exact(input: &Topic, output: &Topic) -> HashMap<String, (i64, i64)> {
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
    expected.into_iter().map(|(user, mut totals)| (user, totals.pop().unwrap())).collect()
}

/// `totals` writes a topic and `totals_external` a table, both from one topic. `FOREBAY_KILLS` sets
/// how many kills there are. Of each six, one is the broker's and one the database's.
#[test]
fn nothing_is_lost_or_doubled_when_jobs_broker_and_database_are_killed() {
    let Some(broker) = OwnService::start("kafka") else { return };
    let Some(database) = OwnService::start("postgres") else { return };
    let connect = || postgres::Client::connect(&database.address, postgres::NoTls).unwrap();
    let table = r#"CREATE TABLE totals ("user" TEXT PRIMARY KEY, count BIGINT, sum BIGINT)"#;
    connect().batch_execute(table).unwrap();
    let [input, output] = [3, 2].map(|count| Topic::on(&broker.address, count, &[]));
    let sites = [Site::new(), Site::new()];
    let job = |which: usize, workers: usize| {
        if which == 0 {
            return totals(&sites[0], &input.url(""), &output.url("key=user"), workers);
        }
        let mut job = sites[1].example("totals_external");
        job.args(["--input", &input.url("group.id=external"), "--database", &database.address]);
        job.args(["--commit-every", "50ms", "--workers", &workers.to_string()]);
        job
    };
    let setting = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let (kills, seed) =
        (setting("FOREBAY_KILLS").unwrap_or(12), setting("FOREBAY_SEED").unwrap_or(1));
    let mut random = fastrand::Rng::with_seed(seed);
    let mut victims = Vec::from_iter((0..kills).map(|kill| [0, 1, 2, 0, 1, 3][kill as usize % 6]));
    random.shuffle(&mut victims);
    under_load(&input, || {
        let mut processes = [None, None];
        for victim in victims {
            // One kill in five comes while a job starts or recovers.
            let at_start = random.u8(..5) == 0;
            let before = sites.each_ref().map(|site| site.commits().pop().unwrap_or(0));
            for (which, process) in processes.iter_mut().enumerate() {
                process.get_or_insert_with(|| Spawned::new(&mut job(which, random.usize(1..=3))));
            }
            for ((process, site), before) in processes.iter_mut().zip(&sites).zip(before) {
                let running = process.as_mut().unwrap();
                eventually(|| {
                    at_start || site.commits().pop() > Some(before + 3) || running.has_ended()
                });
                assert!(!running.has_ended(), "{}", process.take().unwrap().wait().1);
            }
            std::thread::sleep(Duration::from_millis(
                random.u64(..if at_start { 900 } else { 300 }),
            ));
            match victim {
                2 => ["kill", "start"].into_iter().for_each(|action| broker.run(action)),
                3 => ["kill", "start"].into_iter().for_each(|action| database.run(action)),
                which => processes[which] = None,
            }
        }
    });
    (0..2).for_each(|which| drop(succeed(job(which, 2).args(["--at-end", "pause"]))));
    let expected = assert_exact(&input, &output);
    let rows = connect().query("SELECT * FROM totals", &[]).unwrap();
    let rows = rows.iter().map(|row| (row.get(0), (row.get(1), row.get(2))));
    assert!(HashMap::from_iter(rows) == expected);
    let events: i64 = expected.values().map(|(count, _)| count).sum();
    println!("{events} events came through {kills} kills");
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
