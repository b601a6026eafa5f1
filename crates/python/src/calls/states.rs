//! The current key's states, as Python sees them. `forebay._state` adds the rest of their methods.

use std::ops::Bound::{Excluded, Included, Unbounded};

use forebay::host::Named;
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;

use super::context::Context;
use super::frame::{Frame, Owner};
use super::lending::{Spot, edit, peek};
use super::live::Live;
use crate::datum::{Datum, Ordered};
use crate::errors::usage;
use crate::python::Moment;

/// A step's state, by its place among the step's names.
#[derive(Clone, Copy)]
struct Handle(Owner, usize);

impl Handle {
    #[inline]
    fn with<R>(
        self,
        act: impl FnOnce(&mut Named<Datum, Live, Live>) -> PyResult<R>,
    ) -> PyResult<R> {
        Frame::with(self.0, |frame| frame.keyed(|states, _| act(&mut states.0[self.1].1)))
    }

    #[inline]
    fn open<'py>(self, py: Python<'py>, spot: Spot) -> PyResult<Option<Bound<'py, PyAny>>> {
        Frame::with(self.0, |frame| frame.open(py, self.1, spot))
    }

    #[inline]
    fn adopt(self, object: Bound<'_, PyAny>, spot: Spot) -> PyResult<Live> {
        Frame::with(self.0, |frame| frame.adopt(object, self.1, spot))
    }

    /// Whether the object is at the spot already. The call then got it from there, as its own.
    fn holds(self, object: &Bound<'_, PyAny>, spot: &Spot) -> PyResult<bool> {
        self.with(|state| Ok(peek(object.py(), state, spot).is_some_and(|held| held.is(object))))
    }

    fn recall(self, spot: Option<Spot>) -> PyResult<()> {
        Frame::with(self.0, |frame| frame.recall(self.1, spot))
    }

    fn clear(self) -> PyResult<()> {
        self.recall(None)?;
        self.with(|state| {
            match state {
                Named::Value(state) => state.clear(),
                Named::List(state) => state.clear(),
                Named::Map(state) => state.clear(),
                Named::Expiring(state) => state.clear(),
            }
            Ok(())
        })
    }
}

fn another_kind() -> PyErr {
    usage("the state is of another kind")
}

#[pyclass(frozen, subclass, module = "forebay._native")]
pub struct ValueState(Handle);

#[pymethods]
impl ValueState {
    #[new]
    fn new(context: &Context, index: usize) -> Self {
        Self(Handle(context.0, index))
    }

    fn get<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.open(py, Spot::Whole)
    }

    fn get_or_default<'py>(&self, default: Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        Ok(self.get(default.py())?.unwrap_or(default))
    }

    fn or_insert_with<'py>(&self, make: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        if let Some(value) = self.get(make.py())? {
            return Ok(value);
        }
        let value = make.call0()?;
        self.set(value.clone()).map(|()| value)
    }

    fn set(&self, value: Bound<'_, PyAny>) -> PyResult<()> {
        if value.is_none() {
            return self.clear();
        } else if self.0.holds(&value, &Spot::Whole)? {
            return Ok(());
        }
        let live = self.0.adopt(value, Spot::Whole)?;
        self.0.with(|state| {
            let Named::Value(state) = state else { return Err(another_kind()) };
            state.set(live);
            Ok(())
        })
    }

    fn clear(&self) -> PyResult<()> {
        self.0.clear()
    }
}

#[pyclass(frozen, subclass, sequence, module = "forebay._native")]
pub struct ListState(Handle);

impl ListState {
    fn spot(&self, index: isize) -> PyResult<usize> {
        let length = self.__len__()?;
        let index = usize::try_from(index).ok().or_else(|| length.checked_add_signed(index));
        index
            .filter(|index| *index < length)
            .ok_or_else(|| PyIndexError::new_err("list index out of range"))
    }
}

#[pymethods]
impl ListState {
    #[new]
    fn new(context: &Context, index: usize) -> Self {
        Self(Handle(context.0, index))
    }

    fn __len__(&self) -> PyResult<usize> {
        self.0.with(|state| {
            if let Named::List(list) = state { Ok(list.len()) } else { Err(another_kind()) }
        })
    }

    fn __getitem__<'py>(
        &self,
        py: Python<'py>,
        index: isize,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        self.0.open(py, Spot::Index(self.spot(index)?))
    }

    fn __setitem__(&self, index: isize, value: Bound<'_, PyAny>) -> PyResult<()> {
        let index = self.spot(index)?;
        let live = self.0.adopt(value, Spot::Index(index))?;
        self.0.with(|state| {
            *edit(state, &Spot::Index(index)).ok_or_else(another_kind)? = live;
            Ok(())
        })
    }

    fn append(&self, value: Bound<'_, PyAny>) -> PyResult<()> {
        let live = self.0.adopt(value, Spot::Index(self.__len__()?))?;
        self.0.with(|state| {
            let Named::List(list) = state else { return Err(another_kind()) };
            list.push(live);
            Ok(())
        })
    }

    fn clear(&self) -> PyResult<()> {
        self.0.clear()
    }
}

/// A map's key. The engine stops the job for one that it cannot encode, so that is tried here.
pub struct EntryKey(pub Ordered);

impl FromPyObject<'_, '_> for EntryKey {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        let key = Ordered::new(object.extract()?);
        key.map(Self).map_err(|error| PyTypeError::new_err(error.to_string()))
    }
}

/// A map, with or without expiry.
#[pyclass(frozen, subclass, mapping, module = "forebay._native")]
pub struct MapState(Handle);

#[pymethods]
impl MapState {
    #[new]
    fn new(context: &Context, index: usize) -> Self {
        Self(Handle(context.0, index))
    }

    fn __contains__(&self, key: EntryKey) -> PyResult<bool> {
        self.0.with(|state| match state {
            Named::Map(map) => Ok(map.contains(&key.0.datum)),
            Named::Expiring(map) => Ok(map.contains(&key.0.datum)),
            _ => Err(another_kind()),
        })
    }

    fn __len__(&self) -> PyResult<usize> {
        self.0.with(|state| match state {
            Named::Map(map) => Ok(map.len()),
            Named::Expiring(map) => Ok(map.iter().count()),
            _ => Err(another_kind()),
        })
    }

    #[pyo3(signature = (key, default = None))]
    fn get<'py>(
        &self,
        py: Python<'py>,
        key: EntryKey,
        default: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Option<Bound<'py, PyAny>>> {
        Ok(self.0.open(py, Spot::Entry(key.0))?.or(default))
    }

    #[pyo3(signature = (key, value, expiry = None))]
    fn _insert(
        &self,
        key: EntryKey,
        value: Bound<'_, PyAny>,
        expiry: Option<Moment>,
    ) -> PyResult<()> {
        let live = self.0.adopt(value, Spot::Entry(key.0.clone()))?;
        let key = key.0.datum;
        self.0.with(|state| {
            match (state, expiry) {
                (Named::Map(map), None) => drop(map.insert(&key, live)),
                (Named::Expiring(map), Some(expiry)) => map.insert(&key, live, expiry.0),
                _ => {
                    return Err(usage(
                        "an expiring map's entry needs an expiry, and no other has one",
                    ));
                }
            }
            Ok(())
        })
    }

    fn _remove(&self, key: EntryKey) -> PyResult<bool> {
        self.0.recall(Some(Spot::Entry(key.0.clone())))?;
        self.0.with(|state| match state {
            Named::Map(map) => Ok(map.remove(&key.0.datum).is_some()),
            Named::Expiring(map) => Ok(map.remove(&key.0.datum).is_some()),
            _ => Err(another_kind()),
        })
    }

    fn _expiry(&self, key: EntryKey) -> PyResult<Option<Moment>> {
        self.0.with(|state| match state {
            Named::Expiring(map) => Ok(map.expiry(&key.0.datum).map(Moment)),
            _ => Err(another_kind()),
        })
    }

    /// Up to `most` keys. Each bound is a list of none or one, and `after` leaves the lower one out.
    fn _keys(
        &self,
        mut lower: Vec<EntryKey>,
        after: bool,
        mut upper: Vec<EntryKey>,
        reverse: bool,
        most: usize,
    ) -> PyResult<Vec<Datum>> {
        let (lower, upper) = (lower.pop().map(|key| key.0), upper.pop().map(|key| key.0));
        if lower.as_ref().zip(upper.as_ref()).is_some_and(|(lower, upper)| lower >= upper) {
            return Ok(Vec::new());
        }
        let lower = lower
            .map_or(Unbounded, |key| if after { Excluded(key.datum) } else { Included(key.datum) });
        let range = (lower, upper.map_or(Unbounded, |key| Excluded(key.datum)));
        let page = |entries: &mut dyn DoubleEndedIterator<Item = (Datum, Live)>| {
            let next = || if reverse { entries.next_back() } else { entries.next() };
            std::iter::from_fn(next).take(most).map(|(key, _)| key.into_key()).collect()
        };
        self.0.with(|state| match state {
            Named::Map(map) => Ok(page(&mut map.range(range))),
            Named::Expiring(map) => Ok(page(&mut map.range(range))),
            _ => Err(another_kind()),
        })
    }

    fn clear(&self) -> PyResult<()> {
        self.0.clear()
    }
}
