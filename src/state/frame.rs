//! Length-prefixed pieces, from which stored rows are built.
//!
//! Whatever holds users' values is stored as one framed header and then the framed values, so
//! a migration can convert the values without knowing the container.

use std::marker::PhantomData;

use forebay_value::{Codec, Time, put_varint};

use crate::{Error, Result};

/// Appends what `write` appends, after its length.
#[inline]
pub(crate) fn put_frame(
    out: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let start = out.len();
    out.push(0);
    write(out)?;
    let length = out.len() - start - 1;
    if length < 0x80 {
        out[start] = length as u8;
    } else {
        let mut prefix = Vec::new();
        put_varint(&mut prefix, length as u64);
        out.splice(start..=start, prefix);
    }
    Ok(())
}

#[inline]
pub(crate) fn put_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    put_varint(out, bytes.len() as u64);
    out.extend_from_slice(bytes);
}

#[inline]
pub(crate) fn take_frame<'a>(input: &mut &'a [u8]) -> Result<&'a [u8]> {
    let length = usize::try_from(take_number(input)?).map_err(|_| cut_short())?;
    input.split_off(..length).ok_or_else(cut_short)
}

#[inline]
pub(crate) fn take_number(input: &mut &[u8]) -> Result<u64> {
    forebay_value::take_varint(input).map_err(Error::state)
}

/// A key's row is a cell for each of its states: the state's number, and a frame.
#[inline]
pub(crate) fn put_cell(
    row: &mut Vec<u8>,
    state: u32,
    write: impl FnOnce(&mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    put_varint(row, state.into());
    put_frame(row, write)
}

#[inline]
pub(crate) fn take_cell<'a>(row: &mut &'a [u8]) -> Result<(u32, &'a [u8])> {
    let state = u32::try_from(take_number(row)?).map_err(Error::state)?;
    Ok((state, take_frame(row)?))
}

pub(crate) fn cells_of(mut row: &[u8]) -> Result<Vec<(u32, &[u8])>> {
    std::iter::from_fn(|| (!row.is_empty()).then(|| take_cell(&mut row))).collect()
}

pub(crate) fn row_of(cells: impl IntoIterator<Item = (u32, Vec<u8>)>) -> Result<Vec<u8>> {
    let mut row = Vec::new();
    for (state, cell) in cells {
        put_cell(&mut row, state, |out| {
            out.extend_from_slice(&cell);
            Ok(())
        })?;
    }
    Ok(row)
}

/// Writes a time so that the bytes sort as the times do.
pub(crate) fn put_time(out: &mut Vec<u8>, time: Time) {
    out.extend_from_slice(&(time.micros() ^ i64::MIN).to_be_bytes());
}

pub(crate) fn take_time(input: &mut &[u8]) -> Result<Time> {
    Ok(Time::from_micros(take_word(input)? as i64 ^ i64::MIN))
}

pub(crate) fn take_word(input: &mut &[u8]) -> Result<u64> {
    let (word, rest) = input.split_first_chunk().ok_or_else(cut_short)?;
    *input = rest;
    Ok(u64::from_be_bytes(*word))
}

fn cut_short() -> Error {
    Error::state("a stored row is cut short")
}

/// Something that a cache holds as a typed value and stores as bytes.
pub(crate) trait Stored: Clone + 'static {
    fn encode(&self, out: &mut Vec<u8>) -> Result<()>;
    fn decode(bytes: &[u8]) -> Result<Self>;
    fn heap_size(&self) -> usize;

    /// Asks for the start of its heap to be brought into the processor's cache.
    #[inline]
    fn prefetch_heap(&self) {}
}

/// One entry of a map or queue: the engine's part goes in the header, the user's after it.
pub(crate) trait Element: Clone + 'static {
    fn encode_header(&self, _out: &mut Vec<u8>) {}
    fn encode_value(&self, out: &mut Vec<u8>) -> Result<()>;
    fn decode(header: &mut &[u8], values: &mut &[u8]) -> Result<Self>;
    fn heap_size(&self) -> usize;
}

/// A user's value, with the codec that stores it.
pub(crate) struct Coded<T, C>(pub T, PhantomData<C>);

impl<T, C> Coded<T, C> {
    #[inline]
    pub fn new(value: T) -> Self {
        Self(value, PhantomData)
    }
}

impl<T: Clone, C> Clone for Coded<T, C> {
    fn clone(&self) -> Self {
        Self::new(self.0.clone())
    }
}

impl<T: Clone + 'static, C: Codec<T>> Stored for Coded<T, C> {
    #[inline]
    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        C::encode(&self.0, out).map_err(Error::state)
    }

    fn decode(bytes: &[u8]) -> Result<Self> {
        C::decode(bytes).map(Self::new).map_err(Error::state)
    }

    fn heap_size(&self) -> usize {
        if std::mem::needs_drop::<T>() { C::heap_size(&self.0) } else { 0 }
    }
}

impl<T: Clone + 'static, C: Codec<T>> Element for Coded<T, C> {
    fn encode_value(&self, out: &mut Vec<u8>) -> Result<()> {
        put_frame(out, |out| Stored::encode(self, out))
    }

    fn decode(_header: &mut &[u8], values: &mut &[u8]) -> Result<Self> {
        Stored::decode(take_frame(values)?)
    }

    fn heap_size(&self) -> usize {
        Stored::heap_size(self)
    }
}
