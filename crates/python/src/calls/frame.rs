//! The call under way on this thread.
//!
//! The objects that a function is given hold nothing but their step's number. So one that is kept
//! beyond its call, or passed to another thread, can only fail.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use forebay::operator_state::{BroadcastState, WorkerList};
use forebay::{Output, Time};
use pyo3::exceptions::PyBaseException;
use pyo3::prelude::*;

use super::lending::Loans;
use super::live::States;
use crate::datum::{Datum, Ordered};
use crate::errors::{self, usage};

pub type Ctx<'a> = forebay::Context<'a, Datum, Datum>;
pub type Events<'a> = forebay::Batch<'a, Datum, Datum, States, Datum>;

/// Tells one step's objects from another's.
#[derive(Clone, Copy, PartialEq)]
pub struct Owner(u64);

impl Owner {
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Relaxed))
    }
}

pub enum Parts<'a, 'b> {
    Keyed(&'a mut States, &'a mut Ctx<'b>),
    Batch(&'a mut Events<'b>),
    Stateless(&'a mut Output<Datum>),
    Worker(&'a mut WorkerList<Datum>, Option<&'a mut Output<Datum>>),
    Rule(&'a mut BroadcastState<Ordered, Datum>),
    Judged(&'a BroadcastState<Ordered, Datum>, &'a mut Output<Datum>),
    Window(&'a mut dyn Iterator<Item = Datum>),
}

pub struct Emission {
    pub time: Option<Time>,
    pub value: Datum,
    pub distribute: bool,
}

impl Emission {
    #[inline]
    pub fn send(self, out: &mut Output<Datum>) {
        match self.time {
            _ if !self.distribute => out.emit_undistributed(self.value),
            Some(time) => out.emit_at(time, self.value),
            None => out.emit(self.value),
        }
    }
}

pub struct Frame<'a, 'b> {
    pub parts: Parts<'a, 'b>,
    owner: Owner,
    /// Whether a failed call is undone.
    pub(super) undoable: bool,
    /// In a batch: the event whose key is meant, and what each event has emitted.
    pub selected: usize,
    pub emitted: Vec<(usize, Emission)>,
    pub(super) loans: Loans,
    /// The engine's failure, which no `except` can hold up.
    unwinding: Option<Box<dyn Any + Send>>,
}

thread_local! {
    static CURRENT: Cell<*mut ()> = const { Cell::new(null_mut()) };
}

struct Restore(*mut ());

impl Drop for Restore {
    #[inline]
    fn drop(&mut self) {
        CURRENT.set(self.0);
    }
}

impl<'a, 'b> Frame<'a, 'b> {
    #[inline]
    pub fn new(parts: Parts<'a, 'b>, owner: Owner, undoable: bool) -> Self {
        let (selected, emitted, loans, unwinding) = Default::default();
        Self { parts, owner, undoable, selected, emitted, loans, unwinding }
    }

    /// Makes a call into the user's code, with this as its frame.
    #[inline]
    pub fn run<R>(&mut self, call: impl FnOnce(Python<'_>) -> PyResult<R>) -> forebay::Result<R> {
        errors::call(|py| {
            let restore = Restore(CURRENT.replace(std::ptr::from_mut(self).cast()));
            let result = call(py);
            drop(restore);
            if let Some(payload) = self.unwinding.take() {
                resume_unwind(payload);
            }
            if result.is_ok() {
                self.settle(py)?;
            }
            result
        })
    }

    /// Lends the present call's frame to one of its objects.
    #[inline]
    #[allow(unsafe_code, reason = "Python cannot hold a borrow")]
    pub fn with<R>(
        owner: Owner,
        act: impl FnOnce(&mut Frame<'_, '_>) -> PyResult<R>,
    ) -> PyResult<R> {
        let taken = Restore(CURRENT.replace(null_mut()));
        // SAFETY: the pointer is set only while `run` has the frame and does not touch it. It is
        // this thread's, it is taken away while in use, and `act` can keep nothing of it.
        let frame = unsafe { taken.0.cast::<Frame<'_, '_>>().as_mut() };
        let Some(frame) = frame.filter(|frame| frame.owner == owner) else {
            return Err(usage(
                "a state or context was used outside of the call that it was given to",
            ));
        };
        if frame.unwinding.is_none() {
            match catch_unwind(AssertUnwindSafe(|| act(frame))) {
                Ok(result) => return result,
                Err(payload) => frame.unwinding = Some(payload),
            }
        }
        Err(PyBaseException::new_err("the job is stopping"))
    }

    #[inline]
    pub fn keyed<R>(
        &mut self,
        act: impl FnOnce(&mut States, &mut Ctx<'_>) -> PyResult<R>,
    ) -> PyResult<R> {
        match &mut self.parts {
            Parts::Keyed(states, ctx) => act(states, ctx),
            Parts::Batch(events) => match events.peek(self.selected) {
                Some((states, mut ctx)) => act(states, &mut ctx),
                None => Err(usage(
                    "a batch's state and context belong to the event last taken from it. \
                     Use them within the loop, and do not collect or sort them",
                )),
            },
            _ => Err(usage("only a keyed step has a key, state and timers")),
        }
    }

    #[inline]
    pub fn output<R>(&mut self, act: impl FnOnce(&mut Output<Datum>) -> R) -> PyResult<R> {
        match &mut self.parts {
            Parts::Stateless(out) | Parts::Worker(_, Some(out)) | Parts::Judged(_, out) => {
                Ok(act(out))
            }
            _ => self.keyed(|_, ctx| Ok(act(ctx))),
        }
    }
}
