//! A codec decides how one kind of state becomes bytes.

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::{Error, Shape};

/// A way to store values of type `T`.
pub trait Codec<T>: 'static {
    /// Recorded with the state, so that another codec is never used to read it.
    const NAME: &'static str;

    /// Appends `value` to `out`.
    fn encode(value: &T, out: &mut Vec<u8>) -> Result<(), Error>;

    /// Reads the value that `bytes` holds.
    fn decode(bytes: &[u8]) -> Result<T, Error>;

    /// About how many heap bytes `value` owns. The memory budget relies on it, so err high.
    fn heap_size(value: &T) -> usize;

    /// The structure of `T`, by which a change of type is checked before any value is read.
    fn shape() -> Shape {
        Shape::unknown()
    }
}

/// The default codec, for any serde type. See [`encode`](crate::encode).
#[derive(Clone, Copy, Debug, Default)]
pub struct Native;

impl<T: Serialize + DeserializeOwned> Codec<T> for Native {
    const NAME: &'static str = "native";

    #[inline]
    fn encode(value: &T, out: &mut Vec<u8>) -> Result<(), Error> {
        crate::encode(value, out)
    }

    #[inline]
    fn decode(bytes: &[u8]) -> Result<T, Error> {
        crate::decode(bytes)
    }

    #[inline]
    fn heap_size(value: &T) -> usize {
        if std::mem::needs_drop::<T>() { crate::heap_size(value) } else { 0 }
    }

    fn shape() -> Shape {
        Shape::of::<T>()
    }
}

/// Stores bytes as they are.
#[derive(Clone, Copy, Debug, Default)]
pub struct Raw;

impl Codec<Vec<u8>> for Raw {
    const NAME: &'static str = "raw";

    fn encode(value: &Vec<u8>, out: &mut Vec<u8>) -> Result<(), Error> {
        out.extend_from_slice(value);
        Ok(())
    }

    fn decode(bytes: &[u8]) -> Result<Vec<u8>, Error> {
        Ok(bytes.to_vec())
    }

    fn heap_size(value: &Vec<u8>) -> usize {
        crate::heap::allocation(value.capacity())
    }
}

/// Stores a prost message. Protobuf's own rules decide how its type may change.
#[cfg(feature = "protobuf")]
#[derive(Clone, Copy, Debug, Default)]
pub struct Protobuf;

#[cfg(feature = "protobuf")]
impl<T: prost::Message + Default> Codec<T> for Protobuf {
    const NAME: &'static str = "protobuf";

    fn encode(value: &T, out: &mut Vec<u8>) -> Result<(), Error> {
        value.encode(out).map_err(Error::new)
    }

    fn decode(bytes: &[u8]) -> Result<T, Error> {
        T::decode(bytes).map_err(Error::new)
    }

    /// A message shows only its encoded length, and one byte of that may be eight in memory.
    fn heap_size(value: &T) -> usize {
        if std::mem::needs_drop::<T>() {
            crate::heap::allocation(8 * value.encoded_len())
        } else {
            0
        }
    }
}
