//! The place that `--state` names, and how a run takes it.

use std::path::{Path, PathBuf};

use forebay_store::{Objects, Prefix, is_s3};

use super::environment::Environment;
use super::shared::Outset;
use crate::commit::recovery::recover;
use crate::connectors::url::scheme_of;
use crate::{Error, Result, Settings};

/// It writes nothing at the place, and asks nothing of a server.
pub(crate) fn objects(
    settings: &Settings,
    environment: &Environment,
    place: &Path,
) -> Result<Objects> {
    let disk = environment.disk.clone();
    match s3_prefix(environment, place)? {
        Some(prefix) => Objects::s3(prefix, settings.cache.as_deref()),
        None if settings.hosts.is_some() => {
            Ok(Objects::shared_folder(disk, place, environment.random()))
        }
        None => Objects::folder(disk, place),
    }
    .map_err(Error::state)
}

/// Nothing for a path. Any other URL is refused, or it would become the name of a local folder.
pub(crate) fn s3_prefix(environment: &Environment, place: &Path) -> Result<Option<Prefix>> {
    if is_s3(place) {
        return environment.s3.at(place).map(Some).map_err(Error::usage);
    }
    match place.to_str().and_then(scheme_of) {
        None => Ok(None),
        Some(scheme) => Err(Error::usage(format_args!(
            "files cannot be kept at {scheme}:// URLs. Pass a path or an s3:// URL"
        ))),
    }
}

pub(crate) type FolderLock = Box<dyn Send + Sync>;

/// `if_in_use` is the way out, should another process have the folder.
pub(crate) fn take_folder(
    settings: &Settings,
    environment: &Environment,
    folder: PathBuf,
    if_in_use: &str,
) -> Result<(Outset, FolderLock)> {
    // Checked before a step's name is added, which after a bare `s3://` would pass for a bucket.
    for place in [&settings.output, &settings.aside].into_iter().flatten() {
        s3_prefix(environment, place)?;
    }
    let folder_lock: FolderLock = match s3_prefix(environment, &folder)? {
        Some(prefix) => {
            prefix.require_conditional_writes().map_err(|error| unusable(&folder, &error))?;
            Box::new(())
        }
        None => lock_folder(settings, environment, &folder, if_in_use)?,
    };
    let objects = objects(settings, environment, &folder)?;
    let start = recover(&objects, &folder, settings, environment)?;
    Ok((Outset { start, run: environment.random(), folder }, folder_lock))
}

/// The lock only turns a second run away early. It is the commits that fence.
fn lock_folder(
    settings: &Settings,
    environment: &Environment,
    folder: &Path,
    if_in_use: &str,
) -> Result<FolderLock> {
    let disk = &environment.disk;
    let lock = disk.create_dir_all(folder).and_then(|()| disk.lock(&folder.join("lock")));
    match lock.map_err(|error| unusable(folder, &error))? {
        Some(lock) => Ok(lock),
        // A frozen leader on another machine would hold it for ever.
        None if settings.hosts.is_some() => Ok(Box::new(())),
        None => Err(Error::state(format_args!(
            "{} is in use by another process. {if_in_use}",
            folder.display()
        ))),
    }
}

fn unusable(folder: &Path, cause: &std::io::Error) -> Error {
    Error::state(format_args!("cannot keep state in {}: {cause}", folder.display()))
}
