//! A record whose values have types of their own, as in Parquet and YSON.

mod reader;

use std::borrow::Cow;

use forebay_value::{Scalar, Time, TimeReading, Value};

use super::json::Node;
use super::problem::Problem;
use reader::Reader;

pub(crate) enum Tree<'a> {
    Null,
    Bool(bool),
    Int(i128),
    Float(f64),
    /// A fraction as it was spelled, so that a decimal gets every digit.
    Digits(&'a str, f64),
    Exact(Scalar),
    Civil(Civil<'a>),
    Text(Cow<'a, str>),
    Bytes(Cow<'a, [u8]>),
    Json(&'a str, Node<'a>),
    /// A value that no field can take, as it is shown and with the reason.
    Unfit(String, Problem),
    List(Vec<Tree<'a>>),
    Map(Vec<(Tree<'a>, Tree<'a>)>),
}

/// A date, or a time with no offset.
#[derive(Clone, Copy)]
pub(crate) struct Civil<'a> {
    /// As if it were in UTC.
    pub wall: Time,
    pub is_date: bool,
    pub zone: Option<&'a TimeReading>,
}

impl Civil<'_> {
    fn text(self) -> String {
        let mut text = self.wall.to_string();
        text.truncate(text.find(if self.is_date { 'T' } else { 'Z' }).unwrap_or(text.len()));
        text
    }

    fn time(self) -> Result<Time, Problem> {
        self.zone.map_or(Ok(self.wall), |zone| zone.parse(&self.text()).map_err(Problem::new))
    }
}

impl<'a> Tree<'a> {
    /// Text, unless the bytes are not UTF-8.
    pub fn text(bytes: &'a [u8]) -> Self {
        str::from_utf8(bytes).map_or(Self::Bytes(bytes.into()), |text| Self::Text(text.into()))
    }

    pub fn reader(&'a self) -> Reader<'a> {
        Reader { tree: self, is_key: false, skips_nulls: false }
    }

    /// A reader to which a null field is an absent one, so that the field's default applies.
    pub fn reader_without_nulls(&'a self) -> Reader<'a> {
        Reader { skips_nulls: true, ..self.reader() }
    }

    /// For showing it.
    pub fn to_value(&self) -> Value {
        match self {
            Self::Null => Value::Null,
            Self::Bool(value) => Value::Bool(*value),
            Self::Int(value) => Value::Int(*value),
            Self::Float(value) | Self::Digits(_, value) => Value::Float(*value),
            Self::Exact(Scalar::Time(time)) => Value::Time(*time),
            Self::Exact(Scalar::Decimal(decimal)) => Value::Decimal(*decimal),
            Self::Exact(Scalar::Uuid(uuid)) => Value::Uuid(*uuid),
            Self::Civil(civil) => Value::Text(civil.text()),
            Self::Text(text) => Value::Text(text.to_string()),
            Self::Json(text, _) => Value::Text((*text).into()),
            Self::Unfit(shown, _) => Value::Text(shown.clone()),
            Self::Bytes(bytes) => Value::Bytes(bytes.to_vec()),
            Self::List(items) => Value::List(items.iter().map(Self::to_value).collect()),
            Self::Map(entries) => Value::Map(
                entries.iter().map(|(key, value)| (key.to_value(), value.to_value())).collect(),
            ),
        }
    }

    /// A single value without the quotes of its JSON.
    fn plain(&self) -> String {
        match self.to_value() {
            Value::Text(text) => text,
            other => other.to_string().trim_matches('"').into(),
        }
    }
}
