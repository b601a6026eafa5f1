//! The call under way on this thread.
//!
//! The objects that a function is given hold nothing but their step's number. So one that is kept
//! beyond its call, or passed to another thread, can only fail.

use std::any::Any;
use std::cell::Cell;
use std::collections::HashSet;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use forebay::host::Named;
use forebay::sharing::{BroadcastState, WorkerList};
use forebay::{Output, Time};
use pyo3::exceptions::{PyBaseException, PyTypeError};
use pyo3::prelude::*;

use super::live::{Live, States};
use crate::datum::{Datum, Ordered};
use crate::errors::{self, usage};
use crate::python::{from_python, is_frozen, to_python};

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

/// Where in a state an object is.
pub enum Spot {
    Whole,
    Index(usize),
    Entry(Datum),
}

pub struct Frame<'a, 'b> {
    pub parts: Parts<'a, 'b>,
    owner: Owner,
    /// Whether a failed call is undone.
    undoable: bool,
    /// In a batch: the event whose key is meant, and what each event has emitted.
    pub selected: usize,
    pub emitted: Vec<(usize, Emission)>,
    /// The event, state and spot of each object that the call's own code may still refer to.
    exposed: Vec<(usize, usize, Spot)>,
    /// The addresses of the objects that are this call's to change.
    own: Option<HashSet<usize>>,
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
        let (selected, emitted, exposed, own, unwinding) = Default::default();
        Self { parts, owner, undoable, selected, emitted, exposed, own, unwinding }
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
            if result.is_ok() && !self.exposed.is_empty() {
                self.detach(py)?;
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
                None => Err(usage("the batch has no such event")),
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

    /// The object at a spot, for the call to read or to change in place.
    #[inline]
    pub fn open<'py>(
        &mut self,
        py: Python<'py>,
        state: usize,
        spot: Spot,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let undoable = self.undoable;
        let mut own = self.own.take();
        let opened = self.keyed(|states, _| {
            let state = &mut states.0[state].1;
            let Some(object) = peek(py, state, &spot) else { return Ok(None) };
            if is_frozen(&object) {
                return Ok(Some((object, false)));
            }
            // This marks the state as changed, and keeps the old object in case the call is undone.
            let Some(live) = edit(state, &spot) else { return Ok(None) };
            if !undoable
                || own.as_ref().is_some_and(|own| own.contains(&(object.as_ptr() as usize)))
            {
                return Ok(Some((object, false)));
            }
            let copy = to_python(py, &from_python(&object)?)?;
            own.get_or_insert_default().insert(copy.as_ptr() as usize);
            live.0 = copy.clone().unbind();
            Ok(Some((copy, true)))
        });
        self.own = own;
        Ok(opened?.map(|(object, is_copy)| {
            self.exposed.extend(is_copy.then_some((self.selected, state, spot)));
            object
        }))
    }

    /// An object that the call puts at a spot. It may go on changing it until the call ends.
    #[inline]
    pub fn adopt(&mut self, object: Bound<'_, PyAny>, state: usize, spot: Spot) -> PyResult<Live> {
        if !is_frozen(&object) {
            if self.undoable {
                self.own.get_or_insert_default().insert(object.as_ptr() as usize);
            }
            self.exposed.push((self.selected, state, spot));
        } else if !object.is_none() {
            from_python(&object)?;
        }
        Ok(Live(object.unbind()))
    }

    /// Replaces the exposed objects with copies, so that no two keys or calls share one. That also
    /// shows at once if one cannot be stored.
    fn detach(&mut self, py: Python<'_>) -> PyResult<()> {
        for (event, state, spot) in std::mem::take(&mut self.exposed) {
            self.selected = event;
            self.keyed(|states, _| {
                let (name, state) = &mut states.0[state];
                let Some(live) = edit(state, &spot) else { return Ok(()) };
                let refused = |error: PyErr| {
                    PyTypeError::new_err(format!("state {name:?}: {}", error.value(py)))
                };
                live.0 = to_python(py, &from_python(live.0.bind(py)).map_err(refused)?)?.unbind();
                Ok(())
            })?;
        }
        Ok(())
    }
}

type State = Named<Datum, Live, Live>;

#[inline]
pub fn peek<'py>(py: Python<'py>, state: &State, spot: &Spot) -> Option<Bound<'py, PyAny>> {
    let live = match (state, spot) {
        (Named::Value(state), _) => return state.get().map(|live| live.0.bind(py).clone()),
        (Named::List(state), Spot::Index(index)) => state.get(*index),
        (Named::Map(state), Spot::Entry(key)) => state.get(key),
        (Named::Expiring(state), Spot::Entry(key)) => state.get(key),
        _ => None,
    };
    live.map(|live| live.0.into_bound(py))
}

#[inline]
pub fn edit<'s>(state: &'s mut State, spot: &Spot) -> Option<&'s mut Live> {
    match (state, spot) {
        (Named::Value(state), _) => state.get_mut(),
        (Named::List(state), Spot::Index(index)) => state.get_mut(*index),
        (Named::Map(state), Spot::Entry(key)) => state.get_mut(key),
        (Named::Expiring(state), Spot::Entry(key)) => state.get_mut(key),
        _ => None,
    }
}
