//! A datum of a stated type, from a source's format.
//!
//! The connectors know an event's type only as a Rust type. So the stated one is set for the
//! thread, while a source decodes.

use std::cell::RefCell;
use std::fmt;
use std::sync::Arc;

use forebay::host::Around;
use serde::Deserialize;
use serde::de::{
    DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Unexpected, Visitor,
};

use super::decoding::Any;
use super::types::{check_choice, check_date};
use super::{Class, Datum, Field, Sequence, Type};

thread_local! {
    static EXPECTED: RefCell<Option<Arc<Type>>> = const { RefCell::new(None) };
}

/// Within it, a datum is read as `kind`.
pub fn expecting(kind: Arc<Type>) -> Around {
    struct Restore(Option<Arc<Type>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            EXPECTED.set(self.0.take());
        }
    }
    Arc::new(move |decode| {
        let _restore = Restore(EXPECTED.replace(Some(kind.clone())));
        decode();
    })
}

impl<'de> Deserialize<'de> for Datum {
    #[inline]
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        EXPECTED.with_borrow(|kind| kind.as_deref().unwrap_or(&Type::Any).deserialize(deserializer))
    }
}

impl<'de> DeserializeSeed<'de> for &Type {
    type Value = Datum;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Datum, D::Error> {
        match self {
            Type::Any => Any.deserialize(from),
            Type::Bool => from.deserialize_bool(self),
            Type::Int => from.deserialize_i128(self),
            Type::Float => f64::deserialize(from).map(Datum::Float),
            Type::Decimal => Deserialize::deserialize(from).map(Datum::Decimal),
            Type::Time => Deserialize::deserialize(from).map(Datum::Time),
            Type::Date => check_date(Any.deserialize(from)?).map_err(D::Error::custom),
            Type::Uuid => Deserialize::deserialize(from).map(Datum::Uuid),
            Type::Text => from.deserialize_str(self),
            Type::Bytes => from.deserialize_bytes(self),
            Type::Optional(_) => from.deserialize_option(self),
            Type::Seq(..) => from.deserialize_seq(self),
            Type::Tuple(parts) => from.deserialize_tuple(parts.len(), self),
            Type::Map(..) => from.deserialize_map(self),
            Type::Record(class, _) => from.deserialize_struct("Record", class.fields, self),
            Type::Wrapped(class, plain) => {
                Ok(Datum::Wrapped(class, Box::new(plain.deserialize(from)?)))
            }
            Type::OneOf(kind, choices) => {
                check_choice(kind.deserialize(from)?, choices).map_err(D::Error::custom)
            }
        }
    }
}

impl Type {
    pub(super) fn described(&self) -> &'static str {
        match self {
            Self::Any => "any value",
            Self::Bool => "true or false",
            Self::Int => "a whole number",
            Self::Float => "a number",
            Self::Decimal => "a decimal",
            Self::Time => "a time",
            Self::Date => "a date",
            Self::Uuid => "a UUID",
            Self::Text => "text",
            Self::Bytes => "bytes",
            Self::Seq(..) | Self::Tuple(_) => "a list",
            Self::Map(..) | Self::Record(..) => "a record",
            Self::Optional(inner) | Self::Wrapped(_, inner) | Self::OneOf(inner, _) => {
                inner.described()
            }
        }
    }
}

macro_rules! scalars {
    ($($method:ident($type:ty): $($kind:ident => $make:expr),+; $unexpected:expr;)*) => {$(
        #[inline]
        fn $method<E: Error>(self, value: $type) -> Result<Datum, E> {
            match self {
                $(Type::$kind => Ok($make(value)),)+
                _ => Err(E::invalid_type($unexpected(value), &self)),
            }
        }
    )*};
}

impl<'de> Visitor<'de> for &Type {
    type Value = Datum;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.described())
    }

    scalars! {
        visit_bool(bool): Bool => Datum::Bool; Unexpected::Bool;
        visit_i64(i64): Int => Datum::Int; Unexpected::Signed;
        visit_u64(u64): Int => |value| Datum::integer(i128::from(value)); Unexpected::Unsigned;
        visit_i128(i128): Int => Datum::integer; |_| Unexpected::Other("a wide integer");
        visit_str(&str): Text => Datum::text,
            Bytes => |text: &str| Datum::Bytes(text.as_bytes().into()); Unexpected::Str;
        visit_bytes(&[u8]): Bytes => |bytes: &[u8]| Datum::Bytes(bytes.into()); Unexpected::Bytes;
    }

    fn visit_none<E: Error>(self) -> Result<Datum, E> {
        self.visit_unit()
    }

    fn visit_unit<E: Error>(self) -> Result<Datum, E> {
        match self {
            Type::Optional(_) => Ok(Datum::Null),
            _ => Err(E::invalid_type(Unexpected::Unit, &self)),
        }
    }

    #[inline]
    fn visit_some<D: Deserializer<'de>>(self, from: D) -> Result<Datum, D::Error> {
        match self {
            Type::Optional(inner) => inner.deserialize(from),
            _ => self.deserialize(from),
        }
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Datum, A::Error> {
        let mut items = Vec::new();
        match self {
            Type::Seq(kind, item) => {
                while let Some(item) = list.next_element_seed(&**item)? {
                    items.push(item);
                }
                Ok(Datum::Seq(*kind, items.into()))
            }
            Type::Tuple(parts) => {
                for part in parts {
                    let short = A::Error::invalid_length(items.len(), &"a longer list");
                    items.push(list.next_element_seed(part)?.ok_or(short)?);
                }
                Ok(Datum::Seq(Sequence::Tuple, items.into()))
            }
            // JSON has bytes as a list of numbers.
            Type::Bytes => {
                let bytes = std::iter::from_fn(|| list.next_element::<u8>().transpose());
                bytes.collect::<Result<_, _>>().map(Datum::Bytes)
            }
            _ => Err(A::Error::invalid_type(Unexpected::Seq, &self)),
        }
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Datum, A::Error> {
        match self {
            Type::Record(class, fields) => read_record(class, fields, map),
            Type::Map(key, value) => {
                let entries =
                    std::iter::from_fn(|| map.next_entry_seed(&**key, &**value).transpose());
                entries.collect::<Result<_, _>>().map(Datum::Map)
            }
            _ => Err(A::Error::invalid_type(Unexpected::Map, &self)),
        }
    }
}

#[inline]
fn read_record<'de, A: MapAccess<'de>>(
    class: &'static Class,
    fields: &[Field],
    mut map: A,
) -> Result<Datum, A::Error> {
    let mut values = Vec::with_capacity(fields.len());
    // The fields that were passed over, and may still come.
    let (mut gaps, mut next) = (Vec::new(), 0);
    while let Some(found) = map.next_key_seed(Position(class, next))? {
        let Some(index) = found else {
            map.next_value::<IgnoredAny>()?;
            continue;
        };
        let value = map.next_value_seed(&fields[index].kind)?;
        if index < values.len() {
            let gap = gaps.iter().position(|gap| *gap == index);
            gaps.remove(gap.ok_or_else(|| A::Error::duplicate_field(class.fields[index]))?);
            values[index] = value;
        } else {
            while values.len() < index {
                gaps.push(values.len());
                values.push(Datum::Null);
            }
            values.push(value);
        }
        next = index + 1;
    }
    let default = |index: usize| {
        fields[index].default.clone().ok_or_else(|| A::Error::missing_field(class.fields[index]))
    };
    for index in gaps {
        values[index] = default(index)?;
    }
    while values.len() < fields.len() {
        values.push(default(values.len())?);
    }
    Ok(Datum::Record(class, values.into()))
}

/// Finds a field by its name, trying the likely one first.
struct Position(&'static Class, usize);

impl<'de> DeserializeSeed<'de> for Position {
    type Value = Option<usize>;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<Option<usize>, D::Error> {
        from.deserialize_identifier(self)
    }
}

impl Visitor<'_> for Position {
    type Value = Option<usize>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a field's name")
    }

    #[inline]
    fn visit_str<E: Error>(self, name: &str) -> Result<Option<usize>, E> {
        let is_likely = self.0.fields.get(self.1) == Some(&name);
        Ok(if is_likely { Some(self.1) } else { self.0.position(name) })
    }

    fn visit_bytes<E: Error>(self, name: &[u8]) -> Result<Option<usize>, E> {
        Ok(str::from_utf8(name).ok().and_then(|name| self.0.position(name)))
    }
}
