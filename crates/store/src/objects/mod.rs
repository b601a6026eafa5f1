//! The state location as named objects, each of which appears whole or not at all.

mod readers;

use crate::{Disk, Error};
use bytes::Bytes;
use parking_lot::Mutex;
pub(crate) use readers::Reader;
use readers::Readers;
use std::collections::BTreeSet;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fmt, ops::Range};

const TEMPORARY: &str = ".forebay-partial";
const WRITE_BUFFER: usize = 128 << 10;

/// Objects in a state location. Names are relative, with `/` between their parts.
#[derive(Clone)]
pub struct Objects(Arc<Folder>);

struct Folder {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    /// Folders that are known to exist durably.
    prepared: Mutex<BTreeSet<PathBuf>>,
    temporaries: AtomicU64,
    readers: Readers,
}

impl Objects {
    /// Objects as files under `path`. Creates nothing until the first put.
    pub fn folder(disk: Arc<dyn Disk>, path: &Path) -> Result<Objects, Error> {
        Ok(Self(Arc::new(Folder {
            disk,
            root: path.to_owned(),
            prepared: Mutex::default(),
            temporaries: AtomicU64::new(0),
            readers: Readers::default(),
        })))
    }

    /// Writes `parts` as one object, replacing any other. It is durable on return.
    pub fn put(&self, name: &str, parts: Vec<Vec<u8>>) -> Result<(), Error> {
        self.put_slices(name, &mut parts.iter().map(Vec::as_slice))
    }

    pub(crate) fn put_slices(
        &self,
        name: &str,
        parts: &mut dyn Iterator<Item = &[u8]>,
    ) -> Result<(), Error> {
        let outcome = self.publish(name, parts, &|from, to| self.0.disk.rename(from, to));
        self.0.readers.forget(name);
        outcome.map_err(|cause| self.failed("write", name, &cause))
    }

    /// Writes an object unless it exists, and says whether it did. It is durable on return.
    pub fn put_if_absent(&self, name: &str, bytes: Vec<u8>) -> Result<bool, Error> {
        let disk = &self.0.disk;
        let link = |from: &Path, to: &Path| disk.link(from, to).and_then(|()| disk.remove(from));
        let path = self.0.root.join(name);
        match self.publish(name, &mut [bytes.as_slice()].into_iter(), &link) {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists && disk.open(&path).is_ok() => {
                Ok(false)
            }
            Err(cause) => Err(self.failed("write", name, &cause)),
        }
    }

    /// Reads a whole object, if it exists.
    pub fn get(&self, name: &str) -> Result<Option<Bytes>, Error> {
        match self.0.disk.read(&self.0.root.join(name)) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(self.failed("read", name, &cause)),
        }
    }

    /// Reads part of an object. An object that is missing or too short counts as damaged.
    pub fn get_range(&self, name: &str, range: Range<u64>) -> Result<Bytes, Error> {
        let mut bytes = Vec::new();
        self.reader(name)?.read(range, &mut bytes)?;
        Ok(bytes.into())
    }

    /// The full names that start with `prefix`, sorted.
    pub fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let mut names = self.files(prefix)?.0;
        names.retain(|name| !name.ends_with(TEMPORARY));
        names.sort();
        Ok(names)
    }

    /// Removes an object durably. A missing one is fine.
    pub fn delete(&self, name: &str) -> Result<(), Error> {
        if self.discard(name)? {
            let synced = self.0.disk.sync_dir(&self.folder_of(name));
            synced.map_err(|cause| self.failed("remove", name, &cause))?;
        }
        Ok(())
    }

    /// Removes an object that may come back after a power cut, and says whether it was there.
    pub(crate) fn discard(&self, name: &str) -> Result<bool, Error> {
        let removed = self.0.disk.remove(&self.0.root.join(name));
        self.0.readers.forget(name);
        match removed {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(self.failed("remove", name, &cause)),
        }
    }

    /// Removes what killed puts left behind. Call it at the start, while nobody else writes.
    ///
    /// It also syncs every folder. A put that was killed just before its last sync left an object
    /// that the new run can see, and must not lose after acting on it.
    pub fn sweep_temporaries(&self) -> Result<(), Error> {
        let (files, folders) = self.files("")?;
        for name in files.iter().filter(|name| name.ends_with(TEMPORARY)) {
            self.discard(name)?;
        }
        for name in folders {
            let synced = self.0.disk.sync_dir(&self.0.root.join(&name));
            synced.map_err(|cause| self.failed("sync", &name, &cause))?;
        }
        Ok(())
    }

    /// Where an object is, for a message.
    pub fn describe(&self, name: &str) -> String {
        self.0.root.join(name).display().to_string()
    }

    pub(crate) fn reader(&self, name: &str) -> Result<Arc<Reader>, Error> {
        self.0.readers.get(name, &|| Reader::open(&*self.0.disk, &self.0.root.join(name)))
    }

    /// The files that start with `prefix`, and the folders looked in that hold anything.
    fn files(&self, prefix: &str) -> Result<(Vec<String>, Vec<String>), Error> {
        let start = prefix.rfind('/').map_or("", |slash| &prefix[..=slash]);
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        let mut waiting = vec![start.to_owned()];
        while let Some(folder) = waiting.pop() {
            let entries = self.0.disk.list(&self.0.root.join(&folder));
            let entries = entries.map_err(|cause| self.failed("list", &folder, &cause))?;
            for entry in &entries {
                let name = format!("{folder}{}", entry.name);
                match (name.starts_with(prefix), entry.is_dir) {
                    (true, true) => waiting.push(name + "/"),
                    (true, false) => files.push(name),
                    (false, _) => {}
                }
            }
            if !entries.is_empty() {
                folders.push(folder);
            }
        }
        Ok((files, folders))
    }

    fn publish(
        &self,
        name: &str,
        parts: &mut dyn Iterator<Item = &[u8]>,
        install: &dyn Fn(&Path, &Path) -> io::Result<()>,
    ) -> io::Result<()> {
        let Folder { disk, root, prepared, temporaries, .. } = &*self.0;
        let folder = self.folder_of(name);
        {
            let mut prepared = prepared.lock();
            if !prepared.contains(&folder) {
                disk.create_dir_all(&folder)?;
                prepared.insert(folder.clone());
            }
        }
        // The lock on the name keeps out other writers, which count from zero as well.
        let (temporary, _lock) = loop {
            let number = temporaries.fetch_add(1, Ordering::Relaxed);
            let path = root.join(format!("{name}.{number}{TEMPORARY}"));
            if let Some(lock) = disk.lock(&path)? {
                // One with bytes in it is a leftover, and may be a second name of an object.
                match disk.open(&path).and_then(|file| file.size()) {
                    Ok(0) => break (path, lock),
                    Err(cause) if cause.kind() != ErrorKind::NotFound => return Err(cause),
                    _ => {}
                }
            }
        };
        let written = write_file(&**disk, &temporary, parts);
        if let Err(cause) = written.and_then(|()| install(&temporary, &root.join(name))) {
            // If this fails too, the next sweep removes it.
            let _ = disk.remove(&temporary);
            return Err(cause);
        }
        disk.sync_dir(&folder)
    }

    fn folder_of(&self, name: &str) -> PathBuf {
        match name.rsplit_once('/') {
            Some((folder, _)) => self.0.root.join(folder),
            None => self.0.root.clone(),
        }
    }

    fn failed(&self, action: &str, name: &str, cause: &io::Error) -> Error {
        Error::io(action, &self.describe(name), cause)
    }
}

fn write_file(
    disk: &dyn Disk,
    path: &Path,
    parts: &mut dyn Iterator<Item = &[u8]>,
) -> io::Result<()> {
    let mut file = disk.create(path)?;
    // Small parts are gathered to save system calls. Large ones pass through without a copy.
    let mut gathered = Vec::new();
    for part in parts {
        if gathered.len() + part.len() > WRITE_BUFFER {
            file.write_all(&gathered)?;
            gathered.clear();
        }
        match part.len() > WRITE_BUFFER / 2 && gathered.is_empty() {
            true => file.write_all(part)?,
            false => gathered.extend_from_slice(part),
        }
    }
    file.write_all(&gathered)?;
    file.sync()
}

impl fmt::Debug for Objects {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Objects({})", self.0.root.display())
    }
}
