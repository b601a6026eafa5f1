//! Where sources go on.

use std::fs;
use std::process::Command;

use forebay::{Backfill, Iter, Job, Result, run, ticks};

use crate::fixture::copies;
use crate::harness::*;

fn copy(job: &Job) -> Result<()> {
    timed(job, 10).map("value", |event| event.value).write("results", job.output());
    Ok(())
}

fn row(time: i64, value: i64) -> String {
    format!(r#"{{"key": "a", "time": {time}, "value": {value}}}"#)
}

#[test]
fn files_are_known_by_their_content_and_read_on_in_their_layouts() -> Result<()> {
    let sites = copies("files", |site| {
        site.append("table.csv", "A title\nvalue;note;Time;key\n1;x;100;a\n2;\"y\n");
        site.append("app.jsonl", row(100, 3) + "\n");
        site.append("array.json", format!("[\n  {},\n", row(100, 4)));
        site.append("old.jsonl", row(100, 5) + "\n");
        succeed(Command::new("gzip").arg("--no-name").arg(site.path("in/old.jsonl")));
        run(site.pausing(), copy)?;
        assert_eq!(sorted(site.rows::<i64>("out/results")), [1, 3, 4, 5]);
        Ok(())
    })?;
    for site in sites {
        site.append("table.csv", "z\";101;a\n");
        site.append("array.json", row(101, 6) + "\n]\n");
        // The stored mark makes this one late.
        site.append("app.jsonl", row(89, 99) + "\n" + &row(101, 7) + "\n");
        fs::rename(site.path("in/app.jsonl"), site.path("in/app.jsonl.1"))?;
        site.append("app.jsonl", row(102, 8) + "\n");
        let counts = run(site.settings().workers(3), copy)?.counts("events").unwrap();
        assert_eq!(sorted(site.rows::<i64>("out/results")), [1, 2, 3, 4, 5, 6, 7, 8]);
        assert_eq!((counts.read, counts.late), (9, 1));
    }
    Ok(())
}

fn backfilled(history: i64, live: i64) -> impl Fn(&Job) -> Result<()> + Send + Sync {
    move |job| {
        job.read("ticks", Backfill::new(Iter::new(0..history), Iter::new(2..live)).until(at(4)))
            .event_time(|tick| at(*tick), ticks(0))
            .write("results", job.output());
        Ok(())
    }
}

#[test]
fn a_backfill_that_has_switched_goes_on_without_its_history() -> Result<()> {
    for site in copies("backfill", |site| run(site.pausing(), backfilled(6, 8)).map(drop))? {
        let counts = run(site.settings(), backfilled(0, 11))?.counts("ticks").unwrap();
        assert_eq!(sorted(site.rows::<i64>("out/results")), Vec::from_iter(0..11));
        assert_eq!((counts.read, counts.late), (6 + 9, 0));
    }
    Ok(())
}
