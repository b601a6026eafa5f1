//! The state location as named objects, each of which appears whole or not at all.

mod bucket;
mod folder;
mod readers;
mod staged;

use crate::{Disk, Error, Prefix};
use bucket::Bucket;
use bytes::Bytes;
use folder::Folder;
pub(crate) use readers::Reader;
pub use staged::Staged;
use std::path::Path;
use std::sync::Arc;
use std::{fmt, ops::Range};

/// Objects in a state location. Names are relative, with `/` between their parts.
#[derive(Clone)]
pub struct Objects(Arc<dyn Location>);

/// Each method is described at the one of [`Objects`] that calls it.
trait Location: Send + Sync {
    fn put(&self, name: &str, parts: &[Bytes]) -> Result<(), Error>;
    fn begin(&self, _name: &str) -> Result<Option<Staged>, Error> {
        Ok(None)
    }
    fn put_if_absent(&self, name: &str, bytes: Bytes) -> Result<bool, Error>;
    fn get(&self, name: &str) -> Result<Option<Bytes>, Error>;
    fn reader(&self, name: &str) -> Result<Arc<Reader>, Error>;
    fn list(&self, prefix: &str) -> Result<Vec<String>, Error>;
    fn delete(&self, name: &str) -> Result<(), Error>;
    fn discard(&self, name: &str) -> Result<(), Error>;
    fn forget(&self, name: &str);
    fn sweep_temporaries(&self) -> Result<(), Error>;
    fn describe(&self, name: &str) -> String;
}

impl Objects {
    /// Objects as files under `path`. Creates nothing until the first put.
    pub fn folder(disk: Arc<dyn Disk>, path: &Path) -> Result<Objects, Error> {
        Ok(Self(Arc::new(Folder::new(disk, path, 0))))
    }

    /// As `folder`, where a frozen writer may wake. Each writer has a random number, so that none
    /// takes the name of a temporary file which another has lost to a sweep and is about to install.
    pub fn shared_folder(disk: Arc<dyn Disk>, path: &Path, writer: u64) -> Objects {
        Self(Arc::new(Folder::new(disk, path, writer)))
    }

    /// Objects on S3. What is read by range is cached in `cache`, or in the temporary folder.
    pub fn s3(prefix: Prefix, cache: Option<&Path>) -> Result<Objects, Error> {
        Ok(Self(Arc::new(Bucket::new(prefix, cache)?)))
    }

    /// Writes `parts` as one object, replacing any other. It is durable on return.
    pub fn put(&self, name: &str, parts: Vec<Vec<u8>>) -> Result<(), Error> {
        self.put_shared(name, &Vec::from_iter(parts.into_iter().map(Bytes::from)))
    }

    /// Begins a new object that need not fit in memory. `None` on S3, which takes objects whole.
    pub fn begin(&self, name: &str) -> Result<Option<Staged>, Error> {
        self.0.begin(name)
    }

    pub(crate) fn put_shared(&self, name: &str, parts: &[Bytes]) -> Result<(), Error> {
        self.0.put(name, parts)
    }

    /// Writes an object unless it exists, and says whether it did. It is durable on return.
    ///
    /// If S3's answer is lost, the same bytes count as this write's. So rivals' bytes must differ.
    pub fn put_if_absent(&self, name: &str, bytes: Vec<u8>) -> Result<bool, Error> {
        self.0.put_if_absent(name, bytes.into())
    }

    /// Reads a whole object, if it exists. It never comes from a cache.
    pub fn get(&self, name: &str) -> Result<Option<Bytes>, Error> {
        self.0.get(name)
    }

    /// Reads part of an object that no other writer changes. One that is missing or too short
    /// counts as damaged.
    pub fn get_range(&self, name: &str, range: Range<u64>) -> Result<Bytes, Error> {
        let mut bytes = Vec::new();
        self.reader(name)?.read(range, &mut bytes)?;
        Ok(bytes.into())
    }

    /// The full names that start with `prefix`, sorted.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        self.0.list(prefix)
    }

    /// Removes an object durably. A missing one is fine.
    pub fn delete(&self, name: &str) -> Result<(), Error> {
        self.0.delete(name)
    }

    /// Removes an object that may come back after a power cut.
    pub(crate) fn discard(&self, name: &str) -> Result<(), Error> {
        self.0.discard(name)
    }

    /// Lets go of what is held here for an object that another process will remove.
    pub(crate) fn forget(&self, name: &str) {
        self.0.forget(name);
    }

    /// Removes what killed puts left behind. Call it at the start: another writer's put may fail.
    ///
    /// It also syncs every folder. A put that was killed just before its last sync left an object
    /// that the new run can see, and must not lose after acting on it.
    pub fn sweep_temporaries(&self) -> Result<(), Error> {
        self.0.sweep_temporaries()
    }

    /// Where an object is, for a message.
    pub fn describe(&self, name: &str) -> String {
        self.0.describe(name)
    }

    pub(crate) fn reader(&self, name: &str) -> Result<Arc<Reader>, Error> {
        self.0.reader(name)
    }
}

impl fmt::Debug for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Objects({})", self.describe(""))
    }
}
