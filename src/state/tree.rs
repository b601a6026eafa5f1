//! A sorted map per key, as a B-tree of cached rows.
//!
//! A small map is one leaf in its key's row. A large one needs only point reads, never a scan of
//! the store. Nodes are not rebalanced: one goes when it is empty.

use std::cell::RefCell;
use std::ops::Bound;

use super::column::{Link, Paged, RootCells, Roots};
use super::declare::Binder;
use super::frame::Element;
use super::key::KeyBytes;
use super::node::{Entries, Node, Root, child_for, search};
use super::pages::{Pages, entries_per_page};
use crate::Result;

pub(crate) const MOST_CHILDREN: usize = 64;

/// A node's page, or `None` for the root.
type Place = Option<u64>;

/// The inner nodes above a leaf, each with the child taken.
type Path = Vec<(Place, usize)>;

pub(crate) struct Tree<E> {
    roots: Roots<Root<E>>,
    pages: RefCell<Pages<Node<E>>>,
}

impl<E: Element> Tree<E> {
    pub fn bind(name: &str, binder: &Binder<'_>) -> Result<Self> {
        Ok(Self { roots: binder.roots(name)?, pages: RefCell::new(binder.pages(name)?) })
    }

    pub fn link(&self) -> &Link {
        &self.roots.link
    }

    pub fn number(&self) -> u32 {
        self.roots.number
    }

    #[inline]
    pub fn roots(&mut self) -> &mut dyn RootCells {
        &mut self.roots
    }

    pub fn pages(&mut self) -> &mut dyn Paged {
        self.pages.get_mut()
    }

    pub fn len(&self) -> usize {
        self.roots.get().map_or(0, |root| root.len as usize)
    }

    #[inline]
    fn read_node<R>(&self, place: Place, read: impl FnOnce(&Node<E>) -> R) -> Option<R> {
        match place {
            None => self.roots.get().map(|root| read(&root.node)),
            Some(page) => Some(read(self.pages.borrow_mut().get(page))),
        }
    }

    #[inline]
    fn edit_node(&mut self, place: Place) -> Option<&mut Node<E>> {
        match place {
            None => self.roots.edit().as_mut().map(|root| &mut root.node),
            Some(page) => Some(self.pages.get_mut().get_mut(page)),
        }
    }

    #[inline]
    fn edit_leaf(&mut self, place: Place) -> Option<&mut Entries<E>> {
        match self.edit_node(place)? {
            Node::Leaf(entries) => Some(entries),
            Node::Inner(_) => None,
        }
    }

    /// The leaf where `key` belongs, and its place there or where it would go.
    #[inline]
    fn locate(
        &self,
        key: &KeyBytes,
        mut passed: impl FnMut(Place, usize),
    ) -> Option<(Place, Result<usize, usize>)> {
        let mut place = None;
        loop {
            let step = self.read_node(place, |node| match node {
                Node::Leaf(entries) => Ok(search(entries, key)),
                Node::Inner(children) => {
                    let child = child_for(children, key);
                    Err((child, children[child].1))
                }
            })?;
            match step {
                Ok(found) => return Some((place, found)),
                Err((child, page)) => {
                    passed(place, child);
                    place = Some(page);
                }
            }
        }
    }

    pub fn read<R>(&self, key: &KeyBytes, read: impl FnOnce(&E) -> R) -> Option<R> {
        let (place, found) = self.locate(key, |_, _| ())?;
        let index = found.ok()?;
        self.read_node(place, |node| match node {
            Node::Leaf(entries) => Some(read(&entries[index].1)),
            Node::Inner(_) => None,
        })?
    }

    pub fn get_mut(&mut self, key: &KeyBytes) -> Option<&mut E> {
        let (place, found) = self.locate(key, |_, _| ())?;
        let index = found.ok()?;
        Some(&mut self.edit_leaf(place)?[index].1)
    }

    pub fn insert(&mut self, key: KeyBytes, entry: E) -> Option<E> {
        let mut path = Path::new();
        let Some((place, found)) = self.locate(&key, |place, child| path.push((place, child)))
        else {
            let bytes = size_of::<(KeyBytes, E)>() + key.heap_size() + entry.heap_size();
            let leaf_length = entries_per_page(bytes, 2, 64) as u32;
            let node = Node::Leaf(vec![(key, entry)]);
            *self.roots.edit() = Some(Root { node, len: 1, next_page: 0, leaf_length });
            return None;
        };
        let entries = self.edit_leaf(place)?;
        let index = match found {
            Ok(index) => return Some(std::mem::replace(&mut entries[index].1, entry)),
            Err(index) => index,
        };
        entries.insert(index, (key, entry));
        let length = entries.len();
        let root = self.roots.edit().as_mut()?;
        root.len += 1;
        if length > root.leaf_length as usize {
            self.split(place, index, path);
        }
        None
    }

    /// Splits an overfull node whose newest entry is at `index`, and then its parents as needed.
    #[cold]
    fn split(&mut self, mut place: Place, mut index: usize, mut path: Path) -> Option<()> {
        loop {
            let node = self.edit_node(place)?;
            // Keys that only grow, such as times, leave full nodes behind.
            let at = if index + 1 == node.len() { index } else { node.len() / 2 };
            let (least, upper) = node.split_off(at);
            let upper = self.add_page(upper)?;
            let Some((parent, child)) = path.pop() else {
                let lower = std::mem::replace(self.edit_node(None)?, Node::Inner(Vec::new()));
                let children = vec![(KeyBytes::new(&[]), self.add_page(lower)?), (least, upper)];
                *self.edit_node(None)? = Node::Inner(children);
                return Some(());
            };
            let Node::Inner(children) = self.edit_node(parent)? else { return None };
            children.insert(child + 1, (least, upper));
            if children.len() <= MOST_CHILDREN {
                return Some(());
            }
            (place, index) = (parent, child + 1);
        }
    }

    fn add_page(&mut self, node: Node<E>) -> Option<u64> {
        let root = self.roots.edit().as_mut()?;
        let page = root.next_page;
        root.next_page += 1;
        self.pages.get_mut().add(page, node);
        Some(page)
    }

    pub fn remove(&mut self, key: &KeyBytes) -> Option<E> {
        self.remove_if(key, |_| true)
    }

    #[inline]
    pub fn remove_if(&mut self, key: &KeyBytes, test: impl FnOnce(&E) -> bool) -> Option<E> {
        let mut path = Path::new();
        let (mut place, found) = self.locate(key, |place, child| path.push((place, child)))?;
        let index = found.ok()?;
        let passes =
            |node: &Node<E>| matches!(node, Node::Leaf(entries) if test(&entries[index].1));
        self.read_node(place, passes)?.then_some(())?;
        let entries = self.edit_leaf(place)?;
        let (_, removed) = entries.remove(index);
        let mut emptied = entries.is_empty();
        while let (true, Some(page), Some((parent, child))) = (emptied, place, path.pop()) {
            self.pages.get_mut().remove(page);
            let Node::Inner(children) = self.edit_node(parent)? else { break };
            children.remove(child);
            (emptied, place) = (children.is_empty(), parent);
        }
        self.shorten(1).map(|()| removed)
    }

    pub fn clear(&mut self) {
        if self.roots.get().is_some() {
            self.drop_nodes(vec![None]);
            *self.roots.edit() = None;
        }
    }

    /// Removes the entries before `bound`, whole pages at a time.
    pub fn clear_before(&mut self, bound: &KeyBytes) -> Option<()> {
        if let Node::Leaf(entries) = &self.roots.get()?.node {
            let (Ok(count) | Err(count)) = search(entries, bound);
            if count > 0 {
                self.edit_leaf(None)?.drain(..count);
                self.shorten(count)?;
            }
            return Some(());
        }
        self.seek(Bound::Excluded(bound), false)?;
        let Some((first_kept, _)) = self.seek(Bound::Included(bound), true) else {
            self.clear();
            return Some(());
        };
        let (mut place, mut removed) = (None, 0);
        while let Node::Inner(children) = self.edit_node(place)? {
            let earlier = children.drain(..child_for(children, &first_kept));
            let earlier = earlier.map(|(_, page)| Some(page)).collect();
            place = Some(children[0].1);
            removed += self.drop_nodes(earlier);
        }
        let entries = self.edit_leaf(place)?;
        removed += entries.drain(..search(entries, &first_kept).ok()?).len();
        self.shorten(removed)
    }

    #[inline]
    fn shorten(&mut self, removed: usize) -> Option<()> {
        let root = self.roots.edit();
        root.as_mut()?.len -= removed as u64;
        root.take_if(|root| root.len == 0);
        Some(())
    }

    /// Removes the pages at and under these places. Returns how many entries they had.
    fn drop_nodes(&mut self, mut places: Vec<Place>) -> usize {
        let mut count = 0;
        while let Some(place) = places.pop() {
            self.read_node(place, |node| match node {
                Node::Inner(children) => {
                    places.extend(children.iter().map(|(_, page)| Some(*page)))
                }
                Node::Leaf(entries) => count += entries.len(),
            });
            if let Some(page) = place {
                self.pages.get_mut().remove(page);
            }
        }
        count
    }

    /// A copy of the nearest entry beyond `bound`, going up or down.
    pub fn seek(&self, bound: Bound<&KeyBytes>, upward: bool) -> Option<(KeyBytes, E)> {
        self.seek_under(None, bound, upward)
    }

    fn seek_under(
        &self,
        place: Place,
        bound: Bound<&KeyBytes>,
        upward: bool,
    ) -> Option<(KeyBytes, E)> {
        let step = self.read_node(place, |node| match node {
            Node::Leaf(entries) => Ok(nearest(entries, bound, upward).cloned()),
            Node::Inner(children) => {
                let child = match bound {
                    Bound::Included(key) | Bound::Excluded(key) => child_for(children, key),
                    Bound::Unbounded if upward => 0,
                    Bound::Unbounded => children.len() - 1,
                };
                let next = if upward { child + 1 } else { child.wrapping_sub(1) };
                Err((children[child].1, children.get(next).map(|(_, page)| *page)))
            }
        })?;
        step.unwrap_or_else(|(page, next)| {
            self.seek_under(Some(page), bound, upward)
                .or_else(|| self.seek_under(Some(next?), Bound::Unbounded, upward))
        })
    }

    /// Shows the entries before `bound` in order, without copying those of a map that is one leaf.
    pub fn try_each_before(
        &self,
        bound: &KeyBytes,
        mut look: impl FnMut(&E) -> Result<()>,
    ) -> Result<()> {
        if let Some(Root { node: Node::Leaf(entries), .. }) = self.roots.get() {
            let mut before = entries.iter().take_while(|(key, _)| key.compare(bound).is_lt());
            return before.try_for_each(|(_, entry)| look(entry));
        }
        self.range(Bound::Unbounded, Bound::Excluded(bound.clone())).try_for_each(|it| look(&it.1))
    }

    pub fn first_key(&self) -> Option<KeyBytes> {
        match &self.roots.get()?.node {
            Node::Leaf(entries) => entries.first().map(|(key, _)| key.clone()),
            Node::Inner(_) => self.seek(Bound::Unbounded, true).map(|(key, _)| key),
        }
    }

    pub fn range(&self, lower: Bound<KeyBytes>, upper: Bound<KeyBytes>) -> TreeRange<'_, E> {
        TreeRange { tree: self, lower, upper }
    }

    pub fn iter(&self) -> TreeRange<'_, E> {
        self.range(Bound::Unbounded, Bound::Unbounded)
    }
}

fn nearest<'a, E>(
    entries: &'a Entries<E>,
    bound: Bound<&KeyBytes>,
    upward: bool,
) -> Option<&'a (KeyBytes, E)> {
    let gap = match bound {
        Bound::Unbounded if upward => 0,
        Bound::Unbounded => entries.len(),
        Bound::Included(key) | Bound::Excluded(key) => match search(entries, key) {
            Ok(index) => index + usize::from(matches!(bound, Bound::Excluded(_)) == upward),
            Err(index) => index,
        },
    };
    entries.get(if upward { gap } else { gap.checked_sub(1)? })
}

pub(crate) struct TreeRange<'a, E> {
    tree: &'a Tree<E>,
    lower: Bound<KeyBytes>,
    upper: Bound<KeyBytes>,
}

impl<E: Element> TreeRange<'_, E> {
    fn advance(&mut self, upward: bool) -> Option<(KeyBytes, E)> {
        let (near, far) =
            if upward { (&mut self.lower, &self.upper) } else { (&mut self.upper, &self.lower) };
        let (key, entry) = self.tree.seek(near.as_ref(), upward)?;
        let inside = match far {
            Bound::Unbounded => true,
            Bound::Included(end) if *end == key => true,
            Bound::Included(end) | Bound::Excluded(end) => {
                *end != key && key.compare(end).is_lt() == upward
            }
        };
        *near = Bound::Excluded(key.clone());
        inside.then_some((key, entry))
    }
}

impl<E: Element> Iterator for TreeRange<'_, E> {
    type Item = (KeyBytes, E);

    fn next(&mut self) -> Option<Self::Item> {
        self.advance(true)
    }
}

impl<E: Element> DoubleEndedIterator for TreeRange<'_, E> {
    fn next_back(&mut self) -> Option<Self::Item> {
        self.advance(false)
    }
}
