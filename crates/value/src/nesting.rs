//! The bound on nesting that keeps encoders and decoders off the end of the stack.
//!
//! Options and newtypes count as levels, since a type can recurse through them and read no bytes.

use crate::Error;

const LIMIT: u32 = 256;

/// How many more levels may be entered.
pub(crate) struct Nesting(u32);

impl Nesting {
    pub(crate) const ENCODING: Self = Self(LIMIT);
    /// Has room to spare for a type that gained options or newtypes after its value was stored.
    pub(crate) const DECODING: Self = Self(LIMIT + LIMIT / 2);

    #[inline]
    pub(crate) fn enter(&mut self) -> Result<(), Error> {
        self.0 = self.0.checked_sub(1).ok_or_else(too_deep)?;
        Ok(())
    }

    #[inline]
    pub(crate) fn leave(&mut self) {
        self.0 += 1;
    }
}

#[cold]
fn too_deep() -> Error {
    Error::new(format_args!(
        "the value is nested more than {LIMIT} levels deep. Keep a long chain in a list instead"
    ))
}
