//! After a rescale, a store's tables also hold rows that are now another's. Merges drop them.

use async_trait::async_trait;
use slatedb::{
    CompactionFilter, CompactionFilterDecision as Decision, CompactionFilterError as Failure,
    CompactionFilterSupplier, CompactionJobContext, RowEntry,
};

/// Keeps the groups from the first to the second.
#[derive(Clone, Copy)]
pub(super) struct DropForeign(pub (u16, u16));

#[async_trait]
impl CompactionFilter for DropForeign {
    async fn filter(&mut self, row: &RowEntry) -> Result<Decision, Failure> {
        let (group, (first, last)) = (row.key.first_chunk().copied(), self.0);
        let own = group.is_none_or(|group| (first..=last).contains(&u16::from_be_bytes(group)));
        Ok(if own { Decision::Keep } else { Decision::Drop })
    }

    async fn on_compaction_end(&mut self) -> Result<(), Failure> {
        Ok(())
    }
}

#[async_trait]
impl CompactionFilterSupplier for DropForeign {
    async fn create_compaction_filter(
        &self,
        _: &CompactionJobContext,
    ) -> Result<Box<dyn CompactionFilter>, Failure> {
        Ok(Box::new(*self))
    }
}
