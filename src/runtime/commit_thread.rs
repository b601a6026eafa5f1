//! Runs a process's part of a commit beside its workers, so that the I/O overlaps with the next epoch.

use std::sync::Arc;
use std::thread::JoinHandle;

use super::guard::guard_plainly;
use super::interpreter::let_go;
use super::shared::Shared;
use crate::commit::committer::Committer;
use crate::commit::share::{Cut, Share};
use crate::{Error, Result};

/// The leading process has the committer. The others hand their shares to it.
struct Duty(Option<Committer>);

impl Duty {
    fn commit(&mut self, shared: &Shared, cut: Cut) -> Result<()> {
        if let Some(committer) = &mut self.0 {
            return committer.commit(cut);
        }
        let share = Share::make_durable(shared, cut.draft, cut.checkpoint)?;
        let processes = shared.processes.as_ref().ok_or_else(Error::unlike_jobs)?;
        shared.store.retain(&processes.hand_in(shared, share)?)
    }
}

/// At most one commit is under way. The next waits for it, and so a slow sink slows the sources.
pub(super) struct CommitThread {
    shared: Arc<Shared>,
    idle: Option<Duty>,
    working: Option<JoinHandle<Option<Duty>>>,
}

impl CommitThread {
    pub fn new(shared: Arc<Shared>, committer: Option<Committer>) -> Self {
        Self { shared, idle: Some(Duty(committer)), working: None }
    }

    pub fn is_idle(&self) -> bool {
        self.working.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits for the commit under way. The leading process gets its committer.
    pub fn wait(&mut self) -> Result<Option<&mut Committer>> {
        let_go();
        if let Some(working) = self.working.take() {
            self.idle = working.join().ok().flatten();
        }
        Ok(self.idle.as_mut().ok_or_else(Error::echo)?.0.as_mut())
    }

    pub fn submit(&mut self, cut: Cut) -> Result<()> {
        self.wait()?;
        let (shared, mut duty) = (self.shared.clone(), self.idle.take().ok_or_else(Error::echo)?);
        if shared.environment.seed.is_some() {
            return self.idle.insert(duty).commit(&shared, cut);
        }
        let commit = move || {
            let committed = guard_plainly(|| duty.commit(&shared, cut));
            committed.map_err(|error| shared.fail((0, 0), error)).ok().map(|()| duty)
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
