//! A step's state as rows of the user's own table.

use std::collections::BTreeMap;

use forebay::sql::{Database, Table};
use forebay::testing::Rig;
use forebay::{Context, Error, ErrorKind, Handler, Job, OnError, Result, Timer, Value, hours};
use serde::{Deserialize, Serialize};

use crate::database::{Db, on_each};
use crate::harness::*;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Total {
    count: i64,
    sum: i64,
}

const TOTALS: &str = "CREATE TABLE totals (key TEXT PRIMARY KEY, count BIGINT, sum BIGINT)";

/// Adds the event to its key's row, and says the count. An event before time 0 clears the row instead.
fn add(event: &Event, ctx: &mut Ctx) -> Result<()> {
    let mut row = ctx.external_state("/totals")?;
    if event.time < 0 {
        row.clear()?;
        assert!(!row.exists()?);
        return Ok(());
    }
    let Total { count, sum } = row.get()?.unwrap_or_default();
    row.set(&Total { count: count + 1, sum: sum + event.value })?;
    say(ctx, count + 1);
    if event.value == FAIL { Err(Error::new("bad value")) } else { Ok(()) }
}

type Call = fn(&Event, &mut Ctx) -> Result<()>;

fn job_with<R: serde::de::DeserializeOwned>(
    table: Table,
    call: Call,
) -> impl Fn(&Job) -> Result<()> + Clone + Send + Sync {
    move |job| {
        keyed(job.read("events", job.input()))
            .external_state::<R>("/totals", table.clone())
            .apply("step", move |event, (): &mut (), ctx| call(&event, ctx))
            .write("results", job.output());
        Ok(())
    }
}

fn totals(db: &Db) -> impl Fn(&Job) -> Result<()> + Clone + Send + Sync + use<> {
    job_with::<Total>(db.table("totals"), add)
}

fn expected(events: &[Event]) -> Vec<String> {
    let mut totals = BTreeMap::<&str, (i64, i64)>::new();
    for event in events {
        let (count, sum) = totals.entry(&event.key).or_default();
        (*count, *sum) = (*count + 1, *sum + event.value);
    }
    sorted(totals.iter().map(|(key, (count, sum))| format!("{key}|{count}|{sum}")))
}

#[test]
fn rows_are_read_written_and_cleared_and_other_columns_stay() {
    on_each(|db| {
        db.run(
            "CREATE TABLE totals (note TEXT DEFAULT 'new', key TEXT PRIMARY KEY, count INT, sum INT);
             INSERT INTO totals VALUES ('kept', 'a', 10, 100), ('goes', 'b', 1, 1), ('idle', 'z', 1, 1)",
        );
        db.site.add("a.jsonl", &[event("a", 0, 5), event("b", -1, 0), event("c", 0, 7)]);
        forebay::run(db.site.pausing(), totals(&db)).unwrap();
        assert_eq!(db.all("totals"), ["idle|z|1|1", "kept|a|11|105", "new|c|1|7"]);

        db.site.add("a.jsonl", &[event("b", 0, 2), event("c", 0, 1)]);
        forebay::run(db.site.pausing().workers(3), totals(&db)).unwrap();
        assert_eq!(db.all("totals"), ["idle|z|1|1", "kept|a|11|105", "new|b|1|2", "new|c|2|8"]);
    });
}

#[test]
fn row_can_be_used_column_by_column() {
    on_each(|db| {
        db.run("CREATE TABLE totals (key TEXT PRIMARY KEY, even INT, odd INT)");
        db.site.add("a.jsonl", &[2, 3, 4].map(|value| event("a", 0, value)));
        db.site.add("a.jsonl", &[event("b", 0, 1)]);
        let job = job_with::<Value>(db.table("totals"), |event, ctx| {
            let mut row = ctx.external_state("/totals")?;
            let name = &row.columns()[event.value as usize % 2];
            assert_fails(row.set_column("none", &1), ErrorKind::Refused, &["\"none\"", "\"odd\""]);
            assert!(row.set_column("key", "other").is_err());
            row.set_column(name, &(row.column::<i64>(name)?.unwrap_or(0) + event.value))
        });
        forebay::run(db.site.settings(), job).unwrap();
        assert_eq!(db.all("totals"), ["a|6|3", "b|null|1"]);
    });
}

#[test]
fn reads_see_pending_rows_that_have_left_memory() {
    for commit_every in [hours(1), forebay::millis(1)] {
        on_each(|db| {
            db.run(TOTALS);
            let events = random_events(2, 6000, 1500, 0);
            db.site.add("a.jsonl", &events);
            let settings = db.site.settings().memory(64 << 10).batch_size(500);
            forebay::run(settings.commit_every(commit_every), totals(&db)).unwrap();
            assert!(db.site.path("state/store").exists());
            assert!(db.site.results() == running_counts(&events));
            assert!(db.all("totals") == expected(&events));
        });
    }
}

#[test]
fn table_shows_nothing_before_the_commit() {
    on_each(|db| {
        db.run(TOTALS);
        db.site.add("a.jsonl", &[event("a", 0, 1), event("a", 0, FAIL)]);
        let settings = db.site.pausing().commit_every(hours(1)).batch_size(1);
        assert_fails(forebay::run(settings, totals(&db)), ErrorKind::Input, &["bad value"]);
        assert!(db.all("totals").is_empty());
    });
}

#[test]
fn failed_call_leaves_its_row_as_it_was() {
    on_each(|db| {
        db.run(TOTALS);
        let events = [("a", 1), ("a", FAIL), ("b", FAIL), ("a", 2)];
        db.site.add("a.jsonl", &events.map(|(key, value)| event(key, 0, value)));
        forebay::run(db.site.settings().on_error(OnError::Divert), totals(&db)).unwrap();
        assert_eq!(db.all("totals"), ["a|2|3"]);
    });
}

#[test]
fn malformed_undeclared_and_joined_names_fail_differently_and_are_never_diverted() {
    let cases: [(Call, _, &[&str]); 4] = [
        (|_, ctx| ctx.external_state("totals").map(drop), ErrorKind::MalformedName, &["with /"]),
        (|_, ctx| ctx.joined_state("").map(drop), ErrorKind::MalformedName, &["with /"]),
        (
            |_, ctx| ctx.external_state("/total").map(drop),
            ErrorKind::UndeclaredName,
            &["\"/total\"", "[\"/totals\"]"],
        ),
        (
            |_, ctx| ctx.joined_state("/totals").map(drop),
            ErrorKind::UndeclaredName,
            &["open it with external_state"],
        ),
    ];
    let db = Db::sqlite();
    db.run(TOTALS);
    db.site.add("a.jsonl", &[event("a", 0, 1)]);
    for (call, kind, words) in cases {
        let job = job_with::<Total>(db.table("totals"), call);
        assert_fails(forebay::run(db.site.settings().on_error(OnError::Divert), job), kind, words);
    }
}

#[test]
fn table_that_does_not_fit_is_refused_at_the_start_by_its_column() {
    let cases = [
        ("key TEXT PRIMARY KEY, count INT", "\"sum\""),
        ("key TEXT PRIMARY KEY, count INT, sum TEXT", "\"sum\""),
        ("key INT PRIMARY KEY, count INT, sum INT", "\"key\""),
        ("key TEXT, day INT, count INT, sum INT, PRIMARY KEY (key, day)", "\"day\""),
    ];
    on_each(|db| {
        let run = || forebay::run(db.site.settings(), totals(&db));
        db.run("CREATE TABLE other (n INT)");
        assert_fails(run(), ErrorKind::Output, &["\"totals\"", "does not exist"]);
        for (columns, words) in cases {
            db.run(&format!("DROP TABLE IF EXISTS totals; CREATE TABLE totals ({columns})"));
            assert_fails(run(), ErrorKind::Output, &["\"totals\"", words]);
        }
        assert!(db.site.commits().is_empty());
    });
}

/// Keeps a key's total until 30 ticks after its first event, and then reports and clears it.
#[derive(Clone)]
struct Closing;

impl Handler<String, Event> for Closing {
    type State = ();
    type Output = String;

    fn on_event(&mut self, event: Event, (): &mut (), ctx: &mut Ctx) -> Result<()> {
        let mut row = ctx.external_state("/totals")?;
        let Total { count, sum } = row.get()?.unwrap_or_default();
        if count == 0 {
            ctx.set_timer(at(event.time + 30));
        }
        row.set(&Total { count: count + 1, sum: sum + event.value })
    }

    fn on_timer(&mut self, _: Timer, (): &mut (), ctx: &mut Context<String, String>) -> Result<()> {
        let mut row = ctx.external_state("/totals")?;
        say(ctx, row.column::<i64>("sum")?.unwrap());
        row.clear()
    }
}

#[test]
fn timer_after_a_restart_reads_and_clears_its_keys_row() {
    on_each(|db| {
        db.run(TOTALS);
        let table = db.table("totals");
        let job = move |job: &Job| {
            keyed(timed(job, 5))
                .in_time_order()
                .external_state::<Total>("/totals", table.clone())
                .process("step", Closing)
                .write("results", job.output());
            Ok(())
        };
        db.site.add("a.jsonl", &[event("a", 0, 1), event("a", 2, 2), event("b", 20, 4)]);
        forebay::run(db.site.pausing(), job.clone()).unwrap();
        assert_eq!(db.all("totals"), ["a|2|3"]);
        forebay::run(db.site.settings().workers(1), job).unwrap();
        assert_eq!(db.site.results(), ["a 3", "b 4"]);
        assert!(db.all("totals").is_empty());
    });
}

#[test]
fn rig_stands_in_for_the_table_through_a_crash() {
    let table = Database::new("never-opened.db").unwrap().table("totals");
    let mut rig = Rig::new(job_with::<Total>(table, add)).unwrap();
    rig.put_row("totals", "a", &Total { count: 1, sum: 10 }).unwrap();
    rig.push("events", event("a", 0, 1)).unwrap();
    rig.commit().unwrap();
    rig.push("events", event("a", 0, 2)).unwrap();
    rig.crash().unwrap();
    assert_eq!(rig.row("totals", "a").unwrap(), Some(Total { count: 3, sum: 13 }));
    assert_eq!(rig.row::<Total>("totals", "b").unwrap(), None);
}

#[test]
fn key_goes_on_from_the_table_after_its_row_was_refused() {
    for memory in [1 << 30, 1] {
        on_each(|db| {
            db.run(
                "CREATE TABLE totals (key TEXT PRIMARY KEY, count INT, sum INT CHECK (sum >= 0))",
            );
            let settings = db.site.settings().on_error(OnError::Divert).memory(memory);
            let job = Running::follow(settings, totals(&db));
            for (value, before) in [10, -15, 20].into_iter().zip(0..) {
                db.site.add("a.jsonl", &[event("a", 0, value)]);
                wait_until(|| db.site.results().len() > before);
            }
            job.pause().unwrap();
            assert_eq!(db.all("totals"), ["a|2|30"]);
            assert_eq!(db.site.rows::<serde_json::Value>("out/rejected")[0]["event"]["sum"], -5);
        });
    }
}

#[test]
fn row_that_is_cleared_and_set_in_one_epoch_loses_its_other_columns() {
    on_each(|db| {
        db.run(
            "CREATE TABLE totals (key TEXT PRIMARY KEY, count INT, sum INT, note TEXT DEFAULT 'new');
             INSERT INTO totals VALUES ('a', 10, 100, 'old')",
        );
        db.site.add("a.jsonl", &[event("a", -1, 0), event("a", 0, 7)]);
        forebay::run(db.site.pausing().commit_every(hours(1)), totals(&db)).unwrap();
        assert_eq!(db.all("totals"), ["a|1|7|new"]);
    });
}

#[test]
fn new_row_that_would_have_a_forbidden_null_fails_before_the_commit() {
    let db = Db::sqlite();
    db.run("CREATE TABLE totals (key TEXT PRIMARY KEY, count INT, sum INT NOT NULL DEFAULT 0)");
    db.site.add("a.jsonl", &[event("a", 0, 7)]);
    let half = job_with::<Total>(db.table("totals"), |_, ctx| {
        ctx.external_state("/totals")?.set_column("count", &1)
    });
    assert_fails(forebay::run(db.site.pausing(), half), ErrorKind::Input, &["\"sum\"", "with set"]);
    forebay::run(db.site.pausing(), totals(&db)).unwrap();
    assert_eq!(db.all("totals"), ["a|1|7"]);
}

#[test]
fn key_column_with_several_spellings_of_one_value_is_refused() {
    let Some(db) = Db::postgres() else { return };
    db.run("CREATE TABLE totals (key macaddr PRIMARY KEY, count INT, sum INT)");
    let refused = forebay::run(db.site.pausing(), totals(&db));
    assert_fails(refused, ErrorKind::Output, &["\"key\"", "two keys could share a row"]);
}
