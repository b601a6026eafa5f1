//! Writes an edit's rows. A few go to the journal. Many go to the store, as a job's would.

use std::collections::BTreeMap;
use std::sync::Mutex;

use forebay_value::Time;

use super::queues::{Entry, Waiting};
use super::rows::Address;
use super::view::View;
use crate::commit::draft::Draft;
use crate::commit::manifest::{Blob, Manifest, TableRecord};
use crate::runtime::environment::Environment;
use crate::runtime::shared::lock;
use crate::state::journal::{Backing, Changes, Journal};
use crate::state::key::GROUPS;
use crate::state::queue::Rank;
use crate::state::queue_row::{encode_run, put_rank};
use crate::{Error, Result};

/// A job loads its whole journal, so an edit adds little to it.
const MOST_HELD: usize = 512 << 10;

pub(super) struct Writer {
    backing: Backing,
    draft: Mutex<Draft>,
    tables: BTreeMap<u32, TableRecord>,
    rows: BTreeMap<u32, Vec<(Address, Vec<u8>)>>,
    held: usize,
    has_spilled: bool,
}

impl Writer {
    pub fn new(base: &View) -> Result<Self> {
        Ok(Self {
            backing: base.backing(0..GROUPS)?,
            draft: Mutex::new(Draft::new(base.manifest.epoch + 1, Environment::real().random())),
            tables: base.manifest.tables.clone(),
            rows: BTreeMap::new(),
            held: 0,
            has_spilled: false,
        })
    }

    /// An empty value deletes.
    pub fn put(&mut self, table: u32, address: Address, value: Vec<u8>) -> Result<()> {
        self.held += address.1.len() + value.len() + size_of::<(Address, Vec<u8>)>();
        self.rows.entry(table).or_default().push((address, value));
        if self.held > MOST_HELD { self.spill() } else { Ok(()) }
    }

    /// Adds an entry to a queue, behind those of the same time and tie.
    pub fn push(
        &mut self,
        table: u32,
        group: u16,
        (time, tie): (Time, [u64; 3]),
        entry: Waiting,
    ) -> Result<()> {
        let record = self.tables.entry(table).or_default();
        record.serial += 1;
        let rank = Rank { time, tie, serial: record.serial };
        let (mut key, mut value) = (Vec::new(), Vec::new());
        put_rank(&mut key, rank);
        encode_run([(rank, &Entry::<false>(entry))].into_iter(), &mut value)?;
        self.put(table, (group, key), value)
    }

    pub fn add_blob(&self, bytes: Vec<u8>) -> Blob {
        Draft::add_blob(&self.draft, bytes)
    }

    fn journal(&mut self, table: u32) -> Journal {
        Journal::new(table, self.backing.clone(), self.tables.remove(&table).unwrap_or_default())
    }

    /// A table's journal goes along, or its older rows would hide the new ones.
    fn spill(&mut self) -> Result<()> {
        (self.held, self.has_spilled) = (0, true);
        for (table, rows) in std::mem::take(&mut self.rows) {
            let mut journal = self.journal(table);
            let mut spiller = journal.spiller();
            journal.replay(|group, key, value| spiller.put(group, key, value))?;
            rows.iter().try_for_each(|((group, key), value)| spiller.put(*group, key, value))?;
            spiller.flush()?;
            journal.clear();
            self.tables.insert(table, TableRecord { spilled: true, ..journal.record });
        }
        Ok(())
    }

    /// Makes all durable, and puts it in the manifest that is to be committed.
    pub fn finish(mut self, manifest: &mut Manifest) -> Result<()> {
        if self.has_spilled {
            self.spill()?;
            manifest.shards = self.backing.store.begin_checkpoint()?.wait()?;
        }
        for (table, rows) in std::mem::take(&mut self.rows) {
            let (mut journal, mut changes) = (self.journal(table), Changes::default());
            for ((group, key), value) in rows {
                changes.put(group, &key, |out| {
                    out.extend(value);
                    Ok(())
                })?;
            }
            journal.commit(changes, &self.draft)?;
            self.tables.insert(table, journal.record);
        }
        let objects = std::mem::take(&mut lock(&self.draft).objects);
        for (name, parts) in objects.into_iter().filter(|(_, parts)| !parts.is_empty()) {
            self.backing.objects.put(&name, parts).map_err(Error::state)?;
        }
        manifest.tables = self.tables;
        self.backing.store.close()
    }
}
