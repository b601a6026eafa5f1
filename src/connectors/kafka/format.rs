//! How a record's value becomes an event, and back.

use std::any::Any;
#[cfg(feature = "avro")]
use std::sync::Arc;

use forebay_files::{JsonReader, RowWriter};
use forebay_value::{Codec, Raw, Value};

use super::address::Address;
#[cfg(feature = "avro")]
use super::avro::Avro;
use crate::{Data, Error, Result};

/// The format of records' values. The default is text for a `String`, and else JSON.
pub struct Format<T>(Kind<T>);

enum Kind<T> {
    Json,
    Text,
    Codec {
        encode: fn(&T, &mut Vec<u8>) -> Result<(), forebay_value::Error>,
        decode: fn(&[u8]) -> Result<T, forebay_value::Error>,
    },
    #[cfg(feature = "avro")]
    Avro(Arc<Avro>),
}

/// Why a value cannot be read, and perhaps a remedy.
pub(super) type Undecodable = (String, Option<&'static str>);

impl<T> Clone for Format<T> {
    fn clone(&self) -> Self {
        Self(match &self.0 {
            Kind::Json => Kind::Json,
            Kind::Text => Kind::Text,
            &Kind::Codec { encode, decode } => Kind::Codec { encode, decode },
            #[cfg(feature = "avro")]
            Kind::Avro(avro) => Kind::Avro(avro.clone()),
        })
    }
}

impl Format<Vec<u8>> {
    /// The bytes as they are.
    pub fn raw() -> Self {
        Self::of::<Raw>()
    }
}

impl<T: Data> Format<T> {
    /// One JSON value, read as a line of a JSON Lines file is.
    pub fn json() -> Self {
        Self(Kind::Json)
    }

    /// UTF-8 text, for an event that is a string.
    pub fn text() -> Self {
        Self(Kind::Text)
    }

    /// A prost message, with no framing.
    #[cfg(feature = "protobuf")]
    pub fn protobuf() -> Self
    where
        forebay_value::Protobuf: Codec<T>,
    {
        Self::of::<forebay_value::Protobuf>()
    }

    /// A bare Avro datum of this schema, which is given as JSON.
    #[cfg(feature = "avro")]
    pub fn avro(schema: &str) -> Result<Self> {
        Ok(Self(Kind::Avro(Arc::new(Avro::new([(None, schema)])?))))
    }

    /// Avro behind a schema registry's five bytes, with each schema under its id. A source reads
    /// all of them, and a sink writes the last. The registry itself is not asked.
    #[cfg(feature = "avro")]
    pub fn registered_avro(schemas: &[(u32, &str)]) -> Result<Self> {
        let schemas = schemas.iter().map(|(id, schema)| (Some(*id), *schema));
        Ok(Self(Kind::Avro(Arc::new(Avro::new(schemas)?))))
    }

    #[doc(hidden)]
    pub fn of<C: Codec<T>>() -> Self {
        Self(Kind::Codec { encode: C::encode, decode: C::decode })
    }

    /// The format that the URL names, or else the builder's, or else the default.
    pub(super) fn choose(address: &mut Address, stated: Option<Self>) -> Result<Self> {
        match address.take("format").as_deref() {
            None if forebay_files::wants_text::<T>() => Ok(stated.unwrap_or_else(Self::text)),
            None => Ok(stated.unwrap_or_else(Self::json)),
            Some("json") => Ok(Self::json()),
            Some("text") => Ok(Self::text()),
            Some("raw") => match (&Format::raw() as &dyn Any).downcast_ref::<Self>() {
                Some(raw) => Ok(raw.clone()),
                None => Err(Error::usage("format=raw needs a job whose events are Vec<u8>")),
            },
            Some("avro") => Self::named_avro(address),
            Some(other) => Err(Error::usage(format_args!(
                "format={other}: choose one of json, text, raw, avro. \
                 Protobuf is chosen in the job, with Format::protobuf"
            ))),
        }
    }

    #[cfg(feature = "avro")]
    fn named_avro(address: &mut Address) -> Result<Self> {
        let path = address.take("schema");
        let path = path.ok_or_else(|| Error::usage("format=avro needs schema=FILE"))?;
        let schema = std::fs::read_to_string(&path).map_err(|error| {
            Error::usage(format_args!("cannot read the schema {path}: {error}"))
        })?;
        match address.take("schema-id").map(|id| id.parse()) {
            None => Self::avro(&schema),
            Some(Ok(id)) => Self::registered_avro(&[(id, &schema)]),
            Some(Err(_)) => Err(Error::usage("schema-id is a whole number")),
        }
    }

    #[cfg(not(feature = "avro"))]
    fn named_avro(_: &mut Address) -> Result<Self> {
        Err(crate::connectors::standard::not_built("format=avro", "avro"))
    }

    #[inline]
    pub(super) fn decode(&self, bytes: &[u8], json: &JsonReader) -> Result<T, Undecodable> {
        let decoded = match &self.0 {
            Kind::Json => return json.read(bytes),
            Kind::Text => match str::from_utf8(bytes) {
                Ok(text) => convert(&text),
                Err(_) => Err(Error::new("the record is not UTF-8")),
            },
            Kind::Codec { decode, .. } => decode(bytes).map_err(Error::from),
            #[cfg(feature = "avro")]
            Kind::Avro(avro) => avro.decode(bytes).and_then(|value| convert(&value)),
        };
        decoded.map_err(|error| (error.to_string(), None))
    }

    /// Appends the event's bytes. A failure may leave some of them.
    #[inline]
    pub(super) fn encode(&self, event: &T, out: &mut Vec<u8>) -> Result<()> {
        match &self.0 {
            Kind::Json => {
                RowWriter::json_lines().write(event, out)?;
                // The line end.
                out.pop();
            }
            Kind::Text => match convert(event)? {
                Value::Text(text) => out.extend_from_slice(text.as_bytes()),
                _ => return Err(Error::new("the format is text, but the event is not a string")),
            },
            Kind::Codec { encode, .. } => encode(event, out)?,
            #[cfg(feature = "avro")]
            Kind::Avro(avro) => avro.encode(&convert(event)?, out)?,
        }
        Ok(())
    }
}

/// The same value as another type, by way of the native encoding, which loses nothing.
fn convert<T: serde::de::DeserializeOwned>(value: &impl serde::Serialize) -> Result<T> {
    let mut bytes = Vec::new();
    forebay_value::encode(value, &mut bytes)?;
    Ok(forebay_value::decode(&bytes)?)
}
