//! Turns sorted items into rows, pages and wakes. Each state of a key that has items is replaced.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::sync::Arc;

use forebay_value::Time;

use super::items::{Item, Leaf, Undecoded, page_address};
use super::rows::{TableRows, Wanted};
use super::staging::{Content, Sorted, Staged, Target};
use super::step::{Cell, StepRows};
use super::view::View;
use super::writer::Writer;
use crate::commit::catalog::StateKind;
use crate::state::expiring::Expiring;
use crate::state::frame::{Stored, cells_of, row_of};
use crate::state::key::{Key, KeyBytes};
use crate::state::keyed::{CLOCK_TIMERS, CLOCK_WAKES, WAKES, wake_tie};
use crate::state::list::Run;
use crate::state::node::{Entries, Node, Root};
use crate::state::pages::entries_per_page;
use crate::state::queue_row::take_rank;
use crate::state::timers::{Pending, Wake};
use crate::state::tree::MOST_CHILDREN;
use crate::{Error, Result};

/// About what an entry takes in a job's memory, beyond its bytes.
const ENTRY_OVERHEAD: usize = 24;

/// Returns how many keys were written.
pub(super) fn apply(base: &Arc<View>, mut sorted: Sorted, writer: &mut Writer) -> Result<u64> {
    let (mut steps, mut keys) = (BTreeMap::new(), 0);
    let is_queued = |row: &Staged| matches!(row.content, Content::Queued(..));
    while let Some(first) = sorted.peek().map(|row| row.target.clone()) {
        if let Some(Staged { content: Content::Queued(rank, entry), .. }) =
            sorted.next_if(is_queued)?
        {
            let rank = take_rank(&rank)?;
            writer.push(first.state, first.group, (rank.time, rank.tie), entry)?;
            continue;
        }
        let (step, table) = match steps.entry(first.step) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                let mut all = base.manifest.catalog.steps.iter();
                let name = all.find(|(_, step)| step.number == first.step).map_or("", |it| it.0);
                new.insert(StepRows::load(base, name, Wanted::default())?)
            }
        };
        replace_key(step, table, &first, &mut sorted, writer)?;
        keys += 1;
    }
    Ok(keys)
}

fn replace_key(
    step: &StepRows,
    table: &TableRows,
    first: &Target,
    sorted: &mut Sorted,
    writer: &mut Writer,
) -> Result<()> {
    let address = first.address();
    let old = table.get(&address)?.unwrap_or_default();
    let mut row =
        BTreeMap::from_iter(cells_of(&old)?.into_iter().map(|(at, cell)| (at, cell.to_vec())));
    let is_own =
        |it: &&Target| (it.step, it.group, &it.key) == (first.step, first.group, &first.key);
    while let Some(target) = sorted.peek().map(|row| &row.target).filter(is_own).cloned() {
        let (name, state) = step.state(target.state)?;
        if let Some(bytes) = row.remove(&state.number) {
            let cell = Cell { name, state, bytes: &bytes };
            for (page, _) in step.walk(&address, &cell, &mut |_| Ok(()))? {
                writer.put(state.number, page_address(&address, page), Vec::new())?;
            }
        }
        let by_clock = name == CLOCK_TIMERS;
        let wakes = step.entry.states.get(if by_clock { CLOCK_WAKES } else { WAKES });
        let wakes =
            wakes.ok_or_else(|| Error::state("the step has no queue for its timers"))?.number;
        let mut builder = Builder { sorted, writer, target: &target, pages: 0 };
        let cell = match state.layout.kind {
            StateKind::Value | StateKind::Queue => builder.value(),
            StateKind::List => builder.list(),
            StateKind::Map => builder.tree::<Undecoded>(wakes, |_| None),
            StateKind::Expiring => builder.tree::<Expiring<Undecoded>>(wakes, |it| Some(it.time)),
            StateKind::Timers if by_clock => builder.tree::<Pending>(wakes, |it| Some(it.time)),
            StateKind::Timers => builder.tree::<Pending>(wakes, |it| Some(it.time.max(it.floor))),
        };
        row.extend(cell?.map(|cell| (state.number, cell)));
    }
    writer.put(first.step, address, row_of(row)?)
}

/// Builds one cell, and writes each page as it fills. Without items there is no cell.
struct Builder<'a> {
    sorted: &'a mut Sorted,
    writer: &'a mut Writer,
    target: &'a Target,
    pages: u64,
}

impl Builder<'_> {
    fn next(&mut self) -> Result<Option<Item>> {
        while let Some(row) = self.sorted.next_if(|row| row.target == *self.target)? {
            if let Content::Appended(item) | Content::Unique(item) = row.content {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    fn add_page(&mut self, page: &impl Stored) -> Result<u64> {
        let address = page_address(&self.target.address(), self.pages);
        self.writer.put(self.target.state, address, encoded(page)?)?;
        self.pages += 1;
        Ok(self.pages - 1)
    }

    fn value(&mut self) -> Result<Option<Vec<u8>>> {
        let mut value = None;
        while let Some(item) = self.next()? {
            value = Some(item.value);
        }
        Ok(value)
    }

    fn list(&mut self) -> Result<Option<Vec<u8>>> {
        let mut tail = None;
        while let Some(item) = self.next()? {
            let run = tail.get_or_insert_with(|| {
                let page_length =
                    entries_per_page(item.value.len() + ENTRY_OVERHEAD, 1, 512) as u32;
                Run { pages_before: 0, page_length, entries: Vec::new() }
            });
            if run.entries.len() == run.page_length as usize {
                self.add_page(&*run)?;
                run.entries.clear();
                run.pages_before += 1;
            }
            run.entries.push(Undecoded::new(item.value));
        }
        tail.as_ref().map(encoded).transpose()
    }

    /// `wake_at` says when the queue `wakes` must look at an item.
    fn tree<E: Leaf>(
        &mut self,
        wakes: u32,
        wake_at: fn(&Item) -> Option<Time>,
    ) -> Result<Option<Vec<u8>>> {
        let (mut leaf, mut children): (Entries<E>, Entries<u64>) = Default::default();
        let (mut len, mut leaf_length) = (0, 0);
        while let Some(item) = self.next()? {
            if len == 0 {
                let bytes = item.entry.len() + item.value.len() + 2 * ENTRY_OVERHEAD;
                leaf_length = entries_per_page(bytes, 2, 64);
            } else if leaf.len() == leaf_length {
                let least = leaf[0].0.clone();
                children.push((least, self.add_page(&Node::Leaf(std::mem::take(&mut leaf)))?));
            }
            let (entry, at) = (KeyBytes::new(&item.entry), wake_at(&item));
            if let Some(at) = at {
                let key = Key::in_group(self.target.group, &self.target.key);
                let tie = wake_tie(&key, &entry, item.time);
                let wake = Wake { key: key.bytes, state: self.target.state, entry: entry.clone() };
                self.writer.push(wakes, key.group, (at, tie), wake.into())?;
            }
            leaf.push((entry, E::of(item, at.unwrap_or_default())));
            len += 1;
        }
        let Some(least) = leaf.first().map(|(key, _)| key.clone()) else { return Ok(None) };
        let mut node = Node::Leaf(leaf);
        if !children.is_empty() {
            children.push((least, self.add_page(&node)?));
            node = Node::Inner(self.top_level::<E>(children)?);
        }
        let leaf_length = leaf_length as u32;
        encoded(&Root { node, len, next_page: self.pages, leaf_length }).map(Some)
    }

    /// Adds levels of inner nodes until the rest fits the root.
    fn top_level<E: Leaf>(&mut self, mut children: Entries<u64>) -> Result<Entries<u64>> {
        while children.len() > MOST_CHILDREN {
            let mut parents = Vec::new();
            for some in children.chunks(MOST_CHILDREN) {
                parents.push((some[0].0.clone(), self.add_page(&Node::<E>::Inner(some.into()))?));
            }
            children = parents;
        }
        Ok(children)
    }
}

fn encoded(value: &impl Stored) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    value.encode(&mut bytes).map(|()| bytes)
}
