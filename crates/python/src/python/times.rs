//! Times as aware datetimes in UTC.

use forebay::Time;
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::{
    PyDateAccess, PyDateTime, PyDelta, PyDeltaAccess, PyTimeAccess, PyTzInfo, PyTzInfoAccess,
};

const DAY: i64 = 86_400_000_000;
/// The first and last microsecond of the years 1 to 9999.
const FIRST: i64 = -719_162 * DAY;
const LAST: i64 = 2_932_897 * DAY - 1;

/// The ends of time, as a watermark has them at the start, are `datetime.min` and `datetime.max`.
#[inline]
pub fn time_to_python(py: Python<'_>, time: Time) -> PyResult<Bound<'_, PyAny>> {
    let micros = match time {
        Time::MIN => FIRST,
        Time::MAX => LAST,
        _ if (FIRST..=LAST).contains(&time.micros()) => time.micros(),
        _ => {
            return Err(PyValueError::new_err(format!(
                "{time} is beyond Python's years 1 to 9999"
            )));
        }
    };
    // The quick way ends a day short of the year 10000.
    let date = match jiff::Timestamp::from_microsecond(micros) {
        Ok(instant) => jiff::tz::Offset::UTC.to_datetime(instant),
        Err(_) => EPOCH.saturating_add(jiff::SignedDuration::from_micros(micros)),
    };
    let [month, day, hour, minute, second] =
        [date.month(), date.day(), date.hour(), date.minute(), date.second()]
            .map(|part| part as u8);
    let (year, micro, zone) =
        (date.year().into(), micros.rem_euclid(1_000_000) as u32, PyTzInfo::utc(py)?);
    Ok(PyDateTime::new(py, year, month, day, hour, minute, second, micro, Some(&zone))?.into_any())
}

const EPOCH: jiff::civil::DateTime = jiff::civil::datetime(1970, 1, 1, 0, 0, 0, 0);

#[inline]
pub fn time_from_python(time: &Bound<'_, PyDateTime>) -> PyResult<Time> {
    let offset = match time.get_tzinfo() {
        Some(zone) if zone.is(&*PyTzInfo::utc(time.py())?) => 0,
        _ => offset_of(time)?,
    };
    let date =
        jiff::civil::date(time.get_year() as i16, time.get_month() as i8, time.get_day() as i8);
    let days = date.duration_since(EPOCH.date()).as_secs();
    let seconds = (i64::from(time.get_hour()) * 60 + i64::from(time.get_minute())) * 60
        + i64::from(time.get_second());
    Ok(Time::from_micros((days + seconds) * 1_000_000 + i64::from(time.get_microsecond()) - offset))
}

fn offset_of(time: &Bound<'_, PyDateTime>) -> PyResult<i64> {
    let Ok(offset) = time.call_method0("utcoffset")?.cast_into::<PyDelta>() else {
        return Err(PyValueError::new_err(format!(
            "{time} has no time zone, so it is no instant. Give it one, as with tzinfo=datetime.UTC"
        )));
    };
    let seconds = i64::from(offset.get_days()) * 86_400 + i64::from(offset.get_seconds());
    Ok(seconds * 1_000_000 + i64::from(offset.get_microseconds()))
}
