//! Python's lock. A worker takes it at a batch's first call, and holds it until the engine is about
//! to wait or goes on to the next step.

#![allow(unsafe_code, reason = "PyO3 holds the lock only within one closure")]

use std::cell::Cell;

use pyo3::{Python, ffi};

#[derive(Clone, Copy, Default)]
struct Hold {
    is_worker: bool,
    /// How many calls of `with` are under way.
    depth: u32,
    held: Option<ffi::PyGILState_STATE>,
}

thread_local! {
    static HOLD: Cell<Hold> = const { Cell::new(Hold { is_worker: false, depth: 0, held: None }) };
}

struct Leave;

impl Drop for Leave {
    #[inline]
    fn drop(&mut self) {
        HOLD.set(Hold { depth: HOLD.get().depth - 1, ..HOLD.get() });
    }
}

/// Runs `work` with the lock. All of this crate takes it here.
#[inline]
pub fn with<R>(work: impl FnOnce(Python<'_>) -> R) -> R {
    let mut hold = HOLD.get();
    if hold.is_worker && hold.depth == 0 && hold.held.is_none() {
        // SAFETY: the interpreter runs, since it is waiting in `as_worker` on this thread.
        hold.held = Some(unsafe { ffi::PyGILState_Ensure() });
        forebay::host::release_soon(release);
    }
    HOLD.set(Hold { depth: hold.depth + 1, ..hold });
    let _leave = Leave;
    Python::attach(work)
}

fn release() {
    match HOLD.get() {
        hold @ Hold { depth: 0, held: Some(state), .. } => {
            HOLD.set(Hold { held: None, ..hold });
            // SAFETY: it ends the one `Ensure` of `with`, and no Python token is alive at depth 0.
            unsafe { ffi::PyGILState_Release(state) };
        }
        Hold { held: Some(_), .. } => forebay::host::release_soon(release),
        Hold { held: None, .. } => {}
    }
}

struct ThisThread<T>(T);

// SAFETY: it only passes through `detach`, which runs its closure on the calling thread.
unsafe impl<T> Send for ThisThread<T> {}

struct Resume(Hold);

impl Drop for Resume {
    fn drop(&mut self) {
        release();
        HOLD.set(self.0);
        // A handler may run a job of its own.
        forebay::host::release_soon(release);
    }
}

/// Runs the engine on this thread, without the lock. `work` must hold no `Bound` object.
pub fn as_worker<R>(py: Python<'_>, work: impl FnOnce() -> R) -> R {
    let work = ThisThread(work);
    let result = py.detach(move || {
        let (work, _resume) =
            (work, Resume(HOLD.replace(Hold { is_worker: true, ..Hold::default() })));
        ThisThread(work.0())
    });
    result.0
}
