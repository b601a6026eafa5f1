//! Reads SlateDB's tables. Its own `get` builds an iterator for every run for every key, and its
//! scans pass each row through many layers, so both are done here, on the calling thread.

mod block;
mod cursor;
mod filter;
mod index;
mod recent;
mod runs;
mod snapshot;
mod table;

use crate::{Error, Objects};
use bytes::Bytes;
pub(crate) use cursor::Cursor;
pub(crate) use filter::BlockedBloom;
use filter::Line;
use parking_lot::RwLock;
use recent::Recent;
use runs::{Runs, version};
use slatedb::{DbStatus, SstReader};
pub use snapshot::Snapshot;
use std::{ops::Range, sync::Arc};
use table::Source;
use tokio::sync::watch;

pub(crate) struct Reads {
    source: Arc<Source>,
    status: watch::Receiver<DbStatus>,
    memory: usize,
    /// Under one lock, so that a row is always in one or the other.
    rows: RwLock<(Recent, Arc<Runs>)>,
}

struct Probe<'a> {
    bits: Line,
    hash: u64,
    key: &'a [u8],
    position: usize,
    settled: bool,
}

/// The buffers and the answer of one call.
struct Call<'a> {
    passed: Vec<usize>,
    block: Vec<u8>,
    found: &'a mut dyn FnMut(usize, &[u8]),
}

impl Reads {
    pub fn new(
        objects: &Objects,
        indexes: SstReader,
        status: watch::Receiver<DbStatus>,
        memory: usize,
    ) -> Self {
        let source = Arc::new(Source { objects: objects.clone(), indexes });
        Self { source, status, memory, rows: RwLock::default() }
    }

    /// Call this with each batch that SlateDB has taken, in order.
    pub fn written(&self, sequence: u64, packed: Bytes) {
        let batch = recent::Batch::new(sequence, packed);
        self.rows.write().0.add(batch);
        self.follow_manifest();
    }

    fn follow_manifest(&self) {
        let known = self.rows.read().1.version;
        if version(&self.status.borrow().current_manifest) != known {
            let (recent, runs) = &mut *self.rows.write();
            let manifest = self.status.borrow().current_manifest.clone();
            *runs = Arc::new(runs.changed_to(&manifest, self.memory));
            recent.forget_through(manifest.last_l0_seq());
        }
    }

    /// A cursor for each batch and run that has rows in `range`, from newest to oldest.
    pub fn cursors(&self, range: Range<&[u8]>) -> Result<Vec<Cursor>, Error> {
        self.follow_manifest();
        let (mut cursors, rows) = (Vec::new(), self.rows.read());
        for batch in rows.0.newest_first() {
            cursors.extend(Cursor::in_batch(batch, &range)?);
        }
        let runs = rows.1.clone();
        drop(rows);
        for run in 0..runs.runs.len() {
            cursors.extend(Cursor::in_run(&self.source, &runs, run, &range)?);
        }
        Ok(cursors)
    }

    /// Goes through the tables once for all the keys.
    pub fn get_many(
        &self,
        keys: &[&[u8]],
        found: &mut dyn FnMut(usize, &[u8]),
    ) -> Result<(), Error> {
        self.follow_manifest();
        let (mut probes, mut values) = (Vec::with_capacity(keys.len()), Vec::new());
        let order = sorted_positions(keys);
        let rows = self.rows.read();
        for position in order {
            let (key, hash) = (keys[position], filter::hash(keys[position]));
            match rows.0.get(hash, key) {
                Some(change) => values.extend(change.map(|value| (position, value))),
                None => {
                    probes.push(Probe { bits: Line::of(hash), hash, key, position, settled: false })
                }
            }
        }
        let runs = rows.1.clone();
        drop(rows);
        values.into_iter().for_each(|(position, value)| found(position, &value));

        let mut call = Call { passed: Vec::new(), block: Vec::new(), found };
        for run in &runs.runs {
            let (mut spans, mut rest) = (&run[..], &mut probes[..]);
            while let Some(least) = rest.first() {
                spans = &spans[spans.partition_point(|span| *span.last < *least.key)..];
                let Some(span) = spans.split_off_first() else {
                    break;
                };
                let start = rest.partition_point(|probe| *probe.key < *span.first);
                let end = rest.partition_point(|probe| *probe.key <= *span.last);
                if start < end {
                    span.table.look_up(&self.source, &mut rest[start..end], &mut call)?;
                }
                rest = &mut rest[end..];
            }
        }
        Ok(())
    }
}

fn sorted_positions(keys: &[&[u8]]) -> impl Iterator<Item = usize> + use<> {
    let start = |key: &[u8]| {
        let mut start = [0; 8];
        start.iter_mut().zip(key).for_each(|(to, from)| *to = *from);
        u64::from_be_bytes(start)
    };
    let mut order: Vec<(u64, usize)> = keys.iter().map(|key| start(key)).zip(0..).collect();
    order.sort_unstable_by_key(|(start, _)| *start);
    for alike in order.chunk_by_mut(|a, b| a.0 == b.0) {
        alike.sort_unstable_by_key(|(_, position)| keys[*position]);
    }
    order.into_iter().map(|(_, position)| position)
}
