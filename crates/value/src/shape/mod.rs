//! The structure of a type, kept beside its stored values so that a harmful change is refused
//! before any of them is read.

mod compare;
mod probe;
mod sample;
mod trace;

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The structure of a type, as its `Deserialize` implementation shows it.
///
/// Parts that serde reads without a schema are unknown: flattened structs, and untagged or
/// internally tagged enums. So is a type where it recurs within itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Shape(Node);

impl Shape {
    /// Traces `T`, by running its `Deserialize` on made-up input.
    pub fn of<T: DeserializeOwned>() -> Self {
        Self(trace::trace(|probe| T::deserialize(probe).map(drop)))
    }

    /// The shape that agrees with every other.
    pub fn unknown() -> Self {
        Self(Node::Unknown)
    }

    /// The structure, for a format that declares its columns.
    pub fn root(&self) -> &Node {
        &self.0
    }

    /// Whether values stored under the shape `stored` open whole under this one.
    pub fn reads(&self, stored: &Self) -> Result<(), String> {
        compare::reads(&self.0, &stored.0).map_err(|error| error.to_string())
    }

    /// Whether a key has the same bytes under this shape as under `stored`.
    pub fn same_key(&self, stored: &Self) -> Result<(), String> {
        compare::same_key(&self.0, &stored.0).map_err(|error| error.to_string())
    }
}

/// One part of a [`Shape`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs, reason = "each is named for the type that it stands for")]
pub enum Node {
    Unknown,
    Unit,
    Bool,
    /// Of this many bits.
    Signed(u8),
    Unsigned(u8),
    Float(u8),
    Char,
    Text,
    Bytes,
    Time,
    Decimal,
    Uuid,
    Option(Box<Node>),
    List(Box<Node>),
    Tuple(Vec<Node>),
    Map(Box<Node>, Box<Node>),
    Struct(Vec<Field>),
    Enum(Vec<Variant>),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// The name and its aliases. Serde does not say which is which.
    pub names: Vec<String>,
    /// Whether a value without this field fails to open, if that could be found out.
    pub(crate) required: Option<bool>,
    pub shape: Node,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Variant {
    pub(crate) names: Vec<String>,
    pub data: Option<Node>,
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Signed(bits) => return write!(f, "i{bits}"),
            Self::Unsigned(bits) => return write!(f, "u{bits}"),
            Self::Float(bits) => return write!(f, "f{bits}"),
            Self::Option(content) => return write!(f, "Option<{content}>"),
            Self::List(item) => return write!(f, "a list of {item}"),
            Self::Tuple(items) => return write!(f, "a tuple of {}", items.len()),
            Self::Struct(fields) => return write!(f, "a struct of {} fields", fields.len()),
            Self::Unknown => "_",
            Self::Unit => "()",
            Self::Bool => "bool",
            Self::Char => "char",
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Time => "Time",
            Self::Decimal => "Decimal",
            Self::Uuid => "Uuid",
            Self::Map(..) => "a map",
            Self::Enum(_) => "an enum",
        })
    }
}
