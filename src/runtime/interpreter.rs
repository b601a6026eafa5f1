//! A worker that calls into an interpreter takes its lock once for a whole batch. It lets go here:
//! after each step, and before it waits for anything.

use std::cell::Cell;

thread_local! {
    static RELEASE: Cell<Option<fn()>> = const { Cell::new(None) };
}

/// Has this thread call `release` at the next point where it should hold no such lock.
pub fn release_soon(release: fn()) {
    RELEASE.set(Some(release));
}

#[inline]
pub(crate) fn let_go() {
    if let Some(release) = RELEASE.take() {
        release();
    }
}
