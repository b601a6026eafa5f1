//! One row as a struct, a map or a sequence, given which column has which key.

use serde::de::value::BorrowedStrDeserializer;
use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::cell::Cell;
use super::cells::Cells;
use super::numbers::Mark;
use super::problem::Problem;
use crate::cutting::Table;
use crate::rules::Rules;

/// A column, and the name under which the record type gets it.
#[derive(Clone)]
pub(crate) struct Key {
    pub column: usize,
    pub name: String,
    pub as_text: bool,
}

#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    pub text: &'a str,
    pub cells: &'a Cells,
    /// Those not yet handed out.
    pub keys: &'a [Key],
    pub table: &'a Table,
    pub rules: &'a Rules,
    pub mark: Mark,
}

impl<'a> Row<'a> {
    #[inline]
    pub fn cell(&self, key: &Key) -> Cell<'a> {
        Cell {
            text: self.cells.get(self.text, key.column),
            rules: self.rules,
            mark: self.mark,
            as_text: key.as_text,
        }
    }

    #[inline]
    fn next_cell<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Problem> {
        let Some(key) = self.keys.split_off_first() else {
            return Ok(None);
        };
        let value = seed.deserialize(self.cell(key));
        value.map(Some).map_err(|problem| problem.within(&self.table.columns[key.column]))
    }
}

/// A record that is a single value reads a table of one column.
macro_rules! only_cell {
    ($($method:ident)*) => {$(
        fn $method<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
            match self.keys {
                [key] => self.cell(key).$method(visitor),
                _ => Err(Problem::new("the row has several cells, but the job reads one value")),
            }
        }
    )*};
}

impl<'de> Deserializer<'de> for Row<'de> {
    type Error = Problem;

    #[inline]
    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_map(self)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple<V: Visitor<'de>>(self, _: usize, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_seq(self)
    }

    fn deserialize_tuple_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: usize,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_seq(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        visitor: V,
    ) -> Result<V::Value, Problem> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Problem> {
        visitor.visit_some(self)
    }

    only_cell! {
        deserialize_bool deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64
        deserialize_i128 deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64
        deserialize_u128 deserialize_f32 deserialize_f64 deserialize_char deserialize_str
        deserialize_string
    }

    serde::forward_to_deserialize_any! {
        bytes byte_buf unit unit_struct map struct enum identifier ignored_any
    }
}

impl<'de> MapAccess<'de> for Row<'de> {
    type Error = Problem;

    #[inline]
    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        let name = self.keys.first().map(|key| BorrowedStrDeserializer::new(&key.name));
        name.map(|name| seed.deserialize(name)).transpose()
    }

    #[inline]
    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Problem> {
        self.next_cell(seed)?.ok_or_else(|| Problem::new("the row has no more cells"))
    }
}

impl<'de> SeqAccess<'de> for Row<'de> {
    type Error = Problem;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Problem> {
        self.next_cell(seed)
    }
}
