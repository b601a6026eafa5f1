//! JSON from parts that are JSON already, such as a value with its tags.

use forebay_value::Literal;

/// A string, with an escape for whatever would steer a terminal.
pub(crate) fn quoted(text: &str) -> String {
    Literal::Text(text.into()).to_tagged_json()
}

/// The names must need no escapes.
pub(crate) fn object<'a>(fields: impl IntoIterator<Item = (&'a str, String)>) -> String {
    let mut json = String::from("{");
    for (name, value) in fields {
        json.extend([if json.len() > 1 { ",\"" } else { "\"" }, name, "\":", &value]);
    }
    json + "}"
}
