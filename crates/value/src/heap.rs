//! Estimates the heap that a value owns by walking it with serde.
//!
//! Serde shows neither capacities nor the size of a collection's items. So capacities are taken to
//! have grown by doubling, and an item's size is rebuilt from the sizes of its fields.

use std::any::type_name;

use serde::ser::{Serialize, SerializeMap, Serializer};

use crate::compound::{Compound, compound_types, serialize_as_compound};
use crate::label::is_label;
use crate::{Error, exact};

/// An estimate, erring high, of the heap bytes that `value` owns beyond its own size.
///
/// It cannot see fields that serde skips, or capacity left by a collection that has shrunk.
pub fn heap_size<T: Serialize + ?Sized>(value: &T) -> usize {
    Meter { depth: 0 }.placed(value).heap
}

const WORD: usize = size_of::<usize>();
/// A guess at the room that `None` or a variant without data leaves for what it could hold.
const VACANT: usize = 4 * WORD;
/// Deeper values cannot be encoded either.
const MAX_DEPTH: usize = 256;

/// What the allocator spends on `bytes`: a header, and rounding to its classes.
#[inline]
pub(crate) fn allocation(bytes: usize) -> usize {
    match bytes {
        0 => 0,
        _ => (bytes + WORD).next_multiple_of(16).max(32),
    }
}

#[derive(Clone, Copy, Default)]
struct Footprint {
    inline: usize,
    heap: usize,
}

#[inline]
fn flat(inline: usize) -> Result<Footprint, Error> {
    Ok(Footprint { inline, heap: 0 })
}

#[derive(Clone, Copy)]
enum Layout {
    Fields,
    Variant,
    Vector,
    HashTable,
    Tree,
}

impl Layout {
    #[inline]
    fn of<Collection>(otherwise: Self) -> Self {
        let name = type_name::<Collection>();
        if name.starts_with("&alloc::collections::btree")
            || name.starts_with("&alloc::collections::linked")
        {
            Self::Tree
        } else if name.starts_with("&std::collections::hash") || name.starts_with("&hashbrown") {
            Self::HashTable
        } else {
            otherwise
        }
    }
}

#[derive(Clone, Copy)]
struct Meter {
    depth: usize,
}

impl Meter {
    #[inline]
    fn measure<T: Serialize + ?Sized>(self, value: &T) -> Footprint {
        if self.depth > MAX_DEPTH {
            return Footprint::default();
        }
        value.serialize(Self { depth: self.depth + 1 }).unwrap_or_default()
    }

    /// Measures a value whose true size is in view. One word that needs dropping is a box.
    #[inline]
    fn placed<T: Serialize + ?Sized>(self, value: &T) -> Footprint {
        let (shown, inline) = (self.measure(value), size_of_val(value));
        let boxed = inline == WORD && std::mem::needs_drop::<T>();
        Footprint { inline, heap: shown.heap + if boxed { allocation(shown.inline) } else { 0 } }
    }

    #[inline]
    fn open(self, layout: Layout) -> Tally {
        Tally { meter: self, layout, count: 0, key: 0, widest: 0, sum: Footprint::default() }
    }
}

struct Tally {
    meter: Meter,
    layout: Layout,
    count: usize,
    /// The size of the key whose value comes next.
    key: usize,
    widest: usize,
    sum: Footprint,
}

impl Compound for Tally {
    type Ok = Footprint;

    #[inline]
    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        let item = match self.layout {
            Layout::Fields | Layout::Variant => self.meter.placed(value),
            // A collection lends its items by reference, which hides their size.
            _ => self.meter.measure(value),
        };
        let slot = match self.key {
            0 => item.inline,
            key => (key + item.inline).next_multiple_of(WORD),
        };
        self.count += 1;
        self.widest = self.widest.max(slot);
        self.sum.inline += slot;
        self.sum.heap += item.heap;
        Ok(())
    }

    #[inline]
    fn field<T: Serialize + ?Sized>(&mut self, _: &'static str, value: &T) -> Result<(), Error> {
        self.item(value)
    }

    fn skip(&mut self, _: &'static str) -> Result<(), Error> {
        self.sum.inline += VACANT;
        Ok(())
    }

    #[inline]
    fn finish(self) -> Result<Footprint, Error> {
        let Self { count, widest, sum, .. } = self;
        let padded = sum.inline.next_multiple_of(widest.next_power_of_two().min(2 * WORD));
        let (inline, buffer) = match self.layout {
            Layout::Fields => (padded, 0),
            Layout::Variant => (padded + WORD, 0),
            Layout::Vector => (4 * WORD, allocation(count.next_power_of_two().max(4) * widest)),
            // At most seven in eight buckets are full, and each has a control byte.
            Layout::HashTable => {
                let buckets = (count * 8).div_ceil(7).next_power_of_two().max(4);
                (6 * WORD, allocation(buckets * (widest + 1) + 32))
            }
            // A node has eleven slots and, once split, holds at least five. The spare
            // node and words pay for the links in inner nodes.
            Layout::Tree => {
                let nodes = if count <= 11 { 1 } else { count / 5 + 2 };
                (3 * WORD, nodes * allocation(11 * widest + 4 * WORD))
            }
        };
        Ok(Footprint { inline, heap: sum.heap + buffer })
    }
}

serialize_as_compound!(Tally);

impl SerializeMap for Tally {
    type Ok = Footprint;
    type Error = Error;

    #[inline]
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        let key = self.meter.measure(key);
        self.key = key.inline;
        self.sum.heap += key.heap;
        Ok(())
    }

    #[inline]
    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.item(value)
    }

    #[inline]
    fn end(self) -> Result<Footprint, Error> {
        self.finish()
    }
}

macro_rules! flat {
    ($($method:ident($type:ty)),*) => {$(
        #[inline]
        fn $method(self, _: $type) -> Result<Footprint, Error> {
            flat(size_of::<$type>())
        }
    )*};
}

macro_rules! open {
    ($($method:ident($($argument:ty),*) => $layout:ident,)*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Result<Tally, Error> {
            Ok(self.open(Layout::$layout))
        }
    )*};
}

type Name = &'static str;

impl Serializer for Meter {
    type Ok = Footprint;
    type Error = Error;
    type SerializeMap = Tally;
    compound_types!(Tally);

    flat!(serialize_bool(bool), serialize_char(char), serialize_f32(f32), serialize_f64(f64));
    flat!(serialize_i8(i8), serialize_i16(i16), serialize_i32(i32), serialize_i64(i64));
    flat!(serialize_u8(u8), serialize_u16(u16), serialize_u32(u32), serialize_u64(u64));
    flat!(serialize_i128(i128), serialize_u128(u128));

    open! {
        serialize_seq(Option<usize>) => Vector,
        serialize_map(Option<usize>) => HashTable,
        serialize_tuple(usize) => Fields,
        serialize_tuple_struct(Name, usize) => Fields,
        serialize_struct(Name, usize) => Fields,
        serialize_tuple_variant(Name, u32, Name, usize) => Variant,
        serialize_struct_variant(Name, u32, Name, usize) => Variant,
    }

    /// The compact form of an address or date is the nearer to its size, and allocates nothing.
    #[inline]
    fn is_human_readable(&self) -> bool {
        false
    }

    #[inline]
    fn serialize_str(self, text: &str) -> Result<Footprint, Error> {
        self.serialize_bytes(text.as_bytes())
    }

    #[inline]
    fn serialize_bytes(self, bytes: &[u8]) -> Result<Footprint, Error> {
        Ok(Footprint { inline: 3 * WORD, heap: allocation(2 * bytes.len()) })
    }

    #[inline]
    fn serialize_unit(self) -> Result<Footprint, Error> {
        flat(0)
    }

    #[inline]
    fn serialize_unit_struct(self, _: Name) -> Result<Footprint, Error> {
        flat(0)
    }

    #[inline]
    fn serialize_none(self) -> Result<Footprint, Error> {
        flat(VACANT)
    }

    #[inline]
    fn serialize_unit_variant(self, _: Name, _: u32, _: Name) -> Result<Footprint, Error> {
        flat(VACANT)
    }

    #[inline]
    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Result<Footprint, Error> {
        let content = self.placed(value);
        let niche = content.inline == WORD && std::mem::needs_drop::<T>();
        Ok(Footprint {
            inline: content.inline + if niche { 0 } else { align_of_val(value) },
            ..content
        })
    }

    #[inline]
    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        name: Name,
        value: &T,
    ) -> Result<Footprint, Error> {
        if exact::is_reserved(name) {
            return flat(size_of_val(value));
        }
        if is_label(name) {
            // The parts of a dynamic value are in a box.
            let parts = self.measure(value);
            return Ok(Footprint { inline: 2 * WORD, heap: parts.heap + allocation(parts.inline) });
        }
        Ok(self.placed(value))
    }

    #[inline]
    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> Result<Footprint, Error> {
        let mut variant = self.open(Layout::Variant);
        variant.item(value)?;
        variant.finish()
    }

    #[inline]
    fn collect_seq<I: IntoIterator<Item: Serialize>>(self, items: I) -> Result<Footprint, Error> {
        let mut tally = self.open(Layout::of::<I>(Layout::Vector));
        items.into_iter().try_for_each(|item| tally.item(&item))?;
        tally.finish()
    }

    #[inline]
    fn collect_map<K: Serialize, V: Serialize, I: IntoIterator<Item = (K, V)>>(
        self,
        entries: I,
    ) -> Result<Footprint, Error> {
        let mut tally = self.open(Layout::of::<I>(Layout::HashTable));
        entries.into_iter().try_for_each(|(key, value)| tally.serialize_entry(&key, &value))?;
        tally.finish()
    }
}
