//! A table that is ahead of the state, behind it, or another job's.

use forebay::{ErrorKind, ExistingOutput, Job, Settings, hours};

use crate::database::{Db, on_each};
use crate::harness::{Event, Running, Site, Tripwire, assert_fails, event, wait_until};
use crate::sinks::copy;

fn keys(db: &Db) -> Vec<String> {
    db.rows("SELECT key FROM results")
}

fn adding(site: &Site, key: &str, db: &Db) -> Settings {
    site.add("a.jsonl", &[event(key, 0, 0)]);
    site.pausing().output(&db.url)
}

#[test]
fn commit_is_published_once_whichever_side_of_it_the_job_stopped() {
    let tripping = |at: &'static str| {
        move |job: &Job| {
            let (before, rest) = job.read::<Event>("events", job.input()).fork("fork");
            let (results, after) = rest.fork("again");
            before.write("before", Tripwire(at == "before"));
            results.write("results", job.output());
            after.write("then", Tripwire(at == "after"));
            Ok(())
        }
    };
    for (at, visible) in [("before", 0), ("after", 1)] {
        on_each(|db| {
            let settings = adding(&db.site, "a", &db).commit_every(hours(1));
            let tripped = forebay::run(settings.clone(), tripping(at));
            assert_fails(tripped, ErrorKind::Output, &["tripped"]);
            assert_eq!(keys(&db).len(), visible);
            forebay::run(settings.workers(1), tripping("nowhere")).unwrap();
            assert_eq!(keys(&db), ["a"]);
        });
    }
}

#[test]
fn table_ahead_of_a_restored_state_is_refused_until_the_user_decides() {
    on_each(|db| {
        forebay::run(adding(&db.site, "a", &db).savepoint("first"), copy).unwrap();
        let settings = adding(&db.site, "b", &db);
        forebay::run(settings.clone(), copy).unwrap();
        let back =
            |choice| forebay::run(settings.clone().restore("first").existing_output(choice), copy);
        for choice in [ExistingOutput::Refuse, ExistingOutput::Replace] {
            assert_fails(back(choice), ErrorKind::Output, &["after this state's last commit"]);
        }
        assert_eq!(keys(&db), ["a", "b"]);
        back(ExistingOutput::Append).unwrap();
        assert_eq!(keys(&db), ["a", "b", "b"]);
    });
}

#[test]
fn table_that_has_lost_commits_is_refused() {
    on_each(|db| {
        forebay::run(adding(&db.site, "a", &db), copy).unwrap();
        db.run("CREATE TABLE backup AS SELECT * FROM forebay_markers");
        for key in ["b", "c"] {
            forebay::run(adding(&db.site, key, &db), copy).unwrap();
        }
        db.run(
            "DELETE FROM results WHERE key > 'a'; DELETE FROM forebay_markers;
             INSERT INTO forebay_markers SELECT * FROM backup",
        );
        let refused = forebay::run(adding(&db.site, "d", &db), copy);
        assert_fails(refused, ErrorKind::Output, &["is behind the state"]);
        assert_eq!(keys(&db), ["a"]);
    });
}

#[test]
fn another_jobs_table_is_refused_and_a_takeover_stops_that_job() {
    on_each(|db| {
        forebay::run(adding(&db.site, "a", &db), copy).unwrap();
        let first = Running::follow(adding(&db.site, "b", &db), copy);
        wait_until(|| keys(&db).len() == 2);

        let other = Site::new();
        let second = adding(&other, "x", &db);
        assert_fails(forebay::run(second.clone(), copy), ErrorKind::Output, &["another job"]);
        forebay::run(second.existing_output(ExistingOutput::Replace), copy).unwrap();
        db.site.add("a.jsonl", &[event("c", 0, 0)]);
        wait_until(|| first.has_stopped());
        assert_fails(first.pause(), ErrorKind::Output, &["taken it over"]);
        assert_eq!(keys(&db), ["x"]);
    });
}

#[test]
fn two_steps_cannot_share_a_table() {
    on_each(|db| {
        let table = db.table("results");
        let refused = forebay::run(adding(&db.site, "a", &db), move |job| {
            let (left, right) = job.read::<Event>("events", job.input()).fork("fork");
            left.write("left", table.clone().append());
            right.write("right", table.clone().append());
            Ok(())
        });
        assert_fails(refused, ErrorKind::Usage, &["another step", "union"]);
    });
}
