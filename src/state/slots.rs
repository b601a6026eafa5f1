//! One typed value per cache slot, with the copies that undo a failed call.

use super::frame::Stored;
use super::prefetch::prefetch;
use super::table::Cells;
use crate::Result;

pub(crate) struct Slots<V> {
    /// Ends after the last slot that ever held a value, so unused state takes no memory.
    values: Vec<Option<V>>,
    undo: Vec<(usize, Option<V>)>,
}

impl<V: Stored> Slots<V> {
    pub fn new() -> Self {
        Self { values: Vec::new(), undo: Vec::new() }
    }

    #[inline]
    pub fn get(&self, slot: usize) -> Option<&V> {
        self.values.get(slot)?.as_ref()
    }

    #[inline]
    pub fn edit(&mut self, slot: usize, undoable: bool) -> &mut Option<V> {
        if slot >= self.values.len() {
            self.values.resize_with(slot + 1, || None);
        }
        if undoable && self.undo.last().is_none_or(|(last, _)| *last != slot) {
            self.undo.push((slot, self.values[slot].clone()));
        }
        &mut self.values[slot]
    }

    #[inline]
    pub fn prefetch(&self, slot: usize) {
        self.values.get(slot).into_iter().for_each(prefetch);
    }

    /// Ends a call: keeps its changes, or puts the copies back.
    pub fn settle(&mut self, keep: bool) {
        if keep {
            self.undo.clear();
        }
        while let Some((slot, old)) = self.undo.pop() {
            self.values[slot] = old;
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
        } else if let Some(value) = self.values.get_mut(slot) {
            *value = None;
        }
        Ok(())
    }

    fn retain(&mut self, keep: &[bool]) {
        let mut keep = keep.iter();
        self.values.retain(|_| keep.next() == Some(&true));
        self.values.shrink_to(self.values.len() * 2);
    }

    fn weigh(&mut self, slot: usize) -> usize {
        let inline =
            |value: &Option<V>| size_of_val(value) + value.as_ref().map_or(0, V::heap_size);
        self.values.get(slot).map_or(0, inline)
    }
}
