//! Savepoints, kept commits, and state that is restored, copied or moved.

use std::fs;

use forebay::ExistingOutput::{Append, Replace};
use forebay::{ErrorKind, Result, Settings, Summary, hours, run};

use crate::harness::*;

/// Adds an event for the key `a`, and runs the counting job.
fn one_more(site: &Site, settings: Settings) -> Result<Summary> {
    site.add("a.jsonl", &[event("a", 0, 0)]);
    count(settings)
}

fn count(settings: Settings) -> Result<Summary> {
    run(settings, counting().job(0, |keyed| keyed))
}

/// A mended version, whose lines can be told from the first's.
fn mended(settings: Settings) -> Result<Summary> {
    let script = Script::new(|_, count: &mut Count, ctx| {
        *count.or_default() += 1;
        say(ctx, format_args!("{} mended", count.get().unwrap()));
    });
    run(settings, script.job(0, |keyed| keyed))
}

/// Three runs of one event each. The first is the savepoint `good`.
fn three_runs(settings: fn(Settings) -> Settings) -> Result<Site> {
    let site = Site::new();
    one_more(&site, settings(site.pausing()).savepoint("good"))?;
    one_more(&site, site.pausing().memory(1))?;
    one_more(&site, site.pausing())?;
    Ok(site)
}

const CHOICES: [&str; 3] =
    ["--existing-output replace", "--existing-output append", "another --output"];

#[test]
fn a_restore_is_refused_while_the_output_is_ahead_and_changes_nothing() -> Result<()> {
    let site = three_runs(|settings| settings)?;
    let before = site.files("");
    assert_fails(mended(site.pausing().restore("good")), ErrorKind::Output, &CHOICES);
    assert_fails(mended(site.pausing().restore("god")), ErrorKind::Usage, &["Savepoints: good"]);
    assert!(site.files("") == before);
    Ok(())
}

#[test]
fn a_restore_can_replace_later_output_add_to_it_or_use_another_folder() -> Result<()> {
    let site = three_runs(|settings| settings)?;
    mended(site.pausing().restore("good").existing_output(Replace).workers(3))?;
    assert_eq!(site.results(), ["a 1", "a 2 mended", "a 3 mended"]);
    count(site.pausing().restore("good").existing_output(Append))?;
    one_more(&site, site.pausing())?;
    assert_eq!(site.results(), ["a 1", "a 2", "a 2 mended", "a 3", "a 3 mended", "a 4"]);
    count(site.pausing().restore("good").output(site.path("other")))?;
    assert_eq!(sorted(site.rows::<String>("other/results")), ["a 2", "a 3", "a 4"]);
    Ok(())
}

#[test]
fn a_savepoint_of_spilled_state_outlives_later_commits() -> Result<()> {
    let (events, site) = (random_events(1, 2000, 500, 0), Site::new());
    for (part, name) in events.chunks(500).zip(["first", "later", "later", "later"]) {
        site.add("a.jsonl", part);
        count(site.pausing().memory(16 << 10).savepoint(name))?;
        assert!(site.has_spilled());
    }
    count(site.settings().restore("first").existing_output(Replace))?;
    assert_eq!(site.results(), running_counts(&events));
    Ok(())
}

#[test]
fn commits_are_kept_by_age_and_can_be_gone_back_to() -> Result<()> {
    assert_eq!(three_runs(|settings| settings)?.commits().len(), 1);
    let site = three_runs(|settings| settings.keep_commits(hours(1)))?;
    let (third, time) = (site.commits().pop().unwrap(), site.last_commit()["time"].clone());
    for point in [third.to_string(), time.as_str().unwrap().into()] {
        one_more(&site, site.pausing())?;
        mended(site.pausing().restore(point).existing_output(Replace))?;
        assert_eq!(site.results()[..4], ["a 1", "a 2", "a 3", "a 4 mended"]);
    }
    assert_eq!(site.results()[4..], ["a 5 mended"]);
    count(site.pausing().keep_commits(hours(0)))?;
    assert_eq!(site.commits().len(), 1);
    Ok(())
}

#[test]
fn a_copy_of_the_state_never_disturbs_the_original() -> Result<()> {
    let site = three_runs(|settings| settings)?;
    site.copy("state", "copy");
    let (before, copy) =
        ([site.files("state"), site.files("out")], site.pausing().state(site.path("copy")));
    assert_fails(one_more(&site, copy.clone()), ErrorKind::Output, &["another copy"]);
    mended(copy.output(site.path("other")))?;
    assert_eq!(site.rows::<String>("other/results"), ["a 4 mended"]);
    assert!([site.files("state"), site.files("out")] == before);
    count(site.pausing())?;
    assert_eq!(site.results(), ["a 1", "a 2", "a 3", "a 4"]);
    Ok(())
}

#[test]
fn moved_state_and_moved_output_go_on() -> Result<()> {
    let site = three_runs(|settings| settings)?;
    fs::rename(site.path("state"), site.path("moved"))?;
    fs::rename(site.path("out"), site.path("other"))?;
    one_more(&site, site.pausing().state(site.path("moved")).output(site.path("other")))?;
    assert_eq!(site.rows::<String>("other/results"), ["a 1", "a 2", "a 3", "a 4"]);
    Ok(())
}

#[test]
fn state_put_back_from_a_backup_does_not_double_output_silently() -> Result<()> {
    let site = three_runs(|settings| settings)?;
    site.copy("state", "backup");
    one_more(&site, site.pausing())?;
    fs::remove_dir_all(site.path("state"))?;
    site.copy("backup", "state");
    assert_fails(
        count(site.pausing()),
        ErrorKind::Output,
        &["from after this state's last commit"],
    );
    count(site.pausing().existing_output(Replace))?;
    assert_eq!(site.results(), ["a 1", "a 2", "a 3", "a 4"]);
    Ok(())
}

#[test]
fn fresh_state_does_not_add_to_another_jobs_output_unasked() -> Result<()> {
    let site = three_runs(|settings| settings)?;
    fs::remove_dir_all(site.path("state"))?;
    fs::write(site.path("out/results/notes.txt"), "mine")?;
    assert_fails(mended(site.pausing()), ErrorKind::Output, &CHOICES);
    mended(site.pausing().existing_output(Replace))?;
    assert_eq!(site.results(), ["a 1 mended", "a 2 mended", "a 3 mended"]);
    assert_eq!(site.published("out/results", "txt"), ["mine"]);
    Ok(())
}

#[test]
fn a_damaged_commit_is_named_and_a_savepoint_is_the_way_out() -> Result<()> {
    let site = three_runs(|settings| settings)?;
    let name = format!("commits/{:012}", site.commits()[0]);
    let path = site.path("state").join(&name);
    fs::write(&path, fs::read_to_string(&path)?.replace("\"read\":3", "\"read\":4"))?;
    assert_fails(count(site.pausing()), ErrorKind::State, &[&name, "checksum", "--restore"]);
    count(site.pausing().restore("good").existing_output(Replace))?;
    assert_eq!(site.results(), ["a 1", "a 2", "a 3"]);
    Ok(())
}
