//! Kills, rivals, lost answers and a server that restarts.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

use serde_json::Value;

use super::bucket::Bucket;
use super::relay::{Fate, Relay};
use super::{assert_counted_once, by_users};
use crate::harness::{OwnService, Spawned, assert_mentions, eventually, succeed};
use crate::purchases::{json_lines, purchases};

#[test]
fn output_is_exactly_once_through_kills_with_everything_on_s3() {
    let Some(bucket) = Bucket::new() else { return };
    let (purchases, mut random) = (by_users(32_000, 15_000), fastrand::Rng::new());
    let job = |life: usize, at_end| {
        let mut job = bucket.job(at_end);
        job.args(["--memory", "1MiB", "--commit-every", "10ms"]);
        job.args(["--workers", &(1 + life % 3).to_string()]);
        job
    };
    for (life, batch) in purchases.chunks(4000).enumerate() {
        bucket.put(&format!("in/{life}.jsonl"), json_lines(batch));
        let before = bucket.last_epoch();
        let mut process = Spawned::new(&mut job(life, "follow"));
        if life % 4 != 3 {
            eventually(|| bucket.last_epoch() > before + 1 || process.has_ended());
        }
        thread::sleep(Duration::from_millis(random.u64(..150)));
        process.signal("KILL");
        let (status, said) = process.wait();
        assert_eq!(status.code(), None, "{said}");
        let newest = bucket.parts().last().map(|part| part[5..15].parse().unwrap());
        assert!(newest <= Some(bucket.last_epoch()), "{newest:?} was never committed");
    }
    succeed(&mut job(1, "finish"));
    assert_counted_once(&bucket.reports(), &purchases);
    assert_ne!(bucket.last_commit()["shards"], Value::Array(Vec::new()));
    assert!(!bucket.list("out").iter().any(|name| name.ends_with(".staged")));
}

/// The first run is held up at one request, while a second takes over and goes further.
fn overtake_at(method: &'static str, part_of_path: &'static str, header: &'static str) {
    let Some(bucket) = Bucket::new() else { return };
    let purchases = purchases(3000);
    bucket.put("in/a.jsonl", json_lines(&purchases[..1000]));
    let (has_staged, is_held) = (AtomicBool::new(false), Arc::new(AtomicBool::new(false)));
    let gate = Arc::new(Mutex::new(()));
    let closed = gate.lock().unwrap();
    let relay = Relay::new(&bucket.endpoint, {
        let (is_held, gate) = (is_held.clone(), gate.clone());
        move |request| {
            let is_due = request.is(method, part_of_path) && request.headers.contains(header);
            if has_staged.fetch_or(request.is("PUT", ".staged"), SeqCst) && is_due {
                is_held.store(true, SeqCst);
                drop(gate.lock());
            }
            Fate::Pass
        }
    });
    let first = Spawned::new(bucket.job("follow").env("AWS_ENDPOINT_URL", &relay.endpoint));
    eventually(|| is_held.load(SeqCst));
    for (name, batch) in
        ["in/b.jsonl", "in/c.jsonl"].into_iter().zip(purchases[1000..].chunks(1000))
    {
        bucket.put(name, json_lines(batch));
        succeed(&mut bucket.job("pause"));
    }
    let marker = || bucket.get("out/results/.forebay/marker.json");
    let before = (marker(), bucket.parts(), bucket.list("state/commits"));
    drop(closed);
    let (status, said) = first.wait();
    assert_eq!(status.code(), Some(1), "{said}");
    assert_mentions(said, &["another process has committed to", &bucket.url("state")]);
    assert_eq!((marker(), bucket.parts(), bucket.list("state/commits")), before);
    succeed(&mut bucket.job("finish"));
    assert_counted_once(&bucket.reports(), &purchases);
}

#[test]
fn a_run_that_wakes_before_its_commit_is_fenced() {
    overtake_at("PUT", "/commits/", "if-none-match:");
}

#[test]
fn a_run_that_wakes_as_it_publishes_leaves_the_marker_and_the_parts_alone() {
    overtake_at("PUT", "/marker.json", "if-match:");
    overtake_at("PUT", "/part-", "x-amz-copy-source:");
}

#[test]
fn lost_answers_and_overload_change_nothing() {
    let Some(bucket) = Bucket::new() else { return };
    let purchases = purchases(2000);
    bucket.put("in/a.jsonl", json_lines(&purchases));
    let (tried, count) = (Mutex::new(BTreeSet::new()), AtomicU32::new(0));
    let relay = Relay::new(&bucket.endpoint, move |request| {
        let write = (request.method.clone(), request.path.clone(), request.body.clone());
        let is_first = tried.lock().unwrap().insert(write);
        match &*request.method {
            "PUT" | "DELETE" if is_first => Fate::LoseAnswer,
            // As a server does that refuses a write before it has read it.
            "PUT" if request.path.contains("/commits/") => Fate::HangUp,
            _ if count.fetch_add(1, SeqCst) % 5 == 4 => Fate::Answer(503, String::new()),
            _ => Fate::Pass,
        }
    });
    succeed(bucket.job("finish").env("AWS_ENDPOINT_URL", &relay.endpoint));
    assert_counted_once(&bucket.reports(), &purchases);
}

#[test]
fn a_job_outlasts_a_restart_of_the_server() {
    let Some(server) = OwnService::start("s3") else { return };
    let (bucket, purchases) = (Bucket::at(server.address.clone()), by_users(6000, 500));
    let mut job = bucket.totals(["in", &bucket.url("out"), &bucket.url("state")]);
    bucket.site.append("a.jsonl", json_lines(&purchases[..3000]));
    let mut job = Spawned::new(job.args(["--at-end", "follow", "--commit-every", "50ms"]));
    eventually(|| job.has_ended() || !bucket.parts().is_empty());
    let parts = bucket.parts().len();
    server.run("kill");
    bucket.site.append("a.jsonl", json_lines(&purchases[3000..]));
    server.run("start");
    eventually(|| {
        thread::sleep(Duration::from_millis(200));
        job.has_ended() || (bucket.parts().len() > parts && bucket.reports().len() >= 6000)
    });
    job.signal("TERM");
    let (status, said) = job.wait();
    assert!(status.success(), "{said}");
    assert_counted_once(&bucket.reports(), &purchases);
}
