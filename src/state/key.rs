//! Keys as canonical bytes, and the groups by which workers share them out.

use std::cmp::Ordering;
use std::ops::{Deref, Range};

use forebay_value::{hash_key, put_varint};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// How many key groups there are, and so the most workers that can hold state.
pub(crate) const GROUPS: u16 = 128;

const SHORT: usize = 22;

/// Bytes that stay inline when short, so that a lookup follows no pointer.
#[derive(Clone, PartialEq, Eq)]
pub(crate) enum KeyBytes {
    Short { len: u8, bytes: [u8; SHORT] },
    Long(Box<[u8]>),
}

impl KeyBytes {
    #[inline]
    pub fn new(source: &[u8]) -> Self {
        if source.len() > SHORT {
            return Self::Long(source.into());
        }
        let mut bytes = [0; SHORT];
        match source.split_first_chunk::<16>() {
            Some(_) => bytes[..source.len()].copy_from_slice(source),
            None => bytes[..16].copy_from_slice(&padded(source).to_le_bytes()),
        }
        Self::Short { len: source.len() as u8, bytes }
    }

    /// The first 16 bytes, padded with zeros. Unequal prefixes sort as their keys do.
    #[inline]
    pub fn prefix(&self) -> u128 {
        let bytes: &[u8] = match self {
            Self::Short { bytes, .. } => bytes,
            Self::Long(bytes) => bytes,
        };
        bytes.first_chunk().map_or(0, |first| u128::from_be_bytes(*first))
    }

    /// Compares as the bytes do, mostly without a call to do so.
    #[inline(always)]
    pub fn compare(&self, other: &Self) -> Ordering {
        self.prefix().cmp(&other.prefix()).then_with(|| match (self.len(), other.len()) {
            (left @ ..=16, right @ ..=16) => left.cmp(&right),
            _ => self.compare_whole(other),
        })
    }

    #[inline(never)]
    fn compare_whole(&self, other: &Self) -> Ordering {
        (**self).cmp(other)
    }

    pub fn heap_size(&self) -> usize {
        match self {
            Self::Short { .. } => 0,
            Self::Long(bytes) => bytes.len() + 16,
        }
    }
}

/// Under 16 bytes, from loads that overlap. A copy of a varying length is a call, and a stall.
#[inline(always)]
fn padded(bytes: &[u8]) -> u128 {
    let shift = |width: usize| 8 * (bytes.len() - width);
    if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        u128::from(u64::from_le_bytes(*first)) | u128::from(u64::from_le_bytes(*last)) << shift(8)
    } else if let (Some(first), Some(last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let [first, last] = [first, last].map(|word| u64::from(u32::from_le_bytes(*word)));
        (first | last << shift(4)).into()
    } else {
        bytes.iter().rfold(0u32, |word, byte| word << 8 | u32::from(*byte)).into()
    }
}

impl Deref for KeyBytes {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Short { len, bytes } => &bytes[..usize::from(*len)],
            Self::Long(bytes) => bytes,
        }
    }
}

impl Serialize for KeyBytes {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.deref().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for KeyBytes {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::new(&Vec::deserialize(deserializer)?))
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Key {
    pub bytes: KeyBytes,
    /// The hash's low half, which places the key in a cache.
    pub tag: u32,
    pub group: u16,
}

impl Key {
    /// A key in the group that the top bits of its hash name.
    #[inline]
    pub fn new(bytes: &[u8]) -> Self {
        let hash = hash_key(bytes);
        let group = (hash >> (u64::BITS - GROUPS.ilog2())) as u16;
        Self { bytes: KeyBytes::new(bytes), tag: hash as u32, group }
    }

    #[inline]
    pub fn in_group(group: u16, bytes: &[u8]) -> Self {
        Self { group, ..Self::new(bytes) }
    }
}

#[inline]
pub(crate) fn owner_of(group: u16, workers: usize) -> usize {
    usize::from(group) * workers / usize::from(GROUPS)
}

pub(crate) fn groups_of(worker: usize, workers: usize) -> Range<u16> {
    let first = |worker: usize| (worker * usize::from(GROUPS)).div_ceil(workers) as u16;
    first(worker)..first(worker + 1)
}

/// Replaces `out` with a row's key in the store. The group leads, so rescaling moves ranges.
pub(crate) fn store_key(out: &mut Vec<u8>, group: u16, table: u32, key: &[u8]) {
    out.clear();
    out.extend_from_slice(&group.to_be_bytes());
    put_varint(out, u64::from(table));
    out.extend_from_slice(key);
}

/// The half-open range of store keys that holds one group of one table.
pub(crate) fn store_range(group: u16, table: u32) -> (Vec<u8>, Vec<u8>) {
    let mut from = Vec::new();
    store_key(&mut from, group, table, &[]);
    let mut until = from.clone();
    // A varint ends in a byte below 128, so this cannot carry.
    if let Some(last) = until.last_mut() {
        *last += 1;
    }
    (from, until)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_of_every_length_keep_their_bytes_and_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut key = |length| Vec::from_iter((0..length).map(|_| random.u8(..8) / 7 * 255));
        let keys = Vec::from_iter((0..600).map(|number| key(number % 30)));
        for left in &keys {
            assert_eq!(*KeyBytes::new(left), **left);
            for right in &keys {
                assert_eq!(KeyBytes::new(left).compare(&KeyBytes::new(right)), left.cmp(right));
            }
        }
    }

    #[test]
    fn every_group_has_one_owner_who_knows_it() {
        for workers in 1..=usize::from(GROUPS) {
            let owners: Vec<usize> = (0..workers)
                .flat_map(|worker| groups_of(worker, workers).map(move |_| worker))
                .collect();
            let routed: Vec<usize> = (0..GROUPS).map(|group| owner_of(group, workers)).collect();
            assert_eq!(owners, routed);
        }
    }
}
