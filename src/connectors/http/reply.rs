//! What an answer means for the rows that were sent.

use std::time::Duration;

use forebay_value::Time;
use jiff::fmt::rfc2822::DateTimeParser;
use ureq::http::StatusCode;

/// A mistaken `Retry-After` must not stop a job for good.
const LONGEST_WAIT: Duration = Duration::from_secs(3600);

pub(super) enum Reply {
    Taken,
    /// The receiver will never take what was sent, for this reason.
    Refused(String),
    /// It may do so later, and perhaps says from when.
    Passing(String, Option<Time>),
    /// The job's setup is wrong, so no row would fare better.
    Fatal(String),
}

impl Reply {
    /// For a status that is no success.
    pub fn of_status(
        receiver: &str,
        status: StatusCode,
        retry_at: Option<Time>,
        excerpt: impl FnOnce() -> String,
    ) -> Self {
        let answered = format!("{receiver} answered {status}");
        let fatal = |way_out| Self::Fatal(format!("{answered}. {way_out}, and run the job again"));
        match status.as_u16() {
            // The first request with this key is still being handled, or the load is too high.
            409 | 413 if retry_at.is_some() => Self::Passing(answered, retry_at),
            400 | 409 | 413 | 422 => match excerpt() {
                excerpt if excerpt.is_empty() => Self::Refused(answered),
                excerpt => Self::Refused(format!("{answered}: {excerpt}")),
            },
            300..=399 => fatal("Redirects are not followed: give the URL that it leads to"),
            401 | 403 | 407 => fatal("Mend the credentials"),
            408 | 425 | 429 | 500 | 502..=504 | 506.. => Self::Passing(answered, retry_at),
            _ => fatal("Check the URL and the headers"),
        }
    }
}

/// Reads `Retry-After`, which is a number of seconds or a date.
pub(super) fn retry_at(header: &str, now: Time) -> Option<Time> {
    let wait = match header.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => {
            let date = DateTimeParser::new().parse_timestamp(header.trim()).ok()?;
            Time::from_micros(date.as_microsecond()).since(now)
        }
    };
    Some(now + wait.min(LONGEST_WAIT))
}
