//! This machine's copies of objects, in aligned pieces that are fetched when first read.
//!
//! They lie in one file that has no name. So no other run can find them stale or torn, and a kill
//! leaves nothing behind.

use super::{Fetched, Prefix};
use bytes::Bytes;
use parking_lot::RwLock;
use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::Path;

const PIECE: u64 = 1 << 20;
/// The pieces of one request: at most, and at least for a reader that goes straight on.
const LONGEST_FETCH: u64 = 16;
const READ_AHEAD: u64 = 4;

/// Reads ranges of objects that never change, or whose tags tell their versions apart.
pub struct Pieces {
    prefix: Prefix,
    file: File,
    /// A fork shares the file but not the index, and so must do without both.
    process: u32,
    index: RwLock<Index>,
}

/// An object's name, and its tag if it may be replaced.
type Version = (String, Option<String>);

#[derive(Default)]
struct Index {
    objects: BTreeMap<Version, Kept>,
    /// For each slot of the file, whose piece is in it.
    slots: Vec<Option<(Version, u64)>>,
    free: Vec<usize>,
    most: usize,
    /// The slot to empty next, once there are `most`.
    hand: usize,
}

struct Kept {
    size: u64,
    /// By the piece's number.
    slots: BTreeMap<u64, usize>,
}

impl Pieces {
    /// Keeps up to `most` MiB in `folder`, or else in the system's temporary folder.
    pub fn new(prefix: &Prefix, folder: Option<&Path>, most: usize) -> io::Result<Self> {
        let folder = folder.map_or_else(std::env::temp_dir, Path::to_owned);
        let file = fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder));
        let file = file.map_err(|cause| {
            let folder = folder.display();
            io::Error::other(format!("no cache can be kept in {folder}: {cause}. Pass --cache DIR"))
        })?;
        let index = RwLock::new(Index { most, ..Index::default() });
        Ok(Self { prefix: prefix.clone(), file, process: std::process::id(), index })
    }

    /// An object's size. Nothing if it is missing, or no longer has `tag`.
    pub fn size(&self, name: &str, tag: Option<&str>) -> io::Result<Option<u64>> {
        let version = (name.to_owned(), tag.map(str::to_owned));
        let known = self.index.read().objects.get(&version).map(|kept| kept.size);
        match known {
            Some(size) => Ok(Some(size)),
            None => Ok(self.fetch(&version, 0..1)?.map(|fetched| fetched.size)),
        }
    }

    /// Fills `buffer` from `offset`, which must keep within the object. False if the object is
    /// missing, or no longer has `tag`.
    pub fn read(
        &self,
        name: &str,
        tag: Option<&str>,
        mut offset: u64,
        mut buffer: &mut [u8],
    ) -> io::Result<bool> {
        let version = (name.to_owned(), tag.map(str::to_owned));
        while !buffer.is_empty() {
            let (piece, within) = (offset / PIECE, (offset % PIECE) as usize);
            let mut count = buffer.len().min(PIECE as usize - within);
            if !self.read_kept(&version, offset, &mut buffer[..count]) {
                let end = (offset + buffer.len() as u64).div_ceil(PIECE);
                let Some(fetched) = self.fetch(&version, self.to_fetch(&version, piece..end))?
                else {
                    return Ok(false);
                };
                let bytes = fetched.bytes.get(within..).filter(|bytes| !bytes.is_empty());
                let bytes = bytes.ok_or(io::ErrorKind::UnexpectedEof)?;
                count = buffer.len().min(bytes.len());
                buffer[..count].copy_from_slice(&bytes[..count]);
            }
            offset += count as u64;
            buffer = &mut buffer[count..];
        }
        Ok(true)
    }

    /// Keeps an object that this process has just written.
    pub(crate) fn keep(&self, name: &str, parts: &[Bytes]) {
        let version = (name.to_owned(), None);
        let size = parts.iter().map(|part| part.len() as u64).sum();
        let (mut number, mut piece) = (0, Vec::new());
        for mut rest in parts.iter().map(|part| &part[..]) {
            while !rest.is_empty() {
                let (taken, left) = rest.split_at(rest.len().min(PIECE as usize - piece.len()));
                piece.extend_from_slice(taken);
                rest = left;
                if piece.len() == PIECE as usize {
                    self.store(&version, size, number, &piece);
                    number += 1;
                    piece.clear();
                }
            }
        }
        if !piece.is_empty() {
            self.store(&version, size, number, &piece);
        }
    }

    /// Frees an object's room for others.
    pub(crate) fn forget(&self, name: &str) {
        let mut index = self.index.write();
        let Some(kept) = index.objects.remove(&(name.to_owned(), None)) else { return };
        for slot in kept.slots.into_values() {
            index.slots[slot] = None;
            index.free.push(slot);
        }
    }

    fn read_kept(&self, version: &Version, offset: u64, buffer: &mut [u8]) -> bool {
        let index = self.index.read();
        let kept = index.objects.get(version).filter(|_| self.process == std::process::id());
        let kept = kept.filter(|kept| offset + buffer.len() as u64 <= kept.size);
        kept.and_then(|kept| kept.slots.get(&(offset / PIECE))).is_some_and(|slot| {
            self.file.read_exact_at(buffer, *slot as u64 * PIECE + offset % PIECE).is_ok()
        })
    }

    /// The pieces to ask for, when the first of `needed` is missing.
    fn to_fetch(&self, version: &Version, needed: Range<u64>) -> Range<u64> {
        let (first, index) = (needed.start, self.index.read());
        let kept = index.objects.get(version);
        let has = |piece: u64| kept.is_some_and(|kept| kept.slots.contains_key(&piece));
        let ahead = if first > 0 && has(first - 1) { READ_AHEAD } else { 1 };
        let end = needed.end.clamp(first + ahead, first + LONGEST_FETCH);
        first..(first + 1..end).find(|piece| has(*piece)).unwrap_or(end)
    }

    fn fetch(&self, version: &Version, pieces: Range<u64>) -> io::Result<Option<Fetched>> {
        let (key, range) =
            (self.prefix.address.key(&version.0), pieces.start * PIECE..pieces.end * PIECE);
        let fetched = self.prefix.server.get(&key, Some(range), version.1.as_deref())?;
        if let Some(Fetched { bytes, size, .. }) = &fetched {
            for (number, piece) in pieces.zip(bytes.chunks(PIECE as usize)) {
                self.store(version, *size, number, piece);
            }
        }
        Ok(fetched)
    }

    fn store(&self, version: &Version, size: u64, number: u64, piece: &[u8]) {
        let mut index = self.index.write();
        let is_kept = |kept: &Kept| kept.slots.contains_key(&number);
        if self.process != std::process::id() || index.objects.get(version).is_some_and(is_kept) {
            return;
        }
        let slot = index.vacate();
        if self.file.write_all_at(piece, slot as u64 * PIECE).is_err() {
            // The disk is full. This slot stays empty, and others take turns from now on.
            index.most = index.slots.len();
            return;
        }
        index.slots[slot] = Some((version.clone(), number));
        let kept = index.objects.entry(version.clone());
        kept.or_insert_with(|| Kept { size, slots: BTreeMap::new() }).slots.insert(number, slot);
    }
}

impl Index {
    fn vacate(&mut self) -> usize {
        if let Some(slot) = self.free.pop() {
            return slot;
        }
        if self.slots.len() < self.most.max(1) {
            self.slots.push(None);
            return self.slots.len() - 1;
        }
        let slot = self.hand % self.slots.len();
        self.hand = slot + 1;
        if let Some((version, number)) = self.slots[slot].take()
            && let Some(kept) = self.objects.get_mut(&version)
        {
            kept.slots.remove(&number);
            if kept.slots.is_empty() {
                self.objects.remove(&version);
            }
        }
        slot
    }
}

#[cfg(test)]
mod tests;
