//! Jobs as processes that are killed, and a server that goes away.

use std::collections::BTreeMap;

use crate::database::{Db, on_each};
use crate::harness::*;
use crate::sinks::copy;

/// Writes the examples' input, and gives each user's count and sum after each event.
fn purchases(site: &Site) -> Vec<(u32, u64, i64)> {
    let (mut random, mut totals) = (fastrand::Rng::with_seed(1), BTreeMap::new());
    let (mut lines, mut running) = (String::new(), Vec::new());
    for id in 0..8000 {
        let (user, amount) = (random.u32(..500), random.i64(-50..1000));
        lines +=
            &format!("{{\"id\":{id},\"time\":{id},\"user\":\"{user}\",\"amount\":{amount}}}\n");
        let (count, sum) = totals.entry(user).or_insert((0, 0));
        (*count, *sum) = (*count + 1, *sum + amount);
        running.push((user, *count, *sum));
    }
    site.append("a.jsonl", lines);
    running
}

fn shown(rows: impl IntoIterator<Item = (u32, u64, i64)>) -> Vec<String> {
    sorted(rows.into_iter().map(|(user, count, sum)| format!("{user}|{count}|{sum}")))
}

fn kill_often(db: &Db, example: &str, flags: &[&str]) {
    run_under_kills(&db.site, 6, |life| {
        if life == 0 {
            db.run(
                "DROP TABLE IF EXISTS totals; DROP TABLE IF EXISTS results;
                 CREATE TABLE totals (\"user\" TEXT PRIMARY KEY, count BIGINT, sum BIGINT)",
            );
        }
        let mut job = db.site.example(example);
        job.args(flags).args(["--commit-every", "20ms", "--workers", &(1 + life % 3).to_string()]);
        job
    });
}

#[test]
fn counters_in_the_table_are_exact_after_kills_and_rescaling() {
    on_each(|db| {
        let last = BTreeMap::from_iter(purchases(&db.site).into_iter().map(|row| (row.0, row)));
        kill_often(&db, "totals_external", &["--database", &db.url]);
        assert!(db.all("totals") == shown(last.into_values()));
    });
}

#[test]
fn appended_rows_appear_once_after_kills_and_rescaling() {
    on_each(|db| {
        let running = purchases(&db.site);
        kill_often(&db, "totals", &["--every-event", "--output", &db.url]);
        assert!(db.all("results") == shown(running));
    });
}

#[test]
fn job_waits_for_its_server_says_so_and_goes_on() {
    let Some(server) = OwnService::start("postgres") else { return };
    let db = Db::on_server(&server.address);
    db.site.add("a.jsonl", &[event("a", 0, 0)]);
    forebay::run(db.site.pausing().output(&db.url), copy).unwrap();

    let job = Running::follow(db.site.settings().output(&db.url), copy);
    let notices = Notices::of(&job.control);
    db.site.add("a.jsonl", &[event("b", 0, 0)]);
    wait_until(|| db.all("results").len() == 2);
    server.run("kill");
    db.site.add("a.jsonl", &[event("c", 0, 0)]);
    notices.wait_for("Waiting for it to pass");
    server.run("start");
    notices.wait_for("working again");
    job.pause().unwrap();
    assert_eq!(db.rows("SELECT key FROM results"), ["a", "b", "c"]);
}
