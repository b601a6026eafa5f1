//! Shows that a job runs on a folder, in a way that can be looked at.
//!
//! A lock can be tested only by taking it, and whoever had the file `lock` for a moment could turn
//! a starting job away. So a job also locks the folder itself, and runs on if it cannot.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

const TRIES: usize = 100;

pub(crate) struct Presence(File);

impl Drop for Presence {
    /// Closing the folder would not do while a fork of this process has it open.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Holds the folder until the result is dropped.
pub(crate) fn hold(folder: &Path) -> Option<Presence> {
    let folder = File::open(folder).ok()?;
    for _ in 0..TRIES {
        match folder.try_lock() {
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
            outcome => return outcome.ok().map(|()| Presence(folder)),
        }
    }
    None
}

/// `None` for a URL, and for a file system without locks.
pub(super) fn is_held(state: &Path) -> Option<bool> {
    let folder = File::open(state).ok()?;
    match folder.try_lock_shared() {
        Ok(()) => folder.unlock().ok().map(|()| false),
        Err(TryLockError::WouldBlock) => Some(true),
        Err(TryLockError::Error(_)) => None,
    }
}
