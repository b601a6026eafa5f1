//! A checkpoint's tables, without a database. Opening one would start merges, which write.

use super::{Bridge, DATABASE, Health, manifest_path};
use crate::ledger::Ledger;
use crate::{Checkpoint, Error, Objects};
use slatedb::admin::Admin;
use slatedb::{SstReader, VersionedManifest};
use std::sync::Arc;

/// The checkpoint's manifest, and a reader of its tables' indexes.
pub(crate) fn open_frozen(
    objects: &Objects,
    checkpoint: &Checkpoint,
) -> Result<(VersionedManifest, SstReader), Error> {
    let bridge = Bridge::new(objects, &Health::default(), &Ledger::new(objects));
    bridge.versions.lock().create(&manifest_path(1), checkpoint.load(objects)?.manifest);
    let bridge = Arc::new(bridge);
    let admin = Admin::builder(DATABASE, bridge.clone()).build();
    let manifest = futures::executor::block_on(admin.read_manifest(Some(1))).ok().flatten();
    let manifest = manifest.ok_or_else(|| {
        let file = objects.describe(&checkpoint.name());
        Error::damaged(&file, "it is not in a format that this version reads")
    })?;
    Ok((manifest, SstReader::new(DATABASE, bridge, None, None)))
}
