//! The type that a source's records are read as.

use super::{Class, Datum, Sequence};

pub enum Type {
    Any,
    Bool,
    Int,
    Float,
    Decimal,
    Time,
    Uuid,
    Text,
    Bytes,
    Optional(Box<Type>),
    Seq(Sequence, Box<Type>),
    Tuple(Vec<Type>),
    Map(Box<Type>, Box<Type>),
    Record(&'static Class, Vec<Field>),
    Wrapped(&'static Class, Box<Type>),
    /// An enum's values, or a `Literal`'s.
    OneOf(Box<Type>, Vec<Datum>),
}

pub struct Field {
    pub kind: Type,
    pub default: Option<Datum>,
}

pub(super) fn check_choice(value: Datum, choices: &[Datum]) -> Result<Datum, String> {
    if choices.contains(&value) {
        return Ok(value);
    }
    let choices = Vec::from_iter(choices.iter().map(Datum::shown)).join(", ");
    Err(format!("{} is not one of {choices}", value.shown()))
}
