//! Files on a server, which are replaced whole and never changed in place.

use std::fmt::{self, Debug, Display};
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

/// One file on a server, or a folder of them. It displays as its address.
pub trait Remote: Display + Send + Sync {
    /// Whether it is a folder, whose files are chosen by their names.
    fn is_folder(&self) -> bool;
    /// The files that are there now, at any depth.
    fn list(&self) -> io::Result<Vec<RemoteFile>>;
    /// Fills `buffer`, which lies within the file. False if that version of the file is gone.
    /// Reads are many and small, so it should cache.
    fn read(&self, file: &RemoteFile, offset: u64, buffer: &mut [u8]) -> io::Result<bool>;
}

impl Debug for dyn Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

/// One version of a file on a server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RemoteFile {
    /// Relative to the folder, with `/` between its parts.
    pub name: String,
    /// In bytes.
    pub size: u64,
    /// When it was written.
    pub modified: SystemTime,
    /// Changes with the content.
    pub tag: String,
}

/// The file that a read last found gone. Decoders reword a read's error, so it is noted here.
pub(crate) type Gone = Arc<Mutex<Option<Arc<RemoteFile>>>>;

#[derive(Clone)]
pub(crate) struct RemoteReader {
    remote: Arc<dyn Remote>,
    pub file: Arc<RemoteFile>,
    gone: Gone,
    offset: u64,
}

impl RemoteReader {
    pub fn new(remote: &Arc<dyn Remote>, file: RemoteFile, gone: &Gone) -> Self {
        Self { remote: remote.clone(), file: Arc::new(file), gone: gone.clone(), offset: 0 }
    }

    /// Whether a read has just found the file replaced or removed. It says so once.
    pub fn was_found_gone(&self) -> bool {
        let mut gone = self.gone.lock().unwrap_or_else(PoisonError::into_inner);
        gone.take_if(|gone| *gone == self.file).is_some()
    }

    pub fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.size.saturating_sub(offset).min(buffer.len() as u64) as usize;
        let failed = |cause| io::Error::new(io::ErrorKind::NotConnected, cause);
        if self.remote.read(&self.file, offset, &mut buffer[..count]).map_err(failed)? {
            return Ok(count);
        }
        *self.gone.lock().unwrap_or_else(PoisonError::into_inner) = Some(self.file.clone());
        Err(failed(io::Error::other("it was replaced or removed while it was being read")))
    }
}

impl Read for RemoteReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.read_at(self.offset, buffer)?;
        self.offset += count as u64;
        Ok(count)
    }
}

impl Seek for RemoteReader {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.offset.checked_add_signed(step),
            SeekFrom::End(step) => self.file.size.checked_add_signed(step),
        };
        self.offset = offset.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.offset)
    }
}
