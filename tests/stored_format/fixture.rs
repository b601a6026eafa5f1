//! A fixture is a job's input, state and output, as a release left them midway.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use forebay::host::stored;
use forebay::{Result, StoredState};
use serde_json::Value as Json;

use crate::harness::Site;

/// A copy of this fixture from each format that has it.
///
/// Under `scripts/write-fixtures`, `write` first makes the present format's if it is missing.
pub fn copies(name: &str, write: impl FnOnce(&Site) -> Result<()>) -> Result<Vec<Site>> {
    let place = env::var_os("FOREBAY_WRITE_FIXTURES").map(|format| Path::new(&format).join(name));
    if let Some(place) = place.filter(|place| !place.exists()) {
        // A commit records its folder, so this is a path that says nothing about the machine.
        let prefix = format!("forebay-fixture-{name}");
        let folder = tempfile::Builder::new().prefix(&prefix).rand_bytes(0).tempdir_in("/tmp")?;
        let site = Site::within(folder);
        write(&site)?;
        fs::remove_file(site.path("state/lock"))?;
        site.copy("", place);
    }
    let mut sites = Vec::new();
    for format in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures"))? {
        let (fixture, site) = (format?.path().join(name), Site::new());
        if fixture.is_dir() {
            site.copy(fixture, "");
            assert_eq!(stored::verify(&site.path("state"))?.damage, [""; 0]);
            assert!(!exported(&site)?.is_empty());
            sites.push(site);
        }
    }
    assert!(!sites.is_empty(), "there is no fixture {name:?}. Run scripts/write-fixtures");
    Ok(sites)
}

pub fn exported(site: &Site) -> Result<Vec<Json>> {
    let mut rows = Vec::new();
    stored::export_json(&StoredState::open(site.path("state"))?, &mut |line| {
        rows.push(serde_json::from_str(line)?);
        Ok(())
    })?;
    Ok(rows)
}

/// What is empty in a fixture is not tested by it. So each step that can store something must, and
/// each name of a state must have rows in some step.
pub fn assert_full(site: &Site) -> Result<()> {
    let (rows, commit) = (exported(site)?, site.last_commit());
    let all = |field| BTreeSet::from_iter(rows.iter().filter_map(|row| row[field].as_str()));
    let (steps, states) = (all("step"), all("state"));
    for (step, entry) in commit["catalog"]["steps"].as_object().unwrap() {
        for state in entry["states"].as_object().unwrap().keys() {
            assert!(steps.contains(step.as_str()), "{step} stores nothing");
            let is_used = state.starts_with('$') || states.contains(state.as_str());
            assert!(is_used, "no step stores anything in {state}, which {step} has");
        }
    }
    Ok(())
}
