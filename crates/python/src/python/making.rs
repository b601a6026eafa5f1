//! Data as new Python objects.

use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBytes, PyDict, PyFrozenSet, PyList, PySet, PyString, PyTuple, PyType};
use pyo3::{IntoPyObjectExt, ffi};

use super::classes::{Maker, maker_for};
use super::times::time_to_python;
use crate::datum::{Class, Datum, Sequence};

pub(super) fn decimal_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "decimal", "Decimal")
}

pub(super) fn uuid_class(py: Python<'_>) -> PyResult<&Bound<'_, PyType>> {
    static CLASS: PyOnceLock<Py<PyType>> = PyOnceLock::new();
    CLASS.import(py, "uuid", "UUID")
}

pub fn to_python<'py>(py: Python<'py>, datum: &Datum) -> PyResult<Bound<'py, PyAny>> {
    match datum {
        Datum::Null => Ok(py.None().into_bound(py)),
        Datum::Bool(value) => value.into_bound_py_any(py),
        Datum::Int(value) => value.into_bound_py_any(py),
        Datum::Wide(value) => (**value).into_bound_py_any(py),
        Datum::Float(value) => value.into_bound_py_any(py),
        Datum::Decimal(value) => decimal_class(py)?.call1((value.to_string(),)),
        Datum::Time(time) => time_to_python(py, *time),
        Datum::Uuid(value) => uuid_class(py)?.call1((value.to_string(),)),
        Datum::Text(text) => Ok(PyString::new(py, text).into_any()),
        Datum::Bytes(bytes) => Ok(PyBytes::new(py, bytes).into_any()),
        Datum::Seq(Sequence::List, items) => Ok(PyList::new(py, items)?.into_any()),
        Datum::Seq(Sequence::Tuple, items) => Ok(PyTuple::new(py, items)?.into_any()),
        Datum::Seq(Sequence::Set, items) => Ok(PySet::new(py, items)?.into_any()),
        Datum::Seq(Sequence::FrozenSet, items) => Ok(PyFrozenSet::new(py, items)?.into_any()),
        Datum::Map(entries) => {
            let dict = PyDict::new(py);
            for (key, value) in entries {
                match key {
                    Datum::Seq(Sequence::List, _) => {
                        dict.set_item(key.clone().into_key(), value)?
                    }
                    _ => dict.set_item(key, value)?,
                }
            }
            Ok(dict.into_any())
        }
        Datum::Record(class, values) => make(py, class, values),
        Datum::Wrapped(class, plain) => make(py, class, std::slice::from_ref(plain)),
    }
}

#[inline]
fn make<'py>(
    py: Python<'py>,
    class: &'static Class,
    values: &[Datum],
) -> PyResult<Bound<'py, PyAny>> {
    match &*maker_for(py, class)? {
        Maker::Attributes { class, names, defaults } => {
            let object = bare_object(class.bind(py))?;
            for (name, value) in names.iter().zip(values) {
                set_attribute(&object, name, &to_python(py, value)?)?;
            }
            for (name, default) in defaults {
                set_attribute(&object, name, &default.bind(py).call0()?)?;
            }
            Ok(object)
        }
        Maker::Dict(names) => {
            let dict = PyDict::new(py);
            names.iter().zip(values).try_for_each(|(name, value)| dict.set_item(name, value))?;
            Ok(dict.into_any())
        }
        Maker::Call(make) => make.bind(py).call1(PyTuple::new(py, values)?),
    }
}

/// As `object.__new__(class)`.
#[inline]
#[allow(unsafe_code, reason = "a call through Python would cost as much as the rest of a record")]
fn bare_object<'py>(class: &Bound<'py, PyType>) -> PyResult<Bound<'py, PyAny>> {
    let (py, base) = (class.py(), &raw const ffi::PyBaseObject_Type);
    // SAFETY: `resolve` gives only classes whose layout is that of `object`, and the lock is held.
    unsafe {
        let new = (*base).tp_new.ok_or_else(|| PyTypeError::new_err("object has no __new__"))?;
        let made = new(class.as_type_ptr(), PyTuple::empty(py).as_ptr(), std::ptr::null_mut());
        Bound::from_owned_ptr_or_err(py, made)
    }
}

/// As `object.__setattr__`, which a frozen dataclass allows.
#[inline]
#[allow(unsafe_code, reason = "PyO3 has no safe form of it")]
fn set_attribute(
    object: &Bound<'_, PyAny>,
    name: &Py<PyString>,
    value: &Bound<'_, PyAny>,
) -> PyResult<()> {
    // SAFETY: all three are live objects, the name is text, and the lock is held.
    match unsafe { ffi::PyObject_GenericSetAttr(object.as_ptr(), name.as_ptr(), value.as_ptr()) } {
        0 => Ok(()),
        _ => Err(PyErr::fetch(object.py())),
    }
}

/// The datum with dicts for its records and plain values for its enums, as a migration gets it.
pub fn plainly(datum: Datum) -> Datum {
    match datum {
        Datum::Record(class, values) => {
            Datum::Record(Class::of("", class.fields), values.into_iter().map(plainly).collect())
        }
        Datum::Wrapped(class, plain) if class.name().contains(':') => plainly(*plain),
        Datum::Wrapped(class, plain) => Datum::Wrapped(class, Box::new(plainly(*plain))),
        Datum::Seq(kind @ (Sequence::List | Sequence::Tuple), items) => {
            Datum::Seq(kind, items.into_iter().map(plainly).collect())
        }
        Datum::Map(entries) => {
            Datum::Map(entries.into_iter().map(|(key, value)| (key, plainly(value))).collect())
        }
        other => other,
    }
}
