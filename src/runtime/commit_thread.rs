//! Runs the committer beside the workers, so that a commit's I/O overlaps with the next epoch.

use std::sync::Arc;
use std::thread::JoinHandle;

use super::guard::guard_plainly;
use super::shared::Shared;
use crate::commit::committer::{Committer, Cut};
use crate::{Error, Result};

/// At most one commit is under way. The next waits for it, and so a slow sink slows the sources.
pub(super) struct CommitThread {
    shared: Arc<Shared>,
    idle: Option<Committer>,
    working: Option<JoinHandle<Option<Committer>>>,
}

impl CommitThread {
    pub fn new(shared: Arc<Shared>, committer: Committer) -> Self {
        Self { shared, idle: Some(committer), working: None }
    }

    pub fn is_idle(&self) -> bool {
        self.working.as_ref().is_none_or(JoinHandle::is_finished)
    }

    pub fn wait(&mut self) -> Result<&mut Committer> {
        if let Some(working) = self.working.take() {
            self.idle = working.join().ok().flatten();
        }
        self.idle.as_mut().ok_or_else(Error::echo)
    }

    pub fn submit(&mut self, cut: Cut) -> Result<()> {
        let inline = self.shared.environment.seed.is_some();
        if inline {
            return self.wait()?.commit(cut);
        }
        self.wait()?;
        let (shared, committer) = (self.shared.clone(), self.idle.take());
        let commit = move || {
            let mut committer = committer?;
            match guard_plainly(|| committer.commit(cut)) {
                Ok(()) => return Some(committer),
                Err(error) => shared.fail((0, 0), error),
            }
            None
        };
        self.working =
            Some(std::thread::Builder::new().name("forebay-commit".into()).spawn(commit)?);
        Ok(())
    }
}

impl Drop for CommitThread {
    fn drop(&mut self) {
        // The state's lock must outlast the commit. Its failure, if any, is already recorded.
        let _ = self.wait();
    }
}
