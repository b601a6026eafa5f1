//! A sorted map per key.

use std::borrow::Borrow;
use std::marker::PhantomData;
use std::ops::RangeBounds;

use forebay_value::{Codec, Native, decode_key};
use serde::Serialize;

use super::column::{Column, Paged, RootCells};
use super::declare::{Binder, ColumnRef, Declarations, State};
use super::frame::Coded;
use super::tree::Tree;
use crate::commit::catalog::{StateDeclaration, StateKind};
use crate::runtime::guard::{OrAbandon, abandon};
use crate::{Data, Error, Result};

/// A sorted map for the current key. It may be larger than memory.
///
/// Entries sort by their keys' canonical encoding: numbers, times and text in their natural
/// order, tuples and structs field by field, and enums by variant name.
pub struct MapState<K, V, C = Native> {
    tree: Tree<Coded<V, C>>,
    keys: PhantomData<K>,
}

pub(super) fn typed_key<K: Data>(bytes: &[u8]) -> K {
    decode_key(bytes).map_err(|error| Error::state(error).at("a map state's key")).or_abandon()
}

impl<K: Data, V: Clone + 'static, C: Codec<V>> MapState<K, V, C> {
    /// The number of entries.
    pub fn len(&self) -> usize {
        self.tree.len()
    }

    /// Whether the map has no entries.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether `key` has an entry.
    pub fn contains<Q: Serialize + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.tree.read(&self.tree.link().entry_key(key), |_| ()).is_some()
    }

    /// A copy of `key`'s value.
    pub fn get<Q: Serialize + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        self.tree.read(&self.tree.link().entry_key(key), |entry| entry.0.clone())
    }

    /// `key`'s value, to edit.
    pub fn get_mut<Q: Serialize + ?Sized>(&mut self, key: &Q) -> Option<&mut V>
    where
        K: Borrow<Q>,
    {
        let key = self.tree.link().entry_key(key);
        self.tree.get_mut(&key).map(|entry| &mut entry.0)
    }

    /// `key`'s value to edit, made by `make` if there is none.
    pub fn or_insert_with<Q: Serialize + ?Sized>(
        &mut self,
        key: &Q,
        make: impl FnOnce() -> V,
    ) -> &mut V
    where
        K: Borrow<Q>,
    {
        let key = self.tree.link().entry_key(key);
        if self.tree.read(&key, |_| ()).is_none() {
            self.tree.insert(key.clone(), Coded::new(make()));
        }
        match self.tree.get_mut(&key) {
            Some(entry) => &mut entry.0,
            None => abandon(Error::state("a map state lost the entry just written to it")),
        }
    }

    /// `key`'s value to edit, the default if there is none.
    pub fn or_default<Q: Serialize + ?Sized>(&mut self, key: &Q) -> &mut V
    where
        K: Borrow<Q>,
        V: Default,
    {
        self.or_insert_with(key, V::default)
    }

    /// Sets `key`'s value, and returns the one it replaces.
    pub fn insert<Q: Serialize + ?Sized>(&mut self, key: &Q, value: V) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let key = self.tree.link().entry_key(key);
        self.tree.insert(key, Coded::new(value)).map(|entry| entry.0)
    }

    /// Removes `key`'s entry, and returns its value.
    pub fn remove<Q: Serialize + ?Sized>(&mut self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
        let key = self.tree.link().entry_key(key);
        self.tree.remove(&key).map(|entry| entry.0)
    }

    /// Copies of the entries, in key order.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (K, V)> {
        self.range(..)
    }

    /// Copies of the entries whose keys are in `range`, in key order.
    pub fn range(&self, range: impl RangeBounds<K>) -> impl DoubleEndedIterator<Item = (K, V)> {
        let encode = |key: &K| self.tree.link().entry_key(key);
        let entries =
            self.tree.range(range.start_bound().map(encode), range.end_bound().map(encode));
        entries.map(|(key, entry)| (typed_key(&key), entry.0))
    }

    pub(crate) fn first_key(&self) -> Option<K> {
        self.tree.first_key().map(|key| typed_key(&key))
    }

    /// Shows the values whose keys are less than `key`, in key order.
    pub(crate) fn try_each_before(
        &self,
        key: &K,
        mut look: impl FnMut(&V) -> Result<()>,
    ) -> Result<()> {
        self.tree.try_each_before(&self.tree.link().entry_key(key), |entry| look(&entry.0))
    }

    /// Removes the entries whose keys are less than `key`, faster than one by one.
    pub fn clear_before(&mut self, key: &K) {
        let key = self.tree.link().entry_key(key);
        self.tree.clear_before(&key);
    }

    /// Removes all entries.
    pub fn clear(&mut self) {
        self.tree.clear();
    }
}

impl<K: Data, V: Clone + 'static, C: Codec<V>> Column for MapState<K, V, C> {
    fn roots(&mut self) -> &mut dyn RootCells {
        self.tree.roots()
    }

    fn pages(&mut self) -> Option<&mut dyn Paged> {
        Some(self.tree.pages())
    }
}

impl<K: Data, V: Clone + 'static, C: Codec<V>> State for MapState<K, V, C> {
    fn declare(name: &str, all: &mut Declarations) {
        all.0.push(StateDeclaration::new::<V, C>(name, StateKind::Map).keyed_by::<K>());
    }

    fn bind(name: &str, binder: &mut Binder<'_>) -> Result<Self> {
        Ok(Self { tree: Tree::bind(name, binder)?, keys: PhantomData })
    }

    #[inline]
    fn columns(&mut self, visit: &mut impl FnMut(ColumnRef<'_>)) {
        visit(ColumnRef(self));
    }
}
