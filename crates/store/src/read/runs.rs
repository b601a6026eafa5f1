//! The tables of one manifest, and how they share the memory for filters and indexes.

use super::filter::Detail;
use super::table::{Allowance, Table};
use slatedb::VersionedManifest;
use slatedb::manifest::{SsTableId, SsTableView};
use std::{collections::HashMap, sync::Arc};

#[derive(Default)]
pub(super) struct Runs {
    pub version: (u64, u64),
    /// From newest to oldest, each in order of key.
    pub runs: Vec<Vec<Span>>,
}

/// A table with its first and last key.
pub(super) struct Span {
    id: SsTableId,
    pub first: Vec<u8>,
    pub last: Vec<u8>,
    pub table: Arc<Table>,
}

/// A flush changes a manifest before it gets a new number.
pub(super) fn version(manifest: &VersionedManifest) -> (u64, u64) {
    (manifest.id(), manifest.last_l0_seq())
}

impl Runs {
    pub fn changed_to(&self, manifest: &VersionedManifest, memory: usize) -> Self {
        let known: HashMap<_, _> = self.spans().map(|span| (span.id, &span.table)).collect();
        let span = |view: &SsTableView| {
            let (id, info) = (view.sst.id, &view.sst.info);
            let table =
                known.get(&id).map_or_else(|| Arc::new(Table::new(&view.sst)), |&t| t.clone());
            // Only a table without rows has no first and last key.
            let (first, last) = (info.first_entry.as_ref()?, info.last_entry.as_ref()?);
            Some(Span { id, first: first.to_vec(), last: last.to_vec(), table })
        };
        let fresh = manifest.l0().iter().map(std::slice::from_ref);
        let runs = fresh.chain(manifest.compacted().iter().map(|run| run.sst_views()));
        let runs = runs.map(|run| run.iter().filter_map(span).collect()).collect();
        let changed = Self { version: version(manifest), runs };
        changed.share(memory, manifest.l0().len());
        changed
    }

    /// Spends each byte where it saves the most reading: on indexes, then on coarse filters, then
    /// on finer ones. Every key is tested against every run, so small runs go first.
    fn share(&self, mut memory: usize, fresh: usize) {
        let mut tables: Vec<_> =
            self.spans().map(|span| (&span.table, Allowance::default())).collect();
        let all = tables.len();
        for (count, filter) in [
            (all, None),
            (all, Some(Detail::Quarter)),
            (fresh, Some(Detail::Half)),
            (all, Some(Detail::Third)),
            (fresh, Some(Detail::Whole)),
            (all, Some(Detail::Half)),
            (all, Some(Detail::Whole)),
        ] {
            for (table, allowance) in tables.iter_mut().take(count) {
                let wanted = Allowance { index: true, filter };
                let more = table.memory(wanted).checked_sub(table.memory(*allowance));
                if let Some(left) = more.and_then(|more| memory.checked_sub(more)) {
                    (*allowance, memory) = (wanted, left);
                }
            }
        }
        tables.into_iter().for_each(|(table, allowance)| table.allow(allowance));
    }

    fn spans(&self) -> impl Iterator<Item = &Span> {
        self.runs.iter().flatten()
    }
}
