//! An Avro value as one of Forebay's.

use apache_avro::Schema;
use apache_avro::types::Value as Avro;
use forebay_value::{Decimal, Time, Uuid, Value, read_mantissa};

use super::{Names, resolve};
use crate::{Error, Result};

pub(super) fn from_avro(value: Avro, schema: &Schema, all: &Names) -> Result<Value> {
    let time = |micros: Option<i64>| {
        micros
            .map(|micros| Value::Time(Time::from_micros(micros)))
            .ok_or_else(|| Error::new("the time is out of range"))
    };
    Ok(match (value, resolve(schema, all)?) {
        (Avro::Null, _) => Value::Null,
        (Avro::Boolean(value), _) => Value::Bool(value),
        (Avro::Int(number) | Avro::TimeMillis(number), _) => Value::Int(number.into()),
        (Avro::Long(number) | Avro::TimeMicros(number), _) => Value::Int(number.into()),
        (Avro::Float(number), _) => Value::Float(number.into()),
        (Avro::Double(number), _) => Value::Float(number),
        // A `Vec<u8>` is a list to serde, and the types that want bytes take a list too.
        (Avro::Bytes(bytes) | Avro::Fixed(_, bytes), _) => {
            Value::List(bytes.into_iter().map(|byte| Value::Int(byte.into())).collect())
        }
        (Avro::String(text) | Avro::Enum(_, text), _) => Value::Text(text),
        (Avro::Uuid(uuid), _) => Value::Uuid(Uuid::from_u128(uuid.as_u128())),
        (Avro::Date(days), _) => time(i64::from(days).checked_mul(86_400_000_000))?,
        (Avro::TimestampMillis(millis) | Avro::LocalTimestampMillis(millis), _) => {
            time(millis.checked_mul(1000))?
        }
        (Avro::TimestampMicros(micros) | Avro::LocalTimestampMicros(micros), _) => {
            time(Some(micros))?
        }
        (Avro::TimestampNanos(nanos) | Avro::LocalTimestampNanos(nanos), _) => {
            time(Some(nanos.div_euclid(1000)))?
        }
        (Avro::Decimal(unscaled), Schema::Decimal(schema)) => {
            decimal(&Vec::try_from(unscaled)?, schema.scale)?
        }
        (Avro::Union(index, value), Schema::Union(union)) => {
            from_avro(*value, union.get_variant(index as usize)?, all)?
        }
        (Avro::Array(items), Schema::Array(array)) => Value::List(
            items
                .into_iter()
                .map(|item| from_avro(item, &array.items, all))
                .collect::<Result<_>>()?,
        ),
        (Avro::Map(entries), Schema::Map(map)) => {
            // The library forgets their order, and a replay must give the same.
            let sorted = std::collections::BTreeMap::from_iter(entries);
            let entry = |(key, value)| Ok((Value::Text(key), from_avro(value, &map.types, all)?));
            Value::Map(sorted.into_iter().map(entry).collect::<Result<_>>()?)
        }
        (Avro::Record(values), Schema::Record(record)) => {
            let mut fields = Vec::with_capacity(values.len());
            for ((name, value), field) in values.into_iter().zip(&record.fields) {
                let value = from_avro(value, &field.schema, all);
                let value = value.map_err(|error| error.at(format_args!("field {name:?}")))?;
                fields.push((Value::Text(name), value));
            }
            Value::Map(fields)
        }
        _ => return Err(Error::new("Avro's big-decimal and duration are not supported")),
    })
}

fn decimal(bytes: &[u8], scale: usize) -> Result<Value> {
    let decimal = read_mantissa(bytes)
        .and_then(|mantissa| Decimal::new(mantissa, u32::try_from(scale).ok()?));
    decimal
        .map(Value::Decimal)
        .ok_or_else(|| Error::new("the decimal has more digits than Forebay's can hold"))
}
