//! Typed columns, and the way between their cells and Forebay's values.

use bytes::Bytes;
use forebay::{Error, Result, Time, Value};
use forebay_value::{Codec, Shape, ShapeNode, Yson};

use super::cell::{Cell, begin_row, cells};
use crate::yson::{Content, Node};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Of this many bits.
    Int(u8),
    Uint(u8),
    Double,
    Bool,
    /// Flow's `string`: text wherever it is UTF-8.
    String,
    Utf8,
    Bytes,
    /// Microseconds, as an int64.
    Time,
    /// Always text YSON within a job.
    Any,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    /// As a companion is told it.
    pub type_name: &'static str,
    pub required: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Schema(pub Vec<Column>);

impl Column {
    fn unfit(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format_args!("column {:?}: {cause}", self.name))
    }

    fn check(&self, cell: Cell<'_>) -> Result<()> {
        let fits = match (self.kind, cell) {
            (_, Cell::Null) if self.required => return Err(self.unfit("it is required, and null")),
            (Kind::Int(bits), Cell::Int(value)) => matches!(value >> (bits - 1), 0 | -1),
            (Kind::Uint(bits), Cell::Uint(value)) => value >> (bits - 1) <= 1,
            (Kind::Utf8, Cell::String(bytes)) => str::from_utf8(bytes).is_ok(),
            (_, Cell::Null)
            | (Kind::Time, Cell::Int(_))
            | (Kind::Double, Cell::Double(_))
            | (Kind::Bool, Cell::Bool(_))
            | (Kind::String | Kind::Bytes, Cell::String(_))
            | (Kind::Any, _) => true,
            _ => false,
        };
        if fits {
            return Ok(());
        }
        let given = match cell {
            Cell::Uint(value) => format!("{value}u"),
            Cell::String(bytes) => text_or_bytes(bytes).to_string(),
            other => self.value(other).to_string(),
        };
        Err(self.unfit(format_args!("{given} is no {}", self.type_name)))
    }

    fn put(&self, id: usize, cell: Cell<'_>, out: &mut Vec<u8>) -> Result<()> {
        self.check(cell)?;
        let node = match cell {
            _ if self.kind != Kind::Any => None,
            Cell::Null => None,
            Cell::Int(value) => Some(Content::Int(value).into()),
            Cell::Uint(value) => Some(Content::Uint(value).into()),
            Cell::Double(value) => Some(Content::Double(value).into()),
            Cell::Bool(value) => Some(Content::Bool(value).into()),
            Cell::String(bytes) => Some(Content::String(bytes.into()).into()),
            Cell::Any(bytes) => Some(Node::parse(bytes).map_err(|malformed| {
                self.unfit(format_args!("it is not YSON: {}", malformed.cause))
            })?),
        };
        match node {
            Some(node) => Cell::Any(&node.to_text()).put(id, out),
            None => cell.put(id, out),
        }
        Ok(())
    }

    /// An `any` stays YSON.
    pub fn value(&self, cell: Cell<'_>) -> Value {
        match cell {
            Cell::Null => Value::Null,
            Cell::Int(micros) if self.kind == Kind::Time => Value::Time(Time::from_micros(micros)),
            Cell::Int(value) => Value::Int(value.into()),
            Cell::Uint(value) => Value::Int(value.into()),
            Cell::Double(value) => Value::Float(value),
            Cell::Bool(value) => Value::Bool(value),
            Cell::String(bytes) if self.kind == Kind::Bytes => Value::Bytes(bytes.into()),
            Cell::String(bytes) | Cell::Any(bytes) => text_or_bytes(bytes),
        }
    }

    /// The reverse of [`value`](Self::value).
    pub fn cell<'a>(&self, value: &'a Value) -> Result<Cell<'a>> {
        let string =
            |bytes| if self.kind == Kind::Any { Cell::Any(bytes) } else { Cell::String(bytes) };
        let cell = match (self.kind, value) {
            (_, Value::Null) => Some(Cell::Null),
            (Kind::Uint(_), Value::Int(value)) => u64::try_from(*value).ok().map(Cell::Uint),
            (Kind::Int(_), Value::Int(value)) => i64::try_from(*value).ok().map(Cell::Int),
            (Kind::Time, Value::Time(time)) => Some(Cell::Int(time.micros())),
            (_, Value::Float(value)) => Some(Cell::Double(*value)),
            (_, Value::Bool(value)) => Some(Cell::Bool(*value)),
            (_, Value::Text(text)) => Some(string(text.as_bytes())),
            (_, Value::Bytes(bytes)) => Some(string(bytes)),
            _ => None,
        };
        cell.ok_or_else(|| self.unfit(format_args!("{value} is no {}", self.type_name)))
    }

    /// Its entry in a schema for a companion.
    pub fn to_yson(&self) -> Node {
        Node::map([
            ("name", Node::text(self.name)),
            ("type", Node::text(self.type_name)),
            ("required", Content::Bool(self.required).into()),
        ])
    }

    fn shape(&self) -> ShapeNode {
        let plain = match self.kind {
            Kind::Int(bits) => ShapeNode::Signed(bits),
            Kind::Uint(bits) => ShapeNode::Unsigned(bits),
            Kind::Double => ShapeNode::Float(64),
            Kind::Bool => ShapeNode::Bool,
            Kind::String | Kind::Utf8 => ShapeNode::Text,
            Kind::Bytes => ShapeNode::Bytes,
            Kind::Time => ShapeNode::Time,
            Kind::Any => return ShapeNode::Unknown,
        };
        if self.required { plain } else { ShapeNode::Option(Box::new(plain)) }
    }
}

fn text_or_bytes(bytes: &[u8]) -> Value {
    str::from_utf8(bytes)
        .map_or_else(|_| Value::Bytes(bytes.into()), |text| Value::Text(text.into()))
}

impl Schema {
    pub fn position(&self, name: &str) -> Option<usize> {
        self.0.iter().position(|column| column.name == name)
    }

    pub fn names(&self) -> Vec<&'static str> {
        self.0.iter().map(|column| column.name).collect()
    }

    pub fn cells<'a>(&self, row: &'a [u8]) -> Result<Vec<Cell<'a>>> {
        cells(row, self.0.len())
    }

    /// A dense row, of a cell for each column. Each must fit.
    pub fn row<'a>(&self, cells: impl Iterator<Item = Result<Cell<'a>>>) -> Result<Bytes> {
        let mut row = Vec::with_capacity(16 * self.0.len());
        begin_row(self.0.len(), &mut row);
        for ((id, column), cell) in self.0.iter().enumerate().zip(cells) {
            column.put(id, cell?, &mut row)?;
        }
        Ok(row.into())
    }

    pub fn row_of_values(&self, values: &[Value]) -> Result<Bytes> {
        self.row(self.0.iter().zip(values).map(|(column, value)| column.cell(value)))
    }

    /// What a table stores: each column's value under its name.
    pub fn record(&self, row: &[u8]) -> Result<Value> {
        self.record_with(row, |column, cell| Ok(column.value(cell)))
    }

    /// What a sink writes: as [`record`](Self::record), with each `any` unpacked.
    pub fn unpacked_record(&self, row: &[u8]) -> Result<Value> {
        self.record_with(row, |column, cell| match cell {
            Cell::Any(yson) => <Yson as Codec<Value>>::decode(yson).map_err(|it| column.unfit(it)),
            other => Ok(column.value(other)),
        })
    }

    fn record_with(
        &self,
        row: &[u8],
        value: impl Fn(&Column, Cell<'_>) -> Result<Value>,
    ) -> Result<Value> {
        let entry = |(column, cell): (&Column, _)| {
            Ok((Value::Text(column.name.into()), value(column, cell)?))
        };
        self.0.iter().zip(self.cells(row)?).map(entry).collect::<Result<_>>().map(Value::Map)
    }

    /// For sinks that declare their columns.
    pub fn shape(&self) -> Result<Shape> {
        let fields = Vec::from_iter(self.0.iter().map(|column| {
            serde_json::json!({"names": [column.name], "required": column.required, "shape": column.shape()})
        }));
        Ok(serde_json::from_value(serde_json::json!({"struct": fields}))?)
    }

    pub fn to_yson(&self) -> Node {
        Content::List(self.0.iter().map(Column::to_yson).collect()).into()
    }
}
