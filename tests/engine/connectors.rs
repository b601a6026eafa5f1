//! The sinks that Forebay brings, and users' own sources and sinks.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use forebay::{
    AtEnd, Control, Error, ErrorKind, FileSink, Guarantee, Id, Iter, Job, MemorySink, OnError,
    PartId, Read, Records, Result, Settings, Sink, SinkContext, SinkWriter, Source, millis, run,
};

use crate::harness::*;

#[test]
fn the_file_and_memory_sinks_each_get_every_result_once() -> Result<()> {
    let (site, memory) = (Site::new(), MemorySink::new());
    let events = [event("a,\"b\"", 1, -1), event("=1+1", 2, 2)];
    for event in &events {
        site.add("a.jsonl", std::slice::from_ref(event));
        let (out, memory) = (site.path("out"), memory.clone());
        run(site.pausing(), move |job| {
            let (first, rest) = timed(job, 0).fork("first");
            let (second, rest) = rest.fork("second");
            let (third, fourth) = rest.fork("third");
            first.write("json", FileSink::json_lines(out.join("json")));
            second.write("csv", FileSink::csv(out.join("csv")));
            third.map("key", |event| event.key).write("text", FileSink::text(out.join("text")));
            fourth.write("memory", memory.clone());
            Ok(())
        })?;
    }
    assert_eq!(site.rows::<Event>("out/json"), events);
    let csv = ["key,time,value\n\"a,\"\"b\"\"\",1,-1\n", "key,time,value\n'=1+1,2,2\n"];
    assert_eq!(site.published("out/csv", "csv"), csv);
    assert_eq!(site.published("out/text", "txt"), ["a,\"b\"\n", "=1+1\n"]);
    assert_eq!(memory.take(), events);
    Ok(())
}

#[test]
fn an_iterator_resumes_where_it_was_and_must_not_shrink() -> Result<()> {
    let site = Site::new();
    let up_to = |end: i64| {
        run(site.pausing(), move |job| {
            job.read("numbers", Iter::new(0..end)).write("results", job.output());
            Ok(())
        })
    };
    [300, 300, 1000].into_iter().try_for_each(|end| up_to(end).map(drop))?;
    assert_eq!(sorted(site.rows::<i64>("out/results")), Vec::from_iter(0..1000));
    assert_fails(up_to(999), ErrorKind::Input, &["\"numbers\"", "1000 items", "fewer"]);
    Ok(())
}

/// The numbers below 10 in two partitions. Its failures come after it has begun to read.
struct Numbers {
    failures: Vec<Error>,
    undecodable: Option<i64>,
}

impl Source for Numbers {
    type Event = i64;
    type Position = i64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["0".into(), "1".into()])
    }

    fn read(&mut self, name: &str, next: &mut Option<i64>, out: &mut Records<i64>) -> Result<Read> {
        let next = next.get_or_insert(name.parse()?);
        while *next < 10 && !out.is_full() {
            if self.undecodable == Some(*next) {
                out.reject("garbled", &[0xff])
            } else {
                out.push(*next)
            }
            *next += 2;
            self.failures.pop().map_or(Ok(()), Err)?;
        }
        Ok(if *next < 10 { Read::More } else { Read::End })
    }
}

fn read_numbers(settings: Settings, source: fn() -> Numbers) -> Result<forebay::Summary> {
    run(settings, move |job| {
        job.read("numbers", source()).write("results", job.output());
        Ok(())
    })
}

#[test]
fn a_sources_passing_failure_is_waited_out_and_any_other_stops_the_job() -> Result<()> {
    let (site, control, notices) =
        (Site::new(), Control::new(), Arc::new(Mutex::new(String::new())));
    let broken = || Numbers { failures: vec![Error::new("no such topic")], undecodable: None };
    let place = "step \"numbers\", partition \"0\"";
    assert_fails(
        read_numbers(site.settings(), broken),
        ErrorKind::Input,
        &[place, "no such topic"],
    );

    let heard = notices.clone();
    control.on_notice(move |notice| heard.lock().unwrap().push_str(notice));
    let flaky = || Numbers { failures: vec![Error::passing("no connection")], undecodable: None };
    read_numbers(site.settings().control(control), flaky)?;
    assert_eq!(sorted(site.rows::<i64>("out/results")), Vec::from_iter(0..10));
    assert_mentions(notices.lock().unwrap(), &[place, "no connection", "working again"]);
    Ok(())
}

#[test]
fn a_record_that_a_source_cannot_decode_follows_on_error() -> Result<()> {
    let (site, source) = (Site::new(), || Numbers { failures: Vec::new(), undecodable: Some(5) });
    let parts = ["\"numbers\"", "partition \"1\"", "record 3", "garbled", "--on-error divert"];
    assert_fails(read_numbers(site.settings(), source), ErrorKind::Input, &parts);
    read_numbers(site.settings().on_error(OnError::Divert), source)?;
    assert_eq!(sorted(site.rows::<i64>("out/results")), [0, 1, 2, 3, 4, 6, 7, 8, 9]);
    assert_mentions(&site.rows::<serde_json::Value>("out/rejected")[0], &["garbled", "\"ff\""]);
    Ok(())
}

/// A table that takes each part once. Its writers refuse the number 13, and it finds only when
/// it publishes that it has no room for 20.
#[derive(Clone, Default)]
struct Table {
    parts: Arc<Mutex<BTreeMap<PartId, Vec<i64>>>>,
    failures: Arc<Mutex<Vec<Error>>>,
    context: Option<SinkContext>,
}

struct Rows(Vec<i64>);

impl SinkWriter<i64> for Rows {
    type Part = Vec<i64>;

    fn write(&mut self, row: &i64, _: Id) -> Result<()> {
        if *row == 13 {
            return Err(Error::refused("unlucky"));
        }
        self.0.push(*row);
        Ok(())
    }

    fn seal(&mut self) -> Result<Option<Vec<i64>>> {
        Ok(Some(std::mem::take(&mut self.0)).filter(|rows| !rows.is_empty()))
    }
}

impl Sink<i64> for Table {
    type Writer = Rows;

    fn guarantee(&self) -> Guarantee {
        Guarantee::ExactlyOnce
    }

    fn writer(&mut self, _: &SinkContext) -> Result<Rows> {
        Ok(Rows(Vec::new()))
    }

    fn open(&mut self, context: &SinkContext) -> Result<()> {
        self.context = Some(context.clone());
        Ok(())
    }

    fn publish(&mut self, id: PartId, mut part: Vec<i64>) -> Result<()> {
        let refused = part.extract_if(.., |row| *row == 20).map(|row| (row, "no room"));
        self.context.as_ref().unwrap().refuse(id, refused)?;
        self.failures.lock().unwrap().pop().map_or(Ok(()), Err)?;
        self.parts.lock().unwrap().entry(id).or_insert(part);
        Ok(())
    }
}

impl Table {
    fn job(&self, end: i64) -> impl Fn(&Job) -> Result<()> + Send + Sync + use<> {
        let table = self.clone();
        move |job| {
            let numbers = job.read("numbers", Iter::new(0..end)).key_by(|n| *n);
            numbers
                .stateful_map("step", |_, n, seen: &mut Count| *seen.or_insert_with(|| n))
                .write("table", table.clone());
            Ok(())
        }
    }

    fn fail_with(&self, error: Error) {
        self.failures.lock().unwrap().push(error);
    }

    fn rows(&self) -> Vec<i64> {
        sorted(self.parts.lock().unwrap().values().flatten().copied())
    }
}

#[test]
fn a_sinks_passing_failure_is_waited_out() -> Result<()> {
    let table = Table::default();
    table.fail_with(Error::passing("no connection"));
    run(Settings::new(), table.job(10))?;
    assert_eq!(table.rows(), Vec::from_iter(0..10));
    Ok(())
}

#[test]
fn a_row_that_a_sink_refuses_follows_on_error() -> Result<()> {
    let (site, table) = (Site::new(), Table::default());
    let parts = ["items:14", "\"table\"", "unlucky", "--on-error divert"];
    assert_fails(run(site.settings(), table.job(15)), ErrorKind::Input, &parts);
    let counts =
        run(site.settings().on_error(OnError::Divert), table.job(15))?.counts("table").unwrap();
    assert_eq!((counts.written, counts.rejected), (14, 1));
    assert_eq!(table.rows(), Vec::from_iter((0..15).filter(|n| *n != 13)));
    assert_eq!(site.rows::<serde_json::Value>("out/rejected")[0]["event"], 13);
    Ok(())
}

#[test]
fn a_committed_row_that_a_sink_refuses_does_not_block_the_job_for_good() -> Result<()> {
    let (site, table) = (Site::new(), Table::default());
    let job = || {
        let table = table.clone();
        move |job: &Job| {
            job.read("numbers", Iter::new(19..22)).write("table", table.clone());
            Ok(())
        }
    };
    let parts = ["\"table\"", "row 20", "no room", "--on-error divert"];
    assert_fails(run(site.settings(), job()), ErrorKind::Output, &parts);
    let diverting = site.settings().on_error(OnError::Divert);
    table.fail_with(Error::new("cut short after the row was set aside"));
    assert!(run(diverting.clone(), job()).is_err());
    assert!(run(diverting, job())?.aside().is_some());
    assert_eq!(table.rows(), [19, 21]);
    let row = serde_json::json!({"step": "table", "cause": "no room", "event": 20});
    assert_eq!(site.rows::<serde_json::Value>("out/rejected"), [row]);
    Ok(())
}

#[test]
fn cleaning_old_commits_removes_nothing_that_unpublished_output_needs() -> Result<()> {
    let (site, table) = (Site::new(), Table::default());
    let settings = site.settings().at_end(AtEnd::Pause).batch_size(1).commit_every(millis(0));
    for end in [4, 8, 12] {
        for _ in 0..2 {
            table.fail_with(Error::new("the table is locked"));
            let parts = ["\"table\"", "locked"];
            assert_fails(run(settings.clone(), table.job(end)), ErrorKind::Output, &parts);
        }
        run(settings.clone(), table.job(end))?;
        assert_eq!((table.rows(), site.commits().len()), (Vec::from_iter(0..end), 1));
    }
    Ok(())
}
