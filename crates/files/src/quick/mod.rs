//! JSON in its usual forms, read and written faster than serde_json does it.
//!
//! Nothing here decides a doubtful case or words an error. Floats and escapes are handed to
//! serde_json, and a record with anything else unusual is a [`Miss`], which serde_json then takes
//! from its start. So the results are serde_json's.

mod compound;
mod reader;
mod scanner;
mod text;
mod writer;

use std::cell::Cell;
use std::fmt;

use serde::Serialize;
use serde::de::DeserializeOwned;

use scanner::Scanner;

thread_local! {
    /// A type may swallow an error and go on, from where the failed read happened to stop.
    static HAS_MISSED: Cell<bool> = const { Cell::new(false) };
}

/// Hands `take` the value at `start`, which must fill its line. Gives where the next line starts.
#[inline(always)]
pub(crate) fn read_line<T: DeserializeOwned>(
    text: &str,
    start: usize,
    max_depth: usize,
    take: impl FnOnce(T),
) -> Option<usize> {
    HAS_MISSED.set(false);
    let mut scanner = Scanner::new(text, start, max_depth);
    let record = T::deserialize(&mut scanner);
    let next = scanner.end_line().filter(|_| !HAS_MISSED.get())?;
    match record {
        Ok(record) => take(record),
        Err(_) => return None,
    }
    Some(next)
}

/// Appends a value, or gives false and leaves `out` as it was.
#[inline]
pub(crate) fn write<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> bool {
    let start = out.len();
    value.serialize(writer::Writer(out)).inspect_err(|_| out.truncate(start)).is_ok()
}

#[derive(Debug)]
struct Miss(());

#[cold]
fn miss() -> Miss {
    HAS_MISSED.set(true);
    Miss(())
}

impl fmt::Display for Miss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the value is not in a usual form")
    }
}

impl std::error::Error for Miss {}

impl serde::de::Error for Miss {
    fn custom<T: fmt::Display>(_: T) -> Self {
        miss()
    }
}

impl serde::ser::Error for Miss {
    fn custom<T: fmt::Display>(_: T) -> Self {
        miss()
    }
}
