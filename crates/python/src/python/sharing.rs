//! Whether a state that was changed in place still is what a restart would make of it.

#![allow(
    unsafe_code,
    reason = "the collector's own walk is the one quick way to an object's parts"
)]

use std::ffi::{c_int, c_void};

use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::*;

use super::making::{decimal_class, uuid_class};

const GO_ON: c_int = 0;
const ENOUGH: c_int = 1;
const FOUND: c_int = 2;
/// A value that nests deeper is refused when it is copied.
const DEEPEST: u32 = 256;

struct Walk<'py> {
    py: Python<'py>,
    /// How many more parts to look at.
    budget: usize,
    depth: u32,
    /// Whether the parts are those of a tuple that has other owners.
    lent: bool,
}

/// False if a part has another owner and can change, or would be stored as something else.
/// It looks at `budget` parts at most, and at a list's from its end.
#[inline]
pub fn is_settled(object: &Bound<'_, PyAny>, budget: usize) -> bool {
    Walk { py: object.py(), budget, depth: 0, lent: false }.parts_of(object.as_ptr()) != FOUND
}

unsafe extern "C" fn visit(part: *mut ffi::PyObject, walk: *mut c_void) -> c_int {
    // SAFETY: `parts_of` passes its own walk, and a traversal gives only live objects.
    unsafe {
        let walk = &mut *walk.cast::<Walk<'_>>();
        walk.look_at(&Borrowed::from_ptr(walk.py, part))
    }
}

impl Walk<'_> {
    #[inline]
    fn parts_of(&mut self, object: *mut ffi::PyObject) -> c_int {
        // SAFETY: the object is live, the lock is held, and `visit` runs no Python code.
        unsafe {
            match (*ffi::Py_TYPE(object)).tp_traverse {
                Some(traverse) if ffi::PyObject_IS_GC(object) != 0 => {
                    traverse(object, visit, std::ptr::from_mut(self).cast())
                }
                _ => FOUND,
            }
        }
    }

    #[inline]
    fn look_at(&mut self, part: &Bound<'_, PyAny>) -> c_int {
        let Some(budget) = self.budget.checked_sub(1) else { return ENOUGH };
        self.budget = budget;
        if is_plain(part) || part.is_instance_of::<PyType>() || is_constant(part) {
            return GO_ON;
        }
        // SAFETY: the object is live.
        let lent = self.lent || unsafe { ffi::Py_REFCNT(part.as_ptr()) } > 1;
        let is_fixed = part.is_instance_of::<PyTuple>() || part.is_instance_of::<PyFrozenSet>();
        if (lent && !is_fixed) || self.depth == DEEPEST {
            return FOUND;
        }
        let before = std::mem::replace(&mut self.lent, lent);
        self.depth += 1;
        let found = self.parts_of(part.as_ptr());
        (self.lent, self.depth) = (before, self.depth - 1);
        found
    }
}

#[inline]
pub fn is_plain(object: &Bound<'_, PyAny>) -> bool {
    object.is_exact_instance_of::<PyInt>()
        || object.is_exact_instance_of::<PyString>()
        || object.is_exact_instance_of::<PyFloat>()
        || object.is_none()
        || object.is_exact_instance_of::<PyBool>()
        || object.is_exact_instance_of::<PyBytes>()
}

static CONSTANTS: PyOnceLock<[Py<PyType>; 3]> = PyOnceLock::new();

/// Imports what a walk needs, since none may run Python code.
pub fn prepare_walks(py: Python<'_>) -> PyResult<()> {
    PyTzInfo::utc(py)?;
    let member = py.import("enum")?.getattr("Enum")?.cast_into()?;
    let classes = [decimal_class(py)?.clone(), uuid_class(py)?.clone(), member];
    CONSTANTS.get_or_init(py, || classes.map(Bound::unbind));
    Ok(())
}

fn is_constant(object: &Bound<'_, PyAny>) -> bool {
    let py = object.py();
    if let Ok(time) = object.cast_exact::<PyDateTime>() {
        return time.get_tzinfo().zip(PyTzInfo::utc(py).ok()).is_some_and(|(own, utc)| own.is(utc));
    }
    // SAFETY: both are live types.
    let is_a = |class: &Py<PyType>| unsafe {
        ffi::PyType_IsSubtype(object.get_type_ptr(), class.as_ptr().cast()) != 0
    };
    object.is_exact_instance_of::<PyDate>()
        || object.is_exact_instance_of::<PyDelta>()
        || CONSTANTS.get(py).is_some_and(|classes| classes.iter().any(is_a))
}
