//! What a commit records of rejected records: where they are, and which have been fed in again.

use std::collections::BTreeMap;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::ticket::{Ticket, epoch_of};
use crate::api::job::REJECTED;
use crate::commit::manifest::Manifest;

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Ledger {
    /// The aside folder, unless it is the one in the state folder.
    pub folder: Option<String>,
    /// The epochs that this state has been through. A restore leaves a gap.
    history: Vec<Stretch>,
    /// By file, the lines that were fed, in order.
    fed: BTreeMap<String, Vec<Range<u64>>>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Stretch {
    generation: u64,
    epochs: Range<u64>,
}

impl Ledger {
    pub fn of(manifest: &Manifest) -> Self {
        let step = manifest.catalog.steps.get(REJECTED);
        let progress = step.and_then(|step| manifest.steps.get(&step.number));
        progress.and_then(|progress| progress.ledger.clone()).unwrap_or_default()
    }

    pub fn add_epoch(&mut self, generation: u64, epoch: u64) {
        match self.history.last_mut() {
            Some(last) if last.generation == generation => last.epochs.end = epoch + 1,
            _ => self.history.push(Stretch { generation, epochs: epoch..epoch + 1 }),
        }
    }

    pub fn last_epoch(&self) -> Option<u64> {
        self.history.last()?.epochs.end.checked_sub(1)
    }

    /// The generation that wrote a rejected file, unless a restore has undone that.
    pub fn generation_of(&self, file: &str) -> Option<u64> {
        let epoch = epoch_of(file)?;
        let stretch = self.history.iter().find(|stretch| stretch.epochs.contains(&epoch));
        stretch.map(|stretch| stretch.generation)
    }

    pub fn was_fed(&self, file: &str, line: u64) -> bool {
        let ranges = self.fed.get(file).map_or(&[][..], Vec::as_slice);
        let at = ranges.partition_point(|range| range.end <= line);
        ranges.get(at).is_some_and(|range| range.contains(&line))
    }

    /// Returns whether it is the first time.
    pub fn note_fed(&mut self, Ticket { file, line, .. }: &Ticket) -> bool {
        if self.was_fed(file, *line) {
            return false;
        }
        let ranges = self.fed.entry(file.clone()).or_default();
        let mut at = ranges.partition_point(|range| range.end <= *line);
        match at.checked_sub(1).filter(|before| ranges[*before].end == *line) {
            Some(before) => (at, ranges[before].end) = (before, line + 1),
            None => ranges.insert(at, *line..line + 1),
        }
        if ranges.get(at + 1).is_some_and(|next| next.start == line + 1) {
            ranges[at].end = ranges.remove(at + 1).end;
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn lines_fed_in_any_order_are_known_and_end_as_one_range() {
        let (mut ledger, mut fed) = (Ledger::default(), BTreeSet::new());
        let mut random = fastrand::Rng::with_seed(1);
        while fed.len() < 40 {
            let (line, stamp) = (random.u64(1..=40), Default::default());
            let ticket = Ticket { job: 0, generation: 0, file: "7-a".into(), line, stamp };
            assert_eq!(ledger.note_fed(&ticket), fed.insert(line));
            assert!((0..42).all(|line| ledger.was_fed("7-a", line) == fed.contains(&line)));
        }
        assert_eq!(ledger.fed["7-a"].len(), 1);
    }
}
