//! What has been read of a file, in a few numbers that can be stored and continued.

use std::io;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::{Content, Supply};

/// The length of the head and of the tail.
pub(crate) const EDGE: usize = 1024;
const BLOCK: u64 = 256 << 10;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Fingerprint {
    pub length: u64,
    /// CRC-32 of the first bytes, to look a file up by.
    pub head: u32,
    /// CRC-32 of all of it. Unlike a stronger hash, it can be continued from its value.
    whole: u32,
    /// XXH3 of the last bytes, in halves that any JSON reader keeps exact.
    tail: [u32; 2],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Thoroughness {
    /// The head and the tail.
    Edges,
    Whole,
}

impl Fingerprint {
    /// Adds `bytes`. `behind` holds the tail, before the call and after it.
    pub fn extend(&mut self, bytes: &[u8], behind: &mut Vec<u8>) {
        if bytes.is_empty() {
            return;
        }
        let room = EDGE - self.edge();
        self.head = continue_crc(self.head, &bytes[..room.min(bytes.len())]);
        self.whole = continue_crc(self.whole, bytes);
        self.length += bytes.len() as u64;
        behind.extend_from_slice(&bytes[bytes.len().saturating_sub(EDGE)..]);
        behind.drain(..behind.len().saturating_sub(EDGE));
        self.tail = hash_tail(behind);
    }

    /// How long the head and the tail are.
    pub fn edge(&self) -> usize {
        self.length.min(EDGE as u64) as usize
    }

    pub fn tail_offset(&self) -> u64 {
        self.length - self.edge() as u64
    }

    pub fn ends_with(&self, tail: &[u8]) -> bool {
        self.length == 0 || hash_tail(tail) == self.tail
    }

    /// The fingerprint of up to `most` bytes of fresh content, its tail, and how reading ended.
    pub fn take(content: &mut Content, most: u64) -> io::Result<(Self, Vec<u8>, Supply)> {
        let (mut print, mut tail, mut block) = (Self::default(), Vec::new(), Vec::new());
        let mut supply = Supply::More;
        while print.length < most && supply == Supply::More {
            block.clear();
            supply = content.fill(&mut block, (most - print.length).min(BLOCK) as usize)?;
            print.extend(&block, &mut tail);
        }
        Ok((print, tail, supply))
    }

    /// Whether fresh content starts with these bytes, and how reading ended.
    pub fn begins(
        &self,
        content: &mut Content,
        thoroughness: Thoroughness,
    ) -> io::Result<(bool, Supply)> {
        if thoroughness == Thoroughness::Whole || !content.can_seek() {
            let (found, _, supply) = Self::take(content, self.length)?;
            return Ok((found == *self, supply));
        }
        let (mut head, mut tail) = (Vec::new(), Vec::new());
        content.fill(&mut head, self.edge())?;
        content.skip(self.tail_offset())?;
        let supply = content.fill(&mut tail, self.edge())?;
        Ok((crc32fast::hash(&head) == self.head && self.ends_with(&tail), supply))
    }
}

fn continue_crc(crc: u32, bytes: &[u8]) -> u32 {
    let mut hasher = crc32fast::Hasher::new_with_initial(crc);
    hasher.update(bytes);
    hasher.finalize()
}

fn hash_tail(tail: &[u8]) -> [u32; 2] {
    let hash = xxh3_64(tail);
    [(hash >> 32) as u32, hash as u32]
}
