//! Objects on S3, with this machine's disk as a cache of those that are read by range.

use super::{Location, Reader};
use crate::ledger::TABLES;
use crate::{DiskReader, Error, Pieces, Prefix};
use bytes::Bytes;
use std::{io, path::Path, sync::Arc};

/// In MiB. Another process may be the one to delete a journal file, so these cannot wait for that.
const MOST_OTHERS: usize = 64;
/// Of the journal, a run reads back only its sinks' parts, and most of those are small.
const LARGEST_OTHER_KEPT: usize = 1 << 20;

pub(super) struct Bucket {
    prefix: Prefix,
    tables: Arc<Pieces>,
    others: Arc<Pieces>,
}

impl Bucket {
    pub fn new(prefix: Prefix, cache: Option<&Path>) -> Result<Self, Error> {
        let pieces = |most| Pieces::new(&prefix, cache, most).map(Arc::new).map_err(Error::new);
        Ok(Self { tables: pieces(usize::MAX)?, others: pieces(MOST_OTHERS)?, prefix })
    }

    fn pieces(&self, name: &str) -> &Arc<Pieces> {
        if name.starts_with(TABLES) { &self.tables } else { &self.others }
    }

    fn failed(&self, action: &str, name: &str, cause: &io::Error) -> Error {
        Error::remote(action, &self.describe(name), cause)
    }
}

impl Location for Bucket {
    fn put(&self, name: &str, parts: &[Bytes]) -> Result<(), Error> {
        self.forget(name);
        self.prefix.put(name, parts).map_err(|cause| self.failed("write", name, &cause))?;
        let size: usize = parts.iter().map(Bytes::len).sum();
        if name.starts_with(TABLES) || size <= LARGEST_OTHER_KEPT {
            self.pieces(name).keep(name, parts);
        }
        Ok(())
    }

    fn put_if_absent(&self, name: &str, bytes: Bytes) -> Result<bool, Error> {
        self.prefix.swap(name, None, bytes).map_err(|cause| self.failed("write", name, &cause))
    }

    fn get(&self, name: &str) -> Result<Option<Bytes>, Error> {
        let found = self.prefix.get(name).map_err(|cause| self.failed("read", name, &cause))?;
        Ok(found.map(|found| found.bytes))
    }

    fn reader(&self, name: &str) -> Result<Arc<Reader>, Error> {
        let (pieces, place) = (self.pieces(name).clone(), self.describe(name));
        let size = pieces.size(name, None).map_err(|cause| self.failed("read", name, &cause))?;
        let size = size.ok_or_else(|| Error::damaged(&place, "it is missing"))?;
        let file = Box::new(Cached { pieces, name: name.into(), size });
        Ok(Arc::new(Reader { file, place, size, failed: Error::remote }))
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let listed =
            self.prefix.list(prefix).map_err(|cause| self.failed("list", prefix, &cause))?;
        // No object is empty. Some tools and servers mark a folder with one that is.
        let objects = listed.into_iter().filter(|object| object.size > 0);
        Ok(objects.map(|object| object.name).collect())
    }

    fn delete(&self, name: &str) -> Result<(), Error> {
        self.forget(name);
        self.prefix.delete(name).map_err(|cause| self.failed("remove", name, &cause))
    }

    fn discard(&self, name: &str) -> Result<(), Error> {
        self.delete(name)
    }

    fn forget(&self, name: &str) {
        self.pieces(name).forget(name);
    }

    /// An upload that is cut short leaves nothing.
    fn sweep_temporaries(&self) -> Result<(), Error> {
        Ok(())
    }

    fn describe(&self, name: &str) -> String {
        self.prefix.describe(name)
    }
}

struct Cached {
    pieces: Arc<Pieces>,
    name: String,
    size: u64,
}

impl DiskReader for Cached {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        match self.pieces.read(&self.name, None, offset, &mut buffer[..count])? {
            true => Ok(count),
            false => Err(io::Error::other(
                "it has been deleted. Check that no other run or lifecycle rule acts on this state",
            )),
        }
    }
}
