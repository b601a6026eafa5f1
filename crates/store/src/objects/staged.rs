//! A file that is still being written, under a temporary name.

use crate::{Disk, DiskWriter, Error};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// An object that is written piece by piece. If it is dropped unfinished, it never appears.
pub struct Staged {
    pub(super) file: Box<dyn DiskWriter>,
    pub(super) temporary: Temporary,
    pub(super) folder: PathBuf,
    pub(super) path: PathBuf,
}

pub(super) struct Temporary {
    pub disk: Arc<dyn Disk>,
    /// `None` once the file has its own name.
    pub path: Option<PathBuf>,
    pub _lock: Box<dyn Send + Sync>,
}

impl Staged {
    /// Appends bytes.
    pub fn write(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.file.write_all(bytes).map_err(|cause| self.failed(&cause))
    }

    /// Gives the object its name. It is durable on return.
    pub fn finish(mut self) -> Result<(), Error> {
        let disk = self.temporary.disk.clone();
        self.install(&|from, to| disk.rename(from, to)).map_err(|cause| self.failed(&cause))
    }

    pub(super) fn install(
        &mut self,
        install: &dyn Fn(&Path, &Path) -> io::Result<()>,
    ) -> io::Result<()> {
        self.file.sync()?;
        self.temporary.path.iter().try_for_each(|temporary| install(temporary, &self.path))?;
        self.temporary.path = None;
        self.temporary.disk.sync_dir(&self.folder)
    }

    fn failed(&self, cause: &io::Error) -> Error {
        Error::io("write", &self.path.display().to_string(), cause)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        // If this fails, the next sweep removes it.
        self.path.iter().for_each(|path| drop(self.disk.remove(path)));
    }
}
