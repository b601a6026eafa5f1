//! JSON as serde_json parses it. Only a record that fails is read again, slowly, to take `12.0`
//! for a whole number or else to name the field at fault.

use std::fmt;

use serde::Deserialize;
use serde::de::value::MapAccessDeserializer;
use serde::de::{DeserializeOwned, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::de::StrRead;
use serde_json::value::RawValue;

use super::numbers::{self, Mark};
use super::problem::{Problem, shortened};
use crate::cutting::nesting::is_deeper_than;
use crate::error::quoted;
use crate::rules::Rules;

#[inline]
pub(super) fn read<T: DeserializeOwned>(text: &str, rules: &Rules) -> Result<T, Problem> {
    check_depth(text, rules)?;
    let mut parser = parser(text);
    match T::deserialize(&mut parser) {
        Ok(record) if parser.end().is_ok() => Ok(record),
        _ => read_slowly(text, rules),
    }
}

#[cold]
fn read_slowly<T: DeserializeOwned>(text: &str, rules: &Rules) -> Result<T, Problem> {
    // Files that were joined have byte order marks inside, and former arrays have commas.
    let text = text.trim_start_matches('\u{feff}').trim_end();
    T::deserialize(Node::parse(text.strip_suffix(',').unwrap_or(text), rules)?)
}

#[inline]
fn check_depth(text: &str, rules: &Rules) -> Result<(), Problem> {
    if is_deeper_than(text.as_bytes(), rules.max_depth) {
        return Err(Problem::too_deep(rules.max_depth));
    }
    Ok(())
}

/// The caller has checked the depth.
#[inline]
pub(crate) fn parser(text: &str) -> serde_json::Deserializer<StrRead<'_>> {
    let mut parser = serde_json::Deserializer::from_str(text);
    parser.disable_recursion_limit();
    parser
}

fn without_position(error: &serde_json::Error) -> String {
    let message = error.to_string();
    shortened(message.rsplit_once(" at line ").map_or(&message, |(cause, _)| cause))
}

fn plainly(error: serde_json::Error) -> Problem {
    Problem::new(without_position(&error))
}

/// The text of one well-formed value.
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    text: &'a str,
    /// A map's key, where a number is in quotes.
    is_key: bool,
}

impl<'a> Node<'a> {
    pub fn parse(text: &'a str, rules: &Rules) -> Result<Self, Problem> {
        check_depth(text, rules)?;
        serde_json::from_str(text).map(Self::of).map_err(|error| {
            let line = text.lines().nth(error.line().saturating_sub(1)).unwrap_or(text);
            let nearby = &line[line.floor_char_boundary(error.column().saturating_sub(40))..];
            Problem::new(format_args!(
                "not valid JSON: {}, near {}",
                without_position(&error),
                quoted(nearby)
            ))
        })
    }

    fn of(raw: &'a RawValue) -> Self {
        Self { text: raw.get(), is_key: false }
    }

    fn number(self, wanted: &str) -> Result<&'a str, Problem> {
        match self.text.as_bytes().first() {
            Some(b'"') if self.is_key => Ok(self.text.trim_matches('"')),
            Some(b'"') => {
                let text = self.text.trim_matches('"');
                Err(Problem::about(text, format_args!("is text, not {wanted}")))
            }
            Some(b'-' | b'0'..=b'9') => Ok(self.text),
            _ => Err(Problem::new(format_args!("{} is not {wanted}", shortened(self.text)))),
        }
    }
}

macro_rules! numbers {
    ($read:ident $wanted:literal: $($method:ident $visit:ident),*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            visitor.$visit(numbers::$read(self.number($wanted)?, Mark::Point)?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Node<'de> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let mut parser = parser(self.text);
        match self.text.as_bytes().first() {
            Some(b'{') => {
                visitor.visit_map(parser.deserialize_map(Members::default()).map_err(plainly)?)
            }
            Some(b'[') => {
                let items = Vec::deserialize(&mut parser).map_err(plainly)?;
                let mut elements = Elements { items, next: 0 };
                let value = visitor.visit_seq(&mut elements)?;
                match elements.items.len() {
                    length if length == elements.next => Ok(value),
                    length => Err(Problem::new(format_args!(
                        "the array has {length} elements, not {}",
                        elements.next
                    ))),
                }
            }
            _ => parser.deserialize_any(visitor).map_err(plainly),
        }
    }

    numbers! {
        integer "a whole number": deserialize_i8 visit_i8, deserialize_i16 visit_i16,
        deserialize_i32 visit_i32, deserialize_i64 visit_i64, deserialize_i128 visit_i128,
        deserialize_u8 visit_u8, deserialize_u16 visit_u16, deserialize_u32 visit_u32,
        deserialize_u64 visit_u64, deserialize_u128 visit_u128
    }
    numbers! { float "a number": deserialize_f32 visit_f32, deserialize_f64 visit_f64 }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.text == "null" { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        // Types with reserved names must meet the same parser as on the first pass.
        if name.starts_with('$') {
            return parser(self.text).deserialize_newtype_struct(name, visitor).map_err(plainly);
        }
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match parser(self.text).deserialize_map(Members::default()) {
            Ok(members) if members.entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(members))
            }
            _ => parser(self.text).deserialize_enum(name, variants, visitor).map_err(plainly),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! {
        bool char str string bytes byte_buf unit unit_struct seq tuple tuple_struct map struct
        identifier
    }
}

/// An object's keys and values. It is its own visitor, which collects them.
#[derive(Default)]
struct Members<'a> {
    entries: Vec<(&'a RawValue, &'a RawValue)>,
    next: usize,
}

impl<'de> Visitor<'de> for Members<'de> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.entries.push(entry);
        }
        Ok(self)
    }
}

impl<'de> MapAccess<'de> for Members<'de> {
    type Error = Problem;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let key =
            self.entries.get(self.next).map(|(key, _)| Node { text: key.get(), is_key: true });
        key.map(|key| seed.deserialize(key)).transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let (key, value) = *self
            .entries
            .get(self.next)
            .ok_or_else(|| Problem::new("the object has no more fields"))?;
        self.next += 1;
        seed.deserialize(Node::of(value))
            .map_err(|problem| problem.within(key.get().trim_matches('"')))
    }
}

struct Elements<'a> {
    items: Vec<&'a RawValue>,
    next: usize,
}

impl<'de> SeqAccess<'de> for Elements<'de> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let index = self.next;
        let Some(item) = self.items.get(index) else {
            return Ok(None);
        };
        self.next += 1;
        seed.deserialize(Node::of(item))
            .map(Some)
            .map_err(|problem| problem.within(format_args!("[{index}]")))
    }
}
