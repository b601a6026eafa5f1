//! The commit point. Of all writers that start from one commit, only one gets the next.
//!
//! A name may be free because its commit was cleaned away. Commits go oldest first, so a writer
//! can tell: the commit before is then gone too. Nothing here may leave a gap that would hide that.

use forebay_store::Objects;

use super::manifest::{Manifest, commit_name};
use super::recovery::list_epochs;
use crate::{Error, Result};

/// Says whether `manifest` is now the commit. `before` is the stored commit that it follows, if
/// the writer has a sound one.
pub(crate) fn create(
    objects: &Objects,
    manifest: &Manifest,
    before: Option<&Manifest>,
) -> Result<bool> {
    let name = commit_name(manifest.epoch);
    if !objects.put_if_absent(&name, manifest.to_bytes()?).map_err(Error::state)? {
        return Ok(false);
    }
    let earlier = commit_name(manifest.epoch.wrapping_sub(1));
    let find_earlier = || objects.get(&earlier).map_err(Error::state);
    match before {
        Some(before) => {
            // Another writer that is behind may have that name for a moment.
            let found = find_earlier()?.map(|bytes| Manifest::parse(objects, &earlier, &bytes));
            if found.transpose()?.is_some_and(|it| (it.run, it.time) == (before.run, before.time)) {
                return Ok(true);
            }
        }
        None if !has_later(objects, manifest.epoch)? => return Ok(true),
        // It was a commit, and another writer has gone on from it.
        None if find_earlier()?.is_some() => return Ok(false),
        None => {}
    }
    objects.delete(&name).map_err(Error::state).map(|()| false)
}

pub(super) fn has_later(objects: &Objects, epoch: u64) -> Result<bool> {
    Ok(list_epochs(objects)?.last().is_some_and(|last| *last > epoch))
}
