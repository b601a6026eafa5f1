//! What a commit records. `docs/format.md` describes it; a change here needs a new format version.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use forebay_store::{Bytes, Checkpoint, Objects};
use forebay_value::{Time, hash_key};
use serde::{Deserialize, Serialize};

use super::catalog::Catalog;
use crate::rejected::ledger::Ledger;
use crate::runtime::round::earlier;
use crate::steps::marks::Marks;
use crate::steps::standing::Standing;
use crate::summary::Tally;
use crate::{Error, Result};

pub(crate) const FORMAT_VERSION: u32 = 1;
pub(crate) const COMMITS: &str = "commits";
pub(crate) const SAVEPOINTS: &str = "savepoints";
pub(crate) const JOURNAL: &str = "journal";
const MAGIC: &str = "forebay-commit";

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Manifest {
    pub job: u64,
    /// Changes at a restore or copy, so that a sink can tell this history from another.
    pub generation: u64,
    /// The run that wrote it, so that no two writers' commits are alike.
    #[serde(default)]
    pub run: u64,
    pub epoch: u64,
    pub time: Time,
    pub key_groups: u16,
    pub finished: bool,
    /// Where the state was when this was written, which tells a copy from a move.
    pub home: Option<String>,
    /// Set from a restore or copy until the sinks have accepted it.
    pub branch: Option<Branch>,
    /// If edits made this commit, the last one that a run made.
    #[serde(default)]
    pub edited_from: Option<u64>,
    pub keep_commits: Option<Duration>,
    pub catalog: Catalog,
    pub steps: BTreeMap<u32, Progress>,
    pub tables: BTreeMap<u32, TableRecord>,
    pub shards: Vec<Shard>,
    /// Output that may still be unpublished.
    pub output: Vec<PartRecord>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Branch {
    /// The last epoch whose output this history includes.
    pub from: u64,
    pub copied: bool,
}

/// The LSM store's rows of some key groups. Its checkpoint may hold stale rows of others.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Shard {
    pub groups: Range<u16>,
    pub checkpoint: Checkpoint,
}

/// How far a step has come.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub tally: Tally,
    pub watermark: Option<Time>,
    /// The latest time that the step has buffered.
    pub latest: Option<Time>,
    pub visited_at: Option<Time>,
    pub positions: Option<serde_json::Value>,
    pub marks: Option<Marks>,
    pub written: Option<Written>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub standing: Option<Standing>,
    /// The steps that wait for this source's watermark.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub waiters: BTreeSet<String>,
    /// Under the step that writes rejected records.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ledger: Option<Ledger>,
}

/// The last epoch that had rows for a table, as of a commit and as of the one before it.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(crate) struct Written {
    pub last: u64,
    pub before: u64,
}

impl Progress {
    /// Adds what other workers say of the same step.
    pub fn merge(&mut self, other: Self) {
        self.tally.add(&other.tally);
        self.watermark = earlier(self.watermark, other.watermark);
        self.latest = self.latest.max(other.latest);
        self.visited_at = self.visited_at.or(other.visited_at);
        self.positions = self.positions.take().or(other.positions);
        self.marks = self.marks.take().or(other.marks);
        self.standing = self.standing.take().or(other.standing);
        self.waiters.extend(other.waiters);
        self.ledger = self.ledger.take().or(other.ledger);
        self.written = self.written.into_iter().chain(other.written).reduce(|own, other| Written {
            last: own.last.max(other.last),
            before: own.before.max(other.before),
        });
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct TableRecord {
    /// The journal, oldest first within each key group.
    pub sections: Vec<Section>,
    /// Whether the LSM store may hold rows of this table.
    pub spilled: bool,
    /// The last serial number given to a queue entry.
    pub serial: u64,
}

impl TableRecord {
    pub fn is_empty(&self) -> bool {
        self.sections.is_empty() && !self.spilled
    }

    /// Adds the share of other workers.
    pub fn merge(&mut self, share: &Self) {
        self.sections.extend_from_slice(&share.sections);
        self.spilled |= share.spilled;
        self.serial = self.serial.max(share.serial);
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Section {
    pub blob: Blob,
    pub rows: u64,
    /// The groups for which it counts. After a rescale it may hold rows of others too.
    pub groups: Range<u16>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct PartRecord {
    pub step: u32,
    pub epoch: u64,
    pub number: u64,
    pub blob: Blob,
}

/// Checksummed bytes within an object.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Blob {
    pub object: String,
    pub bytes: Range<u64>,
    pub checksum: u64,
}

impl Blob {
    pub fn read(&self, objects: &Objects) -> Result<Bytes> {
        let bytes = objects.get_range(&self.object, self.bytes.clone()).map_err(Error::of_store)?;
        if hash_key(&bytes) != self.checksum {
            return Err(damaged(objects, &self.object, "its checksum does not match"));
        }
        Ok(bytes)
    }
}

pub(crate) fn damaged(objects: &Objects, name: &str, cause: impl std::fmt::Display) -> Error {
    Error::damage(format_args!(
        "{} is damaged: {cause}. Put it back from a backup, or go back to a savepoint with --restore",
        objects.describe(name)
    ))
}

pub(crate) fn commit_name(epoch: u64) -> String {
    format!("{COMMITS}/{epoch:012}")
}

impl Manifest {
    pub fn to_bytes(&self) -> Result<Vec<u8>> {
        let body = serde_json::to_string(self).map_err(Error::state)?;
        let checksum = hash_key(body.as_bytes());
        Ok(format!("{MAGIC} {FORMAT_VERSION} {checksum:016x}\n{body}").into_bytes())
    }

    pub fn read(objects: &Objects, name: &str) -> Result<Self> {
        let bytes = objects.get(name).map_err(Error::of_store)?;
        let bytes = bytes.ok_or_else(|| damaged(objects, name, "it is missing"))?;
        Self::parse(objects, name, &bytes)
    }

    pub(super) fn parse(objects: &Objects, name: &str, bytes: &[u8]) -> Result<Self> {
        let text = std::str::from_utf8(bytes).unwrap_or_default();
        let (head, body) = text.split_once('\n').unwrap_or_default();
        let [MAGIC, version, checksum] = head.split(' ').collect::<Vec<_>>()[..] else {
            return Err(damaged(objects, name, "it is not a Forebay commit"));
        };
        if version != FORMAT_VERSION.to_string() {
            return Err(Error::state(format_args!(
                "{} has format version {version}, and this Forebay reads version {FORMAT_VERSION}. \
                 Run it with the release that wrote it, or a later one",
                objects.describe(name)
            )));
        }
        if checksum != format!("{:016x}", hash_key(body.as_bytes())) {
            return Err(damaged(objects, name, "its checksum does not match"));
        }
        serde_json::from_str(body).map_err(|error| damaged(objects, name, error))
    }

    /// The journal objects that this commit needs.
    pub fn objects(&self) -> BTreeSet<String> {
        let sections = self.tables.values().flat_map(|table| &table.sections);
        let blobs = sections.map(|section| &section.blob);
        blobs
            .chain(self.output.iter().map(|part| &part.blob))
            .map(|blob| blob.object.clone())
            .collect()
    }

    /// The last epoch whose output this history includes.
    pub fn output_until(&self) -> u64 {
        self.branch.map(|branch| branch.from).or(self.edited_from).unwrap_or(self.epoch)
    }

    pub fn holds(&self, table: u32) -> bool {
        self.tables.get(&table).is_some_and(|table| !table.is_empty())
    }
}
