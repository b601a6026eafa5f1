//! Times on the wire: seconds for Flow's SDKs, and signed microseconds for a Go job.

use forebay::{Error, Result, Time};

use crate::rows::{Cell, Message};
use crate::spec::{Source, TimeFormat};

const SECOND: i64 = 1_000_000;

pub fn to_wire(time: Time, is_extended: bool) -> u64 {
    if is_extended { time.micros() as u64 } else { (time.micros() / SECOND).max(0) as u64 }
}

pub fn from_wire(number: u64, is_extended: bool) -> Result<Time> {
    if is_extended { Ok(Time::from_micros(number as i64)) } else { counted(number.into(), SECOND) }
}

/// An event time that a companion may have left unset.
pub fn stated(number: Option<u64>, is_extended: bool) -> Result<Option<Time>> {
    let set = number.filter(|number| is_extended || *number != 0);
    set.map(|number| from_wire(number, is_extended)).transpose()
}

fn counted(count: i128, unit: i64) -> Result<Time> {
    let micros = i64::try_from(count * i128::from(unit));
    micros.map(Time::from_micros).map_err(|_| {
        let unit = if unit == SECOND { "seconds" } else { "milliseconds" };
        Error::new(format_args!("{count} is too large for a time in {unit}"))
    })
}

/// The time in a message's time column, if its source has one.
pub fn assigned(source: &Source, message: &Message) -> Result<Option<Time>> {
    let Some((name, format)) = &source.time_column else { return Ok(None) };
    let schema = &message.stream.schema;
    let cells = schema.cells(&message.row)?;
    let time = match (schema.position(name).map(|place| cells[place]), *format) {
        (Some(Cell::Int(count)), TimeFormat::Count(unit)) => counted(count.into(), unit),
        (Some(Cell::Uint(count)), TimeFormat::Count(unit)) => counted(count.into(), unit),
        (Some(Cell::String(text)), _) => iso8601(&String::from_utf8_lossy(text)),
        _ => Err(Error::new("it is the event time, and null")),
    };
    time.map(Some).map_err(|cause| Error::new(format_args!("column {name:?}: {cause}")))
}

fn iso8601(text: &str) -> Result<Time> {
    // The parser would take a bare number for milliseconds.
    match text.trim().parse::<f64>() {
        Ok(_) => Err(Error::new(format_args!("{text:?} is not an ISO 8601 time"))),
        Err(_) => Ok(text.parse()?),
    }
}
