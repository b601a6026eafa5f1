//! A literal from JSON. serde_json checks the text, and hands each value over with its digits.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::{Literal, Role};
use crate::{Error, ShapeNode};

/// Tags add levels, so this is above the limit of the encodings.
const DEEPEST: usize = 500;

impl Literal {
    /// Reads JSON and its tags.
    pub fn from_json(json: &str) -> Result<Self, Error> {
        parse(serde_json::from_str(json).map_err(not_json)?, 0)
    }

    /// Bytes from pairs of hexadecimal digits.
    pub fn from_hex(text: &str) -> Option<Vec<u8>> {
        let digit = |byte: u8| char::from(byte).to_digit(16);
        let (pairs, []) = text.as_bytes().as_chunks() else { return None };
        pairs.iter().map(|&[high, low]| Some((digit(high)? << 4 | digit(low)?) as u8)).collect()
    }
}

fn not_json(error: serde_json::Error) -> Error {
    Error::new(format_args!("not valid JSON: {error}"))
}

fn parse(raw: &RawValue, depth: usize) -> Result<Literal, Error> {
    if depth > DEEPEST {
        return Err(Error::new(format_args!("it is nested more than {DEEPEST} levels deep")));
    }
    let text = raw.get();
    Ok(match text.as_bytes().first() {
        Some(b'[') => {
            let mut items = Vec::new();
            for item in serde_json::from_str::<Vec<&RawValue>>(text).map_err(not_json)? {
                items.push(parse(item, depth + 1)?);
            }
            Literal::List(items)
        }
        Some(b'{') => {
            let members = serde_json::Deserializer::from_str(text).deserialize_map(Members);
            let mut entries = Vec::new();
            for (name, value) in members.map_err(not_json)? {
                entries.push((name, parse(value, depth + 1)?));
            }
            object(entries)?
        }
        Some(b'"') => Literal::Text(serde_json::from_str(text).map_err(not_json)?),
        Some(b'n') => Literal::Null,
        Some(b't' | b'f') => Literal::Bool(text == "true"),
        _ => Literal::Number(text.into()),
    })
}

#[inline(never)]
fn object(mut entries: Vec<(String, Literal)>) -> Result<Literal, Error> {
    let take = |value: &mut Literal| std::mem::replace(value, Literal::Null);
    match &mut entries[..] {
        [(tag, value)] if TAGS.contains(&tag.as_str()) => {
            return tagged(tag, take(value)).map_err(|error| error.in_field(tag));
        }
        [(first, Literal::Text(label)), (second, value)]
        | [(second, value), (first, Literal::Text(label))]
            if first == "$type" && second == "$value" =>
        {
            return Ok(Literal::Labelled(label.clone(), Box::new(take(value))));
        }
        _ => {}
    }
    Ok(Literal::Map(
        entries.into_iter().map(|(name, value)| (Literal::Text(name), value)).collect(),
    ))
}

#[rustfmt::skip]
const TAGS: [&str; 11] = [
    "$bytes", "$decimal", "$f32", "$float", "$map", "$some", "$time", "$uint", "$unchecked",
    "$uuid", "$yson",
];

fn tagged(tag: &str, value: Literal) -> Result<Literal, Error> {
    let shape = match (tag, &value) {
        ("$decimal", _) => ShapeNode::Decimal,
        ("$f32", _) => ShapeNode::Float(32),
        ("$float", _) => ShapeNode::Float(64),
        ("$time", _) => ShapeNode::Time,
        ("$uuid", _) => ShapeNode::Uuid,
        ("$some", _) => return Ok(Literal::Some(Box::new(value))),
        ("$unchecked", _) => return Ok(Literal::Unchecked(Box::new(value))),
        ("$yson", _) => return Ok(Literal::Yson(Box::new(value))),
        ("$uint", Literal::Number(digits)) => {
            return digits.parse().map(Literal::UInt).map_err(|_| not(&value, "a count"));
        }
        ("$bytes", Literal::Text(text)) => {
            let bytes = Literal::from_hex(text).map(Literal::Bytes);
            return bytes.ok_or_else(|| not(&value, "pairs of hexadecimal digits"));
        }
        ("$map", _) => return pairs(value),
        _ => return Err(not(&value, "what this tag takes")),
    };
    value.fit(&shape, Role::Value)
}

fn pairs(value: Literal) -> Result<Literal, Error> {
    let Literal::List(pairs) = value else { return Err(not(&value, "a list of pairs")) };
    let entry = |pair| match pair {
        Literal::List(both) => match <[Literal; 2]>::try_from(both) {
            Ok([key, value]) => Ok((key, value)),
            Err(other) => Err(not(&Literal::List(other), "a pair")),
        },
        other => Err(not(&other, "a pair")),
    };
    pairs.into_iter().map(entry).collect::<Result<_, _>>().map(Literal::Map)
}

pub(super) fn not(value: &Literal, wanted: impl fmt::Display) -> Error {
    Error::new(format_args!("{} is not {wanted}", value.shown()))
}

/// Collects an object's members in order.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
