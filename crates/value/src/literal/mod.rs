//! A stored value with nothing left out, and its exact form in JSON.
//!
//! [`Value`] drops labels, `Some` and a float's width, and its JSON cannot be read
//! back. A literal keeps all that. Its JSON is plain wherever the stored shape says what a value
//! is, and has tags such as `{"$decimal": "1.50"}` elsewhere. `docs/state-tools.md` lists them.

mod fitting;
mod parsing;
mod reading;
mod writing;
#[cfg(feature = "yson")]
mod yson;

pub use fitting::Role;
pub use reading::Written;
pub use writing::steers_terminal;

use crate::nesting::Nesting;
use crate::{Decimal, Error, Time, Uuid, Value};

/// Any value, as it is stored or as a person wrote it.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "the plain ones are named for their kinds")]
pub enum Literal {
    Null,
    /// Only around `Null` or another `Some`.
    Some(Box<Literal>),
    Bool(bool),
    Int(i128),
    /// An integer above `i128::MAX`, or one that YSON holds as unsigned.
    UInt(u128),
    Single(f32),
    Float(f64),
    Decimal(Decimal),
    Time(Time),
    Uuid(Uuid),
    Text(String),
    Bytes(Vec<u8>),
    List(Vec<Literal>),
    Map(Vec<(Literal, Literal)>),
    Labelled(String, Box<Literal>),
    /// The digits of a JSON number, until [`fit`](Self::fit) gives it a type.
    Number(String),
    /// A value that `fit` takes as it is.
    Unchecked(Box<Literal>),
    /// Bytes that hold this value as binary YSON.
    Yson(Box<Literal>),
}

impl Literal {
    /// Bytes of unknown meaning, in their most readable form that gives the same bytes back.
    pub fn of_bytes(bytes: &[u8]) -> Self {
        #[cfg(feature = "yson")]
        if let Ok(value) = Self::from_yson(bytes)
            && value.to_yson().is_ok_and(|again| again == bytes)
        {
            return Self::Yson(Box::new(value));
        }
        match str::from_utf8(bytes) {
            Ok(text) if !text.contains(char::is_control) => Self::Text(text.into()),
            _ => Self::Bytes(bytes.into()),
        }
    }

    /// The bytes that [`of_bytes`](Self::of_bytes) was given.
    pub fn into_bytes(self) -> Result<Vec<u8>, Error> {
        match self.fit(&crate::ShapeNode::Bytes, Role::Value) {
            Ok(Self::Bytes(bytes)) => Ok(bytes),
            Ok(Self::Text(text)) => Ok(text.into()),
            Ok(other) => Err(Error::new(format_args!("{} is not bytes", other.shown()))),
            Err(error) => Err(error),
        }
    }

    /// A fitted value in the native encoding.
    pub fn to_native(&self) -> Result<Vec<u8>, Error> {
        let (mut out, mut nesting) = (Vec::new(), Nesting::ENCODING);
        crate::native::put_literal(self, &mut out, &mut nesting)?;
        Ok(out)
    }

    /// A fitted value in the key encoding.
    pub fn to_key(&self) -> Result<Vec<u8>, Error> {
        let (mut out, mut nesting) = (Vec::new(), Nesting::ENCODING);
        crate::key::put_literal(self, &mut out, &mut nesting)?;
        Ok(out)
    }

    /// Its JSON, short enough for a message.
    pub fn shown(&self) -> String {
        let json = self.to_tagged_json();
        match json.char_indices().nth(60) {
            Some((end, _)) => format!("{}...", &json[..end]),
            None => json,
        }
    }

    fn of_unsigned(number: u128) -> Self {
        number.try_into().map_or(Self::UInt(number), Self::Int)
    }

    pub(crate) fn to_scalar(&self) -> Result<Value, Error> {
        Ok(match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(number) => Value::Int(*number),
            Self::UInt(number) => Value::UInt(*number),
            Self::Float(number) => Value::Float(*number),
            Self::Decimal(decimal) => Value::Decimal(*decimal),
            Self::Time(time) => Value::Time(*time),
            Self::Uuid(uuid) => Value::Uuid(*uuid),
            Self::Text(text) => Value::Text(text.clone()),
            Self::Bytes(bytes) => Value::Bytes(bytes.clone()),
            _ => return Err(self.unfitted()),
        })
    }

    pub(crate) fn unfitted(&self) -> Error {
        Error::new(format_args!("{} cannot be stored in this place", self.shown()))
    }
}
