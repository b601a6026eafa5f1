//! Finds the events of one round that share a key and a slice of time.

use std::ops::Range;

use forebay_value::{Time, hash_key};
use hashbrown::HashTable;

/// A key of up to this many bytes is compared as three words.
const SHORT: usize = 24;

#[derive(Default)]
pub(super) struct Groups {
    /// The round's encoded keys, end to end.
    pub keys: Vec<u8>,
    index: HashTable<Group>,
}

struct Group {
    mark: Mark,
    /// Where its key starts.
    start: usize,
    number: usize,
}

#[derive(Clone, Copy)]
struct Mark {
    /// A short key, padded with zeros, or the hash of a long one.
    words: [u64; 3],
    length: usize,
    slice: Time,
}

impl Mark {
    #[inline(always)]
    fn is(&self, other: &Self) -> bool {
        let differ = |word: usize| self.words[word] ^ other.words[word];
        (differ(0) | differ(1) | differ(2) == 0)
            & (self.length == other.length)
            & (self.slice == other.slice)
    }

    #[inline(always)]
    fn hash(&self) -> u64 {
        let fold = |left: u64, right: u64| {
            let product = u128::from(left) * u128::from(right);
            product as u64 ^ (product >> 64) as u64
        };
        // Any odd numbers with their bits well mixed would do.
        let [first, second, third] = self.words;
        let rest = third ^ (self.slice.micros() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let front = fold(first ^ 0x243f_6a88_85a3_08d3, second ^ 0x1319_8a2e_0370_7345);
        fold(front ^ rest, 0xa409_3822_299f_31d1)
    }
}

impl Groups {
    /// Lets the last key be read as whole words.
    pub fn pad(&mut self) {
        self.keys.extend_from_slice(&[0; SHORT]);
    }

    pub fn clear(&mut self) {
        self.keys.clear();
        self.index.clear();
    }

    /// The number of the key's group in this slice. If there is none, it gets the number `new`.
    #[inline(always)]
    pub fn find_or_add(&mut self, key: &Range<usize>, slice: Time, new: usize) -> Option<usize> {
        let (keys, length) = (&self.keys, key.len());
        let words = match keys[key.start..].first_chunk::<SHORT>().filter(|_| length <= SHORT) {
            Some(bytes) => std::array::from_fn(|word| {
                let kept = length.saturating_sub(8 * word).min(8) as u32;
                let mask = u64::MAX.checked_shr(64 - 8 * kept).unwrap_or(0);
                u64::from_le_bytes(bytes.as_chunks().0[word]) & mask
            }),
            None => [hash_key(&keys[key.clone()]), 0, 0],
        };
        let mark = Mark { words, length, slice };
        let is_same = |group: &Group| {
            group.mark.is(&mark)
                && (length <= SHORT || keys[group.start..][..length] == keys[key.clone()])
        };
        let hash = mark.hash();
        let found = self.index.find(hash, is_same).map(|group| group.number);
        if found.is_none() {
            let group = Group { mark, start: key.start, number: new };
            self.index.insert_unique(hash, group, |group| group.mark.hash());
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn keys_of_every_length_are_told_apart_as_by_a_map() {
        let (mut random, mut groups) = (fastrand::Rng::with_seed(3), Groups::default());
        let keys = Vec::from_iter((0..20_000).map(|_| {
            let start = groups.keys.len();
            groups.keys.extend((0..random.usize(..40)).map(|_| random.u8(..40) / 39));
            (start..groups.keys.len(), Time::from_secs(random.i64(0..2)))
        }));
        groups.pad();
        let mut seen = HashMap::new();
        for (number, (key, slice)) in keys.into_iter().enumerate() {
            let first = *seen.entry((groups.keys[key.clone()].to_vec(), slice)).or_insert(number);
            assert_eq!(groups.find_or_add(&key, slice, number), (first < number).then_some(first));
        }
    }
}
