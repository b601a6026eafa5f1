//! The column readers of one row group, which its chunks share.
//!
//! A column can only be decoded in order. So whoever needs a later range first decodes the earlier
//! ones too, and leaves them for their chunks. Each column has its own lock, and workers follow
//! each other through the columns.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use parquet::column::page::{Page, PageMetadata, PageReader};
use parquet::column::reader::{ColumnReader, get_column_reader};
use parquet::errors::{ParquetError, Result as ParquetResult};
use parquet::file::metadata::RowGroupMetaData;
use parquet::file::reader::SerializedPageReader;

use super::batch::Batch;
use super::plan::Plan;
use super::{Stored, decoding};

/// A page and a dictionary of the usual size.
const HELD_PER_COLUMN: u64 = 2 << 20;
/// What a value takes in a record, however small it is in the file.
const VALUE_BYTES: u64 = 16;

pub(super) struct Group {
    pub plan: Arc<Plan>,
    pub rows: u64,
    /// About how large a decoded row is.
    pub row_bytes: u64,
    pub held_bytes: usize,
    columns: Vec<Mutex<Column>>,
    /// Where each range ends, in order.
    cuts: Mutex<Vec<u64>>,
}

struct Column {
    /// Once it has failed, the cause.
    reader: Result<ColumnReader, String>,
    /// The rows that an earlier run read, until they are skipped.
    unskipped: u64,
    next_row: u64,
    next_cut: usize,
    /// By their first row.
    decoded: BTreeMap<u64, Batch>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Group {
    pub fn new(
        stored: &Stored,
        described: &RowGroupMetaData,
        plan: Arc<Plan>,
        first_row: u64,
    ) -> Result<Self, String> {
        let (stored, rows) = (Arc::new(stored.clone()), described.num_rows() as u64);
        let (mut columns, mut bytes, mut held) = (Vec::new(), 0u64, 0);
        for leaf in &plan.leaves {
            let chunk = described.columns().get(leaf.column).ok_or("a column is missing")?;
            if chunk.num_values() < described.num_rows() {
                return Err("a column has fewer values than there are rows".into());
            }
            let size = |bytes: i64| bytes.max(0) as u64;
            let plain =
                chunk.unencoded_byte_array_data_bytes().unwrap_or(chunk.uncompressed_size());
            let values = size(chunk.num_values()).saturating_mul(VALUE_BYTES);
            bytes = bytes.saturating_add(size(plain).max(values));
            held += size(chunk.uncompressed_size()).min(HELD_PER_COLUMN) as usize;
            let pages =
                decoding(|| SerializedPageReader::new(stored.clone(), chunk, rows as usize, None))?;
            columns.push(Mutex::new(Column {
                reader: Ok(get_column_reader(chunk.column_descr_ptr(), Box::new(Checked(pages)))),
                unskipped: first_row,
                next_row: first_row,
                next_cut: 0,
                decoded: BTreeMap::new(),
            }));
        }
        let row_bytes = (bytes / rows.max(1)).max(VALUE_BYTES);
        Ok(Self { plan, rows, row_bytes, held_bytes: held, columns, cuts: Mutex::default() })
    }

    /// Declares the next range, by its end.
    pub fn cut_at(&self, row: u64) {
        lock(&self.cuts).push(row);
    }

    /// A declared range of each column. It can be had once.
    pub fn take(&self, rows: &Range<u64>) -> Result<Vec<Batch>, String> {
        let take = |column: &Mutex<Column>| {
            let mut column = lock(column);
            while column.next_row < rows.end {
                let end = lock(&self.cuts)[column.next_cut];
                column.decode_up_to(end, end == self.rows)?;
            }
            column.decoded.remove(&rows.start).ok_or_else(|| "its rows were read twice".to_owned())
        };
        let columns = self.columns.iter().zip(&self.plan.leaves);
        let named = columns.map(|(column, leaf)| {
            take(column).map_err(|cause| format!("column {:?}: {cause}", leaf.name))
        });
        named.collect()
    }
}

impl Column {
    fn decode_up_to(&mut self, end: u64, is_last: bool) -> Result<(), String> {
        let reader = self.reader.as_mut().map_err(|cause| cause.clone())?;
        let (skip, count) = (std::mem::take(&mut self.unskipped), end - self.next_row);
        let batch = decoding(|| Batch::read(reader, skip as usize, count as usize, is_last))
            .inspect_err(|cause| self.reader = Err(cause.clone()))?;
        self.decoded.insert(self.next_row, batch);
        (self.next_row, self.next_cut) = (end, self.next_cut + 1);
        Ok(())
    }
}

/// Refuses a dictionary that claims more values than it can hold, for which the library would
/// allocate room.
struct Checked(SerializedPageReader<Stored>);

impl PageReader for Checked {
    fn get_next_page(&mut self) -> ParquetResult<Option<Page>> {
        let mut page = self.0.get_next_page()?;
        // The library takes an empty page for the column's end.
        while page.as_ref().is_some_and(|page| page.is_data_page() && page.num_values() == 0) {
            page = self.0.get_next_page()?;
        }
        match page {
            Some(Page::DictionaryPage { buf, num_values, .. })
                if num_values as usize > buf.len().max(2) =>
            {
                Err(ParquetError::General("a dictionary is shorter than it says".into()))
            }
            page => Ok(page),
        }
    }

    fn peek_next_page(&mut self) -> ParquetResult<Option<PageMetadata>> {
        self.0.peek_next_page()
    }

    fn skip_next_page(&mut self) -> ParquetResult<()> {
        self.0.skip_next_page()
    }

    fn at_record_boundary(&mut self) -> ParquetResult<bool> {
        self.0.at_record_boundary()
    }
}

impl Iterator for Checked {
    type Item = ParquetResult<Page>;

    fn next(&mut self) -> Option<Self::Item> {
        self.get_next_page().transpose()
    }
}
