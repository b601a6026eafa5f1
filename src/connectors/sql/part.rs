//! Rows on their way to a table, as a commit stores them.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::connection::{Row, Target};
use super::layout::Layout;
use super::plan::Plan;
use crate::commit::draft::Draft;
use crate::commit::manifest::{PartRecord, Progress, Written};
use crate::connectors::outlet::decode_part;
use crate::runtime::shared::lock;
use crate::runtime::step::Step;
use crate::{Error, Result, SinkContext, Value};

/// A part is sealed at about this size, so that an epoch's rows need not fit in memory.
pub(super) const LARGEST_PART: usize = 4 << 20;

/// Rows that one kind of statement writes. A part is a list of these, with deletions first.
#[derive(Serialize, Deserialize)]
pub(crate) struct Lot {
    /// Named, since the table may be changed before they are published.
    pub columns: Vec<String>,
    pub keys: usize,
    pub deletes: bool,
    pub rows: Vec<Row>,
}

impl Lot {
    pub(super) fn new(plan: &Plan, columns: impl Iterator<Item = usize>, deletes: bool) -> Self {
        let columns = columns.map(|index| plan.columns[index].name.clone()).collect();
        Self { columns, keys: plan.keys, deletes, rows: Vec::new() }
    }

    pub(super) fn target(&self, layout: &Layout) -> Result<Target> {
        let columns = self.columns.iter().map(|name| layout.column(name).cloned());
        let columns = columns.collect::<Result<_>>()?;
        Ok(Target { table: layout.quoted(), columns, keys: self.keys })
    }

    pub fn read_part(context: &SinkContext, part: &PartRecord) -> Result<Vec<Self>> {
        decode_part(part.epoch, &part.blob.read(&context.shared.objects)?)
    }
}

/// About the bytes that some cells take in memory.
pub(super) fn weigh<'a>(cells: impl IntoIterator<Item = &'a Value>) -> usize {
    let heap = |cell: &Value| match cell {
        Value::Text(text) => text.len() + 16,
        Value::Bytes(bytes) => bytes.len() + 16,
        Value::List(_) | Value::Map(_) => forebay_value::heap_size(cell),
        _ => 0,
    };
    cells.into_iter().map(|cell| size_of::<Value>() + heap(cell)).sum::<usize>() + 48
}

/// Adds one worker's parts to the commits.
pub(super) struct Sealer {
    /// Parts sealed in this epoch.
    sealed: u64,
    written: Written,
}

impl Sealer {
    pub fn new(progress: &Progress) -> Self {
        Self { sealed: 0, written: progress.written.unwrap_or_default() }
    }

    pub fn has_parts(&self) -> bool {
        self.sealed > 0
    }

    /// A part sealed `early`, within its epoch, goes to disk at once.
    pub fn seal(&mut self, step: &Step, lots: &[Lot], early: bool) -> Result<()> {
        let lots = Vec::from_iter(lots.iter().filter(|lot| !lot.rows.is_empty()));
        if lots.is_empty() {
            return Ok(());
        }
        let (shared, mut bytes) = (&step.shared, Vec::new());
        forebay_value::encode(&lots, &mut bytes).map_err(Error::output)?;
        let blob = match early {
            true => Draft::write_blob(&shared.draft, &shared.objects, bytes)?,
            false => Draft::add_blob(&shared.draft, bytes),
        };
        let number = self.sealed * shared.workers as u64 + step.worker as u64;
        self.sealed += 1;
        let mut draft = lock(&shared.draft);
        let part = PartRecord { step: step.number, epoch: draft.epoch, number, blob };
        draft.output.push(part);
        Ok(())
    }

    pub fn end_epoch(&mut self, step: &Step, draft: &Mutex<Draft>) -> Result<()> {
        let mut draft = lock(draft);
        self.written.before = self.written.last;
        if std::mem::take(&mut self.sealed) > 0 {
            self.written.last = draft.epoch;
        }
        draft
            .step(step.number)
            .merge(Progress { written: Some(self.written), ..Progress::default() });
        Ok(())
    }
}
