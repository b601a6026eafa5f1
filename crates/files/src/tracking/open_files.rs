//! The few files that stay open between cuts: those that cannot be reopened at an offset.

use std::collections::VecDeque;

use crate::content::Packing;
use crate::cutting::Cutter;

/// Decoding this much again costs less than keeping a decoder for each of many files.
const CHEAP_TO_REDO: u64 = 32 << 10;
/// In gzip decoders. A zstd decoder holds a far larger window, and counts as several.
const CAPACITY: usize = 128;
const ZSTD_WEIGHT: usize = 4;

/// The one used last is at the back.
#[derive(Default)]
pub(super) struct OpenFiles(VecDeque<(u32, Cutter)>);

impl OpenFiles {
    pub fn take(&mut self, file: u32) -> Option<Cutter> {
        let index = self.0.iter().rposition(|(open, _)| *open == file)?;
        self.0.remove(index).map(|(_, cutter)| cutter)
    }

    pub fn close(&mut self, file: u32) {
        self.take(file);
    }

    pub fn keep(&mut self, file: u32, cutter: Cutter, offset: u64) {
        if cutter.content.can_seek() || offset < CHEAP_TO_REDO {
            return;
        }
        self.0.push_back((file, cutter));
        let weight = |cutter: &Cutter| {
            if cutter.content.packing == Packing::Zstd { ZSTD_WEIGHT } else { 1 }
        };
        while self.0.iter().map(|(_, cutter)| weight(cutter)).sum::<usize>() > CAPACITY {
            self.0.pop_front();
        }
    }
}
