//! The type of an output column: what the event's type declares, widened by the values written.
//!
//! Widening never fails, since JSON text holds anything. So whether a row is written never depends
//! on the rows that share its file.

use forebay_value::{ShapeNode, Value};

/// The largest whole number of a decimal column.
pub(super) const WIDEST: i128 = 10i128.pow(38) - 1;
const EXACT_IN_DOUBLE: i128 = 1 << 53;
const MOST_FIELDS: usize = 1000;
const DEEPEST: usize = 32;
/// A longer tuple of one type is an array, which suits a list.
const LONGEST_TUPLE: usize = 16;

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    /// Only nulls so far.
    Open,
    Bool,
    /// A declared type's range is that of its width. Otherwise it is the range of the values.
    Int {
        least: i128,
        most: i128,
        is_declared: bool,
    },
    Float,
    Double,
    Decimal,
    Time,
    Uuid,
    Text,
    Bytes,
    Json,
    List(Box<Kind>),
    Map(Box<(Kind, Kind)>),
    Tuple(Vec<Kind>),
    Struct(Vec<Member>),
}

#[derive(Clone, PartialEq)]
pub(super) struct Member {
    /// The name, and then its aliases.
    pub names: Vec<String>,
    pub kind: Kind,
}

impl Kind {
    /// A row whose fields serde does not declare gets its columns from its values.
    pub fn of_row(shape: &ShapeNode) -> Self {
        match shape {
            ShapeNode::Unknown | ShapeNode::Map(..) => Self::Open,
            declared => Self::of(declared),
        }
    }

    fn of(shape: &ShapeNode) -> Self {
        let declared = |least, most| Self::Int { least, most, is_declared: true };
        match shape {
            ShapeNode::Unit => Self::Open,
            ShapeNode::Bool => Self::Bool,
            ShapeNode::Signed(128) | ShapeNode::Unsigned(128) => declared(-WIDEST, WIDEST),
            ShapeNode::Signed(bits) => declared(-1 << (bits - 1), (1 << (bits - 1)) - 1),
            ShapeNode::Unsigned(bits) => declared(0, (1 << bits) - 1),
            ShapeNode::Float(32) => Self::Float,
            ShapeNode::Float(_) => Self::Double,
            ShapeNode::Char | ShapeNode::Text => Self::Text,
            ShapeNode::Bytes => Self::Bytes,
            ShapeNode::Time => Self::Time,
            ShapeNode::Decimal => Self::Decimal,
            ShapeNode::Uuid => Self::Uuid,
            ShapeNode::Option(inner) => Self::of(inner),
            ShapeNode::List(item) => Self::List(Self::of(item).into()),
            ShapeNode::Map(key, value) => Self::Map((Self::of(key), Self::of(value)).into()),
            ShapeNode::Tuple(items)
                if items.len() > LONGEST_TUPLE && items.iter().all(|item| *item == items[0]) =>
            {
                Self::List(Self::of(&items[0]).into())
            }
            ShapeNode::Tuple(items) if !items.is_empty() => {
                Self::Tuple(items.iter().map(Self::of).collect())
            }
            ShapeNode::Struct(fields) => Self::Struct(Vec::from_iter(
                fields
                    .iter()
                    .map(|it| Member { names: it.names.clone(), kind: Self::of(&it.shape) }),
            )),
            ShapeNode::Enum(variants) if variants.iter().all(|it| it.data.is_none()) => Self::Text,
            ShapeNode::Enum(_) | ShapeNode::Tuple(_) | ShapeNode::Unknown => Self::Json,
        }
    }

    fn first(value: &Value) -> Self {
        match value {
            Value::Bool(_) => Self::Bool,
            Value::Int(_) => Self::Int { least: 0, most: 0, is_declared: false },
            Value::Float(_) => Self::Double,
            Value::Decimal(_) => Self::Decimal,
            Value::Time(_) => Self::Time,
            Value::Uuid(_) => Self::Uuid,
            Value::Text(_) => Self::Text,
            Value::Bytes(_) => Self::Bytes,
            Value::List(_) => Self::List(Self::Open.into()),
            Value::Map(entries) if entries.iter().all(|(key, _)| matches!(key, Value::Text(_))) => {
                Self::Struct(Vec::new())
            }
            Value::Map(_) => Self::Map((Self::Open, Self::Open).into()),
            _ => Self::Json,
        }
    }

    /// Makes this hold `value` too.
    pub fn widen(&mut self, value: &Value, depth: usize) {
        if depth > DEEPEST || !self.stretch(value, depth + 1) {
            *self = Self::Json;
        }
    }

    fn stretch(&mut self, value: &Value, depth: usize) -> bool {
        let is_exact = |number: i128| number.unsigned_abs() <= EXACT_IN_DOUBLE as u128;
        match (&mut *self, value) {
            (_, Value::Null)
            | (Self::Json, _)
            | (Self::Bool, Value::Bool(_))
            | (Self::Double, Value::Float(_))
            | (Self::Decimal, Value::Decimal(_))
            | (Self::Time, Value::Time(_))
            | (Self::Uuid, Value::Uuid(_))
            | (Self::Text, Value::Text(_))
            | (Self::Bytes, Value::Bytes(_)) => {}
            (Self::Open, _) => {
                *self = Self::first(value);
                return self.stretch(value, depth);
            }
            (Self::Int { least, most, is_declared }, Value::Int(number)) => {
                *is_declared &= (*least..=*most).contains(number);
                (*least, *most) = (*number.min(least), *number.max(most));
            }
            (Self::Int { least, most, .. }, Value::Float(_))
                if is_exact(*least) && is_exact(*most) =>
            {
                *self = Self::Double;
            }
            (Self::Double, Value::Int(number)) => return is_exact(*number),
            (Self::Float, Value::Float(number)) => {
                if f64::from(*number as f32) != *number && !number.is_nan() {
                    *self = Self::Double;
                }
            }
            (Self::List(kind), Value::List(items)) => {
                items.iter().for_each(|item| kind.widen(item, depth));
            }
            (Self::Tuple(kinds), Value::List(items)) if kinds.len() == items.len() => {
                kinds.iter_mut().zip(items).for_each(|(kind, item)| kind.widen(item, depth));
            }
            (Self::Map(kinds), Value::Map(entries)) => {
                for (key, value) in entries {
                    kinds.0.widen(key, depth);
                    kinds.1.widen(value, depth);
                }
                return entries.iter().all(|(key, _)| *key != Value::Null);
            }
            (Self::Struct(members), Value::Map(entries)) => {
                return stretch_members(members, entries, depth);
            }
            _ => return false,
        }
        true
    }
}

fn stretch_members(members: &mut Vec<Member>, entries: &[(Value, Value)], depth: usize) -> bool {
    let mut in_order = true;
    for (index, (key, value)) in entries.iter().enumerate() {
        let Value::Text(name) = key else { return false };
        in_order &= members.get(index).is_some_and(|member| member.names[0] == *name);
        let place = match in_order {
            true => index,
            false if entries[..index].iter().any(|(earlier, _)| earlier == key) => return false,
            false => place_of(members, name),
        };
        members[place].kind.widen(value, depth);
        if members.len() > MOST_FIELDS && !in_order {
            return false;
        }
    }
    true
}

/// Serde does not say which of a field's names is the one that it writes, but a row does.
fn place_of(members: &mut Vec<Member>, name: &String) -> usize {
    let place = members.iter().position(|member| member.names.contains(name));
    let place = place.unwrap_or_else(|| {
        members.push(Member { names: Vec::new(), kind: Kind::Open });
        members.len() - 1
    });
    if members[place].names.len() != 1 {
        members[place].names = vec![name.clone()];
    }
    place
}
