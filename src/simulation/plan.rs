//! A generated job and its input, as plain data.

use fastrand::Rng;
use serde::{Deserialize, Serialize};

/// The one type of event. Its time is in microseconds.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Item {
    pub key: u64,
    pub time: i64,
    pub value: u64,
    /// How often it has yet to go round a loop.
    pub laps: u8,
}

#[derive(Clone)]
pub struct SourcePlan {
    pub name: &'static str,
    /// `None` is a record that cannot be read.
    pub partitions: Vec<Vec<Option<Item>>>,
    pub delay: i64,
    /// The name of its source function, if it has one.
    pub function: Option<&'static str>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    /// Every result depends on the exact order of all earlier calls.
    Ledger,
    /// Sums by window, which no order changes.
    Windows,
    /// Windows in time order, and results that depend on all strictly earlier events.
    OrderedWindows,
    /// Windows inside a feedback loop.
    Loop,
}

#[derive(Clone, Copy, Debug)]
pub struct StepPlan {
    pub name: &'static str,
    pub kind: Kind,
    pub visits: bool,
    /// Whether its output also goes to a sink of its own.
    pub tapped: bool,
}

/// What the handlers need to know of the job.
#[derive(Clone, Copy, Debug)]
pub struct Traits {
    pub keys: u64,
    /// The scale of event time, so that queues span one bucket or many.
    pub unit: i64,
    /// Whether records are unreadable and calls fail, under `--on-error divert`.
    pub failing: bool,
    /// Bytes added to each entry of a list or map, so that a few fill a page.
    pub padding: usize,
}

#[derive(Clone)]
pub struct Plan {
    pub sources: Vec<SourcePlan>,
    /// Whether the stream forks into two stateless steps, and joins again.
    pub forks: bool,
    pub steps: Vec<StepPlan>,
    pub traits: Traits,
}

pub fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

pub fn one_in(random: &mut Rng, chances: u32) -> bool {
    random.u32(..chances) == 0
}

impl Plan {
    /// A job whose partitions have up to `records` records each.
    pub fn generate(random: &mut Rng, records: usize) -> Self {
        let traits = Traits {
            keys: pick(random, &[1, 3, 8, 40]),
            unit: pick(random, &[1, 300_000]),
            failing: !one_in(random, 3),
            padding: pick(random, &[0, 0, 700]),
        };
        let names = [("left", "sift-left"), ("right", "sift-right")];
        let sources = names[..random.usize(1..=2)].iter().map(|(name, function)| SourcePlan {
            name,
            partitions: (0..random.usize(1..=3))
                .map(|_| partition(random, records, traits))
                .collect(),
            delay: pick(random, &[0, 4, 25]) * traits.unit,
            function: random.bool().then_some(function),
        });
        let sources = sources.collect();
        // Ids of timers' output have no documented order, so only the first step may depend on ties.
        let tie_free = [Kind::Windows, Kind::OrderedWindows, Kind::Loop];
        let first = if one_in(random, 3) { pick(random, &tie_free) } else { Kind::Ledger };
        let mut kinds = vec![("first", first)];
        if random.bool() {
            kinds.push(("second", pick(random, &tie_free)));
        }
        let steps = kinds.into_iter().map(|(name, kind)| StepPlan {
            name,
            kind,
            visits: !one_in(random, 3),
            tapped: one_in(random, 4),
        });
        Self { steps: steps.collect(), sources, forks: one_in(random, 3), traits }
    }

    pub fn records(&self) -> usize {
        self.sources.iter().flat_map(|source| &source.partitions).map(Vec::len).sum()
    }
}

/// Times drift forward from around 1970, with ties, stragglers and the odd leap.
fn partition(random: &mut Rng, records: usize, traits: Traits) -> Vec<Option<Item>> {
    let mut front = random.i64(-60..20);
    let record = |_| {
        front += if one_in(random, 30) { 50 } else { random.i64(0..4) };
        let behind = if one_in(random, 4) { random.i64(0..12) } else { 0 };
        let item = Item {
            key: random.u64(..traits.keys),
            time: (front - behind) * traits.unit,
            value: random.u64(..1 << 40),
            laps: pick(random, &[0, 0, 1, 4]),
        };
        (!(traits.failing && one_in(random, 20))).then_some(item)
    };
    let mut all: Vec<_> = (0..records).map(record).collect();
    all.truncate(random.usize(..=records * 3 / 2));
    all
}
