//! A table's index of blocks, in about half the memory that SlateDB's form takes.

use slatedb::SstIndex;
use std::ops::Range;

pub(super) struct Index {
    /// With one more that marks the end.
    blocks: Box<[Block]>,
    /// For each block, a key that is at most its first and at least the last of the block before.
    bounds: Box<[u8]>,
}

struct Block {
    offset: u32,
    /// Where its bound starts. The next block's says where it ends.
    bound: u32,
}

impl Index {
    /// About what an index takes, given the lengths of its stored form and of the table's blocks.
    pub fn memory(stored: u64, blocks: u64) -> usize {
        // The stored form spends about 24 bytes more on a block, which is usually 4 KiB.
        stored.saturating_sub(blocks / 4096 * 24).max(stored / 3) as usize
    }

    /// `end` is where the last block ends. Gives `None` for a table of 4 GiB or more.
    pub fn new(stored: &SstIndex, end: u64) -> Option<Self> {
        let (mut blocks, mut bounds) = (Vec::with_capacity(stored.len() + 1), Vec::new());
        for (offset, bound) in stored.iter() {
            blocks.push(Block {
                offset: offset.try_into().ok()?,
                bound: bounds.len().try_into().ok()?,
            });
            bounds.extend_from_slice(bound);
        }
        blocks.push(Block { offset: end.try_into().ok()?, bound: bounds.len().try_into().ok()? });
        Some(Self { blocks: blocks.into(), bounds: bounds.into() })
    }

    pub fn len(&self) -> usize {
        self.blocks.len() - 1
    }

    /// The numbers of the blocks that may hold the newest row of `key`.
    pub fn blocks_for(&self, key: &[u8]) -> Range<usize> {
        let bound = |nth: usize| {
            &self.bounds[self.blocks[nth].bound as usize..self.blocks[nth + 1].bound as usize]
        };
        let (mut next, mut end) = (0, self.len());
        while next < end {
            let middle = next.midpoint(end);
            (next, end) = if bound(middle) < key { (middle + 1, end) } else { (next, middle) };
        }
        let starts_next = next < self.len() && bound(next) == key;
        next.saturating_sub(1)..next + usize::from(starts_next)
    }

    /// Where a block lies in the table.
    pub fn place(&self, block: usize) -> Range<u64> {
        self.blocks[block].offset.into()..self.blocks[block + 1].offset.into()
    }
}
