//! A map per key whose entries go away at a time.

use std::borrow::Borrow;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use forebay_value::{Codec, Native, Time};
use serde::Serialize;

use super::column::{Column, Paged, RootCells};
use super::declare::{Binder, ColumnRef, Declarations, State};
use super::frame::{Coded, Element, put_time, take_time};
use super::key::KeyBytes;
use super::map::typed_key;
use super::tree::Tree;
use crate::commit::catalog::{StateDeclaration, StateKind};
use crate::{Data, Result};

/// A map for the current key whose entries expire in event time.
///
/// An entry is visible while its expiry is later than the time of the input being handled. It is
/// deleted once the watermark reaches its expiry, with no further event needed.
pub struct ExpiringMap<K, V, C = Native> {
    tree: Tree<Expiring<Coded<V, C>>>,
    keys: PhantomData<K>,
}

#[derive(Clone)]
pub(crate) struct Expiring<E> {
    pub expiry: Time,
    /// When the step's queue will look at this entry. Putting off the expiry leaves that alone.
    pub queued: Time,
    pub value: E,
}

impl<K: Data, V: Clone + 'static, C: Codec<V>> ExpiringMap<K, V, C> {
    fn read<R>(&self, key: &KeyBytes, read: impl FnOnce(&Expiring<Coded<V, C>>) -> R) -> Option<R> {
        let now = self.tree.link().now.get();
        self.tree.read(key, |entry| (entry.expiry > now).then(|| read(entry)))?
    }

    /// Whether `key` has a visible entry.
    pub fn contains<Q: Serialize + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.expiry(key).is_some()
    }

    /// When `key`'s visible entry expires.
    pub fn expiry<Q: Serialize + ?Sized>(&self, key: &Q) -> Option<Time>
    where
        K: Borrow<Q>,
    {
        self.read(&self.tree.link().entry_key(key), |entry| entry.expiry)
    }

    /// A copy of `key`'s visible value.
    pub fn get<Q: Serialize + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.read(&self.tree.link().entry_key(key), |entry| entry.value.0.clone())
    }

    /// `key`'s visible value, to edit. Its expiry stays.
    pub fn get_mut<Q: Serialize + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let key = self.tree.link().entry_key(key);
        self.read(&key, |_| ())?;
        self.tree.get_mut(&key).map(|entry| &mut entry.value.0)
    }

    /// Sets `key`'s value and expiry, replacing both.
    pub fn insert<Q: Serialize + ?Sized>(&mut self, key: &Q, value: V, expiry: Time)
    where
        K: Borrow<Q>,
    {
        let key = self.tree.link().entry_key(key);
        let queued = self.tree.read(&key, |entry| entry.queued).filter(|queued| *queued <= expiry);
        if queued.is_none() {
            self.tree.link().wake(self.tree.number(), &key, expiry, expiry);
        }
        let queued = queued.unwrap_or(expiry);
        self.tree.insert(key, Expiring { expiry, queued, value: Coded::new(value) });
    }

    /// Removes `key`'s entry, and returns its value if it was visible.
    pub fn remove<Q: Serialize + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let key = self.tree.link().entry_key(key);
        let entry = self.tree.remove(&key)?;
        (entry.expiry > self.tree.link().now.get()).then_some(entry.value.0)
    }

    /// Copies of the visible entries, in key order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, V)> {
        self.range(..)
    }

    /// Copies of the visible entries whose keys are in `range`, in key order.
    pub fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (K, V)> {
        let (now, encode) = (self.tree.link().now.get(), |key: &K| self.tree.link().entry_key(key));
        let entries =
            self.tree.range(range.start_bound().map(encode), range.end_bound().map(encode));
        let visible = entries.filter(move |(_, entry)| entry.expiry > now);
        visible.map(|(key, entry)| (typed_key(&key), entry.value.0))
    }

    /// Whether no entry is visible.
    pub fn is_empty(&self) -> bool {
        self.iter().next().is_none()
    }

    /// Removes all entries.
    pub fn clear(&mut self) {
        self.tree.clear();
    }
}

impl<E: Element> Element for Expiring<E> {
    fn encode_header(&self, out: &mut Vec<u8>) {
        put_time(out, self.expiry);
        put_time(out, self.queued);
    }

    fn encode_value(&self, out: &mut Vec<u8>) -> Result<()> {
        self.value.encode_value(out)
    }

    fn decode(header: &mut &[u8], values: &mut &[u8]) -> Result<Self> {
        let (expiry, queued) = (take_time(header)?, take_time(header)?);
        Ok(Self { expiry, queued, value: E::decode(header, values)? })
    }

    fn heap_size(&self) -> usize {
        self.value.heap_size()
    }
}

impl<K: Data, V: Clone + 'static, C: Codec<V>> Column for ExpiringMap<K, V, C> {
    fn roots(&mut self) -> &mut dyn RootCells {
        self.tree.roots()
    }

    fn pages(&mut self) -> Option<&mut dyn Paged> {
        Some(self.tree.pages())
    }

    fn expire(&mut self, key: &KeyBytes, at: Time) {
        match self.tree.read(key, |entry| (entry.queued, entry.expiry)) {
            Some((queued, expiry)) if queued == at && expiry <= at => drop(self.tree.remove(key)),
            Some((queued, expiry)) if queued == at => {
                self.tree.link().wake(self.tree.number(), key, expiry, expiry);
                if let Some(entry) = self.tree.get_mut(key) {
                    entry.queued = expiry;
                }
            }
            _ => {}
        }
    }
}

impl<K: Data, V: Clone + 'static, C: Codec<V>> State for ExpiringMap<K, V, C> {
    fn declare(name: &str, all: &mut Declarations) {
        all.0.push(StateDeclaration::new::<V, C>(name, StateKind::Expiring).keyed_by::<K>());
    }

    fn bind(name: &str, binder: &mut Binder<'_>) -> Result<Self> {
        Ok(Self { tree: Tree::bind(name, binder)?, keys: PhantomData })
    }

    #[inline]
    fn columns(&mut self, visit: &mut impl FnMut(ColumnRef<'_>)) {
        visit(ColumnRef(self));
    }
}
