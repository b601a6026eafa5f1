//! A deserializer that steers a type to one of its parts, and stops with what it learned there.
//!
//! It goes straight to that part, so a neighbour that cannot be made up rarely gets in the way.

use std::any::type_name;
use std::fmt::{self, Display};

use serde::de::value::StrDeserializer;
use serde::de::{
    self, DeserializeSeed, Deserializer, EnumAccess, MapAccess, SeqAccess, VariantAccess, Visitor,
};

use super::Node;
use super::sample::Sample;
use crate::exact;

pub(super) type Name = &'static str;

/// One move along a path through a type.
#[derive(Clone)]
pub(super) enum Step {
    /// Into an option or newtype, or a map's keys.
    Inside,
    /// To this item of a list or tuple, or (as item 1) to a map's values.
    Item(usize),
    /// To this field or variant.
    Named(Name),
    /// Ends a path: which field or variant does this name select?
    Identify(Name),
    /// Ends a path: does the struct open with only these fields, each at this attempt?
    Offer(Vec<(Name, usize)>),
}

/// What a type asked to be given.
#[derive(Debug)]
pub(super) enum Request {
    Leaf(Node),
    Option,
    Newtype,
    List,
    Tuple(usize),
    Map,
    Struct(&'static [Name]),
    Enum(&'static [Name]),
    NoData,
}

/// What a probe learned. It travels as the error, which is what stops the type.
#[derive(Debug)]
pub(super) enum Finding {
    /// With the name of the Rust type that asked, unless that is a variant.
    Asked(Request, Option<Name>),
    Identity(String),
    Opened,
    Missing(Name),
    Nothing,
}

impl Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the type is being traced")
    }
}

impl std::error::Error for Finding {}

impl de::Error for Finding {
    fn custom<T: Display>(_: T) -> Self {
        Self::Nothing
    }

    fn missing_field(name: Name) -> Self {
        Self::Missing(name)
    }
}

#[derive(Clone, Copy)]
pub(super) struct Probe<'p> {
    path: &'p [Step],
    attempt: usize,
    in_variant: bool,
}

impl<'p> Probe<'p> {
    pub(super) fn new(path: &'p [Step], attempt: usize) -> Self {
        Self { path, attempt, in_variant: false }
    }

    fn follow<'de, V: Visitor<'de>>(
        self,
        request: Request,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        let Some((step, rest)) = self.path.split_first() else {
            return Err(Finding::Asked(request, (!self.in_variant).then(type_name::<V::Value>)));
        };
        let next = Probe::new(rest, self.attempt);
        let guide = Guide { step, next, given: 0 };
        let ended = match request {
            Request::Option => visitor.visit_some(next),
            Request::Newtype => visitor.visit_newtype_struct(next),
            Request::List | Request::Tuple(_) => visitor.visit_seq(guide),
            Request::Map | Request::Struct(_) => visitor.visit_map(guide),
            Request::Enum(_) => visitor.visit_enum(guide),
            Request::Leaf(_) | Request::NoData => Err(Finding::Nothing),
        };
        ended.and(Err(Finding::Opened))
    }
}

macro_rules! requests {
    ($($method:ident($($argument:tt: $type:ty),*) => $request:expr,)*) => {$(
        fn $method<V: Visitor<'de>>(self, $($argument: $type,)* visitor: V) -> Result<V::Value, Finding> {
            self.follow($request, visitor)
        }
    )*};
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Finding;

    requests! {
        deserialize_any() => Request::Leaf(Node::Unknown),
        deserialize_ignored_any() => Request::Leaf(Node::Unknown),
        // Only a flattened struct asks for a name without listing its fields.
        deserialize_identifier() => Request::NoData,
        deserialize_unit() => Request::Leaf(Node::Unit),
        deserialize_unit_struct(_name: Name) => Request::Leaf(Node::Unit),
        deserialize_bool() => Request::Leaf(Node::Bool),
        deserialize_i8() => Request::Leaf(Node::Signed(8)),
        deserialize_i16() => Request::Leaf(Node::Signed(16)),
        deserialize_i32() => Request::Leaf(Node::Signed(32)),
        deserialize_i64() => Request::Leaf(Node::Signed(64)),
        deserialize_i128() => Request::Leaf(Node::Signed(128)),
        deserialize_u8() => Request::Leaf(Node::Unsigned(8)),
        deserialize_u16() => Request::Leaf(Node::Unsigned(16)),
        deserialize_u32() => Request::Leaf(Node::Unsigned(32)),
        deserialize_u64() => Request::Leaf(Node::Unsigned(64)),
        deserialize_u128() => Request::Leaf(Node::Unsigned(128)),
        deserialize_f32() => Request::Leaf(Node::Float(32)),
        deserialize_f64() => Request::Leaf(Node::Float(64)),
        deserialize_char() => Request::Leaf(Node::Char),
        deserialize_str() => Request::Leaf(Node::Text),
        deserialize_string() => Request::Leaf(Node::Text),
        deserialize_bytes() => Request::Leaf(Node::Bytes),
        deserialize_byte_buf() => Request::Leaf(Node::Bytes),
        deserialize_option() => Request::Option,
        deserialize_seq() => Request::List,
        deserialize_map() => Request::Map,
        deserialize_tuple(length: usize) => Request::Tuple(length),
        deserialize_tuple_struct(_name: Name, length: usize) => Request::Tuple(length),
        deserialize_struct(_name: Name, fields: &'static [Name]) => Request::Struct(fields),
        deserialize_enum(_name: Name, variants: &'static [Name]) => Request::Enum(variants),
        deserialize_newtype_struct(name: Name) => match name {
            exact::TIME => Request::Leaf(Node::Time),
            exact::DECIMAL => Request::Leaf(Node::Decimal),
            exact::UUID => Request::Leaf(Node::Uuid),
            _ => Request::Newtype,
        },
    }
}

impl<'de> VariantAccess<'de> for Probe<'_> {
    type Error = Finding;

    fn unit_variant(self) -> Result<(), Finding> {
        Err(Finding::Asked(Request::NoData, None))
    }

    fn newtype_variant_seed<S: DeserializeSeed<'de>>(self, seed: S) -> Result<S::Value, Finding> {
        seed.deserialize(self)
    }

    fn tuple_variant<V: Visitor<'de>>(
        self,
        length: usize,
        visitor: V,
    ) -> Result<V::Value, Finding> {
        Self { in_variant: true, ..self }.follow(Request::Tuple(length), visitor)
    }

    fn struct_variant<V: Visitor<'de>>(
        self,
        fields: &'static [Name],
        visitor: V,
    ) -> Result<V::Value, Finding> {
        Self { in_variant: true, ..self }.follow(Request::Struct(fields), visitor)
    }
}

/// Takes one step into a list, map, struct or enum.
struct Guide<'p> {
    step: &'p Step,
    next: Probe<'p>,
    /// How many items or keys have been handed out.
    given: usize,
}

fn sample<'de, S: DeserializeSeed<'de>>(seed: S, attempt: usize) -> Result<S::Value, Finding> {
    seed.deserialize(Sample::new(attempt)).map_err(|_| Finding::Nothing)
}

impl Guide<'_> {
    fn name<'de, S: DeserializeSeed<'de>>(&self, seed: S, name: Name) -> Result<S::Value, Finding> {
        let selected = seed.deserialize(StrDeserializer::<Finding>::new(name))?;
        match self.step {
            // Derived code turns a name into a small enum, in which aliases share a variant.
            Step::Identify(_) if size_of::<S::Value>() <= 2 => {
                Err(Finding::Identity(format!("{:?}", std::mem::discriminant(&selected))))
            }
            Step::Identify(_) => Err(Finding::Nothing),
            _ => Ok(selected),
        }
    }
}

impl<'de> SeqAccess<'de> for Guide<'_> {
    type Error = Finding;

    fn next_element_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Finding> {
        self.given += 1;
        match *self.step {
            Step::Item(index) if self.given <= index => sample(seed, self.next.attempt).map(Some),
            Step::Item(index) if self.given == index + 1 => seed.deserialize(self.next).map(Some),
            _ => Ok(None),
        }
    }
}

impl<'de> MapAccess<'de> for Guide<'_> {
    type Error = Finding;

    fn next_key_seed<S: DeserializeSeed<'de>>(
        &mut self,
        seed: S,
    ) -> Result<Option<S::Value>, Finding> {
        self.given += 1;
        let key = match self.step {
            Step::Offer(fields) => {
                fields.get(self.given - 1).map(|(name, _)| self.name(seed, name))
            }
            _ if self.given > 1 => None,
            Step::Inside => Some(seed.deserialize(self.next)),
            Step::Item(_) => Some(sample(seed, self.next.attempt)),
            Step::Named(name) | Step::Identify(name) => Some(self.name(seed, name)),
        };
        key.transpose()
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Result<S::Value, Finding> {
        let Step::Offer(fields) = self.step else {
            return seed.deserialize(self.next);
        };
        let (_, attempt) = fields.get(self.given.wrapping_sub(1)).ok_or(Finding::Nothing)?;
        sample(seed, *attempt)
    }
}

impl<'de, 'p> EnumAccess<'de> for Guide<'p> {
    type Error = Finding;
    type Variant = Probe<'p>;

    fn variant_seed<S: DeserializeSeed<'de>>(
        self,
        seed: S,
    ) -> Result<(S::Value, Probe<'p>), Finding> {
        match self.step {
            Step::Named(name) | Step::Identify(name) => Ok((self.name(seed, name)?, self.next)),
            _ => Err(Finding::Nothing),
        }
    }
}
