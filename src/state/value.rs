//! One value per key.

use forebay_value::{Codec, Native};

use super::column::{Column, RootCells, Roots};
use super::declare::{Binder, ColumnRef, Declarations, State};
use super::frame::Coded;
use crate::Result;
use crate::commit::catalog::StateKind;

/// One value for the current key, edited in place and stored with the codec `C`.
///
/// Reading writes nothing. A shared reference is a read-only view:
///
/// ```compile_fail
/// fn report(count: &forebay::ValueState<u64>) {
///     count.set(0);
/// }
/// ```
pub struct ValueState<T, C = Native>(Roots<Coded<T, C>>);

impl<T: Clone + 'static, C: Codec<T>> ValueState<T, C> {
    /// The value, if there is one.
    #[inline]
    pub fn get(&self) -> Option<&T> {
        self.0.get().map(|value| &value.0)
    }

    /// Whether the key has no value.
    pub fn is_empty(&self) -> bool {
        self.get().is_none()
    }

    /// The value to edit, if there is one.
    #[inline]
    pub fn get_mut(&mut self) -> Option<&mut T> {
        self.0.get()?;
        self.0.edit().as_mut().map(|value| &mut value.0)
    }

    /// The value to edit, made by `make` if there is none.
    #[inline]
    pub fn or_insert_with(&mut self, make: impl FnOnce() -> T) -> &mut T {
        &mut self.0.edit().get_or_insert_with(|| Coded::new(make())).0
    }

    /// The value to edit, the default if there is none.
    #[inline]
    pub fn or_default(&mut self) -> &mut T
    where
        T: Default,
    {
        self.or_insert_with(T::default)
    }

    /// Replaces the value.
    #[inline]
    pub fn set(&mut self, value: T) {
        *self.0.edit() = Some(Coded::new(value));
    }

    /// Removes the value and returns it.
    pub fn take(&mut self) -> Option<T> {
        self.0.get()?;
        self.0.edit().take().map(|value| value.0)
    }

    /// Removes the value.
    pub fn clear(&mut self) {
        self.take();
    }
}

impl<T: Clone + 'static, C: Codec<T>> Column for ValueState<T, C> {
    #[inline]
    fn roots(&mut self) -> &mut dyn RootCells {
        &mut self.0
    }
}

impl<T: Clone + 'static, C: Codec<T>> State for ValueState<T, C> {
    fn declare(name: &str, all: &mut Declarations) {
        all.add::<T, C>(name, StateKind::Value);
    }

    fn bind(name: &str, binder: &mut Binder<'_>) -> Result<Self> {
        binder.roots(name).map(Self)
    }

    #[inline]
    fn columns(&mut self, visit: &mut impl FnMut(ColumnRef<'_>)) {
        visit(ColumnRef(self));
    }
}
