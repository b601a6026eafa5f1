//! Chooses what SlateDB merges. Wide merges rewrite a row seldom, and merging everything once the
//! newer runs outweigh the oldest keeps disk use in proportion to what is live.

use slatedb::compactor::{
    CompactionScheduler, CompactionSchedulerSupplier, CompactionSpec, CompactorStateView, SourceId,
};
use slatedb::config::CompactorOptions;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// How many runs of like size make a merge.
pub(super) const FAN_IN: usize = 32;
/// Runs within this factor are of like size.
const LIKE_SIZE: u64 = 4;
/// How many times the oldest run the others may weigh.
const GROWTH: u64 = 3;
/// The same, after a merge of everything found three quarters of it live.
const GROWTH_OF_LIVE_ROWS: u64 = 12;

#[derive(Default)]
pub(super) struct Scheduler {
    /// The bytes that went into the last merge of everything.
    merged: AtomicU64,
}

impl CompactionSchedulerSupplier for Scheduler {
    fn compaction_scheduler(
        &self,
        _: &CompactorOptions,
    ) -> Box<dyn CompactionScheduler + Send + Sync> {
        Box::new(Self::default())
    }
}

impl CompactionScheduler for Scheduler {
    /// One merge of fresh tables and one of runs at a time, so that a long one stalls no write.
    fn propose(&self, state: &CompactorStateView) -> Vec<CompactionSpec> {
        let (fresh, runs) = (state.manifest().l0(), state.manifest().compacted());
        let busy = |with_fresh: bool| {
            let mut recent =
                state.compactions().into_iter().flat_map(|all| all.recent_compactions());
            recent.any(|merge| merge.active() && merge.spec().has_l0_sources() == with_fresh)
        };
        let mut merges = Vec::new();
        // When merges of runs fall behind, fresh tables pile up and hold back the writer.
        if fresh.len() >= FAN_IN && runs.len() < 3 * FAN_IN && !busy(true) {
            let sources = fresh.iter().map(|table| SourceId::SstView(table.id)).collect();
            let newest = runs.iter().map(|run| run.id + 1).max().unwrap_or(0);
            merges.push(CompactionSpec::new(sources, newest));
        }
        let sizes: Vec<u64> = runs.iter().map(|run| run.estimate_size()).collect();
        if let Some(chosen) = choose(&sizes, self.merged.load(Relaxed)).filter(|_| !busy(false)) {
            if chosen.len() == runs.len() {
                self.merged.store(sizes.iter().sum(), Relaxed);
            }
            let oldest = runs[chosen.end - 1].id;
            let sources = runs[chosen].iter().map(|run| SourceId::SortedRun(run.id)).collect();
            merges.push(CompactionSpec::new(sources, oldest));
        }
        merges
    }
}

/// Which runs to merge, given their sizes from newest to oldest.
fn choose(sizes: &[u64], merged: u64) -> Option<Range<usize>> {
    let (oldest, newer) = sizes.split_last()?;
    let mostly_live = merged > 0 && *oldest > merged / 4 * 3;
    let growth = if mostly_live { GROWTH_OF_LIVE_ROWS } else { GROWTH };
    if newer.iter().sum::<u64>() > growth * oldest {
        return Some(0..sizes.len());
    }
    let alike = (0..sizes.len()).map(|start| {
        let like = sizes[start..].iter().take_while(|size| **size <= LIKE_SIZE * sizes[start]);
        start..start + like.count()
    });
    let crowded = (sizes.len() >= 2 * FAN_IN).then_some(0..FAN_IN);
    alike.into_iter().find(|runs| runs.len() >= FAN_IN).or(crowded)
}
