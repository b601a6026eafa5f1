//! Why one record did not deserialize, in a user's words.

use std::fmt::{self, Display};

use serde::de::{self, Expected, Unexpected};

use crate::error::{listed, quoted};

#[derive(Clone, Debug)]
pub(crate) struct Problem(Box<Details>);

#[derive(Clone, Debug)]
pub(crate) struct Details {
    pub cause: String,
    pub remedy: Option<&'static str>,
    /// The column, or the path within a JSON value.
    pub field: String,
    pub kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Kind {
    MissingField(&'static str),
    /// The header lacks a required column.
    MissingColumn,
    /// A value of the wrong type, as `Unexpected` prints it.
    Mistyped(String),
    TooLong,
    Other,
}

impl Problem {
    #[cold]
    pub fn new(cause: impl Display) -> Self {
        Self(Box::new(Details {
            cause: cause.to_string(),
            remedy: None,
            field: String::new(),
            kind: Kind::Other,
        }))
    }

    /// `complaint` completes a sentence about the value.
    #[cold]
    pub fn about(value: &str, complaint: impl Display) -> Self {
        Self::new(format_args!("{} {complaint}", quoted(value)))
    }

    #[cold]
    pub fn too_long(limit: usize) -> Self {
        Self::new(format_args!("the record is longer than {limit} bytes"))
            .with_remedy("To allow more, raise --max-record-size.")
            .of_kind(Kind::TooLong)
    }

    #[cold]
    pub fn too_deep(limit: usize) -> Self {
        Self::new(format_args!("the record is nested more than {limit} deep"))
            .with_remedy("To allow more, raise --max-depth.")
    }

    pub fn with_remedy(mut self, remedy: &'static str) -> Self {
        self.0.remedy = Some(remedy);
        self
    }

    pub fn of_kind(mut self, kind: Kind) -> Self {
        self.0.kind = kind;
        self
    }

    /// Records that the problem lies within this field.
    #[cold]
    pub fn within(mut self, field: impl Display) -> Self {
        let inner = &self.0.field;
        let dot = if inner.is_empty() || inner.starts_with('[') { "" } else { "." };
        self.0.field = format!("{field}{dot}{inner}");
        self
    }

    pub fn kind(&self) -> &Kind {
        &self.0.kind
    }

    pub fn is_located(&self) -> bool {
        !self.0.field.is_empty()
    }

    pub fn into_details(self) -> Details {
        *self.0
    }
}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.cause)
    }
}

impl std::error::Error for Problem {}

impl de::Error for Problem {
    fn custom<T: Display>(message: T) -> Self {
        Self::new(shortened(&message.to_string()))
    }

    fn invalid_type(found: Unexpected, expected: &dyn Expected) -> Self {
        let kind = Kind::Mistyped(found.to_string());
        let found = match found {
            Unexpected::Str(text) => quoted(text),
            Unexpected::Unit => "no value".into(),
            other => other.to_string(),
        };
        Self::new(format_args!("expected {expected}, but found {found}")).of_kind(kind)
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::about(variant, format_args!("is not one of {}", listed(expected)))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format_args!("field {field:?} is missing")).of_kind(Kind::MissingField(field))
    }
}

/// Other code's messages may repeat a value of any length.
pub(super) fn shortened(message: &str) -> String {
    match message.char_indices().nth(400) {
        Some((end, _)) => format!("{}...", &message[..end]),
        None => message.to_owned(),
    }
}
