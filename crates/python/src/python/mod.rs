//! Between data and Python's objects.

mod classes;
mod making;
mod sharing;
mod taking;
mod times;
mod types;

pub use classes::{Maker, forget_classes};
pub use making::{plainly, to_python};
use pyo3::prelude::*;
pub use sharing::{is_plain, is_settled, prepare_walks};
pub use taking::{from_python, is_frozen};
pub use times::{time_from_python, time_to_python};
pub use types::type_from_python;

use crate::datum::Datum;

impl FromPyObject<'_, '_> for Datum {
    type Error = PyErr;

    #[inline]
    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        from_python(&object)
    }
}

impl<'py> IntoPyObject<'py> for &Datum {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    #[inline]
    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        to_python(py, self)
    }
}

impl<'py> IntoPyObject<'py> for Datum {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    #[inline]
    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        to_python(py, &self)
    }
}

/// A time as an aware `datetime`.
#[derive(Clone, Copy)]
pub struct Moment(pub forebay::Time);

impl FromPyObject<'_, '_> for Moment {
    type Error = PyErr;

    #[inline]
    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        time_from_python(&*object.cast()?).map(Self)
    }
}

impl<'py> IntoPyObject<'py> for Moment {
    type Target = PyAny;
    type Output = Bound<'py, PyAny>;
    type Error = PyErr;

    #[inline]
    fn into_pyobject(self, py: Python<'py>) -> PyResult<Self::Output> {
        time_to_python(py, self.0)
    }
}
