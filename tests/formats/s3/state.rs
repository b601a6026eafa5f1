//! What state on S3 uploads, fetches and cleans away, and how a copy of it is told.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};

use super::bucket::Bucket;
use super::relay::{Fate, Relay, Request};
use super::{assert_counted_once, by_users};
use crate::harness::{Spawned, assert_mentions, eventually, example, sorted, succeed};
use crate::purchases::{json_lines, purchases, reports_in, running_totals};

fn tables<'a>(requests: &'a [Request], method: &str) -> Vec<&'a Request> {
    requests.iter().filter(|request| request.is(method, "/store/tables/")).collect()
}

fn name(request: &Request) -> String {
    request.path.rsplit('/').next().unwrap().into()
}

/// The tables that the one kept checkpoint names, as `docs/store.md` lays it out.
fn needed_tables(bucket: &Bucket) -> BTreeSet<String> {
    let [checkpoint] = &bucket.list("state/store/checkpoints")[..] else { panic!("not one") };
    let bytes = bucket.get(&format!("state/store/checkpoints/{checkpoint}"));
    let rest = &bytes[b"forebay checkpoint 1\n".len() + 8..];
    let length = u64::from_be_bytes(rest[..8].try_into().unwrap()) as usize;
    str::from_utf8(&rest[8..8 + length]).unwrap().split(' ').map(|id| format!("{id}.sst")).collect()
}

#[test]
fn spilled_state_resumes_on_an_empty_machine_and_uploads_only_what_is_new() {
    let Some(bucket) = Bucket::new() else { return };
    let (relay, purchases) =
        (Relay::new(&bucket.endpoint, |_| Fate::Pass), by_users(42_010, 20_000));
    let run = |range: std::ops::Range<usize>, workers: &str, cache: &str| {
        bucket.site.append("a.jsonl", json_lines(&purchases[range]));
        let mut job = bucket.totals(["in", "out", &bucket.url("state")]);
        job.args(["--at-end", "pause", "--memory", "1MiB", "--commit-every", "100ms"]);
        job.args(["--workers", workers, "--cache", cache]);
        succeed(job.env("AWS_ENDPOINT_URL", &relay.endpoint));
        assert!(bucket.site.path(cache).is_dir() && bucket.site.files(cache).is_empty());
        relay.take()
    };
    let first = run(0..40_000, "2", "one");
    assert!(tables(&first, "GET").is_empty(), "it fetched what it had uploaded");
    assert!(!tables(&first, "DELETE").is_empty());
    let second = run(40_000..42_000, "3", "another");

    // Each table is smaller than a piece. Only a race between threads fetches one again.
    let fetched = Vec::from_iter(tables(&second, "GET").into_iter().map(name));
    assert!(!fetched.is_empty() && fetched.len() <= 4 * BTreeSet::from_iter(&fetched).len());
    let [earlier, later] = [&first, &second]
        .map(|requests| BTreeSet::from_iter(tables(requests, "PUT").into_iter().map(name)));
    let needed = needed_tables(&bucket);
    assert!(earlier.is_disjoint(&later));
    // It goes on from the first run's tables, though a merge may replace them before it ends.
    assert!(fetched.iter().any(|table| earlier.contains(table)));

    // What a merge replaces in a run's last epoch, or a crash leaves, goes in the next run.
    bucket.put("state/store/tables/left-by-a-crash.sst", "no checkpoint names it");
    let third = run(42_000..42_010, "1", "a-third");
    assert!(reports_in(bucket.site.path("out/results")) == running_totals(&purchases));
    let newest = BTreeSet::from_iter(tables(&third, "PUT").into_iter().map(name));
    let stored = BTreeSet::from_iter(bucket.list("state/store/tables"));
    assert!(stored.is_superset(&needed_tables(&bucket)));
    assert_eq!(&(&stored - &needed) - &newest, BTreeSet::new());
    assert_eq!(bucket.list("state/commits").len(), 1);
    let commit = bucket.last_commit().to_string();
    assert!(bucket.list("state/journal").iter().all(|name| commit.contains(name)));
}

#[test]
fn an_epoch_takes_few_requests() {
    let Some(bucket) = Bucket::new() else { return };
    let relay = Relay::new(&bucket.endpoint, |_| Fate::Pass);
    bucket.put("in/a.jsonl", json_lines(&purchases(20_000)));
    let mut job = bucket.job("pause");
    job.args(["--commit-every", "5ms", "--workers", "1"]);
    succeed(job.env("AWS_ENDPOINT_URL", &relay.endpoint));
    let requests = relay.take();
    let epochs = Vec::from_iter(requests.split(|request| request.is("PUT", "/commits/")));
    assert!(epochs.len() > 4, "{}", epochs.len());
    // The first two stretches are the start. The journal's older files go in one sweep.
    for epoch in &epochs[2..] {
        let counted =
            epoch.iter().filter(|it| !it.is("DELETE", "/journal/") && !it.is("GET", "/in/"));
        let counted = Vec::from_iter(counted.map(|it| (&it.method, &it.path)));
        assert!(counted.len() <= 9, "{counted:#?}");
    }
    assert!(requests.iter().filter(|request| request.is("GET", "/in/a.jsonl")).count() <= 2);
}

#[test]
fn metrics_count_the_requests_that_the_server_sees() {
    let Some(bucket) = Bucket::new() else { return };
    let relay = Relay::new(&bucket.endpoint, |_| Fate::Pass);
    let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
    bucket.site.append("a.jsonl", json_lines(&purchases(500)));
    let mut job = bucket.totals(["in", &bucket.url("out"), &bucket.url("state")]);
    job.args(["--at-end", "follow", "--commit-every", "50ms", "--http", &address]);
    let _job = Spawned::new(job.env("AWS_ENDPOINT_URL", &relay.endpoint));
    let mut seen = Vec::new();
    // The counts lag, and catch up once the job is idle.
    eventually(|| {
        let mut metrics = String::new();
        if let Ok(mut server) = TcpStream::connect(&address) {
            let request = format!("GET /metrics HTTP/1.0\r\nHost: {address}\r\n\r\n");
            let _ = server.write_all(request.as_bytes());
            let _ = server.read_to_string(&mut metrics);
        }
        seen.extend(relay.take());
        let count = |method, path| seen.iter().filter(|request| request.is(method, path)).count();
        let (lists, copies) = (count("GET", "list-type"), count("PUT", "/part-"));
        let counts = [
            ("get", count("GET", "") - lists),
            ("head", count("HEAD", "")),
            ("list", lists),
            ("put", count("PUT", "") - copies),
            ("copy", copies),
            ("delete", count("DELETE", "")),
        ];
        let sent: usize = seen.iter().map(|request| request.body.len()).sum();
        let has = |line: String| metrics.lines().any(|other| other == line);
        copies > 0
            && has(format!("forebay_s3_bytes_total{{direction=\"sent\"}} {sent}"))
            && counts.iter().all(|(kind, count)| {
                has(format!("forebay_s3_requests_total{{kind=\"{kind}\"}} {count}"))
            })
    });
}

#[test]
fn rejected_rows_lie_beside_the_state_and_savepoints_restore() {
    let Some(bucket) = Bucket::new() else { return };
    let purchases = purchases(200);
    let print = |flags: &[&str]| {
        let mut job = example("totals");
        job.env_clear().envs(bucket.job("").get_envs().map(|(name, value)| (name, value.unwrap())));
        job.args(["--input", &bucket.url("in"), "--state", &bucket.url("state"), "--every-event"]);
        succeed(job.args(["--on-error", "divert", "--at-end", "pause"]).args(flags))
    };
    bucket.put("in/a.jsonl", json_lines(&purchases[..150]) + "{oops\n");
    assert_mentions(print(&["--savepoint", "early"]).1, &[&bucket.url("state/aside")]);
    let mut rejected = bucket.list("state/aside/rejected");
    rejected.retain(|name| name.ends_with(".jsonl"));
    let row = bucket.get(&format!("state/aside/rejected/{}", rejected[0]));
    assert_mentions(String::from_utf8(row).unwrap(), &["{oops", "a.jsonl"]);

    bucket.put("in/b.jsonl", json_lines(&purchases[150..]));
    let lines = |flags| sorted(print(flags).0.lines().map(str::to_owned));
    let once = lines(&[]);
    assert_eq!(once.len(), 50);
    assert_eq!(lines(&["--restore", "early"]), once);
}

#[test]
fn a_copy_may_not_write_to_the_output_of_its_original() {
    let Some(bucket) = Bucket::new() else { return };
    let purchases = purchases(300);
    bucket.put("in/a.jsonl", json_lines(&purchases[..200]));
    succeed(&mut bucket.job("pause"));
    let names = bucket.list("state");
    bucket.download("state", &names, &bucket.site.path("local"));
    for (name, bytes) in bucket.site.files("local") {
        bucket.put(&format!("copy/{}", name.display()), bytes);
    }
    bucket.put("in/b.jsonl", json_lines(&purchases[200..]));
    let from = |state: &str| bucket.totals([&bucket.url("in"), &bucket.url("out"), state]);
    for state in [&*bucket.url("copy"), "local"] {
        let (status, said) = Spawned::new(&mut from(state)).wait();
        assert_eq!(status.code(), Some(1), "{said}");
        assert_mentions(said, &["another copy of this state"]);
    }

    // Once the original is gone, it was a move.
    names.iter().for_each(|name| bucket.delete(&format!("state/{name}")));
    succeed(&mut from(&bucket.url("copy/")));
    assert_counted_once(&bucket.reports(), &purchases);
}
