//! Keeps a worker's caches within its share of `--memory`.

use super::worker::Worker;
use crate::Result;
use crate::state::journal::Durable;

impl Worker {
    pub(super) fn weigh_caches(&mut self) -> Vec<usize> {
        let mut sizes = Vec::new();
        for (step, node) in &mut self.nodes {
            node.caches(&mut |cache| sizes.push((step.number, cache.memory())));
        }
        self.meter.weigh(&sizes);
        sizes.into_iter().map(|(_, size)| size).collect()
    }

    /// Spills the largest caches until the rest fit with room to spare.
    ///
    /// All workers do so in the round in which one must. Peers that are nearly full would
    /// otherwise each hold up the others a moment later.
    pub(super) fn make_room(&mut self, sizes: Vec<usize>) -> Result<()> {
        let mut excess = sizes.iter().sum::<usize>().saturating_sub(self.budget / 4 * 3);
        if excess == 0 {
            return Ok(());
        }
        let mut descending = sizes.clone();
        descending.sort_unstable_by(|left, right| right.cmp(left));
        let smallest_spilled = descending.into_iter().find(|size| {
            excess = excess.saturating_sub(*size);
            excess == 0
        });
        let mut sizes = sizes.into_iter();
        self.each_cache(
            |cache| if sizes.next() >= smallest_spilled { cache.spill() } else { Ok(()) },
        )
    }

    pub(super) fn each_cache(
        &mut self,
        mut visit: impl FnMut(&mut dyn Durable) -> Result<()>,
    ) -> Result<()> {
        let mut result = Ok(());
        for (step, node) in &mut self.nodes {
            node.caches(&mut |cache| {
                if result.is_ok() {
                    result = visit(cache).map_err(|error| error.at(step.place()));
                }
            });
        }
        result
    }
}
