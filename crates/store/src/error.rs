//! An error names the file, the cause and the way out.

use std::{fmt, io, sync::Arc};

/// A failure of storage.
#[derive(Clone, Debug)]
pub struct Error {
    message: Arc<str>,
    damage: bool,
}

impl Error {
    /// Whether a stored file is missing or is not as it was written.
    pub fn is_damage(&self) -> bool {
        self.damage
    }

    pub(crate) fn new(message: impl fmt::Display) -> Self {
        Self { message: message.to_string().into(), damage: false }
    }

    pub(crate) fn damaged(file: &str, cause: impl fmt::Display) -> Self {
        let way_out = "Restore the file from a backup, or start from an earlier savepoint";
        let message = format!("state file {file} is damaged: {cause}. {way_out}");
        Self { message: message.into(), damage: true }
    }

    /// A failure of S3, whose cause has its own way out.
    pub(crate) fn remote(action: &str, url: &str, cause: &io::Error) -> Self {
        Self::new(format!("cannot {action} {url}: {cause}"))
    }

    pub(crate) fn io(action: &str, file: &str, cause: &io::Error) -> Self {
        use io::ErrorKind::*;
        let way_out = match cause.kind() {
            StorageFull | QuotaExceeded => "Free some space",
            PermissionDenied | ReadOnlyFilesystem => "Give this user access to the folder",
            _ => "Check the folder and its disk",
        };
        Self::new(format!(
            "cannot {action} {file}: {cause}. {way_out}, then run the job again to resume from \
             its last commit"
        ))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}
