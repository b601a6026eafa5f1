//! Servers, keys and URLs that a job cannot use.

use std::process::Command;

use super::bucket::{Bucket, SECRET};
use super::relay::{Fate, Relay};
use crate::harness::{Spawned, assert_mentions};

#[track_caller]
fn assert_refused(job: &mut Command, parts: &[&str]) {
    let (status, said) = Spawned::new(job).wait();
    assert!(matches!(status.code(), Some(1 | 2)), "{status}: {said}");
    assert_mentions(&said, parts);
    assert!(![SECRET, "hunter2", "panicked"].iter().any(|word| said.contains(word)), "{said}");
}

/// Jobs that have `url` as their input, their output and their state.
fn in_each_role(bucket: &Bucket, url: &str) -> [Command; 3] {
    [[url, "out", "state"], ["in", url, "state"], ["in", "out", url]].map(|it| bucket.totals(it))
}

#[test]
fn a_missing_bucket_and_wrong_keys_are_named() {
    let Some(bucket) = Bucket::new() else { return };
    for mut job in in_each_role(&bucket, "s3://no-such-bucket/a") {
        assert_refused(&mut job, &["s3://no-such-bucket/a", "has no such bucket"]);
    }
    for mut job in in_each_role(&bucket, &bucket.url("a")) {
        job.env("AWS_SECRET_ACCESS_KEY", "hunter2");
        assert_refused(&mut job, &[&bucket.url("a"), "refuses access", "AWS_SECRET_ACCESS_KEY"]);
    }
    assert_refused(&mut bucket.job("pause"), &[&bucket.url("in"), "no such object"]);
}

#[test]
fn a_server_that_ignores_conditions_is_refused_before_anything_is_stored() {
    let careless = Relay::new("", |request| match &*request.method {
        "GET" if request.path.contains("list-type") => {
            Fate::Answer(200, "<ListBucketResult></ListBucketResult>".into())
        }
        "GET" | "HEAD" => Fate::Answer(404, String::new()),
        _ => Fate::Answer(200, String::new()),
    });
    let bucket = Bucket::at(careless.endpoint.clone());
    for job in &mut in_each_role(&bucket, &bucket.url("a"))[1..] {
        assert_refused(job, &[&bucket.url("a"), "lacks conditional writes"]);
    }
    let requests = careless.take();
    assert!(requests.iter().all(|it| it.method == "GET" || it.path.contains("probe")));
}

#[test]
fn a_server_that_never_answers_is_given_up() {
    let deaf = Relay::new("", |_| Fate::HangUp);
    let bucket = Bucket::at(deaf.endpoint.clone());
    assert_refused(&mut bucket.job("pause"), &[&deaf.endpoint, "out of reach", "AWS_ENDPOINT_URL"]);
    assert!(deaf.take().len() > 1);
}

#[test]
fn no_message_shows_a_secret() {
    let telltale = Relay::new("", |request| {
        let quoted = format!("<CanonicalRequest>{}</CanonicalRequest>", request.headers);
        Fate::Answer(403, format!("<Error><Code>SignatureDoesNotMatch</Code>{quoted}</Error>"))
    });
    let bucket = Bucket::at(telltale.endpoint.clone());
    let with = |name: &str, value: &str, part: &str| {
        assert_refused(bucket.job("pause").env(name, value), &[part]);
    };
    with("AWS_SESSION_TOKEN", "hunter2", "403 SignatureDoesNotMatch");
    with("AWS_SESSION_TOKEN", "hunter2\n", "AWS_SESSION_TOKEN holds");
    with(
        "AWS_ENDPOINT_URL",
        &telltale.endpoint.replace("//", "//me:hunter2@"),
        "no user or password",
    );
    for url in ["s3://me:hunter2@bucket/a", "s3://bucket/a?key=hunter2", "s3:/bucket/a", "s3://"] {
        for mut job in in_each_role(&bucket, url) {
            assert_refused(&mut job, &["URL"]);
        }
    }
    assert_refused(&mut bucket.totals(["in", "out", "gs://bucket/a"]), &["gs://", "s3://"]);
}
