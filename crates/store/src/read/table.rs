//! One table, whose filter and index are loaded on demand and kept as far as the budget allows.

use super::block::{self, Finding};
use super::filter::{Bloom, Detail};
use super::{Call, Probe, index::Index};
use crate::ledger::table_object;
use crate::objects::Reader;
use crate::{Error, Objects};
use parking_lot::Mutex;
use slatedb::SstReader;
use slatedb::manifest::SsTableHandle;
use std::sync::Arc;

/// Loading this many bytes of filter costs about as much as reading one block.
const FILTER_BYTES_PER_READ: u64 = 4096;

/// Where tables are read from.
pub(super) struct Source {
    pub objects: Objects,
    pub indexes: SstReader,
}

pub(super) struct Table {
    handle: SsTableHandle,
    object: String,
    kept: Mutex<Kept>,
}

/// What of a table may stay in memory.
#[derive(Clone, Copy, Default)]
pub(super) struct Allowance {
    pub index: bool,
    pub filter: Option<Detail>,
}

#[derive(Default)]
struct Kept {
    allowance: Allowance,
    index: Option<Arc<Index>>,
    filter: Option<Arc<Bloom>>,
    /// Keys that were looked up without the filter.
    unfiltered: u64,
}

impl Table {
    pub fn new(handle: &SsTableHandle) -> Self {
        let object = table_object(&handle.id.value().to_string());
        Self { handle: handle.clone(), object, kept: Mutex::default() }
    }

    pub fn memory(&self, allowance: Allowance) -> usize {
        let info = &self.handle.info;
        let index = Index::memory(info.index_len, self.blocks_end()) * usize::from(allowance.index);
        index + allowance.filter.map_or(0, |detail| info.filter_len as usize / detail as usize)
    }

    pub fn allow(&self, allowance: Allowance) {
        let mut kept = self.kept.lock();
        if !allowance.index {
            kept.index = None;
        }
        if allowance.filter != kept.allowance.filter {
            kept.filter = None;
        }
        kept.allowance = allowance;
    }

    /// Reports the values found here, and marks as settled their probes and those of deleted keys.
    pub fn look_up(
        &self,
        source: &Source,
        probes: &mut [Probe],
        call: &mut Call,
    ) -> Result<(), Error> {
        let filter = self.filter(source, probes.len())?;
        // No branch depends on the filter, so that its cache misses overlap.
        call.passed.resize(probes.len(), 0);
        let mut count = 0;
        for (nth, probe) in probes.iter().enumerate() {
            let may = filter.as_ref().is_none_or(|filter| filter.may_hold(probe.hash, &probe.bits));
            call.passed[count] = nth;
            count += usize::from(may & !probe.settled);
        }
        if count == 0 {
            return Ok(());
        }

        let (reader, index, mut loaded) = (self.reader(source)?, self.index(source)?, None);
        for &nth in &call.passed[..count] {
            let probe = &mut probes[nth];
            for number in index.blocks_for(probe.key) {
                if loaded.replace(number) != Some(number) {
                    block::read(&reader, index.place(number), &mut call.block)?;
                }
                match block::find(&call.block, probe.key).ok_or_else(|| self.malformed(source))? {
                    Finding::Value(value) => (call.found)(probe.position, value),
                    Finding::Deleted => {}
                    Finding::Absent => continue,
                }
                probe.settled = true;
                break;
            }
        }
        Ok(())
    }

    /// The filter, once going without it has cost as much as loading it would.
    fn filter(&self, source: &Source, keys: usize) -> Result<Option<Arc<Bloom>>, Error> {
        let (offset, length) = (self.handle.info.filter_offset, self.handle.info.filter_len);
        let mut kept = self.kept.lock();
        let detail = kept.allowance.filter;
        kept.unfiltered = keys as u64 + detail.map_or(0, |_| kept.unfiltered);
        if kept.filter.is_some() || length == 0 || kept.unfiltered < length / FILTER_BYTES_PER_READ
        {
            return Ok(kept.filter.clone());
        }
        let mut section = Vec::new();
        block::read(&*self.reader(source)?, offset..offset + length, &mut section)?;
        let filter = Bloom::from_section(&section, detail.unwrap_or(Detail::Whole));
        let filter = Arc::new(filter.ok_or_else(|| self.malformed(source))?);
        kept.filter = detail.map(|_| filter.clone());
        Ok(Some(filter))
    }

    pub fn index(&self, source: &Source) -> Result<Arc<Index>, Error> {
        let mut kept = self.kept.lock();
        if let Some(index) = &kept.index {
            return Ok(index.clone());
        }
        let load = async { source.indexes.open_with_handle(self.handle.clone())?.index().await };
        let stored = futures::executor::block_on(load).ok();
        let index = stored.and_then(|stored| Index::new(&stored, self.blocks_end()));
        let index = Arc::new(index.ok_or_else(|| self.malformed(source))?);
        kept.index = kept.allowance.index.then(|| index.clone());
        Ok(index)
    }

    pub fn reader(&self, source: &Source) -> Result<Arc<Reader>, Error> {
        source.objects.reader(&self.object)
    }

    pub fn malformed(&self, source: &Source) -> Error {
        Error::damaged(
            &source.objects.describe(&self.object),
            "it is not in a format that this version reads",
        )
    }

    fn blocks_end(&self) -> u64 {
        let info = &self.handle.info;
        if info.filter_len > 0 { info.filter_offset } else { info.index_offset }
    }
}
