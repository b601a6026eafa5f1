//! What a commit says of its past: rejected records, edits, migrations, a finish and a restore.

use std::fs;

use forebay::host::{for_each_rejection, stored};
use forebay::{AtEnd, ExistingOutput, FileSink, Job, OnError, Result, Settings, days, run};

use crate::fixture::copies;
use crate::harness::*;

/// Sums each key's values. Until it is mended, it fails on those below zero.
fn summing(site: &Site, is_mended: bool) -> impl Fn(&Job) -> Result<()> + Send + Sync + use<> {
    let results = site.path("out/results");
    move |job| {
        keyed(timed(job, 0))
            .apply("step", move |event, sum: &mut Count, ctx| {
                if event.value < 0 && !is_mended {
                    return Err(forebay::Error::new("it is negative"));
                }
                *sum.or_default() += event.value;
                say(ctx, sum.get().unwrap());
                Ok(())
            })
            .write("results", FileSink::json_lines(&results));
        Ok(())
    }
}

/// With no `--output`, rejected records are in the state folder.
fn diverting(site: &Site) -> Settings {
    let settings = Settings::new().input(site.path("in")).state(site.path("state")).workers(2);
    settings.at_end(AtEnd::Pause).on_error(OnError::Divert)
}

/// What `forebay rejected export` prints, with the unreadable record mended.
fn waiting(site: &Site) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for_each_rejection(&site.path("state"), None, &mut |rejection| {
        lines.extend(rejection.to_feed_line()?.map(|line| line.replace("seven", "7") + "\n"));
        Ok(())
    })?;
    Ok(lines)
}

#[test]
fn an_edit_holds_and_each_rejected_record_is_fed_once() -> Result<()> {
    let write = |site: &Site| {
        site.add("a.jsonl", &[event("a", 0, 1), event("a", 0, -10), event("b", 0, -200)]);
        site.append("a.jsonl", "{\"key\":\"c\",\"time\":0,\"value\":seven}\n");
        run(diverting(site), summing(site, false))?;
        let lines = waiting(site)?;
        fs::write(site.path("feed.jsonl"), lines.iter().find(|it| it.contains("-200")).unwrap())?;
        run(diverting(site).feed(site.path("feed.jsonl")), summing(site, true))?;
        fs::write(site.path("feed.jsonl"), lines.concat())?;
        stored::set(&site.path("state"), "step", "a", None, "5000").map(drop)
    };
    // A user may have kept the export of the earlier release, or may make a new one.
    for exports_anew in [false, true] {
        for site in copies("repairs", write)? {
            let lines = waiting(&site)?;
            assert_eq!(lines.len(), 2);
            if exports_anew {
                fs::write(site.path("feed.jsonl"), lines.concat())?;
            }
            site.add("a.jsonl", &[event("b", 0, 3)]);
            run(diverting(&site).feed(site.path("feed.jsonl")), summing(&site, true))?;
            assert_eq!(site.results(), ["a 1", "a 4990", "b -197", "b -200", "c 7"]);
            assert_eq!(waiting(&site)?, [""; 0]);
        }
    }
    Ok(())
}

fn migrated(job: &Job) -> Result<()> {
    job.migrate("step", "state", "tenfold", |count: i64| Ok(count * 10));
    counting().job(0, |keyed| keyed)(job)
}

fn finish_after_a_migration(site: &Site) -> Result<()> {
    site.add("a.jsonl", &[event("a", 0, 0)]);
    run(site.pausing().keep_commits(days(36_500)), counting().job(0, |keyed| keyed))?;
    site.add("a.jsonl", &[event("a", 1, 0)]);
    run(site.settings(), migrated).map(drop)
}

#[test]
fn a_finished_job_adds_nothing_and_goes_back_without_repeating_its_migration() -> Result<()> {
    for site in copies("finished", finish_after_a_migration)? {
        let kept = site.commits();
        run(site.settings(), migrated)?;
        assert_eq!(site.results(), ["a 1", "a 11"]);

        site.add("a.jsonl", &[event("a", 2, 0)]);
        let back = site.settings().restore("before-finish");
        run(back.existing_output(ExistingOutput::Replace), migrated)?;
        assert_eq!(site.results(), ["a 1", "a 11", "a 12"]);
        assert!(kept.len() > 2 && site.commits().starts_with(&kept));
    }
    Ok(())
}

#[test]
fn a_restore_that_no_job_has_seen_still_asks_about_later_output() -> Result<()> {
    let job = counting().job(0, |keyed| keyed);
    let sites = copies("restored", |site| {
        site.add("a.jsonl", &[event("a", 0, 0)]);
        run(site.pausing().savepoint("early"), job)?;
        site.add("a.jsonl", &[event("a", 1, 0)]);
        run(site.pausing(), job)?;
        stored::restore_savepoint(&site.path("state"), "early").map(drop)
    })?;
    for site in sites {
        assert_fails(run(site.settings(), job), forebay::ErrorKind::Output, &["--existing-output"]);
        run(site.settings().existing_output(ExistingOutput::Replace), job)?;
        assert_eq!(site.results(), ["a 1", "a 2"]);
    }
    Ok(())
}
