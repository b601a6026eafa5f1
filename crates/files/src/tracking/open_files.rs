//! The few files that stay open between cuts: those that cannot be reopened at an offset.

use std::collections::VecDeque;
use std::sync::Arc;

use super::listing::Listed;
use super::positions::Entry;
use crate::Error;
use crate::content::Packing;
use crate::cutting::{Cursor, Cutter, Step};
use crate::rules::Rules;

/// Decoding this much again costs less than keeping a decoder for each of many files.
const CHEAP_TO_REDO: u64 = 32 << 10;
/// In gzip decoders. A zstd decoder holds a far larger window, and counts as several.
/// A Parquet file counts as one for each MiB of pages that it holds.
const CAPACITY: usize = 128;
const ZSTD_WEIGHT: usize = 4;

/// An open file, positioned at its cursor.
pub(super) enum Reader {
    Stream(Cutter),
    #[cfg(feature = "parquet")]
    Parquet(crate::parquet::RowCutter),
}

impl Reader {
    /// Returns nothing if the name no longer leads to the file that was listed.
    pub fn open(listed: &Listed, entry: &Entry, rules: &Arc<Rules>) -> Result<Option<Self>, Error> {
        #[cfg(feature = "parquet")]
        if entry.cursor.layout.as_deref() == Some(&crate::cutting::Layout::Parquet) {
            let cutter =
                |stored| crate::parquet::RowCutter::new(stored, &entry.name, rules.clone());
            return Ok(listed.open_stored()?.map(cutter).map(Self::Parquet));
        }
        let cutter = |content| Cutter::new(content, &entry.name, &entry.cursor, rules.clone());
        Ok(listed.open(rules)?.map(cutter).transpose()?.map(Self::Stream))
    }

    pub fn cut(&mut self, cursor: &mut Cursor, max_bytes: usize) -> Result<Step, Error> {
        match self {
            Self::Stream(cutter) => cutter.cut(cursor, max_bytes),
            #[cfg(feature = "parquet")]
            Self::Parquet(cutter) => cutter.cut(cursor, max_bytes),
        }
    }

    /// Whether every record that the file holds now has been cut.
    pub fn is_drained(&self, cursor: &Cursor) -> bool {
        match self {
            Self::Stream(cutter) => cutter.is_drained(cursor),
            #[cfg(feature = "parquet")]
            Self::Parquet(cutter) => cutter.is_drained(cursor),
        }
    }

    pub fn read_on_disk(&self, cursor: &Cursor) -> u64 {
        match self {
            Self::Stream(cutter) => cutter.content.read_on_disk().unwrap_or(cursor.read.length),
            #[cfg(feature = "parquet")]
            Self::Parquet(cutter) => cutter.read_on_disk(cursor),
        }
    }

    pub fn is_packed(&self) -> bool {
        matches!(self, Self::Stream(cutter) if cutter.content.packing != Packing::None)
    }

    fn weight(&self) -> usize {
        match self {
            Self::Stream(cutter) if cutter.content.packing == Packing::Zstd => ZSTD_WEIGHT,
            Self::Stream(_) => 1,
            #[cfg(feature = "parquet")]
            Self::Parquet(cutter) => (cutter.held_bytes() >> 20).clamp(1, CAPACITY),
        }
    }
}

/// The one used last is at the back.
#[derive(Default)]
pub(super) struct OpenFiles(VecDeque<(u32, Reader)>);

impl OpenFiles {
    pub fn take(&mut self, file: u32) -> Option<Reader> {
        let index = self.0.iter().rposition(|(open, _)| *open == file)?;
        self.0.remove(index).map(|(_, cutter)| cutter)
    }

    pub fn close(&mut self, file: u32) {
        self.take(file);
    }

    pub fn keep(&mut self, file: u32, cutter: Reader, offset: u64) {
        if matches!(&cutter, Reader::Stream(cutter) if cutter.content.can_seek() || offset < CHEAP_TO_REDO)
        {
            return;
        }
        self.0.push_back((file, cutter));
        while self.0.iter().map(|(_, cutter)| cutter.weight()).sum::<usize>() > CAPACITY {
            self.0.pop_front();
        }
    }
}
