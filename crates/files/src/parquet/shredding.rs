//! From rows to columns, and the schema that says how.
//!
//! Every field is optional but a map's key, as other writers have it. A schema then stays the
//! same whether or not a file happens to hold a null.

use std::sync::Arc;

use forebay_value::{Decimal, Value};
use parquet::basic::{LogicalType, Repetition, TimeUnit, Type as Physical};
use parquet::errors::Result;
use parquet::schema::types::{Type, TypePtr};

use super::batch::Batch;
use super::kind::{Kind, WIDEST};
use super::plan::Levels;

const DECIMAL_DIGITS: i32 = 38;

/// A field of the schema, with the values gathered for it.
pub(super) struct Field {
    name: String,
    is_optional: bool,
    content: Content,
}

enum Content {
    Leaf(Storage, Box<Batch>),
    List(Box<Field>),
    Map(Box<[Field; 2]>),
    Group(Vec<Field>),
}

#[derive(Clone, Copy)]
enum Storage {
    Null,
    Bool,
    Int { bits: i8, is_signed: bool },
    Float,
    Double,
    Decimal { scale: u32 },
    Time,
    Uuid,
    Text,
    Bytes,
    Json,
}

/// The digits of `decimal` with exactly `scale` of them after the point, if a column holds that.
pub(super) fn rescaled(decimal: Decimal, scale: u32) -> Option<i128> {
    let decimal = if decimal.scale() > scale { decimal.normalize() } else { decimal };
    let factor = 10i128.checked_pow(scale.checked_sub(decimal.scale())?)?;
    decimal.mantissa().checked_mul(factor).filter(|digits| (-WIDEST..=WIDEST).contains(digits))
}

fn integer(least: i128, most: i128, is_declared: bool) -> Storage {
    match (least < 0, (most + 1).ilog2() as i8) {
        (is_signed, bits @ ..=64) if is_declared => {
            Storage::Int { bits: bits + i8::from(is_signed), is_signed }
        }
        _ if least >= i64::MIN.into() && most <= i64::MAX.into() => {
            Storage::Int { bits: 64, is_signed: true }
        }
        (false, _) if most <= u64::MAX.into() => Storage::Int { bits: 64, is_signed: false },
        _ => Storage::Decimal { scale: 0 },
    }
}

impl Field {
    pub fn new(name: &str, kind: &Kind, scale: u32) -> Self {
        let leaf = |storage| Content::Leaf(storage, Box::default());
        let content = match kind {
            Kind::Open => leaf(Storage::Null),
            Kind::Bool => leaf(Storage::Bool),
            Kind::Int { least, most, is_declared } => leaf(integer(*least, *most, *is_declared)),
            Kind::Float => leaf(Storage::Float),
            Kind::Double => leaf(Storage::Double),
            Kind::Decimal => leaf(Storage::Decimal { scale }),
            Kind::Time => leaf(Storage::Time),
            Kind::Uuid => leaf(Storage::Uuid),
            Kind::Text => leaf(Storage::Text),
            Kind::Bytes => leaf(Storage::Bytes),
            Kind::List(item) => Content::List(Self::new("element", item, scale).into()),
            Kind::Map(kinds) => {
                // A key cannot be null, so it needs a type even in a map that is always empty.
                let key = if kinds.0 == Kind::Open { &Kind::Text } else { &kinds.0 };
                let key = Self { is_optional: false, ..Self::new("key", key, scale) };
                Content::Map([key, Self::new("value", &kinds.1, scale)].into())
            }
            Kind::Tuple(kinds) => Content::Group(Vec::from_iter(
                kinds
                    .iter()
                    .zip(1..)
                    .map(|(kind, n)| Self::new(&format!("column_{n}"), kind, scale)),
            )),
            Kind::Struct(members) if !members.is_empty() => Content::Group(Vec::from_iter(
                members.iter().map(|member| Self::new(&member.names[0], &member.kind, scale)),
            )),
            Kind::Struct(_) | Kind::Json => leaf(Storage::Json),
        };
        Self { name: name.into(), is_optional: true, content }
    }

    /// Makes the members of this field the file's columns. False if it has none.
    pub fn make_root(&mut self) -> bool {
        self.is_optional = !matches!(self.content, Content::Group(_));
        !self.is_optional
    }

    pub fn schema(&self) -> Result<TypePtr> {
        let group = |name, repetition, logical, fields: &[Self]| {
            let fields = fields.iter().map(Self::schema).collect::<Result<_>>()?;
            let group = Type::group_type_builder(name).with_repetition(repetition);
            group.with_logical_type(logical).with_fields(fields).build().map(Arc::new)
        };
        let repetition = if self.is_optional { Repetition::OPTIONAL } else { Repetition::REQUIRED };
        let (logical, entry) = match &self.content {
            Content::Leaf(storage, _) => return storage.schema(&self.name, repetition),
            Content::Group(fields) => return group(&self.name, repetition, None, fields),
            Content::List(item) => {
                let item = std::slice::from_ref(&**item);
                (LogicalType::List, group("list", Repetition::REPEATED, None, item)?)
            }
            Content::Map(pair) => {
                (LogicalType::Map, group("key_value", Repetition::REPEATED, None, &**pair)?)
            }
        };
        let outer = Type::group_type_builder(&self.name).with_repetition(repetition);
        outer.with_logical_type(Some(logical)).with_fields(vec![entry]).build().map(Arc::new)
    }

    /// Adds a value that its kind was widened for. `repeats` is the level at which it repeats.
    pub fn add(&mut self, value: &Value, outer: Levels, repeats: i16) {
        let levels = if self.is_optional { outer.optional() } else { outer };
        let inner = levels.repeated();
        let repeats_at = |index: usize| if index == 0 { repeats } else { inner.repetition };
        match (&mut self.content, value) {
            (_, Value::Null) => self.add_absence(outer.definition, repeats),
            (Content::Leaf(storage, batch), _) => {
                storage.add(value, batch);
                batch.definitions.push(levels.definition);
                batch.repetitions.push(repeats);
            }
            (Content::List(field), Value::List(items)) if !items.is_empty() => {
                for (index, item) in items.iter().enumerate() {
                    field.add(item, inner, repeats_at(index));
                }
            }
            (Content::Map(pair), Value::Map(entries)) if !entries.is_empty() => {
                for (index, (key, value)) in entries.iter().enumerate() {
                    pair[0].add(key, inner, repeats_at(index));
                    pair[1].add(value, inner, repeats_at(index));
                }
            }
            (Content::Group(fields), Value::List(items)) => {
                fields.iter_mut().zip(items).for_each(|(it, item)| it.add(item, levels, repeats));
            }
            (Content::Group(fields), Value::Map(entries)) => {
                for (index, field) in fields.iter_mut().enumerate() {
                    let is_own = |(key, _): &&(Value, Value)| matches!(key, Value::Text(name) if *name == field.name);
                    let found =
                        entries.get(index).filter(is_own).or_else(|| entries.iter().find(is_own));
                    field.add(found.map_or(&Value::Null, |(_, value)| value), levels, repeats);
                }
            }
            // An empty list or map.
            _ => self.add_absence(levels.definition, repeats),
        }
    }

    fn add_absence(&mut self, definition: i16, repeats: i16) {
        self.each_batch(&mut |batch| {
            batch.definitions.push(definition);
            batch.repetitions.push(repeats);
        });
    }

    /// In the order of the file's columns.
    pub fn each_batch(&mut self, visit: &mut dyn FnMut(&mut Batch)) {
        let fields = match &mut self.content {
            Content::Leaf(_, batch) => return visit(batch),
            Content::List(item) => std::slice::from_mut(&mut **item),
            Content::Map(pair) => &mut **pair,
            Content::Group(fields) => &mut **fields,
        };
        fields.iter_mut().for_each(|field| field.each_batch(visit));
    }
}

impl Storage {
    fn schema(self, name: &str, repetition: Repetition) -> Result<TypePtr> {
        let (physical, logical) = match self {
            Self::Null => (Physical::INT32, Some(LogicalType::Unknown)),
            Self::Bool => (Physical::BOOLEAN, None),
            Self::Int { bits, is_signed } => (
                if bits == 64 { Physical::INT64 } else { Physical::INT32 },
                Some(LogicalType::integer(bits, is_signed)),
            ),
            Self::Float => (Physical::FLOAT, None),
            Self::Double => (Physical::DOUBLE, None),
            Self::Decimal { scale } => (
                Physical::FIXED_LEN_BYTE_ARRAY,
                Some(LogicalType::decimal(scale as i32, DECIMAL_DIGITS)),
            ),
            Self::Time => (Physical::INT64, Some(LogicalType::timestamp(true, TimeUnit::MICROS))),
            Self::Uuid => (Physical::FIXED_LEN_BYTE_ARRAY, Some(LogicalType::Uuid)),
            Self::Text => (Physical::BYTE_ARRAY, Some(LogicalType::String)),
            Self::Bytes => (Physical::BYTE_ARRAY, None),
            Self::Json => (Physical::BYTE_ARRAY, Some(LogicalType::Json)),
        };
        let mut column = Type::primitive_type_builder(name, physical);
        if physical == Physical::FIXED_LEN_BYTE_ARRAY {
            column = column.with_length(16);
        }
        if let Self::Decimal { scale } = self {
            column = column.with_precision(DECIMAL_DIGITS).with_scale(scale as i32);
        }
        column.with_repetition(repetition).with_logical_type(logical).build().map(Arc::new)
    }

    /// A value that does not fit adds nothing, and the library then refuses the column.
    fn add(self, value: &Value, to: &mut Batch) {
        let fixed = |bytes: [u8; 16]| bytes.to_vec().into();
        match (self, value) {
            (Self::Json, _) => to.bytes.push(value.to_string().into_bytes().into()),
            (_, Value::Bool(value)) => to.bools.push(*value),
            // An unsigned column keeps the bits.
            (Self::Int { bits: 64, .. }, Value::Int(number)) => to.longs.push(*number as i64),
            (Self::Int { .. }, Value::Int(number)) => to.ints.push(*number as i32),
            (Self::Double, Value::Int(number)) => to.doubles.push(*number as f64),
            (_, Value::Int(number)) => to.fixed.push(fixed(number.to_be_bytes())),
            (Self::Float, Value::Float(number)) => to.floats.push(*number as f32),
            (_, Value::Float(number)) => to.doubles.push(*number),
            (Self::Decimal { scale }, Value::Decimal(decimal)) => {
                to.fixed.extend(rescaled(*decimal, scale).map(|it| fixed(it.to_be_bytes())));
            }
            (_, Value::Time(time)) => to.longs.push(time.micros()),
            (_, Value::Uuid(uuid)) => to.fixed.push(fixed(*uuid.as_bytes())),
            (_, Value::Text(text)) => to.bytes.push(text.as_str().into()),
            (_, Value::Bytes(bytes)) => to.bytes.push(bytes.clone().into()),
            _ => {}
        }
    }
}
