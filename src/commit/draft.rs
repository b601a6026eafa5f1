//! The commit that the workers are putting together.

use std::collections::BTreeMap;
use std::sync::Mutex;

use forebay_store::{Objects, Staged};
use forebay_value::hash_key;
use xxhash_rust::xxh3::Xxh3Default;

use super::manifest::{Blob, JOURNAL, PartRecord, Progress, TableRecord};
use crate::connectors::feed::OnCommit;
use crate::connectors::sink::SyncTask;
use crate::runtime::shared::lock;
use crate::{Error, Result};

/// Smaller blobs share one object. A larger one stands alone, so that no small one keeps it alive.
const LARGE_BLOB: usize = 256 << 10;

pub(crate) struct Draft {
    pub epoch: u64,
    run: u64,
    /// Objects still to be written, by name. The first takes the small blobs.
    pub objects: Vec<(String, Vec<Vec<u8>>)>,
    small_bytes: u64,
    named: u32,
    pub tables: BTreeMap<u32, TableRecord>,
    pub steps: BTreeMap<u32, Progress>,
    pub output: Vec<PartRecord>,
    pub syncs: Vec<SyncTask>,
    pub on_commit: Vec<OnCommit>,
    /// Whether to commit without waiting for the epoch's time.
    pub urgent: bool,
}

impl Draft {
    pub fn new(epoch: u64, run: u64) -> Self {
        let mut draft = Self {
            epoch,
            run,
            objects: Vec::new(),
            small_bytes: 0,
            named: 0,
            tables: BTreeMap::new(),
            steps: BTreeMap::new(),
            output: Vec::new(),
            syncs: Vec::new(),
            on_commit: Vec::new(),
            urgent: false,
        };
        let name = draft.next_name();
        draft.objects.push((name, Vec::new()));
        draft
    }

    /// Hands this draft over, and begins the next.
    pub fn take(&mut self) -> Self {
        std::mem::replace(self, Self::new(self.epoch + 1, self.run))
    }

    fn next_name(&mut self) -> String {
        self.named += 1;
        format!("{JOURNAL}/{:012}-{:016x}-{}", self.epoch, self.run, self.named)
    }

    /// Adds bytes that the commit thread will write.
    pub fn add_blob(draft: &Mutex<Self>, bytes: Vec<u8>) -> Blob {
        let (checksum, length) = (hash_key(&bytes), bytes.len() as u64);
        let mut draft = lock(draft);
        if bytes.len() >= LARGE_BLOB {
            let object = draft.next_name();
            draft.objects.push((object.clone(), vec![bytes]));
            return Blob { object, bytes: 0..length, checksum };
        }
        let start = draft.small_bytes;
        draft.small_bytes += length;
        let (object, parts) = &mut draft.objects[0];
        parts.push(bytes);
        Blob { object: object.clone(), bytes: start..start + length, checksum }
    }

    /// Writes bytes at once, so that a long epoch's output does not pile up in memory.
    pub fn write_blob(draft: &Mutex<Self>, objects: &Objects, bytes: Vec<u8>) -> Result<Blob> {
        let object = lock(draft).next_name();
        let blob = Blob { object, bytes: 0..bytes.len() as u64, checksum: hash_key(&bytes) };
        objects.put(&blob.object, vec![bytes]).map_err(Error::state)?;
        Ok(blob)
    }

    /// Begins a blob that goes to disk as it is made, if the state's location can take it so.
    pub fn begin_blob(draft: &Mutex<Self>, objects: &Objects) -> Result<Option<LongBlob>> {
        let object = lock(draft).next_name();
        let staged = objects.begin(&object).map_err(Error::state)?;
        Ok(staged.map(|staged| LongBlob { object, staged, length: 0, checksum: Box::default() }))
    }

    pub fn add_table(&mut self, number: u32, share: &TableRecord) {
        self.tables.entry(number).or_default().merge(share);
    }

    pub fn step(&mut self, number: u32) -> &mut Progress {
        self.steps.entry(number).or_default()
    }
}

pub(crate) struct LongBlob {
    object: String,
    staged: Staged,
    length: u64,
    /// The same as [`hash_key`] of all the bytes.
    checksum: Box<Xxh3Default>,
}

impl LongBlob {
    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.length += bytes.len() as u64;
        self.checksum.update(bytes);
        self.staged.write(bytes).map_err(Error::state)
    }

    /// The commit thread makes it durable.
    pub fn end(self, draft: &Mutex<Draft>) -> Blob {
        let Self { object, staged, length, checksum } = self;
        lock(draft).syncs.push(Box::new(move || staged.finish().map_err(Error::state)));
        Blob { object, bytes: 0..length, checksum: checksum.digest() }
    }
}
