//! Output that was committed and not yet published, and the markers of its destinations.

#[path = "../formats/receiver.rs"]
#[allow(dead_code, reason = "this test uses a part of it")]
mod receiver;

use std::fs;

use forebay::sql::Database;
use forebay::{Context, ErrorKind, FileSink, HttpSink, Job, Result, hours, run};
use receiver::Receiver;
use serde::{Deserialize, Serialize};

use crate::fixture::copies;
use crate::harness::*;

#[derive(Default, Serialize, Deserialize)]
struct Total {
    total: i64,
}

/// Sinks publish in this order, so a trip leaves the posts made and all else waiting.
fn job(site: &Site, url: &str, trips: bool) -> impl Fn(&Job) -> Result<()> + Send + Sync + use<> {
    let (folder, url) = (site.path(""), url.to_owned());
    move |job| {
        let database = Database::new(&folder.join("tables.db").display().to_string())?;
        let (posts, rest) = timed(job, 0).fork("1");
        let (wire, rest) = rest.fork("2");
        let (lines, rest) = rest.fork("3");
        let (table, rest) = rest.fork("4");
        let (log, rest) = rest.fork("5");
        let (latest, totals) = rest.fork("6");
        posts.write("a-posts", HttpSink::new(&url));
        wire.write("b-wire", Tripwire(trips));
        lines.write("lines", job.output());
        table.write("table", FileSink::csv(folder.join("out/table")));
        log.write("log", database.table("log").append());
        let upsert = database.table("latest").key(["key"]).upsert();
        latest.write("latest", upsert.delete_if(|event: &Event| event.value < 0));
        let _ = keyed(totals).external_state::<Total>("/totals", database.table("totals")).apply(
            "totals",
            |event, (): &mut (), ctx: &mut Context<_, ()>| {
                let mut row = ctx.external_state("/totals")?;
                let Total { total } = row.get()?.unwrap_or_default();
                row.set(&Total { total: total + event.value })
            },
        );
        Ok(())
    }
}

fn query(site: &Site, select: &str) -> Vec<String> {
    let database = rusqlite::Connection::open(site.path("tables.db")).unwrap();
    let mut statement = database.prepare(select).unwrap();
    sorted(statement.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap))
}

/// Each request's value and idempotency key, sorted.
fn posts(receiver: &Receiver) -> Vec<(i64, String)> {
    let requests = receiver.requests();
    sorted(requests.iter().map(|it| (it.body["value"].as_i64().unwrap(), it.key().into())))
}

#[test]
fn committed_output_is_published_once_and_posts_keep_their_keys() -> Result<()> {
    let published = [event("a", 0, 1), event("b", 1, 2)];
    let (pending, later) = ([event("a", 2, 4), event("b", 3, -8)], [event("a", 4, 16)]);
    let sites = copies("output", |site| {
        let receiver = Receiver::start(|_, _| "200".into());
        let tables =
            "PRAGMA page_size = 512; CREATE TABLE totals (key TEXT PRIMARY KEY, total BIGINT)";
        rusqlite::Connection::open(site.path("tables.db"))?.execute_batch(tables)?;
        site.add("a.jsonl", &published);
        run(site.pausing(), job(site, &receiver.url, false))?;

        let receiver = Receiver::start(|_, _| "200".into());
        site.add("a.jsonl", &pending);
        let tripped = run(site.pausing().commit_every(hours(1)), job(site, &receiver.url, true));
        assert_fails(tripped, ErrorKind::Output, &["tripped"]);
        Ok(fs::write(site.path("posts.json"), serde_json::to_vec(&posts(&receiver))?)?)
    })?;
    for site in sites {
        let (log, totals) = ("SELECT key || value FROM log", "SELECT key || total FROM totals");
        assert_eq!(site.rows::<Event>("out/lines").len(), 2);
        assert_eq!([query(&site, log), query(&site, totals)], [["a1", "b2"]; 2]);

        let receiver = Receiver::start(|_, _| "200".into());
        site.add("a.jsonl", &later);
        run(site.settings().workers(3), job(&site, &receiver.url, false))?;

        let all = sorted([&published[..], &pending, &later].concat());
        assert_eq!(sorted(site.rows::<Event>("out/lines")), all);
        let table = site.published("out/table", "csv").concat();
        let rows = table.lines().filter(|line| *line != "key,time,value");
        assert_eq!(sorted(rows), ["a,0,1", "a,2,4", "a,4,16", "b,1,2", "b,3,-8"]);
        assert_eq!(query(&site, log), ["a1", "a16", "a4", "b-8", "b2"]);
        assert_eq!(query(&site, "SELECT key || value FROM latest"), ["a16"]);
        assert_eq!(query(&site, totals), ["a21", "b-6"]);
        let before: Vec<(i64, String)> =
            serde_json::from_slice(&fs::read(site.path("posts.json"))?)?;
        let posts = posts(&receiver);
        assert_eq!(Vec::from_iter(posts.iter().map(|post| post.0)), [-8, 4, 16]);
        assert_eq!(posts[..2], before);
    }
    Ok(())
}
