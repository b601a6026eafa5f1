//! The canonical key encoding: equal keys have equal bytes, and the bytes sort as the keys do.

mod decoder;
mod encoder;
mod literal;
mod number;
mod text;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Value};
pub(crate) use literal::put_literal;

mod tag {
    /// Lowest, so that a list or text sorts before its extensions.
    pub(super) const END: u8 = 0x00;
    pub(super) const NULL: u8 = 0x01;
    /// Marks `Some` only where its content would otherwise read as `None`.
    pub(super) const SOME: u8 = 0x02;
    pub(super) const FALSE: u8 = 0x03;
    pub(super) const TRUE: u8 = 0x04;
    pub(super) const TEXT: u8 = 0x05;
    pub(super) const BYTES: u8 = 0x06;
    pub(super) const TIME: u8 = 0x07;
    pub(super) const DECIMAL: u8 = 0x08;
    pub(super) const UUID: u8 = 0x09;
    pub(super) const LIST: u8 = 0x0a;
    pub(super) const VARIANT: u8 = 0x0b;
    pub(super) const FIRST_INT: u8 = 0x10;
    pub(super) const ZERO: u8 = 0x20;
    pub(super) const LAST_SMALL_INT: u8 = 0xdf;
    pub(super) const FIRST_WIDE_INT: u8 = 0xe0;
    pub(super) const LAST_INT: u8 = 0xef;
}

/// Appends `key` in the canonical encoding. On an error, `out` is left as it was.
///
/// No key's bytes start with another's. Floats and maps are refused.
#[inline]
pub fn encode_key<T: Serialize + ?Sized>(key: &T, out: &mut Vec<u8>) -> Result<(), Error> {
    let start = out.len();
    let result = key.serialize(&mut encoder::Encoder::new(out));
    result.inspect_err(|_| out.truncate(start))
}

/// Reads the one key that `bytes` holds.
#[inline]
pub fn decode_key<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Error> {
    let mut decoder = decoder::Decoder::new(bytes);
    let key = T::deserialize(&mut decoder)?;
    decoder.finish()?;
    Ok(key)
}

/// An encoded key as JSON, for messages. Bytes that are not a key come out as hex.
pub fn key_to_text(bytes: &[u8]) -> String {
    match decode_key::<Value>(bytes) {
        Ok(key) => key.to_string(),
        Err(_) => bytes.iter().fold("0x".to_owned(), |hex, byte| hex + &format!("{byte:02x}")),
    }
}

/// The stable hash of an encoded key: XXH3-64 with seed 0.
#[inline]
pub fn hash_key(bytes: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(bytes)
}
