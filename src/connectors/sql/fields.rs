//! What a job's type says about the columns that it needs.

use std::fmt;

use forebay_value::{Shape, ShapeNode as Node};
use serde::de::DeserializeOwned;

/// A field's type, as far as it matters to a column.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Type {
    Any,
    Bool,
    /// One that always fits in 64 bits with a sign.
    Integer,
    Unsigned64,
    /// An integer of 128 bits.
    Wide,
    Float,
    Decimal,
    Text,
    Bytes,
    Time,
    Uuid,
    /// A list, map, struct or enum with data.
    Nested,
}

#[derive(Clone)]
pub(crate) enum Fields {
    /// Known only from the values.
    Unknown,
    /// Each with its name and aliases.
    Named(Vec<(Vec<String>, Type)>),
    Tuple(Vec<Type>),
    Single(Type),
}

impl Fields {
    pub fn of<T: DeserializeOwned>() -> Self {
        Self::of_shape(&Shape::of::<T>())
    }

    pub fn of_shape(shape: &Shape) -> Self {
        match without_option(shape.root()) {
            Node::Struct(fields) => Self::Named(Vec::from_iter(
                fields.iter().map(|field| (field.names.clone(), type_of(&field.shape))),
            )),
            Node::Tuple(parts) => Self::Tuple(parts.iter().map(type_of).collect()),
            Node::Unknown | Node::Map(..) => Self::Unknown,
            single => Self::Single(type_of(single)),
        }
    }
}

/// A null fits any column, so options are looked through.
fn without_option(node: &Node) -> &Node {
    if let Node::Option(content) = node { without_option(content) } else { node }
}

fn type_of(node: &Node) -> Type {
    match node {
        Node::Option(content) => type_of(content),
        Node::Unknown | Node::Unit => Type::Any,
        Node::Bool => Type::Bool,
        Node::Signed(128) | Node::Unsigned(128) => Type::Wide,
        Node::Unsigned(64) => Type::Unsigned64,
        Node::Signed(_) | Node::Unsigned(_) => Type::Integer,
        Node::Float(_) => Type::Float,
        Node::Decimal => Type::Decimal,
        Node::Char | Node::Text => Type::Text,
        Node::Enum(variants) if variants.iter().all(|variant| variant.data.is_none()) => Type::Text,
        Node::Bytes => Type::Bytes,
        Node::Time => Type::Time,
        Node::Uuid => Type::Uuid,
        Node::List(_) | Node::Tuple(_) | Node::Map(..) | Node::Struct(_) | Node::Enum(_) => {
            Type::Nested
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Any => "any value",
            Self::Bool => "a boolean",
            Self::Integer | Self::Unsigned64 => "an integer",
            Self::Wide => "a 128-bit integer",
            Self::Float => "a float",
            Self::Decimal => "a decimal",
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Time => "a time",
            Self::Uuid => "a UUID",
            Self::Nested => "a nested value",
        })
    }
}
