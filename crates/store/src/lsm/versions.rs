//! SlateDB's records of the open database, kept in memory. Only a checkpoint makes one durable, so
//! a restart has nothing to roll back.

use bytes::Bytes;
use slatedb::object_store::path::Path;
use std::collections::BTreeMap;

/// Versions kept behind the newest, for tasks that are in the middle of using one.
const MARGIN: u64 = 8;

/// Numbered files by folder, such as `manifest/00000000000000000007.manifest`.
#[derive(Default)]
pub(super) struct Versions(BTreeMap<String, Series>);

#[derive(Default)]
struct Series {
    files: BTreeMap<u64, (Path, Bytes)>,
    /// SlateDB's garbage collection boundary: versions up to this one are gone.
    boundary: u64,
}

fn parse(path: &Path) -> Option<(&str, u64)> {
    let (folder, file) = path.as_ref().rsplit_once('/')?;
    Some((folder, file.split_once('.')?.0.parse().ok()?))
}

impl Versions {
    /// Adds a version unless it exists or once did, and says whether it did.
    pub fn create(&mut self, path: &Path, bytes: Bytes) -> bool {
        let Some((folder, version)) = parse(path) else {
            return false;
        };
        let is_new = version > self.newest(folder);
        if is_new {
            let series = self.0.entry(folder.to_owned()).or_default();
            series.files.insert(version, (path.clone(), bytes));
        }
        is_new
    }

    pub fn get(&self, path: &Path) -> Option<Bytes> {
        if let Some(series) = path.as_ref().strip_suffix(".boundary") {
            let boundary = self.0.get(&series.replace("/gc/", "/"))?.boundary;
            return Some(boundary.to_string().into());
        }
        let (folder, version) = parse(path)?;
        Some(self.0.get(folder)?.files.get(&version)?.1.clone())
    }

    pub fn list(&self, folder: &str) -> impl Iterator<Item = &(Path, Bytes)> {
        self.0.get(folder).into_iter().flat_map(|series| series.files.values())
    }

    pub fn newest(&self, folder: &str) -> u64 {
        let newest = self.0.get(folder).and_then(|series| series.files.last_key_value());
        newest.map_or(0, |(version, _)| *version)
    }

    pub fn forget_before(&mut self, folder: &str, version: u64) {
        if let Some(series) = self.0.get_mut(folder) {
            series.boundary = series.boundary.max(version.saturating_sub(MARGIN));
            series.files = series.files.split_off(&(series.boundary + 1));
        }
    }
}
