//! The operating system's file system.

use super::{DirEntry, Disk, DiskReader, DiskWriter, parent};
use std::fs::{self, File, TryLockError};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

const SEND_BYTES: usize = 4 << 20;

/// The real disk.
#[derive(Clone, Copy, Debug, Default)]
pub struct OsDisk;

impl Disk for OsDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskWriter>> {
        Ok(Box::new(Writer { file: File::create(path)?, unsent: 0..0 }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskReader>> {
        Ok(Box::new(File::open(path)?))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        fs::read(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::hard_link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        fs::remove_dir(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        let listing = match fs::read_dir(or_current(dir)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            listing => listing?,
        };
        let mut entries = Vec::new();
        for entry in listing {
            let entry = entry?;
            let metadata = match fs::metadata(entry.path()) {
                // Removed since it was listed, or a link to nothing.
                Err(error) if error.kind() == ErrorKind::NotFound => continue,
                metadata => metadata?,
            };
            entries.push(DirEntry {
                name: entry.file_name().to_string_lossy().into_owned(),
                is_dir: metadata.is_dir(),
                size: metadata.len(),
                modified: metadata.modified()?,
            });
        }
        entries.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(entries)
    }

    fn create_dir_all(&self, dir: &Path) -> io::Result<()> {
        if or_current(dir).is_dir() {
            return Ok(());
        }
        self.create_dir_all(parent(dir))?;
        match fs::create_dir(dir) {
            Err(error) if !dir.is_dir() => Err(error),
            _ => self.sync_dir(parent(dir)),
        }
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        File::open(or_current(dir))?.sync_all()
    }

    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn Send + Sync>>> {
        let file = File::options().create(true).append(true).open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Box::new(Locked(file)))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error),
        }
    }
}

struct Locked(File);

impl Drop for Locked {
    /// Closing the file would not do while a fork of this process has it open.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

fn or_current(dir: &Path) -> &Path {
    if dir.as_os_str().is_empty() { Path::new(".") } else { dir }
}

/// Has the disk start on a large file while it is written, so that its sync has little left to do.
struct Writer {
    file: File,
    unsent: Range<u64>,
}

impl Write for Writer {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.file.write(&bytes[..bytes.len().min(SEND_BYTES)])?;
        self.unsent.end += count as u64;
        // The last page may be written to again, which would have to wait for the disk.
        let whole = self.unsent.end - self.unsent.end % SEND_BYTES as u64;
        if whole > self.unsent.start {
            begin_writing_back(&self.file, std::mem::replace(&mut self.unsent.start, whole)..whole);
        }
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl DiskWriter for Writer {
    fn sync(&mut self) -> io::Result<()> {
        self.file.sync_data()
    }
}

/// A hint, which neither waits nor takes an error away from the sync.
#[cfg(target_os = "linux")]
#[allow(unsafe_code, reason = "no library has a safe form of it")]
fn begin_writing_back(file: &File, bytes: Range<u64>) {
    let (file, length) = (std::os::fd::AsRawFd::as_raw_fd(file), bytes.end - bytes.start);
    // SAFETY: it takes only numbers, and the file is open.
    unsafe {
        libc::sync_file_range(file, bytes.start as _, length as _, libc::SYNC_FILE_RANGE_WRITE);
    }
}

#[cfg(not(target_os = "linux"))]
fn begin_writing_back(_: &File, _: Range<u64>) {}

impl DiskReader for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let mut filled = 0;
        while filled < buffer.len() {
            match FileExt::read_at(self, &mut buffer[filled..], offset + filled as u64) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(filled)
    }
}
