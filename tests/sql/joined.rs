//! Lookups in a table that others keep.

use std::collections::HashMap;
use std::path::Path;

use forebay::sql::{Database, Table};
use forebay::testing::Rig;
use forebay::{Job, Result, hours, millis, minutes};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::database::on_each;
use crate::harness::*;

#[derive(Serialize, Deserialize)]
struct Label {
    label: String,
}

fn labelling(
    table: Table,
    fresh_for: std::time::Duration,
) -> impl Fn(&Job) -> Result<()> + Send + Sync {
    move |job| {
        keyed(job.read("events", job.input()))
            .joined_state::<Label>("/labels", table.clone(), fresh_for)
            .apply("step", |_, (): &mut (), ctx| {
                let found = ctx.joined_state("/labels")?.get::<Label>()?;
                say(ctx, found.map_or("unknown".into(), |row| row.label));
                Ok(())
            })
            .write("results", job.output());
        Ok(())
    }
}

#[test]
fn row_and_the_lack_of_one_are_cached_for_the_stated_time_and_no_longer() {
    let table = Database::new("never-opened.db").unwrap().table("labels");
    let mut rig = Rig::new(labelling(table, minutes(5))).unwrap();
    let ask = |rig: &mut Rig| {
        rig.push_all("events", [event("a", 0, 0), event("b", 0, 0)]).unwrap();
        rig.output::<String>("results").unwrap()
    };
    rig.put_row("labels", "a", &Label { label: "old".into() }).unwrap();
    assert_eq!(ask(&mut rig), ["a old", "b unknown"]);
    for key in ["a", "b"] {
        rig.put_row("labels", key, &Label { label: "new".into() }).unwrap();
    }
    rig.advance_clock(minutes(5)).unwrap();
    assert_eq!(ask(&mut rig), ["a old", "b unknown"]);
    rig.advance_clock(millis(1)).unwrap();
    assert_eq!(ask(&mut rig), ["a new", "b new"]);
}

#[test]
fn cache_keeps_within_the_budget_and_the_database_is_never_written() {
    on_each(|db| {
        db.run("CREATE TABLE labels (key TEXT PRIMARY KEY, label TEXT); INSERT INTO labels VALUES ('a', 'old')");
        let settings = db.site.settings().workers(1).memory(64 << 10).batch_size(500);
        let job = Running::follow(settings, labelling(db.table("labels"), hours(1)));
        let ask = |events: &[Event]| {
            let count = db.site.results().len() + events.len();
            db.site.add("a.jsonl", events);
            wait_until(|| db.site.results().len() == count);
        };
        ask(&[event("a", 0, 0)]);
        db.run("UPDATE labels SET label = 'new'");
        ask(&[event("a", 0, 0)]);
        ask(&random_events(1, 3000, 100_000, 0));
        ask(&[event("a", 0, 0)]);
        job.pause().unwrap();
        assert_eq!(db.site.results()[..3], ["a new", "a old", "a old"]);
        // This fails if the job has made the table.
        db.run("CREATE TABLE forebay_markers (n INT)");
    });
}

fn records(path: &Path) -> Vec<HashMap<String, String>> {
    csv::Reader::from_path(path).unwrap().deserialize().map(Result::unwrap).collect()
}

#[test]
fn flight_planes_gives_each_flight_its_plane() {
    let Some(folder) = std::env::var_os("FOREBAY_FLIGHTS") else {
        return skip("it needs the planes; see docs/testing.md");
    };
    let week = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/data/flights-week.csv");
    let planes = records(&Path::new(&folder).join("planes.csv"));
    let planes = HashMap::<_, _>::from_iter(planes.iter().map(|plane| (&plane["tailnum"], plane)));
    let expected = sorted(records(&week).iter().map(|flight| {
        let plane = planes.get(&flight["tailnum"]);
        let plane = plane.map(|plane| (plane["model"].clone(), plane["seats"].parse().unwrap()));
        (flight["flight"].parse::<u64>().unwrap(), plane)
    }));
    assert!(expected.iter().filter(|(_, plane)| plane.is_some()).count() > 5000);
    on_each(|db| {
        let rows = planes.values().map(|plane| {
            let [tailnum, maker, model, seats] =
                ["tailnum", "manufacturer", "model", "seats"].map(|name| &plane[name]);
            format!("('{tailnum}', '{maker}', '{model}', {seats})")
        });
        db.run(&format!(
            "CREATE TABLE planes (tailnum TEXT, manufacturer TEXT, model TEXT, seats INT);
             CREATE INDEX by_tailnum ON planes (tailnum); INSERT INTO planes VALUES {}",
            Vec::from_iter(rows).join(", ")
        ));
        succeed(
            db.site
                .example("flight_planes")
                .arg("--input")
                .arg(&week)
                .args(["--database", &db.url]),
        );
        let found = db.site.rows::<Value>("out/results").into_iter().map(|row| {
            let plane = row["model"].as_str().map(String::from).zip(row["seats"].as_u64());
            (row["flight"].as_u64().unwrap(), plane)
        });
        assert!(sorted(found) == expected);
    });
}

#[test]
fn slow_server_does_not_shrink_the_batches() {
    let Some(db) = crate::database::Db::postgres() else { return };
    db.run(
        "CREATE SEQUENCE reads; CREATE VIEW labels AS
         SELECT nextval('reads')::text AS key, pg_sleep(0.11)::text AS label",
    );
    db.site.add("a.jsonl", &random_events(1, 500, 100_000, 0));
    let view = db.table("labels").key(["key"]);
    forebay::run(db.site.settings().workers(1), labelling(view, hours(1))).unwrap();
    assert_eq!(db.site.results().len(), 500);
    assert_eq!(db.rows("SELECT last_value < 50 FROM reads"), ["t"]);
}
