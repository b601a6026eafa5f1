//! A connection on a thread of its own, so that a job can leave one that hangs.
//!
//! The PostgreSQL client runs a tokio runtime, which must not be used or dropped inside another.
//! On this thread it never is, whatever the job is embedded in.

use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use forebay_value::format_duration;

use super::address::Address;
use super::connection::Connection;
use super::plan::{Request, Role};
use crate::runtime::shared::Shared;
use crate::{Error, ErrorKind, Result};

const TICK: Duration = Duration::from_millis(100);
/// After this long without an answer, the job says so, and a pause waits no longer.
const SLOW: Duration = Duration::from_secs(5);

/// The connection, once it has been opened.
type Slot = Option<Box<dyn Connection>>;
type Task = Box<dyn FnOnce(&mut Slot) + Send>;

pub(super) struct Session {
    address: Arc<Address>,
    place: String,
    role: Role,
    /// Doubles whenever it runs out, so that work which is merely slow gets done.
    timeout: Duration,
    thread: Option<(Sender<Task>, JoinHandle<()>)>,
}

impl Session {
    pub fn new(Request { table, role, .. }: &Request) -> Self {
        let address = table.database.0.clone();
        Self { timeout: address.timeout, place: table.place(), address, role: *role, thread: None }
    }

    /// Any failure closes the connection, and so ends its transaction. The next call opens another.
    pub fn call<R: Send + 'static>(
        &mut self,
        shared: &Shared,
        work: impl FnOnce(&mut dyn Connection) -> Result<R> + Send + 'static,
    ) -> Result<R> {
        let (address, role) = (self.address.clone(), self.role);
        let (answer, answered) = channel();
        let task = move |slot: &mut Slot| {
            let connection = slot.take().map_or_else(|| (address.connect)(role), Ok);
            let _ = answer.send(connection.and_then(|mut connection| {
                let result = work(&mut *connection)?;
                *slot = Some(connection);
                Ok(result)
            }));
        };
        self.send(Box::new(task))?;
        self.wait(shared, &answered).map_err(|error| match error.kind() {
            ErrorKind::Refused => Error::output(error).at(&self.place),
            _ => error.at(&self.place),
        })
    }

    pub fn close(&mut self) {
        if let Some((tasks, thread)) = self.thread.take() {
            drop(tasks);
            // An idle SQLite connection closes at once, and tidies its files as it does.
            if self.address.dialect == super::connection::Dialect::Sqlite {
                let _ = thread.join();
            }
        }
    }

    fn send(&mut self, task: Task) -> Result<()> {
        if self.thread.is_none() {
            let (tasks, given) = channel::<Task>();
            let serve = move || {
                let mut slot = None;
                given.iter().for_each(|task| task(&mut slot));
            };
            let thread = std::thread::Builder::new().name("forebay-sql".into()).spawn(serve)?;
            self.thread = Some((tasks, thread));
        }
        // If the thread is gone, the wait for the answer says so.
        self.thread.as_ref().map(|(tasks, _)| tasks.send(task));
        Ok(())
    }

    fn wait<R>(&mut self, shared: &Shared, answered: &Receiver<Result<R>>) -> Result<R> {
        let mut waited = Duration::ZERO;
        let silence = |waited| format!("no answer for {}", format_duration(waited));
        let failure = loop {
            match answered.recv_timeout(TICK) {
                Ok(result) => return result,
                Err(RecvTimeoutError::Timeout) => waited += TICK,
                Err(RecvTimeoutError::Disconnected) => break Error::output("the client panicked"),
            }
            if shared.has_failed() {
                break Error::echo();
            }
            if waited >= self.timeout || (waited >= SLOW && shared.settings.control.is_pausing()) {
                self.timeout = self.timeout.saturating_mul(2);
                break Error::passing(silence(waited));
            }
            if waited == SLOW {
                shared.notify(&format!("{}: {}. Waiting for it.", self.place, silence(waited)));
            }
        };
        // The thread closes its connection when the call ends, if it ever does.
        self.thread = None;
        Err(failure)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.close();
    }
}
