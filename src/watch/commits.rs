//! How the run's commits have gone, and how the present one goes.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use forebay_value::Time;

use crate::commit::manifest::Manifest;

/// The upper bounds of the histogram of commit times, in seconds.
pub(super) const BOUNDS: [f64; 10] = [0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 2.5, 10.0, 60.0];

#[derive(Clone, Default)]
pub(crate) struct Commits {
    pub(super) count: u64,
    pub(super) total: Duration,
    pub(super) within: [u64; BOUNDS.len()],
    pub(super) last_took: Option<Duration>,
    /// The number of the last commit and the time of its cut, be it from an earlier run.
    pub(super) last: Option<(u64, Time)>,
    /// By table, as of that commit.
    pub(super) journal_bytes: BTreeMap<u32, u64>,
    pub(super) under_way_since: Option<Time>,
    /// The sink that is publishing, and since when.
    pub(super) publishing: Option<(u32, Time)>,
    /// By sink, the time that it has taken to publish.
    pub(super) published: BTreeMap<u32, Duration>,
}

impl Commits {
    pub fn begin(&mut self, now: Time) {
        self.under_way_since = Some(now);
    }

    pub fn end(&mut self, manifest: &Manifest, now: Time) {
        let took = now.since(self.under_way_since.take().unwrap_or(now));
        (self.count, self.total, self.last_took) = (self.count + 1, self.total + took, Some(took));
        for (count, bound) in self.within.iter_mut().zip(BOUNDS) {
            *count += u64::from(took.as_secs_f64() <= bound);
        }
        self.stand_at(manifest);
    }

    pub(super) fn stand_at(&mut self, manifest: &Manifest) {
        self.last = (manifest.epoch > 0).then_some((manifest.epoch, manifest.time));
        let tables = manifest.tables.iter().map(|(number, table)| {
            // After a rescale, several workers' sections share their bytes.
            let blobs = table.sections.iter().map(|section| &section.blob);
            let blobs =
                BTreeSet::from_iter(blobs.map(|it| (&it.object, it.bytes.start, it.bytes.end)));
            (*number, blobs.iter().map(|(_, start, end)| end - start).sum::<u64>())
        });
        self.journal_bytes = tables.collect();
    }

    /// Tells which sink publishes from now on.
    pub(super) fn turn_to(&mut self, sink: Option<u32>, now: Time) {
        if let Some((sink, since)) = self.publishing {
            *self.published.entry(sink).or_default() += now.since(since);
        }
        self.publishing = sink.map(|sink| (sink, now));
    }

    pub(super) fn journal_bytes_of(&self, tables: &[u32]) -> u64 {
        tables.iter().filter_map(|table| self.journal_bytes.get(table)).sum()
    }
}
