//! What a job's type says about the columns that it needs.

use std::fmt;

use forebay_value::Shape;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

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

    /// Goes by the form in which commits store a shape.
    pub fn of_shape(shape: &Shape) -> Self {
        let json = serde_json::to_value(shape).unwrap_or_default();
        let named = |field: &Json| {
            let names = items(&field["names"]).filter_map(Json::as_str).map(String::from);
            (names.collect(), type_of(&field["shape"]))
        };
        match node(&json) {
            ("struct", fields) => Self::Named(items(fields).map(named).collect()),
            ("tuple", parts) => Self::Tuple(items(parts).map(type_of).collect()),
            ("unknown" | "map", _) => Self::Unknown,
            _ => Self::Single(type_of(&json)),
        }
    }
}

/// A node's tag and content. A null fits any column, so options are looked through.
fn node(json: &Json) -> (&str, &Json) {
    match json.as_object().and_then(|object| object.iter().next()) {
        Some((tag, content)) if tag == "option" => node(content),
        Some((tag, content)) => (tag, content),
        None => (json.as_str().unwrap_or("unknown"), &Json::Null),
    }
}

fn items(list: &Json) -> impl Iterator<Item = &Json> {
    list.as_array().into_iter().flatten()
}

fn type_of(json: &Json) -> Type {
    match node(json) {
        ("bool", _) => Type::Bool,
        ("signed" | "unsigned", bits) if bits == 128 => Type::Wide,
        ("unsigned", bits) if bits == 64 => Type::Unsigned64,
        ("signed" | "unsigned", _) => Type::Integer,
        ("float", _) => Type::Float,
        ("decimal", _) => Type::Decimal,
        ("char" | "text", _) => Type::Text,
        ("enum", variants) if items(variants).all(|variant| variant["data"].is_null()) => {
            Type::Text
        }
        ("bytes", _) => Type::Bytes,
        ("time", _) => Type::Time,
        ("uuid", _) => Type::Uuid,
        ("list" | "tuple" | "map" | "struct" | "enum", _) => Type::Nested,
        _ => Type::Any,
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
