//! One cell as whatever type its field asks for.

use forebay_value::DECIMAL;
use serde::de::value::StrDeserializer;
use serde::de::{Deserializer, Unexpected, Visitor};

use super::json::Node;
use super::numbers::{self, Mark};
use super::problem::Problem;
use crate::rules::Rules;

/// Any decimal of this many digits survives a trip through a float.
const EXACT_FLOAT_DIGITS: usize = 15;

#[derive(Clone, Copy)]
pub(super) struct Cell<'a> {
    pub text: &'a str,
    pub rules: &'a Rules,
    pub mark: Mark,
    /// A field that takes any type gets the text, with no guess at what it spells.
    pub as_text: bool,
}

impl<'a> Cell<'a> {
    /// What the cell is taken for when its field does not say. Nothing is lost by the guess:
    /// `007` and numbers too long for their type stay text.
    pub fn guess(&self) -> Unexpected<'a> {
        let text = self.text;
        if self.as_text {
            return Unexpected::Str(text);
        } else if self.rules.is_missing(text) {
            return Unexpected::Unit;
        } else if text.eq_ignore_ascii_case("true") || text.eq_ignore_ascii_case("false") {
            return Unexpected::Bool(text.len() == 4);
        }
        let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
        let numeric = matches!(digits, [b'0'] | [b'0', b'.' | b',', _, ..] | [b'1'..=b'9', ..]);
        let number = match digits.iter().filter(|byte| !byte.is_ascii_digit()).count() {
            _ if !numeric => None,
            0 => (text.parse().map(Unexpected::Unsigned).ok())
                .or_else(|| text.parse().map(Unexpected::Signed).ok()),
            1 if text.contains(['.', ',']) && !text.ends_with(['.', ',']) => {
                numbers::float::<f64>(text, self.mark)
                    .ok()
                    .filter(|float| {
                        digits.len() <= EXACT_FLOAT_DIGITS + 1 || float.to_string() == text
                    })
                    .map(Unexpected::Float)
            }
            _ => None,
        };
        number.unwrap_or(Unexpected::Str(text))
    }
}

macro_rules! numbers {
    ($($method:ident $visit:ident $read:ident),*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            visitor.$visit(numbers::$read(self.text, self.mark)?)
        }
    )*};
}

/// Nested values are JSON text, as the CSV writer leaves them.
macro_rules! nested {
    ($($method:ident($($argument:ident: $kind:ty),*)),*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $kind,)* visitor: V) -> Result<V::Value, Problem> {
            Node::parse(self.text, self.rules)?.$method($($argument,)* visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Cell<'de> {
    type Error = Problem;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.guess() {
            Unexpected::Unit => visitor.visit_unit(),
            Unexpected::Bool(value) => visitor.visit_bool(value),
            Unexpected::Unsigned(value) => visitor.visit_u64(value),
            Unexpected::Signed(value) => visitor.visit_i64(value),
            Unexpected::Float(value) => visitor.visit_f64(value),
            _ => visitor.visit_borrowed_str(self.text),
        }
    }

    numbers! {
        deserialize_i8 visit_i8 integer, deserialize_i16 visit_i16 integer,
        deserialize_i32 visit_i32 integer, deserialize_i64 visit_i64 integer,
        deserialize_u8 visit_u8 integer, deserialize_u16 visit_u16 integer,
        deserialize_u32 visit_u32 integer, deserialize_u64 visit_u64 integer,
        deserialize_i128 visit_i128 integer, deserialize_u128 visit_u128 integer,
        deserialize_f32 visit_f32 float, deserialize_f64 visit_f64 float
    }

    nested! {
        deserialize_seq(), deserialize_map(), deserialize_tuple(length: usize),
        deserialize_tuple_struct(name: &'static str, length: usize),
        deserialize_struct(name: &'static str, fields: &'static [&'static str])
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let is_one_of =
            |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(self.text.trim()));
        if is_one_of(["true", "1", "yes", "t", "y"]) {
            visitor.visit_bool(true)
        } else if is_one_of(["false", "0", "no", "f", "n"]) {
            visitor.visit_bool(false)
        } else {
            Err(Problem::about(self.text, "is not true or false"))
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_borrowed_str(self.text)
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_char<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    fn deserialize_bytes<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_borrowed_bytes(self.text.as_bytes())
    }

    fn deserialize_byte_buf<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_bytes(visitor)
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        if self.rules.is_missing(self.text) {
            visitor.visit_none()
        } else {
            visitor.visit_some(self)
        }
    }

    #[inline]
    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if name == DECIMAL {
            let digits = self.text.strip_prefix('-').unwrap_or(self.text);
            let is_plain = digits.split('.').count() <= 2
                && digits
                    .split('.')
                    .all(|part| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_digit()));
            if is_plain && self.mark.trusts_points() {
                return visitor.visit_newtype_struct(StrDeserializer::new(self.text));
            }
            let plain = numbers::plain(self.text, self.mark, "a number")?;
            visitor.visit_newtype_struct(StrDeserializer::new(&plain))
        } else if name.starts_with("$forebay::") {
            visitor.visit_newtype_struct(StrDeserializer::new(self.text))
        } else {
            visitor.visit_newtype_struct(self)
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        if self.text.starts_with('{') {
            return Node::parse(self.text, self.rules)?.deserialize_enum(name, variants, visitor);
        }
        visitor.visit_enum(StrDeserializer::new(self.text))
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! { unit unit_struct }
}
