//! Runs a process's part of a commit beside its workers, so that the I/O overlaps with the next epoch.

use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Duration;

use forebay_value::Time;

use super::environment::has_elapsed;
use super::guard::guard_plainly;
use super::interpreter::let_go;
use super::shared::Shared;
use crate::commit::committer::Committer;
use crate::commit::share::{Cut, Share};
use crate::watch::log;
use crate::{Error, Result};

const LOG_EVERY: Duration = Duration::from_secs(10);

/// The leading process has the committer. The others hand their shares to it.
struct Duty {
    committer: Option<Committer>,
    logged_at: Option<Time>,
}

impl Duty {
    fn commit(&mut self, shared: &Shared, cut: Cut) -> Result<()> {
        let Some(committer) = &mut self.committer else {
            let share = Share::make_durable(shared, cut.draft, cut.checkpoint)?;
            let processes = shared.processes.as_ref().ok_or_else(Error::unlike_jobs)?;
            return shared.store.retain(&processes.hand_in(shared, share)?);
        };
        let (board, cut_at) = (shared.settings.control.board(), cut.time);
        board.inspect(|board| board.on_commits(|commits, now| commits.begin(now)));
        committer.commit(cut)?;
        board.inspect(|board| board.on_commits(|commits, now| commits.end(&committer.last, now)));
        if shared.settings.json_log
            && self.logged_at.is_none_or(|at| has_elapsed(at, LOG_EVERY, cut_at))
        {
            self.logged_at = Some(cut_at);
            log::commit(&committer.last, shared.environment.clock.now().since(cut_at));
        }
        Ok(())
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
        Self { shared, idle: Some(Duty { committer, logged_at: None }), working: None }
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
        Ok(self.idle.as_mut().ok_or_else(Error::echo)?.committer.as_mut())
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
