//! Python objects as data. What cannot be stored is refused here, by the field that holds it.

use forebay::{Decimal, Uuid};
use pyo3::exceptions::{PyException, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{
    PyBool, PyBytes, PyDateTime, PyDict, PyFloat, PyFrozenSet, PyInt, PyList, PySet, PyString,
    PyTuple,
};

use super::classes::{Taker, taker_for};
use super::making::{decimal_class, uuid_class};
use super::sharing::is_plain;
use super::times::time_from_python;
use crate::datum::{Datum, Sequence};

/// Each level may take two of the encoding's 256, and a step may add a few.
const DEEPEST: u32 = 120;

/// A refusal, and the path to the part at fault.
struct Refusal(Box<(PyErr, String)>);

impl From<PyErr> for Refusal {
    fn from(cause: PyErr) -> Self {
        Self(Box::new((cause, String::new())))
    }
}

impl Refusal {
    #[cold]
    fn within(mut self, part: std::fmt::Arguments<'_>) -> Self {
        // The path into a value that holds itself would never end.
        self.0.1 = format!("{part}{}", self.0.1).chars().take(120).collect();
        self
    }
}

#[inline]
pub fn from_python(object: &Bound<'_, PyAny>) -> PyResult<Datum> {
    take(object, DEEPEST).map_err(|Refusal(refusal)| {
        let ((cause, path), py) = (*refusal, object.py());
        if !cause.is_instance_of::<PyException>(py) {
            return cause;
        }
        let place = match path.trim_start_matches('.') {
            "" => "the value".into(),
            path => format!("field `{path}`"),
        };
        PyTypeError::new_err(format!("{place} cannot be stored: {}", cause.value(py)))
    })
}

/// Whether nothing can change the object, as far as a glance shows.
#[inline]
pub fn is_frozen(object: &Bound<'_, PyAny>) -> bool {
    is_plain(object)
        || object.cast_exact::<PyTuple>().is_ok_and(|tuple| {
            tuple.len() < 16
                && tuple.iter().all(|item| !item.is_instance_of::<PyTuple>() && is_frozen(&item))
        })
        || object.is_exact_instance_of::<PyDateTime>()
        || decimal_class(object.py()).is_ok_and(|class| object.is_exact_instance(class))
}

fn take(object: &Bound<'_, PyAny>, room: u32) -> Result<Datum, Refusal> {
    if object.is_exact_instance_of::<PyInt>() {
        let wide = |_| object.extract().map(Datum::integer);
        let too_wide = |_| PyValueError::new_err("an integer has at most 127 bits");
        return Ok(object.extract().map(Datum::Int).or_else(wide).map_err(too_wide)?);
    } else if let Ok(text) = object.cast_exact::<PyString>() {
        return Ok(Datum::text(text.to_str()?));
    } else if object.is_none() {
        return Ok(Datum::Null);
    } else if let Ok(number) = object.cast_exact::<PyFloat>() {
        return Ok(Datum::Float(number.value()));
    } else if let Ok(truth) = object.cast_exact::<PyBool>() {
        return Ok(Datum::Bool(truth.is_true()));
    } else if let Ok(time) = object.cast_exact::<PyDateTime>() {
        return Ok(Datum::Time(time_from_python(time)?));
    } else if let Ok(bytes) = object.cast_exact::<PyBytes>() {
        return Ok(Datum::Bytes(bytes.as_bytes().into()));
    }
    let too_deep =
        || PyValueError::new_err(format!("it holds itself, or nests more than {DEEPEST} deep"));
    take_compound(object, room.checked_sub(1).ok_or_else(too_deep)?)
}

fn take_compound(object: &Bound<'_, PyAny>, room: u32) -> Result<Datum, Refusal> {
    let py = object.py();
    if let Ok(dict) = object.cast_exact::<PyDict>() {
        let mut entries = Vec::with_capacity(dict.len());
        for (key, value) in dict {
            let in_entry = |refusal: Refusal| refusal.within(format_args!(".{key}"));
            entries
                .push((take(&key, room).map_err(in_entry)?, take(&value, room).map_err(in_entry)?));
        }
        return Ok(Datum::Map(entries.into()));
    } else if let Ok(list) = object.cast_exact::<PyList>() {
        return Ok(Datum::Seq(Sequence::List, take_all(list.iter(), room)?.into()));
    } else if let Ok(tuple) = object.cast_exact::<PyTuple>() {
        return Ok(Datum::Seq(Sequence::Tuple, take_all(tuple.iter(), room)?.into()));
    } else if let Ok(set) = object.cast_exact::<PySet>() {
        return Ok(sorted(Sequence::Set, take_all(set.iter(), room)?));
    } else if let Ok(set) = object.cast_exact::<PyFrozenSet>() {
        return Ok(sorted(Sequence::FrozenSet, take_all(set.iter(), room)?));
    } else if object.is_exact_instance(decimal_class(py)?) {
        let number = object.str()?.to_str()?.parse::<Decimal>();
        return Ok(Datum::Decimal(
            number.map_err(|error| PyValueError::new_err(error.to_string()))?,
        ));
    } else if object.is_exact_instance(uuid_class(py)?) {
        return Ok(Datum::Uuid(Uuid::from_u128(object.getattr("int")?.extract()?)));
    }
    match &*taker_for(&object.get_type())? {
        Taker::Fields(class, names) => {
            let mut values = Vec::with_capacity(names.len());
            for (name, field) in names.iter().zip(class.fields) {
                let value = object
                    .getattr(name)
                    .map_err(Refusal::from)
                    .and_then(|value| take(&value, room));
                values.push(value.map_err(|refusal| refusal.within(format_args!(".{field}")))?);
            }
            Ok(Datum::Record(class, values.into()))
        }
        Taker::Plain(class, plain) => {
            let plain = take(&plain.bind(py).call1((object,))?, room)?;
            Ok(match class {
                Some(class) => Datum::Wrapped(class, Box::new(plain)),
                None => plain,
            })
        }
    }
}

fn take_all<'py>(
    items: impl ExactSizeIterator<Item = Bound<'py, PyAny>>,
    room: u32,
) -> Result<Vec<Datum>, Refusal> {
    let mut taken = Vec::with_capacity(items.len());
    for (index, item) in items.enumerate() {
        taken.push(take(&item, room).map_err(|refusal| refusal.within(format_args!("[{index}]")))?);
    }
    Ok(taken)
}

/// A set's order differs from one process to the next, and its bytes must not.
fn sorted(kind: Sequence, mut items: Vec<Datum>) -> Datum {
    items.sort_by_cached_key(|item| {
        let mut bytes = Vec::new();
        let _ = forebay_value::encode_key(item, &mut bytes)
            .or_else(|_| forebay_value::encode(item, &mut bytes));
        bytes
    });
    Datum::Seq(kind, items.into())
}
