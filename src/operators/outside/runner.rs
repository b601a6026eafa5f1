//! Runs users' futures on a tokio runtime that a step's workers share.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;

use crate::runtime::guard::{Failure, guard};
use crate::{Error, Result};

pub(super) type Reply<U> = Pin<Box<dyn Future<Output = Result<U>> + Send>>;

/// How often an inline runtime gets to poll its tasks in one round.
const TURNS: usize = 16;

pub(super) struct Runner {
    /// Taken only to shut it down.
    runtime: Option<Runtime>,
    /// In a test rig or simulation nothing runs in the background: futures move only in rounds.
    inline: bool,
    permits: Arc<Semaphore>,
}

impl Runner {
    pub fn new(concurrency: usize, inline: bool) -> Result<Self> {
        let mut builder =
            if inline { Builder::new_current_thread() } else { Builder::new_multi_thread() };
        let runtime = builder.thread_name("forebay-calls").enable_all().build();
        let runtime = runtime.map_err(|error| Error::from(error).at("cannot start a runtime"))?;
        Ok(Self { runtime: Some(runtime), inline, permits: Arc::new(Semaphore::new(concurrency)) })
    }

    pub fn permit(&self) -> Option<OwnedSemaphorePermit> {
        self.permits.clone().try_acquire_owned().ok()
    }

    /// Starts the future that `make` returns. `make` may use the runtime too.
    pub fn start<U: Send + 'static>(
        &self,
        permit: OwnedSemaphorePermit,
        make: impl FnOnce() -> Reply<U>,
    ) -> Result<Task<U>, Failure> {
        let _inside = self.runtime.as_ref().map(Runtime::enter);
        let reply = guard(|| Ok(make()))?;
        Ok(Task(tokio::spawn(async move {
            let _running = permit;
            reply.await
        })))
    }

    /// Lets an inline runtime's futures go as far as they can, and then on for `longer`.
    pub fn drive(&self, longer: Duration) {
        let Some(runtime) = self.runtime.as_ref().filter(|_| self.inline) else { return };
        runtime.block_on(async {
            for _ in 0..TURNS {
                tokio::task::yield_now().await;
            }
            if !longer.is_zero() {
                tokio::time::sleep(longer).await;
            }
        });
    }
}

impl Drop for Runner {
    /// A pause must not wait for a call that blocks.
    fn drop(&mut self) {
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

/// A running attempt. Dropping it cancels the future.
pub(super) struct Task<U>(JoinHandle<Result<U>>);

impl<U> Task<U> {
    /// What the future returned, or else that it panicked. `None` while it runs.
    pub fn outcome(&mut self) -> Option<Result<Result<U>, Failure>> {
        if !self.0.is_finished() {
            return None;
        }
        let polled = Pin::new(&mut self.0).poll(&mut Context::from_waker(Waker::noop()));
        let Poll::Ready(joined) = polled else { return None };
        Some(joined.or_else(|error| match error.try_into_panic() {
            Ok(panic) => guard(|| std::panic::resume_unwind(panic)),
            Err(cancelled) => Err(Failure::Fatal(cancelled.into())),
        }))
    }
}

impl<U> Drop for Task<U> {
    fn drop(&mut self) {
        self.0.abort();
    }
}
