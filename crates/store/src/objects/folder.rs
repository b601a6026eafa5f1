//! Objects as files, each written under a temporary name and then given its own.

use super::readers::Readers;
use super::staged::{Staged, Temporary};
use super::{Location, Reader};
use crate::{Disk, DiskWriter, Error};
use bytes::Bytes;
use parking_lot::Mutex;
use std::collections::BTreeSet;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

const TEMPORARY: &str = ".forebay-partial";
const WRITE_BUFFER: usize = 128 << 10;

pub(super) struct Folder {
    disk: Arc<dyn Disk>,
    root: PathBuf,
    /// Folders that are known to exist durably.
    prepared: Mutex<BTreeSet<PathBuf>>,
    temporaries: AtomicU64,
    readers: Readers,
}

impl Location for Folder {
    fn put(&self, name: &str, parts: &[Bytes]) -> Result<(), Error> {
        let outcome = self.publish(name, parts, &|from, to| self.disk.rename(from, to));
        self.forget(name);
        outcome.map_err(|cause| self.failed("write", name, &cause))
    }

    fn begin(&self, name: &str) -> Result<Option<Staged>, Error> {
        self.stage(name).map(Some).map_err(|cause| self.failed("write", name, &cause))
    }

    fn put_if_absent(&self, name: &str, bytes: Bytes) -> Result<bool, Error> {
        let disk = &self.disk;
        let link = |from: &Path, to: &Path| {
            disk.link(from, to)?;
            match disk.remove(from) {
                // A run that is starting has swept it away.
                Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(()),
                removed => removed,
            }
        };
        let path = self.root.join(name);
        match self.publish(name, &[bytes], &link) {
            Ok(()) => Ok(true),
            Err(cause)
                if matches!(cause.kind(), ErrorKind::AlreadyExists | ErrorKind::NotFound)
                    && disk.open(&path).is_ok() =>
            {
                Ok(false)
            }
            Err(cause) => Err(self.failed("write", name, &cause)),
        }
    }

    fn get(&self, name: &str) -> Result<Option<Bytes>, Error> {
        match self.disk.read(&self.root.join(name)) {
            Ok(bytes) => Ok(Some(bytes.into())),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(self.failed("read", name, &cause)),
        }
    }

    fn reader(&self, name: &str) -> Result<Arc<Reader>, Error> {
        self.readers.get(name, &|| Reader::open(&*self.disk, &self.root.join(name)))
    }

    fn list(&self, prefix: &str) -> Result<Vec<String>, Error> {
        let mut names = self.files(prefix)?.0;
        names.retain(|name| !name.ends_with(TEMPORARY));
        names.sort();
        Ok(names)
    }

    fn delete(&self, name: &str) -> Result<(), Error> {
        if self.remove(name)? {
            let synced = self.disk.sync_dir(&self.folder_of(name));
            synced.map_err(|cause| self.failed("remove", name, &cause))?;
        }
        Ok(())
    }

    fn discard(&self, name: &str) -> Result<(), Error> {
        self.remove(name).map(drop)
    }

    fn forget(&self, name: &str) {
        self.readers.forget(name);
    }

    fn sweep_temporaries(&self) -> Result<(), Error> {
        let (files, folders) = self.files("")?;
        for name in files.iter().filter(|name| name.ends_with(TEMPORARY)) {
            self.remove(name)?;
        }
        for name in folders {
            let synced = self.disk.sync_dir(&self.root.join(&name));
            synced.map_err(|cause| self.failed("sync", &name, &cause))?;
        }
        Ok(())
    }

    fn describe(&self, name: &str) -> String {
        self.root.join(name).display().to_string()
    }
}

impl Folder {
    pub fn new(disk: Arc<dyn Disk>, root: &Path, first_temporary: u64) -> Self {
        Self {
            disk,
            root: root.to_owned(),
            prepared: Mutex::default(),
            temporaries: AtomicU64::new(first_temporary),
            readers: Readers::default(),
        }
    }

    /// Says whether the file was there.
    fn remove(&self, name: &str) -> Result<bool, Error> {
        let removed = self.disk.remove(&self.root.join(name));
        self.forget(name);
        match removed {
            Ok(()) => Ok(true),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(false),
            Err(cause) => Err(self.failed("remove", name, &cause)),
        }
    }

    /// The files that start with `prefix`, and the folders looked in that hold anything.
    fn files(&self, prefix: &str) -> Result<(Vec<String>, Vec<String>), Error> {
        let start = prefix.rfind('/').map_or("", |slash| &prefix[..=slash]);
        let (mut files, mut folders) = (Vec::new(), Vec::new());
        let mut waiting = vec![start.to_owned()];
        while let Some(folder) = waiting.pop() {
            let entries = self.disk.list(&self.root.join(&folder));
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
        parts: &[Bytes],
        install: &dyn Fn(&Path, &Path) -> io::Result<()>,
    ) -> io::Result<()> {
        let mut staged = self.stage(name)?;
        write_parts(&mut *staged.file, parts)?;
        staged.install(install)
    }

    fn stage(&self, name: &str) -> io::Result<Staged> {
        let Folder { disk, root, prepared, temporaries, .. } = self;
        let folder = self.folder_of(name);
        {
            let mut prepared = prepared.lock();
            if !prepared.contains(&folder) {
                disk.create_dir_all(&folder)?;
                prepared.insert(folder.clone());
            }
        }
        // The lock on the name keeps out other writers, which may count from the same number.
        let (path, lock) = loop {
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
        let temporary = Temporary { disk: disk.clone(), path: Some(path.clone()), _lock: lock };
        Ok(Staged { file: disk.create(&path)?, temporary, folder, path: root.join(name) })
    }

    fn folder_of(&self, name: &str) -> PathBuf {
        match name.rsplit_once('/') {
            Some((folder, _)) => self.root.join(folder),
            None => self.root.clone(),
        }
    }

    fn failed(&self, action: &str, name: &str, cause: &io::Error) -> Error {
        Error::io(action, &self.describe(name), cause)
    }
}

fn write_parts(file: &mut dyn DiskWriter, parts: &[Bytes]) -> io::Result<()> {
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
    file.write_all(&gathered)
}
