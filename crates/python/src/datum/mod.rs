//! An event as it goes between steps: a Python value, held without Python.
//!
//! So parsing, keying, built-in aggregates and sinks need no interpreter, and no two steps can
//! share one mutable object.

mod class;
mod conforming;
mod decoding;
mod encoding;
mod ordering;
mod packing;
mod reading;
mod types;

pub use class::Class;
use compact_str::CompactString;
use forebay::{Decimal, Time, Uuid};
pub use ordering::{Ordered, Ranked};
pub use packing::PACKING;
pub use reading::expecting;
pub use types::{Field, Type};

#[derive(Clone, Default, PartialEq)]
pub enum Datum {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// Only beyond 64 bits.
    Wide(Box<i128>),
    Float(f64),
    Decimal(Decimal),
    Time(Time),
    Uuid(Uuid),
    Text(CompactString),
    Bytes(Box<[u8]>),
    Seq(Sequence, Box<[Datum]>),
    Map(Box<[(Datum, Datum)]>),
    /// A value for each of the class's fields.
    Record(&'static Class, Box<[Datum]>),
    /// An enum's member, a date or the like, as the plain value that stands for it.
    Wrapped(&'static Class, Box<Datum>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sequence {
    List,
    Tuple,
    Set,
    FrozenSet,
}

impl Sequence {
    const LABELS: [(Self, &str); 3] =
        [(Self::Tuple, "@tuple"), (Self::Set, "@set"), (Self::FrozenSet, "@frozenset")];

    pub fn named(name: &str) -> Option<Self> {
        Self::LABELS.iter().find(|(_, label)| label[1..] == *name).map(|(kind, _)| *kind)
    }

    fn label(self) -> Option<&'static str> {
        Self::LABELS.iter().find(|(kind, _)| *kind == self).map(|(_, label)| *label)
    }
}

impl Datum {
    pub fn integer(number: i128) -> Self {
        i64::try_from(number).map_or_else(|_| Self::Wide(Box::new(number)), Self::Int)
    }

    pub fn text(text: &str) -> Self {
        Self::Text(text.into())
    }

    pub fn list(items: impl IntoIterator<Item = Self>) -> Self {
        Self::Seq(Sequence::List, items.into_iter().collect())
    }

    pub fn pair(left: Self, right: Self) -> Self {
        Self::Seq(Sequence::Tuple, Box::new([left, right]))
    }

    /// A record's or dict's field.
    #[inline]
    pub fn field(&self, name: &str) -> Option<&Self> {
        match self {
            Self::Record(class, values) => values.get(class.position(name)?),
            Self::Map(entries) => {
                let is_named = |key: &Self| matches!(key, Self::Text(key) if key == name);
                entries.iter().find(|(key, _)| is_named(key)).map(|(_, value)| value)
            }
            _ => None,
        }
    }

    /// A record's or dict's fields, if all have names.
    pub fn fields(&self) -> Option<Vec<(&str, &Self)>> {
        match self {
            Self::Record(class, values) => Some(class.fields.iter().copied().zip(values).collect()),
            Self::Map(entries) => (entries.iter())
                .map(
                    |(key, value)| {
                        if let Self::Text(name) = key { Some((&**name, value)) } else { None }
                    },
                )
                .collect(),
            _ => None,
        }
    }

    /// A key has no lists, since Python cannot hash them.
    pub fn into_key(self) -> Self {
        match self {
            Self::Seq(_, items) => {
                Self::Seq(Sequence::Tuple, items.into_iter().map(Self::into_key).collect())
            }
            other => other,
        }
    }

    /// For messages.
    pub fn shown(&self) -> String {
        let json = serde_json::to_string(self).unwrap_or_else(|_| "the value".into());
        match (self, json.char_indices().nth(60)) {
            (Self::Null, _) => "None".into(),
            (Self::Float(number), _) => format!("{number:?}"),
            (_, Some((end, _))) => format!("{}...", &json[..end]),
            _ => json,
        }
    }

    /// About how many bytes its Python objects take, erring high.
    pub fn python_size(&self) -> usize {
        let all = |items: &[Self]| items.iter().map(Self::python_size).sum::<usize>();
        match self {
            Self::Null | Self::Bool(_) | Self::Int(-5..=256) => 0,
            Self::Int(_) | Self::Float(_) => 32,
            Self::Wide(_) | Self::Time(_) => 48,
            Self::Decimal(_) | Self::Uuid(_) => 112,
            Self::Text(text) if text.is_ascii() => 64 + text.len(),
            Self::Text(text) => 96 + 4 * text.len(),
            Self::Bytes(bytes) => 48 + bytes.len(),
            Self::Seq(Sequence::Set | Sequence::FrozenSet, items) => {
                224 + 96 * items.len() + all(items)
            }
            Self::Seq(_, items) => 96 + 9 * items.len() + all(items),
            Self::Map(entries) => {
                let sizes =
                    entries.iter().map(|(key, value)| key.python_size() + value.python_size());
                192 + 56 * entries.len().saturating_sub(4) + sizes.sum::<usize>()
            }
            Self::Record(_, values) => 112 + 16 * values.len() + all(values),
            Self::Wrapped(_, plain) => 64 + plain.python_size(),
        }
    }
}

impl From<Option<Datum>> for Datum {
    fn from(datum: Option<Datum>) -> Self {
        datum.unwrap_or_default()
    }
}
