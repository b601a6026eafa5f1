//! The real broker and database that `scripts/services` runs.

use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{skip, succeed};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// Where the shared `kafka` or `postgres` is, or `None` after saying that the test is skipped.
pub fn service(name: &str) -> Option<String> {
    let folder = Path::new(ROOT).join("target/services").join(name);
    let address = std::fs::read_to_string(folder.join("address")).ok();
    let process = std::fs::read_to_string(folder.join("pid")).unwrap_or_default();
    let address = address.filter(|_| Path::new("/proc").join(process).exists());
    if address.is_none() {
        skip(&format!("it needs {name}; run scripts/services start"));
    }
    address
}

/// Waits for something that takes a service. The limit only turns a hang into a failure.
#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    for _ in 0..4500 {
        if condition() {
            return;
        }
        std::thread::sleep(forebay::millis(20));
    }
    panic!("the condition never came true");
}

/// A service of the test's own, which it may kill.
pub struct OwnService {
    pub address: String,
    name: &'static str,
    folder: TempDir,
}

impl OwnService {
    /// Skips the test where the shared service is not running, as this one may not be installed.
    pub fn start(name: &'static str) -> Option<Self> {
        Self::prepared(name, |_| {})
    }

    /// `prepare` may put files in the service's folder before it starts.
    pub fn prepared(name: &'static str, prepare: impl FnOnce(&Path)) -> Option<Self> {
        service(name)?;
        let mut own = Self { address: String::new(), name, folder: tempfile::tempdir().unwrap() };
        std::fs::create_dir(own.folder.path().join(name)).unwrap();
        prepare(&own.folder.path().join(name));
        own.run("start");
        own.address =
            std::fs::read_to_string(own.folder.path().join(name).join("address")).unwrap();
        Some(own)
    }

    /// Runs `start`, `stop` or `kill`. The address stays the same.
    pub fn run(&self, action: &str) {
        succeed(&mut self.command(action));
    }

    fn command(&self, action: &str) -> Command {
        let mut script = Command::new(Path::new(ROOT).join("scripts/services"));
        script.args([action, self.name, "--folder"]).arg(self.folder.path());
        script
    }
}

impl Drop for OwnService {
    fn drop(&mut self) {
        let _ = self.command("remove").status();
    }
}
