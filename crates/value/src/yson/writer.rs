//! Writes a serde value as YSON, laid out as it would be in JSON.

use serde::ser::{Serialize, SerializeMap, Serializer};
use yson_rs::{Writer, YsonFormat};

use crate::compound::{
    Compound, compound_types, serialize_as_compound, serialize_by_analogy, serialize_widened,
};
use crate::{Error, Value};

/// Below the 128 levels that the parser accepts.
const MAX_DEPTH: usize = 120;

pub(super) fn write<T: Serialize + ?Sized>(
    value: &T,
    format: YsonFormat,
    out: &mut Vec<u8>,
) -> Result<(), Error> {
    value.serialize(Encoder { out, format, depth: 0 })
}

struct Encoder<'o> {
    out: &'o mut Vec<u8>,
    format: YsonFormat,
    depth: usize,
}

impl<'o> Encoder<'o> {
    fn put(self, write: impl FnOnce(&mut Writer<'_>)) -> Result<(), Error> {
        write(&mut Writer::new(self.out, self.format));
        Ok(())
    }

    fn reborrow(&mut self) -> Encoder<'_> {
        Encoder { out: self.out, format: self.format, depth: self.depth }
    }

    fn deeper(self) -> Result<Self, Error> {
        if self.depth == MAX_DEPTH {
            return Err(Error::new(format_args!(
                "the value is nested more than {MAX_DEPTH} levels deep. Keep a long chain in a list instead"
            )));
        }
        Ok(Self { depth: self.depth + 1, ..self })
    }

    fn open(self, opening: u8, closing: &'static [u8]) -> Result<Open<'o>, Error> {
        self.out.push(opening);
        Ok(Open { encoder: self.deeper()?, closing })
    }

    fn open_variant(
        self,
        variant: &str,
        opening: u8,
        closing: &'static [u8],
    ) -> Result<Open<'o>, Error> {
        let mut map = self.open(b'{', b"}")?;
        map.key(variant.as_bytes())?;
        map.encoder.open(opening, closing)
    }
}

fn unfit(what: &str) -> Error {
    Error::new(format_args!("YSON cannot hold {what}. Change the type, or use another format"))
}

impl<'o> Serializer for Encoder<'o> {
    type Ok = ();
    type Error = Error;
    type SerializeMap = Open<'o>;
    compound_types!(Open<'o>);
    serialize_by_analogy!();
    serialize_widened!(serialize_f64: serialize_f32(f32));

    fn serialize_unit(self) -> Result<(), Error> {
        self.put(|writer| writer.write_entity())
    }

    fn serialize_bool(self, value: bool) -> Result<(), Error> {
        self.put(|writer| writer.write_bool(value))
    }

    fn serialize_i64(self, value: i64) -> Result<(), Error> {
        self.put(|writer| writer.write_i64(value))
    }

    fn serialize_u64(self, value: u64) -> Result<(), Error> {
        self.put(|writer| writer.write_u64(value))
    }

    fn serialize_i128(self, value: i128) -> Result<(), Error> {
        self.serialize_i64(value.try_into().map_err(|_| unfit("an integer beyond 64 bits"))?)
    }

    fn serialize_u128(self, value: u128) -> Result<(), Error> {
        self.serialize_u64(value.try_into().map_err(|_| unfit("an integer beyond 64 bits"))?)
    }

    fn serialize_f64(self, value: f64) -> Result<(), Error> {
        self.put(|writer| writer.write_f64(value))
    }

    fn serialize_str(self, value: &str) -> Result<(), Error> {
        self.serialize_bytes(value.as_bytes())
    }

    fn serialize_bytes(self, value: &[u8]) -> Result<(), Error> {
        self.put(|writer| writer.write_string(value))
    }

    fn serialize_some<T: Serialize + ?Sized>(mut self, value: &T) -> Result<(), Error> {
        let start = self.out.len();
        value.serialize(self.reborrow().deeper()?)?;
        match self.out.get(start) {
            Some(b'#') => Err(unfit("Some(None) or Some(())")),
            _ => Ok(()),
        }
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        value.serialize(self.deeper()?)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        value: &T,
    ) -> Result<(), Error> {
        let mut map = self.open(b'{', b"}")?;
        map.field(variant, value)?;
        map.finish()
    }

    fn serialize_seq(self, _: Option<usize>) -> Result<Open<'o>, Error> {
        self.open(b'[', b"]")
    }

    fn serialize_map(self, _: Option<usize>) -> Result<Open<'o>, Error> {
        self.open(b'{', b"}")
    }

    fn serialize_struct(self, _: &'static str, _: usize) -> Result<Open<'o>, Error> {
        self.open(b'{', b"}")
    }

    fn serialize_tuple_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Open<'o>, Error> {
        self.open_variant(variant, b'[', b"];}")
    }

    fn serialize_struct_variant(
        self,
        _: &'static str,
        _: u32,
        variant: &'static str,
        _: usize,
    ) -> Result<Open<'o>, Error> {
        self.open_variant(variant, b'{', b"};}")
    }
}

struct Open<'o> {
    encoder: Encoder<'o>,
    closing: &'static [u8],
}

impl Open<'_> {
    fn key(&mut self, key: &[u8]) -> Result<(), Error> {
        self.encoder.reborrow().put(|writer| {
            writer.write_string(key);
            writer.key_value_separator();
        })
    }
}

impl Compound for Open<'_> {
    type Ok = ();

    fn item<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        value.serialize(self.encoder.reborrow())?;
        self.encoder.reborrow().put(|writer| writer.item_separator())
    }

    fn field<T: Serialize + ?Sized>(&mut self, name: &'static str, value: &T) -> Result<(), Error> {
        self.key(name.as_bytes())?;
        self.item(value).map_err(|error| error.in_field(name))
    }

    fn finish(self) -> Result<(), Error> {
        self.encoder.out.extend_from_slice(self.closing);
        Ok(())
    }
}

serialize_as_compound!(Open<'_>);

impl SerializeMap for Open<'_> {
    type Ok = ();
    type Error = Error;

    /// YSON's keys are strings, so other scalars go by their text.
    fn serialize_key<T: Serialize + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        let mut native = Vec::new();
        crate::encode(key, &mut native)?;
        let text = match crate::decode(&native)? {
            Value::Bytes(bytes) => return self.key(&bytes),
            Value::Text(text) => text,
            Value::Time(time) => time.to_string(),
            Value::Decimal(decimal) => decimal.to_string(),
            Value::Uuid(uuid) => uuid.to_string(),
            key @ (Value::Bool(_) | Value::Int(_) | Value::UInt(_)) => key.to_string(),
            _ => return Err(unfit("a map whose keys are null, floats, lists or structs")),
        };
        self.key(text.as_bytes())
    }

    fn serialize_value<T: Serialize + ?Sized>(&mut self, value: &T) -> Result<(), Error> {
        self.item(value)
    }

    fn end(self) -> Result<(), Error> {
        self.finish()
    }
}
