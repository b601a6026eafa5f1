//! A split-block Bloom filter for each table. A key is hashed once for all tables, and testing it
//! touches one cache line with no branch.

use bytes::{Buf, BufMut};
use slatedb::{Filter, FilterBuilder, FilterPolicy, FilterQuery, FilterTarget, RowEntry};
use std::sync::Arc;

/// Stored in tables. A change to the hash or the layout needs a new name.
const NAME: &str = "forebay-bloom-1";
const BITS_PER_KEY: usize = 20;
const LINE_BYTES: usize = size_of::<Line>();
/// A filter is a multiple of this, so that it folds evenly to every [`Detail`].
const GRAIN: usize = 12 * LINE_BYTES;

pub(super) fn hash(key: &[u8]) -> u64 {
    xxhash_rust::xxh3::xxh3_64(key)
}

/// 256 bits, of which a key sets one in each word. Four suit a folded filter better than eight.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
pub(super) struct Line([u64; 4]);

impl Line {
    pub fn of(hash: u64) -> Self {
        Self(std::array::from_fn(|word| 1 << ((hash >> (6 * word)) & 63)))
    }
}

/// How many stored lines are folded into one in memory, to save room.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Detail {
    Whole = 1,
    Half = 2,
    Third = 3,
    Quarter = 4,
}

#[derive(Clone)]
pub(super) struct Bloom(Box<[Line]>);

impl Bloom {
    fn decode(bytes: &[u8], detail: Detail) -> Self {
        let fold = |lines: &[u8]| {
            let mut folded = Line::default();
            for (nth, word) in lines.as_chunks().0.iter().enumerate() {
                folded.0[nth % 4] |= u64::from_le_bytes(*word);
            }
            folded
        };
        Self(bytes.chunks_exact(LINE_BYTES * detail as usize).map(fold).collect())
    }

    /// Reads the filter section of a table: a count, then each filter's name and bytes.
    pub fn from_section(mut section: &[u8], detail: Detail) -> Option<Self> {
        section.try_get_u16().ok()?;
        let name_length = section.try_get_u16().ok()?;
        let (name, mut rest) = section.split_at_checked(name_length.into())?;
        let length = rest.try_get_u64().ok()? as usize;
        let known = name == NAME.as_bytes() && length > 0 && length.is_multiple_of(GRAIN);
        rest.get(..length).filter(|_| known).map(|bytes| Self::decode(bytes, detail))
    }

    fn place(&self, hash: u64) -> usize {
        ((u128::from(hash) * self.0.len() as u128) >> 64) as usize
    }

    pub fn may_hold(&self, hash: u64, bits: &Line) -> bool {
        let line = &self.0[self.place(hash)];
        (0..4).fold(0, |missing, word| missing | (bits.0[word] & !line.0[word])) == 0
    }
}

impl Filter for Bloom {
    fn might_match(&self, query: &FilterQuery) -> bool {
        let FilterTarget::Point(key) = &query.target else {
            return true;
        };
        self.may_hold(hash(key), &Line::of(hash(key)))
    }

    fn encode(&self, writer: &mut dyn BufMut) {
        self.0.iter().flat_map(|line| line.0).for_each(|word| writer.put_u64_le(word));
    }

    fn size(&self) -> usize {
        self.0.len() * LINE_BYTES
    }

    fn clamp_allocated_size(&self) -> Arc<dyn Filter> {
        Arc::new(self.clone())
    }
}

/// Has SlateDB write a [`Bloom`] into each table.
pub(crate) struct BlockedBloom;

impl FilterPolicy for BlockedBloom {
    fn name(&self) -> &str {
        NAME
    }

    fn builder(&self) -> Box<dyn FilterBuilder> {
        Box::new(Hashes(Vec::new()))
    }

    fn decode(&self, bytes: &[u8]) -> Arc<dyn Filter> {
        Arc::new(Bloom::decode(bytes, Detail::Whole))
    }

    fn estimate_size(&self, keys: usize) -> usize {
        (keys * BITS_PER_KEY / 8).max(1).next_multiple_of(GRAIN)
    }

    fn supports_prefix_queries(&self) -> bool {
        false
    }
}

struct Hashes(Vec<u64>);

impl FilterBuilder for Hashes {
    fn add_entry(&mut self, row: &RowEntry) {
        self.0.push(hash(&row.key));
    }

    fn build(&mut self) -> Arc<dyn Filter> {
        let lines = BlockedBloom.estimate_size(self.0.len()) / LINE_BYTES;
        let mut bloom = Bloom(vec![Line::default(); lines].into());
        for hash in std::mem::take(&mut self.0) {
            let line = &mut bloom.0[bloom.place(hash)];
            line.0.iter_mut().zip(Line::of(hash).0).for_each(|(word, bits)| *word |= bits);
        }
        Arc::new(bloom)
    }
}
