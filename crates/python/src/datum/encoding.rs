//! A datum through serde. Its Python types are labels, which only the native encoding keeps.

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Class, Datum};

impl Serialize for Datum {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_unit(),
            Self::Bool(value) => serializer.serialize_bool(*value),
            Self::Int(value) => serializer.serialize_i64(*value),
            // Not every format has 128-bit integers.
            Self::Wide(value) => match u64::try_from(**value) {
                Ok(value) => serializer.serialize_u64(value),
                Err(_) => serializer.serialize_i128(**value),
            },
            Self::Float(value) => serializer.serialize_f64(*value),
            Self::Decimal(value) => value.serialize(serializer),
            Self::Time(value) => value.serialize(serializer),
            Self::Uuid(value) => value.serialize(serializer),
            Self::Text(value) => serializer.serialize_str(value),
            Self::Bytes(value) => serializer.serialize_bytes(value),
            Self::Seq(kind, items) => match kind.label() {
                Some(label) => serializer.serialize_newtype_struct(label, &Items(items)),
                None => Items(items).serialize(serializer),
            },
            Self::Map(entries) => {
                serializer.collect_map(entries.iter().map(|(key, value)| (key, value)))
            }
            // Only the measure of heap is not human-readable, and it takes a label for a box.
            Self::Record(class, values)
                if class.label.is_empty() && serializer.is_human_readable() =>
            {
                Fields(class, values).serialize(serializer)
            }
            Self::Record(class, values) => {
                let label = if class.label.is_empty() { "@" } else { class.label };
                serializer.serialize_newtype_struct(label, &Fields(class, values))
            }
            Self::Wrapped(class, plain) => serializer.serialize_newtype_struct(class.label, plain),
        }
    }
}

struct Items<'a>(&'a [Datum]);

impl Serialize for Items<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            return serializer.collect_seq(self.0);
        }
        serializer.collect_seq(self.0.iter().map(Placed))
    }
}

/// Shows the measure of heap how much room an item takes, whatever it holds.
struct Placed<'a>(&'a Datum);

impl Serialize for Placed<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_newtype_struct("Placed", self.0)
    }
}

struct Fields<'a>(&'static Class, &'a [Datum]);

impl Serialize for Fields<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut record = serializer.serialize_struct("Record", self.1.len())?;
        for (name, value) in self.0.fields.iter().zip(self.1) {
            record.serialize_field(name, value)?;
        }
        record.end()
    }
}
