//! A disk in memory that fails, crashes and loses power on request.

use super::volume::{Content, File, Node, Volume, normal};
use super::{DirEntry, Disk, DiskReader, DiskWriter, parent};
use parking_lot::{Mutex, MutexGuard};
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, sync::Arc};

/// What goes wrong at an operation of a [`MemoryDisk`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// This operation and all later ones fail, reads included.
    Crash,
    /// This operation fails and changes nothing.
    Error,
    /// A write stores half its bytes and fails. Any other operation just fails.
    ShortWrite,
    /// From this operation on, whatever needs space fails.
    Full,
}

/// A disk in memory. Its clones share the same files.
#[derive(Clone, Default)]
pub struct MemoryDisk(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    volume: Volume,
    operations: u64,
    faults: BTreeMap<u64, Fault>,
    crashed: bool,
    full: bool,
    ignored_syncs: Vec<String>,
    locks: BTreeSet<PathBuf>,
}

#[derive(PartialEq)]
enum Space {
    Needed,
    NotNeeded,
}

impl MemoryDisk {
    /// A new, independent disk, as found after a kill or, with `lose_unsynced`, a power cut. It
    /// has no faults or locks and counts operations from zero. Ignored syncs stay ignored.
    pub fn after_crash(&self, seed: u64, lose_unsynced: bool) -> MemoryDisk {
        let state = self.0.lock();
        let volume = match lose_unsynced {
            true => state.volume.after_power_cut(seed),
            false => state.volume.after_kill(),
        };
        let ignored_syncs = state.ignored_syncs.clone();
        Self(Arc::new(Mutex::new(State { volume, ignored_syncs, ..State::default() })))
    }

    /// How many changes and syncs were attempted, which is also the number of the next.
    pub fn operations(&self) -> u64 {
        self.0.lock().operations
    }

    /// Plans a fault. Operations are numbered from zero.
    pub fn fail_at(&self, operation: u64, fault: Fault) {
        self.0.lock().faults.insert(operation, fault);
    }

    /// Every file with its length, in order of path.
    pub fn files(&self) -> Vec<(PathBuf, u64)> {
        let state = self.0.lock();
        let files = state.volume.names.iter().filter_map(|(path, node)| match node {
            Node::File(file) => Some((path.clone(), file.lock().bytes.len() as u64)),
            Node::Folder => None,
        });
        files.collect()
    }

    /// Plants a bug: a sync of a file or folder whose path holds `substring` does nothing.
    pub fn ignore_syncs_of(&self, substring: &str) {
        self.0.lock().ignored_syncs.push(substring.to_owned());
    }

    fn alive(&self) -> io::Result<MutexGuard<'_, State>> {
        let state = self.0.lock();
        match state.crashed {
            true => Err(io::Error::other("simulated crash")),
            false => Ok(state),
        }
    }

    fn operate(&self, space: Space) -> io::Result<MutexGuard<'_, State>> {
        let mut state = self.alive()?;
        state.count(space)?;
        Ok(state)
    }
}

impl State {
    fn count(&mut self, space: Space) -> io::Result<()> {
        self.operations += 1;
        match self.faults.remove(&(self.operations - 1)) {
            Some(Fault::Crash) => {
                self.crashed = true;
                return Err(io::Error::other("simulated crash"));
            }
            Some(Fault::Error) => return Err(io::Error::other("simulated disk error")),
            Some(Fault::ShortWrite) => {
                return Err(io::Error::new(ErrorKind::WriteZero, "simulated short write"));
            }
            Some(Fault::Full) => self.full = true,
            None => {}
        }
        match self.full && space == Space::Needed {
            true => Err(ErrorKind::StorageFull.into()),
            false => Ok(()),
        }
    }

    fn honors_sync(&self, path: &Path) -> bool {
        let path = path.to_string_lossy();
        !self.ignored_syncs.iter().any(|part| path.contains(part))
    }
}

impl Disk for MemoryDisk {
    fn create(&self, path: &Path) -> io::Result<Box<dyn DiskWriter>> {
        let (mut state, path) = (self.operate(Space::Needed)?, normal(path));
        let file = match state.volume.file(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let file = File::default();
                state.volume.set(&path, Some(Node::File(file.clone())))?;
                file
            }
            file => file?,
        };
        *file.lock() = Content { modified: state.operations, ..Content::default() };
        Ok(Box::new(OpenFile { disk: self.clone(), path, file }))
    }

    fn open(&self, path: &Path) -> io::Result<Box<dyn DiskReader>> {
        let path = normal(path);
        let file = self.alive()?.volume.file(&path)?;
        Ok(Box::new(OpenFile { disk: self.clone(), path, file }))
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        Ok(self.alive()?.volume.file(&normal(path))?.lock().bytes.clone())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        let volume = &mut self.operate(Space::NotNeeded)?.volume;
        let (from, to) = (normal(from), normal(to));
        let file = Some(Node::File(volume.file(&from)?));
        if volume.is_folder(&to) {
            Err(ErrorKind::IsADirectory.into())
        } else if parent(&from) == parent(&to) {
            volume.change(parent(&from), vec![(from.clone(), None), (to, file)])
        } else {
            volume.set(&to, file)?;
            volume.set(&from, None)
        }
    }

    fn link(&self, from: &Path, to: &Path) -> io::Result<()> {
        let (volume, to) = (&mut self.operate(Space::NotNeeded)?.volume, normal(to));
        let file = volume.file(&normal(from))?;
        if volume.names.contains_key(&to) {
            return Err(ErrorKind::AlreadyExists.into());
        }
        volume.set(&to, Some(Node::File(file)))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        let (volume, path) = (&mut self.operate(Space::NotNeeded)?.volume, normal(path));
        volume.file(&path)?;
        volume.set(&path, None)
    }

    fn remove_dir(&self, path: &Path) -> io::Result<()> {
        let (volume, path) = (&mut self.operate(Space::NotNeeded)?.volume, normal(path));
        if !volume.is_folder(&path) {
            return Err(ErrorKind::NotFound.into());
        }
        if volume.children(&path).next().is_some() {
            return Err(ErrorKind::DirectoryNotEmpty.into());
        }
        volume.set(&path, None)
    }

    fn list(&self, dir: &Path) -> io::Result<Vec<DirEntry>> {
        let (state, dir) = (self.alive()?, normal(dir));
        if state.volume.file(&dir).is_ok() {
            return Err(ErrorKind::NotADirectory.into());
        }
        let entries = state.volume.children(&dir).map(|(path, node)| {
            let content = match node {
                Node::File(file) => Some(file.lock()),
                Node::Folder => None,
            };
            let age = Duration::from_millis(content.as_ref().map_or(0, |file| file.modified));
            DirEntry {
                name: path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
                is_dir: content.is_none(),
                size: content.map_or(0, |file| file.bytes.len() as u64),
                modified: SystemTime::UNIX_EPOCH + age,
            }
        });
        Ok(entries.collect())
    }

    fn create_dir_all(&self, dir: &Path) -> io::Result<()> {
        let dir = normal(dir);
        if self.alive()?.volume.is_folder(&dir) {
            return Ok(());
        }
        self.create_dir_all(parent(&dir))?;
        let volume = &mut self.operate(Space::Needed)?.volume;
        if volume.file(&dir).is_ok() {
            return Err(ErrorKind::AlreadyExists.into());
        }
        volume.set(&dir, Some(Node::Folder))?;
        volume.sync(parent(&dir));
        Ok(())
    }

    fn sync_dir(&self, dir: &Path) -> io::Result<()> {
        let (mut state, dir) = (self.operate(Space::NotNeeded)?, normal(dir));
        if !state.volume.is_folder(&dir) {
            return Err(ErrorKind::NotFound.into());
        }
        if state.honors_sync(&dir) {
            state.volume.sync(&dir);
        }
        Ok(())
    }

    fn lock(&self, path: &Path) -> io::Result<Option<Box<dyn Send + Sync>>> {
        let (mut state, path) = (self.alive()?, normal(path));
        if !state.volume.names.contains_key(&path) {
            state.volume.set(&path, Some(Node::File(File::default())))?;
        }
        if !state.locks.insert(path.clone()) {
            return Ok(None);
        }
        Ok(Some(Box::new(Lock { disk: self.clone(), path })))
    }
}

impl fmt::Debug for MemoryDisk {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("MemoryDisk")
    }
}

struct Lock {
    disk: MemoryDisk,
    path: PathBuf,
}

impl Drop for Lock {
    fn drop(&mut self) {
        self.disk.0.lock().locks.remove(&self.path);
    }
}

struct OpenFile {
    disk: MemoryDisk,
    path: PathBuf,
    file: File,
}

impl io::Write for OpenFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut state = self.disk.alive()?;
        let outcome = state.count(Space::Needed);
        let stored = match &outcome {
            Ok(()) => bytes.len(),
            Err(error) if error.kind() == ErrorKind::WriteZero => bytes.len() / 2,
            Err(_) => 0,
        };
        let mut content = self.file.lock();
        content.bytes.extend_from_slice(&bytes[..stored]);
        content.modified = state.operations;
        outcome.map(|()| stored)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl DiskWriter for OpenFile {
    fn sync(&mut self) -> io::Result<()> {
        if self.disk.operate(Space::NotNeeded)?.honors_sync(&self.path) {
            let mut content = self.file.lock();
            content.synced = content.bytes.len();
        }
        Ok(())
    }
}

impl DiskReader for OpenFile {
    fn size(&self) -> io::Result<u64> {
        let _state = self.disk.alive()?;
        Ok(self.file.lock().bytes.len() as u64)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<usize> {
        let _state = self.disk.alive()?;
        let content = self.file.lock();
        let rest = content.bytes.get(offset as usize..).unwrap_or_default();
        let count = rest.len().min(buffer.len());
        buffer[..count].copy_from_slice(&rest[..count]);
        Ok(count)
    }
}
