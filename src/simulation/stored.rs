//! Reads back what runs left on a disk: the visible output, and the rows of the last commit.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forebay_store::{Disk, MemoryDisk, Objects, StoreOptions};
use serde_json::Value;

use super::Verdict;
use super::model::Rows;
use super::plan::Item;
use crate::commit::manifest::{COMMITS, Manifest};
use crate::state::frame::take_number;
use crate::state::journal::{Backing, Journal};
use crate::state::key::GROUPS;
use crate::state::shards::Shards;
use crate::{Error, Result};

pub const STATE: &str = "state";
pub const OUTPUT: &str = "output";

pub type Files = BTreeMap<PathBuf, Vec<u8>>;

pub fn files(disk: &MemoryDisk, folder: &str) -> Files {
    let paths =
        disk.files().into_iter().map(|(path, _)| path).filter(|path| path.starts_with(folder));
    paths.map(|path| (path.clone(), disk.read(&path).unwrap())).collect()
}

pub fn is_visible(path: &Path) -> bool {
    !path.iter().any(|part| part.as_encoded_bytes().starts_with(b"."))
}

/// Adds a file's rows, spelled as the model spells them.
pub fn add_rows(path: &Path, bytes: &[u8], rows: &mut Rows) -> Verdict {
    let folder = path.iter().nth(1).unwrap().to_string_lossy();
    let spell = |line: &[u8]| -> Option<String> {
        let line = line.strip_suffix(b"\n")?;
        if !["late", "rejected"].contains(&&*folder) {
            return Some(format!("{:?}", serde_json::from_slice::<Item>(line).ok()?));
        }
        let row: Value = serde_json::from_slice(line).ok()?;
        let detail = match row["cause"].as_str() {
            Some(cause) => cause.trim_start_matches("panicked: ").to_owned(),
            None => format!("{:?}", serde_json::from_value::<Item>(row["event"].clone()).ok()?),
        };
        Some(format!("{}: {detail}", row["step"].as_str()?))
    };
    for line in bytes.split_inclusive(|byte| *byte == b'\n') {
        let text = spell(line).ok_or_else(|| format!("{} has a torn row", path.display()))?;
        *rows.entry((folder.to_string(), text)).or_default() += 1;
    }
    Ok(())
}

fn objects(disk: &MemoryDisk) -> Result<Objects> {
    Ok(Objects::folder(Arc::new(disk.clone()), Path::new(STATE))?)
}

pub fn last_commit(disk: &MemoryDisk) -> Result<Manifest> {
    let objects = objects(disk)?;
    let last = objects.list(COMMITS)?.pop().ok_or_else(|| Error::new("there is no commit"))?;
    Manifest::read(&objects, &last)
}

/// How many rows each table has, in the store and the journal together.
pub fn count_rows(disk: &MemoryDisk, manifest: &Manifest) -> Result<BTreeMap<u32, usize>> {
    let objects = objects(&disk.after_crash(0, false))?;
    let options = StoreOptions::new(1 << 20, Some(0));
    let store = Shards::open(&objects, &manifest.shards, 0..GROUPS, options)?;
    let mut rows = BTreeSet::new();
    for group in 0..GROUPS {
        let mut scan = store.scan(group, &group.to_be_bytes(), &(group + 1).to_be_bytes())?;
        while let Some((key, _)) = scan.next()? {
            let mut rest = &key[2..];
            rows.insert((take_number(&mut rest)? as u32, group, rest.to_vec()));
        }
    }
    let backing = Backing { objects, store, groups: 0..GROUPS, budget: 0 };
    for (table, record) in &manifest.tables {
        Journal::new(*table, backing.clone(), record.clone()).replay(|group, key, value| {
            let row = (*table, group, key.to_vec());
            if value.is_empty() {
                rows.remove(&row)
            } else {
                rows.insert(row)
            };
            Ok(())
        })?;
    }
    let mut counts = BTreeMap::new();
    rows.into_iter().for_each(|(table, ..)| *counts.entry(table).or_default() += 1);
    Ok(counts)
}
