//! What append and upsert sinks leave in a table.

use forebay::sql::{Table, TableSink};
use forebay::window::{Revision, Windows};
use forebay::{ErrorKind, Iter, Job, OnError, Result, Value, Watermark, aggregate, hours, ticks};

use crate::database::{Db, on_each};
use crate::harness::{Event, assert_fails, at, event, keyed, random_events};

pub fn copy(job: &Job) -> Result<()> {
    job.read::<Event>("events", job.input()).write("results", job.output());
    Ok(())
}

/// Writes the events in one epoch.
fn write(db: &Db, events: &[Event], sink: fn(Table) -> TableSink<Event>) -> Result<()> {
    db.site.add("a.jsonl", events);
    let table = db.table("results");
    let job = move |job: &Job| {
        job.read::<Event>("events", job.input()).write("results", sink(table.clone()));
        Ok(())
    };
    forebay::run(db.site.pausing().commit_every(hours(1)), job).map(drop)
}

#[test]
fn append_creates_its_table_and_keeps_equal_rows() {
    on_each(|db| {
        write(&db, &[event("a", 1, 5), event("a", 1, 5)], Table::append).unwrap();
        write(&db, &[event("b", 2, -6)], Table::append).unwrap();
        assert_eq!(db.rows("SELECT key, time, value FROM results"), ["a|1|5", "a|1|5", "b|2|-6"]);
    });
}

#[test]
fn last_write_to_a_key_wins_within_an_epoch_and_across_them() {
    on_each(|db| {
        let events = random_events(1, 30_000, 50, 0);
        let upsert = |table: Table| table.key(["key"]).upsert();
        events.chunks(20_000).for_each(|some| write(&db, some, upsert).unwrap());
        let last = std::collections::BTreeMap::from_iter(events.iter().map(|e| (&e.key, e.value)));
        let expected = last.iter().map(|(key, value)| format!("{key}|{value}"));
        assert_eq!(db.rows("SELECT key, value FROM results"), crate::harness::sorted(expected));
    });
}

#[test]
fn table_of_key_columns_alone_takes_repeats() {
    on_each(|db| {
        db.run(
            "CREATE TABLE results (key TEXT, time INT, value INT, PRIMARY KEY (key, time, value))",
        );
        for _ in 0..2 {
            let events = [event("a", 1, 1), event("a", 1, 1), event("a", 1, 2)];
            write(&db, &events, Table::upsert).unwrap();
        }
        assert_eq!(db.all("results"), ["a|1|1", "a|1|2"]);
    });
}

#[test]
fn upsert_deletes_and_leaves_other_columns_alone() {
    on_each(|db| {
        db.run(
            "CREATE TABLE results (key TEXT PRIMARY KEY, time INT, value INT, note TEXT DEFAULT 'new');
             INSERT INTO results VALUES ('a', 0, 0, 'kept'), ('b', 0, 0, 'goes')",
        );
        let events = [("a", 1), ("b", -1), ("c", 1), ("c", -1), ("d", -1), ("d", 4)];
        let events = events.map(|(key, value)| event(key, 9, value));
        write(&db, &events, |table| table.upsert().delete_if(|event: &Event| event.value < 0))
            .unwrap();
        assert_eq!(db.all("results"), ["a|9|1|kept", "d|9|4|new"]);
    });
}

#[test]
fn window_corrections_leave_the_merged_session_alone_in_the_table() {
    on_each(|db| {
        db.site.add("a.jsonl", &[0, 15, 40, 8, 90].map(|time| event("a", time, 0)));
        let table = db.table("sessions").key(["key", "start", "end"]);
        forebay::run(db.site.settings(), move |job| {
            let time_of = |event: &Event| at(event.time);
            let events = job.read("events", job.input());
            let sink = table.clone().upsert();
            keyed(events.event_time(time_of, Watermark::delay(ticks(0)).keep_late()))
                .window(Windows::sessions(ticks(10))?)
                .allow_lateness(ticks(50), time_of)
                .aggregate("counts", aggregate::count())
                .write("results", sink.delete_if(|row: &Revision<_, u64>| row.value.is_none()));
            Ok(())
        })
        .unwrap();
        assert_eq!(db.rows("SELECT value FROM sessions"), ["1", "1", "3"]);
    });
}

#[test]
fn names_and_values_stay_text() {
    on_each(|db| {
        let (name, column) = ("x\"; DROP TABLE safe; --", "a'b\" $1 ?, c.d");
        let text = "'); DROP TABLE safe; -- \\ \"{NULL}\" $2 é";
        db.run(r#"CREATE TABLE safe (n INT); CREATE TABLE "x""; DROP TABLE safe; --" ("a'b"" $1 ?, c.d" TEXT PRIMARY KEY)"#);
        let table = db.table(name);
        forebay::run(db.site.settings(), move |job| {
            let rows = [text, "NULL", ""].map(|text| {
                Value::Map(vec![(Value::Text(column.into()), Value::Text(text.into()))])
            });
            job.read("rows", Iter::new(rows)).write("results", table.clone().upsert());
            Ok(())
        })
        .unwrap();
        assert_eq!(db.all(r#""x""; DROP TABLE safe; --""#), ["", text, "NULL"]);
        assert!(db.all("safe").is_empty());
    });
}

#[test]
fn row_that_a_constraint_refuses_follows_on_error() {
    on_each(|db| {
        db.run("CREATE TABLE results (key TEXT UNIQUE, time INT, value INT CHECK (value >= 0))");
        db.site.add("a.jsonl", &[event("a", 1, 1), event("b", 2, -1), event("c", 3, 1)]);
        let settings = db.site.pausing().output(&db.url).aside(db.site.path("out"));
        let settings = settings.commit_every(hours(1));
        let stopped = forebay::run(settings.clone(), copy);
        assert_fails(stopped, ErrorKind::Output, &["\"key\":\"b\"", "--on-error divert"]);
        assert!(db.all("results").is_empty());

        db.site.add("a.jsonl", &[event("a", 4, 1), event("d", 5, 1)]);
        forebay::run(settings.on_error(OnError::Divert), copy).unwrap();
        assert_eq!(db.all("results"), ["a|1|1", "c|3|1", "d|5|1"]);
        let rejected = db.site.rows::<serde_json::Value>("out/rejected");
        assert_eq!(Vec::from_iter(rejected.iter().map(|row| &row["event"]["time"])), [2, 4]);
    });
}

#[test]
fn table_that_does_not_fit_is_refused_at_the_start_by_its_column() {
    let cases = [
        ("key TEXT PRIMARY KEY, time INT", "\"value\""),
        ("key TEXT PRIMARY KEY, time INT, value REAL", "\"value\""),
        ("key TEXT PRIMARY KEY, time INT, value INT, owner TEXT NOT NULL", "\"owner\""),
        ("id TEXT PRIMARY KEY, key TEXT, time INT, value INT", "\"id\""),
        ("key TEXT, time INT, value INT", "no primary key"),
    ];
    on_each(|db| {
        for (columns, words) in cases {
            db.run(&format!("DROP TABLE IF EXISTS results; CREATE TABLE results ({columns})"));
            assert_fails(write(&db, &[], Table::upsert), ErrorKind::Output, &["results", words]);
            assert!(db.site.commits().is_empty());
        }
    });
}

#[test]
fn url_chooses_the_table_the_mode_and_the_key() {
    on_each(|db| {
        db.site.add("a.jsonl", &[event("a", 1, 1), event("a", 2, 2)]);
        let run = |query: &str| {
            db.site.reset();
            forebay::run(db.site.settings().output(format!("{}?{query}", db.url)), copy)
        };
        run("table=my%20log").unwrap();
        run("table=latest&key=key").unwrap();
        assert_eq!(db.all("\"my log\""), ["a|1|1", "a|2|2"]);
        assert_eq!(db.all("latest"), ["a|2|2"]);
        assert_fails(run("mode=merge"), ErrorKind::Usage, &["append or upsert"]);
        assert_fails(run("tabel=x"), ErrorKind::Usage, &["tabel"]);
    });
}

#[test]
fn password_reaches_no_message_and_no_state_file() {
    let Some(db) = Db::postgres() else { return };
    let with = |password: &str| db.url.replace('@', &format!(":{password}@"));
    let run = |url: String| forebay::run(db.site.pausing().output(url), copy);
    let wrong = [
        with("hunter2") + "_absent",
        with("hunter2") + "?sslmode=maybe",
        with("hunter2") + "?sslmode=require",
        with("hun@ter2"),
        with("hun/ter2"),
        format!("\"{}\"", with("hunter2")),
        with("hunter2").replace("//", "/"),
    ];
    for url in wrong {
        let as_database = forebay::sql::Database::new(&url);
        assert!(!format!("{as_database:?}").contains("ter2"));
        let error = run(url).unwrap_err();
        assert!(!format!("{error} {error:?}").contains("ter2"), "{error}");
    }
    db.site.add("a.jsonl", &[event("a", 1, 1)]);
    run(with("hunter2")).unwrap();
    assert_eq!(db.all("results"), ["a|1|1"]);
    let stored = db.site.files("state").into_values();
    assert!(stored.into_iter().all(|bytes| !String::from_utf8_lossy(&bytes).contains("ter2")));
}

#[test]
fn row_written_after_its_deletion_starts_afresh_within_an_epoch_too() {
    on_each(|db| {
        db.run(
            "CREATE TABLE results (key TEXT PRIMARY KEY, time INT, value INT, note TEXT DEFAULT 'new');
             INSERT INTO results VALUES ('a', 0, 0, 'old')",
        );
        let events = [-1, 1, 2].map(|value| event("a", 9, value));
        write(&db, &events, |table| table.upsert().delete_if(|event: &Event| event.value < 0))
            .unwrap();
        assert_eq!(db.all("results"), ["a|9|2|new"]);
    });
}

#[test]
fn unique_value_can_move_between_keys_of_any_workers() {
    on_each(|db| {
        db.run("CREATE TABLE results (key TEXT PRIMARY KEY, time INT, value INT UNIQUE)");
        for shift in [0, 1] {
            // Each key takes the value that the one before it in the input has given up.
            let events = Vec::from_iter((0..20).rev().map(|n| event(&n.to_string(), 0, n + shift)));
            write(&db, &events, Table::upsert).unwrap();
        }
        assert_eq!(db.rows("SELECT min(value), max(value), count(*) FROM results"), ["1|20|20"]);
    });
}

#[test]
fn field_with_an_alias_fits_a_column_of_either_name() {
    #[derive(Clone, serde::Serialize, serde::Deserialize)]
    struct Visit {
        #[serde(alias = "account")]
        user: String,
    }
    let db = Db::sqlite();
    let run = |name: &str| {
        let table = db.table(name);
        forebay::run(forebay::Settings::new(), move |job| {
            let visits = Iter::new([Visit { user: "ann".into() }]);
            job.read("visits", visits).write("results", table.clone().append());
            Ok(())
        })
    };
    assert_fails(run("absent"), ErrorKind::Output, &["\"account\"", "Create it"]);
    for name in ["account", "user"] {
        db.run(&format!("CREATE TABLE {name} ({name} TEXT)"));
        run(name).unwrap();
        assert_eq!(db.all(name), ["ann"]);
    }
}

#[test]
fn row_that_is_taken_at_the_second_try_is_no_longer_set_aside() {
    let Some(db) = Db::postgres() else { return };
    // The first transaction is refused one row, and then fails as it commits.
    db.run(
        "CREATE TABLE results (key TEXT, time INT, value INT CONSTRAINT small CHECK (value < 5));
         CREATE FUNCTION halt() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
           SET CONSTRAINTS late DEFERRED; INSERT INTO children VALUES (1); RETURN NULL; END';
         CREATE TABLE parents (id INT PRIMARY KEY);
         CREATE TABLE children (id INT CONSTRAINT late REFERENCES parents DEFERRABLE);
         CREATE TRIGGER halt AFTER INSERT ON results EXECUTE FUNCTION halt()",
    );
    db.site.add("a.jsonl", &[event("a", 0, 1), event("b", 0, 9)]);
    let settings = db.site.pausing().output(&db.url).aside(db.site.path("out"));
    let settings = settings.on_error(OnError::Divert).commit_every(hours(1));
    assert_fails(forebay::run(settings.clone(), copy), ErrorKind::Output, &["late"]);
    assert_eq!(db.site.rows::<serde_json::Value>("out/rejected").len(), 1);

    db.run("DROP TRIGGER halt ON results; ALTER TABLE results DROP CONSTRAINT small");
    forebay::run(settings, copy).unwrap();
    assert_eq!(db.all("results"), ["a|0|1", "b|0|9"]);
    assert!(db.site.published("out/rejected", "jsonl").is_empty());
}

#[test]
fn epoch_with_more_refusals_than_are_looked_at_is_never_committed_in_part() {
    let db = Db::sqlite();
    db.run("CREATE TABLE results (key TEXT, time INT PRIMARY KEY, value INT REFERENCES results)");
    // All rows refer to one that comes late, so the first 16,000 are refused at their first try.
    db.site.add("a.jsonl", &Vec::from_iter((0..17_000).map(|time| event("a", time, 16_000))));
    let settings = db.site.pausing().workers(1).commit_every(hours(1));
    let settings = settings.output(format!("{}?mode=append", db.url));
    assert_fails(forebay::run(settings.clone(), copy), ErrorKind::Output, &["FOREIGN KEY"]);
    assert!(db.all("results").is_empty());
    forebay::run(settings.on_error(OnError::Divert), copy).unwrap();
    assert_eq!(db.rows("SELECT count(*) FROM results"), ["17000"]);
}
