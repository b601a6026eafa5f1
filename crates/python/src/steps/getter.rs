//! A part of an event: a field, found without Python, or whatever a function makes of it.

use std::borrow::Cow;
use std::sync::Arc;

use forebay::host::fail;
use forebay::{Error, Result, Time};
use forebay_value::TimeReading;
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString, PyTuple};

use crate::datum::{Datum, Sequence};
use crate::errors::{self, usage};
use crate::python::is_plain;

#[derive(Clone)]
pub enum Getter {
    Whole,
    Field(Box<str>),
    Item(usize),
    /// A tuple of several.
    Several(Vec<Getter>),
    /// For the two sides of a connected stream.
    Sides(Box<[Getter; 2]>),
    Call(Arc<Py<PyAny>>),
}

impl FromPyObject<'_, '_> for Getter {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if object.is_none() {
            Ok(Self::Whole)
        } else if let Ok(name) = object.cast::<PyString>() {
            Ok(Self::Field(name.to_str()?.into()))
        } else if object.is_instance_of::<PyTuple>() {
            object.extract().map(Self::Several)
        } else if let Ok(sides) = object.cast::<PyDict>() {
            sides.values().extract().map(|sides| Self::Sides(Box::new(sides)))
        } else if object.is_callable() {
            Ok(Self::Call(Arc::new(object.to_owned().unbind())))
        } else {
            let wrong = |_| {
                usage(format_args!("{} is no field's name, tuple of names, or function", &*object))
            };
            object.extract().map(Self::Item).map_err(wrong)
        }
    }
}

impl Getter {
    #[inline]
    pub fn get<'a>(&self, event: &'a Datum) -> Result<Cow<'a, Datum>> {
        match (self, event) {
            (Self::Field(name), _) => {
                field(event, name).map(Cow::Borrowed).ok_or_else(|| missing(event, name))
            }
            (Self::Whole, _) => Ok(Cow::Borrowed(event)),
            (Self::Item(index), Datum::Seq(_, items) | Datum::Record(_, items))
                if *index < items.len() =>
            {
                Ok(Cow::Borrowed(&items[*index]))
            }
            (Self::Item(index), _) => {
                Err(Error::new(format_args!("{} has no item {index}", event.shown())))
            }
            (Self::Several(parts), _) => {
                let parts = parts.iter().map(|part| part.get(event).map(Cow::into_owned));
                Ok(Cow::Owned(Datum::Seq(Sequence::Tuple, parts.collect::<Result<_>>()?)))
            }
            (Self::Sides(sides), Datum::Record(class, value)) if value.len() == 1 => {
                sides[usize::from(class.name().ends_with("Right"))].get(&value[0])
            }
            (Self::Sides(_), _) => Err(Error::new("the event is of neither side")),
            (Self::Call(function), _) => {
                errors::call(|py| function.bind(py).call1((event,))?.extract()).map(Cow::Owned)
            }
        }
    }

    /// For a closure that cannot return an error.
    #[inline]
    pub fn owned(&self, event: &Datum) -> Datum {
        self.get(event).unwrap_or_else(|error| fail(error)).into_owned()
    }

    #[inline]
    pub fn time(&self, event: &Datum, times: &TimeReading) -> Time {
        let value = self.get(event).unwrap_or_else(|error| fail(error));
        value.time(times).unwrap_or_else(|cause| fail(self.blame(cause)))
    }

    /// Whether the part is true, as Python sees it.
    pub fn test(&self, event: &Datum) -> bool {
        let tested = match self {
            Self::Call(function) => errors::call(|py| {
                let result = function.bind(py).call1((event,))?;
                if !is_plain(&result) && result.hasattr(intern!(py, "throw"))? {
                    super::handlers::refuse_lazy(&result)?;
                }
                result.is_truthy()
            }),
            _ => self
                .get(event)
                .and_then(|part| errors::call(|py| (&*part).into_pyobject(py)?.is_truthy())),
        };
        tested.unwrap_or_else(|error| fail(error))
    }

    #[cold]
    pub fn blame(&self, cause: impl std::fmt::Display) -> Error {
        match self {
            Self::Field(name) => Error::new(format_args!("field {name:?}: {cause}")),
            _ => Error::new(cause),
        }
    }
}

/// A dot leads into a nested record, unless a field's own name has it.
#[inline]
fn field<'a>(event: &'a Datum, name: &str) -> Option<&'a Datum> {
    event.field(name).or_else(|| {
        let (outer, inner) = name.split_once('.')?;
        field(event.field(outer)?, inner)
    })
}

#[cold]
fn missing(event: &Datum, name: &str) -> Error {
    match event.fields() {
        Some(fields) => {
            let names = Vec::from_iter(fields.iter().map(|(name, _)| name));
            Error::new(format_args!("the event has no field {name:?}. It has {names:?}"))
        }
        None => {
            Error::new(format_args!("{} is no record, so it has no field {name:?}", event.shown()))
        }
    }
}
