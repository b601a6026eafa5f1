//! Walks one sorted run or one recent batch, row by row. Of the rows of a key, the newest is first.

use super::recent::Batch;
use super::table::{Source, Table};
use super::{Runs, block, index::Index};
use crate::{Error, rows::Row};
use std::{ops::Range, sync::Arc};

pub(crate) struct Cursor {
    key: Vec<u8>,
    /// Within the batch or the block. None for a delete.
    value: Option<Range<usize>>,
    rest: Rest,
}

enum Rest {
    Batch(Arc<Batch>, usize),
    Run(Blocks),
}

struct Blocks {
    source: Arc<Source>,
    runs: Arc<Runs>,
    run: usize,
    table: usize,
    /// That table's index, and the number of its next block.
    index: Option<(Arc<Index>, usize)>,
    block: Vec<u8>,
    unread: Range<usize>,
}

impl Cursor {
    /// A cursor on the batch's first row in `range`, if there is one.
    pub(super) fn in_batch(
        batch: &Arc<Batch>,
        range: &Range<&[u8]>,
    ) -> Result<Option<Self>, Error> {
        Self::seek(Rest::Batch(batch.clone(), batch.rows_before(range.start)), range)
    }

    /// A cursor on the run's first row in `range`, if there is one.
    pub(super) fn in_run(
        source: &Arc<Source>,
        runs: &Arc<Runs>,
        run: usize,
        range: &Range<&[u8]>,
    ) -> Result<Option<Self>, Error> {
        let table = runs.runs[run].partition_point(|span| *span.last < *range.start);
        let span = runs.runs[run].get(table).filter(|span| *span.first < *range.end);
        let Some(span) = span else { return Ok(None) };
        let index = span.table.index(source)?;
        let first = index.blocks_for(range.start).start;
        let (source, runs, index) = (source.clone(), runs.clone(), Some((index, first)));
        let blocks = Blocks { source, runs, run, table, index, block: Vec::new(), unread: 0..0 };
        Self::seek(Rest::Run(blocks), range)
    }

    fn seek(rest: Rest, range: &Range<&[u8]>) -> Result<Option<Self>, Error> {
        let mut cursor = Self { key: Vec::new(), value: None, rest };
        while cursor.advance()? && cursor.key() < range.end {
            if cursor.key() >= range.start {
                return Ok(Some(cursor));
            }
        }
        Ok(None)
    }

    pub fn key(&self) -> &[u8] {
        &self.key
    }

    pub fn value(&self) -> Option<&[u8]> {
        let bytes: &[u8] = match &self.rest {
            Rest::Batch(batch, _) => &batch.packed,
            Rest::Run(blocks) => &blocks.block,
        };
        self.value.clone().map(|value| &bytes[value])
    }

    /// Moves to the next row, and says whether there is one.
    pub fn advance(&mut self) -> Result<bool, Error> {
        match &mut self.rest {
            Rest::Batch(batch, next) => {
                let Some(Row { key, value, .. }) = batch.sorted_row(*next) else {
                    return Ok(false);
                };
                *next += 1;
                batch.packed[key].clone_into(&mut self.key);
                self.value = value;
            }
            Rest::Run(blocks) => {
                if blocks.unread.is_empty() && !blocks.read_next()? {
                    return Ok(false);
                }
                let value = block::step(&blocks.block, &mut blocks.unread, &mut self.key);
                self.value = value.ok_or_else(|| blocks.table().malformed(&blocks.source))?;
            }
        }
        Ok(true)
    }
}

impl Blocks {
    fn table(&self) -> &Table {
        &self.runs.runs[self.run][self.table].table
    }

    fn read_next(&mut self) -> Result<bool, Error> {
        while let Some(span) = self.runs.runs[self.run].get(self.table) {
            let (index, next) = match &mut self.index {
                Some(index) => index,
                absent => absent.insert((span.table.index(&self.source)?, 0)),
            };
            if *next < index.len() {
                let reader = span.table.reader(&self.source)?;
                block::read(&reader, index.place(*next), &mut self.block)?;
                *next += 1;
                let rows =
                    block::rows(&self.block).ok_or_else(|| span.table.malformed(&self.source))?;
                self.unread = 0..rows.len();
                return Ok(true);
            }
            (self.table, self.index) = (self.table + 1, None);
        }
        Ok(false)
    }
}
