//! The nodes of a key's sorted map, and how they are stored.

use std::cmp::Ordering;

use forebay_value::put_varint;

use super::frame::{Element, Stored, put_bytes, put_frame, take_frame, take_number};
use super::key::KeyBytes;
use super::prefetch::prefetch;
use crate::Result;

pub(crate) type Entries<V> = Vec<(KeyBytes, V)>;

#[derive(Clone)]
pub(crate) enum Node<E> {
    Leaf(Entries<E>),
    /// Each child's page, under the least key it may hold. The first also takes all lesser keys.
    Inner(Entries<u64>),
}

/// The top node, which lives in the key's own row.
#[derive(Clone)]
pub(crate) struct Root<E> {
    pub node: Node<E>,
    pub len: u64,
    pub next_page: u64,
    pub leaf_length: u32,
}

#[inline(always)]
pub(crate) fn search<V>(entries: &Entries<V>, key: &KeyBytes) -> Result<usize, usize> {
    if entries.len() > 4 {
        return entries.binary_search_by(|(entry, _)| entry.compare(key));
    }
    // Most maps, and nearly all timers, are this few.
    for (index, (entry, _)) in entries.iter().enumerate() {
        match entry.compare(key) {
            Ordering::Less => {}
            Ordering::Equal => return Ok(index),
            Ordering::Greater => return Err(index),
        }
    }
    Err(entries.len())
}

pub(crate) fn child_for(children: &Entries<u64>, key: &KeyBytes) -> usize {
    children.get(1..).unwrap_or_default().partition_point(|(least, _)| least.compare(key).is_le())
}

impl<E: Element> Node<E> {
    pub fn len(&self) -> usize {
        match self {
            Self::Leaf(entries) => entries.len(),
            Self::Inner(children) => children.len(),
        }
    }

    /// Moves the entries from `at` on to a new node, and gives its least key.
    pub fn split_off(&mut self, at: usize) -> (KeyBytes, Self) {
        match self {
            Self::Leaf(entries) => (entries[at].0.clone(), Self::Leaf(split(entries, at))),
            Self::Inner(children) => (children[at].0.clone(), Self::Inner(split(children, at))),
        }
    }

    fn encode_with(&self, out: &mut Vec<u8>, leading: &[u64]) -> Result<()> {
        put_frame(out, |out| {
            leading.iter().for_each(|number| put_varint(out, *number));
            out.push(u8::from(matches!(self, Self::Inner(_))));
            match self {
                Self::Leaf(entries) => entries.iter().for_each(|(key, entry)| {
                    put_bytes(out, key);
                    entry.encode_header(out);
                }),
                Self::Inner(children) => children.iter().for_each(|(key, page)| {
                    put_bytes(out, key);
                    put_varint(out, *page);
                }),
            }
            Ok(())
        })?;
        match self {
            Self::Leaf(entries) => {
                entries.iter().try_for_each(|(_, entry)| entry.encode_value(out))
            }
            Self::Inner(_) => Ok(()),
        }
    }

    fn decode_parts(mut header: &[u8], mut values: &[u8]) -> Result<Self> {
        let inner = take_number(&mut header)? != 0;
        let mut node =
            if inner { Self::Inner(Vec::new()) } else { Self::Leaf(Vec::with_capacity(1)) };
        while !header.is_empty() {
            let key = KeyBytes::new(take_frame(&mut header)?);
            match &mut node {
                Self::Leaf(entries) => entries.push((key, E::decode(&mut header, &mut values)?)),
                Self::Inner(children) => children.push((key, take_number(&mut header)?)),
            }
        }
        Ok(node)
    }
}

fn split<V>(entries: &mut Entries<V>, at: usize) -> Entries<V> {
    let upper = entries.split_off(at);
    entries.shrink_to_fit();
    upper
}

fn weigh<V>(entries: &Entries<V>, value: impl Fn(&V) -> usize) -> usize {
    let each: usize = entries.iter().map(|(key, entry)| key.heap_size() + value(entry)).sum();
    entries.capacity() * size_of::<(KeyBytes, V)>() + each
}

impl<E: Element> Stored for Node<E> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        self.encode_with(out, &[])
    }

    fn decode(mut bytes: &[u8]) -> Result<Self> {
        let header = take_frame(&mut bytes)?;
        Self::decode_parts(header, bytes)
    }

    fn heap_size(&self) -> usize {
        match self {
            Self::Leaf(entries) => weigh(entries, E::heap_size),
            Self::Inner(children) => weigh(children, |_| 0),
        }
    }
}

impl<E: Element> Stored for Root<E> {
    fn encode(&self, out: &mut Vec<u8>) -> Result<()> {
        self.node.encode_with(out, &[self.len, self.next_page, u64::from(self.leaf_length)])
    }

    fn decode(mut bytes: &[u8]) -> Result<Self> {
        let mut header = take_frame(&mut bytes)?;
        let (len, next_page) = (take_number(&mut header)?, take_number(&mut header)?);
        let leaf_length = take_number(&mut header)? as u32;
        Ok(Self { node: Node::decode_parts(header, bytes)?, len, next_page, leaf_length })
    }

    fn heap_size(&self) -> usize {
        self.node.heap_size()
    }

    #[inline]
    fn prefetch_heap(&self) {
        if let Node::Leaf(entries) = &self.node {
            prefetch(entries.as_slice());
        }
    }
}
