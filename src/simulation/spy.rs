//! A disk that tells a watcher of each change just before it is made, and leaves the state unlocked.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, io};

use forebay_store::{DirEntry, Disk, DiskReader, DiskWriter, MemoryDisk};

/// Hears the name of an operation, and its file.
pub type Watcher = Arc<dyn Fn(&str, &Path) + Send + Sync>;

pub struct Spy(pub MemoryDisk, pub Watcher);

impl Spy {
    fn before(&self, operation: &str, path: &Path) -> &MemoryDisk {
        self.1(operation, path);
        &self.0
    }
}

impl Disk for Spy {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskWriter>> {
        self.before("create", path).create(path)
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskReader>> {
        self.0.open(path)
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.read(path)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.before("rename", to).rename(from, to)
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        self.before("link", to).link(from, to)
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        self.before("remove", path).remove(path)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        self.before("remove_dir", path).remove_dir(path)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        self.0.list(dir)
    }

    fn create_dir_all(&self, dir: &Path) -> io::Result<()> {
        self.before("create_dir", dir).create_dir_all(dir)
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        self.before("sync_dir", dir).sync_dir(dir)
    }

    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn Send + Sync>>> {
        if path.ends_with("lock") { Ok(Some(Box::new(()))) } else { self.0.lock(path) }
    }
}

impl fmt::Debug for Spy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Spy")
    }
}
