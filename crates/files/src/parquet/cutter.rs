//! Cutting a Parquet file into ranges of rows.
//!
//! The cursor counts rows, and its fingerprint covers the file up to the end of the row group that
//! is being read. So a Parquet file is known by the bytes that were read, as any other is.

use std::io;
use std::sync::Arc;

use parquet::file::metadata::{
    ColumnChunkMetaData, ParquetMetaData, ParquetMetaDataReader, RowGroupMetaData,
};
use parquet::file::reader::Length;

use super::group::Group;
use super::plan::Plan;
use super::{REPLACE_IT, Rows, Stored, decoding};
use crate::cutting::{Cursor, Layout, Step};
use crate::parsing::Body;
use crate::rules::Rules;
use crate::{Chunk, Error};

const MAGIC: &[u8] = b"PAR1";
/// The footer's length, and the magic again.
const TRAILER: u64 = 8;
const HASHED_AT_ONCE: u64 = 256 << 10;

pub(crate) struct RowCutter {
    stored: Stored,
    name: Arc<str>,
    rules: Arc<Rules>,
    footer: Option<Footer>,
    /// The row group that is being read, and the number of the rows before it.
    group: Option<(Arc<Group>, u64)>,
    /// The last bytes that the fingerprint covers.
    behind: Vec<u8>,
}

struct Footer {
    metadata: ParquetMetaData,
    plan: Arc<Plan>,
    /// For each row group, the number of the rows up to its end.
    ends: Vec<u64>,
}

impl RowCutter {
    pub fn new(stored: Stored, name: &str, rules: Arc<Rules>) -> Self {
        Self { stored, name: name.into(), rules, footer: None, group: None, behind: Vec::new() }
    }

    pub fn cut(&mut self, cursor: &mut Cursor, max_bytes: usize) -> Result<Step, Error> {
        if self.stored.is_rewritten().map_err(|error| self.unreadable(&error))? {
            return Ok(Step::Changed);
        }
        if self.footer.is_none()
            && let Some(step) = self.open(cursor)?
        {
            return Ok(step);
        }
        let done = cursor.lines;
        if self.group.as_ref().is_none_or(|(group, before)| done >= before + group.rows) {
            self.group = self.enter_group(cursor)?;
        }
        let Some((group, before)) = &self.group else { return Ok(Step::End) };
        let start = done - before;
        let count = (max_bytes as u64 / group.row_bytes).clamp(1, group.rows - start);
        (cursor.lines, cursor.started) = (done + count, true);
        Ok(Step::Chunk(Chunk {
            name: self.name.clone(),
            rules: self.rules.clone(),
            layout: Arc::new(Layout::Parquet),
            known_utf8: false,
            lines: done + 1..done + 1 + count,
            buffer: Vec::new(),
            range: 0..0,
            body: Body::Rows(Rows::new(group.clone(), start..start + count)),
        }))
    }

    pub fn is_drained(&self, cursor: &Cursor) -> bool {
        self.rows().is_some_and(|rows| cursor.lines >= rows)
    }

    /// The file's size, in proportion to the rows that were cut.
    pub fn read_on_disk(&self, cursor: &Cursor) -> u64 {
        let share = cursor.lines as f64 / self.rows().unwrap_or(u64::MAX).max(1) as f64;
        (self.stored.len() as f64 * share.min(1.0)) as u64
    }

    /// About how much memory it takes to keep the file open.
    pub fn held_bytes(&self) -> usize {
        let footer = self.footer.as_ref().map_or(0, |footer| footer.ends.len() * footer.plan.width);
        footer * size_of::<ColumnChunkMetaData>()
            + self.group.as_ref().map_or(0, |(group, _)| group.held_bytes)
    }

    fn rows(&self) -> Option<u64> {
        self.footer.as_ref().map(|footer| footer.ends.last().copied().unwrap_or(0))
    }

    /// Reads the footer. Returns the outcome, if no rows can be cut.
    fn open(&mut self, cursor: &Cursor) -> Result<Option<Step>, Error> {
        match self.stored.read(cursor.read.tail_offset(), cursor.read.edge()) {
            Ok(tail) if cursor.read.ends_with(&tail) => self.behind = tail,
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => {
                return Err(self.unreadable(&error));
            }
            _ => return Ok(Some(Step::Changed)),
        }
        let name = &self.name;
        let Some(footer) = self.footer_bytes().map_err(|error| self.unreadable(&error))? else {
            if !self.rules.options.growing {
                return Err(Error::new(format_args!(
                    "{name}: the file is cut short: it has no Parquet footer. Replace it with a \
                     whole copy, or pass --at-end pause or follow if it is still being written."
                )));
            }
            self.rules.notice(format!("{name}: it has no Parquet footer yet, so it waits."));
            return Ok(Some(Step::End));
        };
        let metadata = decoding(|| ParquetMetaDataReader::decode_metadata(&footer))
            .map_err(|cause| self.damaged(&cause))?;
        let groups = metadata.row_groups();
        if groups.iter().flat_map(RowGroupMetaData::columns).any(|it| it.file_path().is_some()) {
            return Ok(Some(Step::Foreign("it only describes other Parquet files".into())));
        }
        let (mut ends, mut rows) = (Vec::new(), 0u64);
        for group in groups {
            let sum = u64::try_from(group.num_rows()).ok().and_then(|more| rows.checked_add(more));
            rows = sum.ok_or_else(|| self.damaged("a count of rows is out of range"))?;
            ends.push(rows);
        }
        if i64::try_from(rows) != Ok(metadata.file_metadata().num_rows()) {
            return Err(self.damaged("its counts of rows disagree"));
        }
        let plan = Plan::new(metadata.file_metadata().schema_descr(), &self.rules)
            .map_err(|cause| Error::new(format_args!("{name}: {cause}.")))?;
        self.footer = Some(Footer { metadata, plan: Arc::new(plan), ends });
        Ok(None)
    }

    /// Nothing, if the file does not end as a finished one does.
    fn footer_bytes(&self) -> io::Result<Option<Vec<u8>>> {
        let Some(room) = self.stored.len().checked_sub(MAGIC.len() as u64 + TRAILER) else {
            return Ok(None);
        };
        let end = self.stored.len() - TRAILER;
        let trailer = self.stored.read(end, TRAILER as usize)?;
        let length = match trailer.split_first_chunk() {
            Some((length, MAGIC)) => u64::from(u32::from_le_bytes(*length)),
            _ => return Ok(None),
        };
        (length <= room).then(|| self.stored.read(end - length, length as usize)).transpose()
    }

    /// Opens the row group of the next row, and extends the fingerprint over it.
    fn enter_group(&mut self, cursor: &mut Cursor) -> Result<Option<(Arc<Group>, u64)>, Error> {
        let Some(Footer { metadata, plan, ends }) = &self.footer else { return Ok(None) };
        let index = ends.partition_point(|end| *end <= cursor.lines);
        let Some(described) = metadata.row_groups().get(index) else { return Ok(None) };
        let ends_at = |chunk: &ColumnChunkMetaData| {
            let start = chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset());
            let end = u64::try_from(start).ok()? + u64::try_from(chunk.compressed_size()).ok()?;
            (end <= self.stored.len()).then_some(end)
        };
        let end = (described.columns().iter())
            .try_fold(0, |end: u64, chunk| Some(end.max(ends_at(chunk)?)))
            .ok_or_else(|| self.damaged("a column lies outside it"))?;
        let before = ends[index] - described.num_rows() as u64;
        let group = Group::new(&self.stored, described, plan.clone(), cursor.lines - before)
            .map_err(|cause| self.damaged(&cause))?;
        while cursor.read.length < end {
            let count = (end - cursor.read.length).min(HASHED_AT_ONCE) as usize;
            let bytes = self.stored.read(cursor.read.length, count);
            cursor.read.extend(&bytes.map_err(|error| self.unreadable(&error))?, &mut self.behind);
        }
        Ok(Some((Arc::new(group), before)))
    }

    fn unreadable(&self, error: &io::Error) -> Error {
        Error::unreadable(&self.name, error)
    }

    fn damaged(&self, cause: &str) -> Error {
        Error::new(format_args!("{}: the file is damaged: {cause}. {REPLACE_IT}", self.name))
    }
}
