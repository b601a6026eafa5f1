//! Objects and prefixes as input.

use std::process::Command;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use forebay_files::RowWriter;

use super::assert_counted_once;
use super::bucket::Bucket;
use super::relay::{Fate, Relay};
use crate::harness::{Spawned, assert_mentions, eventually, succeed};
use crate::purchases::{Purchase, json_lines, purchases, reports_in, running_totals};

fn written(mut writer: RowWriter, purchases: &[Purchase]) -> Vec<u8> {
    let mut bytes = Vec::new();
    purchases.iter().for_each(|purchase| writer.write(purchase, &mut bytes).unwrap());
    writer.end_file(&mut bytes).unwrap();
    bytes
}

fn gzipped(bucket: &Bucket, text: String) -> Vec<u8> {
    std::fs::write(bucket.site.path("plain"), text).unwrap();
    Command::new("gzip").arg("-c").arg(bucket.site.path("plain")).output().unwrap().stdout
}

#[test]
fn a_prefix_is_read_in_every_format_and_as_a_folder_would_be() {
    let Some(bucket) = Bucket::new() else { return };
    let all = purchases(5000);
    let shape = forebay_value::Shape::of::<Purchase>();
    bucket.put("in/a.jsonl", json_lines(&all[..1000]));
    bucket.put("in/day%3D2/b%20%C3%A9%2B%25.csv", written(RowWriter::csv(), &all[1000..2000]));
    bucket.put("in/day%3D3/c.jsonl.gz", gzipped(&bucket, json_lines(&all[2000..3000])));
    bucket.put("in/d.parquet", written(RowWriter::parquet(&shape, 0), &all[3000..4000]));
    bucket.put("in/e.yson", written(RowWriter::yson(true), &all[4000..]));
    bucket.put("in/_SUCCESS", "");
    for name in ["in/.hidden/f.jsonl", "in/old/g.jsonl", "in/h.bak", "inner/i.jsonl", "in.jsonl"] {
        bucket.put(name, json_lines(&all[7..9]));
    }
    // Its own folders lie inside its input, and the second run must not read them.
    for at_end in ["pause", "finish"] {
        let mut job =
            bucket.totals([&bucket.url("in"), &bucket.url("in/out"), &bucket.url("in/state")]);
        succeed(job.args(["--exclude", "old", "--output-format", "parquet", "--at-end", at_end]));
    }
    let mut parts = bucket.list("in/out/results");
    parts.retain(|name| name.ends_with(".parquet"));
    bucket.download("in/out/results", &parts, &bucket.site.path("got"));
    assert_counted_once(&reports_in(bucket.site.path("got")), &all);
}

#[test]
fn an_object_is_known_by_its_content() {
    let Some(bucket) = Bucket::new() else { return };
    let mut all = purchases(3000);
    let job = |input| {
        let mut job = bucket.totals([&bucket.url(input), "out", "state"]);
        job.args(["--at-end", "pause"]);
        job
    };
    bucket.put("in/log.jsonl", json_lines(&all[..1000]));
    bucket.put("in/log.jsonl.other", json_lines(&all[5..10]));
    succeed(&mut job("in/log.jsonl"));
    bucket.put("in/log.jsonl", json_lines(&all[..2000]));
    succeed(&mut job("in/log.jsonl"));
    bucket.put("moved/old.jsonl.gz", gzipped(&bucket, json_lines(&all)));
    succeed(&mut job("moved"));
    assert!(reports_in(bucket.site.path("out/results")) == running_totals(&all));

    all[1500].id += 1;
    bucket.put("moved/old.jsonl.gz", gzipped(&bucket, json_lines(&all)));
    let (status, said) = Spawned::new(&mut job("moved")).wait();
    assert_eq!(status.code(), Some(1), "{said}");
    assert_mentions(said, &["old.jsonl.gz: the file has changed"]);
}

#[test]
fn following_finds_new_objects_and_one_that_is_replaced_as_it_is_read() {
    let Some(bucket) = Bucket::new() else { return };
    let all = purchases(20_000);
    let (is_held, is_replaced) =
        (Arc::new(AtomicBool::new(false)), Arc::new(AtomicBool::new(false)));
    let relay = Relay::new(&bucket.endpoint, {
        let (is_held, is_replaced) = (is_held.clone(), is_replaced.clone());
        move |request| {
            if request.is("GET", "/in/a.jsonl") && !request.headers.contains("bytes=0-") {
                is_held.store(true, SeqCst);
                eventually(|| is_replaced.load(SeqCst));
            }
            Fate::Pass
        }
    });
    let mut job = bucket.totals([&bucket.url("in"), "out", "state"]);
    job.args(["--at-end", "follow", "--commit-every", "50ms"]);
    let mut job = Spawned::new(job.env("AWS_ENDPOINT_URL", &relay.endpoint));
    eventually(|| job.has_ended() || !bucket.site.commits().is_empty());
    bucket.put("in/a.jsonl", json_lines(&all[..18_000]));
    eventually(|| job.has_ended() || is_held.load(SeqCst));
    bucket.put("in/a.jsonl", json_lines(&all));
    is_replaced.store(true, SeqCst);
    let lines = || bucket.site.published("out/results", "jsonl").concat().lines().count();
    eventually(|| job.has_ended() || lines() >= all.len());
    job.signal("TERM");
    let (status, said) = job.wait();
    assert!(status.success(), "{said}");
    assert!(reports_in(bucket.site.path("out/results")) == running_totals(&all));
}

#[test]
fn large_objects_are_read_in_few_requests_and_written_in_several_parts() {
    let Some(bucket) = Bucket::new() else { return };
    let widen = |it: Purchase| Purchase { user: it.user.repeat(2000), ..it };
    let all = Vec::from_iter(purchases(4500).into_iter().map(widen));
    let (relay, text) = (Relay::new(&bucket.endpoint, |_| Fate::Pass), json_lines(&all));
    bucket.put("in/a.jsonl", &text);
    let mut job = bucket.job("pause");
    job.args(["--workers", "1", "--commit-every", "1h"]);
    succeed(job.env("AWS_ENDPOINT_URL", &relay.endpoint));
    let requests = relay.take();
    let gets = requests.iter().filter(|request| request.is("GET", "/in/a.jsonl")).count();
    assert!(gets <= 2 + text.len() / (4 << 20), "{gets}");
    assert_eq!(bucket.parts().len(), 2);
    assert!(bucket.reports() == running_totals(&all));
}
