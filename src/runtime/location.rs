//! The place that `--state` names, and how a run takes it.

use std::path::{Path, PathBuf};

use forebay_store::Objects;

use super::environment::Environment;
use super::shared::Outset;
use crate::commit::recovery::recover;
use crate::{Error, Result, Settings};

pub(crate) fn objects(
    _settings: &Settings,
    environment: &Environment,
    place: &Path,
) -> Result<Objects> {
    Objects::folder(environment.disk.clone(), place).map_err(Error::state)
}

pub(crate) type FolderLock = Box<dyn Send + Sync>;

pub(crate) fn take_folder(
    settings: &Settings,
    environment: &Environment,
    folder: PathBuf,
) -> Result<(Outset, FolderLock)> {
    let unusable =
        |error| Error::state(format_args!("cannot keep state in {}: {error}", folder.display()));
    environment.disk.create_dir_all(&folder).map_err(unusable)?;
    let folder_lock = environment.disk.lock(&folder.join("lock")).map_err(unusable)?;
    let folder_lock = folder_lock.ok_or_else(|| {
        Error::state(format_args!(
            "{} is in use by another process. Stop that one, or pass another --state",
            folder.display()
        ))
    })?;
    let objects = objects(settings, environment, &folder)?;
    let start = recover(&objects, &folder, settings, environment)?;
    Ok((Outset { start, run: environment.random(), folder }, folder_lock))
}
