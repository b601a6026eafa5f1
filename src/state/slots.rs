//! One typed value per cache slot, with the copies that undo a failed call.

use super::frame::Stored;
use super::prefetch::prefetch;
use super::table::Cells;
use crate::Result;

/// Values to a shelf. One long vector would be copied whenever it doubles, and held twice.
const SHELF: usize = 1 << 12;

pub(crate) struct Slots<V> {
    /// Each ends after its last slot that ever held a value, so unused state takes no memory.
    shelves: Vec<Vec<Option<V>>>,
    undo: Vec<(usize, Option<V>)>,
}

impl<V: Stored> Slots<V> {
    pub fn new() -> Self {
        Self { shelves: Vec::new(), undo: Vec::new() }
    }

    #[inline]
    fn place(&self, slot: usize) -> Option<&Option<V>> {
        self.shelves.get(slot / SHELF)?.get(slot % SHELF)
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<&V> {
        self.place(slot)?.as_ref()
    }

    #[inline]
    pub fn edit(&mut self, slot: usize, undoable: bool) -> &mut Option<V> {
        if self.place(slot).is_none() {
            self.make_place(slot);
        }
        let value = &mut self.shelves[slot / SHELF][slot % SHELF];
        if undoable && self.undo.last().is_none_or(|(last, _)| *last != slot) {
            self.undo.push((slot, value.clone()));
        }
        value
    }

    #[inline(never)]
    fn make_place(&mut self, slot: usize) {
        let (number, place) = (slot / SHELF, slot % SHELF);
        self.shelves.resize_with(self.shelves.len().max(number + 1), Vec::new);
        let shelf = &mut self.shelves[number];
        if number > 0 {
            shelf.reserve_exact(SHELF - shelf.len());
        }
        shelf.resize_with(place + 1, || None);
    }

    #[inline]
    pub fn prefetch(&self, slot: usize) {
        self.place(slot).into_iter().for_each(prefetch);
    }

    /// Ends a call: keeps its changes, or puts the copies back.
    pub fn settle(&mut self, keep: bool) {
        if keep {
            self.undo.clear();
        }
        while let Some((slot, old)) = self.undo.pop() {
            *self.edit(slot, false) = old;
        }
    }
}

impl<V: Stored> Cells for Slots<V> {
    #[inline]
    fn is_empty(&mut self, slot: usize) -> bool {
        self.get(slot).is_none()
    }

    #[inline]
    fn encode(&mut self, slot: usize, out: &mut Vec<u8>) -> Result<()> {
        self.get(slot).map_or(Ok(()), |value| value.encode(out))
    }

    fn decode(&mut self, slot: usize, bytes: &[u8]) -> Result<()> {
        if !bytes.is_empty() {
            *self.edit(slot, false) = Some(V::decode(bytes)?);
        } else if self.get(slot).is_some() {
            *self.edit(slot, false) = None;
        }
        Ok(())
    }

    fn retain(&mut self, keep: &[bool]) {
        let mut next = 0;
        for (shelf, keep) in std::mem::take(&mut self.shelves).into_iter().zip(keep.chunks(SHELF)) {
            let mut values = shelf.into_iter();
            for keep in keep {
                if let Some(value) = values.next().flatten().filter(|_| *keep) {
                    *self.edit(next, false) = Some(value);
                }
                next += usize::from(*keep);
            }
        }
    }

    fn weigh(&mut self, slot: usize) -> usize {
        let inline =
            |value: &Option<V>| size_of_val(value) + value.as_ref().map_or(0, V::heap_size);
        self.place(slot).map_or(0, inline)
    }
}
