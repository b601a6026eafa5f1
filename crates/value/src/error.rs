//! One pointer-sized error, which gathers its field path as it travels outward.

use std::fmt::{self, Display};

/// Why a value could not be parsed, encoded or decoded.
#[derive(Clone, PartialEq, Eq)]
pub struct Error(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    path: String,
    cause: String,
}

impl Error {
    #[doc(hidden)]
    #[cold]
    pub fn new(cause: impl Display) -> Self {
        Self(Box::new(Details { path: String::new(), cause: cause.to_string() }))
    }

    #[cold]
    pub(crate) fn in_field(mut self, name: impl Display) -> Self {
        self.0.path = format!(".{name}{}", self.0.path);
        self
    }

    #[cold]
    pub(crate) fn in_item(mut self, index: impl Display) -> Self {
        self.0.path = format!("[{index}]{}", self.0.path);
        self
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { path, cause } = &*self.0;
        if !path.is_empty() {
            write!(f, "field `{}`: ", path.strip_prefix('.').unwrap_or(path))?;
        }
        f.write_str(cause)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

impl serde::ser::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause)
    }
}

impl serde::de::Error for Error {
    fn custom<T: Display>(cause: T) -> Self {
        Self::new(cause)
    }
}

/// Input as a message quotes it: escaped, and cut short when long.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(60) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

#[cold]
pub(crate) fn damaged(fault: &str) -> Error {
    Error::new(format_args!("the stored bytes are damaged or in another encoding: {fault}"))
}

#[cold]
pub(crate) fn cut_short() -> Error {
    damaged("they end too soon")
}
