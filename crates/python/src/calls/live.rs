//! State as Python objects, which stay in the engine's cache from one call to the next.

use forebay::host::{Named, NamedStates};
use forebay_value::{Codec, Error, Native};
use pyo3::prelude::*;

use crate::datum::Datum;
use crate::gil;
use crate::python::{from_python, to_python};

/// A clone is the same object. To undo a call, [`Frame`](super::Frame) gives that call a copy.
pub struct Live(pub Py<PyAny>);

pub type States = NamedStates<Datum, Live, Live>;

impl Clone for Live {
    fn clone(&self) -> Self {
        gil::with(|py| Self(self.0.clone_ref(py)))
    }
}

impl Live {
    pub fn datum(&self) -> Result<Datum, Error> {
        gil::with(|py| from_python(self.0.bind(py)).map_err(|error| Error::new(error.value(py))))
    }
}

impl Codec<Live> for Live {
    const NAME: &'static str = <Native as Codec<Datum>>::NAME;

    fn encode(value: &Live, out: &mut Vec<u8>) -> Result<(), Error> {
        forebay_value::encode(&value.datum()?, out)
    }

    fn decode(bytes: &[u8]) -> Result<Live, Error> {
        let datum = forebay_value::decode(bytes)?;
        gil::with(|py| match to_python(py, &datum) {
            Ok(object) => Ok(Self(object.unbind())),
            Err(error) => Err(Error::new(error.value(py))),
        })
    }

    fn heap_size(value: &Live) -> usize {
        value.datum().map_or(0, |datum| datum.python_size())
    }
}

/// For the test rig: a copy of each state of the current key, under its name.
pub fn snapshot(states: &States) -> Result<Vec<(String, Datum)>, Error> {
    let map = |entries: &mut dyn Iterator<Item = (Datum, Live)>| {
        let entries = entries.map(|(key, value)| Ok((key.into_key(), value.datum()?)));
        entries.collect::<Result<_, Error>>().map(Datum::Map)
    };
    let copy = |(name, state): &(String, Named<Datum, Live, Live>)| {
        let copy = match state {
            Named::Value(state) => state.get().map(Live::datum).transpose()?.into(),
            Named::List(state) => {
                Datum::list(state.iter().map(|it| it.datum()).collect::<Result<Vec<_>, _>>()?)
            }
            Named::Map(state) => map(&mut state.iter())?,
            Named::Expiring(state) => map(&mut state.iter())?,
        };
        Ok((name.clone(), copy))
    };
    states.0.iter().map(copy).collect()
}
