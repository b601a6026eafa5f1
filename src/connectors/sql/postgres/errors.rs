//! Tells failures that may pass from those of one row, and from those that stop the job.

use std::error::Error as _;

use crate::{Error, ErrorKind};

pub(super) fn classify(error: postgres::Error) -> Error {
    if let Some(reported) = error.as_db_error() {
        let code = reported.code().code();
        let detail = reported.detail().map(|detail| format!(": {}", detail.trim_end_matches('.')));
        let (message, detail) = (reported.message(), detail.unwrap_or_default());
        return Error::of(kind_of(code), format_args!("{message}{detail} (SQLSTATE {code})"));
    }
    let cause = error.source();
    let is_lost = error.is_closed() || cause.is_some_and(|cause| cause.is::<std::io::Error>());
    // The TLS library does not say whether a handshake was cut short or refused, except in words.
    let is_cut_short =
        cause.and_then(|cause| cause.downcast_ref::<native_tls::Error>()).is_some_and(|tls| {
            let words = tls.to_string().to_lowercase();
            ["certificate", "trust", "alert"].iter().all(|word| !words.contains(word))
        });
    let kind = if is_lost || is_cut_short { ErrorKind::Passing } else { ErrorKind::Output };
    Error::of(kind, Error::from(error))
}

/// By the table "PostgreSQL Error Codes" of the manual.
fn kind_of(sqlstate: &str) -> ErrorKind {
    match (sqlstate.get(..2).unwrap_or_default(), sqlstate) {
        // The database was dropped.
        (_, "57P04") => ErrorKind::Output,
        // Bad data, constraints, a view's check, a key twice in one statement, a trigger's
        // exception or assertion, and a value too large for its index.
        ("22" | "23" | "27" | "44", _) | (_, "21000" | "40002" | "P0001" | "P0004" | "54000") => {
            ErrorKind::Refused
        }
        // Connections, deadlocks, lack of resources, shutdowns and cancellations, the server's I/O.
        ("08" | "40" | "53" | "57" | "58", _) => ErrorKind::Passing,
        // A standby that may be promoted, timeouts of a transaction, and locks.
        (_, "25006" | "25P03" | "25P04" | "55006" | "55P03") => ErrorKind::Passing,
        _ => ErrorKind::Output,
    }
}
