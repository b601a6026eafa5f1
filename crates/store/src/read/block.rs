//! Reads a block of SlateDB's table format 2 in place.
//!
//! A block is rows, the offsets of its restarts, and their count. A row is three varints (bytes
//! shared with the key before, bytes of key, bytes of value), the key's rest, the value, a sequence
//! number, flags and times. A restart shares nothing. Of the rows of one key, the newest is first.

use crate::{Error, objects::Reader};
use std::{cmp::Ordering, ops::Range};

const SEQUENCE: usize = 8;
const DELETED: u8 = 1;
const TIMES: u8 = 2 | 4;

pub(super) enum Finding<'a> {
    Value(&'a [u8]),
    Deleted,
    Absent,
}

/// Reads a block or other section of a table, then checks its checksum and takes it off.
pub(super) fn read(table: &Reader, place: Range<u64>, section: &mut Vec<u8>) -> Result<(), Error> {
    table.read(place, section)?;
    let sound = section
        .split_last_chunk()
        .filter(|(bytes, checksum)| crc32fast::hash(bytes) == u32::from_be_bytes(**checksum));
    let (bytes, _) = sound.ok_or_else(|| table.damaged("a checksum does not match"))?;
    section.truncate(bytes.len());
    Ok(())
}

/// The part of a block that holds rows. Like all below, it gives `None` for a malformed block.
pub(super) fn rows(block: &[u8]) -> Option<&[u8]> {
    let (rest, restarts) = block.split_last_chunk()?;
    rest.get(..rest.len().checked_sub(2 * usize::from(u16::from_be_bytes(*restarts)))?)
}

/// Takes the first row off `unread`, turns `key` from the key before into its key, and gives where
/// its value is, unless it is a delete.
pub(super) fn step(
    block: &[u8],
    unread: &mut Range<usize>,
    key: &mut Vec<u8>,
) -> Option<Option<Range<usize>>> {
    let mut rows = block.get(unread.clone())?;
    let row = next(&mut rows).filter(|row| row.shared <= key.len())?;
    unread.start = unread.end - rows.len();
    key.truncate(row.shared);
    key.extend_from_slice(row.key_rest);
    let end = unread.start - trailer(row.flags);
    Some((row.flags & DELETED == 0).then_some(end - row.value.len()..end))
}

/// The bytes after a row's value.
fn trailer(flags: u8) -> usize {
    SEQUENCE + 1 + 8 * (flags & TIMES).count_ones() as usize
}

pub(super) fn find<'a>(block: &'a [u8], key: &[u8]) -> Option<Finding<'a>> {
    let rows = rows(block)?;
    let restarts = &block[rows.len()..block.len() - 2];
    let restarts = restarts.as_chunks().0;
    let from = |restart: &[u8; 2]| rows.get(u16::from_be_bytes(*restart).into()..);
    let before = restarts.partition_point(|restart| {
        from(restart).and_then(|mut rows| next(&mut rows)).is_some_and(|row| row.key_rest < key)
    });
    let mut rows = from(restarts.get(before.saturating_sub(1))?)?;

    // How many bytes the key shares with the row before, which is less than it.
    let mut matched = 0;
    while !rows.is_empty() {
        let row = next(&mut rows)?;
        if row.shared > matched {
            continue;
        }
        let wanted = &key[row.shared..];
        let same = row.key_rest.iter().zip(wanted).take_while(|(a, b)| a == b).count();
        match row.key_rest.get(same).cmp(&wanted.get(same)) {
            Ordering::Less => matched = row.shared + same,
            Ordering::Equal if row.flags & DELETED != 0 => return Some(Finding::Deleted),
            Ordering::Equal => return Some(Finding::Value(row.value)),
            Ordering::Greater => break,
        }
    }
    Some(Finding::Absent)
}

struct Row<'a> {
    shared: usize,
    key_rest: &'a [u8],
    value: &'a [u8],
    flags: u8,
}

fn next<'a>(rows: &mut &'a [u8]) -> Option<Row<'a>> {
    let (shared, key_length, value_length) = (varint(rows)?, varint(rows)?, varint(rows)?);
    let key_rest = rows.split_off(..key_length)?;
    let value = rows.split_off(..value_length)?;
    let flags = *rows.get(SEQUENCE).filter(|flags| *flags & !(DELETED | TIMES) == 0)?;
    rows.split_off(..trailer(flags))?;
    Some(Row { shared, key_rest, value, flags })
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let mut number = 0;
    for shift in (0..35).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= usize::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}
