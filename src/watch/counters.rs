//! What the node at work on this thread has done, counted where the code does not know its step.

use std::cell::Cell;

use forebay_value::Time;

#[derive(Clone, Copy)]
pub(crate) struct Counted {
    /// Events taken from edges, and sent on them.
    pub taken: u64,
    pub sent: u64,
    pub watermark: Option<Time>,
    /// Look-ups of state, and those of them that had to read the store or a table.
    pub lookups: u64,
    pub misses: u64,
}

const NOTHING: Counted = Counted { taken: 0, sent: 0, watermark: None, lookups: 0, misses: 0 };

thread_local! {
    static COUNTED: Cell<Counted> = const { Cell::new(NOTHING) };
}

#[inline]
pub(crate) fn count(add: impl FnOnce(&mut Counted)) {
    COUNTED.with(|cell| {
        let mut counted = cell.get();
        add(&mut counted);
        cell.set(counted);
    });
}

/// For a node that hands events to itself over an edge.
#[cfg(any(feature = "postgres", feature = "sqlite"))]
pub(crate) fn uncounted<T>(work: impl FnOnce() -> T) -> T {
    let (before, result) = (COUNTED.get(), work());
    COUNTED.set(before);
    result
}

/// All that was counted since the last call.
pub(super) fn take() -> Counted {
    COUNTED.replace(NOTHING)
}
