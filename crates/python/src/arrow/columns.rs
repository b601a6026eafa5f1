//! Data as Arrow arrays, whose types follow from the values.

use std::sync::Arc;

use arrow_array::*;
use arrow_buffer::{NullBuffer, OffsetBuffer};
use arrow_schema::{Field, Fields};

use crate::datum::{Datum, Sequence};

type Outcome<T> = Result<T, String>;

static NULL: Datum = Datum::Null;

/// `names` are columns that the table has even if no event does.
pub fn table(events: &[Datum], names: &[String]) -> Outcome<(Fields, Vec<ArrayRef>)> {
    let events = Vec::from_iter(events);
    if events.iter().all(|event| event.fields().is_some()) {
        return by_field(&events, names.iter().map(String::as_str).collect());
    }
    if let Some(width) = tuple_width(&events) {
        return by_place(&events, width);
    }
    let values = column(&events)?;
    Ok((vec![Field::new("value", values.data_type().clone(), true)].into(), vec![values]))
}

/// The length of the cells that are not null, if all are tuples of one length.
fn tuple_width(cells: &[&Datum]) -> Option<usize> {
    let mut widths = cells.iter().filter(|cell| ***cell != Datum::Null).map(|cell| match cell {
        Datum::Seq(Sequence::Tuple, items) if !items.is_empty() => Some(items.len()),
        _ => None,
    });
    let first = widths.next()??;
    widths.all(|width| width == Some(first)).then_some(first)
}

fn by_place(tuples: &[&Datum], width: usize) -> Outcome<(Fields, Vec<ArrayRef>)> {
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for place in 0..width {
        let cells = Vec::from_iter(tuples.iter().map(|tuple| match tuple {
            Datum::Seq(_, items) => &items[place],
            _ => &NULL,
        }));
        let cells = column(&cells).map_err(|cause| format!("item {place}: {cause}"))?;
        fields.push(Field::new(place.to_string(), cells.data_type().clone(), true));
        columns.push(cells);
    }
    Ok((fields.into(), columns))
}

fn by_field<'a>(
    records: &[&'a Datum],
    mut names: Vec<&'a str>,
) -> Outcome<(Fields, Vec<ArrayRef>)> {
    for record in records.iter().filter(|record| ***record != Datum::Null) {
        let fields = record.fields().ok_or_else(|| format!("{} is no record", record.shown()))?;
        for (place, (name, _)) in fields.into_iter().enumerate() {
            if names.get(place) != Some(&name) && !names.contains(&name) {
                names.push(name);
            }
        }
    }
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for name in names {
        let cells =
            Vec::from_iter(records.iter().map(|record| record.field(name).unwrap_or(&NULL)));
        let cells = column(&cells).map_err(|cause| format!("field {name:?}: {cause}"))?;
        fields.push(Field::new(name, cells.data_type().clone(), true));
        columns.push(cells);
    }
    Ok((fields.into(), columns))
}

/// An array of what `take` finds in each cell that is not null.
fn all<'a, T, A: FromIterator<Option<T>>>(
    cells: &[&'a Datum],
    take: impl Fn(&'a Datum) -> Option<T>,
) -> Outcome<A> {
    let cell = |cell: &&'a Datum| match cell {
        Datum::Null => Ok(None),
        _ => take(cell)
            .map(Some)
            .ok_or_else(|| format!("{} does not fit a column of the other values", cell.shown())),
    };
    cells.iter().map(cell).collect()
}

macro_rules! only {
    ($cells:expr, $pattern:pat => $value:expr) => {
        all($cells, |cell| if let $pattern = cell { $value } else { None })?
    };
}

fn mantissa(cell: &Datum, scale: u32) -> Option<i128> {
    let (digits, own) = match cell {
        Datum::Int(number) => ((*number).into(), 0),
        Datum::Wide(number) => (**number, 0),
        Datum::Decimal(number) => (number.mantissa(), number.scale()),
        _ => return None,
    };
    let mantissa = digits.checked_mul(10i128.pow(scale.checked_sub(own)?))?;
    (mantissa.unsigned_abs() < 10u128.pow(38)).then_some(mantissa)
}

fn numbers(cells: &[&Datum]) -> Outcome<ArrayRef> {
    if cells.iter().any(|cell| matches!(cell, Datum::Float(_))) {
        return Ok(Arc::new(all::<_, Float64Array>(cells, |cell| match cell {
            Datum::Float(number) => Some(*number),
            Datum::Int(number) if number.unsigned_abs() <= 1 << 53 => Some(*number as f64),
            _ => None,
        })?));
    }
    let scale = |cell: &&Datum| match cell {
        Datum::Decimal(number) => Some(number.scale()),
        Datum::Wide(_) => Some(0),
        _ => None,
    };
    let Some(scale) = cells.iter().filter_map(scale).max() else {
        return Ok(Arc::<Int64Array>::new(only!(cells, Datum::Int(number) => Some(*number))));
    };
    let array: Decimal128Array = all(cells, |cell| mantissa(cell, scale))?;
    Ok(Arc::new(
        array.with_precision_and_scale(38, scale as i8).map_err(|error| error.to_string())?,
    ))
}

fn days(text: &Datum) -> Option<i32> {
    let date: jiff::civil::Date = text.to_string().parse().ok()?;
    Some((date.duration_since(jiff::civil::date(1970, 1, 1)).as_hours() / 24) as i32)
}

fn column(cells: &[&Datum]) -> Outcome<ArrayRef> {
    let nulls = || Some(NullBuffer::from_iter(cells.iter().map(|cell| **cell != Datum::Null)));
    let Some(first) = cells.iter().find(|cell| ***cell != Datum::Null) else {
        return Ok(Arc::new(NullArray::new(cells.len())));
    };
    let width = tuple_width(cells);
    Ok(match first {
        Datum::Bool(_) => {
            Arc::<BooleanArray>::new(only!(cells, Datum::Bool(truth) => Some(*truth)))
        }
        Datum::Text(_) => {
            Arc::<LargeStringArray>::new(only!(cells, Datum::Text(text) => Some(text)))
        }
        Datum::Uuid(_) => {
            Arc::<LargeStringArray>::new(only!(cells, Datum::Uuid(id) => Some(id.to_string())))
        }
        Datum::Bytes(_) => {
            Arc::<LargeBinaryArray>::new(only!(cells, Datum::Bytes(bytes) => Some(bytes)))
        }
        Datum::Time(_) => {
            let times: TimestampMicrosecondArray =
                only!(cells, Datum::Time(time) => Some(time.micros()));
            Arc::new(times.with_timezone("UTC"))
        }
        Datum::Wrapped(class, _) => match &class.name()[1..] {
            "date" => Arc::<Date32Array>::new(only!(cells, Datum::Wrapped(_, text) => days(text))),
            "timedelta" => Arc::<DurationMicrosecondArray>::new(
                only!(cells, Datum::Wrapped(_, seconds) => mantissa(seconds, 6)?.try_into().ok()),
            ),
            _ => column(&Vec::from_iter(cells.iter().map(|cell| match cell {
                Datum::Wrapped(_, plain) => &**plain,
                other => *other,
            })))?,
        },
        Datum::Seq(..) if width.is_none() => {
            let lists: Vec<Option<&[Datum]>> = only!(cells, Datum::Seq(_, items) => Some(&**items));
            let items = column(&Vec::from_iter(lists.iter().flatten().copied().flatten()))?;
            let offsets =
                OffsetBuffer::from_lengths(lists.iter().map(|list| list.map_or(0, <[_]>::len)));
            let field = Arc::new(Field::new_list_field(items.data_type().clone(), true));
            Arc::new(
                LargeListArray::try_new(field, offsets, items, nulls())
                    .map_err(|it| it.to_string())?,
            )
        }
        Datum::Seq(..) | Datum::Map(_) | Datum::Record(..) => {
            let (fields, columns) = width
                .map_or_else(|| by_field(cells, Vec::new()), |width| by_place(cells, width))?;
            let records = StructArray::try_new_with_length(fields, columns, nulls(), cells.len());
            Arc::new(records.map_err(|error| error.to_string())?)
        }
        _ => numbers(cells)?,
    })
}
