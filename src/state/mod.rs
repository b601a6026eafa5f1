//! Keyed state: typed values in a write-back cache, over a journal and the LSM store.

mod calendar;
pub(crate) mod column;
pub(crate) mod declare;
pub(crate) mod expiring;
pub(crate) mod external;
pub(crate) mod frame;
pub(crate) mod journal;
pub(crate) mod key;
pub(crate) mod keyed;
pub(crate) mod list;
mod map;
pub(crate) mod node;
pub(crate) mod pages;
mod prefetch;
pub(crate) mod queue;
pub(crate) mod queue_row;
pub(crate) mod rewrite;
pub(crate) mod shards;
mod slots;
pub(crate) mod table;
pub(crate) mod timers;
pub(crate) mod tree;
mod value;
pub(crate) mod walk;

pub use declare::State;
pub use expiring::ExpiringMap;
pub use list::ListState;
pub use map::MapState;
pub use value::ValueState;
