//! An iterator as a source.

use crate::{Data, Error, Read, Records, Result, Source};

/// Reads an iterator's items, as one partition.
///
/// On resuming, it skips as many items as were committed, so the iterator must give the same ones
/// in every run.
pub struct Iter<I> {
    items: I,
    taken: u64,
}

impl<I: Iterator> Iter<I> {
    /// A source of these items.
    pub fn new(items: impl IntoIterator<IntoIter = I>) -> Self {
        Self { items: items.into_iter(), taken: 0 }
    }
}

impl<I: Iterator<Item: Data> + Send + 'static> Source for Iter<I> {
    type Event = I::Item;
    type Position = u64;

    fn partitions(&mut self) -> Result<Vec<String>> {
        Ok(vec!["items".into()])
    }

    fn read(
        &mut self,
        _: &str,
        position: &mut Option<u64>,
        out: &mut Records<I::Item>,
    ) -> Result<Read> {
        let position = position.get_or_insert(0);
        if *position > self.taken {
            self.items.nth((*position - self.taken - 1) as usize).ok_or_else(|| {
                Error::input(format_args!("{position} items were read before, but the iterator now has fewer. Give it the same items, or use another --state"))
            })?;
        }
        let mut read = Read::More;
        while read == Read::More && !out.is_full() {
            match self.items.next() {
                Some(item) => {
                    out.push(item);
                    *position += 1;
                }
                None => read = Read::End,
            }
        }
        self.taken = *position;
        Ok(read)
    }
}
