//! Who still needs each table. A table goes once the open database has dropped it, no kept
//! checkpoint names it, and no reader that could have seen it is still at work. An inherited
//! table is only forgotten here, and left to [`Legacy`](crate::Legacy).

use crate::checkpoint::CHECKPOINTS;
use crate::{Checkpoint, Error, Objects};
use parking_lot::Mutex;
use slatedb::VersionedManifest;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub(crate) const TABLES: &str = "store/tables/";

/// The object that holds a table.
pub(crate) fn table_object(table: &str) -> String {
    format!("{TABLES}{table}.sst")
}

pub(crate) fn tables_of(manifest: &VersionedManifest) -> impl Iterator<Item = String> {
    manifest.all_sst_views().map(|view| view.sst.id.value().to_string())
}

pub(crate) struct Ledger {
    objects: Objects,
    book: Mutex<Book>,
}

#[derive(Default)]
struct Book {
    /// Orders the births and deaths of tables and pins. Earlier runs are at zero.
    tick: u64,
    tables: BTreeMap<String, Life>,
    held: BTreeSet<Checkpoint>,
    /// Each pin's first tick, with its last and the newest manifest when it was made.
    pins: BTreeMap<u64, (Option<u64>, u64)>,
    newest_manifest: u64,
}

#[derive(Default)]
struct Life {
    born: u64,
    /// The last manifest that named it. None while it is being written.
    last_named: Option<u64>,
    died: Option<u64>,
    checkpoints: usize,
}

/// Keeps every table that the open database has while the pin is open.
pub(crate) struct Pin {
    ledger: Arc<Ledger>,
    start: u64,
}

impl Ledger {
    pub fn new(objects: &Objects) -> Arc<Self> {
        Arc::new(Self { objects: objects.clone(), book: Mutex::default() })
    }

    /// Picks a run number above that of every stored checkpoint. Stores that are open together
    /// differ in their `lane`, and so in their number.
    pub fn begin_run(&self, lane: u8) -> Result<u32, Error> {
        let names = self.objects.list(CHECKPOINTS)?;
        let last = names.iter().filter_map(|name| Checkpoint::run_of(name)).max().unwrap_or(0);
        Ok((last | 0xff) + 1 + u32::from(lane))
    }

    /// Call this before the table's object exists.
    pub fn born(&self, table: &str) {
        let mut book = self.book.lock();
        let born = book.next_tick();
        book.tables.insert(table.to_owned(), Life { born, ..Life::default() });
    }

    /// Call this with every manifest of the open database, in order.
    pub fn record(&self, manifest: &VersionedManifest) {
        let mut book = self.book.lock();
        book.newest_manifest = manifest.id();
        for table in tables_of(manifest) {
            let life = book.tables.entry(table).or_default();
            (life.last_named, life.died) = (Some(manifest.id()), None);
        }
    }

    /// Notes the death of the tables that were dropped before `read_by`, which readers now use.
    pub fn bury(&self, read_by: &VersionedManifest) {
        let read: BTreeSet<String> = tables_of(read_by).collect();
        let mut book = self.book.lock();
        let (now, version) = (book.next_tick(), read_by.id().min(book.newest_manifest));
        for (table, life) in &mut book.tables {
            if life.last_named.is_some_and(|named| named < version) && !read.contains(table) {
                life.died.get_or_insert(now);
            }
        }
    }

    /// The oldest manifest that is unrecorded, or that a pending checkpoint may name.
    pub fn oldest_needed_manifest(&self) -> u64 {
        let book = self.book.lock();
        let open = book.pins.values().filter(|(end, _)| end.is_none());
        open.map(|(_, manifest)| *manifest).min().unwrap_or(book.newest_manifest)
    }

    pub fn pin(self: &Arc<Self>) -> Pin {
        let mut book = self.book.lock();
        let (start, manifest) = (book.next_tick(), book.newest_manifest);
        book.pins.insert(start, (None, manifest));
        Pin { ledger: self.clone(), start }
    }

    pub fn hold(&self, checkpoint: &Checkpoint, tables: Vec<String>) {
        let mut book = self.book.lock();
        if book.held.insert(checkpoint.clone()) {
            for table in tables {
                let inherited = || Life { died: Some(0), ..Life::default() };
                book.tables.entry(table).or_insert_with(inherited).checkpoints += 1;
            }
        }
    }

    /// Removes this store's checkpoints, but for `live` and those that a commit may yet name.
    /// One caller at a time.
    pub fn retain(&self, live: &[Checkpoint]) -> Result<(), Error> {
        let (live, book) = (BTreeSet::from_iter(live), self.book.lock());
        let newest = book.held.iter().rfind(|held| live.contains(held));
        let old = book.held.iter().filter(|held| Some(*held) < newest && !live.contains(held));
        let old = Vec::from_iter(old.cloned());
        drop(book);
        old.iter().try_for_each(|checkpoint| self.release(checkpoint))
    }

    fn release(&self, checkpoint: &Checkpoint) -> Result<(), Error> {
        // Read again, because thousands of kept commits would not fit their lists in memory.
        let tables = checkpoint.load(&self.objects)?.tables;
        self.objects.discard(&checkpoint.name())?;
        let mut book = self.book.lock();
        book.held.remove(checkpoint);
        for table in tables {
            book.tables.entry(table).and_modify(|life| life.checkpoints -= 1);
        }
        Ok(())
    }

    /// The tables of earlier runs that this store still needs.
    pub fn inherited(&self) -> Vec<String> {
        let book = self.book.lock();
        let inherited = book.tables.iter().filter(|(_, life)| life.born == 0);
        inherited.map(|(table, _)| table.clone()).collect()
    }

    /// Removes the tables that nobody needs.
    pub fn free(&self) -> Result<(), Error> {
        let mut book = self.book.lock();
        let Book { tables, pins, .. } = &mut *book;
        let unneeded = tables.extract_if(.., |_, life| {
            let Some(died) = life.died else { return false };
            let mut earlier_pins = pins.range(..died).map(|(_, (end, _))| *end);
            let pinned = earlier_pins.any(|end| end.is_none_or(|end| life.born < end));
            life.checkpoints == 0 && !pinned
        });
        let unneeded = Vec::from_iter(unneeded);
        drop(book);
        for (table, life) in unneeded {
            match life.born {
                0 => self.objects.forget(&table_object(&table)),
                _ => self.objects.discard(&table_object(&table))?,
            }
        }
        Ok(())
    }
}

impl Book {
    fn next_tick(&mut self) -> u64 {
        self.tick += 1;
        self.tick
    }
}

impl Pin {
    /// Keeps the tables pinned so far, and no later ones.
    pub fn close(&self) {
        let mut book = self.ledger.book.lock();
        let now = book.next_tick();
        book.pins.entry(self.start).and_modify(|(end, _)| *end = Some(now));
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        self.ledger.book.lock().pins.remove(&self.start);
    }
}
