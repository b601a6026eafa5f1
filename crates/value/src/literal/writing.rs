//! A literal as JSON that reads back to the same value, and that is safe on a terminal.

use std::fmt::Write;

use super::fitting::{field_named, item_shape, variant};
use super::{Literal, Role};
use crate::shape::Node;

impl Literal {
    /// A stored value as JSON, from which [`fit`](Self::fit) makes the same value again.
    pub fn to_json(&self, shape: &Node, role: Role) -> String {
        // A NaN differs from itself, and a type may write what its own shape does not show.
        let has_shape = self.clone().fit(shape, role).is_ok_and(|fitted| {
            fitted == *self || fitted.to_native().is_ok_and(|own| Ok(own) == self.to_native())
        });
        let mut out = String::new();
        match has_shape {
            true => self.write(shape, &mut out),
            false => tag("$unchecked", &mut out, |out| self.write(&Node::Unknown, out)),
        }
        out
    }

    /// Its JSON, with a tag on all that JSON has no type for.
    pub fn to_tagged_json(&self) -> String {
        let mut out = String::new();
        self.write(&Node::Unknown, &mut out);
        out
    }

    /// Bytes as pairs of hexadecimal digits.
    pub fn to_hex(bytes: &[u8]) -> String {
        let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
        digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect()
    }

    fn write(&self, mut shape: &Node, out: &mut String) {
        while let Node::Option(inner) = shape {
            shape = inner;
        }
        match self {
            Self::List(items) => separated(out, ['[', ']'], items, |index, item, out| {
                item.write(item_shape(shape, index), out);
            }),
            Self::Map(entries) => write_map(entries, shape, out),
            Self::Labelled(label, value) => {
                out.push_str("{\"$type\":");
                write_text(label, out);
                out.push_str(",\"$value\":");
                value.write(shape, out);
                out.push('}');
            }
            Self::Some(value) => tag("$some", out, |out| value.write(shape, out)),
            Self::Unchecked(value) => {
                tag("$unchecked", out, |out| value.write(&Node::Unknown, out))
            }
            Self::Yson(value) => tag("$yson", out, |out| value.write(&Node::Unknown, out)),
            _ => self.write_scalar(shape, out),
        }
    }

    #[inline(never)]
    fn write_scalar(&self, shape: &Node, out: &mut String) {
        let (name, is_plain, json) = match self {
            Self::Text(text) => return write_text(text, out),
            Self::Number(digits) => return out.push_str(digits),
            Self::Bool(value) => ("", true, value.to_string()),
            Self::Int(number) => ("", true, number.to_string()),
            Self::UInt(number) => ("$uint", i128::try_from(*number).is_err(), number.to_string()),
            Self::Float(number) if number.is_finite() => ("", true, format!("{number:?}")),
            Self::Float(number) => ("$float", *shape == Node::Float(64), format!("\"{number}\"")),
            Self::Single(number) if number.is_finite() => {
                ("$f32", *shape == Node::Float(32), format!("{number:?}"))
            }
            Self::Single(number) => ("$f32", *shape == Node::Float(32), format!("\"{number}\"")),
            Self::Decimal(value) => ("$decimal", *shape == Node::Decimal, format!("\"{value}\"")),
            Self::Time(time) => ("$time", *shape == Node::Time, format!("\"{time}\"")),
            Self::Uuid(uuid) => ("$uuid", *shape == Node::Uuid, format!("\"{uuid}\"")),
            Self::Bytes(bytes) => ("$bytes", false, format!("\"{}\"", Self::to_hex(bytes))),
            _ => ("", true, "null".into()),
        };
        if is_plain { out.push_str(&json) } else { tag(name, out, |out| out.push_str(&json)) }
    }
}

fn write_map(entries: &[(Literal, Literal)], shape: &Node, out: &mut String) {
    let is_name = |key: &Literal| matches!(key, Literal::Text(name) if !name.starts_with('$'));
    let is_object = entries.iter().all(|(key, _)| is_name(key));
    let write_entry = |_, (key, value): &(Literal, Literal), out: &mut String| {
        let (keys, values) = entry_shapes(shape, key);
        out.push_str(if is_object { "" } else { "[" });
        key.write(keys, out);
        out.push(if is_object { ':' } else { ',' });
        value.write(values, out);
        out.push_str(if is_object { "" } else { "]" });
    };
    match is_object {
        true => separated(out, ['{', '}'], entries, write_entry),
        false => tag("$map", out, |out| separated(out, ['[', ']'], entries, write_entry)),
    }
}

pub(super) fn entry_shapes<'a>(shape: &'a Node, key: &Literal) -> (&'a Node, &'a Node) {
    let value = match (shape, key) {
        (Node::Map(keys, values), _) => return (keys, values),
        (Node::Struct(fields), _) => field_named(fields, key).map(|index| &fields[index].shape),
        (Node::Enum(variants), Literal::Text(name)) => {
            variant(variants, name).ok().and_then(|variant| variant.data.as_ref())
        }
        _ => None,
    };
    (&Node::Unknown, value.unwrap_or(&Node::Unknown))
}

fn separated<T>(
    out: &mut String,
    [open, close]: [char; 2],
    items: &[T],
    write: impl Fn(usize, &T, &mut String),
) {
    out.push(open);
    for (index, item) in items.iter().enumerate() {
        out.push_str(if index > 0 { "," } else { "" });
        write(index, item, out);
    }
    out.push(close);
}

fn tag(name: &str, out: &mut String, content: impl FnOnce(&mut String)) {
    out.extend(["{\"", name, "\":"]);
    content(out);
    out.push('}');
}

/// Whether a character moves the cursor, starts an escape sequence or reorders text.
pub fn steers_terminal(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}')
        || matches!(character, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON lets some characters through that a terminal obeys, or that reorder a line.
fn write_text(text: &str, out: &mut String) {
    out.push('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => out.extend(['\\', character]),
            '\n' => out.push_str("\\n"),
            _ if steers_terminal(character) => _ = write!(out, "\\u{:04x}", u32::from(character)),
            _ => out.push(character),
        }
    }
    out.push('"');
}
