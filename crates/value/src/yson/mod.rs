//! YSON, the format of YTsaurus, for serde types.
//!
//! `yson-rs` reads and writes the tokens. Its own serde layer is not used: in 0.2.1 it cannot read
//! a newtype struct, writes map keys that are not strings, and does not bound recursion in enums.

mod reader;
mod writer;

use serde::Serialize;
use serde::de::DeserializeOwned;
use yson_rs::YsonFormat;

use crate::{Codec, Error, Native, Shape};

/// Stores a serde type as binary YSON, and reads binary or text.
///
/// Times, decimals and UUIDs are strings. Attributes are skipped when read. What YSON cannot hold
/// is refused: integers beyond 64 bits, `Some(None)`, and lists or structs as map keys.
#[derive(Clone, Copy, Debug, Default)]
pub struct Yson;

/// Appends a value as binary or text YSON. One that fails leaves `out` as it was.
pub fn write_yson<T: Serialize + ?Sized>(
    value: &T,
    binary: bool,
    out: &mut Vec<u8>,
) -> Result<(), Error> {
    let (start, format) = (out.len(), if binary { YsonFormat::Binary } else { YsonFormat::Text });
    writer::write(value, format, out).inspect_err(|_| out.truncate(start))
}

impl<T: Serialize + DeserializeOwned> Codec<T> for Yson {
    const NAME: &'static str = "yson";

    fn encode(value: &T, out: &mut Vec<u8>) -> Result<(), Error> {
        write_yson(value, true, out)
    }

    fn decode(bytes: &[u8]) -> Result<T, Error> {
        reader::read(bytes)
    }

    fn heap_size(value: &T) -> usize {
        Native::heap_size(value)
    }

    fn shape() -> Shape {
        Shape::of::<T>()
    }
}
