//! Files that grow, rotate, change and vanish under a job.

use std::fs;

use forebay::{ErrorKind, Job, Result, run};

use crate::harness::*;

fn lines(job: &Job) -> Result<()> {
    job.read::<String>("lines", job.input()).write("results", job.output());
    Ok(())
}

#[test]
fn a_followed_file_that_ends_in_half_a_line_or_character_waits_for_the_rest() -> Result<()> {
    let site = Site::new();
    site.append("a.log", b"one\ntw");
    let job = Running::follow(site.settings(), lines);
    job.wait_for_records(1);
    site.append("a.log", b"o\ncaf\xc3");
    job.wait_for_records(2);
    job.pause()?;
    assert_eq!(site.results(), ["one", "two"]);
    site.append("a.log", b"\xa9\n");
    run(site.pausing(), lines)?;
    assert_eq!(site.results(), ["café", "one", "two"]);
    Ok(())
}

#[test]
fn a_followed_file_that_is_rotated_or_truncated_loses_and_repeats_no_line() -> Result<()> {
    let site = Site::new();
    let log = |suffix: &str| site.path(format!("in/app.log{suffix}"));
    site.append("app.log", "1\n");
    let job = Running::follow(site.settings(), lines);
    job.wait_for_records(1);

    site.append("app.log", "2\n");
    fs::rename(log(""), log(".1"))?;
    site.append("app.log", "3\n");
    job.wait_for_records(3);

    site.append("app.log", "4\n");
    fs::rename(log(".1"), log(".2"))?;
    fs::copy(log(""), log(".1"))?;
    fs::write(log(""), "5\n")?;
    job.wait_for_records(5);
    wait_until(|| job.control.waiting_for().is_some_and(|reason| reason.contains("more input")));
    job.pause()?;

    site.append("app.log", "6\n");
    fs::rename(log(""), log(".0"))?;
    site.append("app.log", "7\n");
    run(site.pausing(), lines)?;
    assert_eq!(site.results(), ["1", "2", "3", "4", "5", "6", "7"]);
    Ok(())
}

#[test]
fn a_file_that_changed_beneath_its_position_stops_the_job() -> Result<()> {
    let site = Site::new();
    site.append("a.log", "one\ntwo\n");
    run(site.pausing(), lines)?;
    for changed in ["one\nTWO\nthree\n", "one\n"] {
        fs::write(site.path("in/a.log"), changed)?;
        assert_fails(run(site.pausing(), lines), ErrorKind::Input, &["a.log"]);
        assert_eq!(site.results(), ["one", "two"]);
    }
    Ok(())
}

#[test]
fn stored_positions_stay_bounded_as_files_come_and_go() -> Result<()> {
    let (site, mut sizes) = (Site::new(), Vec::new());
    for night in 0..5 {
        fs::remove_dir_all(site.path("in")).and_then(|()| fs::create_dir(site.path("in")))?;
        for n in 1000 + 150 * night..1000 + 150 * (night + 1) {
            site.add(&format!("{n}.jsonl"), &[event("a", n, 0)]);
        }
        run(site.pausing(), counting().job(0, |keyed| keyed))?;
        sizes.push(site.last_commit()["steps"].to_string().len());
    }
    assert_eq!(site.results().len(), 750);
    assert!(sizes[4] < sizes[2] * 21 / 20, "{sizes:?}");
    Ok(())
}

#[test]
fn a_job_never_reads_its_own_folders() -> Result<()> {
    let site = Site::new();
    site.append("a.log", "one\n");
    for _ in 0..2 {
        run(site.pausing().output(site.path("in/out")).state(site.path("in/state")), lines)?;
    }
    assert_eq!(site.rows::<String>("in/out/results"), ["one"]);
    let same = run(site.pausing().output(site.path("in")), lines);
    assert_fails(same, ErrorKind::Usage, &["--output", "input folder"]);
    Ok(())
}
