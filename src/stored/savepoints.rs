//! Savepoints, without the job.

use std::path::Path;

use forebay_value::Time;
use serde::Serialize;

use super::edit::{Edit, Edited, is_same_point};
use super::view::{View, exists, latest_epoch, no_state, objects_at};
use crate::commit::manifest::{Manifest, SAVEPOINTS, commit_name};
use crate::commit::recovery::{find, list_epochs};
use crate::{Error, Result, Settings};

/// A savepoint. One that cannot be read has only its name and its `damage`.
#[derive(Serialize)]
#[allow(missing_docs, reason = "each is its commit's")]
pub struct Savepoint {
    pub name: String,
    pub epoch: Option<u64>,
    pub time: Option<Time>,
    pub damage: Option<String>,
}

/// The savepoints, oldest first.
pub fn list_savepoints(place: &Path) -> Result<Vec<Savepoint>> {
    let (objects, mut all) = (objects_at(place)?, Vec::new());
    latest_epoch(&objects)?.ok_or_else(|| no_state(place))?;
    for file in objects.list(SAVEPOINTS).map_err(Error::state)? {
        let name = file.rsplit('/').next().unwrap_or_default().to_owned();
        all.push(match Manifest::read(&objects, &file) {
            Ok(it) => Savepoint { name, epoch: Some(it.epoch), time: Some(it.time), damage: None },
            Err(_) if !exists(&objects, &file)? => continue,
            Err(it) => Savepoint { name, epoch: None, time: None, damage: Some(it.to_string()) },
        });
    }
    all.sort_by_key(|savepoint| savepoint.epoch);
    Ok(all)
}

/// Keeps the last commit under a name, and returns that commit's number.
///
/// A commit that adds nothing follows, which stops any job that has not seen the savepoint.
pub fn make_savepoint(place: &Path, name: &str) -> Result<u64> {
    Settings::new().state(place).savepoint(name).validate()?;
    let edit = Edit::begin(place)?;
    let latest = edit.latest.clone().ok_or_else(|| no_state(place))?;
    edit.commit(Edit::following(latest.clone()), Some(name.into()))?;
    Ok(latest.epoch)
}

/// Gives a savepoint up. The next run of the job deletes the files that it kept.
pub fn delete_savepoint(place: &Path, name: &str) -> Result<()> {
    let names = Vec::from_iter(list_savepoints(place)?.into_iter().map(|it| it.name));
    if !names.iter().any(|known| known == name) {
        let place = place.display();
        return Err(Error::usage(format_args!(
            "{place} has no savepoint {name:?}. It has {names:?}"
        )));
    }
    objects_at(place)?.delete(&format!("{SAVEPOINTS}/{name}")).map_err(Error::state)
}

/// Goes back to a savepoint or a kept commit, with a new commit.
pub fn restore_savepoint(place: &Path, point: &str) -> Result<Edited> {
    latest_epoch(&objects_at(place)?)?.ok_or_else(|| no_state(place))?;
    let (mut edit, restored) = Edit::take(place, Settings::new().restore(point))?;
    let objects = edit.objects.clone();
    let saved =
        View::of(&objects, place, find(&objects, &list_epochs(&objects)?, point)?)?.manifest;
    // A restore is also the way out of a damaged commit, which is not worth keeping.
    let latest = edit.read_latest().ok().flatten();
    let is_sound = latest.clone().is_some_and(|latest| View::of(&objects, place, latest).is_ok());
    edit.latest = latest.clone();
    let manifest = match latest {
        // Undoing an edit stays in the same history, so no sink has anything to object to.
        Some(latest) if is_same_point(&latest, &saved) => {
            Edit::following(Manifest { tables: saved.tables, shards: saved.shards, ..latest })
        }
        _ => restored,
    };
    let undo = is_sound.then(|| format!("before-restore-{}", manifest.epoch));
    let edited = edit.commit(manifest, undo)?;
    // A job refuses to start beside a commit that it cannot read.
    for name in list_epochs(&objects)?.into_iter().filter(|it| *it < edited.epoch).map(commit_name)
    {
        if edit.latest.is_none() && Manifest::read(&objects, &name).is_err() {
            objects.delete(&name).map_err(Error::state)?;
        }
    }
    Ok(edited)
}
