//! One cell of an Arrow array as a datum.

use arrow_array::cast::AsArray;
use arrow_array::types::*;
use arrow_array::{Array, RecordBatch, downcast_dictionary_array};
use arrow_buffer::ArrowNativeType;
use arrow_schema::{DataType, TimeUnit};
use forebay::{Decimal, Time};
use forebay_value::TimeReading;

use crate::datum::{Class, Datum};

pub fn python_type(kind: &DataType) -> &'static str {
    use DataType::*;
    match kind {
        Boolean => "bool",
        Utf8 | LargeUtf8 | Utf8View => "str",
        Binary | LargeBinary | BinaryView | FixedSizeBinary(_) => "bytes",
        Timestamp(..) => "datetime",
        Date32 | Date64 => "date",
        Duration(_) => "timedelta",
        Decimal32(..) | Decimal64(..) | Decimal128(..) => "Decimal",
        List(_) | LargeList(_) | FixedSizeList(..) => "list",
        Struct(_) | Map(..) => "dict",
        Dictionary(_, values) => python_type(values),
        _ if kind.is_integer() => "int",
        _ if kind.is_floating() => "float",
        _ => "Any",
    }
}

pub fn shown(batch: &RecordBatch, row: usize, times: &TimeReading) -> String {
    let cells = batch.columns().iter().map(|column| cell(column, row, times).unwrap_or_default());
    Datum::list(cells).to_string()
}

fn micros(count: i64, unit: &TimeUnit) -> Result<i64, String> {
    let micros = match unit {
        TimeUnit::Second => count.checked_mul(1_000_000),
        TimeUnit::Millisecond => count.checked_mul(1000),
        TimeUnit::Microsecond => Some(count),
        TimeUnit::Nanosecond => Some(count.div_euclid(1000)),
    };
    micros.ok_or_else(|| "the time is out of range".into())
}

fn decimal(mantissa: i128, scale: i8) -> Result<Datum, String> {
    let whole = 10i128
        .checked_pow(scale.min(0).unsigned_abs().into())
        .and_then(|unit| mantissa.checked_mul(unit));
    let decimal = whole.and_then(|mantissa| Decimal::new(mantissa, scale.max(0) as u32));
    decimal.map(Datum::Decimal).ok_or_else(|| "the decimal has more than 28 digits".into())
}

fn wrapped(name: &str, plain: Datum) -> Datum {
    Datum::Wrapped(Class::wrapper(&format!("{}{name}", Class::WRAPS)), Box::new(plain))
}

fn date(days: i64) -> Result<Datum, String> {
    let span = jiff::Span::new().try_days(days).map_err(|error| error.to_string())?;
    let date =
        jiff::civil::date(1970, 1, 1).checked_add(span).map_err(|error| error.to_string())?;
    Ok(wrapped("date", Datum::text(&date.to_string())))
}

pub fn cell(array: &dyn Array, row: usize, times: &TimeReading) -> Result<Datum, String> {
    let cell = |array: &dyn Array, row| cell(array, row, times);
    let cells = |array: &dyn Array| -> Result<Vec<_>, String> {
        (0..array.len()).map(|row| cell(array, row)).collect()
    };
    use DataType as D;
    macro_rules! at {
        ($type:ty) => {
            array.as_primitive::<$type>().value(row)
        };
    }
    let bytes = |bytes: &[u8]| Datum::Bytes(bytes.into());
    // Times and durations of every unit are 64-bit counts.
    let count = || array.to_data().buffer::<i64>(0)[row];
    Ok(match array.data_type() {
        D::Null => Datum::Null,
        _ if array.is_null(row) => Datum::Null,
        D::Boolean => Datum::Bool(array.as_boolean().value(row)),
        D::Int8 => Datum::Int(at!(Int8Type).into()),
        D::Int16 => Datum::Int(at!(Int16Type).into()),
        D::Int32 => Datum::Int(at!(Int32Type).into()),
        D::Int64 => Datum::Int(at!(Int64Type)),
        D::UInt8 => Datum::Int(at!(UInt8Type).into()),
        D::UInt16 => Datum::Int(at!(UInt16Type).into()),
        D::UInt32 => Datum::Int(at!(UInt32Type).into()),
        D::UInt64 => Datum::integer(at!(UInt64Type).into()),
        D::Float16 => Datum::Float(at!(Float16Type).into()),
        D::Float32 => Datum::Float(at!(Float32Type).into()),
        D::Float64 => Datum::Float(at!(Float64Type)),
        D::Decimal32(_, scale) => decimal(at!(Decimal32Type).into(), *scale)?,
        D::Decimal64(_, scale) => decimal(at!(Decimal64Type).into(), *scale)?,
        D::Decimal128(_, scale) => decimal(at!(Decimal128Type), *scale)?,
        D::Timestamp(unit, None) => {
            Datum::Time(times.local(micros(count(), unit)?).map_err(|error| error.to_string())?)
        }
        D::Timestamp(unit, _) => Datum::Time(Time::from_micros(micros(count(), unit)?)),
        D::Duration(unit) => wrapped("timedelta", decimal(micros(count(), unit)?.into(), 6)?),
        D::Date32 => date(at!(Date32Type).into())?,
        D::Date64 => date(at!(Date64Type).div_euclid(86_400_000))?,
        D::Utf8 => Datum::text(array.as_string::<i32>().value(row)),
        D::LargeUtf8 => Datum::text(array.as_string::<i64>().value(row)),
        D::Utf8View => Datum::text(array.as_string_view().value(row)),
        D::Binary => bytes(array.as_binary::<i32>().value(row)),
        D::LargeBinary => bytes(array.as_binary::<i64>().value(row)),
        D::BinaryView => bytes(array.as_binary_view().value(row)),
        D::FixedSizeBinary(_) => bytes(array.as_fixed_size_binary().value(row)),
        D::List(_) => Datum::list(cells(&array.as_list::<i32>().value(row))?),
        D::LargeList(_) => Datum::list(cells(&array.as_list::<i64>().value(row))?),
        D::FixedSizeList(..) => Datum::list(cells(&array.as_fixed_size_list().value(row))?),
        D::Struct(fields) => {
            let columns = fields.iter().zip(array.as_struct().columns());
            let entries =
                columns.map(|(field, column)| Ok((Datum::text(field.name()), cell(column, row)?)));
            Datum::Map(entries.collect::<Result<_, String>>()?)
        }
        D::Map(..) => {
            let entries = array.as_map().value(row);
            Datum::Map(
                cells(entries.column(0))?.into_iter().zip(cells(entries.column(1))?).collect(),
            )
        }
        _ => downcast_dictionary_array! {
            array => cell(array.values(), array.keys().value(row).as_usize())?,
            other => return Err(format!("Arrow's type {other} has no counterpart. Cast the column")),
        },
    })
}
