//! The current key's row in a table. `forebay._tables` gives it its public form.

use forebay::host::within;
use forebay::sql::{ExternalState, JoinedState};
use pyo3::prelude::*;

use super::frame::{Frame, Owner};
use crate::datum::{Datum, expecting};
use crate::errors::to_python;

#[pyclass(frozen, module = "forebay._native")]
pub struct TableRow {
    owner: Owner,
    name: String,
    owned: bool,
}

impl TableRow {
    pub fn open(owner: Owner, name: String, owned: bool) -> PyResult<Self> {
        let row = Self { owner, name, owned };
        row.read(|_| Ok(())).map(|()| row)
    }

    fn read<R>(&self, read: impl FnOnce(&JoinedState<'_>) -> forebay::Result<R>) -> PyResult<R> {
        if self.owned {
            return self.edit(|row| read(row));
        }
        Frame::with(self.owner, |frame| {
            frame.keyed(|_, ctx| {
                ctx.joined_state(&self.name).and_then(|row| read(&row)).map_err(to_python)
            })
        })
    }

    fn edit<R>(
        &self,
        edit: impl FnOnce(&mut ExternalState<'_>) -> forebay::Result<R>,
    ) -> PyResult<R> {
        Frame::with(self.owner, |frame| {
            frame.keyed(|_, ctx| {
                ctx.external_state(&self.name).and_then(|mut row| edit(&mut row)).map_err(to_python)
            })
        })
    }
}

#[pymethods]
impl TableRow {
    #[pyo3(signature = (kind = None))]
    fn get(&self, kind: Option<&crate::connectors::RecordType>) -> PyResult<Option<Datum>> {
        self.read(|row| match kind {
            Some(kind) => within(&expecting(kind.0.clone()), || row.get()),
            None => row.get(),
        })
    }

    fn set(&self, row: Datum) -> PyResult<()> {
        self.edit(|state| state.set(&row))
    }

    fn set_column(&self, name: &str, value: Datum) -> PyResult<()> {
        self.edit(|state| state.set_column(name, &value))
    }

    fn clear(&self) -> PyResult<()> {
        self.edit(|state| state.clear())
    }
}
