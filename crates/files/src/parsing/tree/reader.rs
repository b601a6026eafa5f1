//! A tree as whatever type its field asks for, wherever that loses nothing.

use std::any::type_name;
use std::slice::Iter;

use forebay_value::{DECIMAL, Scalar, TIME, UUID, Uuid};
use serde::de::value::{MapAccessDeserializer, SeqDeserializer, StrDeserializer};
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::Tree;
use crate::parsing::problem::{Problem, shortened};

/// Beyond this, a float may be a rounded whole number.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    pub(super) tree: &'a Tree<'a>,
    /// A map's key, which may be text whatever type it stands for.
    pub(super) is_key: bool,
    pub(super) skips_nulls: bool,
}

impl<'a> Reader<'a> {
    fn at(self, tree: &'a Tree<'a>) -> Self {
        Self { tree, is_key: false, ..self }
    }

    #[inline]
    fn integer<I: TryFrom<i128>>(self) -> Result<I, Problem> {
        let whole = match self.tree {
            Tree::Int(value) => *value,
            _ => self.other_integer()?,
        };
        I::try_from(whole).map_err(|_| {
            Problem::new(format_args!("{whole} is out of range for {}", type_name::<I>()))
        })
    }

    fn other_integer(self) -> Result<i128, Problem> {
        let whole = match self.tree {
            Tree::Float(value) | Tree::Digits(_, value) => {
                (value.fract() == 0.0 && value.abs() < EXACT_FLOATS).then_some(*value as i128)
            }
            Tree::Exact(Scalar::Decimal(decimal)) => {
                Some(decimal.normalize()).filter(|it| it.scale() == 0).map(|it| it.mantissa())
            }
            Tree::Text(text) if self.is_key => text.parse().ok(),
            Tree::Json(text, _) => text.parse().ok(),
            _ => None,
        };
        whole.ok_or_else(|| self.is_not("a whole number"))
    }

    #[cold]
    fn is_not(self, wanted: &str) -> Problem {
        match self.tree {
            Tree::Unfit(_, problem) => problem.clone(),
            Tree::Null => Problem::new(format_args!("expected {wanted}, but found no value")),
            Tree::Text(text) => Problem::about(text, format_args!("is text, not {wanted}")),
            other => Problem::new(format_args!("{} is not {wanted}", shortened(&other.plain()))),
        }
    }

    fn entries(self, entries: &'a [(Tree<'a>, Tree<'a>)], skips_nulls: bool) -> Entries<'a> {
        Entries { parent: self, rest: entries.iter(), current: None, skips_nulls }
    }
}

/// JSON has no place for the map by which exact values cross serde's "any", nor for bytes.
fn is_json<V>() -> bool {
    type_name::<V>().starts_with("serde_json::")
}

macro_rules! integers {
    ($($method:ident $visit:ident),*) => {$(
        #[inline]
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            visitor.$visit(self.integer()?)
        }
    )*};
}

impl<'de> Deserializer<'de> for Reader<'de> {
    type Error = Problem;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.tree {
            Tree::Null => visitor.visit_unit(),
            Tree::Bool(value) => visitor.visit_bool(*value),
            Tree::Int(value) => match (u64::try_from(*value), i64::try_from(*value)) {
                (Ok(value), _) => visitor.visit_u64(value),
                (_, Ok(value)) => visitor.visit_i64(value),
                _ => visitor.visit_i128(*value),
            },
            Tree::Float(value) | Tree::Digits(_, value) => visitor.visit_f64(*value),
            Tree::Exact(_) | Tree::Bytes(_) if is_json::<V::Value>() => {
                let value = serde_json::to_value(self.tree.to_value());
                value.and_then(|value| value.deserialize_any(visitor)).map_err(Problem::new)
            }
            Tree::Exact(scalar) => scalar.visit_any(visitor).map_err(Problem::new),
            Tree::Civil(civil) if civil.is_date || is_json::<V::Value>() => {
                visitor.visit_string(civil.text())
            }
            Tree::Civil(civil) => {
                Scalar::Time(civil.time()?).visit_any(visitor).map_err(Problem::new)
            }
            Tree::Text(text) => visitor.visit_borrowed_str(text),
            Tree::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            Tree::Json(_, node) => node.deserialize_any(visitor),
            Tree::Unfit(_, problem) => Err(problem.clone()),
            Tree::List(items) => {
                let mut rest = Items { parent: self, items, next: 0 };
                let value = visitor.visit_seq(&mut rest)?;
                all_read(items.len(), rest.next).map(|()| value)
            }
            Tree::Map(entries) => visitor.visit_map(self.entries(entries, false)),
        }
    }

    integers! {
        deserialize_i8 visit_i8, deserialize_i16 visit_i16, deserialize_i32 visit_i32,
        deserialize_i64 visit_i64, deserialize_i128 visit_i128, deserialize_u8 visit_u8,
        deserialize_u16 visit_u16, deserialize_u32 visit_u32, deserialize_u64 visit_u64,
        deserialize_u128 visit_u128
    }

    fn deserialize_f32<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_f64(visitor)
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let float = match self.tree {
            Tree::Float(value) | Tree::Digits(_, value) => Some(*value),
            Tree::Int(value) => Some(*value as f64),
            Tree::Exact(Scalar::Decimal(_)) | Tree::Json(..) => self.tree.plain().parse().ok(),
            _ => None,
        };
        visitor.visit_f64(float.ok_or_else(|| self.is_not("a number"))?)
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.tree {
            Tree::Text(text) if self.is_key => {
                visitor.visit_bool(text.parse().map_err(|_| self.is_not("true or false"))?)
            }
            Tree::Exact(_) | Tree::Civil(_) => Err(self.is_not("true or false")),
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.tree {
            Tree::Text(text) => visitor.visit_borrowed_str(text),
            Tree::Bytes(bytes) => match str::from_utf8(bytes) {
                Ok(text) => visitor.visit_borrowed_str(text),
                Err(_) => Err(Problem::about(&String::from_utf8_lossy(bytes), "is not UTF-8")),
            },
            Tree::Json(text, _) if !text.starts_with('"') => visitor.visit_borrowed_str(text),
            Tree::Exact(_) | Tree::Civil(_) => visitor.visit_string(self.tree.plain()),
            Tree::Unfit(shown, _) => visitor.visit_str(shown),
            _ => self.deserialize_any(visitor),
        }
    }

    #[inline]
    fn deserialize_string<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        self.deserialize_str(visitor)
    }

    #[inline]
    fn deserialize_identifier<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.tree {
            Tree::Text(text) => visitor.visit_borrowed_str(text),
            Tree::Bytes(bytes) => visitor.visit_borrowed_bytes(bytes),
            // Serde would take a number for the field at that place.
            other => visitor.visit_string(other.plain()),
        }
    }

    #[inline]
    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        match self.tree {
            Tree::Null | Tree::Json("null", _) => visitor.visit_none(),
            _ => visitor.visit_some(self),
        }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let scalar = match (name, self.tree) {
            (_, Tree::Json(_, node)) => return node.deserialize_newtype_struct(name, visitor),
            (TIME, Tree::Exact(scalar @ Scalar::Time(_)))
            | (DECIMAL, Tree::Exact(scalar @ Scalar::Decimal(_)))
            | (UUID, Tree::Exact(scalar @ Scalar::Uuid(_))) => *scalar,
            (TIME, Tree::Civil(civil)) => Scalar::Time(civil.time()?),
            (TIME, Tree::Exact(_)) => return Err(self.is_not("a time")),
            (TIME | UUID, Tree::Bytes(bytes)) => match <[u8; 16]>::try_from(&**bytes) {
                Ok(bytes) if name == UUID => Scalar::Uuid(Uuid::from_bytes(bytes)),
                _ => return self.deserialize_str(visitor),
            },
            (DECIMAL, Tree::Digits(digits, _)) => return visitor.visit_str(digits),
            (DECIMAL, Tree::Int(value)) => return visitor.visit_str(&value.to_string()),
            (DECIMAL, Tree::Float(value)) => {
                return Err(Problem::new(format_args!(
                    "{value} is stored as a float, which may have lost digits"
                ))
                .with_remedy("Store it as a decimal or as text, or read it as a float."));
            }
            _ => return visitor.visit_newtype_struct(self),
        };
        Scalar::visit_named(Some(scalar), name, visitor).map_err(Problem::new)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        let bytes = match self.tree {
            Tree::Bytes(bytes) => bytes,
            Tree::Text(text) => text.as_bytes(),
            _ => return self.deserialize_any(visitor),
        };
        if !type_name::<V::Value>().ends_with("<u8>") {
            return Err(self.is_not("a list"));
        }
        visitor.visit_seq(SeqDeserializer::new(bytes.iter().copied()))
    }

    /// Parquet has no tuples, so a row or a group is read as one, field by field.
    fn deserialize_tuple<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        let Tree::Map(entries) = self.tree else { return self.deserialize_any(visitor) };
        all_read(entries.len(), length)?;
        visitor.visit_seq(self.entries(entries, false))
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        self.deserialize_tuple(length, visitor)
    }

    #[inline]
    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.tree {
            Tree::Map(entries) => visitor.visit_map(self.entries(entries, self.skips_nulls)),
            Tree::Json(_, node) => node.deserialize_any(visitor),
            _ => Err(self.is_not("a map of fields")),
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        name: &'static str,
        variants: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Problem> {
        match self.tree {
            Tree::Text(_) | Tree::Bytes(_) => {
                let text = match self.tree {
                    Tree::Bytes(bytes) => String::from_utf8_lossy(bytes),
                    other => other.plain().into(),
                };
                visitor.visit_enum(StrDeserializer::new(&text))
            }
            Tree::Map(entries) if entries.len() == 1 => {
                visitor.visit_enum(MapAccessDeserializer::new(self.entries(entries, false)))
            }
            Tree::Json(_, node) => node.deserialize_enum(name, variants, visitor),
            _ => Err(self.is_not("the name of a variant")),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_unit()
    }

    serde::forward_to_deserialize_any! { char bytes byte_buf unit unit_struct map }
}

fn all_read(found: usize, read: usize) -> Result<(), Problem> {
    if found == read {
        return Ok(());
    }
    Err(Problem::new(format_args!("it has {found} values, not {read}")))
}

struct Items<'a> {
    parent: Reader<'a>,
    items: &'a [Tree<'a>],
    next: usize,
}

impl<'de> SeqAccess<'de> for Items<'de> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let index = self.next;
        let Some(item) = self.items.get(index) else { return Ok(None) };
        self.next += 1;
        let value = seed.deserialize(self.parent.at(item));
        value.map(Some).map_err(|problem| problem.within(format_args!("[{index}]")))
    }
}

struct Entries<'a> {
    parent: Reader<'a>,
    rest: Iter<'a, (Tree<'a>, Tree<'a>)>,
    current: Option<&'a (Tree<'a>, Tree<'a>)>,
    skips_nulls: bool,
}

impl<'de> MapAccess<'de> for Entries<'de> {
    type Error = Problem;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.current = self.rest.find(|entry| !(self.skips_nulls && matches!(entry.1, Tree::Null)));
        let key = self.current.map(|(key, _)| Reader { is_key: true, ..self.parent.at(key) });
        key.map(|key| seed.deserialize(key)).transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        let (key, value) =
            self.current.ok_or_else(|| Problem::new("the map has no more fields"))?;
        seed.deserialize(self.parent.at(value)).map_err(|problem| problem.within(key.plain()))
    }
}

impl<'de> SeqAccess<'de> for Entries<'de> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.current = self.rest.next();
        self.current.map(|_| self.next_value_seed(seed)).transpose()
    }
}
