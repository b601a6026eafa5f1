//! A list per key: full pages in rows of their own, and the last few entries in the key's row.

use std::cell::RefCell;

use forebay_value::{Codec, Native, put_varint};

use super::column::{Column, Paged, RootCells, Roots};
use super::declare::{Binder, ColumnRef, Declarations, State};
use super::frame::{Coded, Element, Stored, put_frame, take_frame, take_number};
use super::pages::{Pages, entries_per_page};
use crate::commit::catalog::StateKind;
use crate::{Error, Result};

/// A list for the current key. An append costs the same at any length, and the list may be
/// larger than memory.
pub struct ListState<T, C = Native> {
    roots: Roots<Run<Coded<T, C>>>,
    pages: RefCell<Pages<Run<Coded<T, C>>>>,
}

/// Consecutive entries, and how many full pages come before them.
#[derive(Clone)]
pub(crate) struct Run<E> {
    pub pages_before: u32,
    pub page_length: u32,
    pub entries: Vec<E>,
}

impl<E> Run<E> {
    fn start(&self) -> usize {
        self.pages_before as usize * self.page_length as usize
    }

    /// The page that holds `index`, and the place in it.
    fn locate(&self, index: usize) -> (u64, usize) {
        let length = self.page_length as usize;
        ((index / length) as u64, index % length)
    }
}

impl<T: Clone + 'static, C: Codec<T>> ListState<T, C> {
    /// The number of entries.
    pub fn len(&self) -> usize {
        self.roots.get().map_or(0, |tail| tail.start() + tail.entries.len())
    }

    /// Whether the list has no entries.
    pub fn is_empty(&self) -> bool {
        self.roots.get().is_none()
    }

    /// Appends an entry.
    pub fn push(&mut self, value: T) {
        let entry = Coded::new(value);
        let tail = self.roots.edit().get_or_insert_with(|| {
            let bytes = size_of::<T>() + Element::heap_size(&entry);
            let page_length = entries_per_page(bytes, 1, 512) as u32;
            Run { pages_before: 0, page_length, entries: Vec::with_capacity(1) }
        });
        if tail.entries.len() == tail.page_length as usize {
            let full = Run { entries: std::mem::take(&mut tail.entries), ..*tail };
            self.pages.get_mut().add(u64::from(tail.pages_before), full);
            tail.pages_before += 1;
        }
        tail.entries.push(entry);
    }

    /// Appends several entries.
    pub fn extend(&mut self, values: impl IntoIterator<Item = T>) {
        values.into_iter().for_each(|value| self.push(value));
    }

    /// Replaces all entries.
    pub fn replace(&mut self, values: impl IntoIterator<Item = T>) {
        self.clear();
        self.extend(values);
    }

    /// A copy of the entry at `index`.
    pub fn get(&self, index: usize) -> Option<T> {
        let tail = self.roots.get()?;
        let entry = match index.checked_sub(tail.start()) {
            Some(place) => tail.entries.get(place).cloned(),
            None => {
                let (page, place) = tail.locate(index);
                self.pages.borrow_mut().get(page).entries.get(place).cloned()
            }
        };
        entry.map(|entry| entry.0)
    }

    /// The entry at `index`, to edit.
    pub fn get_mut(&mut self, index: usize) -> Option<&mut T> {
        if index >= self.len() {
            return None;
        }
        let tail = self.roots.get()?;
        let (page, place) = tail.locate(index);
        let run = if index < tail.start() {
            self.pages.get_mut().get_mut(page)
        } else {
            self.roots.edit().as_mut()?
        };
        run.entries.get_mut(place).map(|entry| &mut entry.0)
    }

    /// Copies of the entries, oldest first, read a page at a time.
    pub fn iter(&self) -> impl Iterator<Item = T> {
        let tails = self.roots.get().into_iter();
        let entries = tails.flat_map(|tail| {
            let pages = 0..u64::from(tail.pages_before);
            let paged = pages.flat_map(|page| self.pages.borrow_mut().get(page).entries.clone());
            paged.chain(tail.entries.iter().cloned())
        });
        entries.map(|entry| entry.0)
    }

    /// Removes all entries.
    pub fn clear(&mut self) {
        let Some(tail) = self.roots.get() else { return };
        for page in 0..u64::from(tail.pages_before) {
            self.pages.get_mut().remove(page);
        }
        *self.roots.edit() = None;
    }
}

impl<E: Element> Stored for Run<E> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        put_frame(out, |out| {
            put_varint(out, u64::from(self.pages_before));
            put_varint(out, u64::from(self.page_length));
            Ok(())
        })?;
        self.entries.iter().try_for_each(|entry| entry.encode_value(out))
    }

    fn decode(mut bytes: &[u8]) -> Result<Self> {
        let mut header = take_frame(&mut bytes)?;
        let mut number = || u32::try_from(take_number(&mut header)?).map_err(Error::state);
        let (pages_before, page_length) = (number()?, number()?.max(1));
        let mut entries = Vec::new();
        while !bytes.is_empty() {
            entries.push(E::decode(&mut header, &mut bytes)?);
        }
        Ok(Self { pages_before, page_length, entries })
    }

    fn heap_size(&self) -> usize {
        let entries: usize = self.entries.iter().map(E::heap_size).sum();
        self.entries.capacity() * size_of::<E>() + entries
    }
}

impl<T: Clone + 'static, C: Codec<T>> Column for ListState<T, C> {
    fn roots(&mut self) -> &mut dyn RootCells {
        &mut self.roots
    }

    fn pages(&mut self) -> Option<&mut dyn Paged> {
        Some(self.pages.get_mut())
    }
}

impl<T: Clone + 'static, C: Codec<T>> State for ListState<T, C> {
    fn declare(name: &str, all: &mut Declarations) {
        all.add::<T, C>(name, StateKind::List);
    }

    fn bind(name: &str, binder: &mut Binder<'_>) -> Result<Self> {
        Ok(Self { roots: binder.roots(name)?, pages: RefCell::new(binder.pages(name)?) })
    }

    #[inline]
    fn columns(&mut self, visit: &mut impl FnMut(ColumnRef<'_>)) {
        visit(ColumnRef(self));
    }
}
