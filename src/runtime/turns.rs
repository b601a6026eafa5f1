//! Lets one worker run at a time, in a fixed order, so that a simulated run replays exactly.

use std::sync::{Condvar, Mutex, PoisonError};

use super::shared::lock;

pub(crate) struct Turns {
    /// Whose turn it is, and who is still running.
    state: Mutex<(usize, Vec<bool>)>,
    /// One for each worker, so that only the next is woken.
    calls: Vec<Condvar>,
}

impl Turns {
    pub fn new(workers: usize) -> Self {
        let calls = (0..workers).map(|_| Condvar::new()).collect();
        Self { state: Mutex::new((0, vec![true; workers])), calls }
    }

    pub fn wait(&self, worker: usize) {
        let waiting = self.calls[worker].wait_while(lock(&self.state), |(turn, _)| *turn != worker);
        drop(waiting.unwrap_or_else(PoisonError::into_inner));
    }

    /// Gives the turn to the next worker. With `stay`, waits for it to come round again.
    pub fn pass(&self, worker: usize, stay: bool) {
        let next = {
            let (turn, running) = &mut *lock(&self.state);
            running[worker] = stay;
            let mut after = (1..=running.len()).map(|step| (worker + step) % running.len());
            *turn = after.find(|next| running[*next]).unwrap_or(worker);
            *turn
        };
        self.calls[next].notify_one();
        if stay {
            self.wait(worker);
        }
    }
}
