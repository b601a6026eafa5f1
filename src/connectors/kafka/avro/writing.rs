//! One of Forebay's values as the Avro value that a schema asks for. Nothing is rounded to fit.

use apache_avro::Schema;
use apache_avro::schema::{DecimalSchema, InnerDecimalSchema, RecordSchema, SchemaKind};
use apache_avro::types::Value as Avro;
use forebay_value::{Decimal, Value};

use super::{Names, resolve};
use crate::{Error, Result};

pub(super) fn to_avro(value: &Value, schema: &Schema, all: &Names) -> Result<Avro> {
    let schema = resolve(schema, all)?;
    let fitted = match (schema, value) {
        (Schema::Union(union), _) => {
            let mut failure = Error::new("the union is empty");
            for (index, variant) in (0..).zip(union.variants()) {
                match to_avro(value, variant, all) {
                    Ok(value) => return Ok(Avro::Union(index, Box::new(value))),
                    Err(_) if matches!(variant, Schema::Null) && index > 0 => {}
                    Err(error) => failure = error,
                }
            }
            return Err(failure);
        }
        (Schema::Record(record), Value::Map(fields)) => Some(to_record(fields, record, all)?),
        (Schema::Array(array), Value::List(items)) => Some(Avro::Array(
            items.iter().map(|item| to_avro(item, &array.items, all)).collect::<Result<_>>()?,
        )),
        (Schema::Map(map), Value::Map(entries)) => {
            let entry = |(key, value): &(Value, Value)| match key {
                Value::Text(key) => Ok((key.clone(), to_avro(value, &map.types, all)?)),
                _ => Err(Error::new(format_args!("the map's key {key} is not text"))),
            };
            Some(Avro::Map(entries.iter().map(entry).collect::<Result<_>>()?))
        }
        _ => to_scalar(value, schema),
    };
    fitted.ok_or_else(|| {
        let shown = String::from_iter(value.to_string().chars().take(80));
        let kind = match schema {
            Schema::Decimal(decimal) => {
                format!("decimal({}, {})", decimal.precision, decimal.scale)
            }
            other => format!("{:?}", SchemaKind::from(other)),
        };
        Error::new(format_args!("{shown} does not fit the Avro type {kind}"))
    })
}

fn to_record(fields: &[(Value, Value)], record: &RecordSchema, all: &Names) -> Result<Avro> {
    let mut values = vec![None; record.fields.len()];
    for (name, value) in fields {
        let index = if let Value::Text(name) = name { record.lookup.get(name) } else { None };
        let index =
            index.ok_or_else(|| Error::new(format_args!("the schema has no field {name}")))?;
        values[*index] = Some(value);
    }
    let fields = record.fields.iter().zip(values).map(|(field, value)| {
        let value = match (value, &field.default) {
            (Some(value), _) => to_avro(value, &field.schema, all),
            (None, Some(default)) => {
                let default = Avro::try_from(default.clone())?;
                Ok(default.resolve_with_names(&field.schema, all)?)
            }
            (None, None) => to_avro(&Value::Null, &field.schema, all),
        };
        Ok((
            field.name.clone(),
            value.map_err(|error| error.at(format_args!("field {:?}", field.name)))?,
        ))
    });
    Ok(Avro::Record(fields.collect::<Result<_>>()?))
}

fn to_scalar(value: &Value, schema: &Schema) -> Option<Avro> {
    let in_units = |unit: i64| match value {
        Value::Time(time) if time.micros() % unit == 0 => Some(time.micros() / unit),
        _ => None,
    };
    Some(match (schema, value) {
        (Schema::Null, Value::Null) => Avro::Null,
        (Schema::Boolean, Value::Bool(value)) => Avro::Boolean(*value),
        (Schema::Int | Schema::TimeMillis, Value::Int(number)) => {
            Avro::Int((*number).try_into().ok()?)
        }
        (Schema::Long | Schema::TimeMicros, Value::Int(number)) => {
            Avro::Long((*number).try_into().ok()?)
        }
        (Schema::Double, Value::Float(number)) => Avro::Double(*number),
        (Schema::Float, Value::Float(number))
            if number.is_nan() || f64::from(*number as f32) == *number =>
        {
            Avro::Float(*number as f32)
        }
        (Schema::String, Value::Text(text)) => Avro::String(text.clone()),
        (Schema::Enum(choices), Value::Text(text)) => Avro::Enum(
            choices.symbols.iter().position(|symbol| symbol == text)? as u32,
            text.clone(),
        ),
        (Schema::Bytes, _) => Avro::Bytes(bytes_of(value)?),
        (Schema::Fixed(fixed), _) => {
            Avro::Fixed(fixed.size, bytes_of(value).filter(|bytes| bytes.len() == fixed.size)?)
        }
        (Schema::Uuid(_), Value::Uuid(uuid)) => {
            Avro::Uuid(apache_avro::Uuid::from_u128(uuid.as_u128()))
        }
        (Schema::Date, _) => Avro::Date(in_units(86_400_000_000)?.try_into().ok()?),
        (Schema::TimestampMillis | Schema::LocalTimestampMillis, _) => Avro::Long(in_units(1000)?),
        (Schema::TimestampMicros | Schema::LocalTimestampMicros, _) => Avro::Long(in_units(1)?),
        (Schema::TimestampNanos | Schema::LocalTimestampNanos, _) => {
            Avro::Long(in_units(1)?.checked_mul(1000)?)
        }
        (Schema::Decimal(schema), Value::Decimal(decimal)) => to_decimal(*decimal, schema)?,
        (Schema::Decimal(schema), Value::Int(number)) => {
            to_decimal(Decimal::new(*number, 0)?, schema)?
        }
        _ => return None,
    })
}

fn bytes_of(value: &Value) -> Option<Vec<u8>> {
    let byte = |item: &Value| {
        if let Value::Int(number) = item { u8::try_from(*number).ok() } else { None }
    };
    match value {
        Value::Bytes(bytes) => Some(bytes.clone()),
        Value::List(items) => items.iter().map(byte).collect(),
        _ => None,
    }
}

fn to_decimal(decimal: Decimal, schema: &DecimalSchema) -> Option<Avro> {
    let decimal = decimal.normalize();
    let shift = u32::try_from(schema.scale).ok()?.checked_sub(decimal.scale())?;
    let unscaled = decimal.mantissa().checked_mul(10i128.checked_pow(shift)?)?;
    if unscaled
        .unsigned_abs()
        .checked_ilog10()
        .is_some_and(|log| log as usize >= schema.precision.get())
    {
        return None;
    }
    // One bit more than the digits take, for the sign.
    let sign_bits = if unscaled < 0 { unscaled.leading_ones() } else { unscaled.leading_zeros() };
    let needed = (129 - sign_bits as usize).div_ceil(8);
    let size = match &schema.inner {
        InnerDecimalSchema::Fixed(fixed) => fixed.size,
        InnerDecimalSchema::Bytes => needed,
    };
    let mut bytes = vec![if unscaled < 0 { 0xff } else { 0 }; size.checked_sub(needed)?];
    bytes.extend_from_slice(&unscaled.to_be_bytes()[16 - needed..]);
    apache_avro::Decimal::new(bytes).ok().map(Avro::Decimal)
}
