//! The keys of one step, with the pages of their lists and maps.

use std::collections::BTreeMap;
use std::sync::Arc;

use forebay_value::key_to_text;

use super::items::{Each, page_address, walk};
use super::rows::{Address, TableRows, Wanted};
use super::view::View;
use crate::commit::catalog::{StateEntry, StepEntry};
use crate::state::frame::cells_of;
use crate::state::key::{GROUPS, Key};
use crate::{Error, Result};

pub(super) struct StepRows {
    pub name: String,
    pub entry: StepEntry,
    pages: BTreeMap<u32, TableRows>,
}

/// One state of one key.
pub(super) struct Cell<'a> {
    pub name: &'a str,
    pub state: &'a StateEntry,
    pub bytes: &'a [u8],
}

/// A key's rows. Only a step under `key_local` can have several, in different groups.
pub(super) type Found = Vec<(Address, Vec<u8>)>;

impl StepRows {
    /// The step, and the table of its keys.
    pub fn load(view: &Arc<View>, name: &str, wanted: Wanted<'_>) -> Result<(Self, TableRows)> {
        let entry = view.keyed_step(name)?.clone();
        let mut pages = BTreeMap::new();
        for state in entry.states.values().filter(|state| state.layout.kind.has_pages()) {
            pages.insert(state.number, TableRows::load(view, state.number, wanted)?);
        }
        let keys = TableRows::load(view, entry.number, wanted)?;
        Ok((Self { name: name.into(), entry, pages }, keys))
    }

    /// The step as far as one key needs it, and that key's rows.
    pub fn find(view: &Arc<View>, name: &str, key: &[u8]) -> Result<(Self, Found)> {
        let group = (!view.keyed_step(name)?.local).then(|| Key::new(key).group);
        let (step, keys) = Self::load(view, name, Wanted { group, prefix: key })?;
        let mut found = Vec::new();
        for group in group.map_or(0..GROUPS, |group| group..group + 1) {
            let address = (group, key.to_vec());
            found.extend(keys.get(&address)?.map(|row| (address, row)));
        }
        Ok((step, found))
    }

    pub fn state(&self, number: u32) -> Result<(&str, &StateEntry)> {
        let found = self.entry.states.iter().find(|(_, state)| state.number == number);
        let unknown = || format!("step {:?} holds the unknown state {number}", self.name);
        found.map(|(name, state)| (name.as_str(), state)).ok_or_else(|| Error::state(unknown()))
    }

    /// The states that a key's row holds, in order of name, with the engine's own last.
    pub fn cells<'a>(&'a self, row: &'a [u8]) -> Result<Vec<Cell<'a>>> {
        let mut all = Vec::new();
        for (number, bytes) in cells_of(row)? {
            let (name, state) = self.state(number)?;
            all.push(Cell { name, state, bytes });
        }
        all.sort_by_key(|cell| (cell.name.starts_with('$'), cell.name));
        Ok(all)
    }

    /// Presents a cell's items, and returns the number and size of each of its pages.
    pub fn walk(
        &self,
        owner: &Address,
        cell: &Cell<'_>,
        each: Each<'_>,
    ) -> Result<Vec<(u64, usize)>> {
        let (table, mut pages) = (self.pages.get(&cell.state.number), Vec::new());
        let mut fetch = |page: u64| -> Result<Vec<u8>> {
            let row = table.map(|table| table.get(&page_address(owner, page))).transpose()?;
            let row = row.flatten().ok_or_else(|| {
                Error::state(format_args!(
                    "step {:?}: page {page} of the state {:?} of key {:?} is missing, so the state \
                     is damaged. Restore a savepoint or a backup",
                    self.name,
                    cell.name,
                    key_to_text(&owner.1)
                ))
            })?;
            pages.push((page, row.len()));
            Ok(row)
        };
        walk(cell.state.layout.kind, cell.bytes, &mut fetch, each)?;
        Ok(pages)
    }
}

/// A state of a step's keys, by name, or else the only one that the job declared.
pub(super) fn state_named<'a>(
    (step, entry): (&str, &'a StepEntry),
    name: Option<&str>,
) -> Result<(&'a str, &'a StateEntry)> {
    let all = entry.states.iter().filter(|(_, state)| state.layout.kind.is_keyed());
    let own = Vec::from_iter(all.clone().filter(|(name, _)| !name.starts_with('$')));
    let found = match (name, &own[..]) {
        (Some(name), _) => all.clone().find(|(other, _)| *other == name),
        (None, [only]) => Some(*only),
        (None, _) => None,
    };
    found.map(|(name, state)| (name.as_str(), state)).ok_or_else(|| {
        let known = Vec::from_iter(own.iter().map(|(name, _)| name));
        Error::usage(match name {
            Some(name) => format!("step {step:?} has no state {name:?}. It has {known:?}"),
            None => format!("step {step:?} has the states {known:?}. Choose one with --name"),
        })
    })
}
