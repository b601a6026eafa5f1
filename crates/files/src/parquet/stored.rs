//! A file's bytes at any offset, for several threads at once.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::SystemTime;

use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};

use crate::remote::RemoteReader;

/// Enough for a page's header.
const READ_AHEAD: usize = 1024;

#[derive(Clone)]
pub(crate) struct Stored {
    origin: Origin,
    length: u64,
}

#[derive(Clone)]
enum Origin {
    /// With the time at which it was last written when it was opened.
    File(Arc<Mutex<File>>, Option<SystemTime>),
    Bytes(&'static [u8]),
    Remote(RemoteReader),
}

impl Stored {
    pub fn of_file(file: File) -> io::Result<Self> {
        let metadata = file.metadata()?;
        let origin = Origin::File(Arc::new(Mutex::new(file)), metadata.modified().ok());
        Ok(Self { origin, length: metadata.len() })
    }

    pub fn of_bytes(bytes: &'static [u8]) -> Self {
        Self { origin: Origin::Bytes(bytes), length: bytes.len() as u64 }
    }

    pub fn of_remote(reader: RemoteReader) -> Self {
        Self { length: reader.file.size, origin: Origin::Remote(reader) }
    }

    pub(super) fn is_rewritten(&self) -> io::Result<bool> {
        let Origin::File(file, modified) = &self.origin else { return Ok(false) };
        let now = file.lock().unwrap_or_else(PoisonError::into_inner).metadata()?;
        Ok((now.len(), now.modified().ok()) != (self.length, *modified))
    }

    pub(super) fn read(&self, offset: u64, count: usize) -> io::Result<Vec<u8>> {
        // A damaged length must not be allocated.
        if count as u64 > self.length.saturating_sub(offset) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let mut bytes = vec![0; count];
        At { stored: self.clone(), offset }.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

pub(crate) struct At {
    stored: Stored,
    offset: u64,
}

impl Read for At {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &self.stored.origin {
            Origin::Bytes(bytes) => {
                (&bytes[self.offset.min(self.stored.length) as usize..]).read(buffer)?
            }
            Origin::Remote(reader) => reader.read_at(self.offset, buffer)?,
            Origin::File(file, _) => {
                let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
                file.seek(SeekFrom::Start(self.offset))?;
                file.read(buffer)?
            }
        };
        self.offset += count as u64;
        Ok(count)
    }
}

impl Length for Stored {
    fn len(&self) -> u64 {
        self.length
    }
}

impl ChunkReader for Stored {
    type T = BufReader<At>;

    fn get_read(&self, offset: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::with_capacity(READ_AHEAD, At { stored: self.clone(), offset }))
    }

    fn get_bytes(&self, offset: u64, count: usize) -> parquet::errors::Result<Bytes> {
        Ok(self.read(offset, count)?.into())
    }
}
