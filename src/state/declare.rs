//! How a step says what state it keeps.

use std::rc::Rc;

use forebay_value::Codec;

use super::column::{Column, Link, Roots};
use super::frame::Stored;
use super::pages::Pages;
use crate::Result;
use crate::commit::catalog::{StateDeclaration, StateKind};
use crate::runtime::opening::Opening;

/// The name of a step's state when it has just one.
pub(crate) const SOLE_STATE: &str = "state";

/// What a step keeps for each key.
///
/// This is one of [`ValueState`](crate::ValueState), [`ListState`](crate::ListState),
/// [`MapState`](crate::MapState) and [`ExpiringMap`](crate::ExpiringMap), a struct of several made
/// with [`state!`](crate::state!), or `()`. A shared reference to any of them is its read-only view.
pub trait State: Sized + 'static {
    #[doc(hidden)]
    fn declare(name: &str, all: &mut Declarations);
    #[doc(hidden)]
    fn bind(name: &str, binder: &mut Binder<'_>) -> Result<Self>;
    #[doc(hidden)]
    fn columns(&mut self, visit: &mut impl FnMut(ColumnRef<'_>));
}

#[doc(hidden)]
pub struct Declarations(pub(crate) Vec<StateDeclaration>);

impl Declarations {
    pub(crate) fn add<T, C: Codec<T>>(&mut self, name: &str, kind: StateKind) {
        self.0.push(StateDeclaration::new::<T, C>(name, kind));
    }
}

#[doc(hidden)]
pub struct Binder<'a> {
    pub(crate) link: Rc<Link>,
    pub(crate) opening: &'a Opening<'a>,
}

impl Binder<'_> {
    pub(crate) fn roots<V: Stored>(&self, name: &str) -> Result<Roots<V>> {
        Ok(Roots::new(self.link.clone(), self.opening.state_number(name)?))
    }

    pub(crate) fn pages<V: Stored>(&self, name: &str) -> Result<Pages<V>> {
        Pages::open(self.link.clone(), self.opening.journal(name)?)
    }
}

#[doc(hidden)]
pub struct ColumnRef<'a>(pub(crate) &'a mut dyn Column);

impl State for () {
    fn declare(_: &str, _: &mut Declarations) {}

    fn bind(_: &str, _: &mut Binder<'_>) -> Result<Self> {
        Ok(())
    }

    fn columns(&mut self, _: &mut impl FnMut(ColumnRef<'_>)) {}
}

/// Declares a struct of several states for one step. Each is stored under its field's name.
///
/// ```
/// use forebay::{ListState, ValueState};
///
/// forebay::state! {
///     struct Basket {
///         owner: ValueState<String>,
///         items: ListState<u64>,
///     }
/// }
/// ```
///
/// A step with a single state stores it under the name `state`, so give that name to its field
/// when you add a second.
#[macro_export]
macro_rules! state {
    (
        $(#[$meta:meta])*
        $visibility:vis struct $name:ident $(<$($parameter:ident $(: $bound:path)?),+>)? {
            $($(#[$field_meta:meta])* $field_visibility:vis $field:ident: $kind:ty),+ $(,)?
        }
    ) => {
        $(#[$meta])*
        $visibility struct $name $(<$($parameter $(: $bound)?),+>)? {
            $($(#[$field_meta])* $field_visibility $field: $kind),+
        }

        impl $(<$($parameter: 'static $(+ $bound)?),+>)? $crate::State for $name $(<$($parameter),+>)? {
            fn declare(_: &str, all: &mut $crate::__private::Declarations) {
                $(<$kind as $crate::State>::declare(stringify!($field), all);)+
            }

            fn bind(
                _: &str,
                binder: &mut $crate::__private::Binder<'_>,
            ) -> $crate::Result<Self> {
                Ok(Self { $($field: $crate::State::bind(stringify!($field), binder)?),+ })
            }

            #[inline]
            fn columns(&mut self, visit: &mut impl FnMut($crate::__private::ColumnRef<'_>)) {
                $($crate::State::columns(&mut self.$field, visit);)+
            }
        }
    };
}
