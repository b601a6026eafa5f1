//! Objects stay open between range reads, so that a read is one system call.

use crate::{Disk, DiskReader, Error};
use parking_lot::Mutex;
use std::collections::BTreeMap;
use std::io::{self, ErrorKind};
use std::{ops::Range, path::Path, sync::Arc};

/// Well under the usual limit of 1,024 descriptors for a process.
const MOST_OPEN: usize = 512;

/// An open object.
pub(crate) struct Reader {
    pub(super) file: Box<dyn DiskReader>,
    pub(super) place: String,
    pub size: u64,
    pub(super) failed: fn(&str, &str, &io::Error) -> Error,
}

impl Reader {
    pub(super) fn open(disk: &dyn Disk, path: &Path) -> Result<Self, Error> {
        let place = path.display().to_string();
        match disk.open(path).and_then(|file| Ok((file.size()?, file))) {
            Ok((size, file)) => Ok(Self { file, place, size, failed: Error::io }),
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                Err(Error::damaged(&place, "it is missing"))
            }
            Err(cause) => Err(Error::io("open", &place, &cause)),
        }
    }

    /// Makes `buffer` hold exactly the bytes of `range`.
    pub fn read(&self, range: Range<u64>, buffer: &mut Vec<u8>) -> Result<(), Error> {
        let cut_short = || self.damaged(&format!("it ends before byte {}", range.end));
        if range.end > self.size {
            return Err(cut_short());
        }
        buffer.resize(range.end.saturating_sub(range.start) as usize, 0);
        match self.file.read_at(range.start, buffer) {
            Ok(count) if count == buffer.len() => Ok(()),
            Ok(_) => Err(cut_short()),
            Err(cause) => Err((self.failed)("read", &self.place, &cause)),
        }
    }

    pub fn damaged(&self, cause: &str) -> Error {
        Error::damaged(&self.place, cause)
    }
}

#[derive(Default)]
pub(super) struct Readers(Mutex<BTreeMap<String, Arc<Reader>>>);

impl Readers {
    pub fn get(
        &self,
        name: &str,
        open: &dyn Fn() -> Result<Reader, Error>,
    ) -> Result<Arc<Reader>, Error> {
        let mut readers = self.0.lock();
        if let Some(reader) = readers.get(name) {
            return Ok(reader.clone());
        }
        let reader = Arc::new(open()?);
        if readers.len() >= MOST_OPEN {
            // Lookups go round all tables in turn, so the least recently used is the worst choice.
            readers.pop_first();
        }
        readers.insert(name.to_owned(), reader.clone());
        Ok(reader)
    }

    pub fn forget(&self, name: &str) {
        self.0.lock().remove(name);
    }
}
