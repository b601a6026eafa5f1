//! `--http` and `--log json`. The page and the metrics' syntax are tested from Python.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use forebay::{
    AtEnd, Buffer, Control, ErrorKind, Guarantee, Job, ListState, OnError, PartId, Result,
    Settings, Sink, SinkContext, Summary, millis,
};
use serde_json::{Value, json};

use crate::harness::*;

struct Watched {
    address: String,
    control: Control,
    thread: Option<JoinHandle<Result<Summary>>>,
}

impl Watched {
    fn new(settings: Settings, job: impl Fn(&Job) -> Result<()> + Send + Sync + 'static) -> Self {
        let control = Control::new();
        let notices = Notices::of(&control);
        let settings = settings.at_end(AtEnd::Follow).control(control.clone());
        let thread = Some(thread::spawn(|| forebay::run(settings, job)));
        notices.wait_for("watch the job at http://127.0.0.1:");
        let address = notices.text().split('/').nth(2).unwrap().into();
        Self { address, control, thread }
    }

    fn get(&self, path: &str) -> String {
        let answer = ask(&self.address, &format!("GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n"));
        assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");
        answer.split_once("\r\n\r\n").unwrap().1.into()
    }

    fn view(&self) -> Value {
        serde_json::from_str(&self.get("/view.json")).unwrap()
    }

    fn metric(&self, name: &str) -> Option<f64> {
        let (text, start) = (self.get("/metrics"), format!("forebay_{name} "));
        text.lines().find_map(|line| line.strip_prefix(&start)).map(|it| it.parse().unwrap())
    }

    fn of_step(&self, name: &str, step: &str) -> Option<f64> {
        self.metric(&format!("{name}{{step=\"{step}\"}}"))
    }

    /// Waits for a verdict with these words, and gives the step that it marks.
    fn blamed(&self, words: &str) -> String {
        let mut view = Value::Null;
        eventually(|| {
            view = self.view();
            view["verdict"]["sentence"].as_str().is_some_and(|sentence| sentence.contains(words))
        });
        name_of(&view, &view["verdict"]["step"])
    }

    fn pause(&mut self) -> Summary {
        self.control.pause();
        self.thread.take().unwrap().join().unwrap().unwrap()
    }
}

impl Drop for Watched {
    fn drop(&mut self) {
        self.control.pause();
    }
}

fn ask(address: &str, request: &str) -> String {
    let (mut stream, mut answer) = (TcpStream::connect(address).unwrap(), String::new());
    stream.write_all(request.as_bytes()).unwrap();
    stream.read_to_string(&mut answer).unwrap();
    answer
}

fn name_of(view: &Value, number: &Value) -> String {
    let step = view["steps"].as_array().unwrap().iter().find(|step| step["number"] == *number);
    step.unwrap()["name"].as_str().unwrap().into()
}

fn watching(site: &Site) -> Settings {
    site.settings().http("0").commit_every(millis(50))
}

fn counter(job: &Job) -> Result<()> {
    counting().job(0, |keyed| keyed)(job)
}

#[test]
fn each_step_counts_what_it_took_and_gave_in_this_run() {
    let job = |job: &Job| {
        let (even, odd) = timed(job, 0).split("parity", |event| event.value % 2 == 0);
        keyed(odd).process("count", counting()).write("results", job.output());
        even.flat_map("twice", |event| [event.value; 2]).write("doubled", job.output());
        Ok(())
    };
    let site = Site::with(&random_events(1, 1000, 7, 0));
    site.add("a.jsonl", &[event("late", 3, 1), event("bad", 1000, FAIL)]);
    site.append("a.jsonl", "{\"key\": 12345678901234567890123\n");
    let mut run = Watched::new(watching(&site).on_error(OnError::Divert), job);
    eventually(|| run.of_step("records_in_total", "events") == Some(1003.0));
    let expected = [
        ("events", [1003, 1001, 1, 1]),
        ("parity", [1001, 1001, 0, 0]),
        ("count", [501, 500, 0, 1]),
        ("results", [500, 500, 0, 0]),
        ("twice", [500, 1000, 0, 0]),
        ("doubled", [1000, 1000, 0, 0]),
    ];
    for (step, counts) in expected {
        let found = ["in", "out", "late", "rejected"]
            .map(|what| run.of_step(&format!("records_{what}_total"), step).unwrap() as i32);
        assert_eq!(found, counts, "{step}");
    }
    assert_eq!(run.of_step("source_lag_bytes", "events"), Some(0.0));
    assert_eq!(run.of_step("watermark_time_seconds", "events"), Some(0.001));
    assert_eq!(run.of_step("state_cache_misses_total", "count"), Some(0.0));
    assert!(run.of_step("state_cache_hits_total", "count") >= Some(501.0));
    eventually(|| run.of_step("state_journal_bytes", "count") > Some(0.0));
    assert!(run.metric("commit_duration_seconds_count") > Some(0.0));
    let view = run.view();
    assert_mentions(&view["waiting"], &["events"]);
    assert_mentions(&view["rejected"], &["bad value", "a.jsonl:1003", "12345678901234567890123"]);
    run.pause();

    site.add("a.jsonl", &[event("k0", 2000, 1)]);
    let again = Watched::new(watching(&site).http(&run.address), job);
    assert_eq!(again.address, run.address);
    eventually(|| again.of_step("records_in_total", "events") == Some(1.0));
    assert_eq!(again.of_step("records_out_total", "results"), Some(1.0));
    assert_eq!(again.of_step("records_rejected_total", "count"), Some(0.0));
}

#[test]
fn state_beyond_memory_shows_as_misses_and_as_backpressure() {
    let site = Site::with(&random_events(2, 30_000, 15_000, 0));
    let run = Watched::new(watching(&site).memory(1 << 20), counter);
    eventually(|| run.of_step("records_in_total", "events") == Some(30_000.0));
    let [hits, misses] = ["hits", "misses"]
        .map(|what| run.of_step(&format!("state_cache_{what}_total"), "step").unwrap());
    assert!(misses > 0.0 && hits + misses >= 30_000.0, "{hits} and {misses}");
    assert!(run.metric("backpressure_seconds_total{cause=\"memory\"}") > Some(0.0));
    eventually(|| run.metric("state_store_bytes") > Some(0.0));
}

#[test]
fn a_key_is_looked_up_unless_its_state_is_too_large_to_send() {
    let site = Site::with(&[event("a b&c", 1, 2), event("large", 2, 300_000)]);
    let script = Script::new(|event, list: &mut ListState<i64>, ctx| {
        (0..event.value).for_each(|number| list.push(number));
        say(ctx, "done");
    });
    let run = Watched::new(watching(&site), script.job(0, |keyed| keyed));
    eventually(|| site.results().len() == 2);
    let found: Value = serde_json::from_str(&run.get("/key?step=step&key=a+b%26c")).unwrap();
    assert_eq!(found, json!({"key": "a b&c", "states": {"state": [0, 1]}}));
    let refused = |query: &str| ask(&run.address, &format!("GET /key?{query} HTTP/1.1\r\n\r\n"));
    assert_mentions(refused("step=step&key=other"), &["404", "nothing for this key"]);
    assert_mentions(refused("step=step&key=large"), &["400", "forebay state get"]);
    assert_mentions(refused("step=%3Cb%3E&key=a"), &["400", "text/plain", "<b>"]);
}

#[test]
fn the_graph_has_each_step_once_with_source_functions_and_loops_in_place() {
    let site = Site::with(&[event("a", 1, 3)]);
    let run = Watched::new(watching(&site), |job| {
        let events = job.read::<Event>("events", job.input()).map("tidy", |event| event);
        let (events, again) = events.event_time(|event| at(event.time), millis(0)).feedback("loop");
        let (done, rest) = events.split("done?", |event| event.value == 0);
        done.write("results", job.output());
        rest.map("less", |event| Event { value: event.value - 1, ..event }).feed_back(again);
        Ok(())
    });
    eventually(|| run.of_step("records_out_total", "results") == Some(1.0));
    let view = run.view();
    let links = view["steps"].as_array().unwrap().iter().map(|step| {
        let inputs = step["inputs"].as_array().unwrap().iter().map(|input| name_of(&view, input));
        format!("{} < {}", step["name"].as_str().unwrap(), sorted(inputs).join(" "))
    });
    let expected = [
        "done? < loop",
        "events < ",
        "less < done?",
        "loop < less tidy",
        "results < done?",
        "tidy < events",
    ];
    assert_eq!(sorted(links), expected);
    assert_eq!(run.of_step("records_in_total", "loop"), Some(4.0));
    assert_eq!(run.of_step("records_out_total", "loop"), Some(4.0));
}

#[test]
fn the_bottleneck_is_the_step_that_works_and_not_the_one_that_waits_for_it() {
    let site = Site::with(&Vec::from_iter((0..100_000).map(|time| event("hot", time, 0))));
    let run = Watched::new(watching(&site).commit_every(millis(500)), |job| {
        // One worker has the key. The other spends its time in the meeting of the step after.
        let counts = keyed(timed(job, 0)).process("first", counting());
        let slow = counts.inspect("slow", |_| thread::sleep(millis(2)));
        let last = slow.key_by(String::clone).stateful_map("last", |_, line, _: &mut Count| line);
        last.write("results", job.output());
        Ok(())
    });
    assert_eq!(run.blamed("\"slow\" is the bottleneck"), "slow");
    let [slow, last] = ["slow", "last"].map(|step| run.of_step("step_busy_seconds_total", step));
    assert!(last < slow, "{last:?} and {slow:?}");
    assert!(run.of_step("source_lag_bytes", "events") > Some(0.0));
}

#[test]
fn a_sink_that_publishes_slowly_is_the_bottleneck_and_shows_as_backpressure() {
    let site = Site::with(&random_events(3, 100_000, 10, 0));
    let run = Watched::new(watching(&site).batch_size(1), |job| {
        let counts = keyed(timed(job, 0)).process("count", counting());
        counts.write("out", Gate(Arc::new(true.into()), millis(700)));
        Ok(())
    });
    assert_eq!(run.blamed("publishes slowly"), "out");
    assert!(run.metric("backpressure_seconds_total{cause=\"commit\"}") > Some(0.0));
    assert!(run.of_step("sink_publish_seconds_total", "out") >= Some(0.7));
}

/// Holds up whoever passes it, until it is opened and then for a while.
#[derive(Clone, Default)]
struct Gate(Arc<AtomicBool>, Duration);

impl Gate {
    fn pass(&self) {
        eventually(|| self.0.load(Relaxed));
        thread::sleep(self.1);
    }
}

impl Sink<String> for Gate {
    type Writer = Buffer<String>;

    fn guarantee(&self) -> Guarantee {
        Guarantee::AtLeastOnce
    }

    fn writer(&mut self, _: &SinkContext) -> Result<Buffer<String>> {
        Ok(Buffer::default())
    }

    fn publish(&mut self, _: PartId, _: Vec<String>) -> Result<()> {
        self.pass();
        Ok(())
    }
}

#[test]
fn a_job_that_is_stuck_in_a_handler_or_a_sink_says_where() {
    let (site, gates) = (Site::with(&[event("a", 1, 1)]), <[Gate; 2]>::default());
    let [handler, sink] = gates.clone();
    let mut run = Watched::new(watching(&site), move |job| {
        let [handler, sink] = gates.clone();
        let events = timed(job, 0).inspect("wait", move |_| handler.pass());
        keyed(events).process("count", counting()).write("out", sink);
        Ok(())
    });
    assert_eq!(run.blamed("is still in step \"wait\""), "wait");
    assert!(run.metric("stalled_seconds") >= Some(3.0));
    assert_eq!(run.get("/healthz"), "ok\n");
    handler.0.store(true, Relaxed);

    assert_eq!(run.blamed("has been publishing"), "out");
    assert!(run.metric("commit_under_way_seconds") >= Some(3.0));
    assert_eq!(run.get("/readyz"), "running\n");
    run.control.pause();
    assert_mentions(ask(&run.address, "GET /readyz HTTP/1.0\r\n\r\n"), &["503", "stopping"]);
    sink.0.store(true, Relaxed);
    assert_eq!(run.pause().counts("out").unwrap().written, 1);
}

#[test]
fn the_server_only_reads_and_answers_only_to_its_own_names() {
    let site = Site::with(&[]);
    let run = Watched::new(watching(&site).http(":0"), counter);
    let status = |request: &str| ask(&run.address, request)[9..12].to_owned();
    let named = |host: &str| status(&format!("GET /view.json HTTP/1.1\r\nhOsT: {host}\r\n\r\n"));
    for own in [&run.address, "LocalHost:1", "[::1]:80", "127.0.0.1"] {
        assert_eq!(named(own), "200", "{own}");
    }
    for foreign in ["shop.example", "localhost.example:80", "127.0.0.1.example", "192.0.2.1", ""] {
        assert_eq!(named(foreign), "403", "{foreign}");
    }
    for method in ["POST", "PUT", "DELETE", "OPTIONS"] {
        assert_eq!(status(&format!("{method} / HTTP/1.1\r\nContent-Length: 2\r\n\r\nhi")), "405");
    }
    assert_eq!(status("GET /../state/lock HTTP/1.1\r\n\r\n"), "404");
    assert_eq!(status("GET /key?step=step HTTP/1.1\r\n\r\n"), "400");
    assert_eq!(status("\u{16}\u{3}\u{1}hello\r\n\r\n"), "400");
    assert_eq!(status(&format!("GET /{} HTTP/1.1\r\n\r\n", "a".repeat(40_000))), "431");
    let head = ask(&run.address, "HEAD / HTTP/1.1\r\n\r\n");
    assert_mentions(&head, &["200 OK", "default-src 'none'", "text/html"]);
    assert!(head.ends_with("\r\n\r\n"), "{head}");
}

#[test]
fn silent_clients_hold_up_neither_health_checks_nor_the_job_nor_its_end() {
    let site = Site::with(&[]);
    let mut run = Watched::new(watching(&site), counter);
    let connect = |_| {
        let mut stream = TcpStream::connect(&run.address).unwrap();
        stream.write_all(b"GET /metr").map(|()| stream).unwrap()
    };
    let silent = Vec::from_iter((0..80).map(connect));
    assert_eq!(run.get("/healthz"), "ok\n");
    site.add("a.jsonl", &[event("a", 1, 1)]);
    eventually(|| site.results() == ["a 1"]);
    run.pause();
    for mut stream in silent {
        assert_eq!(stream.read(&mut [0]).unwrap_or(0), 0);
    }
}

#[test]
fn an_address_that_cannot_be_used_is_refused_before_anything_is_written() {
    let (site, taken) = (Site::with(&[]), TcpListener::bind("127.0.0.1:0").unwrap());
    let run = |address: &str| forebay::run(site.settings().http(address), counter);
    let port = taken.local_addr().unwrap().port().to_string();
    assert_fails(run(&port), ErrorKind::Usage, &["--http", &port, "is in use"]);
    for garbled in ["", "localhost", "70000", "::1", "http://localhost:80"] {
        assert_fails(run(garbled), ErrorKind::Usage, &["--http", "give a port such as"]);
    }
    assert!(!site.path("state").exists());
}

fn logged(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

#[test]
fn a_json_log_has_only_objects_from_the_start_to_the_summary_or_the_error() {
    let site = Site::new();
    let row = json!({"id": 1, "time": "2025-01-01T00:00:00Z", "user": "ann", "amount": 2});
    site.append("a.jsonl", format!("{row}\nnot \"json\"\n"));
    let job = || {
        let mut job = site.example("totals");
        job.args(["--log", "json", "--http", "0"]);
        job
    };
    let failed = job().output().unwrap();
    let error = logged(std::str::from_utf8(&failed.stderr).unwrap()).pop().unwrap();
    assert_eq!((failed.status.code(), &error["level"]), (Some(1), &json!("error")));
    assert_mentions(&error["message"], &["a.jsonl:2"]);

    let lines = logged(&succeed(job().args(["--on-error", "divert"])).1);
    let events = lines.iter().map(|line| line["event"].as_str().unwrap());
    let mut events = Vec::from_iter(events.filter(|event| *event != "notice"));
    events.dedup();
    assert_eq!(events, ["start", "listening", "commit", "summary"]);
    assert!(
        lines.iter().all(|line| line["time"].as_str().unwrap().parse::<forebay::Time>().is_ok())
    );
    let summary = lines.last().unwrap();
    assert_eq!(summary["outcome"], "finished");
    assert_eq!(summary["steps"]["events"]["rejected"], 1);
    assert_eq!(summary["steps"]["results"]["written"], 1);
}

#[test]
fn a_look_up_opens_no_file_that_its_key_does_not_need() -> Result<()> {
    fn job(job: &Job) -> Result<()> {
        let (early, late) = timed(job, 0).split("split", |event| event.time == 0);
        keyed(early).process("early", counting()).write("first", job.output());
        keyed(late).process("late", counting()).write("results", job.output());
        Ok(())
    }
    let site = Site::with(&[event("a", 0, 0)]);
    forebay::run(site.pausing(), job)?;
    let early_files = site.files("state/journal");
    site.add("a.jsonl", &[event("a", 1, 0)]);
    let run = Watched::new(watching(&site), job);
    eventually(|| site.results().len() == 1);
    for name in early_files.keys() {
        std::fs::remove_file(site.path("state/journal").join(name))?;
    }
    assert!(forebay::StoredState::open(site.path("state")).is_err());
    assert_eq!(run.get("/key?step=late&key=a"), r#"{"key":"a","states":{"state":1}}"#);
    for (name, bytes) in early_files {
        std::fs::write(site.path("state/journal").join(name), bytes)?;
    }
    Ok(())
}
