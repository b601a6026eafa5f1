//! Changes to rows, packed in one buffer.

use crate::Error;
use std::ops::Range;

const HEADER: usize = 8;
const DELETED: u32 = u32::MAX;
const LONGEST_KEY: usize = 65_535;
const LONGEST_VALUE: usize = 1 << 30;

/// Puts and deletes, in any order. Of two changes to one key, the later wins.
///
/// A key has 1 to 65,535 bytes and a value at most 1 GiB. A row beyond that makes
/// [`Store::write`](crate::Store::write) refuse them all.
#[derive(Debug, Default)]
pub struct Rows {
    packed: Vec<u8>,
    refused: Option<Error>,
}

impl Rows {
    /// Sets a key's value.
    pub fn put(&mut self, key: &[u8], value: &[u8]) {
        self.push(key, value, value.len() as u32);
    }

    /// Removes a key.
    pub fn delete(&mut self, key: &[u8]) {
        self.push(key, &[], DELETED);
    }

    /// The memory that the rows take.
    pub fn bytes(&self) -> usize {
        self.packed.len()
    }

    /// Whether there are no changes.
    pub fn is_empty(&self) -> bool {
        self.packed.is_empty() && self.refused.is_none()
    }

    /// Forgets the changes and keeps the buffer.
    pub fn clear(&mut self) {
        self.packed.clear();
        self.refused = None;
    }

    fn push(&mut self, key: &[u8], value: &[u8], value_length: u32) {
        if key.is_empty() || key.len() > LONGEST_KEY || value.len() > LONGEST_VALUE {
            self.refused = Some(Error::new(format!(
                "cannot store a key of {} bytes with a value of {} bytes: a key has 1 to \
                 {LONGEST_KEY} bytes and a value at most {LONGEST_VALUE}. Use a shorter key, or \
                 split the value",
                key.len(),
                value.len(),
            )));
            return;
        }
        self.packed.extend_from_slice(&(key.len() as u32).to_le_bytes());
        self.packed.extend_from_slice(&value_length.to_le_bytes());
        self.packed.extend_from_slice(key);
        self.packed.extend_from_slice(value);
    }

    pub(crate) fn packed(&self) -> Result<&[u8], Error> {
        self.refused.clone().map_or(Ok(&self.packed), Err)
    }
}

/// Where one change lies in packed rows.
pub(crate) struct Row {
    pub whole: Range<usize>,
    pub key: Range<usize>,
    pub value: Option<Range<usize>>,
}

impl Row {
    pub fn at(packed: &[u8], start: usize) -> Option<Row> {
        let length = |at: usize| Some(u32::from_le_bytes(*packed.get(at..)?.first_chunk()?));
        let key = start + HEADER..start + HEADER + length(start)? as usize;
        let value = match length(start + 4)? {
            DELETED => None,
            length => Some(key.end..key.end + length as usize),
        };
        Some(Row { whole: start..value.as_ref().map_or(key.end, |value| value.end), key, value })
    }

    pub fn all(packed: &[u8]) -> impl Iterator<Item = Row> {
        std::iter::successors(Row::at(packed, 0), |row| Row::at(packed, row.whole.end))
    }
}
