//! The objects that a call takes from its state, or puts there.
//!
//! The call may change each until it ends, though the page that held it has spilled by then. So the
//! frame keeps them, and stores them at the end in a form that nothing else can change.

use std::collections::{BTreeMap, HashMap};

use forebay::host::Named;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;

use super::frame::{Frame, Parts};
use super::live::Live;
use crate::datum::{Datum, Ordered};
use crate::python::{from_python, is_frozen, is_plain, is_settled, to_python};

/// A check of every part of a large value would cost each call as much as storing it.
const CHECKED_PARTS: usize = 256;
const FIRST_SWEEP: usize = 1024;

/// Where in a state an object is.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Spot {
    Whole,
    Index(usize),
    Entry(Ordered),
}

/// The key, if the call has several, the state, and the spot.
type Address = (Option<Ordered>, usize, Spot);

struct Loan {
    /// The event of the batch under which it was made.
    event: usize,
    object: Py<PyAny>,
    /// Whether it came from outside, or else is a state's own object.
    foreign: bool,
}

#[derive(Default)]
pub struct Loans {
    /// Whole values, which never spill in a call: the event, the state, and whether it is foreign.
    values: Vec<(usize, usize, bool)>,
    /// Where calls are undone, the whole values that are this call's to change, by address.
    own: Option<HashMap<usize, Py<PyAny>>>,
    entries: BTreeMap<Address, Loan>,
    swept_at: usize,
}

fn copy<'py>(object: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    to_python(object.py(), &from_python(object)?)
}

impl Frame<'_, '_> {
    /// The object at a spot, for the call to read or to change in place.
    #[inline]
    pub fn open<'py>(
        &mut self,
        py: Python<'py>,
        state: usize,
        spot: Spot,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        let found = self.keyed(|states, _| Ok(peek(py, &states.0[state].1, &spot)))?;
        let Some(object) = found.clone().filter(|object| !is_frozen(object)) else {
            return Ok(found);
        };
        if spot != Spot::Whole {
            return self.open_entry(object, state, spot).map(Some);
        }
        let address = object.as_ptr() as usize;
        let is_own = self.loans.own.as_ref().is_some_and(|own| own.contains_key(&address));
        let object = if self.undoable && !is_own { copy(&object)? } else { object };
        // This marks the state as changed, and keeps the old object in case the call is undone.
        self.put(state, &spot, &object)?;
        self.lend_value(&object, state, self.undoable);
        Ok(Some(object))
    }

    fn open_entry<'py>(
        &mut self,
        object: Bound<'py, PyAny>,
        state: usize,
        spot: Spot,
    ) -> PyResult<Bound<'py, PyAny>> {
        let address = self.address(state, spot)?;
        if let Some(loan) = self.loans.entries.get(&address) {
            return Ok(loan.object.bind(object.py()).clone());
        }
        let object = if self.undoable { copy(&object)? } else { object };
        self.lend_entry(address, &object, self.undoable).map(|()| object)
    }

    /// An object that the call puts at a spot. It may go on changing it until the call ends.
    #[inline]
    pub fn adopt(&mut self, object: Bound<'_, PyAny>, state: usize, spot: Spot) -> PyResult<Live> {
        if is_frozen(&object) {
            let stored = if is_plain(&object) {
                from_python(&object).map(|_| object)
            } else {
                copy(&object)
            }?;
            self.recall(state, Some(spot))?;
            return Ok(Live(stored.unbind()));
        }
        if spot == Spot::Whole {
            self.lend_value(&object, state, true);
        } else {
            let address = self.address(state, spot)?;
            self.lend_entry(address, &object, true)?;
        }
        Ok(Live(object.unbind()))
    }

    /// Forgets the loan of an entry that the state no longer has, or of all its entries.
    #[inline]
    pub fn recall(&mut self, state: usize, spot: Option<Spot>) -> PyResult<()> {
        if self.loans.entries.is_empty() {
            return Ok(());
        }
        let all = spot.is_none();
        let first = self.address(state, spot.unwrap_or(Spot::Whole))?;
        if all {
            let end = (first.0.clone(), state + 1, Spot::Whole);
            self.loans.entries.extract_if(first..end, |_, _| true).for_each(drop);
        } else {
            self.loans.entries.remove(&first);
        }
        Ok(())
    }

    #[inline]
    fn lend_value(&mut self, object: &Bound<'_, PyAny>, state: usize, foreign: bool) {
        if self.undoable {
            let own = self.loans.own.get_or_insert_default();
            own.insert(object.as_ptr() as usize, object.clone().unbind());
        }
        match self.loans.values.last_mut() {
            Some(last) if (last.0, last.1) == (self.selected, state) => last.2 |= foreign,
            _ => self.loans.values.push((self.selected, state, foreign)),
        }
    }

    fn lend_entry(
        &mut self,
        at: Address,
        object: &Bound<'_, PyAny>,
        foreign: bool,
    ) -> PyResult<()> {
        if self.loans.entries.len() >= FIRST_SWEEP.max(2 * self.loans.swept_at) {
            self.sweep(object.py())?;
        }
        let loan = Loan { event: self.selected, object: object.clone().unbind(), foreign };
        self.loans.entries.insert(at, loan);
        Ok(())
    }

    fn address(&mut self, state: usize, spot: Spot) -> PyResult<Address> {
        if !matches!(self.parts, Parts::Batch(_)) {
            return Ok((None, state, spot));
        }
        self.keyed(|_, ctx| Ok((Ordered::new(ctx.key().clone()).ok(), state, spot)))
    }

    #[inline]
    fn put(&mut self, state: usize, spot: &Spot, object: &Bound<'_, PyAny>) -> PyResult<()> {
        self.keyed(|states, _| {
            if let Some(live) = edit(&mut states.0[state].1, spot).filter(|live| !live.0.is(object))
            {
                live.0 = object.clone().unbind();
            }
            Ok(())
        })
    }

    /// Stores the entries that the call has let go of, so that it can walk more than memory holds.
    fn sweep(&mut self, py: Python<'_>) -> PyResult<()> {
        let selected = self.selected;
        let (mut result, mut entries) = (Ok(()), std::mem::take(&mut self.loans.entries));
        entries.retain(|(_, state, spot), loan| {
            let object = loan.object.bind(py);
            self.selected = loan.event;
            // The loan and the state are then two of its owners.
            let is_idle = result.is_ok()
                && self.put(*state, spot, object).is_ok()
                && owners(object) <= 2
                && is_settled(object, usize::MAX);
            if is_idle {
                result = self.store(*state, spot, object, loan.foreign);
            }
            !is_idle
        });
        (self.selected, self.loans.swept_at) = (selected, entries.len());
        self.loans.entries = entries;
        result
    }

    /// At the end of a call that has not failed.
    #[inline]
    pub(super) fn settle(&mut self, py: Python<'_>) -> PyResult<()> {
        while let Some((event, state, foreign)) = self.loans.values.pop() {
            self.selected = event;
            let found = self.keyed(|states, _| Ok(peek(py, &states.0[state].1, &Spot::Whole)))?;
            let is_due = |object: &Bound<'_, PyAny>| {
                !is_plain(object) && (foreign || !is_settled(object, CHECKED_PARTS))
            };
            if let Some(object) = found.filter(is_due) {
                self.store(state, &Spot::Whole, &object, true)?;
            }
        }
        while let Some(((_, state, spot), loan)) = self.loans.entries.pop_first() {
            let object = loan.object.bind(py);
            self.selected = loan.event;
            self.store(state, &spot, object, loan.foreign || !is_settled(object, CHECKED_PARTS))?;
        }
        Ok(())
    }

    /// A copy has no other owner, and making it shows at once if the object cannot be stored.
    fn store(
        &mut self,
        state: usize,
        spot: &Spot,
        object: &Bound<'_, PyAny>,
        as_copy: bool,
    ) -> PyResult<()> {
        match if as_copy { copy(object) } else { Ok(object.clone()) } {
            Ok(object) => self.put(state, spot, &object),
            Err(error) => self.keyed(|states, _| {
                let (name, cause) = (&states.0[state].0, error.value(object.py()));
                Err(PyTypeError::new_err(format!("state {name:?}: {cause}")))
            }),
        }
    }
}

#[allow(unsafe_code, reason = "PyO3 has no safe form of it")]
fn owners(object: &Bound<'_, PyAny>) -> isize {
    // SAFETY: the object is live.
    unsafe { pyo3::ffi::Py_REFCNT(object.as_ptr()) }
}

type State = Named<Datum, Live, Live>;

#[inline]
pub fn peek<'py>(py: Python<'py>, state: &State, spot: &Spot) -> Option<Bound<'py, PyAny>> {
    let live = match (state, spot) {
        (Named::Value(state), _) => return state.get().map(|live| live.0.bind(py).clone()),
        (Named::List(state), Spot::Index(index)) => state.get(*index),
        (Named::Map(state), Spot::Entry(key)) => state.get(&key.datum),
        (Named::Expiring(state), Spot::Entry(key)) => state.get(&key.datum),
        _ => None,
    };
    live.map(|live| live.0.into_bound(py))
}

#[inline]
pub fn edit<'s>(state: &'s mut State, spot: &Spot) -> Option<&'s mut Live> {
    match (state, spot) {
        (Named::Value(state), _) => state.get_mut(),
        (Named::List(state), Spot::Index(index)) => state.get_mut(*index),
        (Named::Map(state), Spot::Entry(key)) => state.get_mut(&key.datum),
        (Named::Expiring(state), Spot::Entry(key)) => state.get_mut(&key.datum),
        _ => None,
    }
}
