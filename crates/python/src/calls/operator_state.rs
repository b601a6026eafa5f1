//! State that belongs to a worker, or to all of them. Its values go in and come out as copies.

use pyo3::prelude::*;

use super::context::Context;
use super::frame::{Frame, Owner, Parts};
use super::states::EntryKey;
use crate::datum::{Datum, Ordered};
use crate::errors::usage;

#[pyclass(frozen, subclass, module = "forebay._native")]
pub struct WorkerList(Owner);

impl WorkerList {
    fn with<R>(
        &self,
        act: impl FnOnce(&mut forebay::operator_state::WorkerList<Datum>) -> R,
    ) -> PyResult<R> {
        Frame::with(self.0, |frame| match &mut frame.parts {
            Parts::Worker(list, _) => Ok(act(list)),
            _ => Err(usage("the step has no list")),
        })
    }
}

#[pymethods]
impl WorkerList {
    #[new]
    fn new(context: &Context) -> Self {
        Self(context.0)
    }

    fn __len__(&self) -> PyResult<usize> {
        self.with(|list| list.len())
    }

    fn append(&self, entry: Datum) -> PyResult<()> {
        self.with(|list| list.push(entry))
    }

    fn copy(&self) -> PyResult<Vec<Datum>> {
        self.with(|list| list.to_vec())
    }

    fn take(&self) -> PyResult<Vec<Datum>> {
        self.with(|list| list.take())
    }
}

type Map = forebay::operator_state::BroadcastState<Ordered, Datum>;

#[pyclass(frozen, subclass, module = "forebay._native")]
pub struct BroadcastState(Owner);

impl BroadcastState {
    fn read<R>(&self, read: impl FnOnce(&Map) -> R) -> PyResult<R> {
        Frame::with(self.0, |frame| match &frame.parts {
            Parts::Rule(map) => Ok(read(map)),
            Parts::Judged(map, _) => Ok(read(map)),
            _ => Err(usage("the step has no broadcast state")),
        })
    }

    fn edit(&self, edit: impl FnOnce(&mut Map)) -> PyResult<()> {
        Frame::with(self.0, |frame| match &mut frame.parts {
            Parts::Rule(map) => {
                edit(map);
                Ok(())
            }
            _ => Err(usage("only on_rule may change broadcast state")),
        })
    }
}

#[pymethods]
impl BroadcastState {
    #[new]
    fn new(context: &Context) -> Self {
        Self(context.0)
    }

    fn __len__(&self) -> PyResult<usize> {
        self.read(|map| map.len())
    }

    /// A list of none or one.
    fn _find(&self, key: EntryKey) -> PyResult<Vec<Datum>> {
        self.read(|map| Vec::from_iter(map.get(&key.0).cloned()))
    }

    fn _keys(&self) -> PyResult<Vec<Datum>> {
        self.read(|map| map.keys().map(|key| key.datum.clone().into_key()).collect())
    }

    fn _insert(&self, key: EntryKey, value: Datum) -> PyResult<()> {
        self.edit(|map| map.insert(key.0, value))
    }

    fn _remove(&self, key: EntryKey) -> PyResult<()> {
        self.edit(|map| map.remove(&key.0))
    }
}
