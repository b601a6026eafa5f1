//! The native encoding: every value starts with a tag, and records carry their field names.
//!
//! It tells serde that it is human-readable. Serde's buffer for flattened and tagged types always
//! says so, and a type with two forms, such as an IP address, could not otherwise be read back.

mod decoder;
mod encoder;
mod literal;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Error;
pub(crate) use literal::put_literal;

mod tag {
    /// The integers up to this one are their own tags.
    pub(super) const LAST_SMALL_INT: u8 = 0x7f;
    /// Plus the length in bytes.
    pub(super) const SHORT_TEXT: u8 = 0x80;
    pub(super) const LAST_SHORT_TEXT: u8 = 0xbf;
    pub(super) const NULL: u8 = 0xc0;
    /// Marks `Some` only where its content would otherwise read as `None`.
    pub(super) const SOME: u8 = 0xc1;
    pub(super) const FALSE: u8 = 0xc2;
    pub(super) const TRUE: u8 = 0xc3;
    pub(super) const POSITIVE: u8 = 0xc4;
    pub(super) const NEGATIVE: u8 = 0xc5;
    pub(super) const U128: u8 = 0xc6;
    pub(super) const I128: u8 = 0xc7;
    pub(super) const F32: u8 = 0xc8;
    pub(super) const F64: u8 = 0xc9;
    pub(super) const TEXT: u8 = 0xca;
    pub(super) const BYTES: u8 = 0xcb;
    pub(super) const TIME: u8 = 0xcc;
    pub(super) const DECIMAL: u8 = 0xcd;
    pub(super) const UUID: u8 = 0xce;
    pub(super) const LIST: u8 = 0xcf;
    pub(super) const MAP: u8 = 0xd0;
    pub(super) const END: u8 = 0xd1;
    /// Text, and then the value that it labels.
    pub(super) const LABEL: u8 = 0xd2;
}

/// Appends `value` in the native encoding. On an error, `out` is left as it was.
#[inline]
pub fn encode<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Result<(), Error> {
    let start = out.len();
    let result = value.serialize(&mut encoder::Encoder::new(out));
    result.inspect_err(|_| out.truncate(start))
}

/// Reads the one native value that `bytes` holds.
#[inline]
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let mut decoder = decoder::Decoder::new(bytes);
    let value = T::deserialize(&mut decoder)?;
    decoder.finish()?;
    Ok(value)
}
