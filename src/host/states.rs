//! States whose names and kinds are known only at run time.

use forebay_value::Codec;

use crate::commit::catalog::StateKind;
use crate::state::declare::{Binder, ColumnRef, Declarations};
use crate::{Data, ExpiringMap, KeyedStream, ListState, MapState, Result, State, ValueState};

#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is named for its kind of state")]
pub enum NamedKind {
    Value,
    List,
    Map,
    Expiring,
}

#[allow(missing_docs, reason = "each is named for its kind of state")]
pub enum Named<K, V, C> {
    Value(ValueState<V, C>),
    List(ListState<V, C>),
    Map(MapState<K, V, C>),
    Expiring(ExpiringMap<K, V, C>),
}

/// The states given to [`declare_on`](Self::declare_on), in the order of their names.
pub struct NamedStates<K, V, C>(pub Vec<(String, Named<K, V, C>)>);

impl<K: Data, V: Clone + 'static, C: Codec<V>> NamedStates<K, V, C> {
    /// Gives the next step these states.
    pub fn declare_on<S, T>(keyed: &mut KeyedStream<S, T>, states: &[(String, NamedKind)]) {
        let mut all = Declarations(Vec::new());
        for (name, kind) in states {
            match kind {
                NamedKind::Value => ValueState::<V, C>::declare(name, &mut all),
                NamedKind::List => ListState::<V, C>::declare(name, &mut all),
                NamedKind::Map => MapState::<K, V, C>::declare(name, &mut all),
                NamedKind::Expiring => ExpiringMap::<K, V, C>::declare(name, &mut all),
            }
        }
        keyed.named_states = all.0;
    }
}

impl<K: Data, V: Clone + 'static, C: Codec<V>> State for NamedStates<K, V, C> {
    fn declare(_: &str, _: &mut Declarations) {}

    fn bind(_: &str, binder: &mut Binder<'_>) -> Result<Self> {
        let mut states = Vec::new();
        for (name, entry) in &binder.opening.entry.states {
            let state = match entry.layout.kind {
                StateKind::Value => Named::Value(State::bind(name, binder)?),
                StateKind::List => Named::List(State::bind(name, binder)?),
                StateKind::Map => Named::Map(State::bind(name, binder)?),
                StateKind::Expiring => Named::Expiring(State::bind(name, binder)?),
                StateKind::Timers | StateKind::Queue => continue,
            };
            states.push((name.clone(), state));
        }
        Ok(Self(states))
    }

    #[inline]
    fn columns(&mut self, visit: &mut impl FnMut(ColumnRef<'_>)) {
        for (_, state) in &mut self.0 {
            match state {
                Named::Value(state) => state.columns(visit),
                Named::List(state) => state.columns(visit),
                Named::Map(state) => state.columns(visit),
                Named::Expiring(state) => state.columns(visit),
            }
        }
    }
}
