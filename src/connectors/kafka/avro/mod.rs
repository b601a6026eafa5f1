//! Avro datums, bare or behind a schema registry's five bytes.
//!
//! The library reads and writes the bytes. Its own serde support knows nothing of Forebay's
//! decimals and times, so values are converted here, with the schema at hand.

mod reading;
mod writing;

use std::collections::HashMap;

use apache_avro::Schema;
use apache_avro::reader::datum::GenericDatumReader;
use apache_avro::schema::{Name, ResolvedSchema};
use apache_avro::writer::datum::GenericDatumWriter;
use forebay_value::Value;

use crate::{Error, Result};

/// The named types that a schema defines.
type Names = HashMap<Name, Schema>;

pub(super) struct Avro {
    /// Each with its registry id, unless datums are bare.
    schemas: Vec<(Option<u32>, Schema, Names)>,
}

impl Avro {
    pub fn new<'a>(schemas: impl IntoIterator<Item = (Option<u32>, &'a str)>) -> Result<Self> {
        let parse = |(id, text)| {
            let schema = Schema::parse_str(text)?;
            let resolved = ResolvedSchema::new(&schema)?;
            let names = resolved.get_names().iter();
            let names = names.map(|(name, named)| (name.clone(), (*named).clone())).collect();
            Ok((id, schema, names))
        };
        let schemas = schemas.into_iter().map(parse).collect::<Result<Vec<_>>>();
        let schemas =
            schemas.map_err(|error| Error::usage(error).at("the Avro schema is not valid"))?;
        if schemas.is_empty() {
            return Err(Error::usage("Avro needs at least one schema"));
        }
        Ok(Self { schemas })
    }

    pub fn decode(&self, bytes: &[u8]) -> Result<Value> {
        let (id, mut datum) = match bytes {
            _ if self.schemas[0].0.is_none() => (None, bytes),
            [0, a, b, c, d, datum @ ..] => (Some(u32::from_be_bytes([*a, *b, *c, *d])), datum),
            _ => return Err(Error::new("it does not begin with a zero and a schema's id")),
        };
        let Some((_, root, names)) = self.schemas.iter().find(|(own, ..)| *own == id) else {
            return Err(Error::new(format_args!(
                "its schema has the unknown id {}",
                id.unwrap_or(0)
            )));
        };
        let value = GenericDatumReader::builder(root).build()?.read_value(&mut datum);
        let value = value.map_err(|error| Error::from(error).at("not Avro of this schema"))?;
        if !datum.is_empty() {
            return Err(Error::new("not Avro of this schema: more bytes follow the value"));
        }
        reading::from_avro(value, root, names)
    }

    pub fn encode(&self, value: &Value, out: &mut Vec<u8>) -> Result<()> {
        let (id, root, names) = &self.schemas[self.schemas.len() - 1];
        if let Some(id) = id {
            out.push(0);
            out.extend_from_slice(&id.to_be_bytes());
        }
        let datum = writing::to_avro(value, root, names)?;
        GenericDatumWriter::builder(root).validate(false).build()?.write_value_ref(out, &datum)?;
        Ok(())
    }
}

/// The schema itself, if it is only a name for one.
fn resolve<'a>(schema: &'a Schema, all: &'a Names) -> Result<&'a Schema> {
    let Schema::Ref { name } = schema else { return Ok(schema) };
    let found = all.get(name);
    found.ok_or_else(|| Error::new(format_args!("the schema does not define {name}")))
}
