//! What `forebay._classes` has said of each class in this run.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;
use pyo3::types::{PyString, PyType};

use crate::datum::Class;

const MODULE: &str = "forebay._classes";

/// How a class's objects become data.
pub(super) enum Taker {
    Fields(&'static Class, Vec<Py<PyString>>),
    /// A function gives the plain value that stands for an object, under a label or as it is.
    Plain(Option<&'static Class>, Py<PyAny>),
}

/// How data become a class's objects.
pub enum Maker {
    /// Sets the attributes of a bare object, and gives those that are not stored their defaults.
    Attributes {
        class: Py<PyType>,
        names: Vec<Py<PyString>>,
        defaults: Vec<(Py<PyString>, Py<PyAny>)>,
    },
    Dict(Vec<Py<PyString>>),
    /// Calls a function with the fields, or with the plain value.
    Call(Py<PyAny>),
}

/// By the address of the type, which the entry keeps alive.
type Takers = BTreeMap<usize, (Py<PyType>, Arc<Taker>)>;

static TAKERS: Mutex<Takers> = Mutex::new(BTreeMap::new());

fn takers() -> MutexGuard<'static, Takers> {
    TAKERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn forget_classes() {
    let old = std::mem::take(&mut *takers());
    drop(old);
    Class::forget_makers();
}

fn interned(py: Python<'_>, names: &[&str]) -> Vec<Py<PyString>> {
    names.iter().map(|name| PyString::intern(py, name).unbind()).collect()
}

#[inline]
pub(super) fn taker_for(class: &Bound<'_, PyType>) -> PyResult<Arc<Taker>> {
    let known = takers().get(&(class.as_ptr() as usize)).map(|(_, taker)| taker.clone());
    known.map_or_else(|| ask_for_taker(class), Ok)
}

#[cold]
fn ask_for_taker(class: &Bound<'_, PyType>) -> PyResult<Arc<Taker>> {
    let py = class.py();
    let (label, fields, plain): (Option<String>, Vec<String>, Option<Py<PyAny>>) =
        py.import(MODULE)?.call_method1("describe", (class,))?.extract()?;
    let stored = label.map(|label| Class::of(&label, &fields));
    // Of two classes with one name, this is the one in use.
    stored.iter().for_each(|stored| stored.set_maker(None));
    let taker = Arc::new(match (stored, plain) {
        (Some(stored), None) => Taker::Fields(stored, interned(py, stored.fields)),
        (stored, plain) => Taker::Plain(stored, plain.unwrap_or_else(|| py.None())),
    });
    let old = takers().insert(class.as_ptr() as usize, (class.clone().unbind(), taker.clone()));
    drop(old);
    Ok(taker)
}

#[inline]
pub(super) fn maker_for(py: Python<'_>, class: &'static Class) -> PyResult<Arc<Maker>> {
    class.maker().map_or_else(|| ask_for_maker(py, class), Ok)
}

#[cold]
fn ask_for_maker(py: Python<'_>, class: &'static Class) -> PyResult<Arc<Maker>> {
    let names = interned(py, class.fields);
    let maker = Arc::new(if class.label.is_empty() {
        Maker::Dict(names)
    } else {
        let found = py.import(MODULE)?.call_method1("resolve", (class.name(), class.fields))?;
        match found.extract() {
            Ok((class, defaults)) => Maker::Attributes { class, names, defaults },
            Err(_) => Maker::Call(found.unbind()),
        }
    });
    class.set_maker(Some(maker.clone()));
    Ok(maker)
}
