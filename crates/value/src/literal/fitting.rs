//! Makes what a person wrote into a value of a stored shape, or says why the job could not read it.

use super::Literal;
use super::parsing::not;
use super::writing::entry_shapes;
use crate::shape::{Field, Node, Variant};
use crate::{Decimal, Error};

/// Beyond this, a float may be a rounded whole number.
const EXACT_FLOATS: f64 = (1u64 << 53) as f64;

/// Which encoding a value is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// A struct is a map from its fields' names.
    Value,
    /// A struct is a list of its fields.
    Key,
}

impl Literal {
    /// The value of that shape which this one spells. A value that has the shape stays as it is.
    pub fn fit(self, shape: &Node, role: Role) -> Result<Self, Error> {
        match (self, shape) {
            (Self::Unchecked(value), _) => value.fit(&Node::Unknown, Role::Value),
            (Self::Labelled(label, value), _) => {
                Ok(Self::Labelled(label, Box::new(value.fit(shape, role)?)))
            }
            (Self::Null, Node::Unit | Node::Option(_) | Node::Unknown) => Ok(Self::Null),
            (Self::Some(value), Node::Option(inner)) => value.fit(inner, role).map(some),
            (Self::Some(value), Node::Unknown) => value.fit(shape, role).map(some),
            (value, Node::Option(inner)) => value.fit(inner, role),
            (Self::List(items), _) => list(items, shape, role),
            (Self::Map(entries), _) => map(entries, shape, role),
            (value, _) => scalar(value, shape),
        }
    }

    /// The digits of the first number that `fit` would make a float for want of a shape.
    pub fn untyped_fraction(&self, shape: &Node) -> Option<&str> {
        match (self, shape) {
            (_, Node::Option(inner)) => self.untyped_fraction(inner),
            (Self::Number(digits), Node::Unknown) if is_fraction(digits) => Some(digits),
            (Self::Some(inner) | Self::Labelled(_, inner), _) => inner.untyped_fraction(shape),
            (Self::List(items), Node::Unknown | Node::List(_) | Node::Tuple(_)) => {
                let mut items = items.iter().enumerate();
                items.find_map(|(index, item)| item.untyped_fraction(item_shape(shape, index)))
            }
            (
                Self::Map(entries),
                Node::Unknown | Node::Map(..) | Node::Struct(_) | Node::Enum(_),
            ) => {
                let mut entries = entries.iter();
                entries.find_map(|(key, value)| value.untyped_fraction(entry_shapes(shape, key).1))
            }
            _ => None,
        }
    }
}

fn is_fraction(digits: &str) -> bool {
    digits.contains(['.', 'e', 'E'])
}

fn some(value: Literal) -> Literal {
    match value {
        Literal::Null | Literal::Some(_) => Literal::Some(Box::new(value)),
        plain => plain,
    }
}

/// The shape of a list's item.
pub(super) fn item_shape(shape: &Node, index: usize) -> &Node {
    let found = match shape {
        Node::List(item) => Some(&**item),
        Node::Tuple(items) => items.get(index),
        Node::Struct(fields) => fields.get(index).map(|field| &field.shape),
        _ => None,
    };
    found.unwrap_or(&Node::Unknown)
}

fn list(items: Vec<Literal>, shape: &Node, role: Role) -> Result<Literal, Error> {
    let fits = match shape {
        Node::Unknown | Node::List(_) => true,
        Node::Tuple(parts) => parts.len() == items.len(),
        Node::Struct(fields) => role == Role::Key && fields.len() == items.len(),
        _ => false,
    };
    if !fits {
        return Err(unfit(&Literal::List(items), shape));
    }
    let mut fitted = Vec::with_capacity(items.len());
    for (index, item) in items.into_iter().enumerate() {
        fitted.push(item.fit(item_shape(shape, index), role).map_err(|it| it.in_item(index))?);
    }
    Ok(Literal::List(fitted))
}

fn map(entries: Vec<(Literal, Literal)>, shape: &Node, role: Role) -> Result<Literal, Error> {
    let (keys, values) = match (shape, &entries[..]) {
        (Node::Struct(fields), _) => return record(entries, fields, role),
        (Node::Enum(variants), [(Literal::Text(name), _)]) => match variant(variants, name)? {
            Variant { data: Some(data), .. } => (&Node::Text, data),
            _ => return Err(Error::new(format_args!("the variant {name:?} has no data"))),
        },
        (Node::Map(keys, values), _) => (&**keys, &**values),
        (Node::Unknown, _) if role == Role::Value => (shape, shape),
        (Node::Unknown, _) => {
            return Err(not(
                &Literal::Map(entries),
                "a key. Write a key of several parts as a list",
            ));
        }
        _ => return Err(unfit(&Literal::Map(entries), shape)),
    };
    let mut fitted = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        let key = map_key(key, keys)?;
        let value = value.fit(values, role).map_err(|error| under(&key, error))?;
        fitted.push((key, value));
    }
    Ok(Literal::Map(fitted))
}

/// JSON and YSON have every map key in quotes.
#[inline(never)]
fn map_key(key: Literal, shape: &Node) -> Result<Literal, Error> {
    let Literal::Text(text) = &key else { return key.fit(shape, Role::Value) };
    let unquoted = |error| {
        Literal::from_json(text).and_then(|key| key.fit(shape, Role::Value)).map_err(|_| error)
    };
    key.clone().fit(shape, Role::Value).or_else(unquoted)
}

fn under(key: &Literal, error: Error) -> Error {
    error.in_field(key.shown().trim_matches('"'))
}

pub(super) fn field_named(fields: &[Field], name: &Literal) -> Option<usize> {
    let Literal::Text(name) = name else { return None };
    fields.iter().position(|field| field.names.contains(name))
}

#[inline(never)]
fn record(
    entries: Vec<(Literal, Literal)>,
    fields: &[Field],
    role: Role,
) -> Result<Literal, Error> {
    let (mut fitted, mut places) = (Vec::new(), vec![None; fields.len()]);
    for (name, value) in entries {
        let Some(index) = field_named(fields, &name) else {
            let known = Vec::from_iter(fields.iter().flat_map(|field| &field.names));
            return Err(not(&name, format_args!("a field. The fields are {known:?}")));
        };
        if places[index].replace(fitted.len()).is_some() {
            return Err(Error::new(format_args!("the field {} is given twice", name.shown())));
        }
        let value = value.fit(&fields[index].shape, role).map_err(|error| under(&name, error))?;
        fitted.push((name, value));
    }
    for (field, place) in fields.iter().zip(&places) {
        let is_optional = match field.required {
            Some(required) if role == Role::Value => !required,
            _ => matches!(field.shape, Node::Option(_)),
        };
        if place.is_none() && !is_optional {
            return Err(Error::new(format_args!("the field {:?} is missing", field.names[0])));
        }
    }
    let at = |place: Option<usize>| place.map_or(Literal::Null, |place| fitted[place].1.clone());
    Ok(match role {
        Role::Key => Literal::List(places.into_iter().map(at).collect()),
        Role::Value => Literal::Map(fitted),
    })
}

pub(super) fn variant<'a>(variants: &'a [Variant], name: &String) -> Result<&'a Variant, Error> {
    variants.iter().find(|variant| variant.names.contains(name)).ok_or_else(|| {
        let known = Vec::from_iter(variants.iter().flat_map(|variant| &variant.names));
        Error::new(format_args!("{name:?} is not a variant. The variants are {known:?}"))
    })
}

#[inline(never)]
fn scalar(value: Literal, shape: &Node) -> Result<Literal, Error> {
    use Literal as L;
    let fitted = match (&value, shape) {
        #[cfg(feature = "yson")]
        (L::Yson(held), Node::Bytes | Node::Unknown) => {
            Some(L::Bytes(held.clone().fit(&Node::Unknown, Role::Value)?.to_yson()?))
        }
        (L::Yson(_), _) => None,
        (L::Number(digits), Node::Unknown) if is_fraction(digits) => float(&value, 64),
        (L::Number(_), Node::Unknown) => whole(&value),
        (_, Node::Unknown)
        | (L::Bool(_), Node::Bool)
        | (L::Text(_), Node::Text)
        | (L::Bytes(_), Node::Bytes)
        | (L::Time(_), Node::Time)
        | (L::Decimal(_), Node::Decimal)
        | (L::Uuid(_), Node::Uuid)
        | (L::Single(_), Node::Float(_)) => return Ok(value),
        (L::Text(text), Node::Char) if text.chars().count() == 1 => return Ok(value),
        (L::Text(name), Node::Enum(variants)) => match variant(variants, name)?.data {
            None => return Ok(value),
            Some(_) => return Err(Error::new(format_args!("the variant {name:?} needs its data"))),
        },
        (_, Node::Signed(bits)) => whole(&value).filter(
            |whole| matches!(whole, L::Int(number) if matches!(number >> (bits - 1), 0 | -1)),
        ),
        (_, Node::Unsigned(bits)) => whole(&value).filter(|whole| match whole {
            L::Int(number) => *number >= 0 && number.leading_zeros() >= 128 - u32::from(*bits),
            _ => *bits == 128,
        }),
        (_, Node::Float(bits)) => float(&value, *bits),
        (L::Text(text), Node::Bytes) => Some(L::Bytes(text.clone().into())),
        (L::Text(text), Node::Time) => Some(L::Time(text.parse()?)),
        (L::Text(text), Node::Uuid) => Some(L::Uuid(text.parse()?)),
        (L::Text(text) | L::Number(text), Node::Decimal) => Some(L::Decimal(text.parse()?)),
        (L::Int(number), Node::Decimal) => Decimal::new(*number, 0).map(L::Decimal),
        (L::Float(_) | L::Single(_), Node::Decimal) => {
            return Err(not(
                &value,
                "exact: it is stored as a float. Store it as a decimal or text",
            ));
        }
        _ => None,
    };
    fitted.ok_or_else(|| unfit(&value, shape))
}

fn whole(value: &Literal) -> Option<Literal> {
    let of_decimal = |decimal: Decimal| {
        Some(decimal.normalize()).filter(|it| it.scale() == 0).map(|it| Literal::Int(it.mantissa()))
    };
    match value {
        Literal::Int(number) => Some(Literal::Int(*number)),
        Literal::UInt(number) => Some(Literal::of_unsigned(*number)),
        Literal::Decimal(decimal) => of_decimal(*decimal),
        Literal::Float(number) if number.fract() == 0.0 && number.abs() < EXACT_FLOATS => {
            Some(Literal::Int(*number as i128))
        }
        Literal::Number(digits) => (digits.parse().map(Literal::Int).ok())
            .or_else(|| digits.parse().map(Literal::UInt).ok())
            .or_else(|| of_decimal(digits.parse().ok()?)),
        _ => None,
    }
}

fn float(value: &Literal, bits: u8) -> Option<Literal> {
    let (digits, is_finite) = match value {
        Literal::Float(number) if bits == 64 => return Some(Literal::Float(*number)),
        Literal::Float(number) => (format!("{number:?}"), number.is_finite()),
        Literal::Number(digits) => (digits.clone(), true),
        Literal::Int(number) => (number.to_string(), true),
        Literal::Decimal(decimal) => (decimal.to_string(), true),
        Literal::Text(name) if ["NaN", "inf", "-inf"].contains(&&**name) => (name.clone(), false),
        _ => return None,
    };
    match bits {
        32 => {
            digits.parse().ok().filter(|it: &f32| it.is_finite() == is_finite).map(Literal::Single)
        }
        _ => digits.parse().ok().filter(|it: &f64| it.is_finite() == is_finite).map(Literal::Float),
    }
}

fn unfit(value: &Literal, shape: &Node) -> Error {
    match shape {
        Node::Unknown => not(value, "a value that can be stored"),
        Node::Signed(_) | Node::Unsigned(_) => {
            not(value, format_args!("a whole number in {shape}"))
        }
        Node::Float(_) => not(value, format_args!("a number in {shape}")),
        Node::Bool => not(value, "true or false"),
        Node::Unit => not(value, "null"),
        Node::Char => not(value, "one character"),
        Node::Time => not(value, "a time such as \"2026-03-04T15:04:05Z\""),
        Node::Decimal | Node::Uuid => not(value, format_args!("a {shape}")),
        Node::Bytes => not(value, r#"bytes. Write text, {"$bytes": "HEX"} or {"$yson": VALUE}"#),
        _ => not(value, shape),
    }
}
