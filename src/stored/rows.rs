//! A table of one commit: its rows in the store, overlaid by its journal.
//!
//! The journal is held in memory, as it is by the job, whose budget bounds it.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::sync::Arc;

use forebay_store::Scan;

use super::view::View;
use crate::Result;
use crate::state::journal::Journal;
use crate::state::key::{GROUPS, store_key, store_range};

/// A key group, and a row's key within it.
pub(super) type Address = (u16, Vec<u8>);

/// The rows that will be asked for.
#[derive(Clone, Copy, Default)]
pub(super) struct Wanted<'a> {
    pub group: Option<u16>,
    /// A page's key starts with its owner's.
    pub prefix: &'a [u8],
}

pub(super) struct TableRows {
    view: Arc<View>,
    table: u32,
    spilled: bool,
    /// An empty value hides the store's row.
    journal: BTreeMap<Address, Vec<u8>>,
}

impl TableRows {
    pub fn load(view: &Arc<View>, table: u32, wanted: Wanted<'_>) -> Result<Self> {
        let record = view.manifest.tables.get(&table).cloned().unwrap_or_default();
        let (spilled, mut journal) = (record.spilled, BTreeMap::new());
        let backing = view.backing(wanted.group.map_or(0..GROUPS, |group| group..group + 1))?;
        let replayed = Journal::new(table, backing, record).replay(|group, key, value| {
            if key.starts_with(wanted.prefix) && value.is_empty() && !spilled {
                journal.remove(&(group, key.to_vec()));
            } else if key.starts_with(wanted.prefix) {
                journal.insert((group, key.to_vec()), value.to_vec());
            }
            Ok(())
        });
        replayed.map_err(|error| view.explain(error))?;
        Ok(Self { view: view.clone(), table, spilled, journal })
    }

    pub fn get(&self, address: &Address) -> Result<Option<Vec<u8>>> {
        if let Some(value) = self.journal.get(address) {
            return Ok((!value.is_empty()).then(|| value.clone()));
        }
        let Some(snapshot) = self.view.snapshot(address.0).filter(|_| self.spilled) else {
            return Ok(None);
        };
        let mut key = Vec::new();
        store_key(&mut key, address.0, self.table, &address.1);
        snapshot.get(&key).map_err(|error| self.view.explain(error))
    }

    /// All rows, by group and then by key.
    pub fn into_scan(self) -> impl Iterator<Item = Result<(Address, Vec<u8>)>> + Send {
        let Self { view, table, spilled, journal } = self;
        let mut store =
            StoreScan { view, table, next: if spilled { 0 } else { GROUPS }, open: None };
        let mut older = std::iter::from_fn(move || store.next_row().transpose()).peekable();
        let mut newer = journal.into_iter().peekable();
        std::iter::from_fn(move || {
            loop {
                let order = match (older.peek(), newer.peek()) {
                    (Some(Ok((stored, _))), Some((journaled, _))) => stored.cmp(journaled),
                    (Some(_), _) => Ordering::Less,
                    (None, _) => Ordering::Greater,
                };
                match order {
                    Ordering::Less => return older.next(),
                    Ordering::Equal => drop(older.next()),
                    Ordering::Greater => {}
                }
                let row = newer.next()?;
                if !row.1.is_empty() {
                    return Some(Ok(row));
                }
            }
        })
    }
}

struct StoreScan {
    view: Arc<View>,
    table: u32,
    /// The group after the open one.
    next: u16,
    /// With the length of what comes before a row's own key.
    open: Option<(Scan, usize)>,
}

impl StoreScan {
    fn next_row(&mut self) -> Result<Option<(Address, Vec<u8>)>> {
        loop {
            if let Some((scan, prefix)) = &mut self.open
                && let Some((key, value)) = scan.next().map_err(|it| self.view.explain(it))?
            {
                return Ok(Some(((self.next - 1, key[*prefix..].to_vec()), value.to_vec())));
            }
            if self.next == GROUPS {
                return Ok(None);
            }
            let (from, until) = store_range(self.next, self.table);
            let scan = self.view.snapshot(self.next).map(|snapshot| snapshot.scan(&from, &until));
            let scan = scan.transpose().map_err(|error| self.view.explain(error))?;
            (self.open, self.next) = (scan.map(|scan| (scan, from.len())), self.next + 1);
        }
    }
}
