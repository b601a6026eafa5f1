//! The HTTP sink, against a server on loopback.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::UNIX_EPOCH;

use forebay::{
    Control, ErrorKind, ExistingOutput, HttpSink, Iter, OnError, Result, Settings, Summary, millis,
    seconds,
};
use serde_json::{Value, json};

use crate::harness::*;
use crate::purchases::{Report, json_lines, purchases, running_totals};
use crate::receiver::{Receiver, Request};

/// Posts the numbers below `count`, as one part.
fn post(
    settings: Settings,
    count: u64,
    sink: impl Fn() -> HttpSink + Send + Sync + 'static,
) -> Result<Summary> {
    forebay::run(settings.workers(1).commit_every(seconds(3600)), move |job| {
        job.read("numbers", Iter::new(0..count)).write("hook", sink());
        Ok(())
    })
}

fn to(receiver: &Receiver) -> impl Fn() -> HttpSink + Clone + Send + Sync + 'static {
    let url = format!("{}/hooks/pathsecret?token=querysecret", receiver.url);
    move || HttpSink::new(&url).header("Authorization", "Bearer headersecret")
}

fn bodies(receiver: &Receiver) -> Value {
    receiver.requests().into_iter().map(|request| request.body).collect()
}

/// What a receiver keeps that takes each key once. A key must always come with the same event.
fn by_key(requests: &[Request]) -> Vec<Value> {
    let mut kept = BTreeMap::new();
    for row in requests.iter().flat_map(|request| request.body.as_array().unwrap()) {
        assert_eq!(
            *kept.entry(row["key"].as_str().unwrap()).or_insert(&row["event"]),
            &row["event"]
        );
    }
    kept.into_values().cloned().collect()
}

#[test]
fn keys_give_each_result_once_through_kills_rescaling_and_other_batches() {
    let (site, purchases) = (Site::new(), purchases(20_000));
    site.append("a.jsonl", json_lines(&purchases));
    std::fs::write(site.path("headers"), "X-Token: filesecret\r\n").unwrap();
    let receiver = Receiver::start(|_, before| if before % 50 == 7 { "" } else { "200" }.into());
    let before = AtomicUsize::new(0);
    run_under_kills(&site, 8, |life| {
        if life == 0 {
            before.store(receiver.requests().len(), SeqCst);
        }
        let mut job = site.example("totals");
        job.args(["--every-event", "--commit-every", "5ms", "--post-header", "@headers"]);
        // The path tells this series of lives from one that finished too soon.
        job.args(["--output", &format!("{}/{}", receiver.url, before.load(SeqCst))]);
        job.args(["--post-concurrency", "3", "--post-batch", &(20 + life).to_string()]);
        job.args(["--workers", &(1 + life % 3).to_string()]);
        job
    });
    let mut requests = receiver.requests();
    requests.retain(|request| request.line == format!("POST /{} HTTP/1.1", before.load(SeqCst)));
    assert!(requests.iter().all(|request| request.headers["x-token"] == "filesecret"));
    let sent: usize = requests.iter().map(|request| request.body.as_array().unwrap().len()).sum();
    assert!(sent > purchases.len());
    let reports: Vec<Report> = serde_json::from_value(by_key(&requests).into()).unwrap();
    assert!(sorted(reports) == running_totals(&purchases));
}

#[test]
fn equal_results_of_a_timer_that_is_set_again_have_different_keys() {
    let (site, receiver) = (Site::new(), Receiver::start(|_, _| "200".into()));
    for time in [10, 20] {
        site.add("a.jsonl", &[event("k", time, 0)]);
        let sink = to(&receiver);
        let script = Script::new(|_, _: &mut Count, ctx| ctx.set_timer(at(5)));
        let script = script.timer(|_, _, ctx| say(ctx, "due"));
        let job = move |job: &forebay::Job| {
            keyed(timed(job, 0)).process("step", script).write("hook", sink());
            Ok(())
        };
        forebay::run(site.pausing(), job).unwrap();
    }
    let [first, second] = &receiver.requests()[..] else { panic!("not two requests") };
    assert_eq!(first.body, second.body);
    assert_ne!(first.key(), second.key());
}

#[test]
fn passing_failures_repeat_only_their_own_request_in_order_and_say_so() {
    let answers = ["200", "503", "", "429", "201", "500", "409\r\nRetry-After: 0", "200", "200"];
    let receiver = Receiver::start(move |_, before| answers[before].into());
    let control = Control::new();
    let (notices, settings) = (Notices::of(&control), Site::new().settings().control(control));
    post(settings, 4, to(&receiver)).unwrap();
    assert_eq!(bodies(&receiver), json!([0, 1, 1, 1, 1, 2, 2, 2, 3]));
    let requests = receiver.requests();
    assert_eq!(BTreeSet::from_iter(requests.iter().map(Request::key)).len(), 4);
    assert_eq!(requests[0].line, "POST /hooks/pathsecret?token=querysecret HTTP/1.1");
    let headers =
        ["authorization", "content-type", "forebay-step"].map(|name| &requests[0].headers[name]);
    assert_eq!(headers, ["Bearer headersecret", "application/json", "hook"]);
    let notices = notices.text();
    assert_mentions(&notices, &[&receiver.url, "Waiting", "working again"]);
    assert!(!notices.contains("secret"), "{notices}");
}

#[test]
fn no_request_comes_before_the_time_in_retry_after() {
    let times = Arc::new(Mutex::new(Vec::new()));
    let seen = times.clone();
    let receiver = Receiver::start(move |_, before| {
        let now = UNIX_EPOCH.elapsed().unwrap();
        seen.lock().unwrap().push(now);
        let date = jiff::Timestamp::from_second(now.as_secs() as i64 + 2).unwrap();
        match before {
            0 => "429\r\nRetry-After: 1".into(),
            1 => format!("503\r\nRetry-After: {}", date.strftime("%a, %d %b %Y %T GMT")),
            _ => "200".into(),
        }
    });
    post(Site::new().settings(), 1, to(&receiver)).unwrap();
    let times = times.lock().unwrap();
    assert!(times[1] >= times[0] + seconds(1) && times[2].as_secs() >= times[1].as_secs() + 2);
}

#[test]
fn request_that_hangs_is_sent_again_and_others_go_on_beside_it() {
    let count = Arc::new(AtomicUsize::new(0));
    let receiver = Receiver::start(move |_, before| {
        count.fetch_add(1, SeqCst);
        // Only with two at once does the second come before the first is given up.
        wait_until(|| before > 0 || count.load(SeqCst) > 2);
        "200".into()
    });
    let sink = to(&receiver);
    post(Site::new().settings(), 2, move || sink().concurrency(2).timeout(seconds(1))).unwrap();
    let requests = receiver.requests();
    assert_ne!(requests[0].key(), requests[1].key());
    assert!(requests[2..].iter().any(|request| request.key() == requests[0].key()));
}

#[test]
fn refused_row_follows_on_error_and_spares_the_rest_of_its_batch() {
    let is_bad =
        |request: &Request| request.body.as_array().unwrap().iter().any(|row| row["event"] == 5);
    let receiver =
        Receiver::start(move |request, _| if is_bad(request) { "422" } else { "200" }.into());
    let (site, sink) = (Site::new(), to(&receiver));
    let sink = move || sink().batch(4);
    let error = post(site.settings(), 10, sink.clone()).unwrap_err();
    assert_mentions(&error, &["row 5 was refused", "422", "you sent", "--on-error divert"]);
    post(site.settings().on_error(OnError::Divert), 10, sink).unwrap();

    let rejected = site.rows::<Value>("out/rejected");
    assert_eq!((rejected.len(), &rejected[0]["event"]), (1, &json!(5)));
    let taken = Vec::from_iter(receiver.requests().into_iter().filter(|request| !is_bad(request)));
    assert_eq!(sorted(by_key(&taken).iter().flat_map(Value::as_u64)), [0, 1, 2, 3, 4, 6, 7, 8, 9]);
    let stored = site.files("").into_values().flatten().chain(error.to_string().into_bytes());
    assert!(!String::from_utf8_lossy(&Vec::from_iter(stored)).contains("secret"));
}

#[test]
fn wrong_setup_stops_the_job_even_under_divert_and_loses_nothing() {
    let elsewhere = Receiver::start(|_, _| "200".into());
    for status in ["401".into(), "404".into(), format!("307\r\nLocation: {}", elsewhere.url)] {
        let (site, is_mended) = (Site::new(), Arc::new(AtomicBool::new(false)));
        let (mended, answer) = (is_mended.clone(), status.clone());
        let receiver =
            Receiver::start(move |_, _| if mended.load(SeqCst) { "409" } else { &answer }.into());
        let sink = to(&receiver);
        let sink = move || sink().accept(409);
        let settings = || site.settings().on_error(OnError::Divert);
        assert_fails(
            post(settings(), 2, sink.clone()),
            ErrorKind::Output,
            &["\"hook\"", &status[..3]],
        );
        is_mended.store(true, SeqCst);
        post(settings(), 2, sink).unwrap();
        assert_eq!(bodies(&receiver), json!([0, 0, 1]));
        assert_eq!(receiver.requests()[0].key(), receiver.requests()[1].key());
        assert!(site.rows::<Value>("out/rejected").is_empty());
    }
    assert!(elsewhere.requests().is_empty());
}

#[test]
fn mistakes_are_refused_at_the_start_without_their_secrets() {
    let receiver = Receiver::start(|_, _| "200".into());
    type Mistake = fn(&str) -> HttpSink;
    let mistakes: [(Mistake, &str); 5] = [
        (|url| HttpSink::new(url).header("A", "secret\r\nB: 1"), "control character"),
        (|url| HttpSink::new(url).header("secret value", "1"), "header's name"),
        (|url| HttpSink::new(url).header("idempotency-key", "secret"), "itself"),
        (|url| HttpSink::new(format!("{url}/a secret")), "URL is not valid"),
        (|url| HttpSink::new(url).timeout(millis(0)), "above 0"),
    ];
    for (sink, cause) in mistakes {
        let url = receiver.url.clone();
        let outcome = post(Site::new().settings(), 1, move || sink(&url));
        assert!(outcome.as_ref().is_err_and(|error| !error.to_string().contains("secret")));
        assert_fails(outcome, ErrorKind::Usage, &[cause]);
    }
    assert!(receiver.requests().is_empty());
}

#[test]
fn restored_state_sends_again_only_when_told_to() {
    let (site, receiver) = (Site::new(), Receiver::start(|_, _| "200".into()));
    post(site.pausing().savepoint("early"), 1, to(&receiver)).unwrap();
    post(site.pausing(), 2, to(&receiver)).unwrap();
    let restoring = || site.pausing().restore("early");
    assert_fails(
        post(restoring(), 2, to(&receiver)),
        ErrorKind::Output,
        &["--existing-output append"],
    );
    post(restoring().existing_output(ExistingOutput::Append), 2, to(&receiver)).unwrap();
    assert_eq!(bodies(&receiver), json!([0, 1, 1]));
}
