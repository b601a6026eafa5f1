//! A chunk as bytes, to be parsed by another process.

use std::ops::Range;
use std::sync::Arc;

use forebay_value::{decode, encode};
use serde::{Deserialize, Serialize};

use super::{Body, Chunk};
use crate::cutting::Layout;
use crate::rules::Rules;
use crate::{Error, ReadOptions};

/// It follows the records, and its length ends the bytes.
#[derive(Serialize, Deserialize)]
struct Trailer<N, L, B> {
    name: N,
    layout: L,
    known_utf8: bool,
    lines: Range<u64>,
    body: B,
}

impl Chunk {
    /// The chunk for an [`Unpacker`], unless it refers to a file and holds no bytes of its own.
    /// If it gives bytes, they are the chunk's own, and it is of no more use.
    pub fn pack(&mut self) -> Option<Vec<u8>> {
        let (name, layout, lines) = (&*self.name, &*self.layout, self.lines.clone());
        let trailer =
            Trailer { name, layout, known_utf8: self.known_utf8, lines, body: &self.body };
        let mut ending = Vec::with_capacity(256);
        encode(&trailer, &mut ending).ok()?;
        ending.extend_from_slice(&self.range.len().to_le_bytes());
        let (mut bytes, range) =
            (std::mem::take(&mut self.buffer), std::mem::take(&mut self.range));
        bytes.truncate(range.end);
        bytes.drain(..range.start);
        bytes.reserve_exact(ending.len());
        bytes.extend_from_slice(&ending);
        Some(bytes)
    }
}

/// Opens packed chunks.
pub struct Unpacker(Arc<Rules>);

impl Unpacker {
    /// The options must be those under which the chunks were cut.
    pub fn new(options: ReadOptions) -> Result<Self, Error> {
        Ok(Self(Arc::new(Rules::new(options)?)))
    }

    /// The chunk that [`Chunk::pack`] gave these bytes for.
    pub fn unpack(&self, buffer: Vec<u8>) -> Result<Chunk, Error> {
        let damaged = || Error::new("a chunk of a file was damaged on its way between processes");
        let (rest, length) = buffer.split_last_chunk().ok_or_else(damaged)?;
        let length = usize::from_le_bytes(*length);
        let trailer = rest.get(length..).and_then(|trailer| decode(trailer).ok());
        let Trailer::<String, Layout, Body> { name, layout, known_utf8, lines, body } =
            trailer.ok_or_else(damaged)?;
        let (name, layout, rules) = (name.into(), Arc::new(layout), self.0.clone());
        Ok(Chunk { name, rules, layout, known_utf8, lines, buffer, range: 0..length, body })
    }

    /// What parsing its chunks has found that the user must be told.
    pub fn take_notices(&self) -> Vec<String> {
        self.0.take_notices()
    }
}
