//! The files of an output folder, on a disk or on S3. Names are relative to the folder.

use std::io::{self, ErrorKind::NotFound, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use forebay_store::{Bytes, Disk, DiskWriter, Fetched, Prefix};

use crate::Result;
use crate::runtime::environment::Environment;
use crate::runtime::location::s3_prefix;

#[derive(Clone)]
pub(super) enum OutputFiles {
    Disk(Arc<dyn Disk>, PathBuf),
    S3(Prefix),
}

impl OutputFiles {
    pub fn new(path: &Path, environment: &Environment) -> Result<Self> {
        Ok(match s3_prefix(environment, path)? {
            Some(prefix) => Self::S3(prefix),
            None => Self::Disk(environment.disk.clone(), path.into()),
        })
    }

    /// Whether a file is held in memory until it is synced.
    pub fn holds_writes(&self) -> bool {
        matches!(self, Self::S3(_))
    }

    /// Makes a subfolder ready for [`swap`](Self::swap).
    pub fn prepare(&self, folder: &str) -> io::Result<()> {
        match self {
            Self::Disk(disk, root) => disk.create_dir_all(&root.join(folder)),
            Self::S3(prefix) => prefix.require_conditional_writes(),
        }
    }

    /// The names that begin with `start`, in the one folder that it leads to.
    pub fn list(&self, start: &str) -> io::Result<Vec<String>> {
        let mut names = match self {
            Self::Disk(disk, root) => {
                let folder = start.trim_end_matches(|c| c != '/');
                let entries = disk.list(&within(root, folder))?.into_iter();
                Vec::from_iter(entries.map(|entry| format!("{folder}{}", entry.name)))
            }
            Self::S3(prefix) => Vec::from_iter(prefix.list(start)?.into_iter().map(|it| it.name)),
        };
        names.retain(|name| name.strip_prefix(start).is_some_and(|rest| !rest.contains('/')));
        Ok(names)
    }

    pub fn read(&self, name: &str) -> io::Result<Option<Fetched>> {
        match self {
            Self::Disk(disk, root) => Ok(if_found(disk.read(&root.join(name)))?
                .map(|bytes| Fetched { bytes: bytes.into(), ..Fetched::default() })),
            Self::S3(prefix) => prefix.get(name),
        }
    }

    pub fn exists(&self, name: &str) -> io::Result<bool> {
        match self {
            Self::Disk(disk, root) => Ok(if_found(disk.open(&root.join(name)))?.is_some()),
            Self::S3(prefix) => prefix.exists(name),
        }
    }

    pub fn create(&self, name: &str) -> io::Result<Box<dyn DiskWriter>> {
        match self {
            Self::Disk(disk, root) => disk.create(&root.join(name)),
            Self::S3(prefix) => Ok(Box::new(Upload {
                prefix: prefix.clone(),
                name: name.into(),
                parts: Vec::new(),
            })),
        }
    }

    /// Replaces a file if it is still as it was `found`, and says whether it did.
    ///
    /// A disk cannot do that in one step. So the look comes after `temporary` is written, and a
    /// run that takes over removes that file: a writer frozen after its look has nothing to rename.
    pub fn swap(
        &self,
        name: &str,
        found: Option<&Fetched>,
        bytes: Vec<u8>,
        temporary: &str,
    ) -> io::Result<bool> {
        let (disk, root) = match self {
            Self::Disk(disk, root) => (disk, root),
            Self::S3(prefix) => return prefix.swap(name, found.map(|it| &*it.tag), bytes.into()),
        };
        let mut file = self.create(temporary)?;
        file.write_all(&bytes)?;
        file.sync()?;
        if self.read(name)?.map(|now| now.bytes).as_ref() != found.map(|found| &found.bytes) {
            return self.remove(temporary).map(|()| false);
        }
        Ok(if_found(disk.rename(&root.join(temporary), &root.join(name)))?.is_some())
    }

    /// On S3 this takes two steps, and repeating the first is harmless.
    pub fn rename(&self, from: &str, to: &str) -> io::Result<()> {
        let renamed = match self {
            Self::Disk(disk, root) => disk.rename(&root.join(from), &root.join(to)),
            Self::S3(prefix) => prefix.copy(from, to).and_then(|()| prefix.delete(from)),
        };
        // A run that was frozen may have woken, and published the same committed part.
        let is_done =
            || matches!(self.exists(from), Ok(false)) && matches!(self.exists(to), Ok(true));
        renamed.or_else(|error| if is_done() { Ok(()) } else { Err(error) })
    }

    /// A missing file is fine.
    pub fn remove(&self, name: &str) -> io::Result<()> {
        match self {
            Self::Disk(disk, root) => if_found(disk.remove(&root.join(name))).map(drop),
            Self::S3(prefix) => prefix.delete(name),
        }
    }

    /// Makes the names in a subfolder durable, or with `""` those in the folder itself.
    pub fn sync(&self, folder: &str) -> io::Result<()> {
        match self {
            Self::Disk(disk, root) => disk.sync_dir(&within(root, folder)),
            Self::S3(_) => Ok(()),
        }
    }
}

fn within(root: &Path, folder: &str) -> PathBuf {
    if folder.is_empty() { root.into() } else { root.join(folder.trim_end_matches('/')) }
}

fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

struct Upload {
    prefix: Prefix,
    name: String,
    parts: Vec<Bytes>,
}

impl Write for Upload {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.parts.push(Bytes::copy_from_slice(bytes));
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl DiskWriter for Upload {
    fn sync(&mut self) -> io::Result<()> {
        self.prefix.put(&self.name, &self.parts)
    }
}
