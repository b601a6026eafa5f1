//! The file system as an interface, so that a test can put faults and power cuts under it.

mod memory;
mod os;
mod volume;

use std::{fmt::Debug, io, path::Path, time::SystemTime};

pub use memory::{Fault, MemoryDisk};
pub use os::OsDisk;

/// A file system. File bytes are durable after [`DiskWriter::sync`], and names after
/// [`Disk::sync_dir`].
pub trait Disk: Send + Sync + Debug + 'static {
    /// Creates a file, or empties the one that is there.
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskWriter>>;
    /// Opens a file for reading.
    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskReader>>;
    /// Reads a whole file.
    fn read(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// Moves a file atomically, replacing `to`.
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Gives a file a second name. Fails with `AlreadyExists` if `to` exists.
    fn link(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Removes an empty folder.
    fn remove_dir(&self, path: &Path) -> io::Result<()>;
    /// Lists a folder in order of name. A missing folder is empty.
    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>>;
    /// Creates a folder and its parents, durably.
    fn create_dir_all(&self, dir: &Path) -> io::Result<()>;
    /// Makes the names in a folder durable.
    fn sync_dir(&self, dir: &Path) -> io::Result<()>;
    /// Locks a file, creating it if need be. Gives `None` if another holds the lock. The lock is
    /// freed when the value is dropped or the process dies.
    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn Send + Sync>>>;
}

/// A file being written. Writes are not buffered.
pub trait DiskWriter: io::Write + Send {
    /// Makes the bytes written so far durable.
    fn sync(&mut self) -> io::Result<()>;
}

/// A file being read.
pub trait DiskReader: Send + Sync {
    /// The file's present length.
    fn size(&self) -> io::Result<u64>;
    /// Reads from `offset` and gives the count, which is less than the buffer's length only at
    /// the end of the file.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize>;
}

/// A file or folder in a listing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DirEntry {
    /// The name within the folder.
    pub name: String,
    /// Whether it is a folder.
    pub is_dir: bool,
    /// A file's length.
    pub size: u64,
    /// When it last changed.
    pub modified: SystemTime,
}

/// The folder that holds `path`.
fn parent(path: &Path) -> &Path {
    path.parent().unwrap_or(Path::new(""))
}
