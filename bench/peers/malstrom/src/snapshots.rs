//! Snapshots as synced files, the least work that Malstrom's persistence interface allows.
//! Its SlateDB back end would put the same bytes through a log and a table.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use malstrom::snapshot::{PersistenceBackend, PersistenceClient, SnapshotVersion};

use crate::or_exit;

#[derive(Clone)]
pub struct Folder(PathBuf);

impl Folder {
    pub fn create(path: &Path) -> io::Result<Self> {
        fs::create_dir_all(path)?;
        Ok(Self(path.to_owned()))
    }

    fn write(&self, name: &str, bytes: &[u8]) -> io::Result<()> {
        let mut file = File::create(self.0.join(name))?;
        file.write_all(bytes)?;
        file.sync_all()
    }
}

impl PersistenceBackend for Folder {
    type Client = Self;

    fn last_commited(&self) -> Option<SnapshotVersion> {
        let version = fs::read_to_string(self.0.join("committed")).ok()?;
        version.parse().ok()
    }

    fn for_version(&self, worker: u64, version: &SnapshotVersion) -> Self {
        or_exit(Self::create(&self.0.join(format!("{version}-{worker}"))))
    }

    fn commit_version(&self, version: &SnapshotVersion) {
        or_exit(self.write("committing", version.to_string().as_bytes()));
        or_exit(fs::rename(self.0.join("committing"), self.0.join("committed")));
    }
}

impl PersistenceClient for Folder {
    fn load(&self, operator: &u64) -> Option<Vec<u8>> {
        fs::read(self.0.join(operator.to_string())).ok()
    }

    fn persist(&mut self, state: &[u8], operator: &u64) {
        or_exit(self.write(&operator.to_string(), state));
    }
}
